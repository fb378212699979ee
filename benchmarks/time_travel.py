"""Recording a million moments and travelling in them, beside stepping the same program live."""

import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from _report import Report, Row
from _servers import PROGRAMS, Server, haltpoint, line_of, tools_folder

PROGRAM = PROGRAMS / "long_run.py"
WIDE = PROGRAMS / "deep_or_wide.py"
TEMPLATE = PROGRAMS / "compile_template.py"
LOOPS = "143000"


async def _median_ms(server: Server, action: str, count: int) -> float:
    return statistics.median(
        [(await server.call("debug", action=action)).showing("(step)").ms for _ in range(count)]
    )


async def _growth(server: Server, shape: str, size: int) -> list[Row]:
    """What ten times the depth, or the threads, costs: to record and open, and to ask for a history."""
    costs = []
    for count in (size, 10 * size):
        target = {"program": str(WIDE), "args": [shape, str(count)], "runtime": sys.executable}
        opened = await server.call("debug", action="launch", record=True, timeout_ms=120_000, **target)
        asked = await server.call("debug", action="history", name="totals[0]")
        costs.append((opened.showing("ZeroDivisionError").ms, asked.showing(f"-> {count}").ms))
        await server.call("debug", action="terminate")
    names = (f"record, 10 times the {shape}", f"history, 10 times the {shape}")
    return [
        Row(name, "x", large / small, at_most=12) for name, small, large in zip(names, *costs, strict=True)
    ]


async def _library(server: Server) -> tuple[Row, str]:
    """The whole launch of a program whose library is recorded too, over its moments."""
    opened = await server.call(
        "debug",
        action="launch",
        program=str(TEMPLATE),
        runtime=str(tools_folder() / "bugs" / "bin" / "python"),  # tests/real_bugs/requirements.txt
        record=True,
        record_packages=["jinja2"],
        breakpoints=[f"{TEMPLATE}:{line_of(TEMPLATE, 'end')}"],
        timeout_ms=120_000,
    )
    moments = int(re.findall(r"moments 0 to (\d+)", opened.showing("template").text)[0])
    await server.call("debug", action="terminate")
    row = Row("record a moment of jinja2", "µs", opened.ms * 1000 / moments, at_most=50)
    return row, f"{moments:,} moments with jinja2."


async def measure(rounds: int) -> Report:
    target = {"program": str(PROGRAM), "args": [LOOPS], "runtime": sys.executable}
    async with haltpoint() as server:
        await server.call(
            "debug", action="launch", breakpoints=[f"{PROGRAM}:{line_of(PROGRAM, 'start')}"], **target
        )
        live_ms = await _median_ms(server, "step_in", rounds * 20)
        await server.call("debug", action="terminate")
        end = [f"{PROGRAM}:{line_of(PROGRAM, 'end')}"]
        opened = await server.call(
            "debug", action="launch", record=True, breakpoints=end, timeout_ms=120_000, **target
        )
        moments = int(re.findall(r"moments 0 to (\d+)", opened.text)[0])
        back_ms = await _median_ms(server, "step_back", rounds * 20)
        rare = (await server.call("debug", action="history", name="limit")).showing("100 -> 50")
        busy = (await server.call("debug", action="history", name='stock["sold"]')).showing(f"-> {LOOPS}")
        (bridge,) = [
            each
            for each in server.process.children(recursive=True)
            if "haltpoint.bridges.replay" in each.cmdline()
        ]
        megabytes = bridge.memory_info().rss / 1e6
        await server.call("debug", action="terminate")
        growth = [*await _growth(server, "depth", 900), *await _growth(server, "threads", 50)]
        library, library_note = await _library(server)
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "saved")
        command = [sys.executable, "-m", "haltpoint", "record", "-o", str(saved), str(PROGRAM), LOOPS]
        subprocess.run(command, check=True, capture_output=True)
        size = saved.stat().st_size
    rows = [
        Row("record a moment", "µs", opened.ms * 1000 / moments, live_ms * 1000, times=100, at_most=20),
        library,
        Row("store a moment", "B", size / moments, at_most=100),
        Row("step_back", "ms", back_ms, live_ms, times=1),
        Row("history, 2 changes", "ms", rare.ms, at_most=1000),
        Row("history, the last 25 of many", "ms", busy.ms, at_most=1000),
        Row("the bridge's memory", "MB", megabytes, at_most=200),
        *growth,
    ]
    return Report("a live step", rows, [f"{moments:,} moments.", library_note])
