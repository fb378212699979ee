"""Tries small changes to the suspects, each in a confined fork, to see which make the failing test pass."""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Iterator
from typing import Any

from . import changes, confinement, forking
from .changes import Change
from .statements import Statement, source_of
from .suites import Suite

_SLOWER, _LEAST_CPU_SECONDS, _WALL_PER_CPU = 3, 0.1, 5
_CHANGES_PER_STATEMENT = 12
_LATE = "time ran out; allow more timeout_ms"
_PASSED = "the test passed in their fork with nothing changed"
_STOPPED = "their fork may not write files, start processes or use a network, and the test did not end there"


class Experiments:
    def __init__(self, suite: Suite, failing: str, folder: str, deadline: float) -> None:
        self._suite, self._failing, self._folder, self._deadline = suite, failing, folder, deadline
        self._loaded: dict[str, list[Any]] = {}
        self._cpu_seconds: dict[str, float] = {}
        self._controls: dict[str, bool] = {}
        self.runs = self.tried = 0
        self.cures: list[dict[str, Any]] = []
        self.skipped = ""
        """Why there were none."""

    def run(self, suspects: list[dict[str, Any]], passing: dict[str, set[tuple[str, int]]]) -> None:
        """`passing` has the statements that each passing test runs."""
        if not forking.can_fork():
            self.skipped = "they need a fork of a process that has one thread"
            return
        self._loaded = changes.loaded_functions({each["file"] for each in suspects})
        gc.freeze()  # or each fork would copy the memory that its collector visits
        outcomes = self._outcomes([self._failing]) if time.monotonic() < self._deadline else []
        if outcomes != [False]:
            is_late = time.monotonic() >= self._deadline
            self.skipped = _LATE if is_late else _PASSED if outcomes else _STOPPED
            return
        settled: set[int] = set()
        for file, statement, change in _in_turn(suspects):
            if time.monotonic() >= self._deadline:
                break
            if id(statement) in settled:
                continue
            self.tried += 1
            if self._outcomes([self._failing], (change, file, statement)) != [True]:
                continue
            others = [n for n, ran in passing.items() if change.is_repair and (file, statement.first) in ran]
            others = list(filter(self._passes_confined, others))
            outcomes = self._outcomes(others, (change, file, statement)) if others else []
            cure = {"file": file, "line": statement.first, "change": change.text}
            self.cures.append({**cure, "tried": len(outcomes), "broken": outcomes.count(False)})
            if change.is_repair and len(outcomes) == len(others) and all(outcomes):
                settled.add(id(statement))

    def _passes_confined(self, name: str) -> bool:
        if name not in self._controls:
            self._controls[name] = time.monotonic() < self._deadline and self._outcomes([name]) == [True]
        return self._controls[name]

    def _outcomes(self, names: list[str], made: tuple[Change, str, Statement] | None = None) -> list[bool]:
        """Whether each test passes, up to one that is stopped."""
        left = max(self._deadline - time.monotonic(), 0.01)
        usual = sum(self._cpu_seconds.get(each, left) for each in names)
        allowed = _LEAST_CPU_SECONDS + _SLOWER * usual
        self.runs += 1
        folder = os.path.join(self._folder, f"experiment-{self.runs}")

        def work() -> Iterator[tuple[bool, float]]:
            os.mkdir(folder)
            if made:
                changes.apply(*made, self._loaded.get(made[1], []))
            confinement.confine(folder, allowed)
            for name in names:
                yield bool(self._suite.run(name)), time.process_time()

        results = forking.results_of(work, time.monotonic() + min(left + 0.5, allowed * _WALL_PER_CPU))
        if results and not made:
            self._cpu_seconds[names[0]] = results[0][1]
        return [passed for passed, _ in results]


def _in_turn(suspects: list[dict[str, Any]]) -> Iterator[tuple[str, Statement, Change]]:
    """Goes deeper into the likeliest statements as it goes wider, since time may end at any point."""
    planned = []
    for place, suspect in enumerate(suspects):
        statement = source_of(suspect["file"]).at.get(suspect["line"])
        if statement:
            found = changes.changes_of(statement, suspect["passes"], suspect["is_one_way"])
            for depth, change in zip(range(_CHANGES_PER_STATEMENT), found):
                planned.append(((place + 10) * (max(depth, 1) + 1), suspect["file"], statement, change))
    return (each[1:] for each in sorted(planned, key=lambda each: each[0]))
