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


class _Protocol(asyncio.StreamReaderProtocol):
    def connection_lost(self, exc: Exception | None) -> None:
        # A terminal reports its end as EIO, and a child may well leave its input unread.
        super().connection_lost(None)


class Pipes:
    """Both ends of a child's streams. `close` is safe at any point after construction."""

    stdin: asyncio.StreamWriter

    def __init__(self) -> None:
        self.stdout = asyncio.StreamReader(STREAM_LIMIT)
        self.stderr = asyncio.StreamReader(STREAM_LIMIT)
        self._outputs: list[FileIO] = []
        self._closing = contextlib.ExitStack()

    @contextlib.contextmanager
    def open(self, output: Output) -> Iterator[list[int]]:
        """The child's stdin, stdout and stderr, which last for the block, and then our ends of its output."""
        with contextlib.ExitStack() as child_ends:
            stdin, ours = os.pipe()
            child_ends.callback(os.close, stdin)
            self._input = self._closing.enter_context(FileIO(ours, "w"))
            written = []
            for _ in range(2 if output == "separate" else 1):
                ours, theirs = terminal() if output == "terminal" else os.pipe()
                child_ends.callback(os.close, theirs)
                self._outputs.append(self._closing.enter_context(FileIO(ours, "r")))
                written.append(theirs)
            yield [stdin, written[0], written[-1], *(file.fileno() for file in self._outputs)]

    async def connect(self) -> None:
        self.stdin = await connect_writer(self._input, self._closing)
        for file, reader in zip(self._outputs, (self.stdout, self.stderr), strict=False):
            await connect_reader(file, reader, self._closing)
        if len(self._outputs) == 1:
            self.stderr.feed_eof()

    def descriptors(self) -> tuple[int, int]:
        """Our ends of stdout and stdin; -1 for one that is closed."""
        stdout, stdin = (-1 if file.closed else file.fileno() for file in (self._outputs[0], self._input))
        return stdout, stdin

    def empty_stdin(self) -> int | None:
        """The inode of the stdin pipe, if it is open and holds nothing."""
        if self.stdin.is_closing() or self.stdin.transport.get_write_buffer_size():
            return None
        _, fd = self.descriptors()
        return None if any(fcntl.ioctl(fd, termios.FIONREAD, bytes(4))) else os.fstat(fd).st_ino

    def close(self) -> None:
        """Closes our ends, after moving what the child wrote into the readers."""
        self._closing.close()


async def connect_writer(file: FileIO, closing: contextlib.ExitStack) -> asyncio.StreamWriter:
    """A writer to a pipe. When `closing` closes, what has not been written is dropped."""
    loop, protocol = asyncio.get_running_loop(), _Protocol(asyncio.StreamReader())
    transport, _ = await loop.connect_write_pipe(lambda: protocol, file)
    if file.readable():  # asyncio would take our own unread text for the pipe's closing.
        loop._remove_reader(file.fileno())  # type: ignore[attr-defined]

    @closing.callback
    def abort() -> None:
        if not transport.is_closing() or transport.get_write_buffer_size():
            transport.abort()

    return asyncio.StreamWriter(transport, protocol, None, loop)


async def connect_reader(file: FileIO, reader: asyncio.StreamReader, closing: contextlib.ExitStack) -> None:
    """Feeds `reader` from a pipe or terminal. When `closing` closes, it gets what is still unread there."""
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: _Protocol(reader), file)

    @closing.callback
    def finish() -> None:
        if transport.is_closing():
            return
        rest = b""
        # A released child may go on writing for ever. No pipe holds more than the limit.
        with contextlib.suppress(OSError):
            while len(rest) < STREAM_LIMIT and (part := file.read(1 << 16)):
                rest += part
        reader.feed_data(rest)
        transport.close()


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
