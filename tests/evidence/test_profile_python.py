"""Python's time profiles: true lines, waiting, counts and values, in programs that notice nothing."""

import subprocess
import sys

import pytest

from tests.support import needs

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def linux():
    needs.linux()


DEDUPE = """
import time
def dedupe(seen, password):
    start = time.thread_time()
    while time.thread_time() - start < 0.5:
        for x in range(-9, 0):
            found = x in seen or password  # mark: search
            found = None
dedupe(list(range(40_000)), "hunter2secret")
"""
QUERIES = """
import asyncio
async def query(sql):
    await asyncio.sleep(0.02 + 0 * len(sql))  # mark: query
async def page():
    for number in range(20):
        await query(f"select {number}")
async def main():
    await asyncio.gather(page(), page())
asyncio.run(main())
"""
FORKS = """
import os, sys, threading, time, warnings
warnings.simplefilter("error")
def work():
    while time.process_time() < 0.4:
        sum(range(100_000))  # mark: work
if os.fork() == 0:
    work()
    os._exit(0)
os.wait()
print(len(threading.enumerate()), sys.gettrace(), sys.getprofile())
"""
STUCK = """
import re
re.match(r"(a+)+$", "a" * 60 + "b")  # mark: match
"""
RELEASES = """
import os, sys, time
def first():
    sum(range(20_000))
def second():
    sum(range(20_000))
def work(step):
    for _ in range(1500):
        step()
        os.urandom(1)
        assert sys.getswitchinterval() == interval
sys.setswitchinterval(float(sys.argv[1]))
interval = sys.getswitchinterval()
work(first)
work(second)
"""
POLLS = """
import sys, time
def poll(pause):
    time.sleep(pause)  # mark: sleep
print(flush=True)
while True:
    poll(0.01)
"""


def marked(source):
    return next(number for number, line in enumerate(source.lstrip().splitlines(), 1) if "# mark" in line)


def values(line):
    return {each["name"]: each["value"] for each in line["values"]}


@pytest.mark.parametrize("runtime", ["python3.9", "python3.13"])
async def test_a_slow_operator_is_charged_to_its_own_line_with_its_values(agent, write, runtime):
    top = (await agent("@profile", program=write("app.py", DEDUPE), runtime=needs.program(runtime)))["hot"][0]
    assert (top["line"], top["calls"]) == (marked(DEDUPE), 1)
    assert values(top)["seen"].startswith("list[40000]")
    assert "hunter2" not in values(top)["password"]


async def test_awaiting_is_charged_to_the_await_and_counted(agent, write):
    answer = await agent("@profile", program=write("app.py", QUERIES))
    top = answer["hot"][0]
    assert (top["line"], "waiting" in answer["verdict"]) == (marked(QUERIES), True)
    assert values(top)["sql"].startswith("'select ")
    assert 0 < top["calls"] <= 40 if top.get("counted_seconds") else top["calls"] == 40


async def test_a_fork_that_leaves_by_os_exit_reports_and_nothing_shows(agent, write):
    answer = await agent("@profile", program=write("app.py", FORKS))
    assert marked(FORKS) in [each["line"] for each in answer["hot"]]
    assert answer["output"].strip() == "1 None None"


async def test_a_call_that_never_gives_up_the_gil_is_found_at_the_timeout(agent, write):
    answer = await agent("@profile", program=write("app.py", STUCK), timeout_ms=3000)
    assert answer["hot"][0]["line"] == marked(STUCK)


async def test_brief_releases_of_the_gil_do_not_starve_the_sampler(agent, write):
    answer = await agent("@profile", program=write("app.py", RELEASES), args=["0.005"])
    assert {each["function"] for each in answer["hot"][:2]} == {"first", "second"}
    assert "AssertionError" not in str(answer)


async def test_time_in_which_the_program_allows_no_switch_is_said_to_be_unseen(agent, write):
    program = write("app.py", RELEASES.replace("os.urandom(1)", "pass") + "time.sleep(0.1)")
    answer = await agent("@profile", program=program, args=["30"])
    assert "was not sampled" in str(answer)
    assert not answer.get("hot")


async def test_a_running_process_is_profiled_and_runs_on(agent, write):
    needs.attaching_to_python()
    with subprocess.Popen([sys.executable, write("app.py", POLLS)], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            answer = await agent("@profile", process_id=process.pid, timeout_ms=1000)
            assert answer["hot"], answer
            top = answer["hot"][0]
            assert (top["line"], values(top)) == (marked(POLLS), {"pause": "0.01"})
            assert process.poll() is None
        finally:
            process.kill()


async def test_a_subinterpreter_is_left_alone_and_said_to_be_unsampled(agent, write):
    source = (
        "import _interpreters\nmade = _interpreters.create()\n"
        "_interpreters.run_string(made, 'import time\\ndef f(): time.sleep(.02)\\nfor _ in range(30): f()')\n"
        "_interpreters.destroy(made)\n"
    )
    answer = await agent("@profile", program=write("app.py", source), runtime=needs.program("python3.13"))
    assert answer["exit_code"] == 0
    assert "subinterpreter" in str(answer["unseen"])
