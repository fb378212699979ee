"""Tells the server which amendments apply, and ends the program gracefully when asked."""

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

from .patching import Message, answer, applied, take


def install() -> None:
    take("haltpointHello", _hello)
    take("terminate", _terminate)
    pydevd.install_breakpointhook(_breakpoint)


def _hello(debugger: Any, request: Message, stock: Callable[[], None]) -> None:
    answer(debugger, request, {"amendments": applied})


def _breakpoint(*args: object, **options: object) -> None:
    """What the built-in `breakpoint()` does: nothing, once the server has gone."""
    if pydevd.get_global_debugger() is not None and os.environ.get("PYTHONBREAKPOINT") != "0":
        pydevd.settrace(stop_at_frame=sys._getframe(1), patch_multiprocessing=False, notify_stdin=False)


def _terminate(debugger: Any, request: Message, stock: Callable[[], None]) -> None:
    """pydevd would kill the program, with no `finally` block or signal handler run."""
    answer(debugger, request, {})
    PyDevdAPI().request_disconnect(debugger, resume_threads=True)
    if callable(signal.getsignal(signal.SIGTERM)):
        signal.raise_signal(signal.SIGTERM) if os.name == "nt" else os.kill(os.getpid(), signal.SIGTERM)
    else:
        sys.excepthook = lambda *_: None  # the interruption is ours, so its traceback is no news
        pydevd_utils.interrupt_main_thread(threading.main_thread())
