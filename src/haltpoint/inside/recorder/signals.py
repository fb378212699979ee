"""Puts off the program's signal handlers while a moment is being recorded, since one may raise or block."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import sys
from _thread import get_ident
from functools import partial, update_wrapper
from types import FrameType
from typing import Any

from .. import frames

_set_handler, _get_handler = _signal.signal, _signal.getsignal


class Signals:
    def __init__(self) -> None:
        self.put_off_in = 0
        """The main thread's id while it records. In a child that another thread forks, that is no thread."""
        self.waiting: list[tuple[Any, int]] = []

    def install(self) -> None:
        """The `signal` module calls these two functions by their names in `_signal`."""
        _signal.signal = update_wrapper(partial(self._set), _set_handler)
        _signal.getsignal = update_wrapper(partial(self._get), _get_handler)
        if callable(handler := _get_handler(_signal.SIGINT)):
            self._set(_signal.SIGINT, handler)

    def deliver(self, frame: FrameType) -> None:
        """Runs the handlers that were put off, from a trace function. They are recorded too."""
        while self.waiting:
            handler, number = self.waiting.pop(0)
            sys.call_tracing(handler, (number, frame))

    def _set(self, number: int, handler: Any, /) -> Any:
        return _unwrapped(_set_handler(number, _Handler(self, handler) if callable(handler) else handler))

    def _get(self, number: int, /) -> Any:
        return _unwrapped(_get_handler(number))

    def handle(self, handler: Any, number: int, frame: FrameType | None) -> None:
        if self.put_off_in == get_ident():
            if all(number != each for _, each in self.waiting):  # Python too runs it once for several.
                self.waiting.append((handler, number))
            return
        theirs = (each for each in frames.callers(frame) if not frames.is_ours(each.f_code.co_filename))
        handler(number, next(theirs, frame))


class _Handler:
    def __init__(self, signals: Signals, handler: Any) -> None:
        self.signals, self.handler = signals, handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self.signals.handle(self.handler, number, frame)
        except BaseException as error:
            frames.drop_our_entries(error)
            raise


def _unwrapped(handler: Any) -> Any:
    return handler.handler if type(handler) is _Handler else handler
