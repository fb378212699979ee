"""`haltpoint serve --http`, and clients of it."""

import asyncio
import contextlib
import os
import re
import sys
from urllib.parse import urlsplit

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from haltpoint.core.waiting import first_of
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


@contextlib.asynccontextmanager
async def token_relay(server, owner="ann"):
    """A URL for clients that cannot send a token. Each request gains that header, and nothing else."""
    address = urlsplit(server.url)
    added = f"\r\nAuthorization: {bearer(owner)['Authorization']}\r\n\r\n".encode()

    async def requests(reader, writer):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            writer.write(head[:-4] + added)
            if length := re.search(rb"(?im)^content-length: *(\d+)", head):
                writer.write(await reader.readexactly(int(length[1])))
            elif re.search(rb"(?im)^transfer-encoding: *chunked", head):
                writer.write(await reader.readuntil(b"\r\n0\r\n\r\n"))

    async def replies(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)

    async def relay(from_client, to_client):
        with contextlib.closing(to_client):
            from_server, to_server = await asyncio.open_connection(address.hostname, address.port)
            with contextlib.closing(to_server):
                await first_of(requests(from_client, to_server), replies(from_server, to_client))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as listener:
        yield f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}{address.path}"
