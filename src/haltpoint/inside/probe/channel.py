"""The probe's connection to the server: lines of JSON out, one-word requests in."""

from __future__ import annotations

import _socket
import contextlib
import errno
import json
import os
import select
from _thread import RLock, allocate_lock, get_ident, start_new_thread  # gevent patches the modules later.
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import interruptions, remembered
from ..hidden import high_descriptor, is_left_alone, signals_blocked, silence_fork_warning
from ..turns import Turns

_TICK_SECONDS, _PATIENCE_SECONDS = 0.25, 0.2
_select, _POLLIN = select.select, 1
_poll = getattr(select, "poll", None) if _select.__module__ == "select" else None  # or gevent's by now

busy: set[int] = set()
"""The ids of the threads that are running the probe's code. Their passes through sites are not counted."""


class _Socket(_socket.socket):
    def __del__(self) -> None:
        """Leaves it open, without a ResourceWarning: its number may be the program's by now."""
        self.detach()


class Channel:
    def __init__(self, config: dict[str, Any], on_request: Callable[[str], None]) -> None:
        """`on_request` runs on a thread of the channel's. It gets `tick` several times a second."""
        self._config = config
        self._on_request = on_request
        self._blind_spots: set[str] = set()
        self._newest = 0
        self.turns: Turns | None = None
        """Those of the thread that runs `on_request`."""
        self._open()
        remembered.tell_server("probe", lambda value: self.send(secret=value))

    def _open(self, **more: bool) -> None:
        self._lock = RLock()
        self._socket = _Socket(fileno=high_descriptor(_socket.socket().detach(), for_select=not _poll))
        self._socket.settimeout(None)
        with contextlib.suppress(OSError, RuntimeError):  # A child may outlive the server's interest.
            self._socket.connect(("127.0.0.1", self._config["port"]))
            self.send(token=self._config["token"], process_id=os.getpid(), parent_id=os.getppid(), **more)
            (ready := allocate_lock()).acquire()
            with signals_blocked():
                start_new_thread(self._listen, (self._socket, ready))
            ready.acquire(timeout=1)  # Until then the program could starve it.

    def follow_forks(self, in_child: Callable[[], None]) -> None:
        """Gives each forked child a connection of its own, after calling `in_child` there."""

        def reopen() -> None:
            with contextlib.suppress(OSError):
                self._socket.close()
            busy.clear()
            if self.turns:
                self.turns.close()
            in_child()
            self._open()

        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=silence_fork_warning, after_in_child=reopen)

    def send(self, **message: Any) -> None:
        line = json.dumps(message).encode() + b"\n"
        with self._lock:
            try:
                self._socket.sendall(line, getattr(_socket, "MSG_NOSIGNAL", 0))
            except OSError as error:
                interruptions.pass_on()  # such as a TimeoutError
                if error.errno in (errno.EBADF, errno.ENOTSOCK) and "token" not in message:
                    self._open(resumes=True)  # The program has closed all its descriptors.
                    self.send(**message)

    def send_newest(self, number: int, **message: Any) -> bool:
        """Sends one of a numbered series, unless another thread has sent a later one meanwhile."""
        with self._lock:
            if number < self._newest:
                return False
            self._newest = number
            self.send(**message)
            return True

    def unseen(self, kind: str, text: str) -> None:
        """Reports a blind spot, once."""
        if text not in self._blind_spots and len(self._blind_spots) < 20:
            self._blind_spots.add(text)
            self.send(unseen={"kind": kind, "text": text})

    def _listen(self, connection: Any, ready: Any) -> None:
        busy.add(get_ident())
        self.turns = turns = Turns()
        ready.release()
        try:
            is_readable = _waiter(connection)
            while connection is self._socket and not is_left_alone({get_ident()}):
                turns.expect(_TICK_SECONDS + _PATIENCE_SECONDS)
                turns.gc_count.restore()
                is_asked = is_readable()
                turns.gc_count.note()
                turns.expect(0 if is_asked else _PATIENCE_SECONDS)
                request = connection.recv(100).decode().strip() if is_asked else "tick"
                if not request:
                    break
                self._on_request(request)
        except (OSError, ValueError):
            self.send()
        turns.close()
        busy.discard(get_ident())


def _waiter(connection: Any) -> Callable[[], object]:
    """It waits for at most a tick, and says whether there is something to read."""
    if _poll is None:
        return lambda: _select([connection], [], [], _TICK_SECONDS)[0]
    watcher = _poll()
    watcher.register(connection, _POLLIN)
    return partial(watcher.poll, _TICK_SECONDS * 1000)
