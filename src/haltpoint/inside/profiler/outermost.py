"""Watches the main thread: skips libraries' imports, and measures the outermost function before it ends."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from ..frames import callers
from . import chains, endings, stillness
from .census import Census
from .heap import Heap

_MIDWAY_SECONDS, _NOTABLE_BYTES = 0.3, 128 << 10
_RUNNER_SETUP, _LOOP = ("_prepareconfig", "pytest_collection"), "run_until_complete"


class _Function:
    """The user's outermost running function, whose variables are freed only as the program unwinds."""

    def __init__(self, frame: FrameType, started: float, level: int) -> None:
        self.key, self.name = _key(frame), frame.f_code.co_name
        self.started, self.level = started, level
        self.is_entry = self.name in ("main", _LOOP) or self.name.startswith("test")
        self.is_watched = False


class _Look(NamedTuple):
    census: Census
    function: _Function
    level: int


class Outermost:
    def __init__(self, heap: Heap, thread: int) -> None:
        self._heap, self._thread = heap, thread
        self._function: _Function | None = None
        self._look: _Look | None = None
        self._midway = stillness.OnMainThread(self._search_midway)

    def _frames(self) -> Iterator[FrameType]:
        yield from callers(sys._current_frames().get(self._thread))

    def follow(self) -> None:
        heap, (skipped, frame) = self._heap, self._find()
        if skipped is None:
            heap.end_skipping()
        elif heap.tracer.can_pause and not heap.is_skipping and skipped.f_trace is None:
            heap.begin_skipping()
            endings.Ending(skipped, self._after_skipped)
        if frame is None:
            self._function = None
        elif self._function is None or self._function.key != _key(frame):
            function = self._function = _Function(frame, heap.now(), heap.level)
            if endings.shows_last_variables(frame) and frame.f_trace is None and function.name != _LOOP:
                function.is_watched = True
                endings.Ending(frame, lambda _, variables: self._before_return(function, variables))

    def _find(self) -> tuple[FrameType | None, FrameType | None]:
        """A library's import or a test runner's setup, and the outermost function."""
        skipped = outermost = None
        is_beneath = True
        for frame in self._frames():
            name, file = frame.f_code.co_name, frame.f_code.co_filename
            if self._heap.is_own(file):
                is_beneath = False
                outermost = frame if frame.f_code.co_flags & 1 and name[0] != "<" else outermost
            elif name == _LOOP:
                outermost = frame
            elif (name == "<module>" and is_beneath and _is_imported(frame)) or (
                name in _RUNNER_SETUP and "_pytest" in file
            ):
                skipped = frame
        return skipped, outermost

    def _after_skipped(self, *_: object) -> None:
        if not self._heap.is_over:
            with self._heap.lock:
                self._heap.end_skipping()
                self._heap.resume()

    def _is_worth_a_look(self, function: _Function, factor: float) -> bool:
        now = self._heap.now()
        is_whole_run = now > 0.5 and function.started < now * 0.2
        best = self._look.level if self._look else 0
        has_grown = self._heap.level > max(best * factor, function.level + _NOTABLE_BYTES)
        return (function.is_entry or is_whole_run) and has_grown

    def _before_return(self, function: _Function, variables: endings.Variables | None) -> None:
        heap = self._heap
        if not heap.is_over and variables is not None:
            with heap.lock:
                self._function = None
                heap.measure_level()
                if heap.is_measured and self._is_worth_a_look(function, 1.5):
                    roots = chains.local_roots(function.name, variables)
                    self._look = _Look(heap.explain(roots), function, heap.level)

    def look_midway(self) -> None:
        """Where a function's end cannot be caught, its variables are searched as they grow."""
        function, look = self._function, self._look
        if function is None or function.is_watched:
            return
        if look and look.function is function and self._heap.level < look.level / 2:
            self._look = None
        elif self._is_worth_a_look(function, 1.6):
            self._midway.ask()

    def _search_midway(self) -> None:
        with self._heap.lock:
            function = self._function
            if self._heap.is_over or function is None or not self._is_running(function):
                return
            census = self._heap.explain([], _MIDWAY_SECONDS)
            chain = next((census.chains[each] for each in census.amounts if each in census.chains), "")
            holder = re.search(r"\(local of (\S+)\)", chain)
            if holder and holder[1] not in (function.name, "main"):
                census = census._replace(total=0, unexplained=0)  # An inner function's, which frees it.
            self._look = _Look(census, function, self._heap.level)

    def _is_running(self, function: _Function) -> bool:
        return any(_key(frame) == function.key for frame in self._frames())

    def forget(self) -> None:
        self._look = None

    def before_unwinding(self, last: Census) -> tuple[Census, str] | None:
        """The earlier census and a note, if most of what grew went with the function's variables."""
        if self._look is None:
            return None
        census, function, _ = self._look
        is_late = function.is_entry or census.seconds > last.seconds * 0.5
        has_ended = self._function is not function or not self._is_running(function)
        if not (is_late and has_ended and census.grown > last.grown * 1.5):
            return None
        name = "the event loop" if function.name == _LOOP else f"{function.name}()"
        when = "just" if function.is_watched else f"at {census.seconds:.1f} s,"
        return census, f"Measured {when} before {name} ended; it was freed afterwards."


def _key(frame: FrameType) -> tuple[int, int]:
    return id(frame), id(frame.f_code)


def _is_imported(module: FrameType) -> bool:
    return module.f_back is not None and module.f_back.f_code.co_filename.startswith("<frozen importlib")
