"""Measures which memory grows and stays. A thread of ours paces the tracing and counts now and then."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from _thread import RLock, get_ident, start_new_thread
from collections.abc import Iterator
from time import monotonic, process_time, sleep, thread_time
from types import FrameType
from typing import Any

from .. import hidden
from ..frames import callers, is_library, is_ours
from . import allocations, chains, endings, stillness
from .census import BLOCK_BYTES, WALL_PER_CPU, Census, Counting
from .figures import figures
from .rests import Rests

_TICK, _MAX_COUNTS, _SEARCH_SECONDS, _MIDWAY_SECONDS = 0.004, 16, 1.1, 0.3
_CREDIT, _REFILL, _PAUSED_PER_TRACED = 0.3, 0.5, 4
"""Everything is traced until that has used up some seconds of CPU, which come back in waits."""
_THINNING_BYTES, _MAX_OWN_BYTES, _NOTABLE_BYTES = 4 << 20, 64 << 20, 128 << 10
_PROBE_SECONDS = 0.08
_RUNNER_SETUP = ("_prepareconfig", "pytest_collection")
_latest: list[Memory] = []


class _Outermost:
    """The user's outermost running function, whose variables are freed only as the program unwinds."""

    def __init__(self, frame: FrameType, started: float, level: int) -> None:
        self.key, self.name = (id(frame), id(frame.f_code)), frame.f_code.co_name
        self.started, self.level = started, level
        self.is_entry = self.name in ("main", "run_until_complete") or self.name.startswith("test")
        self.is_watched = False


class Memory:
    def __init__(self, config: dict[str, Any]) -> None:
        names = [name.replace("-", "_").replace(".", os.sep) for name in config.get("packages") or ()]
        self._packages = tuple(f"{os.sep}{name}{end}" for name in names for end in (os.sep, ".py"))
        self._own: dict[str, bool] = {}
        self._lock, self._tracer = RLock(), allocations.Tracer(self._hand_over)
        self._counts: list[Census] = []
        self._interval, self._peak, self._level = 0.02, 0, 0
        self._credit, self._pause_left = _CREDIT, 0.0
        self._skipped_from: int | None = None
        self._outermost: _Outermost | None = None
        self._unwound: tuple[Census, _Outermost, int] | None = None
        self._last: Census | None = None
        self._notes: list[str] = []
        self._held, self._midway = 0.0, stillness.OnMainThread(self._search_midway)
        self._rests, self._ticks, self._skipped_bytes = Rests(), 0, 0
        self._is_over = self._was_sampled = False

    def start(self) -> None:
        while _latest:  # That of the process that forked this one. Its lock may be held for good.
            inherited = _latest.pop()
            inherited._is_over = True
            inherited._tracer.stop()
        _latest.append(self)
        main = getattr(sys.modules.get("threading"), "_main_thread", None)
        self._main = getattr(main, "_ident", None) or get_ident()
        self._started, self._counting = monotonic(), Counting(self._is_own)
        self._tracer.start()
        if not self._tracer.is_ours:
            self._note_shared()
        elif not self._tracer.can_pause:
            self._notes.append("With this allocator every block is traced, which slows the program more.")
        with hidden.signals_blocked():
            start_new_thread(self._run, ())

    def stop(self) -> None:
        with self._lock:
            self._is_over = True
            self._tracer.stop()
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

    def _now(self) -> float:
        """Without the time that we held the program for."""
        return monotonic() - self._started - self._held

    def _run(self) -> None:
        try:
            while not self._is_over and self._main in sys._current_frames():
                wall, used = self._now(), process_time() - thread_time()
                sleep(_TICK * (5 if self._rests.is_resting else 1))
                with self._lock:
                    if self._is_measuring():
                        self._tick(self._now() - wall, process_time() - thread_time() - used)
        except Exception as error:
            self._notes.append(f"Measuring failed after {self._now():.1f} s ({error!r}).")

    def _is_measuring(self) -> bool:
        return not self._is_over and (self._rests.is_resting or allocations.is_tracing())

    def _take_turns(self, wall: float, used: float) -> None:
        rests = self._rests
        self._ticks += 1
        if rests.is_resting:
            if has_grown := rests.check():
                self._held += wall  # Growth that has no lines is no stretch in which the lines stood still.
            if rests.is_over(wall, used, has_grown) or allocations.is_tracing():
                rests.is_resting, self._counting = False, Counting(self._is_own)
                self._tracer.start()
                self._counting.is_sampled = self._tracer.can_pause
                if not self._tracer.is_ours:
                    self._note_shared()
        elif self._counting.is_sampled and self._skipped_from is None and rests.is_due(min(used, wall)):
            census = self._explain([], _SEARCH_SECONDS / 2)
            self._tracer.stop()
            self._counting = Counting(self._is_own)
            rests.begin(census)
        elif self._ticks % 8 == 0:
            rests.check()

    def _pace(self, wall: float, used: float) -> None:
        counting = self._counting
        if self._skipped_from is not None or self._rests.is_resting:
            pass
        elif not counting.is_sampled:
            used = min(used, wall)  # The rest was our own work on the program's thread.
            self._credit = min(self._credit - used + (_TICK * _REFILL if used < _TICK / 20 else 0), _CREDIT)
            if self._credit < 0 and self._tracer.can_pause:
                self._count()
                counting.is_sampled = self._was_sampled = True
        elif self._tracer.is_paused:
            self._pause_left -= wall
            if self._pause_left <= 0 and counting.has_stayed_paused:
                self._count()
                counting.has_stayed_paused = False
        else:  # The more is kept, the less is traced, so that tracemalloc's tables stay small.
            thinning = 1 + (allocations.own_bytes() / _THINNING_BYTES) ** 2
            self._pause_left = wall * _PAUSED_PER_TRACED * thinning * (0.5 + monotonic() * 1e6 % 1)

    def _tick(self, wall: float, used: float) -> None:
        self._take_turns(wall, used)
        self._pace(wall, used)
        self._look_at_main_thread()
        self._measure_level()
        if self._skipped_from is not None:
            self._held += wall  # Imports take no part in the history.
        elif self._now() >= self._interval * (len(self._counts) + 1):
            before = thread_time()
            self._counts.append(self._count())
            if self._counting.is_sampled and self._tracer.can_pause and self._counting.probes_left:
                self._counting.probes_left -= not self._counting.has_stayed_paused
                self._counting.has_stayed_paused, self._pause_left = (
                    True,
                    max(self._pause_left, _PROBE_SECONDS),
                )
            is_costly = thread_time() - before > self._interval / 8
            if len(self._counts) == _MAX_COUNTS or (is_costly and len(self._counts) >= 6):
                self._counts, self._interval = self._counts[1::2], self._interval * 2
        self._look_midway()
        if self._tracer.is_ours and allocations.own_bytes() > _MAX_OWN_BYTES:
            self._last = self._explain([], _SEARCH_SECONDS)
            self._notes.append(
                f"Measured until {self._last.seconds:.1f} s, when the tracer's tables were full."
            )
            self.stop()
        self._resume()

    def _resume(self) -> None:
        self._tracer.pause(self._skipped_from is not None or self._pause_left > 0)

    def _measure_level(self) -> None:
        """A quick estimate of the bytes in use."""
        counting, (current, peak) = self._counting, allocations.traced_bytes()
        more = self._rests.carried.total + self._rests.untraced_bytes - counting.left_out_bytes
        if counting.is_sampled and self._skipped_from is None:
            untraced = sys.getallocatedblocks() - counting.known_blocks - counting.counted_blocks
            more += max(untraced, 0) * BLOCK_BYTES
        self._level = current + more
        if self._skipped_from is None:
            self._peak = max(self._peak, peak + more if self._tracer.is_ours else self._level)
        self._tracer.reset_peak()

    def _look_at_main_thread(self) -> None:
        """Skips libraries' imports and a test runner's setup, and notes the outermost function."""
        skipped = outermost = None
        is_beneath = True
        for frame in callers(sys._current_frames().get(self._main)):
            name, file = frame.f_code.co_name, frame.f_code.co_filename
            if self._is_own(file):
                is_beneath = False
                outermost = frame if frame.f_code.co_flags & 1 and name[0] != "<" else outermost
            elif name == "run_until_complete":
                outermost = frame
            elif (name == "<module>" and is_beneath and _is_imported(frame)) or (
                name in _RUNNER_SETUP and "_pytest" in file
            ):
                skipped = frame
        if skipped is None:
            self._end_skipping()
        elif self._tracer.can_pause and self._skipped_from is None and skipped.f_trace is None:
            self._skipped_from, self._skipped_bytes = sys.getallocatedblocks(), allocations.traced_bytes()[0]
            endings.Ending(skipped, self._after_skipped)
        if outermost is None:
            self._outermost = None
        elif self._outermost is None or self._outermost.key != (id(outermost), id(outermost.f_code)):
            function = self._outermost = _Outermost(outermost, self._now(), self._level)
            is_loop = function.name == "run_until_complete"
            if endings.shows_last_variables(outermost) and outermost.f_trace is None and not is_loop:
                function.is_watched = True
                endings.Ending(outermost, lambda _, variables: self._before_return(function, variables))

    def _end_skipping(self) -> None:
        if self._skipped_from is not None:
            self._counting.known_blocks += sys.getallocatedblocks() - self._skipped_from
            self._counting.left_out_bytes += allocations.traced_bytes()[0] - self._skipped_bytes
            self._tracer.reset_peak()
            self._skipped_from = None

    def _after_skipped(self, *_: object) -> None:
        if not self._is_over:
            with self._lock:
                self._end_skipping()
                self._resume()

    def _is_worth_a_look(self, function: _Outermost, factor: float) -> bool:
        now = self._now()
        is_whole_run = now > 0.5 and function.started < now * 0.2
        best = self._unwound[2] if self._unwound else 0
        has_grown = self._level > max(best * factor, function.level + _NOTABLE_BYTES)
        return (function.is_entry or is_whole_run) and has_grown

    def _before_return(self, function: _Outermost, variables: endings.Variables | None) -> None:
        if not self._is_over and variables is not None:
            with self._lock:
                self._outermost = None
                self._measure_level()
                if self._is_measuring() and self._is_worth_a_look(function, 1.5):
                    roots = chains.local_roots(function.name, variables)
                    self._unwound = (self._explain(roots, _SEARCH_SECONDS), function, self._level)

    def _look_midway(self) -> None:
        """Where a function's end cannot be caught, its variables are searched as they grow."""
        function = self._outermost
        if function is None or function.is_watched:
            return
        if self._unwound and self._unwound[1] is function and self._level < self._unwound[2] / 2:
            self._unwound = None
        elif self._is_worth_a_look(function, 1.6):
            self._midway.ask()

    def _search_midway(self) -> None:
        with self._lock:
            function = self._outermost
            if self._is_over or function is None or not self._is_running(function):
                return
            census = self._explain([], _MIDWAY_SECONDS)
            chain = next((census.chains[each] for each in census.amounts if each in census.chains), "")
            holder = re.search(r"\(local of (\S+)\)", chain)
            if holder and holder[1] not in (function.name, "main"):
                census = census._replace(total=0)  # An inner function's, which frees it in due course.
            self._unwound = (census, function, self._level)

    @contextlib.contextmanager
    def _alone(self, seconds: float) -> Iterator[None]:
        with stillness.held(seconds):
            self._tracer.pause(True)
            began = monotonic()
            try:
                yield
            finally:
                self._held += monotonic() - began
                self._tracer.reset_peak()
                self._resume()

    def _count(self) -> Census:
        with self._alone(0.005 + self._counting.traced_blocks * 2e-6):
            self._rests.check()
            census = self._rests.added(self._counting.take(self._now()))
        self._peak = max(self._peak, census.total)
        return census

    def _explain(self, ended: chains.Roots, seconds: float) -> Census:
        with self._alone(seconds * WALL_PER_CPU + 0.2):
            census = self._counting.take(self._now())
            self._peak = max(self._peak, census.total)
            self._rests.check()
            return self._rests.added(self._counting.explained(census, ended, seconds))

    def _hand_over(self) -> None:
        with self._lock:
            self._last = self._count()
            self._tracer.stop()
            self._counts, self._counting = [], Counting(self._is_own)
            self._interval, self._unwound = max(self._interval, self._now() / 4), None
            self._skipped_from, self._was_sampled = None, False
            self._note_shared()

    def _note_shared(self) -> None:
        self._notes.append(
            "The program runs tracemalloc itself: this covers what it traced, with the frames it chose."
        )

    def _is_unwound(self, last: Census) -> bool:
        """Whether most of what grew went with the outermost function's variables."""
        if self._unwound is None:
            return False
        census, function, _ = self._unwound
        is_late = function.is_entry or census.seconds > last.seconds * 0.5
        has_ended = self._outermost is not function or not self._is_running(function)
        return is_late and has_ended and census.total > last.total * 1.5

    def _is_running(self, function: _Outermost) -> bool:
        frames = callers(sys._current_frames().get(self._main))
        return any((id(frame), id(frame.f_code)) == function.key for frame in frames)

    def report(self) -> dict[str, Any]:
        with self._lock:
            notes = self._notes + self._rests.notes()
            last: Census | None
            if self._is_measuring():
                self._measure_level()
                last = self._count()
                if not self._is_unwound(last):
                    last = self._explain([], _SEARCH_SECONDS)
            else:
                last = self._counts[-1] if self._counts and not self._is_over else self._last
            if last is None:
                return {"notes": notes}
            if self._unwound and self._is_unwound(last):
                last, function, _ = self._unwound
                name = "the event loop" if function.name == "run_until_complete" else f"{function.name}()"
                when = "just" if function.is_watched else f"at {last.seconds:.1f} s,"
                notes.append(f"Measured {when} before {name} ended; it was freed afterwards.")
            if self._was_sampled:
                notes.append("Blocks of up to 512 bytes were sampled, so their figures are estimates.")
            with self._alone(0.1):
                return figures(last, self._counts, self._peak, notes)


def _is_imported(module: FrameType) -> bool:
    return module.f_back is not None and module.f_back.f_code.co_filename.startswith("<frozen importlib")
