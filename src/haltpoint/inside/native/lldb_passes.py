"""Recording passes in lldb, from a breakpoint's callback."""

from __future__ import annotations

from typing import Any

import lldb

from . import in_lldb, lldb_expressions, passes

passes.engine = in_lldb.import_as("haltpoint_passes", __name__)
_lines: dict[int, passes.TracedLine] = {}
is_true = lldb_expressions.is_true


def current_frame() -> Any:
    return in_lldb.context.GetFrame()


def show(code: str, frame: Any) -> list[str]:
    value = lldb_expressions.value_of(code, frame)
    return value if isinstance(value, list) else in_lldb.describe_value(value)


def on_pass(frame: Any, location: Any, names: Any) -> bool:
    point = location.GetBreakpoint()
    line = _lines[point.GetID()]
    stops = line.should_stop(frame)
    is_due = line.filtered_out == passes.COUNTED_PASSES and not point.GetCondition()
    if is_due and not lldb_expressions.is_for_us(line.when or "", frame):
        point.SetCondition(line.when)  # lldb compiles a condition only once.
        line.write(None)
    return stops


def record_at_this_breakpoint(line: passes.TracedLine) -> None:
    thread = current_frame().GetThread()
    point = thread.GetProcess().GetTarget().FindBreakpointByID(thread.GetStopReasonDataAtIndex(0))
    if thread.GetStopReason() != lldb.eStopReasonBreakpoint or not point.IsValid():
        raise LookupError("the thread is at no breakpoint")
    _lines[point.GetID()] = line
    point.SetScriptCallbackFunction("haltpoint_passes.on_pass")
