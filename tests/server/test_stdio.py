"""The server as a process: what it offers, and what it leaves behind."""

import asyncio
import contextlib
import json
import signal
import sys

import psutil
import pytest

from haltpoint.process.system import LINUX, WINDOWS
from tests.support import needs
from tests.support.agent import PROGRAMS, answers, at, gone, running, served

pytestmark = pytest.mark.anyio

ECHO, FAMILY = PROGRAMS / "python" / "echo.py", PROGRAMS / "python" / "family.py"


@contextlib.asynccontextmanager
async def bare_server():
    """A server that is spoken to without a client, which would tidy up after it."""
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    server = await asyncio.create_subprocess_exec(sys.executable, "-m", "haltpoint", "serve", **pipes)

    async def ask(method, **params):
        server.stdin.write(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"
        )
        return await server.stdout.readline()

    async def debug(**arguments):
        return json.loads(await ask("tools/call", name="debug", arguments=arguments))["result"]["content"][0][
            "text"
        ]

    try:
        await ask(
            "initialize",
            protocolVersion="2025-11-25",
            capabilities={},
            clientInfo={"name": "t", "version": "1"},
        )
        server.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        server.ask, server.debug = ask, debug
        yield server
    finally:
        with contextlib.suppress(ProcessLookupError):
            server.kill()
        server.stdin.close()
        await server.communicate()


async def end(server, how):
    if how == "eof":
        server.stdin.close()
    elif WINDOWS:
        server.kill()
    else:
        server.send_signal(getattr(signal, how))
    await asyncio.wait_for(server.wait(), 15)


async def test_tool_list_stays_small():
    async with bare_server() as server:
        assert 1000 < len(await server.ask("tools/list")) <= 14_000


async def test_flags_reach_the_settings_and_the_ledger_outlives_the_server():
    async with served("--max-sessions-per-owner", "1") as agent:
        assert "debugger" in agent.client.instructions
        await agent("launch", program=ECHO)
        await agent.fails("limit", "launch", program=ECHO)
    async with served() as agent:
        assert (await agent("ledger", ledger_kinds="session_end"))["entries"][0][
            "reason"
        ] == "the server shut down"


@pytest.mark.parametrize("how", ["eof", "SIGTERM", "SIGKILL"])
async def test_launched_programs_end_with_the_server(how):
    async with bare_server() as server:
        launch = {"program": str(FAMILY), "args": "subprocess", "breakpoints": at(FAMILY, "work")}
        assert "stopped (breakpoint)" in await server.debug(action="launch", **launch)
        started = [child.pid for child in psutil.Process(server.pid).children(recursive=True)]
        assert len(started) >= 2
        await end(server, how)
        assert await gone(*started)


@pytest.mark.skipif(not LINUX, reason="attaching by id is run on Linux only")
@pytest.mark.parametrize("how", ["eof", "SIGKILL"])
async def test_attached_program_runs_on_without_its_breakpoint(how):
    needs.attaching_to_python()
    async with running(sys.executable, ECHO) as process, bare_server() as server:
        await server.debug(action="attach", process_id=process.pid)
        await server.debug(action="breakpoints", add=at(ECHO, "answer"))
        process.stdin.write(b"1\n")
        assert "stopped (breakpoint)" in await server.debug(action="wait")
        await end(server, how)
        assert await asyncio.wait_for(process.stdout.readline(), 20) == b"2\n"
        assert await answers(process) == "14"
