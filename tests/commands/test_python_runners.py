"""pytest, unittest, doctest and Django, each the real one."""

import sys

import pytest

from haltpoint.evidence.clock import Clock
from haltpoint.evidence.questions import Inquiry
from haltpoint.tools.evidence import DIAGNOSE
from tests.support.agent import holds, values

pytestmark = pytest.mark.anyio

SLOW = """
    import time, pytest
    @pytest.mark.parametrize("i", range(COUNT))
    def test_io(i):
        time.sleep(0.3)
        assert i != COUNT - 1
    """
CASE = """
    from MODULE import TestCase
    class Cart(TestCase):
        def test_small(self):
            pass
        def test_bulk(self):
            got = 1050
            self.assertEqual(got, 1000)
    """


async def test_xdist_runs_as_it_was_asked_to(ask, write, monkeypatch):
    monkeypatch.setenv("PYTEST_PLUGINS", "xdist.plugin")
    body = "import os\ndef test_a(): pass\ndef test_b():\n"
    body += "    name = os.environ['PYTEST_XDIST_WORKER']\n    assert not name\n"
    write("test_x.py", body)
    for target in (
        {"command": "pytest -n 1"},
        {"test": "test_x.py", "args": "-n 1", "runtime": sys.executable},
    ):
        answer = await ask("diagnose", **target)
        assert answer["verdict"].startswith("failed test: test_x.py::test_b\n")
        assert (values(answer["frames"][0]), answer["tests"]) == (
            {"name": "'gw0'"},
            {"passed": 1, "failed": 1, "skipped": 0},
        )
    stop = await ask.launch(command="pytest -n 1")
    assert (stop["location"]["line"], values(stop)["name"]) == (5, "'gw0'")


async def test_failures_that_tests_ask_for_are_not_reported(ask, write):
    write("inner/test_inner.py", "def test_inner():\n    assert False\n")
    write(
        "test_outer.py",
        """
        import subprocess, sys, unittest, pytest
        def test_in_process():
            assert pytest.main(["inner"]) == 1
        def test_in_a_child():
            assert subprocess.run([sys.executable, "-m", "pytest", "inner"]).returncode == 1
        @pytest.mark.xfail
        def test_known():
            assert False
        """,
    )
    answer = await ask("diagnose", command="pytest test_outer.py")
    holds(answer, verdict="exit code 0: no test failed", tests={"passed": 2, "failed": 0, "skipped": 1})


@pytest.mark.parametrize(
    ("test", "said"),
    [
        ("def test_a():\n    os._exit(0)", "the process ended during it"),
        ("@pytest.mark.xfail(strict=True)\ndef test_a(): pass", "XPASS"),
    ],
)
async def test_a_failure_with_no_exception_is_named(ask, write, test, said):
    write("test_x.py", f"import os, pytest\n{test}\n")
    verdict = (await ask("diagnose", command="pytest"))["verdict"]
    assert verdict.startswith("failed test: test_x.py::test_a") and said in verdict


async def test_an_installed_copy_is_traced_only_if_it_is_the_same(ask, write):
    write("src/shop/__init__.py", "fee = 2\nprint(fee)\n")
    asked = {"command": "PYTHONPATH=site-packages python -c 'import shop'", "at": "src/shop/__init__.py:2"}
    for fee, hits in ((2, 1), (3, 0)):
        write("site-packages/shop/__init__.py", f"fee = {fee}\nprint(fee)\n")
        answer = await ask("trace_values", **asked)
        assert (answer["hits"], "installed copy" in answer["notes"][0]) == (hits, True)


async def test_unittest_is_counted_and_an_unknown_id_lists_the_nearest(ask, write):
    write("test_cart.py", CASE.replace("MODULE", "unittest"))
    answer = await ask("diagnose", command="python -m unittest")
    assert answer["verdict"] == "failed test: test_cart.Cart.test_bulk\nAssertionError: 1050 != 1000"
    assert answer["tests"] == {"passed": 1, "failed": 1, "skipped": 0}
    refusal = await ask.refusal("bad_request", test="test_cart.Cart.test_bulc")
    assert "nearest are: test_cart.Cart.test_bulk" in refusal


@pytest.mark.parametrize("target", [{"test": "sums.py"}, {"command": "pytest --doctest-modules"}])
async def test_doctest_shows_expected_against_actual(ask, write, target):
    write(
        "sums.py",
        'def twice(n):\n    """\n    >>> n = 2\n    >>> twice(n)\n    5\n    """\n    return n * 2\n',
    )
    answer = await ask("diagnose", **target)
    assert answer["verdict"].endswith("sums.twice\nAssertionError: twice(n)\nexpected: 5\nactual: 4")
    assert (answer["frames"][0]["line"], values(answer["frames"][0])["n"]) == (4, "2")
    assert (await ask.launch(**target))["location"]["line"] == 4


async def test_django_is_chosen_by_its_manage_py(ask, write, runners):
    write("settings.py", "SECRET_KEY = 'x'\n")
    write(
        "manage.py",
        """
        import os, sys
        from django.core.management import execute_from_command_line
        os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
        execute_from_command_line(sys.argv)
        """,
    )
    write("shop/__init__.py", "")
    write("shop/tests.py", CASE.replace("MODULE import", "django.test import SimpleTestCase as"))
    python = runners / "venv" / "bin" / "python"
    for target in ({"test": "shop", "runtime": python}, {"command": [python, "manage.py", "test"]}):
        answer = await ask("diagnose", **target)
        assert answer["verdict"].startswith("failed test: shop.tests.Cart.test_bulk\n")
        assert (values(answer["frames"][0])["got"], answer["tests"]["passed"]) == ("1050", 1)
    assert values(await ask.launch(test="shop.tests.Cart.test_bulk", runtime=python))["got"] == "1050"


async def test_a_suite_goes_on_while_its_tests_finish(ask, write, monkeypatch):
    monkeypatch.setattr(DIAGNOSE.only_action, "wait_ms", 4000)
    write("test_slow.py", SLOW.replace("COUNT", "18"))
    answer = await ask("diagnose", command="pytest")
    assert answer["verdict"].startswith("failed test: test_slow.py::test_io[17]")


async def test_a_suite_that_runs_out_of_time_gives_its_results_so_far(ask, write):
    write("test_slow.py", SLOW.replace("COUNT", "200"))
    answer = await ask("diagnose", command="pytest", timeout_ms=5000)
    assert answer["verdict"] == "unfinished: time ran out after 5 s, while tests were still finishing"
    assert answer["tests"]["passed"] and "timeout_ms=" in answer["notes"][-1]


def test_building_is_not_counted_even_against_the_callers_own_timeout():
    clock = Clock(Inquiry(None, None, seconds=1, latest=float("inf")))
    first = clock.deadline
    clock.note_activity()
    assert clock.deadline == first
    clock.note_building(True)
    assert clock.deadline >= first and "building" in clock.unfinished().title


async def test_a_missing_plugin_is_not_taken_for_an_unknown_test(ask, write):
    write("pytest.ini", "[pytest]\naddopts = --absent-plugins-flag\n")
    write("test_a.py", "def test_one():\n    pass\n")
    message = await ask.refusal("bad_request", test="test_a.py::test_one")
    assert message.startswith("pytest ran no test: unrecognized arguments: --absent-plugins-flag")
