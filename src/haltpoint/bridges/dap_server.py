"""What the bridges share: DAP on the standard streams, finding a request's handler, and numbering."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.dap.framing import Decoder, encode
from haltpoint.dap.types import Body

Emit = Callable[[str, Body], None]
"""Sends an event, given its name and body."""

_Item = TypeVar("_Item")
_numbers = itertools.count(1)
_deferred: list[tuple[str, Body]] = []


class Handles(Generic[_Item]):
    """Numbers frames or values for the client, from 1. `unknown` is the error for any other `{number}`."""

    def __init__(self, unknown: str, items: Iterable[_Item] = ()) -> None:
        self._unknown = unknown
        self.items = list(items)

    def add(self, item: _Item) -> int:
        self.items.append(item)
        return len(self.items)

    def __getitem__(self, number: int) -> _Item:
        if not 0 < number <= len(self.items):
            raise BadRequest(self._unknown.format(number=number))
        return self.items[number - 1]


def capabilities(supported: str, **exception_filters: str) -> Body:
    """The answer to `initialize`, with `supportsWORD` for each word, and each filter's label."""
    filters = [{"filter": name, "label": label} for name, label in exception_filters.items()]
    return {f"supports{name}": True for name in supported.split()} | {"exceptionBreakpointFilters": filters}


def find_handler(debugger: str, command: str, *owners: object) -> Callable[[Body], Body | None]:
    """The method `on_COMMAND` of the first owner that has one."""
    for owner in owners:
        if handler := getattr(owner, f"on_{command}", None):
            return handler  # type: ignore[no-any-return]
    raise NotSupported(f"{debugger} cannot do {command}.")


def requests() -> Iterator[Body]:
    """The client's requests, until the input closes."""
    decoder = Decoder()
    while data := os.read(0, 1 << 16):
        yield from decoder.feed(data)


def succeed(request: Body, body: Body | None = None) -> None:
    _respond(request, {"success": True} if body is None else {"success": True, "body": body})


def fail(request: Body, message: str) -> None:
    _respond(request, {"success": False, "message": message})


def send_event(event: str, body: Body) -> None:
    _send({"type": "event", "event": event, "body": body})


def defer_event(event: str, body: Body) -> None:
    """Keeps an event for `send_deferred`, so that it follows the response to the request that caused it."""
    _deferred.append((event, body))


def send_deferred() -> None:
    while _deferred:
        send_event(*_deferred.pop(0))


def _respond(request: Body, outcome: Body) -> None:
    _send({"type": "response", "request_seq": request["seq"], "command": request["command"], **outcome})


def _send(message: Body) -> None:
    with contextlib.suppress(OSError):  # With the server gone, there may still be a target to release.
        data = memoryview(encode({"seq": next(_numbers), **message}))
        while data:
            data = data[os.write(1, data) :]
