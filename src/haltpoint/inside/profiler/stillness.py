"""Holds the program's threads and its collector still, so that our references delay no finalizer."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Callable, Iterator

from ..interpreter import HAS_MEMORY

_blink: Callable[[], object] = bool
"""Lets go of the interpreter's lock, and takes it back before a thread that waits for it has woken."""
if HAS_MEMORY:
    import ctypes

    _blink = ctypes.CFUNCTYPE(ctypes.c_int)(("Py_IsInitialized", ctypes.pythonapi))


@contextlib.contextmanager
def held(seconds: float) -> Iterator[None]:
    """For at most so long. Entering can take as long, if another thread gets the lock first."""
    interval = sys.getswitchinterval()
    longer = max(seconds, interval)
    sys.setswitchinterval(longer)
    longer = sys.getswitchinterval()
    for _ in range(min(len(sys._current_frames()) - 1, 4)):
        _blink()  # A waiting thread reads the interval again when it is woken.
    is_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if is_collecting:
            gc.enable()
        if sys.getswitchinterval() == longer:
            sys.setswitchinterval(interval + 1e-7)  # Python rounds down to microseconds.
