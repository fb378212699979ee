"""The faults of the client and the server again, with Streamable HTTP between them."""

import asyncio
import contextlib
import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path

from .cases import HARMS, STATES, Case
from .processes import until
from .server import PATIENCE, Server

_TOKEN = "faults"


@dataclass(frozen=True)
class HttpCase(Case):
    @property
    def name(self) -> str:
        return f"http/{super().name}"

    @property
    def ends_server(self) -> bool:
        """Sessions belong to the token, so a client that comes back must find its own."""
        return (self.harm, self.victim) == ("kill", "server")


def every_http_case() -> list[HttpCase]:
    """A client that is killed as it starts or ends a session cannot know whether it has one."""
    return [
        HttpCase("debugpy", "launched", state, harm, victim)
        for state, harm, victim in itertools.product(STATES, HARMS, ("client", "server"))
        if (harm, victim) != ("kill", "client") or state not in ("starting", "ending")
    ]


class HttpServer(Server):
    """Each line that is written is posted on a connection of its own."""

    flags = ("--http", "0")

    def __init__(self, folder: Path, prelude: str = "") -> None:
        super().__init__(folder, prelude)
        self.env |= {"HALTPOINT_TOKEN": _TOKEN, "HALTPOINT_MAX_REQUESTS_PER_MINUTE": "100000"}
        self.statuses: list[int] = []
        self._port, self._session, self._unsent = 0, b"", b""
        self._posts: set[asyncio.Task[None]] = set()
        self._greeting = asyncio.Lock()
        self._reading = asyncio.Event()
        self._reading.set()

    async def __aexit__(self, *_: object) -> None:
        await super().__aexit__()
        self._cut()

    def write(self, data: bytes) -> None:
        *lines, self._unsent = (self._unsent + data).split(b"\n")
        for line in lines:
            self._posts.add(post := asyncio.create_task(self._send(line)))
            post.add_done_callback(self._posts.discard)

    def set_reading(self, reading: bool, streams: object = ()) -> None:
        self._reading.set() if reading else self._reading.clear()

    def hang_up(self) -> None:
        """The client is killed with its MCP session open, and another takes its place."""
        if self._transport.get_returncode() is not None:
            return super().hang_up()
        self._cut()
        self._session = b""
        while self._pending:
            if not (future := self._pending.popitem()[1]).done():
                future.set_result({"result": {"structuredContent": {"lost": "with the client"}}})
        client = {"name": "faults", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        return self.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')

    def _cut(self) -> None:
        for post in self._posts:
            post.cancel()

    async def _send(self, body: bytes) -> None:
        async with self._greeting:  # Nothing may overtake the handshake.
            if not self._port:
                found = await until(lambda: re.search(r":(\d+)/mcp", self.log), PATIENCE)
                assert found, self.log
                self._port = int(found[1])
            if not self._session or b"notifications/initialized" in body:
                return await self._post(body)
        return await self._post(body)

    async def _post(self, body: bytes) -> None:
        head = (
            f"POST /mcp HTTP/1.0\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {_TOKEN}\r\n"
            "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
            f"MCP-Protocol-Version: 2025-11-25\r\nContent-Length: {len(body)}\r\n"
        )
        with contextlib.suppress(OSError):  # The server has been killed, or has refused a large body.
            reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
            try:
                writer.write(head.encode() + self._session + b"\r\n" + body)
                await self._reading.wait()
                headers, _, reply = (await reader.read()).partition(b"\r\n\r\n")
            finally:
                writer.transport.abort()
            if not headers:
                return
            self.statuses.append(status := int(headers.split()[1]))
            if status >= 500:
                self.stray.append(json.dumps([status, reply[:100].decode("latin-1")]).encode())
            if session := re.search(rb"(?i)mcp-session-id: \S+", headers):
                self._session = session[0] + b"\r\n"
            for message in re.findall(rb"(?m)^data: (.+?)\r?$", reply):
                self._hear(message + b"\n")
