"""Tells an error of the program's signal handler, which may run in the middle of our code, from our own."""

from __future__ import annotations

import sys
from _signal import NSIG, getsignal  # type: ignore[import-not-found]
from functools import partial
from types import FrameType, FunctionType, MethodType, TracebackType
from typing import Any

from .interpreter import read_locals

_HAS_STAR_ARGUMENTS = 0x04


def is_interruption() -> bool:
    """Whether a signal handler raised the error being handled. If so, our frames leave its traceback."""
    first = before = sys.exc_info()[2]
    while first and before and (entry := before.tb_next):
        if _is_handler(entry.tb_frame, before):
            first.tb_next = entry
            return True
        before = entry
    return False


def pass_on() -> None:
    """For an `except` block of ours: raises the error again, if it is the program's to get."""
    if is_interruption():
        raise


def _is_handler(frame: FrameType, interrupted: TracebackType) -> bool:
    """Python gives a handler a signal's number and the frame that it interrupts."""
    code, values = frame.f_code, read_locals(frame)
    names = code.co_varnames[: code.co_argcount]
    given = [values.get(name) for name in names]
    if code.co_flags & _HAS_STAR_ARGUMENTS:
        rest = values.get(code.co_varnames[code.co_argcount + code.co_kwonlyargcount])
        given += rest if type(rest) is tuple else ()
    elif len(names) < 2:
        return False
    if any(issubclass(type(one), int) and two is interrupted.tb_frame for one, two in zip(given, given[1:])):
        return True
    # It may have deleted its arguments, as unused.
    return any(name not in values for name in names) and any(
        _code_of(getsignal(number)) is code for number in range(1, NSIG)
    )


def _code_of(handler: Any) -> Any:
    while type(handler) is partial or type(handler) is MethodType:
        handler = handler.func if isinstance(handler, partial) else handler.__func__
    return handler.__code__ if type(handler) is FunctionType else None
