"""Captures made inside each engine, beside the same capture made by DAP round trips to lldb-dap."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from _report import Report, Row, Unavailable
from _servers import Server, serving

from haltpoint.adapters.registry import ADAPTERS
from haltpoint.core.locations import parse_location
from haltpoint.core.settings import Settings
from haltpoint.core.target import Launch
from haltpoint.dap.client import Client
from haltpoint.dap.types import Body
from haltpoint.plan import resolve
from haltpoint.session.registry import Registry

SOURCE = Path(__file__).resolve().parent.parent / "tests" / "programs" / "c" / "machine.c"
TIMES = {"gdb": 10, "lldb": 2}
HITS, BASELINE_HITS, LONG_RUN = 1000, 100, 10_000


async def _ours(server: Server, engine: str, program: Path, hits: int) -> tuple[float, int]:
    """The microseconds that a capture takes, and how many hits have none."""
    await server.call("create", path=str(program), args=str(hits + 1), engine=engine)
    await server.call("goto", expr="add")
    await server.call("bp", expr="add")
    ran = (await server.call("go", timeout=300_000)).showing('"exited"')
    held = json.loads((await server.call("get_captures", start=hits - 1)).text)
    if held["count"] >= hits and held["captures"][-1]["registers"]["rdi"] != hex(hits + 1):
        raise RuntimeError(f"The last capture is not that of the last hit: {held}")
    await server.call("terminate")
    return ran.ms * 1000 / hits, abs(hits - held["count"])


async def _capture(client: Client, thread: Body) -> None:
    frames = (await client.request("stackTrace", {**thread, "startFrame": 0, "levels": 10}))["stackFrames"]
    scopes = (await client.request("scopes", {"frameId": frames[0]["id"]}))["scopes"]
    holder = next(each for each in scopes if each["name"] == "Registers")
    for _ in range(2):  # The groups, then the general registers.
        asked = {"variablesReference": holder["variablesReference"]}
        listed = (await client.request("variables", asked))["variables"]
        holder = listed[0]
    registers = {each["name"]: each["value"].split()[0] for each in listed if each["value"]}
    await client.request("readMemory", {"memoryReference": registers["rsp"], "count": 64})
    await client.request("readMemory", {"memoryReference": registers["rip"], "count": 32})
    await client.request("disassemble", {"memoryReference": registers["rip"], "instructionCount": 1})


async def _baseline(registry: Registry, program: Path) -> float:
    """haltpoint starts lldb-dap, and then this takes over the conversation."""
    target = Launch(cwd=program.parent, program=program, args=(str(HITS),), adapter="lldb-dap")
    session = await registry.open("bare", resolve(target, registry.settings), [parse_location("add")])
    await session.wait(time.monotonic() + 30)
    debuggee = session.halted("capture")
    client, thread = debuggee.connection.client, {"threadId": debuggee.view.thread_id}
    stops: asyncio.Queue[Body] = asyncio.Queue()
    client.on_event = lambda event, body: stops.put_nowait(body) if event == "stopped" else None
    await _capture(client, thread)
    began = time.perf_counter()
    for _ in range(BASELINE_HITS):
        await client.request("continue", thread)
        await asyncio.wait_for(stops.get(), 30)
        await _capture(client, thread)
    spent = time.perf_counter() - began
    await session.end("measured")
    return spent * 1e6 / BASELINE_HITS


async def measure(rounds: int) -> Report:
    if not (shutil.which("cc") and ADAPTERS["gdb"].find() and ADAPTERS["lldb-dap"].find()):
        raise Unavailable(
            "It needs cc, gdb and lldb-dap. Run .ci/install-debuggers, and source its env file."
        )
    registry, baseline = Registry(Settings()), []
    costs: dict[str, list[float]] = {engine: [] for engine in TIMES}
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "machine")
        subprocess.run(["cc", "-g", "-pthread", SOURCE, "-o", program], check=True)
        argv = [sys.executable, "-m", "haltpoint", "serve", "--toolset", "windbg"]
        try:
            async with serving(argv, {"HALTPOINT_HOME": folder}) as server:
                for _ in range(rounds):
                    baseline.append(await _baseline(registry, program))
                    for engine, found in costs.items():
                        found.append((await _ours(server, engine, program, HITS))[0])
                lost = {engine: (await _ours(server, engine, program, LONG_RUN))[1] for engine in TIMES}
        finally:
            await registry.close()
    rows = [
        Row(f"One capture, {engine}", "µs", median(costs[engine]), median(baseline), times=times)
        for engine, times in TIMES.items()
    ]
    rows += [Row(f"Lost of {LONG_RUN:,}, {name}", "hits", count, at_most=0) for name, count in lost.items()]
    return Report("DAP to lldb-dap", rows, [f"Load average at the end: {os.getloadavg()[0]:.1f}."])
