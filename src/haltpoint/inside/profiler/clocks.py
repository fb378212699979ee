"""Tells from the system's accounts whether a thread computes or waits, and for how long."""

from __future__ import annotations

import gc
import sys
import time
from itertools import chain, starmap
from time import monotonic

from ..interpreter import HAS_MEMORY

COMPUTING, WAITING, QUEUING = "computing", "waiting", "waiting for the GIL"
_GIL_BYTES, _CARRIED_SECONDS = 256, 0.03
_HAS_PROC = HAS_MEMORY and sys.platform == "linux"
_clock_of = getattr(time, "pthread_getcpuclockid", None)
_read_clock = getattr(time, "clock_gettime", time.process_time)
_process_time, _own_time = time.process_time, time.thread_time

if _HAS_PROC:
    import ctypes

    _libc = ctypes.PyDLL(None)  # It keeps the GIL, so that the threads stay as they are.
    _text = ctypes.create_string_buffer(200)
    _O_CLOEXEC = 0o2000000


def _clock_if_alive(ident: int) -> int:
    """Asking after a thread that has ended can crash, so both steps are made in C, with the GIL held."""
    assert _clock_of
    alive = chain.from_iterable(starmap(sys._current_frames, [()]))
    collects = gc.isenabled() and sys.version_info < (3, 12)  # A collection in that call could deadlock.
    if collects:
        gc.disable()
    try:
        clocks: list[int] = list(map(_clock_of, filter(ident.__eq__, alive)))
    finally:
        if collects:
            gc.enable()
    if not clocks:
        raise OSError("the thread has ended")
    return clocks[0]


class ThreadClock:
    """Reading it raises OSError once the thread has ended."""

    def __init__(self, ident: int, is_new: bool) -> None:
        self._clock = _clock_if_alive(ident) if _clock_of else None
        self.is_own = self._clock is not None
        """Otherwise it is the whole process's."""
        self.native_id = ~(self._clock >> 3) if self._clock else 0
        self.used = self.charged = 0.0 if is_new and self.is_own else self._read()
        self._mark = (monotonic(), self.used, self._queued())

    def _read(self) -> float:
        return _process_time() - _own_time() if self._clock is None else _read_clock(self._clock)  # type: ignore[call-arg]

    def advance(self) -> float:
        """The processor time since the last call."""
        before, self.used = self.used, self._read()
        return self.used - before

    def _file(self, name: str) -> list[bytes]:
        path = f"/proc/self/task/{self.native_id}/{name}".encode()
        if not _HAS_PROC or (file := _libc.open(path, _O_CLOEXEC)) < 0:
            return []
        size = _libc.read(file, _text, len(_text))
        _libc.close(file)
        return _text.raw[: max(size, 0)].split()

    def _queued(self) -> float:
        """How long it has been ready to run, with no processor free."""
        fields = self._file("schedstat")
        return int(fields[1]) / 1e9 if len(fields) > 1 else 0.0

    def state(self, gil: int | None, busy_share: float) -> str:
        """For a thread that did not hold the GIL. `gil` is the address of that lock, if it is known."""
        call = self._file("syscall") if gil else []
        if not (gil and call):
            return COMPUTING if busy_share > 0.5 else WAITING
        if call[0] == b"running":
            return COMPUTING
        return QUEUING if 0 <= int(call[1], 16) - gil < _GIL_BYTES else WAITING

    def take_computed(self) -> float:
        before, self.charged = self.charged, self.used
        return max(self.used - before, 0.0)

    def take_waited(self, now: float, turn: float, has_run: bool = True) -> float:
        """The time since the last call in which it could not have run. `turn` is the last sample's length."""
        then, used, queued = self._mark
        self._mark = (now, self.used, self._queued() if has_run else queued)
        waited = now - then - (self.used - used) - (self._mark[2] - queued)
        return min(max(waited, 0.0), turn + _CARRIED_SECONDS)
