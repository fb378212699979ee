import asyncio
import json

import httpx2
import psutil
import pytest
from mcp import Client
from mcp.client.sse import sse_client
from mcp.shared.exceptions import MCPError

from haltpoint.process.system import WINDOWS
from tests.support.agent import PROGRAMS, Agent, at, gone, values
from tests.support.http import bearer, http_agent, http_server

pytestmark = pytest.mark.anyio

SHOP = PROGRAMS / "python" / "shop.py"
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}


async def post(server, headers, body=None):
    message = json.dumps({"jsonrpc": "2.0", "id": 1, **(body or {"method": "initialize", "params": HELLO})})
    usual = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    async with httpx2.AsyncClient(trust_env=False) as web:
        return await web.post(server.url, content=message, headers=usual | headers)


async def test_no_owner_sees_anothers_sessions_output_or_ledger():
    async with (
        http_server() as server,
        http_agent(server) as ann,
        http_agent(server, "bob", mode="legacy") as bob,
    ):
        assert values(await ann.snap("launch", program=SHOP, breakpoints=at(SHOP, "add")))["i"] == "0"
        assert (await bob("sessions"))["sessions"] == (await bob("ledger"))["entries"] == []
        await bob.fails("no_session", "output", session_id="s1")
        assert len((await bob.client.list_resources()).resources) == 2
        with pytest.raises(MCPError, match="no resource"):
            await bob.client.read_resource("haltpoint://sessions/s1/output")
        async with http_agent(server) as ann_again:
            assert (await ann_again.snap("step_over"))["session_id"] == "s1"


async def test_gate_refuses_what_it_should():
    async with http_server("--allow-host", "box.test") as server:
        ann = bearer("ann")
        for status, headers in [
            (401, {}),
            (401, {"Authorization": "Bearer wrong"}),
            (421, ann | {"Host": "elsewhere.test"}),
            (403, ann | {"Origin": "http://localhost.elsewhere.test"}),
            (403, ann | {"Origin": "null"}),
            (200, ann | {"Host": "box.test:80", "Origin": "http://localhost:3000"}),
        ]:
            assert (await post(server, headers)).status_code == status, headers
        assert (await post(server, ann, {"method": "x" * (5 << 20)})).status_code == 413
        theirs = {"Mcp-Session-Id": (await post(server, ann)).headers["mcp-session-id"]}
        assert (await post(server, bearer("bob") | theirs, {"method": "ping"})).status_code == 404
        # On Windows, a virtual environment's interpreter is the child of a launcher.
        family = [psutil.Process(server.pid), *psutil.Process(server.pid).children()]
        listening = [each for one in family for each in one.net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]


async def test_rate_limit_is_each_owners_own():
    async with http_server("--max-requests-per-minute", "2") as server:
        owners = ("ann", "ann", "ann", "bob")
        assert [(await post(server, bearer(owner))).status_code for owner in owners] == [200, 200, 429, 200]


async def test_a_token_is_made_when_none_is_set():
    async with http_server(tokens={}) as server:
        token = server.said.splitlines()[0].split()[-1]
        assert (await post(server, {})).status_code == 401
        assert (await post(server, {"Authorization": f"Bearer {token}"})).status_code == 200


async def test_legacy_sse():
    async with http_server() as server:
        transport = sse_client(server.url.replace("/mcp", "/sse"), headers=bearer("ann"))
        async with Client(transport, mode="legacy") as client:
            assert (await Agent(client).snap("launch", program=SHOP))["stop_reason"] == "entry"


@pytest.mark.skipif(WINDOWS, reason="it needs SIGTERM")
async def test_shutdown_answers_a_waiting_call_and_ends_its_program(write):
    program = write("p.py", "import time\ntime.sleep(600)\n")
    async with http_server() as server, http_agent(server) as ann:
        waiting = asyncio.Event()

        async def on_progress(seconds, total, message):
            waiting.set()

        await ann("launch", program=program)
        started = [each.pid for each in psutil.Process(server.pid).children(recursive=True)]
        asked = {"action": "continue", "timeout_ms": 60_000}
        call = asyncio.create_task(ann.client.call_tool("debug", asked, progress_callback=on_progress))
        await waiting.wait()
        server.terminate()
        assert "the server shut down" in (await call).content[0].text
        assert await server.wait() == 0
        assert await gone(*started)
