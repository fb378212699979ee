"""Holds the program's threads and its collector still, so that our references delay no finalizer."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Callable, Iterator
from sys import setswitchinterval as _set_unannounced
from time import monotonic

from ..hidden import signals_blocked
from ..interpreter import HAS_MEMORY

_NEVER, _LEAST_SECONDS = 2_000_000_011, 0.06
"""`Turns` would cut a shorter hold off."""
_blink: Callable[[], object] = bool
"""Lets go of the interpreter's lock, and takes it back before a thread that waits for it has woken."""
if HAS_MEMORY:
    import ctypes

    _blink = ctypes.CFUNCTYPE(ctypes.c_int)(("Py_IsInitialized", ctypes.pythonapi))
    _add_pending = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)(
        ("Py_AddPendingCall", ctypes.pythonapi)
    )
    _IS_TRUE = ctypes.cast(ctypes.pythonapi["PyObject_IsTrue"], ctypes.c_void_p)


class OnMainThread:
    """Has the main thread do a job between two of its instructions, as it runs a signal's handler."""

    def __init__(self, job: Callable[[], None]) -> None:
        self._job, self._is_due = job, False

    def ask(self) -> None:
        if HAS_MEMORY and not self._is_due:
            self._is_due = True
            _asked.add(self)
            self._is_due = _add_pending(_IS_TRUE, self) == 0

    def __bool__(self) -> bool:
        # Unlike a ctypes callback, this lets the error of a signal's handler reach the program.
        try:
            with signals_blocked(), contextlib.suppress(Exception):
                self._job()
        except RecursionError:
            pass
        finally:
            self._is_due = False
        return False


_asked: set[OnMainThread] = set()
"""The interpreter's queue holds no reference."""


def renew() -> None:
    """The timer of `Turns` may have fired just before a hold, and take effect within it."""
    sys.setswitchinterval(sys.getswitchinterval() + 1e-7)


@contextlib.contextmanager
def held(seconds: float) -> Iterator[None]:
    """For at most so long. Entering can take as long, if another thread gets the lock first."""
    interval = sys.getswitchinterval()
    longer = max(seconds, interval, _LEAST_SECONDS)
    for _ in range(1 if sys.setswitchinterval is _set_unannounced else 4):
        sys.setswitchinterval(interval + 1e-7)  # `Turns` then gets us the lock back, should a blink lose it.
        _set_unannounced(longer)
        began = monotonic()
        for _ in range(min(len(sys._current_frames()) - 1, 4)):
            _blink()  # A waiting thread reads the interval again when it is woken.
        if monotonic() - began < 0.003:
            break
    sys.setswitchinterval(longer)
    longer = sys.getswitchinterval()
    threshold = gc.get_threshold()[0]
    gc.set_threshold(_NEVER)  # Unlike `gc.disable`, this shows if the program sets its own meanwhile.
    try:
        yield
    finally:
        if gc.get_threshold()[0] == _NEVER:
            gc.set_threshold(threshold)
        if sys.getswitchinterval() == longer:
            sys.setswitchinterval(interval + 1e-7)  # Python rounds down to microseconds.
