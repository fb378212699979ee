"""How `compare` tells the kinds of failure apart, under pytest."""

import subprocess

import pytest

from haltpoint.evidence.compare import kinds
from haltpoint.evidence.compare.expectation import expected_and_actual

pytestmark = pytest.mark.anyio

VICTIM = "import shared\ndef test_victim():\n    assert shared.seen == []\n"


@pytest.fixture
def compare(agent, write, tmp_path):
    write("shared.py", "seen = []\n")

    async def call(**arguments):
        return await agent("@compare", **{"cwd": tmp_path, "timeout_ms": 90_000, **arguments})

    return call


def suite(count, **bodies):
    return "import shared\n" + "".join(
        f"def test_{n}(): {bodies.get(f't{n}', 'pass')}\n" for n in range(count)
    )


def fails(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, check=False).returncode == 1


async def test_one_polluter_among_a_thousand_takes_fifteen_runs(compare, write, tmp_path):
    for number in range(10):
        write(f"test_{number}.py", suite(100, **{"t37": "shared.seen.append(1)"} if number == 6 else {}))
    write("test_z.py", VICTIM)
    answer = await compare(test="test_z.py::test_victim")
    assert (answer["polluter"], answer["state"][0]["line"]) == ("test_6.py::test_37", 39)
    assert answer["runs"] <= 15
    assert not (tmp_path / ".pytest_cache").exists()
    assert fails(answer["command"], tmp_path)


async def test_two_that_pollute_only_together(compare, write):
    write("test_a.py", suite(6, t1="shared.seen.append(1)", t4="shared.seen.append(2)"))
    write("test_z.py", VICTIM.replace("shared.seen == []", "len(shared.seen) < 2"))
    answer = await compare(command="python -m pytest -x")
    assert answer["polluters"] == ["test_a.py::test_1", "test_a.py::test_4"]


async def test_a_later_file_that_pollutes_as_it_is_collected(compare, write):
    write("test_a.py", VICTIM)
    write("test_z.py", suite(2) + "shared.seen.append(1)\n")
    answer = await compare(test=".")
    assert answer["verdict"].endswith("fails after loading test_z.py")


async def test_a_polluter_that_usually_runs_later(compare, write):
    write("test_a.py", VICTIM)
    write("test_z.py", suite(2, t0="shared.seen.append(1)"))
    assert (await compare(test="test_a.py::test_victim"))["polluter"] == "test_z.py::test_0"


async def test_a_test_that_needs_another_first(compare, write, monkeypatch):
    monkeypatch.setattr(kinds, "_SUITE_SECONDS", 20)  # On a loaded machine, starting pytest takes seconds.
    write("test_a.py", suite(4, t1="shared.seen.append(1)", t3="assert shared.seen"))
    answer = await compare(test="test_a.py::test_3")
    assert answer["verdict"].startswith("depends on order") and answer["needs"] == ["test_a.py::test_1"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("assert list(set('abc')) != ['c', 'a', 'b']", "the hash seed"),
        ("import random; assert random.random() < 0.84", "the seed of random"),
        ("import time; assert time.localtime(0).tm_year == 1970", "the time zone"),
    ],
)
async def test_a_flaky_test_gets_a_command_that_always_fails(compare, write, tmp_path, body, cause):
    """Seed 0, the first to be tried, fails. Chance does one time in six, so it gives no long streak."""
    write("test_a.py", suite(1, t0=body))
    answer = await compare(test="test_a.py::test_0", env={"TZ": "UTC", "PYTHONHASHSEED": None})
    assert answer["verdict"].startswith("flaky") and answer["verdict"].endswith(cause)
    assert answer["failures"] < answer["runs"] <= 20
    assert all(fails(answer["command"], tmp_path) for _ in range(3))


async def test_a_test_that_alternates_has_no_polluter_and_no_command(compare, write):
    body = "import os; mark = os.path.exists('m'); os.rmdir('m') if mark else os.mkdir('m'); assert mark"
    write("test_a.py", suite(3, t2=body))
    answer = await compare(test=".", runs=4)
    assert answer["verdict"].startswith("flaky") and not {"polluter", "command"} & answer.keys()


async def test_a_steady_failure_and_a_pass(compare, write):
    write("test_a.py", suite(2, t1="assert len('abc') == 4"))
    answer = await compare(test="test_a.py", runs=3)
    assert answer["verdict"] == "always fails: test_a.py::test_1 failed in 3 of 3 runs"
    assert (answer["expected"], answer["actual"], answer["exit_code"]) == ("4", "3", 1)
    assert (await compare(test="test_a.py::test_0", runs=2))["verdict"].startswith("passes")


async def test_a_program_is_compared_with_itself(compare, write):
    write("app.py", "import sys\nn = int(sys.argv[1])\nif n > 5:\n    n = -n\nprint(n)\n")
    answer = await compare(program="app.py", args="7", passing_args="3")
    assert answer["verdict"].startswith("always fails, by your word")
    assert 4 in [each["line"] for each in answer["suspects"][:2]]


async def test_bad_requests_say_what_to_do(agent, write, tmp_path):
    write("shared.py", "")
    write("test_a.py", suite(1, t0="import time; time.sleep(60)"))
    ask = {"cwd": tmp_path, "test": "test_a.py::test_0"}
    assert "nearest" in await agent.fails("bad_request", "@compare", **ask | {"test": "test_a.py::test_9"})
    assert "for a program" in await agent.fails("bad_request", "@compare", passing_args="x", **ask)
    assert "diagnose" in await agent.fails("limit", "@compare", timeout_ms=1500, **ask)


async def test_diagnose_ends_with_the_call_to_make(agent, write, tmp_path):
    write("shared.py", "")
    write("test_a.py", suite(2, t1="assert 1 == 2"))
    text = await agent.text("@diagnose", test=".", cwd=tmp_path)
    assert text.splitlines()[-1].startswith('next: compare {"test": "test_a.py::test_1", "cwd"')


@pytest.mark.parametrize(
    ("message", "source", "sides"),
    [
        ("AssertionError: assert 3 == 4", "assert f(1, 2) == 4", ("4", "3")),
        ("AssertionError: assert 4 == 3", "assert 4 == f(1, 2)", ("4", "3")),
        ("AssertionError: 4 != 3", "self.assertEqual(4, f(1, 2))", ("4", "3")),
        ("AssertionError: assert 'a == b' == 'c'", "", (None, None)),
        ("Error: expect(received).toBe(expected)\n\nExpected: 4\nReceived: 3", "", ("4", "3")),
        ("AssertionError: expected 3 to be 4 // Object.is equality", "", ("4", "3")),
        ("Sum(1, 2) = 3, want 4", "", ("4", "3")),
        ("KeyError: 'a'", "", (None, None)),
    ],
)
def test_expected_and_actual(message, source, sides):
    assert expected_and_actual(message, source) == sides
