"""Samples the stacks of all threads, about a hundred times a second."""

from __future__ import annotations

import contextlib
import gc
import sys
from _thread import get_ident
from time import monotonic, sleep, thread_time
from types import CodeType, FrameType
from typing import Any

from .. import frames
from ..interpreter import FREE_THREADED
from ..turns import Turns
from . import counts, subinterpreters, values
from .clocks import COMPUTING, QUEUING, WAITING, ThreadClock
from .counts import Counts
from .snapshots import Position, Snapshot, Snapshots
from .stacks import Stack, Stacks

_INTERVAL, _OWN_SHARE, _GOLDEN, _LONG_SECONDS = 0.008, 0.02, 0.6180339887, 0.2
_MAX_STACKS, _MAX_NAMES, _MAX_LINES, _REPORTED_LINES, _KEPT_FRAMES = 10_000, 100, 5000, 60, 3
_FIRST_TURNS, _CONTENDED_TURNS, _COUNTED_SECONDS = 30, 10, 0.04
_MAX_SLOWNESS, _MAX_COST, _BUSY_SHARE = 4, 0.01, 0.05
_current_frames = sys._current_frames


class _Thread:
    def __init__(self, ident: int, is_new: bool) -> None:
        self.clock = ThreadClock(ident, is_new)
        self.name = self.state = ""
        self.is_still = False
        self.queued = -_CONTENDED_TURNS
        """The turn in which it last waited for the GIL."""
        self.waits: list[Stack] = []
        """Where it was last seen waiting. An event loop waits for several tasks at once."""
        self.computed: Stack = ()
        """Where it was last seen computing."""


class _Line:
    """A line of the user's that has been sampled."""

    def __init__(self, code: CodeType, number: int) -> None:
        self.code, self.number, self.seconds, self.due = code, number, 0.0, 0.02
        self.chains: list[list[str]] | None = None
        self.values: dict[str, str] = {}


class Sampler:
    def __init__(self, config: dict[str, Any]) -> None:
        self._stacks = Stacks(config)
        self._is_entered = bool(config.get("entered"))
        self._main = None if self._is_entered else get_ident()
        self._counts = Counts.make(self._stacks.is_users, not self._is_entered)
        self._counts.is_whole = not self._is_entered
        self._snapshots: Snapshots | None = None
        self._threads: dict[int, _Thread] = {}
        self._names: set[str] = set()
        self._time: dict[tuple[Stack, bool, str], float] = {}
        self._lines: dict[int, _Line] = {}
        self._samples, self._turns, self._cost, self._last = 0, 0, 0.0, monotonic()
        self._began, self._progress = self._last, 0.0
        self._has_paused = False
        self._is_blind, self._unseen = False, 0.0
        """Whether this sample came so late that it says nothing of the time before it."""
        for ident in _frames():
            with contextlib.suppress(OSError):
                self._thread(ident, is_new=False)

    def start(self) -> None:
        self._counts.turn()

    def stop(self) -> None:
        self._counts.stop()

    def run(self, seconds: float, lock: Any, turns: Turns) -> None:
        """Samples for a while. Always on the same thread."""
        if not self._turns:
            self._snapshots = Snapshots.make(turns.gil)
        end, began = monotonic() + seconds, self._began
        while monotonic() < end:
            self._turns += 1
            # Uneven pauses keep the samples out of step with a program that has a rhythm.
            # On a busy machine the program gets only part of the time, and so must we.
            slowness = min(max((monotonic() - began) / (self._progress + _INTERVAL), 1), _MAX_SLOWNESS)
            affordable = self._cost * slowness / _OWN_SHARE if self._turns > _FIRST_TURNS else 0
            before, pause = thread_time(), max(_INTERVAL, affordable) * (0.5 + self._turns * _GOLDEN % 1)
            pause, is_sure = min(pause, 0.5), turns.is_sure
            if self._snapshots:
                self._snapshots.hurry(is_sure)
            turns.sleep(pause, self._snapshots.sleep if self._snapshots else sleep)
            if subinterpreters.exist():
                self._unseen, self._last = self._unseen + monotonic() - self._last, monotonic()
                self._has_paused = True
                continue
            with lock:
                is_late = monotonic() - self._last > pause + _LONG_SECONDS
                self._is_blind = is_late and not (FREE_THREADED or (is_sure and turns.is_sure))
                self._is_blind, self._has_paused = self._is_blind or self._has_paused, False
                self._sample()
                self._counts.turn()
                if not is_late:
                    self._cost += (min(thread_time() - before, _MAX_COST) - self._cost) / 16

    def _thread(self, ident: int, is_new: bool = True) -> _Thread:
        thread = self._threads.get(ident) or self._threads.setdefault(ident, _Thread(ident, is_new))
        if not thread.name or thread.name == "thread":
            own = getattr(sys.modules.get("threading"), "_active", {}).get(ident)
            name = "MainThread" if ident == self._main else str(getattr(own, "_name", "thread"))
            thread.name = name if len(self._names) < _MAX_NAMES else "other threads"
            self._names.add(thread.name)
        return thread

    def _sample(self) -> None:
        now, tops = monotonic(), _frames()
        turn, self._last = now - self._last, now
        self._unseen += turn * self._is_blind
        self._stacks.trim()
        snapshot = self._snapshots.taken(self._stacks.codes) if self._snapshots else None
        del tops[get_ident()]
        ended = self._threads.keys() - tops.keys()
        for ident, top in tops.items():
            try:
                self._sample_thread(ident, top, snapshot, turn)
            except OSError:  # Another thread may have its number now.
                ended.add(ident)
        for ident in ended:
            if (thread := self._threads.pop(ident, None)) and thread.clock.is_own:
                self._charge(thread.computed, False, thread, thread.clock.take_computed())

    def _sample_thread(self, ident: int, top: FrameType, snapshot: Snapshot | None, turn: float) -> None:
        thread = self._thread(ident)
        clock = thread.clock
        used = clock.advance()
        if self._is_blind:  # Or a later sample would be charged with this time.
            clock.take_computed()
            clock.take_waited(self._last, turn)
            return None
        # It may have moved between our reading its frames and its clock, so its stack is read once more.
        was_still, thread.is_still = thread.is_still, not used
        if was_still and not used and thread.state == WAITING:
            return self._charge_waits(thread, clock.take_waited(self._last, turn, has_run=False))
        live = list(frames.callers(top))
        if snapshot and snapshot.thread == ident:
            thread.state = COMPUTING
            if snapshot.frames and snapshot.frames[0].code.co_filename == counts.__file__:
                clock.take_computed()  # That time is ours.
                return None
            thread.computed, seen = self._stacks.running(live, snapshot)
        else:
            thread.state = clock.state(self._snapshots.gil if self._snapshots else None, used / turn)
            if FREE_THREADED:  # With no GIL to watch, only its clock tells, and the machine may be busy.
                thread.state = COMPUTING if used > turn * _BUSY_SHARE else WAITING
            is_contended = self._turns - thread.queued < _CONTENDED_TURNS
            if thread.state == QUEUING and snapshot:
                thread.queued = self._turns
            elif thread.state == QUEUING and not is_contended:
                thread.state = COMPUTING  # The GIL was free until we took it.
            elif thread.state == COMPUTING and is_contended:
                thread.state = QUEUING  # It wakes now and then to ask for the GIL.
            if not clock.is_own:
                stack = self._stacks.standing(live)
                is_idle = len(self._threads) > 1 and thread.waits == [stack] and ident != self._main
                thread.state, thread.waits = WAITING if is_idle else thread.state, [stack]
            if thread.state == WAITING:
                return self._sample_waiting(ident, thread, live, clock.take_waited(self._last, turn))
            if thread.state != COMPUTING:
                clock.take_waited(self._last, turn)  # Its wait for the GIL is another thread's computing.
                return None
            thread.computed, seen = self._stacks.standing(live), []
        seconds = clock.take_computed()
        self._charge(thread.computed, False, thread, seconds)
        self._observe(thread.computed, live, seconds, seen)
        if turn - used > _LONG_SECONDS:  # Native code can also wait with the GIL in hand.
            waited = min(clock.take_waited(self._last, turn), turn - used)
            self._charge(thread.computed, True, thread, waited if waited > _LONG_SECONDS else 0)
        return None

    def _sample_waiting(self, ident: int, thread: _Thread, live: list[FrameType], seconds: float) -> None:
        stack = self._stacks.standing(live)
        try:
            awaits = self._stacks.awaiting(ident, live)
        except (AttributeError, RuntimeError):  # Some other kind of task.
            awaits = []
        # The frames inside the loop would make the awaits look like the selector's callees.
        loop = self._stacks.standing(live[1:]) if awaits else ()
        thread.waits = [loop + each for each, _ in awaits] or [stack]
        if not thread.clock.is_own:
            thread.clock.take_computed()
        self._charge_waits(thread, seconds)
        for each, chain in awaits or [(stack, live)]:
            self._observe(each, chain, max(seconds / len(thread.waits), 0.001), [])

    def _charge_waits(self, thread: _Thread, seconds: float) -> None:
        for stack in thread.waits:
            self._charge(stack, True, thread, seconds / len(thread.waits))

    def _charge(self, stack: Stack, is_waiting: bool, thread: _Thread, seconds: float) -> None:
        if not stack or seconds <= 0 or self._is_blind:
            return
        if not is_waiting or stack in thread.waits[:1]:
            # One long call, which kept us from sampling, is as sure as the samples that it stands for.
            self._samples += int(seconds / _INTERVAL) if seconds > _LONG_SECONDS else 1
        if len(self._time) >= _MAX_STACKS and (stack, is_waiting, thread.name) not in self._time:
            own = [each for each in stack if each in self._stacks.users][-_KEPT_FRAMES:]
            is_full = len(self._time) >= 2 * _MAX_STACKS
            stack = tuple((own or stack)[-1:] if is_full else dict.fromkeys([*own, stack[-1]]))
        key, self._progress = (stack, is_waiting, thread.name), self._progress + seconds
        self._time[key] = self._time.get(key, 0.0) + seconds

    def _observe(self, stack: Stack, live: list[FrameType], seconds: float, seen: list[Position]) -> None:
        """Looks at the user's innermost line, and at a package's, since that may be ranked as the user's."""
        for kind in (self._stacks.users, self._stacks.installed):
            site = next((each for each in reversed(stack) if each in kind), None)
            if site is not None:
                self._observe_site(site, live, seconds, seen)

    def _observe_site(self, site: int, live: list[FrameType], seconds: float, seen: list[Position]) -> None:
        """Reads a line's values, ever more seldom."""
        if site not in self._lines and len(self._lines) < _MAX_LINES:
            for code, offset in [*(each[1:] for each in seen), *((f.f_code, f.f_lasti) for f in live)]:
                if self._stacks.number(code, offset) == site:
                    self._lines[site] = _Line(code, self._stacks.line(code, offset))
                    break
        if line := self._lines.get(site):
            line.seconds += seconds
            frame = next((each for each in live if each.f_code is line.code), None)
            if line.seconds >= _COUNTED_SECONDS:
                self._counts.include(line.code)
            is_new_wait = line.chains is None and not seen and site in self._stacks.users
            if frame and (line.seconds >= line.due or is_new_wait):
                line.due = line.seconds * 1.1 + 0.02
                if line.chains is None:
                    line.chains = values.chains_at(line.code, line.number)
                line.values = values.read(line.chains, frame) or line.values

    def report(self) -> dict[str, Any]:
        lines = sorted(self._lines.values(), key=lambda each: -each.seconds)[:_REPORTED_LINES]
        notes = []
        if self._turns and not self._snapshots:
            notes.append(
                "Python was sampled only at calls and loop ends, so a slow operator may show on a later line."
            )
        if FREE_THREADED:
            notes.append("On a free-threaded Python, computing and waiting are told apart only roughly.")
        if self._counts.misses_starts:
            notes.append("Counts miss the first few milliseconds of each new thread.")
        return {
            "samples": self._samples,
            "sites": list(self._stacks.sites),
            "time": [(stack, round(seconds, 6), *rest) for (stack, *rest), seconds in self._time.items()],
            "observed": [
                (e.code.co_filename, e.number, {**self._counts.at(e.code, e.number), "values": e.values})
                for e in reversed(lines)
            ],
            "threads": [
                (ident, e.clock.native_id, e.name, e.clock.charged) for ident, e in self._threads.items()
            ],
            "notes": notes,
            "unsampled": self._unseen,
        }


def _frames() -> dict[int, FrameType]:
    """Before 3.12, a collection that began within this call could deadlock."""
    if sys.version_info >= (3, 12) or not gc.isenabled():
        return _current_frames()
    gc.disable()
    try:
        return _current_frames()
    finally:
        gc.enable()
