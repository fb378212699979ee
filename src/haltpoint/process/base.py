"""What every platform's child process offers, and the order in which it ends."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal

Output = Literal["separate", "merged", "terminal"]

# The longest line that `readline` accepts. A child that gets twice this far ahead of its reader waits.
STREAM_LIMIT = 1 << 20

# A process in uninterruptible sleep, or held by a tracer, can outlast being killed.
KILL_PATIENCE = 2.0
# Longer than the guard or the keeper takes over a parting.
_PART_PATIENCE = 25.0


class Process(ABC):
    """A child and all its descendants. Its owner calls `end`, `part` or `release`, even if it has exited."""

    pid: int
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader

    def __init__(self) -> None:
        self.returncode: int | None = None
        self._exited = asyncio.Event()
        self._tree_ended = asyncio.Event()
        self._released = False

    async def wait(self) -> int:
        """The child's exit code, or minus the number of the signal that killed it."""
        await self._exited.wait()
        assert self.returncode is not None
        return self.returncode

    async def wait_tree(self) -> None:
        """Return once the child and all its descendants have ended."""
        await self._tree_ended.wait()

    async def end(self, grace: float = 0) -> None:
        """End the whole tree, after asking it to and waiting up to `grace` seconds.

        Cancelling cuts the grace short and nothing else. Output already written stays readable. A
        released tree is left alone.
        """
        if self._released:
            return
        try:
            if grace > 0 and not self._tree_ended.is_set():
                self._terminate()
                await self._wait_tree_for(grace)
        finally:
            if not self._released:
                await self._finish(self._kill, KILL_PATIENCE)

    async def part(self) -> None:
        """End the tree as the server's death would: after its farewell, or after its work if it is spared.

        Cancelling changes nothing.
        """
        if not self._released:
            await self._finish(self._part, _PART_PATIENCE)

    async def release(self) -> None:
        """Let the tree outlive us. Its stdin closes, and its further output is discarded."""
        if not self._released:
            self._released = True
            self._let_go()
            await asyncio.sleep(0)  # Transports close their descriptors on the loop's next turn.

    @abstractmethod
    def set_detach_requests(self, messages: Sequence[bytes], read_fd: int, write_fd: int) -> None:
        """Replace the messages that are written to `write_fd` if the server dies; none clears them."""

    @abstractmethod
    def spare(self) -> None:
        """Give the child time to finish on `part`, and where the platform allows, if the server dies."""

    @abstractmethod
    def wake(self) -> None:
        """Have any of the tree that a signal has frozen carry on."""

    @abstractmethod
    def reads_stdin(self, any_thread: bool = False) -> bool:
        """Whether a main thread in the tree, or any thread, waits for our input. Only Linux can tell."""

    @abstractmethod
    def descriptors(self) -> tuple[int, int]:
        """Our ends of the child's stdout and stdin; -1 for one that is closed."""

    async def _finish(self, begin: Callable[[], None], patience: float) -> None:
        begin()
        cancelled = None
        overdue = asyncio.get_running_loop().call_later(patience, self._give_up)
        while not self._tree_ended.is_set():
            try:
                await self._tree_ended.wait()
            except asyncio.CancelledError as error:
                cancelled = error
        overdue.cancel()
        self._close_streams()
        await asyncio.sleep(0)  # Transports close their descriptors on the loop's next turn.
        if cancelled:
            raise cancelled

    async def _wait_tree_for(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._tree_ended.wait()

    def _note_exit(self, code: int) -> None:
        if self.returncode is None:
            self.returncode = code
            self._exited.set()

    @abstractmethod
    def _terminate(self) -> None:
        """Ask the tree to end."""

    @abstractmethod
    def _part(self) -> None:
        """Start the farewell, which ends in killing the tree."""

    @abstractmethod
    def _kill(self) -> None:
        """Start killing the tree."""

    @abstractmethod
    def _give_up(self) -> None:
        """Make a last attempt on a tree that outlasted `_kill`, and declare it ended."""

    @abstractmethod
    def _close_streams(self) -> None:
        """Close our ends of the child's streams, keeping what it wrote."""

    @abstractmethod
    def _let_go(self) -> None:
        """Stop tying the tree's life to ours."""
