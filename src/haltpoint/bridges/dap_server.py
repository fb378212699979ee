"""A bridge's side of DAP, on the standard streams."""

import contextlib
import itertools
import os
from collections.abc import Iterator

from haltpoint.dap.framing import Decoder, encode
from haltpoint.dap.types import Body

_numbers = itertools.count(1)


def requests() -> Iterator[Body]:
    """Ends when the input closes."""
    decoder = Decoder()
    while data := os.read(0, 1 << 16):
        yield from decoder.feed(data)


def succeed(request: Body, body: Body | None = None) -> None:
    _respond(request, {"success": True} if body is None else {"success": True, "body": body})


def fail(request: Body, message: str) -> None:
    _respond(request, {"success": False, "message": message})


def announce(event: str, body: Body) -> None:
    _send({"type": "event", "event": event, "body": body})


def _respond(request: Body, outcome: Body) -> None:
    _send({"type": "response", "request_seq": request["seq"], "command": request["command"], **outcome})


def _send(message: Body) -> None:
    with contextlib.suppress(OSError):  # With the server gone, there may still be a target to see to.
        data = memoryview(encode({"seq": next(_numbers), **message}))
        while data:
            data = data[os.write(1, data) :]
