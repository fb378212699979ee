"""Running a command to its end, for its output."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from haltpoint.core.data import dataclass
from haltpoint.process.spawn import Process, spawn

_CHUNK = 1 << 16
_LONGEST_LINE = 1 << 20


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str


async def run(
    argv: Sequence[str],
    *,
    cwd: Path | str | None = None,
    env: Mapping[str, str] | None = None,
    merge: bool = False,
    on_line: Callable[[str], None] | None = None,
    max_bytes: int = 4_000_000,
    may_finish: bool = False,
    stdin: str | None = None,
) -> Finished:
    """The command's exit code and output. Whatever it leaves running is ended, as it is on cancellation.

    `on_line` gets each line of either stream as it comes, without its ending. A stream that passes
    `max_bytes` keeps its head and its tail, around a note of how much is left out. A `may_finish`
    command does harm if it is cut short, so cancellation and the server's death leave it time to finish.
    """
    process = await spawn(argv, cwd=cwd, env=env, output="merged" if merge else "separate")
    if may_finish:
        process.let_finish()
    stdout, stderr = _OutputBuffer(max_bytes, on_line), _OutputBuffer(max_bytes, on_line)
    tasks = [
        asyncio.create_task(work)
        for work in (stdout.read(process.stdout), stderr.read(process.stderr), _end_after_exit(process))
    ]
    try:
        process.stdin.write((stdin or "").encode("utf-8", "replace"))
        process.stdin.close()
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await process.detach_and_end()
    return Finished(await process.wait(), stdout.text(), stderr.text())


async def _end_after_exit(process: Process) -> None:
    # A descendant that inherited the output would otherwise hold it open for ever.
    await process.wait()
    await process.end()


class _OutputBuffer:
    def __init__(self, limit: int, on_line: Callable[[str], None] | None) -> None:
        self._limit = limit
        self._on_line = on_line
        self._head = bytearray()
        self._tail = bytearray()
        self._omitted = 0
        self._line = b""

    async def read(self, stream: asyncio.StreamReader) -> None:
        while data := await stream.read(_CHUNK):
            self._keep(data)
            self._report_lines(data)
            await asyncio.sleep(0)  # Reading what is already buffered never yields.
        if self._line:
            self._report_lines(b"\n")

    def text(self) -> str:
        gap = f"\n[{self._omitted} bytes left out]\n".encode("ascii") if self._omitted else b""
        return _decode(bytes(self._head + gap + self._tail))

    def _keep(self, data: bytes) -> None:
        room = self._limit // 2 - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if (excess := len(self._head) + len(self._tail) - self._limit) > 0:
            del self._tail[:excess]
            self._omitted += excess

    def _report_lines(self, data: bytes) -> None:
        if not self._on_line:
            return
        *lines, self._line = re.split(rb"\r?\n", self._line + data)
        if len(self._line) > _LONGEST_LINE:
            lines.append(self._line)
            self._line = b""
        for line in lines:
            self._on_line(_decode(line))


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace")
