"""What the evidence tools cost a Python program. docs/benchmarks.md gives the method."""

import asyncio
import json
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from statistics import median

from _report import Report, Row, Unavailable
from _servers import PROGRAMS, Reply, Server, haltpoint, line_of, peer_command, serving, tools_folder

HITS, LOGGED, CALLS = 1_000_000, 3_000, 1_000_000
PROGRAM = PROGRAMS / "hits.py"
HIT = line_of(PROGRAM, "hit")


def _figure(reply: Reply, name: str) -> float:
    return float(re.findall(rf"{name}=([\d.]+)", reply.showing(f"{name}=").text)[-1])


async def _plain(python: str, *args: object) -> Reply:
    began = time.perf_counter()
    process = await asyncio.create_subprocess_exec(
        python, PROGRAM, *map(str, args), stdout=asyncio.subprocess.PIPE
    )
    output, _ = await process.communicate()
    return Reply(output.decode(), (time.perf_counter() - began) * 1000).showing("elsewhere=")


async def _traced(server: Server, python: str, hits: int, *args: object) -> Reply:
    reply = await server.call(
        "trace_values",
        program=str(PROGRAM),
        args=[str(each) for each in (hits, *args)],
        runtime=python,
        at=[f"{PROGRAM}:{HIT}"],
        expressions=["total"],
        timeout_ms=300_000,
    )
    return reply.showing(f"{hits} hits", "total: first 0.0", "exit code 0")


async def _diagnosed(server: Server, python: str, calls: int) -> Reply:
    reply = await server.call("diagnose", program=str(PROGRAM), args=["0", str(calls)], runtime=python)
    return reply.showing("exit code 0", "elsewhere=")


async def _logged(server: Server) -> Reply:
    created = await server.call("create_debug_session", language="python", executablePath=sys.executable)
    call = partial(server.call, sessionId=json.loads(created.text)["sessionId"])
    await call("set_breakpoint", file=str(PROGRAM), line=HIT, logMessage="total is {total}")
    # The figures come in a file, since the peer drops some output when there is much of it.
    with tempfile.TemporaryDirectory() as folder:
        figures = Path(folder) / "figures"
        figures.touch()
        await call("start_debugging", scriptPath=str(PROGRAM), args=[str(LOGGED), "0", str(figures)])
        async with asyncio.timeout(60):
            while not (text := figures.read_text(encoding="utf-8")):
                await asyncio.sleep(0.2)
    (await call("get_output")).showing("total is ")
    await call("close_debug_session")
    return Reply(text, 0)


def _pythons() -> dict[str, str]:
    newer = shutil.which("python3.13") or shutil.which("python3.13", path=tools_folder() / "py313" / "bin")
    if newer is None:
        raise Unavailable("python3.13 is missing. Run .ci/install-debuggers, or set HALTPOINT_CI_TOOLS.")
    return {"3.13": newer, "{}.{}".format(*sys.version_info): sys.executable}


async def _calls_in_a_second(python: str) -> int:
    return int(CALLS / median([_figure(await _plain(python, 0, CALLS), "elsewhere") for _ in range(3)]))


async def measure(rounds: int) -> Report:
    command, pythons = peer_command(), dict(sorted(_pythons().items()))
    async with haltpoint() as ours, serving(command) as theirs:
        plan: dict[tuple[str, str], Callable[[], Awaitable[Reply]]] = {
            ("logged", ""): partial(_logged, theirs)
        }
        for name, python in pythons.items():
            calls = await _calls_in_a_second(python)
            await _diagnosed(ours, python, 0)
            plan["traced", name] = partial(_traced, ours, python, HITS, CALLS)
            plan["untraced", name] = partial(_plain, python, HITS, CALLS)
            plan["diagnosed", name] = partial(_diagnosed, ours, python, calls)
            plan["plain", name] = partial(_plain, python, 0, calls)
        seen: dict[tuple[str, str], list[Reply]] = {key: [] for key in plan}
        for number in range(rounds):
            print(f"round {number + 1} of {rounds}", file=sys.stderr, flush=True)
            for key in reversed(plan) if number % 2 else plan:
                seen[key].append(await plan[key]())
        small, large = [
            _figure(await _traced(ours, sys.executable, hits, 0, "memory"), "megabytes")
            for hits in (HITS, 10 * HITS)
        ]

    def figures(kind: str, python: str, name: str = "") -> list[float]:
        return [_figure(reply, name) if name else reply.ms for reply in seen[kind, python]]

    def percent(probed: list[float], plain: list[float]) -> float:
        return 100 * median(one / other for one, other in zip(probed, plain, strict=True))

    logpoint = median(figures("logged", "", "passes")) / LOGGED * 1e6
    rows, notes = [], []
    for name in pythons:
        hit = median(figures("traced", name, "passes")) / HITS * 1e6
        others = percent(figures("traced", name, "elsewhere"), figures("untraced", name, "elsewhere"))
        whole = percent(figures("diagnosed", name), figures("plain", name))
        rows += [
            Row(f"trace_values, one hit, {name}", "µs", hit, logpoint, times=100),
            Row(f"Code not probed, of plain, {name}", "%", others, at_most=120),
            Row(f"diagnose, of plain, {name}", "%", whole, at_most=130),
        ]
        notes.append(f"The plain run on {name} took {median(figures('plain', name)):,.0f} ms.")
    rows += [
        Row("Memory after a million hits", "MB", small),
        Row("Memory after ten million hits", "MB", large, at_most=round(small * 1.05, 1)),
    ]
    return Report("logpoint", rows, [" ".join(notes)])
