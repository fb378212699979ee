"""Kinds of Python program: failing, threaded, hung, with children, with input, in an environment."""

import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest

from haltpoint.process.system import LINUX, venv_python
from tests.support import needs
from tests.support.agent import PROGRAMS, answers, at, connected, running, values

pytestmark = pytest.mark.anyio

ECHO, FAMILY = PROGRAMS / "python" / "echo.py", PROGRAMS / "python" / "family.py"
BUGS = Path(__file__).parent.parent / "real_bugs"
every_python = pytest.mark.parametrize("runtime", [None, "python3.9", "python3.13"])


@every_python
async def test_uncaught_exception_stops_once_in_the_frame_that_raised(agent, write, runtime):
    program = write("p.py", "def f(d):\n    return d['k']\n\nf({'j': 1})\n")
    stop = await agent.snap(
        "launch", program=program, stop_on_entry=False, runtime=runtime and needs.program(runtime)
    )
    assert (stop["stop_reason"], values(stop)) == ("exception", {"d": "{'j': 1}"})
    assert (await agent("exception_info"))["exception"] == {"type": "KeyError", "message": "'k'"}
    end = await agent.snap("continue")
    assert end["exit_code"] == 1
    assert "haltpoint" not in end["output"]


async def test_ordinary_exit_never_stops(agent, write):
    await agent("launch", program=write("p.py", "import sys\nsys.exit(3)\n"))
    await agent("set_exception_breakpoints", filters="all")
    assert (await agent.snap("continue"))["exit_code"] == 3


async def test_syntax_error_is_shown(agent, write):
    end = await agent.snap("launch", program=write("p.py", "def f(:\n"))
    assert (end["exit_code"], "SyntaxError" in end["output"]) == (1, True)


@pytest.mark.parametrize(
    ("options", "kind"), [(None, "ValueError"), ({"filter_id": "all", "condition": "KeyError"}, "KeyError")]
)
async def test_caught_exceptions_stop_on_request(agent, write, options, kind):
    program = write(
        "p.py", "for f in (lambda: int('x'), lambda: {}[1]):\n    try: f()\n    except Exception: pass\n"
    )
    await agent("launch", program=program)
    await agent("set_exception_breakpoints", filters=None if options else "all", filter_options=options)
    assert (await agent.snap("continue"))["exception"]["type"] == kind


async def test_module_sees_what_python_gives_it(agent, write, tmp_path):
    write("pkg/__main__.py", "import sys\nprint(__name__, sys.argv[1:], sys.path[0], __spec__.name)\n")
    plain = subprocess.run(
        [sys.executable, "-m", "pkg", "a b"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert (await agent.snap("launch", module="pkg", cwd=tmp_path, args=["a b"]))["stop_reason"] == "entry"
    assert (await agent.snap("continue"))["output"].split() == plain.stdout.split()


TESTS = """
    import unittest

    def test_sum():
        got = 2 + 2
        assert got == 5  # mark: pytest

    class Case(unittest.TestCase):
        def test_product(self):
            got = 2 * 2
            self.assertEqual(got, 5)  # mark: unittest
"""


@pytest.mark.parametrize(
    ("test", "mark"),
    [
        ("test_m.py::test_sum", "pytest"),
        ("test_m.py::Case::test_product", "unittest"),
        ("test_m.Case", "unittest"),
    ],
)
async def test_failing_test_stops_at_its_assertion(agent, write, tmp_path, test, mark):
    file = write("test_m.py", TESTS)
    stop = await agent.snap("launch", test=test, cwd=tmp_path)
    assert f"{file}:{stop['location']['line']}" == at(file, mark)
    assert await agent.value("got + 1") == "5"
    assert (await agent.snap("continue"))["exit_code"] == 1


async def test_projects_own_environment_is_used_and_left_alone(agent, write, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / ".venv"], check=True)
    ask = [venv_python(tmp_path / ".venv"), "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    packages = Path(subprocess.run(ask, capture_output=True, text=True, check=True).stdout.strip())
    write(packages / "only_here.py", "def half(n):\n    return n / 2\n")
    program = write("src/app.py", "import only_here\nonly_here.half(3)\n")
    stop = await agent.snap("launch", program=program, breakpoints="only_here.py:2")
    assert (stop["location"]["file"], values(stop)) == ("only_here.py", {"n": "3"})
    assert set(os.listdir(packages)) <= {"only_here.py", "__pycache__"}


@pytest.mark.parametrize(
    "case", json.loads((BUGS / "cases.json").read_text(encoding="utf-8")), ids=lambda c: c["package"]
)
async def test_real_bug_shows_its_telling_values(agent, case):
    python = needs.variable("HALTPOINT_TEST_BUGS_PYTHON", "the environment with the buggy packages")
    target = {"program": BUGS / case["script"], "runtime": python, "stop_on_entry": False}
    where = None if case["exception"] else f"{case['file']}:{case['line']}"
    stop = await agent.snap("launch", **target, breakpoints=where)
    assert (stop["location"]["function"], stop["location"]["line"]) == (case["function"], case["line"])
    for _ in range(2 if case["kind"] == "hang" else 0):  # until the loop has settled
        stop = await agent.snap("continue")
    assert case["locals"].items() <= values(stop).items()
    if case["expression"]:
        assert await agent.value(case["expression"]) == case["value"]


async def test_stdin_is_given_whole(agent):
    end = await agent.snap("launch", program=ECHO, stdin="1\n21\n", stop_on_entry=False)
    assert (end["output"].split()[1:], end["exit_code"]) == (["2", "42"], 0)


async def test_input_is_sent_as_the_program_asks(agent):
    state = await agent.snap(
        "launch", program=ECHO, breakpoints=at(ECHO, "answer"), timeout_ms=None if LINUX else 5000
    )
    assert not LINUX or "waiting for input" in state["detail"]
    assert "Call pause" in await agent.fails("wrong_state", "step_over")
    assert values(await agent.snap("send_input", text="4\n", eof=True)) == {"number": "4"}
    assert (await agent.snap("continue"))["exit_code"] == 0


async def test_split_and_undecodable_output_loses_nothing(agent, write):
    program = write("p.py", "import os\nos.write(1, b'caf\\xc3')\nos.write(1, b'\\xa9 \\xff!')\n")
    await agent("launch", program=program, breakpoints=f"{program}:3")
    await agent("continue")
    assert (await agent("output"))["output"] == "café \\xff!"


async def test_endless_output_is_bounded_and_pause_works(write):
    plain_newlines = "import sys; sys.stdout.reconfigure(newline='')\n"
    program = write("p.py", plain_newlines + "while True:\n    print('x' * 999)\n")
    async with connected(max_output_chars=20_000) as agent:
        await agent("launch", program=program, breakpoints=f"{program}:3")
        await agent("breakpoints", remove="b1")
        await agent("continue", timeout_ms=500)
        await agent("pause")  # It may answer while the program is still blocked on a full pipe.
        assert (await agent.snap("wait"))["stop_reason"] == "pause"
        assert (await agent.snap("pause"))["state"] == "stopped"
        page = await agent("output", offset=0, max_chars=100_000)
        assert page["offset"] == page["total"] - 20_000
        assert page["next_offset"] == page["offset"] + len(page["output"])


@pytest.mark.parametrize("how", ["subprocess", "code", "module", *multiprocessing.get_all_start_methods()])
async def test_child_inherits_breakpoints_and_reports_its_stop(agent, how):
    stop = await agent.snap(
        "launch", program=FAMILY, cwd=FAMILY.parent, args=how, breakpoints=at(FAMILY, "work")
    )
    assert stop["session_id"].startswith("s1.")
    assert stop["session_id"] in [
        each["session_id"] for each in (await agent("sessions"))["sessions"][0]["children"]
    ]
    assert values(await agent.snap("step_over", session_id="s1")) == {"greeting": "'hello child'"}
    end = await agent.snap("continue")
    assert (end["session_id"], end["exit_code"], end["output"].split()) == (
        "s1",
        0,
        ["hello", "child", "parent", "done"],
    )


@every_python
async def test_every_thread_that_hits_a_breakpoint_is_reported(agent, write, runtime):
    program = write(
        "p.py",
        """
        import threading
        together = threading.Barrier(3)
        def work(n):
            together.wait()
            print(n)  # mark: work
        threads = [threading.Thread(target=work, args=(n,)) for n in range(3)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        """,
    )
    python = runtime and needs.program(runtime)
    stop = await agent.snap("launch", program=program, runtime=python, breakpoints=at(program, "work"))
    assert len(stop["threads"]) == 4
    seen = [values(stop)["n"], *[values(await agent.snap("continue"))["n"] for _ in range(2)]]
    assert sorted(seen) == ["0", "1", "2"]
    main = next(each["id"] for each in (await agent("threads"))["threads"] if each["name"] == "MainThread")
    await agent("select_thread", thread_id=main)
    assert (await agent("stack_trace"))["frames"][-1]["name"] == "<module>"
    assert (await agent.snap("continue"))["exit_code"] == 0


async def test_step_over_an_await_stays_in_the_coroutine(agent, write):
    program = write(
        "p.py",
        """
        import asyncio
        async def fetch(n):
            got = await asyncio.sleep(0.01, n)  # mark: fetch
            return got
        async def main():
            await asyncio.gather(fetch(1), asyncio.sleep(0))
        asyncio.run(main())
        """,
    )
    await agent("launch", program=program, breakpoints=at(program, "fetch"))
    assert values(await agent.snap("step_over"))["got"] == "1"


async def test_deadlock_shows_every_stack_although_pause_never_lands(agent, write):
    program = write(
        "p.py",
        """
        import threading
        lock = threading.Lock()
        def twice(why):
            with lock:
                print("stuck"); lock.acquire()
        twice("testing")
        """,
    )
    await agent("launch", program=program, stop_on_entry=False, timeout_ms=0)
    await agent.read_until("stuck")
    state = await agent.snap("pause")
    top = state["threads"][0]["frames"][0]
    assert (state["state"], top["name"]) == ("running", "twice")
    assert await agent.value("why", frame_id=top["id"]) == "'testing'"


async def test_recursion_is_folded(agent, write):
    program = write("p.py", "def down(n):\n    return down(n + 1) if n < 300 else 1 / 0\ndown(0)\n")
    await agent("launch", program=program, stop_on_entry=False)
    frames = (await agent("stack_trace"))["frames"]
    assert [(each["name"], each.get("folded")) for each in frames] == [("down", 300), ("<module>", None)]


@pytest.mark.skipif(not LINUX, reason="attaching by id is run on Linux only")
async def test_attach_by_process_id_twice_and_leave_it_running(agent):
    needs.attaching_to_python()
    async with running(sys.executable, ECHO) as process:
        for number in ("1", "2"):
            assert (await agent.snap("attach", process_id=process.pid))["state"] == "running"
            await agent("breakpoints", add=at(ECHO, "answer"))
            process.stdin.write(f"{number}\n".encode())
            assert values(await agent.snap("wait")) == {"number": number}
            await agent("disconnect")
            assert int(await process.stdout.readline()) == 2 * int(number)
        assert await answers(process) == "14"


async def test_attach_to_a_port_with_a_path_map(agent, write, tmp_path):
    source = "import debugpy\nprint(debugpy.listen(('127.0.0.1', 0))[1], flush=True)\n" + ECHO.read_text(
        encoding="utf-8"
    )
    remote, local = write("remote/echo.py", source), write("local/echo.py", source)
    async with running(sys.executable, "-Xfrozen_modules=off", remote) as process:
        await process.stdout.readline()
        mapped = {"cwd": tmp_path, "path_map": {"local": remote.parent}}
        await agent("attach", connect=f"127.0.0.1:{process.first_line}", **mapped)
        await agent("breakpoints", add=at(local, "answer"))
        process.stdin.write(b"5\n")
        stop = await agent.snap("wait")
        assert (Path(stop["location"]["file"]), values(stop)) == (Path("local/echo.py"), {"number": "5"})
        await agent("disconnect")
        assert await process.stdout.readline()
        assert await answers(process) == "14"


async def test_uncaught_exception_shows_the_variables_of_an_inlined_comprehension(agent, write):
    source = "def f(rows):\n    return [1 / n for row in rows for n in row]\n\nf([[1], [2, 0]])\n"
    runtime = needs.program("python3.13")
    stop = await agent.snap("launch", program=write("p.py", source), stop_on_entry=False, runtime=runtime)
    assert values(stop) == {"rows": "[[1], [2, 0]]", "row": "[2, 0]", "n": "0"}
    assert (await agent.value("n + 1"), await agent.value("row")) == ("1", "[2, 0]")
