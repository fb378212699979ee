"""Stops once for each exception, in the frame that the user cares about."""

from __future__ import annotations

import threading
from types import FrameType, TracebackType
from typing import Any

import pydevd
from _pydevd_bundle import pydevd_frame_utils

from .. import frames
from ..interpreter import own_locals
from .patching import around, send_event
from .turns import take_turn

_stopped_for = threading.local()


def send_note(text: str) -> None:
    if (debugger := pydevd.get_global_debugger()) is not None:
        send_event(debugger, "output", {"category": "important", "output": f"{text}\n"})


def stop_at_failure(error: BaseException, test: str) -> None:
    """Stops in the frames that `error` has left, if uncaught exceptions are to stop."""
    debugger = pydevd.get_global_debugger()
    if debugger is None or not _breakpoint_for(type(error), debugger.break_on_uncaught_exceptions):
        return
    passed = [frame for frame, _ in frames.walk_traceback(error.__traceback__)]
    visible = [frame for frame in passed if debugger.get_file_type(frame) != debugger.PYDEV_FILE]
    if test:
        visible = [frame for frame in visible if not frames.is_test_runner(frame)]
    if visible:
        if test:
            send_note(f"Test failed: {test}")
        _stopped_for.frame = visible[-1]
        debugger.trigger_exception_handler((type(error), error, error.__traceback__), as_uncaught=False)


@around(pydevd.PyDB, "do_stop_on_unhandled_exception")
def _stop_in_chosen_frame(
    original: Any, debugger: Any, thread: Any, frame: FrameType, by_id: Any, raised: Any
) -> None:
    frame = vars(_stopped_for).pop("frame", frame)
    take_turn()
    with own_locals(frame):
        original(debugger, thread, frame, by_id, raised)


@around(pydevd_frame_utils, "create_frames_list_from_exception_cause")
def _frames_of_cause(original: Any, traceback: Any, frame: Any, kind: Any, error: Any, seen: Any) -> Any:
    """Leaves out a cause that `from None` hides, or that pydevd itself raised when the stack ran out."""
    is_suppressed = getattr(error, "__suppress_context__", False) and error.__cause__ is None
    context = getattr(getattr(error, "__context__", None), "__traceback__", None)
    is_suppressed |= context is not None and "pydevd" in context.tb_frame.f_code.co_filename
    return None if is_suppressed else original(traceback, frame, kind, error, seen)


@around(pydevd.PyDB, "exclude_exception_by_filter")
def _should_skip(original: Any, debugger: Any, breakpoint: Any, traceback: TracebackType | None) -> Any:
    """Whether not to stop here. With `raised`, pydevd stops in every frame passed, and during imports."""
    if traceback is None or not breakpoint.notify_on_handled_exceptions:
        return original(debugger, breakpoint, traceback)
    inner_frames = (frame for frame, _ in frames.walk_traceback(traceback.tb_next))
    return not _is_worth_stopping_in(traceback.tb_frame) or any(map(_is_worth_stopping_in, inner_frames))


def _is_worth_stopping_in(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    if frames.is_standard(file) or frames.is_ours(file) or "pydevd" in file:
        return False
    if not frames.is_installed(file) and not file.startswith("<"):
        return True
    for caller in frames.callers(frame):
        file = caller.f_code.co_filename
        if file.startswith("<frozen importlib") or frames.is_test_runner(caller):
            return False
        if not (frames.is_library(file) or file.startswith("<")):
            break
    return True


@around(pydevd.PyDB, "__init__")
def _match_classes_by_name(original: Any, debugger: Any, *args: Any, **options: Any) -> None:
    original(debugger, *args, **options)
    debugger.get_exception_breakpoint = _breakpoint_for


def _breakpoint_for(kind: type, breakpoints: dict[str, Any] | None) -> Any:
    """The breakpoint for an exception class. pydevd's own look-up needs the module of a user's class."""
    if breakpoints and not issubclass(kind, SystemExit):
        for base in kind.__mro__:
            for name in (base.__name__, f"{base.__module__}.{base.__qualname__}"):
                if name in breakpoints:
                    return breakpoints[name]
    return None
