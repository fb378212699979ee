"""A hit of `trace_values` in Go and Rust, beside a stop at which the server evaluates the same names."""

import re
import shutil
from statistics import median

from _report import Report, Row, Unavailable
from _servers import PROGRAMS, Server, haltpoint, line_of

from haltpoint.adapters.registry import ADAPTERS

CASES = (
    ("Go", "hits.go", "dlv", 20_000),
    ("Rust", "hits.rs", "codelldb", 300),
    ("Rust", "hits.rs", "lldb-dap", 300),
    ("Rust", "hits.rs", "gdb", 1000),
)
STOPS, TIMES = 60, 5


async def _cost(server: Server, name: str, adapter: str, hits: int, stops: bool) -> float:
    """The microseconds of a pass after the first, as the program times them."""
    place = f"{name}:{line_of(PROGRAMS / name, 'hit')}"
    reply = await server.call(
        "trace_values",
        program=name,
        args=[str(hits)],
        adapter=adapter,
        # A line that is asked for twice is read at a stop. Either way, a pass evaluates two names.
        at=[place, f"./{place}"] if stops else [place],
        expressions=["i"] if stops else ["i", "half"],
        timeout_ms=120_000,
    )
    reply.showing(f"{hits + 1} hits", f"i: first -1, last {hits - 1}", "exit code 0")
    reply.showing("" if stops else f"last {(hits - 1) / 2}")
    return int(re.findall(r"ns (\d+)", reply.text)[-1]) / 1000


async def measure(rounds: int) -> Report:
    rows, notes = [], []
    async with haltpoint() as server:
        for language, name, adapter, hits in CASES:
            if not (ADAPTERS[adapter].find() and shutil.which("go" if language == "Go" else "rustc")):
                notes.append(f"{language} on {adapter} is left out, since it is not installed.")
                continue
            ours, stops = [], []
            for _ in range(rounds):
                ours.append(await _cost(server, name, adapter, hits, stops=False))
                stops.append(await _cost(server, name, adapter, STOPS, stops=True))
            rows.append(Row(f"One hit, {language} ({adapter})", "µs", median(ours), median(stops), TIMES))
    if not rows:
        raise Unavailable("It needs Go or Rust, and a debugger. Run .ci/install-debuggers.")
    return Report("a stop", rows, notes)
