"""Keeps what our threads allocate out of the count that decides when the program's garbage is collected."""

from __future__ import annotations

import gc
import os
from typing import Any

from .interpreter import HAS_MEMORY, memory_at, word_at

if HAS_MEMORY:
    import ctypes

    _Pair = ctypes.c_uint64 * 2  # ctypes holds it weakly, and the program's collector would find it dropped.

_STATE_BYTES, _GENERATION_WORDS, _SWITCHES = 16 << 10, 3, 24
_MAX_HIDDEN = 10_000
"""So many with no collection do count, or our own garbage would pile up beside an idle program."""


def copy_of(address: int, size: int) -> bytearray:
    """Memory that cannot be read comes as zeros. This needs Linux."""
    copy, long = bytearray(size), ctypes.c_long
    ends = [_Pair(each, size) for each in (ctypes.addressof(ctypes.c_char.from_buffer(copy)), address)]
    ctypes.PyDLL(None).process_vm_readv(os.getpid(), ends[0], long(1), ends[1], long(1), long(0))
    return copy


def _find_count() -> Any:
    """A live view of it. Each generation's record has two pointers, its threshold and its count."""
    state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyInterpreterState_Main", ctypes.pythonapi))()
    words = memoryview(copy_of(state, _STATE_BYTES)).cast("i")[::2].tolist()
    thresholds = list(gc.get_threshold())
    for at, word in enumerate(words if thresholds[0] else ()):
        if word == thresholds[0] and words[at::_GENERATION_WORDS][:3] == thresholds:
            count = memory_at(state + 8 * at + 4, 4).cast("i")
            if abs(gc.get_count()[0] - count[0]) <= 1:
                return count
    return None


class GcCount:
    """For one thread, which says when it has taken the GIL and when it is about to let go."""

    def __init__(self, gil: int | None) -> None:
        self._count, self._switches = gil and _find_count(), (gil or 0) + _SWITCHES
        self._before = self._turn = self._hidden = self._collections = 0

    def note(self) -> None:
        if self._count:
            self._turn, self._before = word_at(self._switches), self._count[0]

    def restore(self) -> None:
        """Does nothing if another thread has run since `note`, as some of the objects are then its own."""
        if self._count and word_at(self._switches) == self._turn and self._count[0] > self._before:
            self._hidden += self._count[0] - self._before
            self._count[0] = self._before
            if self._hidden > _MAX_HIDDEN:
                collections = sum(each["collections"] for each in gc.get_stats())
                self._count[0] = self._before + (self._hidden if collections == self._collections else 0)
                self._hidden, self._collections = 0, collections
