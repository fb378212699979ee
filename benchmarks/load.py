"""50 sessions at once, 1,000 in a row, and endless output, on every real adapter."""

import itertools
import os
import sys
import tempfile
import time
from pathlib import Path

from _report import Report, Row, Unavailable
from faults_harness import loads
from faults_harness.processes import Skipped
from faults_harness.server import Server
from faults_harness.subjects import SUBJECTS

AT_ONCE, IN_A_ROW = 50, 1000
FLOOD_SECONDS, FLOOD_MEGABYTES = 2, 200
PEAK_MEGABYTES = 150
# Python's allocator does not hand every page back.
SLACK_MEGABYTES = 3


async def measure(rounds: int) -> Report:
    if sys.platform != "linux":
        raise Unavailable("The server is measured through Linux's /proc.")
    began, subjects = time.monotonic(), list(SUBJECTS.values())
    try:
        for subject in subjects:
            subject.require()
    except Skipped as why:
        raise Unavailable(f"{why}. Run .ci/install-debuggers.") from None
    with tempfile.TemporaryDirectory(prefix="load-") as name:
        folder = Path(name)
        crowd = list(itertools.islice(itertools.cycle(subjects), AT_ONCE))
        # Every tenth goes round all the adapters. The rest are those that start soonest.
        rounds_of_ten = (
            [each, *[SUBJECTS["debugpy"], SUBJECTS["dlv"], SUBJECTS["replay"]] * 3]
            for each in itertools.cycle(subjects)
        )
        queue = list(itertools.islice(itertools.chain.from_iterable(rounds_of_ten), IN_A_ROW))
        async with loads.probed(folder) as server:
            await loads.at_once(server, crowd, folder)  # Modules are loaded and caches filled.
            before = await loads.footprint(server)
            megabytes = await loads.at_once(server, crowd, folder)
            rows = [Row(f"{AT_ONCE} at once: the server's memory", "MB", megabytes, at_most=PEAK_MEGABYTES)]
            rows += _growth(f"{AT_ONCE} at once", await loads.growth(server, before, 3))
        async with loads.probed(folder) as server:
            await loads.in_a_row(server, subjects, folder)
            before = await loads.footprint(server)
            await loads.in_a_row(server, queue, folder)
            rows += _growth(f"{IN_A_ROW:,} in a row", await loads.growth(server, before, 3))
        floods = {}
        for subject in subjects:
            async with Server(folder) as server:
                floods[subject.adapter] = await loads.flood(
                    server, subject, folder, FLOOD_SECONDS, FLOOD_MEGABYTES
                )
    rows += [
        Row(
            "Endless output: the server's peak",
            "MB",
            max(f.peak for f in floods.values()),
            at_most=PEAK_MEGABYTES,
        ),
        Row(
            "Endless output: pause failed", "adapters", sum(not f.paused for f in floods.values()), at_most=0
        ),
        Row("Endless output: slowest pause", "s", max(f.pause_seconds for f in floods.values())),
    ]
    each_flood = (
        f"{name} {f.printed:,.0f}, {f.peak:.0f}, {f.pause_seconds:.1f}" for name, f in floods.items()
    )
    notes = [
        f"MB printed, peak MB, seconds to pause: {'; '.join(each_flood)}.",
        f"{time.monotonic() - began:.0f} s, load average {os.getloadavg()[1]:.1f}.",
    ]
    return Report("", rows, notes)


def _growth(title: str, grown: dict[str, float]) -> list[Row]:
    memory = Row(f"{title}: growth in memory", "MB", grown.pop("memory"), at_most=SLACK_MEGABYTES)
    return [memory, *(Row(f"{title}: growth in {name}", "", more, at_most=0) for name, more in grown.items())]
