"""One editor's connection. Sending never waits: an editor that falls too far behind is dropped."""

import asyncio
import itertools
from collections import deque

from haltpoint.dap.framing import Decoder, FramingError, encode
from haltpoint.dap.types import Body

MAX_UNSENT_BYTES = 4 * 1024 * 1024
MAX_UNTRUSTED_BYTES = 64 * 1024
_CLOSE_SECONDS = 2.0


class Wire:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.is_trusted = False
        """It has given the token. Until then, its input is bounded."""
        self.fell_behind = False
        self._reader, self._writer = reader, writer
        self._decoder = Decoder()
        self._received: deque[Body] = deque()
        self._bytes = 0
        self._numbers = itertools.count(1)

    async def request(self) -> Body | None:
        """The next request, whose `command` is a string and `arguments` an object. None at the end."""
        await asyncio.sleep(0)  # A burst of requests must leave the agent its turn.
        while not self._writer.is_closing():
            while self._received:
                message = self._received.popleft()
                if message.get("type") == "request" and isinstance(message.get("command"), str):
                    given = message.get("arguments")
                    return message | {"arguments": given if isinstance(given, dict) else {}}
            try:
                data = await self._reader.read(16384)
                self._bytes += len(data)
                if not data or (self._bytes > MAX_UNTRUSTED_BYTES and not self.is_trusted):
                    break
                self._received += self._decoder.feed(data)
            except (OSError, FramingError):
                break
        return None

    def answer(self, request: Body, body: Body) -> None:
        self._respond(request, success=True, body=body)

    def refuse(self, request: Body, why: str, show: bool = False) -> None:
        """With `show`, the editor is asked to put the reason before its user."""
        error = {"id": 1, "format": why, "showUser": show}
        self._respond(request, success=False, message=why, **({"body": {"error": error}} if show else {}))

    def event(self, name: str, body: Body | None = None) -> None:
        self._send({"type": "event", "event": name, "body": body or {}})

    def say(self, text: str) -> None:
        """Writes a line of ours in the editor's console."""
        self.event("output", {"category": "console", "output": f"haltpoint: {text}\n"})

    def close(self) -> None:
        self._writer.close()
        if self._writer.transport.get_write_buffer_size():
            asyncio.get_running_loop().call_later(_CLOSE_SECONDS, self._writer.transport.abort)

    def _respond(self, request: Body, **rest: object) -> None:
        number = request.get("seq") if isinstance(request.get("seq"), int) else 0
        self._send({"type": "response", "request_seq": number, "command": request["command"][:100], **rest})

    def _send(self, message: Body) -> None:
        if self._writer.is_closing():
            return
        if self._writer.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            self.fell_behind = True
            self._writer.transport.abort()
        else:
            self._writer.write(encode({"seq": next(self._numbers), **message}))
