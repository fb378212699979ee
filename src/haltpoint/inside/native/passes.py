"""Records the passes of a traced line inside the engine, as the rows that `evidence/debugged` reads.

A pass that needs more than that is left unrecorded and stops the program, so that the server reads it.
"""

from __future__ import annotations

import json
import os
from typing import Any

from .calls import offer

COUNTED_PASSES = 200
"""After `when` has been false this often, it becomes the debugger's own condition, which is faster."""

engine: Any = None
"""The module that knows the debugger: `gdb_passes` or `lldb_passes`."""


class TracedLine:
    expect_has_failed = False
    """Only the first failure on any line stops the program."""

    def __init__(
        self, number: int, file: str, when: str | None, expect: str | None, codes: list[str]
    ) -> None:
        self.number, self.when, self.expect, self.codes = number, when, expect, codes
        self.filtered_out = 0
        self._file = os.open(file, os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0))

    def should_stop(self, frame: Any) -> bool:
        """Records one pass, unless the server must read it."""
        try:
            row: list[Any] = [not self.when or engine.is_true(self.when, frame)]
            if row[0]:
                row.append(not self.expect or engine.is_true(self.expect, frame))
                row += [engine.show(code, frame) for code in self.codes]
        except Exception:
            return True
        if row[0] and not row[1] and not TracedLine.expect_has_failed:
            TracedLine.expect_has_failed = True
            return True
        self.filtered_out += not row[0]
        self.write(*row)
        return False

    def write(self, *row: Any) -> None:
        os.write(self._file, json.dumps([self.number, *row]).encode() + b"\n")


@offer
def record_passes(
    number: int, file: str, when: str | None, expect: str | None, shown: list[list[Any]]
) -> list[int]:
    """Records further passes of this stop's breakpoint, unless a value would differ from `shown`.

    Gives the breakpoint's number if it has several locations, and now stops at most once for each pass.
    """
    frame = engine.current_frame()
    if any(seen and engine.show(code, frame) != seen for code, seen in shown):
        return []
    line = TracedLine(number, file, when, expect, [code for code, _ in shown])
    return list(engine.record_at_this_breakpoint(line))
