"""Keeps the debugger out of what the program can observe: its output, descriptors and modules."""

from __future__ import annotations

import _socket
import contextlib
import os
from typing import Any

import pydevd
from _pydev_bundle import pydev_log, pydev_monkey
from _pydevd_bundle import pydevd_utils

from .. import hidden
from .patching import around

_CONNECT_SECONDS = 10

pydevd_utils.SUPPORT_GEVENT = True  # Here it only silences the advice to set it.
around(pydev_monkey, "patch_thread_modules")(lambda _: None)
around(pydevd, "patch_stdin")(lambda _: None)  # It would wrap `sys.stdin` in a forked child.


@around(pydev_log, "_pydevd_log")
def _log_only_on_request(original: Any, *args: Any) -> Any:
    return pydev_log.DebugInfoHolder.DEBUG_TRACE_LEVEL > 0 and original(*args)


class _Socket(_socket.socket):
    """Unlike `socket.socket`, it is not patched by gevent, and does not warn when it is freed open."""

    def __init__(self, fileno: int | None = None) -> None:
        super().__init__(fileno=fileno)
        self._process = os.getpid()

    def close(self, process: Any = os.getpid) -> None:
        """Wakes the reader too. A child that a thread has forked ends only when all its threads have."""
        if self._process == process():
            with contextlib.suppress(OSError):
                self.shutdown(_socket.SHUT_RD)
        super().close()

    def __del__(self) -> None:
        with contextlib.suppress(OSError):
            self.close()


@around(pydevd, "start_client")
def _connect_on_high_descriptor(_: Any, host: str, port: int) -> _socket.socket:
    """Leaves the low descriptors to the program, which may count on their numbers."""
    connection = _Socket()
    connection.settimeout(_CONNECT_SECONDS)
    connection.connect((host, port))
    connection = _Socket(fileno=hidden.high_descriptor(connection.detach()))
    connection.settimeout(None)
    return connection
