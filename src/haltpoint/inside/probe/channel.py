"""The probe's connection to the server: lines of JSON out, one-word requests in."""

from __future__ import annotations

import _socket
import _thread
import contextlib
import json
import os
import select
import sys
import warnings
from collections.abc import Callable
from typing import Any

_TICK_SECONDS = 0.25

busy: set[int] = set()
"""The ids of the threads that are running the probe's code. Their passes through sites are not counted."""


class Channel:
    def __init__(self, config: dict[str, Any], on_request: Callable[[str], None]) -> None:
        """`on_request` runs on a thread of the channel's. It gets `tick` several times a second."""
        self._config = config
        self._on_request = on_request
        self._open()

    def _open(self) -> None:
        self._lock = _thread.RLock()
        self._socket = _socket.socket()
        self._socket.settimeout(None)
        with contextlib.suppress(OSError):  # A child may outlive the server's interest.
            self._socket.connect(("127.0.0.1", self._config["port"]))
            self.send(token=self._config["token"], process_id=os.getpid(), parent_id=os.getppid())
            _thread.start_new_thread(self._listen, (self._socket,))

    def follow_forks(self, in_child: Callable[[], None]) -> None:
        """Gives each forked child a connection of its own, after calling `in_child` there."""

        def reopen() -> None:
            self._socket.close()
            busy.clear()
            in_child()
            self._open()

        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=_silence_fork_warning, after_in_child=reopen)

    def send(self, **message: Any) -> None:
        line = json.dumps(message).encode() + b"\n"
        with self._lock, contextlib.suppress(OSError):
            self._socket.sendall(line, getattr(_socket, "MSG_NOSIGNAL", 0))

    def _listen(self, connection: Any) -> None:
        busy.add(_thread.get_ident())
        with contextlib.suppress(OSError, ValueError):
            while True:
                is_asked = select.select([connection], [], [], _TICK_SECONDS)[0]
                request = connection.recv(100).decode().strip() if is_asked else "tick"
                if not request:
                    break
                self._on_request(request)
        connection.close()
        busy.discard(_thread.get_ident())


def _silence_fork_warning() -> None:
    """Python warns of a fork in a process with threads, even if the only other thread is ours."""
    threading = sys.modules.get("threading")
    if sys.version_info >= (3, 12) and (threading is None or threading.active_count() == 1):
        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
