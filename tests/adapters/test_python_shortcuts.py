"""What is left out or asked for early, to make Python's launch and steps quick, changes no answer."""

import sys
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.agent import at, named, values

pytestmark = pytest.mark.anyio

PROGRAM = """\
import gc, sys
def main():
    before, total = set(sys.modules), 0
    total += 1  # mark: first
    total += 1
    total += 1
    total += 1
    total += 1
    print(total, set(sys.modules) - before, gc.isenabled())
main()
"""


@pytest.mark.parametrize("runtime", [None, "python3.9", "python3.14"])
async def test_steps_show_present_values_and_late_loading_is_unseen(agent, write, runtime):
    program = write("counting.py", PROGRAM)
    runtime = runtime and needs.program(runtime)
    await agent("launch", program=program, runtime=runtime, breakpoints=at(program, "first"))
    assert values(await agent.snap("step_over")) == {"total": "1"}
    assert values(await agent.snap("step_over", count=2)) == {"total": "3"}
    await agent("set_variable", name="total", value="10")
    assert values(await agent.snap("step_over")) == {"total": "11"}
    assert named((await agent("completions", text="main.__co"))["completions"], "__code__")
    assert named((await agent("completions", text="mai"))["completions"], "main")
    assert (await agent.snap("continue"))["output"] == "12 set() True\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
async def test_forked_child_keeps_its_stdin(agent, write):
    source = "import os, sys\nos.wait() if os.fork() else print(sys.stdin is sys.__stdin__)\n"
    end = await agent.snap("launch", program=write("forking.py", source), stop_on_entry=False)
    assert end["output"] == "True\n"


async def test_source_in_another_encoding_is_read_with_no_visible_import(agent, write):
    program = write("latin.py", "")
    source = "# coding: latin-1\nimport sys\nword = 'é'\nprint('tokenize' in sys.modules, ord(word))\n"
    Path(program).write_bytes(source.encode("latin-1"))
    await agent("launch", program=program, breakpoints=[f"{program}:3"])
    assert values(await agent.snap("step_over")) == {"word": "'é'"}
    assert (await agent.snap("continue"))["output"] == "False 233\n"
