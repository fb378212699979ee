"""Recording passes in lldb, from a breakpoint's callback."""

from __future__ import annotations

import sys
from typing import Any

import lldb

from . import in_lldb, passes

passes.engine = sys.modules["haltpoint_passes"] = sys.modules[__name__]
in_lldb.debugger.GetCommandInterpreter().HandleCommand(
    "script import haltpoint_passes", lldb.SBCommandReturnObject()
)
_SUMMARY_CHARS = 32
_sites: dict[int, passes.Site] = {}
_options = lldb.SBExpressionOptions()
_options.SetAllowJIT(False)  # An overloaded operator is a call.
_options.SetSuppressPersistentResult(True)


def frame() -> Any:
    return in_lldb.context.GetFrame()


def _value(code: str, frame: Any) -> Any:
    value = frame.GetValueForVariablePath(code, lldb.eDynamicDontRunTarget)
    if not value.IsValid() or value.GetError().Fail():
        value = frame.EvaluateExpression(code, _options)
    in_lldb.check(value.GetError())
    return value


def holds(code: str, frame: Any) -> bool:
    return bool(_value(code, frame).GetValueAsUnsigned())


def show(code: str, frame: Any) -> list[str]:
    """As lldb-dap does."""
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
    site = _sites[point.GetID()]
    stops = site.stops(frame)
    if site.turned_away == passes.COUNTED_PASSES and not point.GetCondition():
        point.SetCondition(site.when)  # lldb compiles a condition only once.
        site.write(None)
    return stops


def take_over(site: passes.Site) -> None:
    thread = frame().GetThread()
    point = thread.GetProcess().GetTarget().FindBreakpointByID(thread.GetStopReasonDataAtIndex(0))
    if thread.GetStopReason() != lldb.eStopReasonBreakpoint or not point.IsValid():
        raise LookupError("the thread is at no breakpoint")
    _sites[point.GetID()] = site
    point.SetScriptCallbackFunction("haltpoint_passes.on_pass")
