"""A client of the Chrome DevTools Protocol, over the WebSocket that a debugger offers on loopback."""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from haltpoint.dap.client import Disconnected, Refused
from haltpoint.dap.types import Body

if TYPE_CHECKING:  # wsproto is slow to import, and most runs have no page.
    from wsproto.events import Event

_READ_BYTES = 1 << 16


class DevTools:
    """The owner runs `read`, which calls `on_event` for each event until the connection ends."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from wsproto import ConnectionType, WSConnection

        self.on_event: Callable[[str, Body], None] = lambda event, body: None
        self._reader, self._writer = reader, writer
        self._socket = WSConnection(ConnectionType.CLIENT)
        self._numbers = itertools.count(1)
        self._pending: dict[int, tuple[str, asyncio.Future[Body]]] = {}

    @classmethod
    async def connect(cls, host: str, port: int, path: str) -> "DevTools":
        from wsproto import events
        from wsproto.utilities import RemoteProtocolError

        try:
            made = cls(*await asyncio.open_connection(host, port))
        except OSError as error:
            raise Disconnected(f"The debugger's DevTools connection failed: {error}.") from None
        made._write(events.Request(f"localhost:{port}", path))
        with contextlib.suppress(OSError, EOFError, RemoteProtocolError):
            made._socket.receive_data(await made._reader.readuntil(b"\r\n\r\n"))
            if isinstance(next(made._socket.events(), None), events.AcceptConnection):
                return made
        made.close()
        raise Disconnected("The debugger refused a DevTools connection.")

    def _write(self, event: "Event") -> None:
        self._writer.write(self._socket.send(event))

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
        from wsproto import events

        future: asyncio.Future[Body] = asyncio.get_running_loop().create_future()
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._pending[number := next(self._numbers)] = method, future
        if self.closed:
            self.close()
            return future
        self._write(events.TextMessage(json.dumps({"id": number, "method": method, "params": params})))
        return future

    async def read(self) -> None:
        from wsproto import events

        with contextlib.closing(self), contextlib.suppress(OSError):
            parts: list[str] = []
            while data := await self._reader.read(_READ_BYTES):
                self._socket.receive_data(data)
                for event in self._socket.events():
                    if isinstance(event, events.CloseConnection):
                        return
                    if isinstance(event, events.TextMessage):
                        parts.append(event.data)
                        if event.message_finished:
                            self._dispatch(json.loads("".join(parts)))
                            parts = []

    def _dispatch(self, message: Body) -> None:
        if "method" in message:
            self.on_event(message["method"], message.get("params") or {})
        elif (pending := self._pending.pop(message.get("id", 0), None)) and not pending[1].done():
            if "error" in message:
                pending[1].set_exception(Refused(pending[0], str(message["error"].get("message"))))
            else:
                pending[1].set_result(message.get("result") or {})
