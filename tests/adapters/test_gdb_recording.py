"""Going backwards through a native program, on the real gdb."""

import os
import platform
import sys

import pytest

from tests.support import needs
from tests.support.agent import PROGRAMS, at, connected, line_of, values
from tests.support.languages import LANGUAGES

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(
        (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the programs are for x86-64 Linux"
    ),
]

SHOP, CRASH = PROGRAMS / "c" / "shop.c", PROGRAMS / "c" / "crash.c"
OBSTACLE = """
    #include <stdio.h>
    #include <string.h>
    char area[16384] __attribute__((aligned(64)));
    int seen;
    int main(int count, char **words) {
        seen = strlen(words[0]) > 0; // mark: before
        printf("%.1f\\n", 1.5);
        __asm__("xsave (%0)" :: "r"(area), "a"(0), "d"(0)); // mark: obstacle
        return 4;
    }
"""


@pytest.fixture(autouse=True)
def rr(write, monkeypatch):
    """An rr that cannot record, whatever this machine has. A test may write another over it."""
    next(each for each in LANGUAGES if each.adapter == "gdb").require()
    path = write("bin/rr", "#!/bin/sh\nexit 1\n")
    path.chmod(0o755)
    monkeypatch.setenv("PATH", str(path.parent), prepend=os.pathsep)
    return path


def where(stop):
    return stop["stop_reason"], stop["location"]["line"]


async def test_finished_program_can_be_gone_back_through_and_then_let_go(agent):
    assert (await agent.snap("launch", program=SHOP, record=True))["stop_reason"] == "end"
    assert (await agent.snap("step_back"))["location"]["function"] == "main"
    stop = await agent.snap("reverse_continue", until=at(SHOP, "add"))
    assert (values(stop)["i"], values(stop)["total"]) == ("5", "4")
    assert where(await agent.snap("step_back")) == ("step", line_of(SHOP, "call"))
    assert (await agent.snap("continue"))["stop_reason"] == "end"
    assert "exit code 3" in await agent.text("continue")


async def test_watchpoint_finds_the_last_write(agent):
    await agent("launch", program=SHOP, record=True, breakpoints=at(SHOP, "print"))
    await agent("set_data_breakpoints", watch_name="total")
    said = await agent.text("reverse_continue")
    assert f"shop.c:{line_of(SHOP, 'add')} in checkout: 4 -> -6" in said


async def test_watchpoint_does_not_hide_the_end(agent):
    await agent("launch", program=SHOP, record=True, breakpoints=at(SHOP, "done"))
    await agent("set_data_breakpoints", watch_name="calls")
    assert "about to exit" in await agent.text("continue")


async def test_crash_can_be_left_and_reached_again(agent):
    crash = ("exception", line_of(CRASH, "crash"))
    assert where(await agent.snap("launch", program=CRASH, record=True)) == crash
    assert (await agent.snap("reverse_continue"))["location"]["function"] == "main"
    assert where(await agent.snap("continue")) == crash


async def test_start_of_the_history_is_announced_and_replays_truly(agent, write):
    program = write("first.c", "int n;\nint main(void) {\n n = 7;\n n++;\n return n; // mark: last\n}\n")
    await agent("launch", program=program, record=True, stop_on_entry=True, breakpoints=at(program, "last"))
    assert "start of the recorded history" in await agent.text("step_back")
    for _ in range(2):
        assert where(await agent.snap("continue")) == ("breakpoint", line_of(program, "last"))
        assert await agent.value("n") == "8"
        assert "start of the recorded history" in await agent.text("reverse_continue")
        assert where(await agent.snap("step_back")) == ("entry", 3)
        assert await agent.value("n") == "0"


async def test_breakpoint_on_the_first_line_stops(agent):
    stop = await agent.snap("launch", program=CRASH, record=True, breakpoints="main")
    assert stop["location"]["function"] == "main"


async def test_only_the_latest_history_is_kept(home, write):
    program = write(
        "long.c", "int n;\nint main(void) {\n while (n < 3000) n++;\n return 0; // mark: last\n}\n"
    )
    async with connected(max_recording_mb=1) as agent:
        await agent("launch", program=program, record=True, breakpoints=at(program, "last"))
        assert "Only the last 4000 instructions" in await agent.text("reverse_continue")
        assert 1000 < int(await agent.value("n")) < 3000
        assert where(await agent.snap("continue")) == ("breakpoint", line_of(program, "last"))
        assert await agent.value("n") == "3000"


@pytest.mark.parametrize("move", ["continue", "step_over"])
async def test_unrecordable_instruction_is_named_and_can_be_passed(agent, write, move):
    program = write("obstacle.c", OBSTACLE)
    await agent("launch", program=program, record=True, stop_on_entry=True)
    said = await agent.text(move, **({"count": 5} if move == "step_over" else {}))
    assert "cannot record the instruction `xsave" in said
    await agent("reverse_continue", until=at(program, "before"))
    assert await agent.value("seen") == "0"
    assert where(await agent.snap("continue")) == ("end", line_of(program, "obstacle"))
    assert "history is dropped" in await agent.text("step_over")
    assert "no history" in await agent.fails("not_supported", "step_back")
    assert "exit code 4" in await agent.text("continue")


async def test_running_program_can_be_paused_and_gone_back_through(agent, write):
    body = ' n = 1;\n write(1, "spinning", 8);\n for (;;)\n  n++;\n'
    program = write("spin.c", f"#include <unistd.h>\nint n;\nint main(void) {{\n{body}}}\n")
    await agent("launch", program=program, record=True, stop_on_entry=True)
    await agent("continue", timeout_ms=100)
    await agent.read_until("spinning")
    assert (await agent.snap("pause"))["stop_reason"] == "pause"
    assert (await agent.snap("reverse_continue"))["stop_reason"] == "entry"
    assert await agent.value("n") == "0"


async def test_recorded_program_cannot_be_changed(agent):
    stop = await agent.snap("launch", program=SHOP, record=True, breakpoints=at(SHOP, "print"))
    assert {"step_back", "set_variable", "write_memory"} & set(stop["capabilities"]) == {"step_back"}
    for expression in ("calls = 1", "fee(orders[0])"):
        assert "cannot be changed" in await agent.fails("not_supported", "evaluate", expression=expression)
    assert await agent.value("calls") == "6"


async def test_record_packages_is_refused(agent):
    result = await agent.raw("launch", program=SHOP, record=True, record_packages=["libc"])
    assert result.is_error
    assert "record_packages is for Python" in result.content[0].text


async def test_rr_is_used_where_it_records(agent, rr):
    """The stand-in replays by running the program again, so it can only go forwards."""
    rr.write_text(
        f"""#!{sys.executable}
import os, pathlib, socket, subprocess, sys
if sys.argv[1:3] == ["record", "-o"]:
    os.mkdir(sys.argv[3])
    pathlib.Path(sys.argv[3], "program").write_text(sys.argv[4])
    sys.exit(subprocess.call(sys.argv[4:]))
assert sys.argv[1:6] == ["replay", "-q", "-h", "127.0.0.1", "-s"]
peer = socket.create_server(("127.0.0.1", int(sys.argv[6]))).accept()[0]
peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
program = pathlib.Path(sys.argv[7], "program").read_text()
subprocess.call([{needs.program("gdbserver")!r}, "-", program], stdin=peer, stdout=peer)
""",
        encoding="utf-8",
    )
    stop = await agent.snap("launch", program=SHOP, record=True, breakpoints=at(SHOP, "start"))
    assert where(stop) == ("breakpoint", line_of(SHOP, "start"))
    assert "total -6" in (await agent("output", offset=0))["output"]  # It has run to its end already.


async def test_step_back_from_an_abort_returns_to_the_users_line(agent, write):
    program = write("abort.c", "#include <stdlib.h>\nint main(void) {\n int n = 1;\n abort();\n}\n")
    await agent("launch", program=program, record=True)
    assert where(await agent.snap("step_back")) == ("step", 4)
    assert where(await agent.snap("step_back")) == ("step", 3)
