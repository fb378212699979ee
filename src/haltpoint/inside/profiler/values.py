"""The values that a hot line uses. Reading them runs none of the program's code."""

from __future__ import annotations

from collections import OrderedDict, defaultdict, deque
from dis import get_instructions
from types import CodeType, FrameType, MethodType
from typing import Any

from .. import frames
from ..preview import preview
from ..probe.peeking import Unreadable, attribute

_LOADS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME", "LOAD_CLASSDEREF", "STORE_FAST_LOAD_FAST")
_MAX_VALUES, _VALUE_CHARS = 5, 70
_SIZED: tuple[Any, ...] = (
    list,
    tuple,
    set,
    frozenset,
    dict,
    deque,
    defaultdict,
    OrderedDict,
    str,
    bytes,
    bytearray,
)


def chains_at(code: CodeType, line: int) -> list[list[str]]:
    """The names that a line reads, each with the attributes that it reads from it. A call's lines count."""
    chains: list[tuple[int, list[str]]] = []
    current, last, is_open = code.co_firstlineno, line, False
    for each in get_instructions(code):
        place = getattr(each, "positions", None)
        current = (place.lineno if place else each.starts_line) or current
        if place and current == line and each.opname.startswith("CALL"):
            last = max(last, place.end_lineno or line)
        if each.opname.startswith(_LOADS) and each.opname != "LOAD_FAST_AND_CLEAR":
            names = each.argval if type(each.argval) is tuple else (each.argval,)
            chains += [(current, [name]) for name in names[each.opname.startswith("STORE") :]]
            is_open = True
        elif is_open and each.opname == "LOAD_ATTR":
            chains[-1][1].append(each.argval)
        elif each.opname != "EXTENDED_ARG":
            is_open = False
    return [chain for at, chain in chains if line <= at <= last and chain[0].isidentifier()]


def read(chains: list[list[str]], frame: FrameType) -> dict[str, str]:
    """The largest collections come first."""
    scopes = (frames.read_locals(frame), frame.f_globals)
    found: dict[str, object] = {}
    for first, *names in chains:
        scope = next((each for each in scopes if _is_plain(each) and first in each), None)
        if scope is None:
            continue
        text, value = first, scope[first]
        for name in names:
            try:
                value, text = attribute(value, name), f"{text}.{name}"
            except Unreadable:
                break
        if not (frames.is_definition(value) or type(value) is MethodType):
            found[text] = value
    largest = sorted(found.items(), key=lambda each: -_size(each[1]))[:_MAX_VALUES]
    return {text: preview(value, _VALUE_CHARS, text) for text, value in largest}


def _is_plain(scope: object) -> bool:
    """A class body or `exec` may have a mapping of the program's."""
    return type(scope) is dict or type(scope).__name__ == "FrameLocalsProxy"


def _size(value: Any) -> int:
    return len(value) if any(type(value) is each for each in _SIZED) else 0
