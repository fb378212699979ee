"""The harness must notice a watcher that does harm, and a reply that is false."""

import dataclasses
from pathlib import Path

import pytest

from benchmarks.unchanged_harness import judging, reached, reports, summary, tools
from benchmarks.unchanged_harness.bench import judge_all
from benchmarks.unchanged_harness.reports import Outcome, Result
from benchmarks.unchanged_harness.subjects import Subject
from benchmarks.unchanged_harness.suites import node_suite, pytest_suite
from benchmarks.unchanged_harness.tools import Seen, Tool
from tests.support import needs
from tests.support.agent import at, line_of

pytestmark = pytest.mark.anyio

CART = """
    import os

    def total(prices):
        if "NO_FEE" not in os.environ:
            prices = [*prices, 1]  # mark: fee
        if not prices:
            return 0
        return sum(prices)  # mark: sum
"""
TESTS = """
    import pathlib, sys
    from cart import total

    def test_total():
        assert total([2, 3]) >= 5

    def test_passes_only_at_first():
        marker = pathlib.Path("ran for coverage" if "coverage" in sys.modules else "ran")
        was_there = marker.exists()
        marker.write_text("")
        assert not was_there
"""


@pytest.fixture
def judge(write, tmp_path, monkeypatch):
    """Gives the verdict on a watcher of the cart's tests."""
    needs.linux()
    monkeypatch.setenv("HALTPOINT_CI_TOOLS", str(tmp_path / "tools"))
    python, cart = Path(needs.python_with("coverage", "pytest")), write("cart.py", CART)
    write("test_cart.py", TESTS)

    async def verdict_on(watch, tests="test_cart.py::test_total"):
        suite = pytest_suite(python, tmp_path, tests, [cart])
        suite = dataclasses.replace(suite, env={**suite.env, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
        (verdict,) = await judge_all([Subject("own/cart", lambda: suite)], [Tool("watcher", watch)], 1)
        assert not verdict.skipped
        return verdict

    return verdict_on


async def test_a_harmful_watcher_is_noticed(judge, tmp_path):
    async def empties_the_list(run):
        reply = await run.ask(
            "trace_values", at=at(tmp_path / "cart.py", "sum"), expressions="prices.clear()"
        )
        return Seen(reply["exit_code"], reply["output"])

    verdict = await judge(empties_the_list)
    assert [each.what for each in verdict.faults] == ["test_cart.test_total"]
    assert "passed became failures" in summary.differences([verdict])[0]
    assert "assert 0 >= 5" in summary.explanation(verdict)


async def test_a_false_never_is_noticed_and_a_true_one_is_not(judge, tmp_path):
    async def traces_another_run(run):
        run.target["env"]["NO_FEE"] = "1"
        return await tools.trace_values(run)

    verdict = await judge(traces_another_run)
    assert verdict.nevers == 2
    assert [each.what for each in verdict.faults] == [at(tmp_path / "cart.py", "fee")]


async def test_a_test_that_also_changes_plainly_is_flaky(judge):
    verdict = await judge(tools.diagnose, "test_cart.py")
    assert [each.what for each in verdict.flaky] == ["test_cart.test_passes_only_at_first"]
    assert (verdict.tests, verdict.faults) == (1, [])


@pytest.mark.parametrize(
    ("changes", "what"),
    [
        ({"exit_code": -11}, "exit code"),
        ({"output": "a warning"}, "output"),
        ({"tests": {}}, "a"),
        ({"tests": {"a": Result("passed", output="a warning")}}, "a"),
        ({"tests": {"a": Result("skipped")}}, "a"),
    ],
)
def test_each_kind_of_change_is_a_fault(changes, what):
    plain, verdict = Outcome(0, {"a": Result("passed")}, ""), judging.Verdict("own/a", "watcher")
    judging.compare(verdict, [plain, plain], dataclasses.replace(plain, **changes))
    assert [each.what for each in verdict.faults] == [what]


def test_only_what_varies_between_runs_is_normalised():
    text = "3 passed in 0.25s at 0x7f00aabbccdd in /work/run/tmpab_1cd2e, total 41"
    assert (
        reports.normalised(text, Path("/work/run"))
        == "3 passed in TIME at ADDRESS in FOLDER/TEMPORARY, total 41"
    )


async def test_v8_says_which_lines_and_functions_ran(write, tmp_path):
    needs.linux()
    needs.program("node")
    source = write(
        "fee.test.js",
        """
        // 🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒🛒
        function fee(n) {
          if (n > 1) {
            return 2 // mark: bulk
          }
          return 1 // mark: single
        }
        function unused() {
          return 0 // mark: unused
        }
        require('node:test')('fee', () => { fee(1) })
        """,
    )
    suite = node_suite(tmp_path, "node:test", source.name, [source])
    places = {each.line: each for each in await suite.measure_coverage(tmp_path)}
    assert [places[line_of(source, mark)].ran for mark in ("bulk", "single", "unused")] == [
        False,
        True,
        False,
    ]
    functions = reached.entries(list(places.values()))
    assert {each.function: each.function_ran for each in functions} == {"fee": True, "unused": False}
    assert (await suite.run_plainly(tmp_path)).tests == {"fee": Result("passed")}
