"""Measures which memory grows and stays. The host's thread paces the tracing and counts now and then."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from time import monotonic, process_time, thread_time
from typing import Any

from ..frames import callers, is_library, is_ours
from ..turns import Turns
from . import allocations, endings, subinterpreters
from .census import Census
from .figures import figures
from .heap import Heap
from .outermost import Outermost
from .pacing import TICK, Pacer

_MAX_COUNTS, _MAX_OWN_BYTES = 16, 64 << 20
_SHARED = "The program runs tracemalloc itself: this covers what it traced, with the frames it chose."
_latest: list[Heap] = []


class Memory:
    def __init__(self, config: dict[str, Any]) -> None:
        names = [name.replace("-", "_").replace(".", os.sep) for name in config.get("packages") or ()]
        self._packages = tuple(f"{os.sep}{name}{end}" for name in names for end in (os.sep, ".py"))
        self._own: dict[str, bool] = {}
        main = getattr(sys.modules.get("threading"), "_main_thread", None)
        self._main = getattr(main, "_ident", None) or get_ident()
        self._heap = Heap(self._is_own, self._hand_over)
        self._pacer, self._outermost = Pacer(self._heap), Outermost(self._heap, self._main)
        self._counts: list[Census] = []
        self._interval = 0.02
        self._last: Census | None = None
        """The count with which our own tracing ended early."""
        self._notes: list[str] = []

    def start(self) -> None:
        while _latest:  # That of the process that forked this one. Its lock may be held for good.
            inherited = _latest.pop()
            inherited.is_over = True
            inherited.tracer.stop()
        _latest.append(self._heap)
        subinterpreters.watch_for_starters(self._before_subinterpreters)
        self._heap.start_tracing()
        if subinterpreters.starters:
            self._before_subinterpreters()
        elif not self._heap.tracer.is_ours:
            self._notes.append(_SHARED)
        elif not self._heap.tracer.can_pause:
            self._notes.append("With this allocator every block is traced, which slows the program more.")

    def _before_subinterpreters(self) -> None:
        heap = self._heap
        with heap.lock:
            if heap.is_over or (allocations.is_tracing() and not heap.tracer.is_ours):
                return
            heap.tracer.leave_raw_allocator()
            heap.wants_pause = False
            heap.resume()
            lost = "native code's raw blocks" if heap.is_measured else "all blocks"
            cause = f"`{subinterpreters.starters[0]}` can start subinterpreters, which would hang tracemalloc"
            self._notes.append(f"{cause}, so {lost} went untraced once it was loaded.")

    def stop(self) -> None:
        with self._heap.lock:
            self._heap.is_over = True
            self._heap.tracer.stop()
            for innermost in sys._current_frames().values():
                for frame in callers(innermost):
                    if type(frame.f_trace) is endings.Ending:
                        frame.f_trace = None

    def _is_own(self, file: str) -> bool:
        if file not in self._own:
            is_named = any(each in file for each in self._packages)
            is_generated = file.startswith("<") and file != "<string>"
            self._own[file] = is_named or not (is_library(file) or is_ours(file) or is_generated)
        return self._own[file]

    def run(self, seconds: float, _lock: object, turns: Turns) -> None:
        """Measures for a while. Always on the same thread."""
        heap, end = self._heap, monotonic() + seconds
        heap.gc_count = turns.gc_count
        while monotonic() < end:
            wall, used = heap.now(), process_time() - thread_time()
            turns.sleep(TICK * (2 if heap.rests.is_resting else 1) if heap.is_measured else seconds)
            with heap.lock:
                if heap.is_measured and not subinterpreters.exist():
                    self._tick(heap.now() - wall, process_time() - thread_time() - used)

    def _tick(self, wall: float, used: float) -> None:
        heap = self._heap
        self._pacer.tick(wall, used)
        self._outermost.follow()
        heap.measure_level()
        if heap.is_skipping:
            heap.leave_out(wall)  # Imports take no part in the history.
        elif heap.now() >= self._interval * (len(self._counts) + 1):
            self._add_to_history()
        self._outermost.look_midway()
        if heap.tracer.is_ours and allocations.own_bytes() > _MAX_OWN_BYTES:
            last = self._last = heap.explain([])
            self._notes.append(f"Measured until {last.seconds:.1f} s, when the tracer's tables were full.")
            self.stop()
        heap.resume()

    def _add_to_history(self) -> None:
        before = thread_time()
        self._counts.append(self._heap.count())
        is_costly = thread_time() - before > self._interval / 8
        if len(self._counts) == _MAX_COUNTS or (is_costly and len(self._counts) >= 6):
            with self._heap.alone(0.005):
                self._counts, self._interval = self._counts[1::2], self._interval * 2

    def _hand_over(self) -> None:
        heap = self._heap
        with heap.lock:
            self._last = heap.count()
            heap.stop_tracing()
            self._outermost.forget()
            self._counts, self._interval = [], max(self._interval, heap.now() / 4)
            heap.has_sampled = False
            self._notes.append(_SHARED)

    def _last_census(self) -> tuple[Census | None, str]:
        """What the reply rests on, and a note if that is of an earlier moment."""
        heap = self._heap
        if heap.is_measured:
            heap.measure_level()
            if earlier := self._outermost.before_unwinding(heap.count()):
                return earlier
            last: Census | None = heap.explain([])
        else:
            last = self._counts[-1] if self._counts and not heap.is_over else self._last
        return (last and self._outermost.before_unwinding(last)) or (last, "")

    def report(self) -> dict[str, Any]:
        heap = self._heap
        with heap.lock:
            last, moment = self._last_census()
            if last is None:
                return {"notes": self._notes}
            notes = [
                *self._notes,
                allocations.is_tracing() and not heap.tracer.is_ours and _SHARED,
                heap.rests.seconds
                and f"For speed, only the heap's size was followed for {heap.rests.seconds:.1f} s.",
                moment,
                heap.has_sampled
                and "Blocks of up to 512 bytes were sampled, so their figures are estimates.",
            ]
            with heap.alone(0.1):
                return figures(last, self._counts, heap.peak, [str(e) for e in dict.fromkeys(notes) if e])
