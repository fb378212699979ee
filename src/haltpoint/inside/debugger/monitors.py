"""Amends pydevd's use of `sys.monitoring`, on Python 3.12 and newer."""

from __future__ import annotations

import dis
import sys
from types import CodeType
from typing import Any

import pydevd
from _pydevd_sys_monitoring import _pydevd_sys_monitoring as monitoring

from . import crowds, threads
from .patching import around
from .stepping import STEPS_OUT, STEPS_OVER, is_generator

_monitor: Any = vars(sys)["monitoring"]
_events, _TOOL = _monitor.events, _monitor.DEBUGGER_ID


class _ByIdentity(dict[int, Any]):
    """pydevd's cache of code, which would mistake a function for an equal one in another file."""

    def get(self, code: Any) -> Any:  # type: ignore[override]
        return dict.get(self, id(code))

    def __setitem__(self, code: Any, known: Any) -> None:
        dict.__setitem__(self, id(code), known)  # It holds the code, so the id stays taken.


class _Monitor:
    """`sys.monitoring`, but frames are watched as they unwind only for the filter that needs it."""

    def __init__(self) -> None:
        vars(self).update(vars(_monitor), set_events=self._set_events)

    def _set_events(self, tool: int, events: int) -> None:
        debugger = pydevd.get_global_debugger()
        is_needed = debugger is not None and debugger.break_on_user_uncaught_exceptions
        _monitor.set_events(tool, events if is_needed else events & ~_events.PY_UNWIND)


monitoring._code_to_func_code_info_cache, monitoring.monitor = _ByIdentity(), _Monitor()
around(monitoring, "any_thread_stepping")(lambda _: bool(crowds.stepping))
around(monitoring, "_get_unhandled_exception_frame")(lambda *_: None)  # see `uncaught`


@around(monitoring, "_create_thread_info")
def _thread_info_without_frames(_: Any, depth: int) -> Any:
    """pydevd's own keeps the thread's outermost frame, and so the main module's objects, for good."""
    thread = threads.current_thread()
    is_traced = not hasattr(thread, "is_pydev_daemon_thread")
    return monitoring.ThreadInfo(thread, thread.ident, is_traced, thread.additional_info)


@around(monitoring, "_enable_return_tracing")
def _watch_yields(original: Any, code: CodeType) -> None:
    original(code)
    if is_generator(code):
        _monitor.register_callback(_TOOL, _events.PY_YIELD, _on_yield)
        _monitor.set_local_events(_TOOL, code, _monitor.get_local_events(_TOOL, code) | _events.PY_YIELD)


def _on_yield(code: CodeType, offset: int, value: object) -> Any:
    """A step out ends at a yield. As before Python 3.12, a step over does so at the generator's last line."""
    debugger, frame = pydevd.get_global_debugger(), sys._getframe(1)
    if debugger is None or not crowds.stepping:
        return _monitor.DISABLE
    thread = monitoring._get_thread_info(True, 1)
    state = thread.additional_info
    command = state.pydev_step_cmd
    if state.pydev_step_stop is frame and (
        command in STEPS_OUT or (command in STEPS_OVER and frame.f_lineno in _return_lines(code))
    ):
        caller = frame.f_back
        if caller is not None and not debugger.apply_files_filter(caller, caller.f_code.co_filename, True):
            monitoring._stop_on_return(debugger, thread, state, command, frame, value)
    return None


def _return_lines(code: CodeType) -> set[int | None]:
    returns = (each for each in dis.get_instructions(code) if each.opname in ("RETURN_VALUE", "RETURN_CONST"))
    return {each.positions and each.positions.lineno for each in returns}
