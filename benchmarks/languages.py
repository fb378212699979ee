"""A step with its locals in each language, beside the debugger's bare requests and mcp-debugger."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from _report import Report, Row, Unavailable
from _servers import Server, haltpoint, line_of, peer_command, serving, tools_folder

from haltpoint.adapters.registry import ADAPTERS
from haltpoint.core.locations import parse_location
from haltpoint.core.settings import Settings
from haltpoint.core.target import Launch
from haltpoint.dap.types import Body, read_scope
from haltpoint.plan import resolve
from haltpoint.session.registry import Registry

PROGRAMS = Path(__file__).resolve().parent.parent / "tests" / "programs"
STEPS = 10
FACTOR, ALLOWANCE_MS = 1.5, 5.0
_PEER_SECONDS = 40


class Case(NamedTuple):
    title: str
    adapter: str
    file: str
    peer_language: str | None
    build: Sequence[str] = ()
    """The compiler's command, less the output and the source."""

    @property
    def source(self) -> Path:
        return PROGRAMS / self.file

    @property
    def line(self) -> int:
        return line_of(self.source, "start")


CASES = [
    Case("Python", "debugpy", "python/shop.py", "python"),
    Case("Go", "dlv", "go/shop/main.go", "go", ["go", "build", "-gcflags=all=-N -l"]),
    Case("C", "lldb-dap", "c/shop.c", "cpp", ["cc", "-g"]),
    Case("C", "gdb", "c/shop.c", "cpp", ["cc", "-g"]),
    Case("Rust", "codelldb", "rust/shop.rs", "rust", ["rustc", "-g"]),
    Case("JavaScript", "js-debug", "js/shop.js", "javascript"),
    Case("Ruby", "rdbg", "ruby/shop.rb", "ruby"),
]


async def _ours(server: Server, case: Case, program: Path) -> list[float]:
    where = f"{case.source}:{case.line}"
    await server.call("debug", action="launch", program=str(program), adapter=case.adapter, breakpoints=where)
    steps = [(await server.call("debug", action="step_over")).showing("(step)") for _ in range(STEPS)]
    sum(steps[1:], steps[0]).showing("total=")
    await server.call("debug", action="disconnect")
    return [step.ms for step in steps]


async def _bare(registry: Registry, case: Case, program: Path) -> list[float]:
    """haltpoint starts the debugger, and then this takes over the conversation."""
    target = Launch(cwd=program.parent, program=program, adapter=case.adapter)
    session = await registry.open(
        "bare", resolve(target, registry.settings), [parse_location(f"{case.source}:{case.line}")]
    )
    await session.wait(time.monotonic() + 30)
    debuggee = session.halted("step")
    client, thread = debuggee.connection.client, {"threadId": debuggee.view.thread_id}
    stops: asyncio.Queue[Body] = asyncio.Queue()
    client.on_event = lambda event, body: stops.put_nowait(body) if event == "stopped" else None
    times = []
    for _ in range(STEPS):
        began = time.perf_counter()
        await client.request("next", thread)
        await asyncio.wait_for(stops.get(), 30)
        frames = (await client.request("stackTrace", {**thread, "startFrame": 0, "levels": 1}))["stackFrames"]
        for scope in (await client.request("scopes", {"frameId": frames[0]["id"]}))["scopes"]:
            if debuggee.connection.is_local_scope(read_scope(scope)):
                await client.request("variables", {"variablesReference": scope["variablesReference"]})
        times.append((time.perf_counter() - began) * 1000)
    await session.end("measured")
    return times


async def _theirs(server: Server, case: Case, program: Path) -> list[float]:
    created = await server.call("create_debug_session", language=case.peer_language)
    session = {"sessionId": json.loads(created.text).get("sessionId")}
    try:
        async with asyncio.timeout(_PEER_SECONDS):
            await server.call("set_breakpoint", **session, file=str(case.source), line=case.line)
            await server.call("start_debugging", **session, scriptPath=str(program))
            steps = [
                (await server.call("step_over", **session)).showing('"paused"')
                + await server.call("get_local_variables", **session)
                for _ in range(STEPS)
            ]
        sum(steps[1:], steps[0]).showing('"variables"')
        return [step.ms for step in steps]
    finally:
        await server.call("close_debug_session", **session)


async def _rows(case: Case, rounds: int, folder: Path, ours: Server, peer: Server) -> tuple[list[Row], str]:
    program = folder / case.adapter if case.build else case.source
    if case.build:
        subprocess.run([*case.build, "-o", program, case.source], check=True, cwd=case.source.parent)
    own: list[float] = []
    bare: list[float] = []
    registry = Registry(Settings())
    try:
        for _ in range(rounds):
            own += await _ours(ours, case, program)
            bare += await _bare(registry, case, program)
    finally:
        await registry.close()
    name, limit = f"{case.title} ({case.adapter})", round(FACTOR * median(bare) + ALLOWANCE_MS, 1)
    rows = [Row(f"{name}: bare requests", "ms", median(own), median(bare), at_most=limit)]
    try:
        theirs = await _theirs(peer, case, program)
    except (RuntimeError, TimeoutError) as error:
        return rows, f"The peer does not run {name}: {' '.join(str(error).split())[:300] or 'it timed out'}"
    return [*rows, Row(f"{name}: mcp-debugger", "ms", median(own), median(theirs), times=1)], ""


async def measure(rounds: int) -> Report:
    command = peer_command()
    os.environ["PATH"] = os.pathsep.join(
        [str(tools_folder() / "path"), os.path.dirname(sys.executable), os.environ["PATH"]]
    )
    if missing := [case.adapter for case in CASES[1:] if not ADAPTERS[case.adapter].find()]:
        raise Unavailable(f"{', '.join(missing)} is not installed. Run .ci/install-debuggers.")
    rows: list[Row] = []
    notes = []
    async with contextlib.AsyncExitStack() as stack:
        folder = os.environ["HALTPOINT_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        if sys.platform != "win32":  # The peer knows no versioned name, such as Debian's rdbg3.1.
            Path(folder, "bin").mkdir()
            Path(folder, "bin", "rdbg").symlink_to((ADAPTERS["rdbg"].find() or [""])[0])
            os.environ["PATH"] += os.pathsep + str(Path(folder, "bin"))
        ours = await stack.enter_async_context(haltpoint())
        peer = await stack.enter_async_context(serving(command))
        for case in CASES:
            print(case.title, case.adapter, file=sys.stderr, flush=True)
            measured, note = await _rows(case, rounds, Path(folder), ours, peer)
            rows += measured
            notes += [note] if note else []
        idle = [(await ours.call("debug", action="sessions")).ms for _ in range(100)]
    rows.append(Row("A call that asks no debugger", "ms", median(idle)))
    return Report("Baseline", rows, notes)
