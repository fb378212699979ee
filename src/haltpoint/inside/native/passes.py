"""Records the passes of a traced line inside the engine, as the rows that `evidence/debugged` reads.

A pass that needs more than that is left unrecorded and stops the program, so that the server reads it.
"""

from __future__ import annotations

import json
import os
from typing import Any

from .calls import offer

COUNTED_PASSES = 200
"""After this many that a filter has turned away, the debugger is left to apply it, which is faster."""

engine: Any = None
"""The module that knows the debugger: `gdb_passes` or `lldb_passes`."""


class Site:
    has_failed = False

    def __init__(
        self, number: int, file: str, when: str | None, expect: str | None, codes: list[str]
    ) -> None:
        self.number, self.when, self.expect, self.codes = number, when, expect, codes
        self.turned_away = 0
        self._file = os.open(file, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))

    def stops(self, frame: Any) -> bool:
        try:
            row: list[Any] = [not self.when or engine.holds(self.when, frame)]
            if row[0]:
                row.append(not self.expect or engine.holds(self.expect, frame))
                row += [engine.show(code, frame) for code in self.codes]
        except Exception:
            return True
        if row[0] and not row[1] and not Site.has_failed:
            Site.has_failed = True
            return True
        self.turned_away += not row[0]
        self.write(*row)
        return False

    def write(self, *row: Any) -> None:
        os.write(self._file, json.dumps([self.number, *row]).encode() + b"\n")


@offer
def record_passes(
    number: int, file: str, when: str | None, expect: str | None, shown: list[list[Any]]
) -> bool:
    """Takes over the breakpoint of this stop, if each expression's type and text come out as in `shown`."""
    frame = engine.frame()
    if any(seen and engine.show(code, frame) != seen for code, seen in shown):
        return False
    engine.take_over(Site(number, file, when, expect, [code for code, _ in shown]))
    return True
