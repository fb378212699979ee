"""`profile` on Go programs."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.agent import line_of

pytestmark = pytest.mark.anyio
MAIN = Path(__file__).parents[1] / "programs" / "go" / "slow" / "main.go"


@pytest.fixture
def profile(agent):
    needs.program("go")

    async def run(*args, **arguments):
        target = {"program": MAIN, "args": args} if args else {}
        return await agent("@profile", **{"cwd": MAIN.parent, "timeout_ms": 90_000, **target, **arguments})

    return run


def lines(answer):
    return {each["line"] for each in answer["hot"]}


async def test_inlined_lines_are_reported_after_a_panic(profile):
    before = MAIN.read_bytes()
    answer = await profile(command="go run . panic")
    assert line_of(MAIN, "inlined") in lines(answer)
    assert (answer["exit_code"], answer.get("unseen"), MAIN.read_bytes()) == (2, None, before)


async def test_program_keeps_its_own_profile_and_sees_nothing_of_ours(profile):
    answer = await profile("own")
    assert "own profile: <nil> true goroutines: 2 true" in answer["output"]
    assert line_of(MAIN, "inlined") in lines(answer)


async def test_waiting_is_charged_to_workers_and_not_to_an_idle_goroutine(profile):
    answer = await profile("wait")
    assert (answer["hot"][0]["line"], answer["hot"][0]["waiting"]) == (line_of(MAIN, "fetch"), 1)
    assert line_of(MAIN, "idle") not in lines(answer)


async def test_growth_and_leaked_goroutines_are_named_at_the_timeout(profile):
    answer = await profile("leak", what="memory", timeout_ms=3000)
    assert (answer["hot"][0]["line"], answer["hot"][0]["growth"]) == (line_of(MAIN, "keep"), "growing")
    assert f"goroutines started at main.go:{line_of(MAIN, 'start')} " in " ".join(answer["notes"])


async def test_freed_peak_is_not_accused(profile):
    answer = await profile("peak", what="memory")
    assert not answer["stands_out"]


async def test_failing_tests_are_profiled_past_their_test_main(profile, write, tmp_path):
    write("go.mod", "module naps\ngo 1.21\n")
    file = write(
        "nap/nap_test.go",
        """
        package nap

        import ("os"; "testing"; "time")

        func TestMain(m *testing.M) { os.Exit(m.Run() * 3) }

        func TestNap(t *testing.T) {
            time.Sleep(900 * time.Millisecond) // mark: nap
            t.Fail()
        }
        """,
    )
    answer = await profile(command="go test -run Nap ./...", cwd=tmp_path)
    assert (answer["hot"][0]["line"], answer["exit_code"]) == (line_of(file, "nap"), 3)


@pytest.mark.skipif(sys.platform != "linux", reason="Stacks are sampled from outside only on Linux")
async def test_prebuilt_executable_is_sampled_for_time_only(agent, profile, tmp_path, monkeypatch):
    built = tmp_path / "slow"
    subprocess.run(["go", "build", "-o", built, "."], cwd=MAIN.parent, check=True)
    answer = await profile(program=built, args=["panic"])
    assert line_of(MAIN, "inlined") in lines(answer)
    monkeypatch.setattr("haltpoint.adapters.dlv.Delve.find", classmethod(lambda cls: None))
    assert "folder as program" in await agent.fails("not_supported", "@profile", program=built, what="memory")


async def test_go_under_a_script_gets_the_call_that_would_profile_it(profile, write):
    answer = await profile(command=["sh", write("check.sh", "go run . wait; true")])
    assert answer["verdict"] == "nothing was profiled: make the call in the note instead"
    assert 'Call profile {"command": ["go", "run", ".", "wait"], "cwd": ' in answer["notes"][0]


async def test_deadlock_aborts_as_it_does_alone_but_only_once_no_timer_is_set(profile, write, tmp_path):
    file = write(
        "main.go",
        """
        package main

        import "time"

        func main() {
            <-time.After(900 * time.Millisecond) // mark: timer
            <-make(chan int)
        }
        """,
    )
    answer = await profile(program=file, cwd=tmp_path)
    assert (answer["exit_code"], line_of(file, "timer") in lines(answer)) == (2, True)
    assert "deadlocked" in " ".join(answer["notes"])
