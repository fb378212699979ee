"""Sums up any number of one expression's values, in bounded memory."""

from __future__ import annotations

from _thread import RLock
from collections import Counter
from collections.abc import Callable
from itertools import compress
from math import isnan
from operator import ne
from time import monotonic
from typing import Any

from .. import masking, preview
from .captured import (
    LIMIT,
    SCALARS,
    Flat,
    Shown,
    capture,
    capture_cheaply,
    flat_items,
    kind_of,
    size_of,
    text_of,
)

BATCH = 2048
LISTED = 12
_MAX_DISTINCT = 4000
_MAX_TYPES = 12
# Describing a large value takes long. Past this much of the run, only some of them are described.
_FREE_SECONDS, _SHARE = 0.5, 0.2


class Raised(str):
    """What an expression raised, in place of its value."""

    __slots__ = ()


class Skipped(str):
    """The type of a value that there was no time to describe."""

    __slots__ = ()


class Summary:
    """One expression's values. `add` takes a live value, and `append` a captured one or a `Raised`."""

    def __init__(self, name: str, limit: int = LIMIT) -> None:
        self.name, self._limit = name, limit
        self._pending: list[Any] = []
        self.append = self._pending.append
        self.add = self._make_add()
        self._lock = RLock()
        self._began, self._spent = monotonic(), 0.0
        self._count = self._skipped = 0
        self._listed: list[Any] = []
        self._first: tuple[int, Any] | None = None
        self._last: tuple[int, Any] | None = None
        self._range: list[Any] = []
        self._sizes: list[int] = []
        self._counts: dict[type, Counter[Any]] = {}
        self._exact = True
        self._kinds: dict[str, list[int]] = {}
        """For each type, NaN and error: how many, and the first hit."""
        self._error = ""

    def _make_add(self) -> Callable[[Any], None]:
        append, capture_slowly = self.append, self._capture_if_time
        max_items = flat_items(self._limit)

        def add(value: Any) -> None:
            kind = type(value)
            if kind is int or kind is float:
                append(value)
            else:
                captured = capture_cheaply(value, max_items)
                append(capture_slowly(value) if captured is NotImplemented else captured)

        return add

    def _capture_if_time(self, value: Any) -> object:
        now = monotonic()
        if self._spent > _FREE_SECONDS + _SHARE * (now - self._began):
            return Skipped(type(value).__name__)
        captured = capture(value, self.name, self._limit)
        self._spent += monotonic() - now
        return captured

    def digest(self) -> None:
        """Counts the values added so far, and drops them. Call it at least once in every BATCH values."""
        with self._lock:
            batch = self._pending[:]
            del self._pending[: len(batch)]
            if not batch:
                return
            self._listed += batch[: LISTED + 1 - len(self._listed)]
            types = set(map(type, batch))
            if len(types) == 1 and SCALARS.issuperset(types):
                self._count_run(batch, self._count + 1, self._count + len(batch), kind_of(batch[0]))
            else:
                self._count_mixed(batch)
            self._count += len(batch)

    def _count_mixed(self, batch: list[Any]) -> None:
        """Counts a batch of several types, one run of the same type at a time."""
        kinds = [kind_of(each) if type(each) in (Flat, Shown) else type(each) for each in batch]
        starts = [0, *(index for index, differs in enumerate(map(ne, kinds, kinds[1:]), 1) if differs)]
        for start, end in zip(starts, [*starts[1:], len(batch)]):
            hit, run = self._count + start + 1, batch[start:end]
            if kinds[start] is Raised:
                self._count_kind("error", len(run), hit)
                self._error = self._error or str(run[0])
            elif kinds[start] is Skipped:
                self._skipped += len(run)
                for kind, count in Counter(run).items():
                    self._count_kind(str(kind), count, hit + run.index(kind))
            else:
                self._count_run(run, hit, hit + len(run) - 1, kind_of(run[0]))

    def _count_run(self, run: list[Any], first_hit: int, last_hit: int, kind: str) -> None:
        self._count_kind(kind, len(run), first_hit)
        self._first, self._last = self._first or (first_hit, run[0]), (last_hit, run[-1])
        if type(run[0]) is float and isnan(sum(run)) and any(map(ne, run, run)):
            self._count_kind("nan", sum(map(ne, run, run)), first_hit + list(map(ne, run, run)).index(True))
            run = [each for each in run if each == each]
        if run and type(run[0]) in (int, float):
            self._range = [min([*self._range, min(run)]), max([*self._range, max(run)])]
        elif run and size_of(run[0]) is not None:
            sizes = [*self._sizes, *(size_of(each) or 0 for each in run)]
            self._sizes = [min(sizes), max(sizes)]
        if run and type(run[0]) is str and preview.redact and masking.may_hold_secret(self.name):
            masking.mask_data(list(set(run)), self.name)  # Another expression may show any of them.
        if run:
            counts = self._counts.setdefault(type(run[0]), Counter())  # 1, 1.0 and True are equal
            counts.update(run)
            if len(counts) > _MAX_DISTINCT:
                self._exact = False
                repeated = Counter(dict(compress(counts.items(), map((1).__lt__, counts.values()))))
                self._counts[type(run[0])] = Counter(dict(repeated.most_common()[: _MAX_DISTINCT // 4]))

    def _count_kind(self, kind: str, count: int, hit: int) -> None:
        if len(self._kinds) >= _MAX_TYPES and kind not in (*self._kinds, "error", "nan", "NoneType"):
            kind = "others"
        self._kinds.setdefault(kind, [0, hit])[0] += count

    def report(self) -> dict[str, Any]:
        """The summary as JSON data. Hits count from 1."""
        with self._lock:
            self.digest()
            kinds: dict[str, Any] = {
                kind: {"count": count, "first_hit": hit} for kind, (count, hit) in self._kinds.items()
            }
            errors, nan = kinds.pop("error", None), kinds.pop("nan", None)
            # Given a number, `most_common` would import heapq into the running program.
            counted = [pair for counts in self._counts.values() for pair in counts.most_common()[:LISTED]]
            counted.sort(key=lambda pair: -pair[1])
            is_exact = self._exact and not self._skipped
            report = {
                "name": self.name,
                "count": self._count,
                "first": self._first and self._text(self._first[1]),
                "last": self._last and self._text(self._last[1]),
                "last_hit": self._last[0] if self._last and self._skipped else None,
                "all": [self._text(each) for each in self._listed] if self._count <= LISTED else None,
                "min": self._text(self._range[0]) if self._range else None,
                "max": self._text(self._range[1]) if self._range else None,
                "sizes": self._sizes or None,
                "distinct": sum(map(len, self._counts.values())) if is_exact else None,
                "commonest": [{"value": self._text(key), "count": count} for key, count in counted[:LISTED]],
                "types": [{"name": kind, **facts} for kind, facts in kinds.items()],
                "nan": nan,
                "errors": errors and {**errors, "message": self._error},
                "undescribed": self._skipped or None,
            }
        return {key: value for key, value in report.items() if value is not None}

    def _text(self, captured: Any) -> str:
        return (
            f"<{captured}>"
            if type(captured) in (Raised, Skipped)
            else text_of(captured, self.name, self._limit)
        )
