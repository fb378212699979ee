"""Recording passes in lldb, from a breakpoint's callback."""

from __future__ import annotations

import contextlib
import functools
import re
from typing import Any

import lldb

from . import in_lldb, lldb_callbacks, lldb_expressions, passes
from .parsing import Unsupported

passes.engine = in_lldb.import_as("haltpoint_passes", __name__)
_lines: dict[int, passes.TracedLine] = {}
_numbers: dict[str, str] = {}
"""Names, each with a type whose values read the same without formatters."""
_NUMBER = re.compile(r"-?\d[\d.eE+-]*|true|false")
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
    if code in _numbers and (shown := _show_number(code, frame)) and shown[0] == _numbers[code]:
        return shown
    value = lldb_expressions.value_of(code, frame)
    return value if isinstance(value, list) else in_lldb.describe_value(value)


def _show_number(name: str, frame: Any) -> list[str] | None:
    """A variable's type and text without its formatters, which are scripts."""
    value = frame.FindVariable(name).GetNonSyntheticValue()
    text = value.GetValue()
    return [value.GetDisplayTypeName(), text] if text and _NUMBER.fullmatch(text) else None


def _should_stop(point: Any, number: int, frame: Any) -> bool:
    if lldb_expressions.is_later_part(number, frame):
        return False
    line = _lines[number]
    stops = line.should_stop(frame)
    is_due = line.filtered_out == passes.COUNTED_PASSES and not point.GetCondition()
    when = line.when or ""
    if is_due and not (lldb_expressions.is_for_us(when, frame) or _is_comparison(when, frame)):
        point.SetCondition(line.when)  # lldb compiles a condition only once.
        line.write(None)
    return stops


def on_pass(frame: Any, location: Any, names: Any) -> bool:
    point = location.GetBreakpoint()
    return _should_stop(point, point.GetID(), frame)


def record_at_this_breakpoint(line: passes.TracedLine) -> list[int]:
    frame = current_frame()
    thread = frame.GetThread()
    point = thread.GetProcess().GetTarget().FindBreakpointByID(thread.GetStopReasonDataAtIndex(0))
    if thread.GetStopReason() != lldb.eStopReasonBreakpoint or not point.IsValid():
        raise LookupError("the thread is at no breakpoint")
    number = point.GetID()
    _lines[number] = line
    joined = lldb_expressions.join_parts([number], [])
    lldb_expressions.is_later_part(number, frame)
    found = {code: _show_number(code, frame) for code in line.codes if code.isidentifier()}
    numbers = {code: shown[0] for code, shown in found.items() if shown and shown == show(code, frame)}
    _numbers.update(numbers)
    # Outside a script callback, each call of a formatter would pay what that saves.
    needs_formatters = not numbers.keys() >= set(line.codes)
    if needs_formatters or not lldb_callbacks.set_callback(
        point, functools.partial(_should_stop, point, number)
    ):
        point.SetScriptCallbackFunction("haltpoint_passes.on_pass")
    return joined
