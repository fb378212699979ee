"""Counts the calls and lines of the user's code, for as long as that is cheap.

Each event spends from an allowance that time refills. Counting begins with the program, so one that makes few
events gets exact totals. Otherwise it pauses until the allowance is back.
"""

from __future__ import annotations

import sys
from _thread import get_ident
from collections.abc import Callable
from itertools import chain, repeat, takewhile
from time import monotonic
from types import CodeType
from typing import Any

from ..interpreter import HAS_MEMORY, memory_at

if HAS_MEMORY:
    import ctypes

_FIRST_EVENTS, _EVENTS_A_SECOND, _WINDOW_EVENTS, _MAX_CODES = 50_000, 1_600, 800, 20_000
_WHOLE_EVENTS_A_SECOND = 25_000
"""Exact totals are worth more than windows."""
_EARLY_WINDOWS, _EARLY_EVENTS_A_SECOND = 4, 8_000
"""A short run gets some windows too."""
_LIBRARY_EVENTS = 60_000
"""A tracer sees libraries too. So many of their events are free, which gets it past a few imports."""
_CALL, _LINE, _STATE_WORDS, _TOOL = 0, 2, 26, 4
_RESUMABLE = 0x20 | 0x80 | 0x200
_get_frame, _get_trace, _set_trace = sys._getframe, sys.gettrace, sys.settrace


class Counts:
    """This base counts nothing."""

    def __init__(self, is_users: Callable[[str], bool]) -> None:
        self._is_users = is_users
        self._tallies: dict[int, dict[int, int] | None] = {}
        """By the id of some code: its hits by line, and its calls under 0. None if it is not the user's."""
        self._codes: list[CodeType] = []
        self._late: dict[int, float] = {}
        """For code that was included later: how long the counting had lasted by then."""
        self._left, self._refilled = float(_FIRST_EVENTS), monotonic()
        self._opened: float | None = None
        self._seconds, self._pauses, self._is_stopped = 0.0, 0, False
        self.is_whole, self.misses_starts = True, False

    @staticmethod
    def make(is_users: Callable[[str], bool], is_main: bool) -> Counts:
        try:
            return _Monitored(is_users) if sys.version_info >= (3, 12) else _Traced(is_users, is_main)
        except (AttributeError, NameError, ValueError):
            return Counts(is_users)

    def turn(self) -> None:
        now = monotonic()
        rate = _EARLY_EVENTS_A_SECOND if self._pauses <= _EARLY_WINDOWS else _EVENTS_A_SECOND
        rate = _WHOLE_EVENTS_A_SECOND if self.is_whole else rate
        self._left = min(self._left + (now - self._refilled) * rate, _FIRST_EVENTS)
        self._refilled = now
        if not self._is_stopped and (self._opened or self._left >= _WINDOW_EVENTS):
            is_new, self._opened = not self._opened, self._opened or now
            self._watch(is_new)

    def _watch(self, is_new: bool) -> None:
        """Turns the events on."""

    def _pause(self) -> None:
        opened, self._opened = self._opened, None
        if opened:
            self._seconds += monotonic() - opened
            self._pauses += 1
            self.is_whole = False

    def stop(self) -> None:
        self._is_stopped = True
        self._pause()

    def _new_tally(self, code: CodeType) -> dict[int, int] | None:
        if len(self._codes) >= _MAX_CODES:
            self.stop()
            return None
        self._codes.append(code)  # So its id stays its own.
        return self._tallies.setdefault(id(code), {} if self._is_users(code.co_filename) else None)

    def include(self, code: CodeType) -> None:
        """Counts some code that is not the user's, from now on."""
        if (
            not self._is_stopped
            and self._tallies.get(id(code)) is None
            and not self._is_users(code.co_filename)
        ):
            self._codes.append(code)
            self._tallies[id(code)], self._late[id(code)] = {}, self._counted()
            self._include(code)

    def _include(self, code: CodeType) -> None:
        """Turns its events on."""

    def _counted(self) -> float:
        opened = self._opened
        return self._seconds + (monotonic() - opened if opened else 0)

    def at(self, code: CodeType, line: int) -> dict[str, Any]:
        """The fields of an `Observed`."""
        tally = self._tallies.get(id(code))
        if not tally or not tally.get(line):
            return {}
        is_whole = self.is_whole and id(code) not in self._late
        seconds = None if is_whole else float(f"{self._counted() - self._late.get(id(code), 0):.2g}")
        calls = None if code.co_name.startswith("<") else tally.get(0)
        return {"calls": calls, "hits": tally[line], "counted_seconds": seconds}


class _Monitored(Counts):
    """With `sys.monitoring`, which costs nothing in other code."""

    def __init__(self, is_users: Callable[[str], bool]) -> None:
        super().__init__(is_users)
        self._api: Any = vars(sys)["monitoring"]
        self._events = self._api.events.PY_START | self._api.events.LINE
        self._users: list[CodeType] = []
        self._api.use_tool_id(_TOOL, "haltpoint")
        self._api.register_callback(_TOOL, self._api.events.PY_START, self._on_start)
        self._api.register_callback(_TOOL, self._api.events.LINE, self._on_line)

    def _add(self, code: CodeType) -> None:
        if id(code) not in self._tallies and self._is_users(code.co_filename) and self._new_tally(code) == {}:
            self._include(code)

    def _include(self, code: CodeType) -> None:
        if (
            id(code) in self._late
        ):  # Its starts have been disabled. Only taking all its events away undoes that.
            self._api.set_events(_TOOL, 0)
            self._api.set_local_events(_TOOL, code, self._api.events.LINE)
        self._users.append(code)
        self._api.set_local_events(_TOOL, code, self._events if self._opened else 0)
        self._api.set_events(_TOOL, self._api.events.PY_START if self._opened else 0)

    def _on_start(self, code: CodeType, offset: int) -> Any:
        self._add(code)
        return self._on_line(code, 0) if id(code) in self._tallies else self._api.DISABLE

    def _on_line(self, code: CodeType, line: int) -> None:
        if self._opened and (tally := self._tallies.get(id(code))) is not None:
            tally[line] = tally.get(line, 0) + 1
            self._left -= 1
            if self._left < 0:
                self._pause()

    def _watch(self, is_new: bool) -> None:
        if is_new:
            self._api.set_events(_TOOL, self._api.events.PY_START)
            for frame in sys._current_frames().values():
                while frame is not None:
                    self._add(frame.f_code)
                    frame = frame.f_back  # type: ignore[assignment]
            for code in self._users:
                self._api.set_local_events(_TOOL, code, self._events)

    def _pause(self) -> None:
        if self._opened:
            super()._pause()
            self._api.set_events(_TOOL, 0)
            for code in self._users:
                self._api.set_local_events(_TOOL, code, 0)

    def stop(self) -> None:
        if not self._is_stopped:
            super().stop()
            for event in (self._api.events.PY_START, self._api.events.LINE):
                self._api.register_callback(_TOOL, event, None)
            self._api.free_tool_id(_TOOL)


class _Traced(Counts):
    """With a tracer at the level of C, which unlike `sys.settrace` leaves frames and their variables alone.

    `PySequence_SetSlice` takes a tracer's arguments, and calls `__setitem__` with the event as the
    slice's end.
    """

    def __init__(self, is_users: Callable[[str], bool], is_main: bool) -> None:
        super().__init__(is_users)
        address, api = ctypes.c_void_p, ctypes.pythonapi
        self._install = ctypes.PYFUNCTYPE(ctypes.c_int, address, address, ctypes.py_object)(
            ("_PyEval_SetTrace", api)
        )
        self._function = ctypes.cast(api.PySequence_SetSlice, address).value
        self._next = ctypes.PYFUNCTYPE(address, address)(("PyThreadState_Next", api))
        self._head = ctypes.PYFUNCTYPE(address, address)(("PyInterpreterState_ThreadHead", api))
        copy = ctypes.PYFUNCTYPE(ctypes.py_object, address, ctypes.c_ssize_t)
        self._copy = copy(("PyBytes_FromStringAndSize", api))
        self._interpreter = ctypes.PYFUNCTYPE(address)(("PyInterpreterState_Get", api))()
        state = ctypes.PYFUNCTYPE(address)(("PyThreadState_Get", api))()
        if _get_trace() is not None:
            raise ValueError
        self._opened, self._spare = monotonic(), 0
        self._install(state, self._function, self)
        fields = memory_at(state, 8 * _STATE_WORDS).cast("Q").tolist()
        _set_trace(None)
        self._opened = None
        self._slot, self._ident = fields.index(self._function), fields.index(get_ident())
        self._spare = _LIBRARY_EVENTS * is_main
        self._first = get_ident() if is_main else None

    def _get_trace(self) -> Any:
        tracer: object = _get_trace()
        return None if tracer is self else tracer

    def __call__(self, *event: object) -> None:
        """The program found this tracer, and has put it back as one of its own."""
        _set_trace(None)

    def __setitem__(self, event: slice, argument: object = None) -> None:
        if self._left < 0 or not self._opened:
            self._pause()
            _set_trace(None)
            return
        frame = _get_frame(1)
        code = frame.f_code
        tally = self._tallies[id(code)] if id(code) in self._tallies else self._new_tally(code)
        if tally is None and self._spare > 0:
            self._spare -= 1
            return
        self._left -= 1
        if tally is not None:
            kind = event.stop & 0xFF
            if kind == _LINE:
                line = frame.f_lineno
                tally[line] = tally.get(line, 0) + 1
            elif kind == _CALL and not (code.co_flags & _RESUMABLE and frame.f_lineno != code.co_firstlineno):
                tally[0] = tally.get(0, 0) + 1

    __delitem__ = __setitem__

    def _new_tally(self, code: CodeType) -> dict[int, int] | None:
        if code.co_name == "start" and code.co_filename.endswith("threading.py"):
            self.is_whole, self.misses_starts = False, True
        return super()._new_tally(code)

    def _watch(self, is_new: bool) -> None:
        if sys.gettrace is _get_trace:
            sys.gettrace = self._get_trace
        threads = getattr(sys.modules.get("threading"), "_active", {})
        # A thread's state is freed as it ends, so all are listed in C, where no other thread can run.
        before = dict(threads)
        states: list[int] = []
        copies: list[bytes] = []
        listing = chain(map(self._head, [self._interpreter]), map(self._next, takewhile(bool, states)))
        copying = map(self._copy, takewhile(bool, states), repeat(8 * _STATE_WORDS))
        copies.extend(chain(filter(None, map(states.append, listing)), copying))
        for state, copy in zip(states, copies):
            words = memoryview(copy).cast("Q")
            ident, tracer = words[self._ident], words[self._slot]
            if tracer != self._function and (ident == self._first or ident in before):
                self.is_whole &= is_new
                if tracer:  # The program's own is left alone, and counts without that thread would mislead.
                    self._tallies.clear()
                    return self.stop()
                # With no call after this test, the thread still lives.
                if ident == self._first or (ident in threads and threads[ident] is before[ident]):
                    self._install(state, self._function, self)
        return None

    def stop(self) -> None:
        super().stop()
        if sys.gettrace == self._get_trace:
            sys.gettrace = _get_trace
