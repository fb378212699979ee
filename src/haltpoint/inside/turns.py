"""Gets a thread of ours the GIL beside a program that lets go of it briefly and often.

A thread asks for the GIL only after a whole switch interval of waiting. Each release restarts that wait, and
the program has the GIL back before the thread is awake, so a loop around `os.stat` can starve it for good.
Here a timer of libc, which needs no GIL, zeroes the interval when our thread is late. The thread then puts it
back. This needs Linux; elsewhere nothing is done.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from _thread import RLock, get_ident
from time import sleep
from typing import Any

from . import hidden
from .gc_count import GcCount, copy_of
from .interpreter import HAS_MEMORY, memory_at, word_at

if HAS_MEMORY:
    import ctypes

_LATE_SECONDS, _SETTLING_SECONDS = 0.007, 0.02
_DELIBERATE_SECONDS = 0.05
"""Whoever sets a longer interval wants no switches, and gets none from us."""
_RUNTIME_WORDS, _MONOTONIC, _SILENT, _IN_THREAD, _SET_NAME = 1 << 15, 1, 1, 2, 15
_get_interval, _set_interval = sys.getswitchinterval, sys.setswitchinterval
_clocks: dict[int, int] = {}
"""By process, the clock of the thread that has the timer."""


def seconds_spent() -> float:
    """That thread's processor time. Beside a long native call, it spends some on asking for the GIL."""
    if sys.platform == "linux" and os.getpid() in _clocks:
        with contextlib.suppress(OSError):  # It has ended.
            return time.clock_gettime(_clocks[os.getpid()])
    return 0.0


def find_gil() -> int:
    """The address of the GIL's record, which begins with the switch interval and the last holder."""
    state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))()
    runtime = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
    copy = copy_of(runtime, 8 * _RUNTIME_WORDS)
    words, interval = memoryview(copy).cast("Q").tolist(), round(_get_interval() * 1e6)
    at = words.index(state)
    while words[at - 1] != interval or words[at + 1] & 0xFFFFFFFF != 1:
        at = words.index(state, at + 1)
    return runtime + 8 * (at - 1)


if HAS_MEMORY:  # ctypes holds its array types weakly, and the program's collector would find dropped ones.
    _Times, _Event = ctypes.c_uint64 * 4, ctypes.c_uint64 * 8


class _Timer:
    """Zeroes the switch interval when it fires, and does not exist during a fork.

    glibc holds a lock while it fires one. A child that inherited that lock would hang in making its own.
    """

    def __init__(self, libc: Any, gil: int) -> None:
        timers = libc if hasattr(libc, "timer_create") else ctypes.PyDLL("librt.so.1")
        self._create, self._set, self._delete = timers.timer_create, timers.timer_settime, timers.timer_delete
        # It takes one address, and writes zeros over at most eight bytes there.
        zero = ctypes.cast(libc.pthread_condattr_init, ctypes.c_void_p).value or 0
        self._event, self._times = _Event(gil, _IN_THREAD << 32, zero), _Times(0, int(_LATE_SECONDS * 1e9))
        self._lock, self._forks, self._process = RLock(), 0, os.getpid()
        self._silent = self._new(_Event(0, _SILENT << 32))
        """Stands in during a fork, so that `set` needs no lock."""
        self._current = self._new(self._event)
        vars(os)["register_at_fork"](before=self._before_fork, after_in_parent=self._after_fork)

    def _new(self, event: Any) -> Any:
        timer = ctypes.c_void_p()
        if self._create(_MONOTONIC, event, ctypes.byref(timer)):
            raise OSError("no timer is left")
        return timer

    def set(self, seconds: float) -> None:
        self._times[2], self._times[3] = divmod(int(seconds * 1e9), 10**9)
        self._set(self._current, 0, self._times, None)

    def _before_fork(self) -> None:
        if self._process == os.getpid():
            with self._lock:
                self._forks += 1
                if self._forks == 1 and self._current.value != self._silent.value:
                    firing, self._current.value = ctypes.c_void_p(self._current.value), self._silent.value
                    self._delete(firing)

    def _after_fork(self) -> None:
        if self._process == os.getpid():
            with self._lock, contextlib.suppress(OSError):
                is_last, self._forks = self._forks == 1, max(self._forks - 1, 0)
                if is_last:
                    self._current.value = self._new(self._event).value
                    self._set(self._current, 0, self._times, None)

    def delete(self) -> None:
        self._before_fork()  # with no `_after_fork` to match it
        self._delete(self._silent)


class Turns:
    """Made by the thread that it serves, which then sleeps only with `sleep`, or calls `expect` first."""

    def __init__(self) -> None:
        self.gil: int | None = None
        self._timer: _Timer | None = None
        self._interval, self._process = _get_interval(), os.getpid()
        if HAS_MEMORY and sys.platform == "linux":
            try:
                self.gil = find_gil()
                # libc's thread for timers never ends, and would keep a process with no main thread alive.
                if hidden.has_first_thread() and sys.getswitchinterval is _get_interval:
                    self._make_timer(self.gil)
            except (AttributeError, OSError, ValueError):
                pass
        self.gc_count = GcCount(self.gil)

    def _make_timer(self, gil: int) -> None:
        libc = ctypes.PyDLL(None)
        libc.prctl(_SET_NAME, b"haltpoint-turns")  # The server leaves the time of such threads out.
        if sys.byteorder == "little":
            self._timer, self._address = _Timer(libc, gil), gil
            _clocks[self._process] = vars(time)["pthread_getcpuclockid"](get_ident())
            sys.getswitchinterval, sys.setswitchinterval = self._get, self._set
            self.expect(0)

    @property
    def is_sure(self) -> bool:
        """Whether only a native call that holds the GIL can keep the thread waiting."""
        return self._timer is not None and self._interval <= _DELIBERATE_SECONDS

    def _get(self) -> float:
        return _get_interval() or self._interval

    def _set(self, interval: float, /) -> None:
        _set_interval(interval)
        self._interval = _get_interval() or int(interval * 1e6) / 1e6
        self.expect(0)

    def _restore(self) -> None:
        self._interval = self._get()
        if not word_at(self._address):
            memory_at(self._address, 8).cast("Q")[0] = round(self._interval * 1e6)

    def expect(self, seconds: float) -> None:
        """Says that the thread will not need the GIL for so long."""
        if self._timer is not None and self._process == os.getpid():
            self._restore()
            due = seconds + _LATE_SECONDS if self.is_sure else 0
            self._timer.set(due)

    def sleep(self, seconds: float, sleeper: Any = sleep) -> None:
        self.expect(seconds)
        self.gc_count.restore()
        sleeper(seconds)
        self.gc_count.note()
        self.expect(0)

    def close(self) -> None:
        """For any thread, also in the child of a fork."""
        timer, self._timer = self._timer, None
        if timer is None:
            return
        if self._process == os.getpid():
            timer.delete()
            sleep(_SETTLING_SECONDS)  # It may just have fired.
        self._restore()
        if sys.getswitchinterval == self._get:
            sys.getswitchinterval = _get_interval
        if sys.setswitchinterval == self._set:
            sys.setswitchinterval = _set_interval
