"""Handles the built-in `breakpoint()`, and ends the program gracefully when asked."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

import pydevd
from _pydevd_bundle import pydevd_utils
from _pydevd_bundle.pydevd_api import PyDevdAPI

from .patching import Message, answer, handlers


def breakpoint_hook(*args: object, **options: object) -> None:
    """Stops at the caller of `breakpoint()`, unless the server has gone."""
    if pydevd.get_global_debugger() is not None and os.environ.get("PYTHONBREAKPOINT") != "0":
        pydevd.settrace(stop_at_frame=sys._getframe(1), patch_multiprocessing=False, notify_stdin=False)


def _terminate(debugger: Any, request: Message, stock: Callable[[], None]) -> None:
    """Interrupts the program. pydevd would kill it, with no `finally` block or signal handler run."""
    answer(debugger, request, {})
    PyDevdAPI().request_disconnect(debugger, resume_threads=True)
    if callable(signal.getsignal(signal.SIGTERM)):
        signal.raise_signal(signal.SIGTERM) if os.name == "nt" else os.kill(os.getpid(), signal.SIGTERM)
    else:
        sys.excepthook = lambda *_: None  # The interruption is ours, so its traceback is not printed.
        pydevd_utils.interrupt_main_thread(threading.main_thread())


handlers["terminate"] = _terminate
