"""The functions that the server may call, through one debugger command that takes and prints JSON."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, TypeVar

MARK = "haltpoint-result:"

_Function = TypeVar("_Function", bound=Callable[..., Any])
_offered: dict[str, Callable[..., Any]] = {}


def offer(function: _Function) -> _Function:
    _offered[function.__name__] = function
    return function


def answer(encoded: str) -> str:
    """Runs a call. It comes in hexadecimal, so that no debugger reads anything into the user's text."""
    name, arguments = json.loads(bytes.fromhex(encoded.strip()))
    try:
        reply = {"result": _offered[name](**arguments)}
    except KeyboardInterrupt:
        reply = {"error": "interrupted"}
    except Exception as error:
        reply = {"error": str(error) or type(error).__name__}
    return MARK + json.dumps(reply)
