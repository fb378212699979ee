"""What a step in Python costs among 500 threads, beside its cost among 50."""

import shutil
import statistics
import sys

from _report import Report, Row, Unavailable
from _servers import PROGRAMS, Server, haltpoint, line_of

FEW, MANY, STEPS = 50, 500, 20
AT_MOST = 15
PROGRAM = PROGRAMS / "crowd.py"


async def measure(rounds: int) -> Report:
    newer = shutil.which("python3.13")
    if newer is None:
        raise Unavailable("python3.13 is not on PATH. Run .ci/install-debuggers.")
    rows = []
    async with haltpoint() as server:
        for version, runtime in (("{}.{}".format(*sys.version_info), sys.executable), ("3.13", newer)):
            # A longer step lets more threads wake and stop, so that growth has no target.
            for kind, at_most in (("blocked", AT_MOST), ("waking", None)):
                few, many = [
                    statistics.median([await _step_ms(server, runtime, count, kind) for _ in range(rounds)])
                    for count in (FEW, MANY)
                ]
                rows += [
                    Row(f"A step among {MANY} {kind} threads, {version}", "ms", many),
                    Row(f"Growth from {FEW} {kind} threads, {version}", "times", many / few, at_most=at_most),
                ]
    return Report("", rows)


async def _step_ms(server: Server, runtime: str, threads: int, kind: str) -> float:
    """The CPU time of one step, in the server and the program together."""
    place = f"{PROGRAM}:{line_of(PROGRAM, 'started')}"
    options = {
        "program": str(PROGRAM),
        "args": [str(threads), kind],
        "runtime": runtime,
        "breakpoints": [place],
    }
    (await server.call("debug", action="launch", **options)).showing("stopped (breakpoint)")
    before = _cpu_seconds(server)
    for _ in range(STEPS):
        (await server.call("debug", action="step_over")).showing("stopped (step)")
    spent = _cpu_seconds(server) - before
    await server.call("debug", action="terminate")
    return spent * 1000 / STEPS


def _cpu_seconds(server: Server) -> float:
    return sum(
        sum(each.cpu_times()[:2]) for each in (server.process, *server.process.children(recursive=True))
    )
