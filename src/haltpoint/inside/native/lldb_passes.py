"""Recording passes in lldb, from a breakpoint's callback."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import lldb

from . import in_lldb, lldb_expressions, passes
from .parsing import Unsupported

passes.engine = in_lldb.import_as("haltpoint_passes", __name__)
_lines: dict[int, passes.TracedLine] = {}
_OPERAND = r"(?:[A-Za-z_]\w*|0|[1-9]\d{0,8}|\d{1,6}\.(?:0|5|25|75))"
_COMPARISON = rf"\s*{_OPERAND}\s*(?:[<>]=?|[=!]=)\s*{_OPERAND}\s*"
_COMPARISONS = re.compile(rf"{_COMPARISON}(?:(?:&&|\|\|){_COMPARISON})*")


def _is_comparison(code: str, frame: Any) -> bool:
    """Whether our evaluator gives what lldb's would, whose compiler takes milliseconds each time."""
    is_rust = frame.GetCompileUnit().GetLanguage() == lldb.eLanguageTypeRust
    return bool(is_rust and _COMPARISONS.fullmatch(code))


def is_true(code: str, frame: Any) -> bool:
    if _is_comparison(code, frame):
        evaluator = lldb_expressions.evaluator_for(frame)
        with contextlib.suppress(Unsupported):
            return evaluator.truth(evaluator.evaluate(code))
    return lldb_expressions.is_true(code, frame)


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
    when = line.when or ""
    if is_due and not (lldb_expressions.is_for_us(when, frame) or _is_comparison(when, frame)):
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
