"""A real MCP client, with short ways to call the tools."""

import asyncio
import contextlib
import json
import os
import sys
from pathlib import Path

import psutil
from mcp import Client, StdioServerParameters

from haltpoint.core.settings import Settings
from haltpoint.server.app import create_server
from haltpoint.session.registry import Registry
from haltpoint.tools.toolsets import TOOLSETS, tools_of

PROGRAMS = Path(__file__).parent.parent / "programs"


class Agent:
    def __init__(self, client, registry=None):
        self.client = client
        self.registry = registry

    async def raw(self, action, /, **arguments):
        """The MCP result of a `debug` action, or of a tool if the name starts with @."""
        plain = json.loads(json.dumps(arguments, default=str))
        if action.startswith("@"):
            return await self.client.call_tool(action[1:], plain)
        return await self.client.call_tool("debug", {"action": action, **plain})

    async def __call__(self, action, /, **arguments):
        """The JSON of a call that succeeds."""
        result = await self.raw(action, format="json", **arguments)
        assert not result.is_error, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def snap(self, action, /, **arguments):
        return (await self(action, **arguments))["snapshot"]

    async def text(self, action, /, **arguments):
        result = await self.raw(action, **arguments)
        assert not result.is_error, result.content[0].text
        assert result.structured_content is None
        return result.content[0].text

    async def fails(self, code, action, /, **arguments):
        """The message of a call that fails with that code."""
        result = await self.raw(action, format="json", **arguments)
        assert result.is_error, result.content[0].text
        error = result.structured_content["error"]
        assert error["code"] == code, error
        return error["message"]

    async def value(self, expression, **arguments):
        return (await self("evaluate", expression=expression, **arguments))["value"]

    async def read_until(self, text):
        """The program's output, once it holds `text`."""
        async with asyncio.timeout(90):  # A build may come first.
            while text not in (printed := (await self("output", offset=0))["output"]):
                await self("wait", timeout_ms=50)
        return printed


@contextlib.asynccontextmanager
async def connected(**settings):
    """An agent whose server runs in this process."""
    registry = Registry(Settings(**settings))
    try:
        async with Client(create_server(registry, tools_of(TOOLSETS), lambda context: "tester")) as client:
            yield Agent(client, registry)
    finally:
        await registry.close()


@contextlib.asynccontextmanager
async def served(*flags, python=sys.executable, **options):
    """An agent whose server is `haltpoint serve`."""
    command = StdioServerParameters(
        command=python, args=["-m", "haltpoint", "serve", *flags], env=dict(os.environ)
    )
    async with Client(command, **options) as client:
        yield Agent(client)


def line_of(path, mark):
    """The number of the line that ends with `mark: NAME`."""
    lines = Path(path).read_text(encoding="utf-8").splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"mark: {mark}"))


def at(path, mark):
    return f"{path}:{line_of(path, mark)}"


def values(items):
    """A list of variables as a dict; a snapshot stands for its locals."""
    return {item["name"]: item["value"] for item in (items["locals"] if isinstance(items, dict) else items)}


def holds(answer, **expected):
    """Checks some keys of an answer. A failure shows all of it."""
    assert {key: answer.get(key) for key in expected} == expected, answer


def named(items, name):
    return next(item for item in items if item["name"] == name)


async def gone(*pids, seconds=5):
    """Whether the processes have all ended, or do so in time."""

    def alive(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        return False

    # Nothing announces the end of a process that is not our child.
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while any(map(alive, pids)):
                await asyncio.sleep(0.02)
    return not any(map(alive, pids))


@contextlib.asynccontextmanager
async def running(*argv, **options):
    """A process of the test's own, which has printed its first line."""
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(*map(str, argv), **pipes, **options)
    try:
        process.first_line = (await asyncio.wait_for(process.stdout.readline(), 60)).decode().strip()
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        process.stdin.close()
        await process.communicate()


async def answers(process, line="7"):
    """What a process that echoes its input says to a line."""
    process.stdin.write(f"{line}\n".encode())
    return (await asyncio.wait_for(process.stdout.readline(), 20)).decode().strip()
