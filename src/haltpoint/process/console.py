"""Standard streams that have paths, for a program that a debugger starts. Not on Windows."""

import asyncio
import contextlib
import os
import sys
from io import FileIO
from pathlib import Path

from haltpoint.process.base import STREAM_LIMIT

AVAILABLE = sys.platform != "win32"


class Console:
    """The program's input, a named pipe or a file of given text; and its output, a terminal."""

    stdin: asyncio.StreamWriter | None = None

    def __init__(self, folder: Path) -> None:
        self.input_path = str(folder / "stdin")
        self.output_path = ""
        self.stdout = asyncio.StreamReader(STREAM_LIMIT)
        self._closing = contextlib.ExitStack()

    async def open(self, text: str | None) -> None:
        if sys.platform == "win32":
            raise NotImplementedError
        from haltpoint.process import pipes

        if text is None:
            os.mkfifo(self.input_path, 0o600)
            # Opened for reading too, so that neither this nor the program's open waits for the other.
            file = self._closing.enter_context(FileIO(self.input_path, "r+"))
            self.stdin = await pipes.connect_writer(file, self._closing)
        else:
            Path(self.input_path).write_bytes(text.encode("utf-8", "replace"))
        ours, theirs = pipes.terminal()
        # Until the program has it open, a terminal with no other end would read as closed.
        self._closing.callback(os.close, theirs)
        output = self._closing.enter_context(FileIO(ours, "r"))
        self.output_path = os.ttyname(theirs)
        await pipes.connect_reader(output, self.stdout, self._closing)

    def is_awaited(self, process_id: int, any_thread: bool) -> bool:
        """Whether the process waits for input. Only Linux can tell."""
        if sys.platform != "linux" or self.stdin is None or self.stdin.is_closing():
            return False
        from haltpoint.process.blocked import reads_pipe

        return reads_pipe(process_id, os.stat(self.input_path).st_ino, any_thread)

    def close(self) -> None:
        """Closes both. What the program wrote stays readable."""
        self._closing.close()
