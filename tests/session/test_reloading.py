"""A text breakpoint follows its statement when the file is edited and loaded again."""

import os
import sys

import pytest

from tests.support import needs
from tests.support.agent import values

pytestmark = pytest.mark.anyio

FEES = "def fee(x):\n    y = x + 1\n    return y\n"
RELOADS = """
import importlib, fees
fees.fee(1)
fees.fee(2)
importlib.reload(fees)
fees.fee(3)
"""


def edit(file, text):
    before = file.stat().st_mtime
    file.write_text(text, encoding="utf-8")
    os.utime(file, (before + 2, before + 2))


async def launch(agent, write, main, *more):
    fees, program = write("fees.py", FEES), write("app.py", main)
    await agent("launch", program=program, cwd=program.parent, breakpoints=["fees.py:/return y/", *more])
    return fees


async def test_it_moves_at_the_reload_and_not_at_the_edit(agent, write):
    edit(await launch(agent, write, RELOADS), "a = 1\nb = 2\n" + FEES)
    old = await agent.snap("continue")
    assert (old["location"]["line"], values(old)["x"]) == (3, "2")
    new = await agent.snap("continue")
    assert (new["location"]["line"], values(new)["x"]) == (5, "3")
    assert "b1 is now at fees.py:5, as the file was edited." in new["notes"]


async def test_a_step_over_the_reload_ends_on_the_next_line(agent, write):
    fees = await launch(agent, write, RELOADS, "app.py:4")
    await agent("continue")
    await agent("continue")
    edit(fees, "a = 1\n" + FEES)
    place = (await agent.snap("step_over"))["location"]
    assert (place["file"], place["line"]) == ("app.py", 5)


async def test_text_that_is_gone_is_said_to_be(agent, write):
    edit(await launch(agent, write, RELOADS), FEES.replace("return y", "return 0"))
    await agent("continue")
    end = await agent.snap("continue")
    assert end["state"] == "terminated"
    assert (
        end["notes"][0].startswith("b1 is off") and "No line of fees.py holds /return y/" in end["notes"][0]
    )


async def test_a_reloaders_new_process(agent, write):
    main = f"""
    import subprocess
    for x in (1, 2):
        subprocess.run([{sys.executable!r}, "-c", f"import fees; fees.fee({{x}})"])
    """
    edit(await launch(agent, write, main), "a = 1\n" + FEES)
    new = await agent.snap("continue")
    assert (new["location"]["line"], values(new)["x"]) == (4, "2")


async def test_a_new_node_process(agent, write):
    needs.debugger("js-debug")
    text = "const x = process.argv[2]\nconsole.log(x)\n"
    job = write("job.js", text)
    program = write(
        "app.js", "for (const x of '12') require('child_process').spawnSync('node', ['job.js', x])\n"
    )
    await agent("launch", program=program, cwd=program.parent, breakpoints=["job.js:/console.log(x)/"])
    edit(job, "let a = 1\nlet b = 2\n" + text)
    assert (await agent.snap("continue"))["location"]["line"] == 4
