"""Recording passes in gdb, from a breakpoint's condition."""

from __future__ import annotations

import sys
from typing import Any

import gdb
from gdb.dap import evaluate, varref

from . import gdb_expressions, in_gdb, line_parts, passes

passes.engine = sys.modules[__name__]
current_frame = gdb.selected_frame
_lines: list[passes.TracedLine] = []
_in_parts: set[int] = set()
"""The indexes of the lines whose breakpoints have several locations."""


def is_true(code: str, frame: Any) -> bool:
    with gdb.with_parameter("may-call-functions", False):  # An overloaded operator is a call.
        return gdb_expressions.is_true(code)


def show(code: str, frame: Any) -> list[str]:
    """The type and text of a value, as gdb's DAP gives them."""
    with gdb.with_parameter("may-call-functions", False):
        value = gdb_expressions.value_of(code)
    if isinstance(value, list):
        return value
    kept = len(varref.all_variables)
    try:
        shown = evaluate.EvaluateResult(value).to_object()
    finally:
        del varref.all_variables[kept:]
    return [shown.get("type") or "", shown["result"]]


def _is_later_part(index: int) -> bool:
    if index not in _in_parts:
        return False
    frame = gdb.selected_frame()
    # A frame's text is its id, which tells inlined calls apart too.
    return line_parts.is_later_part((index, gdb.selected_thread().global_num, str(frame)), frame.pc())


class _Pass(gdb.Function):  # type: ignore[misc]
    def invoke(self, index: Any) -> bool:
        return not _is_later_part(int(index)) and _lines[int(index)].should_stop(None)


_Pass("_haltpoint_pass")


def record_at_this_breakpoint(line: passes.TracedLine) -> list[int]:
    number = int(in_gdb.last_stop["bkptno"])
    point = next(each for each in gdb.breakpoints() if each.number == number)
    point.condition = f"$_haltpoint_pass({len(_lines)})"
    _lines.append(line)
    if len(point.locations) < 2:
        return []
    _in_parts.add(len(_lines) - 1)
    _is_later_part(len(_lines) - 1)
    return [number]
