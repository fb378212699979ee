"""The two ways in which we amend pydevd: wrapping one of its functions, and taking one of its requests."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Any

from _pydevd_bundle.pydevd_comm_constants import CMD_RETURN
from _pydevd_bundle.pydevd_net_command import NetCommand
from _pydevd_bundle.pydevd_process_net_command_json import PyDevJsonCommandProcessor

Message = dict[str, Any]
# Takes the debugger, the request, and a function that has pydevd handle the request as usual.
Handler = Callable[[Any, Message, Callable[[], None]], None]

config: dict[str, Any] = {}
applied: list[str] = []
_handlers: dict[str, Handler] = {}


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a function with `wrapper`, which gets the original first. AttributeError if it is gone."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **options: Any) -> Any:
        return wrapper(original, *args, **options)

    setattr(owner, name, wrapped)


def take(command: str, handler: Handler) -> None:
    """Has `handler` see a request before pydevd does, on pydevd's reader thread."""
    if not _handlers:
        wrap(PyDevJsonCommandProcessor, "process_net_command_json", _route)
    _handlers[command] = handler


def _route(original: Any, processor: Any, debugger: Any, contents: bytes, *args: Any, **options: Any) -> None:
    request = json.loads(contents)
    stock = functools.partial(original, processor, debugger, contents, *args, **options)
    handler = _handlers.get(request.get("command"))
    if handler is None:
        stock()
    else:
        handler(debugger, request, stock)


def send_event(debugger: Any, event: str, body: Message) -> None:
    _send(debugger, {"type": "event", "event": event, "body": body})


def answer(debugger: Any, request: Message, body: Message, error: str = "") -> None:
    response = {"type": "response", "request_seq": request["seq"], "command": request["command"]}
    _send(debugger, {**response, "success": not error, "message": error, "body": body})


def _send(debugger: Any, message: Message) -> None:
    debugger.writer.add_command(NetCommand(CMD_RETURN, 0, message, is_json=True))
