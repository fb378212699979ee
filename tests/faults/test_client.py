"""A client that abuses the server's standard streams."""

import asyncio

import pytest

from benchmarks.faults_harness.processes import until
from benchmarks.faults_harness.server import PATIENCE, Server
from benchmarks.faults_harness.subjects import SUBJECTS
from haltpoint.server.stdio import MAX_LINE_BYTES

pytestmark = pytest.mark.anyio

PYTHON, REPLAY = SUBJECTS["debugpy"], SUBJECTS["replay"]


async def test_a_message_past_the_limit_is_refused_and_the_next_is_served(folder):
    async with Server(folder) as server, asyncio.timeout(PATIENCE):
        assert "16 MB" in (await server.ask("ping", padding="x" * MAX_LINE_BYTES))["error"]["message"]
        assert "result" in await server.ask("ping")


async def test_a_log_that_nobody_reads_holds_up_no_reply(folder):
    async with Server(folder) as server, asyncio.timeout(PATIENCE):
        server.set_reading(False, streams=[2])
        server.write(b'{"jsonrpc":"2.0","id":"%b","method":5}\n' % (b"x" * 1000) * 200)
        assert "result" in await server.ask("ping")


async def test_sessions_end_when_a_client_that_reads_nothing_closes_its_input(folder):
    async with Server(folder) as server:
        assert (await server.call("launch", **PYTHON.launch(PYTHON.source, folder))).state == "stopped"
        server.set_reading(False)
        for _ in range(30):
            server.ask("tools/list")
        await server.jammed()
        server.close_input()
        assert await until(lambda: not server.processes(), PATIENCE)


async def test_the_next_server_sweeps_up_after_a_killed_one_and_not_after_a_live_one(folder):
    async def record(server):
        await server.call("launch", **REPLAY.launch(REPLAY.source, folder, "brief"))
        return set(killed.temp.iterdir())

    killed, live, later = Server(folder), Server(folder), Server(folder)
    live.env["TMPDIR"] = later.env["TMPDIR"] = str(killed.temp)
    async with live:
        in_use = await record(live)
        async with killed:
            left = await record(killed) - in_use
        async with later:
            now = await record(later)
    assert in_use and left
    assert in_use <= now and not left & now
