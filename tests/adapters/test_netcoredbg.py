""".NET. netcoredbg is in no registry, so most of this runs on the fake adapter, with the real dotnet."""

import asyncio
import contextlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from haltpoint.process.system import WINDOWS
from tests.support import fake, needs
from tests.support.agent import PROGRAMS, answers, at, connected, line_of, running, values

pytestmark = pytest.mark.anyio

real = pytest.mark.usefixtures("netcoredbg")
posix = pytest.mark.skipif(WINDOWS, reason="Windows has no console to give")

# Keeps its command line, which the fake would take for an address.
_FRONT = """
import json, runpy, sys
script, plan, *words = sys.argv[1:]
with open(json.loads(plan)["log"], "a", encoding="utf-8") as log:
    print(json.dumps({"command": "argv", "arguments": words}), file=log)
sys.argv = [script, plan]
runpy.run_path(script)
"""
_CAN = {"supportsExceptionInfoRequest": True, "supportsExceptionFilterOptions": True}


@contextlib.asynccontextmanager
async def faked(folder, **on):
    log = folder / "requests.jsonl"
    entry = {"events": [["stopped", {"reason": "entry", "threadId": 0}]]}
    plan = json.dumps(
        {"log": str(log), "order": "early", "can": _CAN, "on": {"configurationDone": entry, **on}}
    )
    args = ["-c", _FRONT, str(Path(fake.__file__).with_name("fake_adapter.py")), plan]
    async with connected(adapters={"netcoredbg": {"command": sys.executable, "args": args}}) as agent:
        agent.sent = lambda command: [
            each["arguments"]
            for each in map(json.loads, log.read_text(encoding="utf-8").splitlines())
            if each.get("command") == command
        ]
        yield agent


async def run_as_netcoredbg_would(agent):
    """The exit code and output of the command that it was told to launch."""
    words, launch = agent.sent("argv")[-1], agent.sent("launch")[-1]
    assert words[:2] == ["--interpreter=vscode", "--"]
    process = await asyncio.create_subprocess_exec(
        *words[2:], cwd=launch["cwd"], env=os.environ | launch["env"], stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


@pytest.fixture
def netcoredbg():
    needs.debugger("netcoredbg")


@pytest.fixture
def project(tmp_path):
    needs.program("dotnet")
    return lambda name: Path(shutil.copytree(PROGRAMS / "dotnet" / name, tmp_path / "my apps" / name))


@pytest.fixture
def host(write):
    """Something to launch that needs no dotnet."""
    return {"program": write("app", ""), "adapter": "netcoredbg"}


@posix
async def test_a_project_is_built_and_runs_with_its_arguments_and_input(tmp_path, project):
    folder = project("echo")
    given = {"args": ['a "b" $c\\'], "env": {"WORD": "żółw"}, "stdin": "21\n", "timeout_ms": 100_000}
    async with faked(tmp_path) as agent:
        await agent("launch", program=folder, **given)
        assert agent.sent("launch")[0]["stopAtEntry"] is True
        assembly = Path(agent.sent("launch")[0]["program"])
        assert assembly.name == "echo.dll"
        assert await run_as_netcoredbg_would(agent) == (0, 'a "b" $c\\ żółw\n42\n')
        await agent("launch", program=assembly, **given)
        assert await run_as_netcoredbg_would(agent) == (0, 'a "b" $c\\ żółw\n42\n')
        await agent("launch", program=assembly.with_suffix(""), **given)
        assert agent.sent("launch")[-1]["program"] == str(assembly.with_suffix(""))


@posix
async def test_a_lone_file_is_built_elsewhere(tmp_path, write):
    needs.program("dotnet")
    source = write("50% $(off); & more/a.cs", 'Console.Write("hi");\nreturn 4;\n')
    async with faked(tmp_path) as agent:
        await agent("launch", program=source, stdin="", timeout_ms=100_000)
        assert await run_as_netcoredbg_would(agent) == (4, "hi")
    assert list(source.parent.iterdir()) == [source]


async def test_a_failed_build_gives_the_compilers_message(tmp_path, project):
    source = project("crash") / "Program.cs"
    source.write_text("return nope;\n", encoding="utf-8")
    async with faked(tmp_path) as agent:
        message = await agent.fails("adapter_failed", "launch", program=source, timeout_ms=100_000)
    assert message.count("Program.cs(1,8): error CS0103") == 1


async def test_what_cannot_run_is_refused_with_the_way_on(tmp_path, write):
    needs.program("dotnet")
    write("two/a.csproj", "")
    async with faked(tmp_path) as agent:
        two = write("two/b.csproj", "").parent
        assert "a.csproj, b.csproj" in await agent.fails("bad_request", "launch", program=two)
        library = {"program": write("lib.dll", ""), "adapter": "coreclr"}
        assert "runtimeconfig" in await agent.fails("bad_request", "launch", **library)
        assert "process_id" in await agent.fails(
            "not_supported", "attach", connect="127.0.0.1:1", adapter="dotnet"
        )


async def test_filters_are_put_in_its_terms(tmp_path, host):
    async with faked(tmp_path) as agent:
        await agent("launch", **host)
        await agent("set_exception_breakpoints", filters=["user-unhandled", "uncaught"])
        await agent("set_exception_breakpoints", filters=[])
        sent = [each["filters"] for each in agent.sent("setExceptionBreakpoints")]
        assert sent == [["all"], ["user-unhandled"], []]  # The first keeps the values at each throw.
        options = [{"filter_id": "uncaught", "condition": "System.IOException"}]
        await agent.fails("not_supported", "set_exception_breakpoints", filter_options=options)


async def test_an_exception_has_its_type_message_and_causes(tmp_path, host):
    inner = {"fullTypeName": "A", "message": "a", "innerException": [{"fullTypeName": "B", "message": "b"}]}
    info = {
        "exceptionId": "CLR/System.Exception",
        "description": "An unhandled exception of type 'System.Exception' occurred in app.dll: 'boom'",
        "details": {"fullTypeName": "System.Exception", "message": "boom", "innerException": [inner]},
    }
    stopped = ["stopped", {"reason": "exception", "threadId": 0}]
    async with faked(tmp_path, exceptionInfo={"body": info}, next={"events": [stopped]}) as agent:
        await agent("launch", **host)
        exception = (await agent.snap("step_over"))["exception"]
        assert exception == {"type": "System.Exception", "message": "boom", "causes": ["A: a", "B: b"]}
        await agent("set_exception_breakpoints", filters=[])
        assert (await agent.snap("step_over"))["exit_code"] == 7


async def test_attach_sends_the_process_id_and_can_pause(tmp_path):
    async with (
        running(sys.executable, "-c", "print(flush=True); input()") as process,
        faked(tmp_path, configurationDone={"events": []}) as agent,
    ):
        stop = await agent.snap("attach", process_id=process.pid, adapter="netcoredbg", stop_on_entry=True)
        assert (stop["stop_reason"], agent.sent("attach")[0]["processId"]) == ("pause", process.pid)


@real
async def test_netcoredbg_stops_reads_and_steps(agent, project):
    source = project("shop") / "Program.cs"
    breakpoint = at(source, "add") + " if f < 0"
    stop = await agent.snap("launch", program=source.parent, breakpoints=breakpoint, timeout_ms=100_000)
    assert values(stop)["f"] == "-8"
    await agent("set_variable", name="total", value="100")
    await agent("breakpoints", remove="b1")
    assert (await agent.snap("step_out"))["location"]["line"] == line_of(source, "main")
    assert (await agent.snap("continue"))["exit_code"] == 3
    assert "total 82" in (await agent("output", offset=0))["output"]


@real
async def test_netcoredbg_stops_on_an_uncaught_exception(agent, project):
    source = project("crash") / "Program.cs"
    stop = await agent.snap("launch", program=source, stop_on_entry=False, timeout_ms=100_000)
    assert stop["exception"]["type"] == "System.IndexOutOfRangeException"
    assert stop["location"]["line"] == line_of(source, "crash")


@real
@posix
async def test_netcoredbg_gives_input_and_attaches(agent, project):
    folder = project("echo")
    await agent("launch", program=folder, stdin="21\n", stop_on_entry=False, timeout_ms=100_000)
    await agent.read_until("42")
    async with running("dotnet", next(folder.glob("bin/Debug/*/echo.dll"))) as process:
        assert (await agent.snap("attach", process_id=process.pid, stop_on_entry=True))["state"] == "stopped"
        await agent("disconnect")
        assert await answers(process) == "14"
