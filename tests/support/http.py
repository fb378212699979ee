"""`haltpoint serve --http`, and clients of it."""

import asyncio
import contextlib
import os
import re
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.agent import Agent

TOKENS = {"ann": "ann-token", "bob": "bob-token"}


@contextlib.asynccontextmanager
async def http_server(*flags, tokens=TOKENS, cwd=None):
    """The server's process, with its `url` and what it `said` as it started."""
    env = os.environ | {f"HALTPOINT_TOKENS__{owner}": token for owner, token in tokens.items()}
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    command = [sys.executable, "-m", "haltpoint", "serve", "--http", "0", *flags]
    server = await asyncio.create_subprocess_exec(*command, env=env, cwd=cwd, **pipes)
    try:
        server.said = (await asyncio.wait_for(server.stderr.readuntil(b"/mcp"), 60)).decode()
        server.url = re.search(r"http://\S+", server.said)[0]
        yield server
    finally:
        with contextlib.suppress(ProcessLookupError):
            server.terminate()
        printed, _ = await asyncio.wait_for(server.communicate(), 30)
    assert printed == b""


def bearer(owner):
    return {"Authorization": f"Bearer {TOKENS[owner]}"}


@contextlib.asynccontextmanager
async def http_agent(server, owner="ann", **options):
    async with (
        httpx2.AsyncClient(headers=bearer(owner), timeout=60, trust_env=False) as web,
        Client(streamable_http_client(server.url, http_client=web), **options) as client,
    ):
        yield Agent(client)
