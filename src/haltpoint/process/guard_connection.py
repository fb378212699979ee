"""The server's end of the socket to an orphan guard."""

import asyncio
import contextlib
import marshal
import os
import socket
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from haltpoint.process.guard import HEADER_BYTES, pack


class GuardConnection:
    """Messages and descriptors to and from a guard. Nothing here blocks."""

    def __init__(
        self, connection: socket.socket, on_message: Callable[..., None], on_close: Callable[[], None]
    ) -> None:
        self._socket = connection
        self._on_message = on_message
        self._on_close = on_close
        self._received = b""
        self._outbox: deque[tuple[bytes, list[int]]] = deque()
        self._loop = asyncio.get_running_loop()
        self.closed = False
        connection.setblocking(False)
        self._loop.add_reader(connection, self._read)

    def send(self, *message: Any, fds: Sequence[int] = ()) -> None:
        """Queues a message, with copies of `fds`. Does nothing once the guard has gone."""
        if not self.closed:
            self._outbox.append((pack(*message), [os.dup(fd) for fd in fds]))
            self._write()

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self._loop.remove_reader(self._socket)
        self._discard_outbox()
        self._socket.close()
        self._on_close()

    def listen_in_thread(self, afterwards: Callable[[], object]) -> None:
        """Stops sending, and reads on in a thread, which may outlive the event loop."""
        self.closed = True
        self._loop.remove_reader(self._socket)
        unsent = b"".join(data for data, _ in self._outbox)
        self._discard_outbox()

        def report(callback: Callable[..., None], *arguments: bytes) -> None:
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(callback, *arguments)

        def listen() -> None:
            with self._socket, contextlib.suppress(OSError):
                self._socket.setblocking(True)
                if unsent:
                    self._socket.sendall(unsent)
                while data := self._socket.recv(1 << 16):
                    report(self._deliver, data)
            afterwards()
            report(self._on_close)

        threading.Thread(target=listen, name="released-guard", daemon=True).start()

    def _write(self) -> None:
        while self._outbox:
            data, fds = self._outbox[0]
            try:
                sent = socket.send_fds(self._socket, [data], fds) if fds else self._socket.send(data)
            except BlockingIOError:
                self._loop.add_writer(self._socket, self._write)
                return
            except OSError:
                break  # The guard has gone; its last messages are still to be read.
            self._outbox.popleft()
            for fd in fds:
                os.close(fd)
            if sent < len(data):
                self._outbox.appendleft((data[sent:], []))
        self._discard_outbox()

    def _discard_outbox(self) -> None:
        self._loop.remove_writer(self._socket)
        while self._outbox:
            for fd in self._outbox.pop()[1]:
                os.close(fd)

    def _read(self) -> None:
        try:
            data = self._socket.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self._deliver(data)
        else:
            self.close()

    def _deliver(self, data: bytes) -> None:
        self._received += data
        while len(self._received) >= (end := HEADER_BYTES + int.from_bytes(self._received[:HEADER_BYTES])):
            message, self._received = self._received[HEADER_BYTES:end], self._received[end:]
            self._on_message(*marshal.loads(message))
