"""Arrays, tensors and tables in a recording: each is an object that holds its summary and a checksum."""

from __future__ import annotations

from time import perf_counter
from typing import Any

from .. import bulk, preview

KEYS = ("(summary)", "(checksum)")
_CHARS, _MAX_KNOWN = 300, 256
# Each is hashed at every moment. After this much of that, those that are slow to hash are given up.
_FREE_SECONDS, _SLOW_SECONDS, _SLOW_IN_A_ROW = 3.0, 0.0005, 5
_GIVEN_UP = ("<not recorded from here: too large to check at every line>", 0)


class Summaries:
    def __init__(self) -> None:
        self._known: dict[int, tuple[int | None, tuple[str, int]]] = {}
        self._slow: dict[int, int] = {}
        self._spent = 0.0

    def of(self, value: Any, name: str) -> tuple[str, int]:
        """The values for `KEYS`: the same tuple for as long as the contents are the same."""
        key, began = id(value), perf_counter()
        if self._spent > _FREE_SECONDS and self._slow.get(key, 0) >= _SLOW_IN_A_ROW:
            return _GIVEN_UP
        digest = bulk.digest(value)
        seconds = perf_counter() - began
        if len(self._known) > _MAX_KNOWN:
            self._slow.pop(oldest := next(iter(self._known)), None)
            del self._known[oldest]
        known = self._known.get(key)
        if known is None or known[0] != digest:
            summary = preview.preview(value, _CHARS, name)
            known = self._known[key] = digest, (summary, (digest or 0) & 0xFFFFFFFF)
        self._slow[key] = self._slow.get(key, 0) + 1 if seconds > _SLOW_SECONDS else 0
        self._spent += perf_counter() - began
        return known[1]


summaries = Summaries()
