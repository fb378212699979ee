"""The counts of `benchmarks/load.py`, on a few sessions. Memory and speed are left to the benchmark."""

import pytest

from benchmarks.faults_harness import loads
from benchmarks.faults_harness.server import PATIENCE, Server
from benchmarks.faults_harness.subjects import SUBJECTS
from haltpoint.core.settings import Settings

pytestmark = pytest.mark.anyio

PYTHON, REPLAY = SUBJECTS["debugpy"], SUBJECTS["replay"]
LEAK = """
import asyncio, os, subprocess, tempfile
from haltpoint.session.session import Session

start, kept = Session.start, []

def leak(self):
    task = asyncio.ensure_future(asyncio.Event().wait())
    kept.append((self, task, tempfile.mkstemp(), subprocess.Popen(["sleep", "600"]), b"x" * 20_000_000))
    start(self)

Session.start = leak
"""


async def test_sessions_at_once_and_in_a_row_leave_nothing_behind(folder):
    async with loads.probed(folder) as server:
        await loads.in_a_row(server, [REPLAY], folder)
        before = await loads.footprint(server)
        await loads.at_once(server, [PYTHON, REPLAY] * 2, folder)
        await loads.in_a_row(server, [PYTHON, REPLAY] * 2, folder)
        grown = await loads.growth(server, before, PATIENCE)
    assert {name: more for name, more in grown.items() if more > 0 and name != "memory"} == {}


async def test_each_count_notices_a_leak(folder):
    async with loads.probed(folder, LEAK) as server:
        before = await loads.footprint(server)
        await loads.in_a_row(server, [PYTHON] * 3, folder)
        grown = await loads.growth(server, before, 0)
    assert min(grown.values()) > 0, grown


async def test_endless_output_is_not_kept_and_can_be_paused(folder):
    async with Server(folder) as server:
        flood = await loads.flood(server, PYTHON, folder, seconds=1, megabytes=5)
    assert flood.paused
    assert flood.kept == Settings().max_output_chars < flood.printed * 1e6
