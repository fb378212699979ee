"""A POSIX child's standard streams, as pipes or a terminal."""

import asyncio
import contextlib
import fcntl
import os
import struct
import termios
from collections.abc import Iterator
from io import FileIO

from haltpoint.process.base import STREAM_LIMIT, Output

_TERMINAL_ROWS, _TERMINAL_COLUMNS = 50, 500


class Protocol(asyncio.StreamReaderProtocol):
    def connection_lost(self, exc: Exception | None) -> None:
        # A terminal reports its end as EIO, and a child may well leave its input unread.
        super().connection_lost(None)


class Pipes:
    """Both ends of a child's streams. `close` is safe at any point after construction."""

    stdin: asyncio.StreamWriter

    def __init__(self) -> None:
        self.stdout = asyncio.StreamReader(STREAM_LIMIT)
        self.stderr = asyncio.StreamReader(STREAM_LIMIT)
        self._input: FileIO | None = None
        self._outputs: list[FileIO] = []
        self._writing: asyncio.WriteTransport | None = None
        self._reading: list[tuple[asyncio.ReadTransport, asyncio.StreamReader, FileIO]] = []

    @contextlib.contextmanager
    def open(self, output: Output) -> Iterator[list[int]]:
        """The child's stdin, stdout and stderr, then our ends of its output. The child's close on exit."""
        with contextlib.ExitStack() as child_ends:
            stdin, ours = os.pipe()
            child_ends.callback(os.close, stdin)
            self._input = FileIO(ours, "w")
            written = []
            for _ in range(2 if output == "separate" else 1):
                ours, theirs = terminal() if output == "terminal" else os.pipe()
                child_ends.callback(os.close, theirs)
                self._outputs.append(FileIO(ours, "r"))
                written.append(theirs)
            yield [stdin, written[0], written[-1], *(file.fileno() for file in self._outputs)]

    async def connect(self) -> None:
        loop = asyncio.get_running_loop()
        protocol = Protocol(asyncio.StreamReader())
        self._writing, _ = await loop.connect_write_pipe(lambda: protocol, self._input)
        self.stdin = asyncio.StreamWriter(self._writing, protocol, None, loop)
        for file, reader in zip(self._outputs, (self.stdout, self.stderr), strict=False):
            await self._connect_output(file, reader)
        if len(self._outputs) == 1:
            self.stderr.feed_eof()

    async def _connect_output(self, file: FileIO, reader: asyncio.StreamReader) -> None:
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: Protocol(reader), file)
        self._reading.append((transport, reader, file))

    def descriptors(self) -> tuple[int, int]:
        """Our ends of stdout and stdin; -1 for one that is closed."""
        assert self._input
        stdout, stdin = (-1 if file.closed else file.fileno() for file in (self._outputs[0], self._input))
        return stdout, stdin

    def empty_stdin(self) -> int | None:
        """The inode of the stdin pipe, if it is open and holds nothing."""
        if self.stdin.is_closing() or self.stdin.transport.get_write_buffer_size():
            return None
        _, fd = self.descriptors()
        return None if any(fcntl.ioctl(fd, termios.FIONREAD, bytes(4))) else os.fstat(fd).st_ino

    def close(self) -> None:
        """Close our ends, after moving what the child wrote into the readers."""
        if self._writing:
            abort(self._writing)
        for reading in self._reading:
            finish_reading(*reading)
        for unused in (self._input, *self._outputs):
            if unused:
                unused.close()


def abort(transport: asyncio.WriteTransport) -> None:
    if not transport.is_closing() or transport.get_write_buffer_size():
        transport.abort()


async def fifo_writer(file: FileIO) -> asyncio.StreamWriter:
    """A writer to a named pipe that is open for reading too."""
    loop, protocol = asyncio.get_running_loop(), Protocol(asyncio.StreamReader())
    transport, _ = await loop.connect_write_pipe(lambda: protocol, file)
    loop._remove_reader(file.fileno())  # type: ignore[attr-defined]  # asyncio would take our own unread text for the pipe's closing
    return asyncio.StreamWriter(transport, protocol, None, loop)


def finish_reading(transport: asyncio.ReadTransport, reader: asyncio.StreamReader, file: FileIO) -> None:
    if not transport.is_closing():
        reader.feed_data(_remainder(file))
        transport.close()


def _remainder(file: FileIO) -> bytes:
    data = bytearray()
    # A released child may go on writing for ever. No pipe holds more than the limit.
    with contextlib.suppress(OSError):
        while len(data) < STREAM_LIMIT and (part := file.read(1 << 16)):
            data += part
    return bytes(data)


def terminal() -> tuple[int, int]:
    """Our end and the child's of a terminal that passes bytes unchanged; of a pipe, if there is none."""
    try:
        ours, theirs = os.openpty()
    except OSError:
        return os.pipe()
    modes = termios.tcgetattr(theirs)
    modes[1] &= ~termios.OPOST
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", _TERMINAL_ROWS, _TERMINAL_COLUMNS, 0, 0))
    return ours, theirs
