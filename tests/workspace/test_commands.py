import sys

import pytest

from tests.support.agent import connected, gone

pytestmark = pytest.mark.anyio


@pytest.fixture
async def python():
    async with connected(workspace={"commands": [sys.executable]}) as agent:
        yield lambda code, *args, **more: agent(
            "@run_command", command=sys.executable, args=["-c", code, *args], **more
        )


async def test_only_listed_programs_run_and_only_under_the_roots(write):
    write("project/python", "#!/bin/sh\n").chmod(0o755)
    async with connected(workspace={"commands": ["python"]}) as agent:
        for command in ("git", "./python", "python;git"):
            assert "workspace.commands" in await agent.fails("denied", "@run_command", command=command)
        assert "workspace.roots" in await agent.fails("denied", "@run_command", command="python", cwd="..")
        assert "No shell" in await agent.fails("bad_request", "@run_command", command="python -V | cat")
        assert "Python 3" in await agent.text("@run_command", command="python -V")


async def test_arguments_stay_text_and_connection_strings_are_not_inherited(python, monkeypatch):
    monkeypatch.setenv("HALTPOINT_WORKSPACE__DATABASES__A", "x")
    code = "import os, sys; print(sys.argv[1], 'HALTPOINT_WORKSPACE__DATABASES__A' in os.environ); exit(3)"

    ran = await python(code, "$(x); *")

    assert (ran["exit_code"], ran["output"].strip()) == (3, "$(x); * False")


async def test_long_output_keeps_both_ends(python):
    output = (await python("print(*range(50_000), sep='\\n')"))["output"]

    assert (output.split()[0], output.split()[-1]) == ("0", "49999")
    assert "left out" in output


async def test_program_is_ended_when_time_runs_out(python):
    ran = await python("import os, time; print(os.getpid()); time.sleep(600)", timeout_ms=3000)

    assert ran["timed_out"]
    assert await gone(int(ran["output"]))
