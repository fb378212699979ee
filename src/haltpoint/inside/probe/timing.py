"""How long the slow lines and callees of a followed call took."""

from __future__ import annotations

from typing import Any

SLOW_SECONDS = 0.1
LEAST_PASS_SECONDS = 0.002
"""A shorter pass is mostly the cost of following it."""
_MAX_LINES = 3


def note_time(call: Any, seconds: float) -> None:
    """Gives a callee its `seconds`, if it was slow."""
    if seconds >= SLOW_SECONDS:
        call["seconds"] = round(seconds, 2)


class LineTimes:
    """Totals over all rounds of a loop, also those that are folded."""

    def __init__(self) -> None:
        self._totals: dict[int, tuple[float, int]] = {}

    def add(self, line: int, seconds: float) -> None:
        if seconds >= LEAST_PASS_SECONDS:
            total, passes = self._totals.get(line, (0.0, 0))
            self._totals[line] = (total + seconds, passes + 1)

    def slowest(self) -> list[dict[str, Any]]:
        ranked = sorted(self._totals.items(), key=lambda each: each[1], reverse=True)[:_MAX_LINES]
        return [
            {"line": line, "seconds": round(seconds, 2), "passes": passes}
            for line, (seconds, passes) in ranked
            if seconds >= SLOW_SECONDS
        ]
