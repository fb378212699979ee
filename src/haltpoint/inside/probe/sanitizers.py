"""Passes on the reports of an extension's sanitizers that pytest's capture would swallow."""

from __future__ import annotations

import atexit
import contextlib
import os
import stat
import sys
from collections.abc import Callable
from typing import Any

from .. import testing
from . import stacks

_SIGNS = ("Sanitizer", ": runtime error: ")
_MAX_BYTES = 200_000
_kept_alive: list[object] = []


def install(send: Callable[..., None]) -> None:
    class Captured:
        def pytest_runtest_logreport(self, report: Any) -> None:
            if report.when == "teardown" and any(sign in report.capstderr for sign in _SIGNS):
                send(captured=report.capstderr[-_MAX_BYTES:])

    testing.add_pytest_plugin(Captured())
    if "san" in os.environ.get("LD_PRELOAD", ""):
        with contextlib.suppress(ImportError, AttributeError):
            _watch_death(send)


def _watch_death(send: Callable[..., None]) -> None:
    """A fatal report ends the process with no signal, and with its capture unread."""
    import ctypes

    def on_death() -> None:
        with contextlib.suppress(OSError):
            if sys.platform != "win32" and stat.S_ISREG((status := os.fstat(2)).st_mode):
                text = os.pread(2, _MAX_BYTES, max(status.st_size - _MAX_BYTES, 0))
                send(captured=text.decode(errors="replace"))
        frames = stacks.describe(stacks.live(sys._getframe()))
        send(crash={"title": "a Sanitizer ended the process", "frames": frames, "signal": 0})

    set_callback = ctypes.PyDLL(None)["__sanitizer_set_death_callback"]
    _kept_alive.append(ctypes.CFUNCTYPE(None)(on_death))
    set_callback(_kept_alive[-1])
    atexit.register(set_callback, None)  # Leaks are reported once the interpreter has gone.
