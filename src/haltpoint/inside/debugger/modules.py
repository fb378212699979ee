"""Makes a function breakpoint on `<module>` stop, which pydevd does only where it uses `sys.monitoring`."""

from __future__ import annotations

import sys
from types import CodeType, FrameType
from typing import Any

import pydevd
from _pydevd_bundle.pydevd_comm_constants import CMD_SET_FUNCTION_BREAK
from _pydevd_bundle.pydevd_constants import PYDEVD_USE_SYS_MONITORING

NAME = "<module>"
_TRACER_FRAMES = 5


def is_dropped(frame: FrameType) -> bool:
    """Whether pydevd would drop a stop at the start of that frame."""
    return frame.f_code.co_name == NAME and not PYDEVD_USE_SYS_MONITORING


def stop(debugger: Any, breakpoint: Any, frame: FrameType) -> None:
    thread = pydevd.threadingCurrentThread()
    debugger.set_suspend(thread, CMD_SET_FUNCTION_BREAK, suspend_other_threads=True)
    thread.additional_info.hit_breakpoint_ids = [breakpoint.breakpoint_id]
    debugger.do_wait_suspend(thread, frame, "call", None)


def watch(debugger: Any, breakpoint: Any) -> None:
    """On 3.11 a module begins at line 0, which pydevd takes for a resumed coroutine, and never asks about.

    It does ask for the file type of any code that is new to it.
    """
    vars(debugger).pop("get_file_type", None)
    if breakpoint is None or sys.version_info[:2] != (3, 11):
        return
    original = debugger.get_file_type

    def get_file_type(frame: FrameType, *args: Any, **options: Any) -> Any:
        kind = original(frame, *args, **options)
        if frame.f_lineno == 0 and kind is None and frame.f_code is not _asked[0] and _is_starting(frame):
            _asked[0] = frame.f_code
            debugger.handle_breakpoint_condition(None, breakpoint, frame)
        return kind

    debugger.get_file_type = get_file_type


_asked: list[CodeType | None] = [None]


def _is_starting(frame: FrameType) -> bool:
    """Whether it is the frame that is being traced, and not one in a stack that is being listed."""
    caller: FrameType | None = sys._getframe(2)
    for _ in range(_TRACER_FRAMES):
        if caller is frame:
            return frame.f_code.co_name == NAME
        caller = caller and caller.f_back
    return False
