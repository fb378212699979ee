"""Processes that have imported a pydevd before the debugger reaches them."""

import sys

import pytest

from haltpoint.process.system import LINUX
from tests.support import needs
from tests.support.agent import PROGRAMS, answers, at, running, values

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(not LINUX, reason="attaching by id is run on Linux only")]

ECHO = (PROGRAMS / "python" / "echo.py").read_text(encoding="utf-8")


async def test_attach_amends_a_pydevd_that_fits(agent, write):
    needs.attaching_to_python()
    program = write("echo.py", "import debugpy.server\n" + ECHO)
    async with running(sys.executable, "-Xfrozen_modules=off", program) as process:
        await agent("attach", process_id=process.pid)
        await agent("breakpoints", add=at(program, "answer"))
        process.stdin.write(b"5\n")
        assert values(await agent.snap("wait")) == {"number": "5"}


async def test_attach_refuses_another_release_and_leaves_the_program_running(agent, write):
    needs.attaching_to_python()
    older = "import debugpy.server, pydevd\ndel pydevd.PyDB.exclude_exception_by_filter\n"
    elsewhere = "pydevd.__file__ = __file__\n"
    async with running(
        sys.executable, "-Xfrozen_modules=off", write("echo.py", older + elsewhere + ECHO)
    ) as process:
        problem = await agent.fails("adapter_failed", "attach", process_id=process.pid)
        assert "is not from the debugpy release that haltpoint pins" in problem
        assert "attach to its debugpy by connect" in problem
        assert await answers(process) == "14"
