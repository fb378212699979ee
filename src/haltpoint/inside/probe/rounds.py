"""The steps of one call, with each loop folded as it runs, so that memory stays bounded.

A loop that fits is shown whole. Any other keeps its first round, its last,
and the first round of each other path through its body.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Union

Step = dict[str, Any]
"""A step of the JSON report. It has a `line`, and its maker may add to it until the next step comes."""
_Item = Union[Step, "_Loop"]

_MAX_PATHS = 4
_MAX_ITEMS = 3000
_FITTING_STEPS = 60
_SHORT_LOOPS = (_FITTING_STEPS, 30, 16, 8)
"""Loops of up to this many steps are whole: the first number with which the call fits, or else the last."""


class _Loop:
    def __init__(self, first_line: int, start: int, end: int, steps_before: int) -> None:
        self.first_line, self.start, self.end = first_line, start, end
        self.rounds = self.steps = 0
        self._steps_before = steps_before
        self.every: list[tuple[int, list[_Item]]] = []
        """All the rounds that have ended, while they may fit."""
        self.paths: dict[object, None] = {}
        self.kept: list[tuple[int, list[_Item]]] = []
        self.latest: tuple[int, list[_Item]] | None = None
        self.items: list[_Item] = []

    def end_round(self, steps_so_far: int) -> None:
        self.rounds += 1
        self.steps = steps_so_far - self._steps_before
        path = tuple(
            frozenset(item.path()) if isinstance(item, _Loop) else (item["line"], "raised" in item)
            for item in self.items
        )
        self.latest = (self.rounds, self.items)
        self.every = [*self.every, self.latest] if self.steps <= _FITTING_STEPS else []
        if path not in self.paths and len(self.paths) <= _MAX_PATHS:
            self.paths[path] = None
            self.kept.append(self.latest)
        self.items = []

    def path(self) -> Iterator[object]:
        """The lines that have run in the loop. Some may come more than once."""
        for items in (*(items for _, items in self.kept), self.items):
            for item in items:
                yield from item.path() if isinstance(item, _Loop) else (item["line"],)

    def flatten(self, short: int) -> Iterator[Step]:
        # To fold a single round would save next to nothing.
        is_whole = self.every and (self.steps <= short or self.rounds <= len(self.kept) + 2)
        rounds = list(self.every if is_whole else self.kept)
        # The last visit to the loop's head, which ends it, is no round.
        only_tests = len(self.items) == 1 and self.start == self.first_line and self.rounds > 0
        if self.latest and self.latest is not rounds[-1] and (only_tests or self.rounds == rounds[-1][0] + 1):
            rounds.append(self.latest)
        if not only_tests:
            rounds.append((self.rounds + 1, self.items))
        shown = 0
        for number, items in rounds:
            if number > shown + 1:
                yield {"line": self.start, "folded_rounds": [shown + 1, number - 1]}
            for index, step in enumerate(_flatten(items, short)):
                yield {**step, "round": number} if index == 0 and len(rounds) > 1 else step
            shown = number


class Rounds:
    """Collects a call's steps, and folds the rounds of its loops."""

    def __init__(self, loops: Mapping[int, int]) -> None:
        """`loops` gives the last line of each loop, by its first."""
        self._loops = sorted(loops.items())
        self._items: list[_Item] = []
        self._open: list[_Loop] = []
        self.count = 0

    def add(self, step: Step) -> None:
        self.count += 1
        line, loops = step["line"], self._open
        while loops and not loops[-1].start <= line <= loops[-1].end:
            loops.pop()
        if loops and line == loops[-1].first_line:
            loops[-1].end_round(self.count)
        for start, end in self._loops:
            if start <= line <= end and (not loops or start > loops[-1].start):
                self._append(_Loop(line, start, end, self.count))
        self._append(step)

    def _append(self, item: _Item) -> None:
        items = self._open[-1].items if self._open else self._items
        if len(items) >= _MAX_ITEMS:  # a loop that `loops` does not know of
            middle = _MAX_ITEMS // 2
            gap = items[middle]
            if isinstance(gap, _Loop):
                gap = {"line": gap.start}
            items[middle : middle + 2] = [{"line": gap["line"], "left_out": gap.get("left_out", 1) + 1}]
        items.append(item)
        if isinstance(item, _Loop):
            self._open.append(item)

    def steps(self) -> list[Step]:
        """The steps to show. A fold has `folded_rounds`, and the first step of a round has `round`."""
        for short in _SHORT_LOOPS:
            steps = list(_flatten(self._items, short))
            if len(steps) <= _FITTING_STEPS:
                break
        return steps


def _flatten(items: list[_Item], short: int) -> Iterator[Step]:
    for item in list(items):
        yield from item.flatten(short) if isinstance(item, _Loop) else (item,)
