"""Input and output, by path, for a program that a debugger starts. Windows has no such thing."""

import asyncio
import contextlib
import os
import sys
from io import FileIO
from pathlib import Path

AVAILABLE = sys.platform != "win32"


class Console:
    """A named pipe, or a file of given text, to read from; and a terminal to write to."""

    stdin: asyncio.StreamWriter | None = None

    def __init__(self, folder: Path) -> None:
        self.input_path = str(folder / "stdin")
        self.output_path = ""
        self.stdout = asyncio.StreamReader(1 << 20)
        self._closing = contextlib.ExitStack()

    async def open(self, text: str | None) -> None:
        if sys.platform == "win32":
            raise NotImplementedError
        from haltpoint.process import pipes

        loop = asyncio.get_running_loop()
        if text is None:
            os.mkfifo(self.input_path, 0o600)
            # Opened for reading too, so that neither this nor the program's open waits for the other.
            file = self._closing.enter_context(FileIO(self.input_path, "r+"))
            self.stdin = await pipes.fifo_writer(file)
            self._closing.callback(pipes.abort, self.stdin.transport)
        else:
            Path(self.input_path).write_bytes(text.encode("utf-8", "replace"))
        ours, theirs = pipes.terminal()
        # Until the program has it open, a terminal with no other end would read as closed.
        self._closing.callback(os.close, theirs)
        output = self._closing.enter_context(FileIO(ours, "r"))
        self.output_path = os.ttyname(theirs)
        transport, _ = await loop.connect_read_pipe(lambda: pipes.Protocol(self.stdout), output)
        self._closing.callback(pipes.finish_reading, transport, self.stdout, output)

    def is_awaited(self, process_id: int, any_thread: bool) -> bool:
        """Whether the process waits for input. Only Linux can tell."""
        if sys.platform != "linux" or self.stdin is None or self.stdin.is_closing():
            return False
        from haltpoint.process.blocked import reads_pipe

        return reads_pipe(process_id, os.stat(self.input_path).st_ino, any_thread)

    def close(self) -> None:
        """What the program wrote stays readable."""
        self._closing.close()
