"""What `profile` costs a program, and the server. docs/benchmarks.md gives the method."""

import asyncio
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from statistics import median

from _report import Report, Row, Unavailable
from _servers import PROGRAMS, Reply, Server, haltpoint, tools_folder

SECONDS = 3
"""How long a plain run's work takes."""
WORK = {"Python": PROGRAMS / "work.py", "Node": PROGRAMS / "work.js", "Go": PROGRAMS / "work" / "main.go"}
PLAIN = {"Python": [sys.executable], "Node": ["node"], "Go": ["go", "run"]}


def _figure(reply: Reply, name: str = "work") -> float:
    return float(re.findall(rf"{name}=([\d.]+)", reply.showing(f"{name}=").text)[-1])


async def _run(*argv: object) -> Reply:
    began = time.perf_counter()
    process = await asyncio.create_subprocess_exec(
        *map(str, argv), stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT, cwd=PROGRAMS
    )
    output, _ = await process.communicate()
    return Reply(output.decode(), (time.perf_counter() - began) * 1000).showing("work=")


async def _profiled(server: Server, language: str, what: str, *args: object) -> Reply:
    program = WORK[language]
    reply = await server.call(
        "profile",
        what=what,
        program=str(program),
        cwd=str(program.parent),
        args=list(map(str, args)),
        runtime=sys.executable if language == "Python" else None,
        timeout_ms=600_000,
        format="json",
    )
    if what == "time" and program.name not in [
        Path(each["file"]).name for each in json.loads(reply.text)["hot"]
    ]:
        raise RuntimeError(f"No line of {program.name} is hot in: {reply.text[:2000]}")
    return reply.showing("work=")


async def _passes(language: str) -> int:
    """As many as take SECONDS."""
    return int(200 * SECONDS / _figure(await _run(*PLAIN[language], WORK[language], 200)))


async def _megabytes(what: str, passes: int) -> tuple[float, float]:
    """The peak resident sizes of a fresh server, and of the Python program that it profiles."""
    async with haltpoint() as server:
        reply = await _profiled(server, "Python", what, passes, "memory")
        status = Path(f"/proc/{server.process.pid}/status").read_text(encoding="utf-8")
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1000, _figure(reply, "megabytes")


async def _memory_rows(what: str, passes: int) -> list[Row]:
    short, long = await _megabytes(what, passes), await _megabytes(what, 10 * passes)
    rows = []
    for whose, small, large in zip(("server", "program"), short, long, strict=True):
        rows += [
            Row(f"Peak of the {whose}, {what}", "MB", small),
            Row(
                f"Peak of the {whose}, {what}, ten times as long", "MB", large, at_most=round(small * 1.05, 1)
            ),
        ]
    return rows


async def measure(rounds: int) -> Report:
    spy = tools_folder() / "py-spy" / "bin" / "py-spy"
    if not (
        sys.platform.startswith("linux") and spy.exists() and shutil.which("node") and shutil.which("go")
    ):
        raise Unavailable("It needs Linux, Node, Go and py-spy. Run .ci/install-debuggers for py-spy.")
    passes = {language: await _passes(language) for language in WORK}
    script = (WORK["Python"], passes["Python"])
    async with haltpoint() as server:
        plan: dict[tuple[str, str], Callable[[], Awaitable[Reply]]] = {
            ("Python", "cProfile"): partial(
                _run, sys.executable, "-m", "cProfile", "-o", os.devnull, *script
            ),
            ("Python", "py-spy"): partial(
                _run, spy, "record", "-f", "raw", "-o", os.devnull, "--", sys.executable, *script
            ),
            ("Python", "memory"): partial(_profiled, server, "Python", "memory", passes["Python"]),
        }
        for language, count in passes.items():
            await _profiled(server, language, "time", count)
            plan[language, "time"] = partial(_profiled, server, language, "time", count)
            plan[language, "plain"] = partial(_run, *PLAIN[language], WORK[language], count)
        seen: dict[tuple[str, str], list[Reply]] = {key: [] for key in plan}
        for number in range(rounds):
            print(f"round {number + 1} of {rounds}", file=sys.stderr, flush=True)
            for key in reversed(plan) if number % 2 else plan:
                seen[key].append(await plan[key]())

    def percent(language: str, kind: str, cost: Callable[[Reply], float] = _figure) -> float:
        pairs = zip(seen[language, kind], seen[language, "plain"], strict=True)
        return 100 * median(cost(watched) / cost(plain) for watched, plain in pairs)

    rows = [Row(f"Time, {name}, of plain", "%", percent(name, "time"), at_most=110) for name in WORK]
    rows += [
        Row(f"Time, Python, beside {peer}", "%", percent("Python", "time"), percent("Python", peer))
        for peer in ("cProfile", "py-spy")
    ]
    rows.append(Row("Memory, Python, of plain", "%", percent("Python", "memory"), at_most=300))
    rows += [
        Row(f"The whole call, {kind}, {name}, of plain", "%", percent(name, kind, lambda reply: reply.ms))
        for name, kind in plan
        if kind in ("time", "memory")
    ]
    rows += await _memory_rows("time", passes["Python"])
    rows += await _memory_rows("memory", passes["Python"] // 4)
    times = [f"{median(map(_figure, seen[name, 'plain'])):.1f} s in {name}" for name in WORK]
    return Report("Other profiler", rows, [f"The plain work took {', '.join(times)}."])
