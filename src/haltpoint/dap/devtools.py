"""A client of the Chrome DevTools Protocol, over the WebSocket that a debugger offers on loopback."""

import asyncio
import base64
import contextlib
import itertools
import json
import os
from collections.abc import Callable

from haltpoint.dap.client import Disconnected, Refused
from haltpoint.dap.types import Body

_FINAL, _MASKED, _TEXT, _CLOSE = 0x80, 0x80, 1, 8


class DevTools:
    """The owner runs `read`, which calls `on_event` for each event until the connection ends."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.on_event: Callable[[str, Body], None] = lambda event, body: None
        self._reader, self._writer = reader, writer
        self._numbers = itertools.count(1)
        self._pending: dict[int, tuple[str, asyncio.Future[Body]]] = {}

    @classmethod
    async def connect(cls, host: str, port: int, path: str) -> "DevTools":
        key = base64.b64encode(os.urandom(16)).decode()
        try:
            reader, writer = await asyncio.open_connection(host, port)
            writer.write(
                f"GET {path} HTTP/1.1\r\nHost: localhost:{port}\r\nUpgrade: websocket\r\n"
                f"Connection: Upgrade\r\nSec-WebSocket-Key: {key}\r\n"
                "Sec-WebSocket-Version: 13\r\n\r\n".encode()
            )
            await reader.readuntil(b"\r\n\r\n")
        except (OSError, EOFError) as error:
            raise Disconnected(f"The debugger's DevTools connection failed: {error}.") from None
        return cls(reader, writer)

    @property
    def closed(self) -> bool:
        return self._writer.is_closing()

    def close(self) -> None:
        self._writer.close()
        for method, future in self._pending.values():
            if not future.done():
                future.set_exception(Disconnected(f"No answer to {method}. The page has gone."))
        self._pending.clear()

    def send(self, method: str, **params: object) -> asyncio.Future[Body]:
        """Writes a call at once. Its future result has no deadline, and need not be awaited."""
        future: asyncio.Future[Body] = asyncio.get_running_loop().create_future()
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._pending[number := next(self._numbers)] = method, future
        if self.closed:
            self.close()
            return future
        data = json.dumps({"id": number, "method": method, "params": params}).encode()
        code, width = (len(data), 0) if len(data) < 126 else (126, 2) if len(data) < 1 << 16 else (127, 8)
        size = len(data).to_bytes(width) if width else b""
        # The mask is zero: masks guard against proxies, and loopback has none.
        self._writer.write(bytes([_FINAL | _TEXT, _MASKED | code]) + size + bytes(4) + data)
        return future

    async def read(self) -> None:
        with contextlib.closing(self), contextlib.suppress(OSError, EOFError):
            message = b""
            while True:
                flags, size = await self._reader.readexactly(2)
                if size >= 126:
                    size = int.from_bytes(await self._reader.readexactly(2 if size == 126 else 8))
                data = await self._reader.readexactly(size)
                if flags & 0xF == _CLOSE:
                    return
                if flags & 0xF <= _TEXT:
                    message += data
                    if flags & _FINAL:
                        self._dispatch(json.loads(message))
                        message = b""

    def _dispatch(self, message: Body) -> None:
        if "method" in message:
            self.on_event(message["method"], message.get("params") or {})
        elif (pending := self._pending.pop(message.get("id", 0), None)) and not pending[1].done():
            if "error" in message:
                pending[1].set_exception(Refused(pending[0], str(message["error"].get("message"))))
            else:
                pending[1].set_result(message.get("result") or {})
