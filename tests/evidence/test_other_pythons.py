"""The Pythons that the other tests leave out, and entering a process by its id on each route."""

import shutil

import pytest

from haltpoint.adapters import python_boot
from haltpoint.process.system import LINUX
from tests.support import needs
from tests.support.agent import at, running, values

pytestmark = pytest.mark.anyio
on_linux = pytest.mark.skipif(not LINUX, reason="entering by id is run on Linux only")

CRASH = """
def share(total, parts):
    each = total // parts  # mark: divide
    return each

for parts in (2, 1, 0):
    share(6, parts)
"""
SPIN = """
import select, sys
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    sum(range(100_000))
print("unharmed", flush=True)
"""


@pytest.fixture(params=["python3.12", "python3.14"])
def runtime(request):
    return needs.program(request.param)


async def test_crash_is_diagnosed_traced_and_debugged(agent, write, runtime):
    program = write("p.py", CRASH)
    target, line = {"program": program, "runtime": runtime}, at(program, "divide")
    assert values((await agent("@diagnose", **target))["frames"][0]) == {"total": "6", "parts": "0"}
    [traced] = (await agent("@trace_values", **target, at=line, expressions=["parts"]))["values"]
    assert (traced["first"], traced["last"]) == ("2", "0")
    assert "each=3" in await agent.text("@trace_call", **target, function="share")
    await agent("launch", **target, breakpoints=[line])
    await agent("step_over")
    assert await agent.value("each") == "3"


async def examine_spinner(agent, write, runtime):
    async with running(runtime, write("p.py", SPIN)) as process:
        assert (await agent("@diagnose", process_id=process.pid))["kind"] == "busy loop"
        assert (await process.communicate(b"\n"))[0] == b"unharmed\n"


@on_linux
async def test_busy_process_is_entered_by_a_pending_call(agent, write):
    needs.attaching_to_python()
    await examine_spinner(agent, write, needs.program("python3.12"))


@on_linux
async def test_314_is_entered_without_gdb(agent, write, monkeypatch, tmp_path):
    needs.attaching()
    runtime = needs.program("python3.14")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(python_boot, "find_program", shutil.which)
    await examine_spinner(agent, write, runtime)
