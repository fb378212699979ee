"""The functions that the server may call, through one debugger command that takes and prints JSON."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, TypeVar

MARK = "haltpoint-result:"
CHILD_MARK = "haltpoint-child"
"""What a debugger prints when the program starts a process."""

_Function = TypeVar("_Function", bound=Callable[..., Any])
_offered: dict[str, Callable[..., Any]] = {}


def offer(function: _Function) -> _Function:
    """Lets the server call the function by its name."""
    _offered[function.__name__] = function
    return function


def answer(encoded: str) -> str:
    """The reply to a call. The call is in hexadecimal, so that no debugger interprets the user's text."""
    name, arguments = json.loads(bytes.fromhex(encoded.strip()))
    try:
        result = _offered[name](**arguments)
        if isinstance(result, list):  # A NamedTuple would become an array.
            result = [each._asdict() if hasattr(each, "_asdict") else each for each in result]
        reply = {"result": result}
    except KeyboardInterrupt:
        reply = {"error": "interrupted"}
    except Exception as error:
        reply = {"error": str(error) or type(error).__name__}
    return MARK + json.dumps(reply)
