"""Holds the error of a signal handler that runs during a stop, and raises it as the thread resumes.

Python runs handlers in whatever code the main thread is in. An error in pydevd's would leave the thread
suspended for good, with the server told that it runs.
"""

from __future__ import annotations

import sys
from typing import Any

import pydevd
from _pydevd_bundle.pydevd_thread_lifecycle import resume_threads

from .. import frames
from ..interruptions import is_interruption
from .patching import around

_SWALLOWER = "pydevd_trace_dispatch_regular.py"
"""It drops errors, so `tracers` raises one that is held once that has returned."""


def _is_the_programs(error: BaseException) -> bool:
    return is_interruption() or isinstance(error, KeyboardInterrupt)  # SIGINT's own handler has no frame.


@around(pydevd.PyDB, "_do_wait_suspend")
def _stay_stopped(original: Any, debugger: Any, thread: Any, *args: Any) -> Any:
    while True:
        try:
            return original(debugger, thread, *args)
        except BaseException as error:
            if not _is_the_programs(error):
                raise
            vars(thread).setdefault("held_error", error)


@around(pydevd.PyDB, "do_wait_suspend")
def _raise_on_resuming(original: Any, debugger: Any, thread: Any, *args: Any, **options: Any) -> None:
    try:
        original(debugger, thread, *args, **options)
    except BaseException as error:
        if _is_the_programs(error) and thread.additional_info.pydev_state != pydevd.STATE_RUN:
            resume_threads("*")  # It came as the stop began, which is then given up.
        raise
    files = (each.f_code.co_filename for each in frames.callers(sys._getframe(1)))
    if "held_error" in vars(thread) and not any(each.endswith(_SWALLOWER) for each in files):
        raise_held(thread)


def raise_held(thread: Any) -> None:
    if "held_error" in vars(thread):
        raise vars(thread).pop("held_error")
