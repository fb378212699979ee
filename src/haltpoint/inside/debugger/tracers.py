"""Runs pydevd's trace function under `tracing`, on Python 3.11 and older.

The program so keeps its recursion headroom and its own tracer, and a RecursionError does not end debugging.
"""

from __future__ import annotations

import collections
import dis
import sys
import threading
from types import FrameType
from typing import Any

import pydevd
import pydevd_tracing
from _pydevd_bundle.pydevd_constants import STATE_RUN
from _pydevd_bundle.pydevd_frame import PyDBFrame
from _pydevd_bundle.pydevd_trace_dispatch_regular import ThreadTracer
from pydevd_file_utils import get_abs_path_real_path_and_base_from_frame

from .. import frames, tracing
from . import threads
from .patching import around, send_unseen, wrap
from .signals import raise_held
from .stepping import STEPS_OUT, is_generator

_HAS_BREAKPOINT = 1
_here = threading.local()
"""Holds the tracer, which would make a cycle with the record of its thread."""
_caches: dict[str, tuple[dict[Any, Any], dict[Any, Any]]] = collections.defaultdict(lambda: ({}, {}))
"""What pydevd knows of functions and of lines. By file, since equal code may be in several."""
_known_files: dict[str, str] = {}
"""For each file that pydevd has looked at, the name under which it keeps that file's breakpoints."""

around(pydevd_tracing, "replace_sys_set_trace_func")(lambda _: None)
around(pydevd_tracing, "SetTrace")(lambda *_: tracing.uninstall())  # Only calls with None remain.


def _new_tracer(debugger: Any, thread: threads.Thread) -> tracing.Tracer:
    state = thread.additional_info

    def trace(frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if (
            event == "call"
            and state.pydev_step_cmd == -1
            and state.pydev_state == STATE_RUN
            and (file := _known_files.get(code.co_filename))
            and not (
                debugger.breakpoints.get(file)
                or debugger.function_breakpoint_name_to_breakpoint
                or debugger.break_on_caught_exceptions
                or debugger.break_on_user_uncaught_exceptions
                or debugger.has_plugin_line_breaks
                or debugger.has_plugin_exception_breaks
            )
        ):
            return None  # Nothing can stop in this file. pydevd would find that out for each function.
        skipped, lines = _caches[code.co_filename]
        # ThreadTracer swallows the error of a signal handler that runs within it, so few calls may get there.
        if event == "call" and state.pydev_step_cmd == -1:
            if code in skipped:
                return None
            if lines.get(code) == _HAS_BREAKPOINT and not state.is_tracing:
                names = get_abs_path_real_path_and_base_from_frame(frame)
                return PyDBFrame((debugger, names, state, thread, lines, code)).trace_dispatch(
                    frame, event, None
                )
        local = ThreadTracer((debugger, thread, state, skipped, lines))(frame, event, argument)
        if skipped and code.co_filename not in _known_files:
            _known_files[code.co_filename] = get_abs_path_real_path_and_base_from_frame(frame)[1]
        if not state.is_tracing:  # At an uncaught exception, the calls of the stop itself come here.
            raise_held(thread)
        return local

    return trace


def _trace_this_thread(debugger: Any) -> tracing.Tracer:
    thread: Any = threads.current_thread()
    if vars(thread).get("traced_by") is not debugger:
        thread.traced_by, _here.tracer = debugger, _new_tracer(debugger, thread)
        if sys.gettrace() is debugger.trace_dispatch:  # It was put there from another thread.
            sys.settrace(None)
        tracing.install(_here.tracer, _report_displaced, lambda frame: debugger.trace_dispatch)
    return _here.tracer  # type: ignore[no-any-return]


def _report_displaced() -> None:
    send_unseen("tracer", tracing.DISPLACED)


@around(pydevd, "fix_top_level_trace_and_get_trace_func")
def _tracer_for_running_frame(_: Any, debugger: Any, frame: FrameType) -> tuple[tracing.Tracer | None, bool]:
    is_ours = debugger.pydb_disposed or hasattr(threads.current_thread(), "is_pydev_daemon_thread")
    return None if is_ours else _trace_this_thread(debugger), False


@around(pydevd.PyDB, "enable_tracing")
def _enable(_: Any, debugger: Any, tracer: object = None, apply_to_all_threads: bool = False) -> None:
    _trace_this_thread(debugger)
    for thread in threads.all_threads() if apply_to_all_threads else ():
        if not (hasattr(thread, "is_pydev_daemon_thread") or vars(thread).get("traced_by") is debugger):
            _trace_other_thread(debugger, thread)


def _trace_other_thread(debugger: Any, thread: Any) -> None:
    thread.was_entered = True
    if pydevd_tracing.set_trace_to_threads(debugger.trace_dispatch, [thread.ident], False):
        send_unseen("code", f"{thread.name} was already running, and cannot be traced")


def _trace_new_thread(original: Any, thread: object) -> None:
    """A thread's first act. `threading.settrace` is left to the program."""
    original(thread)
    if (debugger := pydevd.get_global_debugger()) is not None:
        _trace_this_thread(debugger)


threads.amendments.append(lambda module: wrap(module.Thread, "_set_ident", _trace_new_thread))


@around(pydevd.PyDB, "notify_thread_created")
def _report_native_thread(original: Any, debugger: Any, thread_id: str, thread: Any, **options: Any) -> None:
    is_new = thread_id not in debugger._running_thread_ids
    if is_new and not {"traced_by", "was_entered"} & vars(thread).keys():
        files = [each.f_code.co_filename for each in frames.callers(threads.top_frames().get(thread.ident))]
        if files and not (frames.is_ours(files[-1]) or files[-1] == threading.__file__):
            send_unseen("code", "a thread that native code started ran Python code, and was not traced")
    original(debugger, thread_id, thread, **options)


@around(pydevd.PyDB, "_clear_caches")
def _clear_caches(original: Any, debugger: Any) -> None:
    for skipped, lines in list(_caches.values()):
        skipped.clear()
        lines.clear()
    original(debugger)


@around(pydevd.PyDB, "set_trace_for_frame_and_parents")
def _keep_programs_tracers(original: Any, debugger: Any, ident: int, frame: Any, **options: Any) -> None:
    running = frames.callers(frame if type(frame) is FrameType else None)
    shared: Any = [(each, each.f_trace) for each in running if tracing.own_tracer(each) is not each.f_trace]
    original(debugger, ident, frame, **options)
    for each, pair in shared:
        if each.f_trace is not pair:
            pair.ours, each.f_trace = each.f_trace, pair


@around(pydevd.PyDB, "do_wait_suspend")
def _step_out_at_yield(original: Any, debugger: Any, thread: Any, *args: Any, **options: Any) -> None:
    """pydevd takes a generator to be left only at the lines where it returns. For a step out, all count."""
    if widened := vars(thread).pop("left_at_any_line", None):
        _caches[widened.co_filename][1].pop((widened, "returns"), None)
    original(debugger, thread, *args, **options)
    state = thread.additional_info
    if state.pydev_step_cmd in STEPS_OUT and is_generator(code := state.pydev_step_stop.f_code):
        thread.left_at_any_line = code
        _caches[code.co_filename][1][code, "returns"] = {line for _, line in dis.findlinestarts(code)}
