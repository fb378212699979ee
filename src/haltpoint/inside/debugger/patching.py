"""The two ways to amend pydevd: wrapping one of its functions, and handling one of its requests.

Amendments are only registered at first, so that a pydevd which lacks any target is left untouched.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Any, TypeVar

import pydevd
from _pydevd_bundle.pydevd_comm_constants import CMD_RETURN
from _pydevd_bundle.pydevd_net_command import NetCommand
from _pydevd_bundle.pydevd_process_net_command_json import PyDevJsonCommandProcessor

Message = dict[str, Any]
"""A DAP message, or a part of one."""
Handler = Callable[[Any, Message, Callable[[], None]], None]
"""Takes the debugger, the request, and a function that has pydevd handle the request as usual."""
_Wrapper = TypeVar("_Wrapper", bound=Callable[..., Any])

handlers: dict[str, Handler] = {}
"""By command. Each sees its request before pydevd does, on pydevd's reader thread."""
_wrappers: list[tuple[object, str, Callable[..., Any]]] = []


def around(owner: object, name: str) -> Callable[[_Wrapper], _Wrapper]:
    """Registers a replacement for `owner.name`, which gets the original as its first argument."""
    getattr(owner, name)  # Raises now if it is missing.

    def register(wrapper: _Wrapper) -> _Wrapper:
        _wrappers.append((owner, name, wrapper))
        return wrapper

    return register


def apply() -> bool:
    """Puts the registered replacements in place, and returns whether there were any.

    Of several for one function, the last is the outermost.
    """
    is_first = bool(_wrappers)
    for owner, name, wrapper in _wrappers:
        wrap(owner, name, wrapper)
    _wrappers.clear()  # A process can be attached to again.
    return is_first


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """As `around`, but at once."""
    original = getattr(owner, name)
    wrapped = functools.wraps(original)(lambda *args, **options: wrapper(original, *args, **options))
    setattr(owner, name, wrapped)


@around(PyDevJsonCommandProcessor, "process_net_command_json")
def _route(original: Any, processor: Any, debugger: Any, contents: bytes, *args: Any, **options: Any) -> None:
    request = json.loads(contents)
    stock = functools.partial(original, processor, debugger, contents, *args, **options)
    handler = handlers.get(request.get("command"))
    if handler is None:
        stock()
    else:
        handler(debugger, request, stock)


def send_event(debugger: Any, event: str, body: Message) -> None:
    _send(debugger, {"type": "event", "event": event, "body": body})


def send_unseen(kind: str, text: str) -> None:
    """Tells the server of a way in which code may run without reaching a breakpoint."""
    if (debugger := pydevd.get_global_debugger()) is not None:
        send_event(debugger, "unseen", {"kind": kind, "text": text})


def answer(debugger: Any, request: Message, body: Message, error: str = "") -> None:
    response = {"type": "response", "request_seq": request["seq"], "command": request["command"]}
    _send(debugger, {**response, "success": not error, "message": error, "body": body})


def _send(debugger: Any, message: Message) -> None:
    debugger.writer.add_command(NetCommand(CMD_RETURN, 0, message, is_json=True))
