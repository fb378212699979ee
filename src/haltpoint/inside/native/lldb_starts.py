"""Watches a program's start and its children's, from breakpoints that never stop."""

from __future__ import annotations

from typing import Any

import lldb

from . import in_lldb
from .calls import CHILD_MARK

_STARTS = ("fork", "_Fork", "vfork", "posix_spawn", "posix_spawnp", "pidfd_spawn", "pidfd_spawnp")
_MAX_INTERNAL = 64


def install(resets_sigpipe: bool) -> None:
    in_lldb.import_as("haltpoint_starts", __name__)
    target, anywhere = in_lldb.debugger.GetSelectedTarget(), lldb.SBFileSpecList()
    point = target.BreakpointCreateByNames(list(_STARTS), lldb.eFunctionNameTypeFull, anywhere, anywhere)
    point.SetScriptCallbackFunction("haltpoint_starts.on_child")
    point = target.BreakpointCreateByName("__tsan_func_entry")
    point.SetScriptCallbackFunction("haltpoint_starts.on_thread_sanitizer")
    if resets_sigpipe:
        point = target.BreakpointCreateByName("__libc_start_main", "libc.so.6")
        point.SetScriptCallbackFunction("haltpoint_starts.on_start")


def on_child(frame: Any, location: Any, names: Any) -> bool:
    location.GetBreakpoint().SetEnabled(False)
    print(CHILD_MARK, flush=True)
    return False


def on_thread_sanitizer(frame: Any, location: Any, names: Any) -> bool:
    """lldb 19 reads each report by calling into the program, which can leave that hanging on a lock."""
    location.GetBreakpoint().SetEnabled(False)
    target = frame.GetThread().GetProcess().GetTarget()
    for number in range(1, _MAX_INTERNAL):
        point = target.FindBreakpointByID(-number)
        if point.IsValid() and any("tsan_on_report" in str(each.GetAddress()) for each in point):
            point.SetEnabled(False)
    return False


def on_start(frame: Any, location: Any, names: Any) -> bool:
    """lldb-server ignores SIGPIPE, and the program inherits that."""
    location.GetBreakpoint().SetEnabled(False)
    options = lldb.SBExpressionOptions()
    options.SetSuppressPersistentResult(True)
    for found in frame.GetModule().FindSymbols("signal", lldb.eSymbolTypeCode):
        address = (
            found.GetSymbol().GetStartAddress().GetLoadAddress(frame.GetThread().GetProcess().GetTarget())
        )
        frame.EvaluateExpression(f"((long (*)(int, long)) {address:#x})(13, 0)", options)
        break
    return False
