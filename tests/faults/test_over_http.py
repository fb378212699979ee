"""The HTTP transport, when its client goes without a word."""

import asyncio

import pytest

from benchmarks.faults_harness.over_http import HttpCase, HttpServer
from benchmarks.faults_harness.processes import until
from benchmarks.faults_harness.server import PATIENCE
from benchmarks.faults_harness.trial import UNTIMED, Bench
from tests.support import needs

pytestmark = pytest.mark.anyio


async def test_a_debug_session_outlasts_a_client_that_is_killed_in_a_call(folder):
    needs.debugger("debugpy")
    async with Bench(folder, kind=HttpServer) as bench:
        outcome = await bench.run(HttpCase("debugpy", "launched", "mid-call", "kill", "client"), 1, UNTIMED)
    assert (outcome.landed, outcome.failures) == (True, {}), "\n".join(outcome.story)


async def test_an_mcp_session_that_is_never_closed_expires(folder):
    async with HttpServer(folder, "import haltpoint.server.http as h; h.IDLE_SECONDS = 0.3") as server:
        async with asyncio.timeout(PATIENCE):
            while 404 not in server.statuses:
                await asyncio.sleep(0.6)
                server.ask("ping")
        server.statuses.clear()
        server.hang_up()
        assert await until(lambda: 200 in server.statuses, PATIENCE)
