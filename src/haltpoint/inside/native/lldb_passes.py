"""Recording passes in lldb, from a breakpoint's callback."""

from __future__ import annotations

from typing import Any

import lldb

from . import in_lldb, passes

passes.engine = in_lldb.import_as("haltpoint_passes", __name__)
_SUMMARY_CHARS = 32
_lines: dict[int, passes.TracedLine] = {}
_options = lldb.SBExpressionOptions()
_options.SetAllowJIT(False)  # An overloaded operator is a call.
_options.SetSuppressPersistentResult(True)


def current_frame() -> Any:
    return in_lldb.context.GetFrame()


def _value(code: str, frame: Any) -> Any:
    value = frame.GetValueForVariablePath(code, lldb.eDynamicDontRunTarget)
    if not value.IsValid() or value.GetError().Fail():
        value = frame.EvaluateExpression(code, _options)
    in_lldb.check(value.GetError())
    return value


def is_true(code: str, frame: Any) -> bool:
    return bool(_value(code, frame).GetValueAsUnsigned())


def show(code: str, frame: Any) -> list[str]:
    """The type and text of a value, as lldb-dap gives them."""
    value = _value(code, frame)
    kind = value.GetType().GetDisplayTypeName() or ""
    text = " ".join(filter(None, (value.GetValue(), value.GetSummary() or _members(value))))
    return [kind, text or f"{kind} @ {value.GetLoadAddress():#x}"]


def _members(value: Any) -> str:
    value = value.Dereference() if value.GetType().IsPointerType() else value
    parts: list[str] = []
    for index in range(value.GetNumChildren(_SUMMARY_CHARS)):
        if len(", ".join(parts)) >= _SUMMARY_CHARS:
            parts.append("...")
            break
        member = value.GetChildAtIndex(index)
        if name := member.GetName():
            text = member.GetSummary() or member.GetValue() or "{...}"
            parts.append(text if name.startswith("[") else f"{name}:{text}")
    return "{" + ", ".join(parts) + "}" if parts else ""


def on_pass(frame: Any, location: Any, names: Any) -> bool:
    point = location.GetBreakpoint()
    line = _lines[point.GetID()]
    stops = line.should_stop(frame)
    if line.filtered_out == passes.COUNTED_PASSES and not point.GetCondition():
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
