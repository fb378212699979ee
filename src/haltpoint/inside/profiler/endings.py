"""Learns that a running function ends, and reads its variables, at no cost to it and without tracing."""

from __future__ import annotations

import sys
from collections.abc import Callable
from gc import get_referents
from types import CodeType, FrameType

from ..interpreter import HAS_MEMORY, object_at, read_locals, word_at

Variables = list[tuple[str, object]]
_RESUMABLE = 0x20 | 0x80 | 0x200  # generator, coroutine, asynchronous generator
_DATA, _HEADER_WORDS = 24, 9
"""Where a frame object points to its data, and how many words of that come before the variables."""


def _data(frame: FrameType) -> int:
    address: int = word_at(id(frame) + _DATA)
    return address


def _has_layout(first: object) -> bool:
    return bool(word_at(_data(sys._getframe()) + 8 * _HEADER_WORDS) == id(first))


_OUTLIVE_FRAME = HAS_MEMORY and (3, 11) <= sys.version_info < (3, 14) and _has_layout(object())
"""Whether a function's frame object is released before its variables are."""


def _names(code: CodeType) -> list[str]:
    return [*dict.fromkeys((*code.co_varnames, *code.co_cellvars)), *code.co_freevars]


def variables(frame: FrameType) -> Variables:
    """Those of a function. Before 3.11 `f_locals` would keep them alive, so it is not used."""
    if sys.version_info >= (3, 11):
        return list(read_locals(frame).items())
    if not HAS_MEMORY:
        return []
    code, held = frame.f_code, {id(each): each for each in get_referents(frame)}
    first = id(frame) + FrameType.__basicsize__ - 8
    names = enumerate((*code.co_varnames, *code.co_cellvars, *code.co_freevars))
    return [(name, held[at]) for index, name in names if (at := word_at(first + 8 * index)) in held]


def shows_last_variables(frame: FrameType) -> bool:
    return _OUTLIVE_FRAME and not frame.f_code.co_flags & _RESUMABLE


class Ending:
    """Sits in a frame's `f_trace`, which is unused while nothing traces, and is released with the frame."""

    def __init__(self, frame: FrameType, on_end: Callable[[Ending, Variables | None], None]) -> None:
        self._code, self._on_end = frame.f_code, on_end
        self._address = _data(frame) if shows_last_variables(frame) else 0
        frame.f_trace = self

    def __call__(self, *event: object) -> None:
        """The program has begun to trace."""

    def __del__(self) -> None:
        try:
            self._on_end(self, self._last_variables(sys._getframe()))
        except Exception:  # It would be printed among the program's output.
            return

    def _last_variables(self, own: FrameType) -> Variables | None:
        """None unless the function's data is still on the thread's stack, between its caller's and ours."""
        start, names = self._address, _names(self._code)
        end = start + 8 * (_HEADER_WORDS + len(names) + self._code.co_stacksize)
        if not start or _data(own) != end or own.f_back is None or start <= _data(own.f_back) < end:
            return None
        if id(self._code) not in (word_at(start), word_at(start + 32)):
            return None
        slots = enumerate(names, _HEADER_WORDS)
        return [(name, object_at(at)) for index, name in slots if (at := word_at(start + 8 * index))]
