"""Leaves the program after its last `atexit` function, and says what may run from then on."""

from __future__ import annotations

import atexit
import gc
import sys
from types import FunctionType, GeneratorType, SimpleNamespace
from typing import Any

import pydevd
from _pydevd_sys_monitoring import pydevd_sys_monitoring

from .. import frames, guarded, tracing
from . import threads
from .breakpoints import any_unfired
from .patching import send_unseen

# pydevd's own hook flushes the program's streams, clears its tracer, and is added again after each fork.
pydevd.atexit = SimpleNamespace(register=lambda hook: None)
_SUBINTERPRETERS = frozenset({"_interpreters", "_xxsubinterpreters"})
_earlier_hooks = atexit._ncallbacks()


def _leave() -> None:
    tracing.uninstall()
    if sys.version_info >= (3, 12):
        pydevd_sys_monitoring.stop_monitoring(all_threads=True)
    for thread in threads.all_threads():  # A step that ran off the end holds its frame.
        thread.additional_info.pydev_step_stop = thread.additional_info.step_in_initial_location = None
    debugger = pydevd.get_global_debugger()
    if debugger is None:
        return
    if any_unfired(debugger) and (finalizer := _pending_finalizer()):
        send_unseen("end", f"finalizers such as {finalizer} may have run at exit, after the debugger left")
    if not _SUBINTERPRETERS.isdisjoint(sys.modules):
        send_unseen("code", "code in subinterpreters is not debugged")
    debugger.dispose_and_kill_all_pydevd_threads()


def report_earlier_hooks() -> None:
    """For a process that was already running."""
    if _earlier_hooks:
        send_unseen("end", "`atexit` functions from before the attach run after the debugger has left")


def _pending_finalizer() -> str:
    """The name of a `__del__` or a suspended generator of the user's that the interpreter has yet to end."""
    seen = set()
    for each in gc.get_objects():
        kind: Any = type(each)
        if kind is GeneratorType and each.gi_frame is not None:
            code, name = each.gi_code, each.__qualname__
        elif id(kind) not in seen:
            seen.add(id(kind))
            finalizer = guarded.lookup(kind, "__del__")[1]
            if type(finalizer) is not FunctionType:
                continue
            code, name = finalizer.__code__, finalizer.__qualname__
        else:
            continue
        if not (frames.is_library(code.co_filename) or frames.is_ours(code.co_filename)):
            return f"`{name}`"
    return ""


atexit.register(_leave)
