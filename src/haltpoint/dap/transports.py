"""Byte streams to an adapter: its standard streams, or a socket."""

import asyncio
import contextlib
import errno
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from haltpoint.core.data import dataclass
from haltpoint.process.base import STREAM_LIMIT, Process

LOOPBACK = "127.0.0.1"

_ATTEMPT_SECONDS = 10.0
_QUICKACK = getattr(socket, "TCP_QUICKACK", None)


@dataclass
class Channel:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    process: Process | None = None
    """The process whose standard streams these are, if they are no socket."""

    def descriptors(self) -> tuple[int, int]:
        """The descriptors to read from and write to, for `Process.set_detach_requests`; -1 once closed."""
        if self.process:
            return self.process.descriptors()
        fd: int = -1 if self.writer.is_closing() else self.writer.get_extra_info("socket").fileno()
        return fd, fd

    def close(self) -> None:
        """Closes our end at once. Unsent data is dropped, since a stalled peer would keep it open."""
        if self.writer.transport.get_write_buffer_size():
            self.writer.transport.abort()
        else:
            self.writer.close()


class Listener:
    """A loopback port that adapters connect to."""

    def __init__(self, server: asyncio.Server) -> None:
        self._server = server
        self.port: int = server.sockets[0].getsockname()[1]

    def close(self) -> None:
        """Stops accepting connections. Channels already handed out stay open."""
        self._server.close()


def over_stdio(process: Process) -> Channel:
    """A channel over the process's stdin and stdout."""
    return Channel(process.stdout, process.stdin, process)


async def connect(
    host: str, port: int, *, patience: float = 0, alive: Callable[[], bool] | None = None
) -> Channel:
    """A channel to a TCP port. Refusals are retried for `patience` seconds, as long as `alive()`."""
    loop = asyncio.get_running_loop()
    return await _connect_with_retries(lambda make: loop.create_connection(make, host, port), patience, alive)


async def connect_unix(
    path: Path | str, *, patience: float = 0, alive: Callable[[], bool] | None = None
) -> Channel:
    """A channel to a Unix socket, which may take `patience` seconds to appear, as long as `alive()`."""
    loop = asyncio.get_running_loop()
    return await _connect_with_retries(
        lambda make: loop.create_unix_connection(make, str(path)), patience, alive
    )


async def listen(on_channel: Callable[[Channel], None]) -> Listener:
    """A listener on a free loopback port. `on_channel` owns each channel that it is given."""
    loop = asyncio.get_running_loop()
    return Listener(await loop.create_server(lambda: _Protocol(on_channel), LOOPBACK, 0))


def free_port() -> int:
    """A loopback port that was free a moment ago, for an adapter that cannot pick its own."""
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


class _Protocol(asyncio.StreamReaderProtocol):
    def __init__(self, on_channel: Callable[[Channel], None]) -> None:
        self._reader = asyncio.StreamReader(STREAM_LIMIT)
        self._on_channel = on_channel
        self._tcp: socket.socket | None = None
        super().__init__(self._reader)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        super().connection_made(transport)
        connection = transport.get_extra_info("socket")
        if connection.family in (socket.AF_INET, socket.AF_INET6):
            self._tcp = connection
        self._enable(socket.TCP_NODELAY)
        writer = asyncio.StreamWriter(transport, self, self._reader, asyncio.get_running_loop())
        self._on_channel(Channel(self._reader, writer))

    def data_received(self, data: bytes) -> None:
        # A peer that sends header and body apart holds the body until the header is acknowledged,
        # which Linux delays by 40 ms. The option lapses by itself, so it is set after every read.
        self._enable(_QUICKACK)
        super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        # Passing on a reset would make the reader discard the messages that came before it.
        super().connection_lost(None)

    def _enable(self, option: int | None) -> None:
        if self._tcp and option:
            with contextlib.suppress(OSError):
                self._tcp.setsockopt(socket.IPPROTO_TCP, option, 1)


async def _connect_with_retries(
    attempt: Callable[[Callable[[], _Protocol]], Awaitable[Any]],
    patience: float,
    alive: Callable[[], bool] | None,
) -> Channel:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + patience
    channels: list[Channel] = []
    pause = 0.002
    while True:
        try:
            async with asyncio.timeout(max(deadline - loop.time(), _ATTEMPT_SECONDS)):
                await attempt(lambda: _Protocol(channels.append))
            return channels[-1]
        except TimeoutError:
            raise TimeoutError(errno.ETIMEDOUT, "Connection timed out") from None
        except OSError as error:
            # A name with several addresses fails with one error that has no number.
            refused = isinstance(error, ConnectionRefusedError | FileNotFoundError) or error.errno is None
            if not refused or loop.time() >= deadline or (alive and not alive()):
                raise
        # Nothing announces that another process has started to listen.
        await asyncio.sleep(pause)
        pause = min(pause * 1.3, 0.02)
