"""Go's tests, and a headless Delve."""

import asyncio
import subprocess

import pytest

from haltpoint.adapters import dlv
from haltpoint.dap.transports import free_port
from tests.support import needs
from tests.support.agent import line_of, values
from tests.support.languages import listening

pytestmark = pytest.mark.anyio


async def test_failing_subtest_stops_once_at_its_assertion(agent, write, tmp_path):
    needs.debugger("dlv")
    write("go.mod", "module sums\ngo 1.21\n")
    file = write(
        "calc/calc_test.go",
        """
        package calc

        import "testing"

        func TestAdd(t *testing.T) {
            t.Run("small", func(t *testing.T) {
                got := 2 - 2
                t.Errorf("got %d", got) // mark: assert
            })
        }
        """,
    )
    stop = await agent.snap("launch", test="TestAdd", cwd=tmp_path, timeout_ms=90_000)
    assert (stop["location"]["line"], stop["exception"]["message"]) == (line_of(file, "assert"), "got 0")
    assert (await agent.snap("continue"))["exit_code"] == 1


async def test_headless_delve_runs_on_after_disconnect(agent, write, tmp_path):
    source = write(
        "main.go",
        """
        package main

        func main() {
            for n := 0; n < 3; n++ {
                println("pass", n)
            }
        }
        """,
    )
    address, program = f"127.0.0.1:{free_port()}", tmp_path / "passes"
    subprocess.run([needs.program("go"), "build", "-gcflags=all=-N -l", "-o", program, source], check=True)
    flags = ["--headless", "--accept-multiclient", "--listen", address]
    server = await asyncio.create_subprocess_exec(
        needs.program("dlv"), "exec", program, *flags, stderr=subprocess.PIPE
    )
    try:
        await listening(server.pid)
        assert values(await agent.snap("attach", connect=address, breakpoints=f"{source}:5"))["n"] == "0"
        await agent("disconnect")
        await asyncio.wait_for(server.stderr.readuntil(b"pass 2"), 20)
    finally:
        server.terminate()
        await server.communicate()


class TornDelve:
    """Plays a Delve whose first pauses land at the start of Go's signal handler, as one in sixty does."""

    def __init__(self, torn_pauses):
        self.torn_pauses, self.pauses = torn_pauses, 0
        self.connection = dlv._Connection(self, self, "launch", {})

    async def request(self, command, arguments=None):
        if command == "pause":
            self.pauses += 1
            self.connection.on_event("stopped", {"reason": "pause", "threadId": 1})
        torn = ["runtime.sigtramp", "runtime.sigreturn__sigaction", "???"]
        names = [*(torn if self.pauses <= self.torn_pauses else ["main.search"]), "main.main"]
        return {
            "threads": [{"id": 1, "name": f"* [Go 1] {names[0]} (Thread 7)"}],
            "stackFrames": [{"name": name} for name in names],
        }


@pytest.mark.parametrize(("torn_pauses", "pauses"), [(0, 1), (2, 3), (1000, 11)])
async def test_a_pause_that_loses_the_running_frame_is_taken_again(torn_pauses, pauses):
    delve, heard = TornDelve(torn_pauses), []
    async with asyncio.TaskGroup() as tasks:
        delve.background = tasks.create_task
        delve.connection.emit = lambda event, body: heard.append((event, delve.pauses))
        await delve.connection.request("pause")
    assert heard == [("stopped", pauses)]


async def test_the_filter_all_stops_at_a_panic_that_is_recovered(agent, write):
    needs.debugger("dlv")
    source = write(
        "main.go",
        """
        package main

        import "errors"

        func try(work func()) {
            defer func() { recover() }()
            work()
        }

        func main() {
            items := []int{1}
            try(func() { items[3]++ })
            try(func() { panic(errors.New("sold out")) })
            try(func() { panic("last") })
        }
        """,
    )
    await agent("launch", program=source, timeout_ms=90_000)
    await agent("set_exception_breakpoints", filters=["all"])
    messages = [(await agent.snap("continue"))["exception"]["message"] for _ in range(2)]
    assert messages == ["runtime error: index out of range [3] with length 1", "sold out"]
    await agent("set_exception_breakpoints", filters=["uncaught"])
    assert (await agent.snap("continue"))["exit_code"] == 0
