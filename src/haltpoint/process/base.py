"""The interface of a child process on every platform, and the steps by which it ends."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal

from haltpoint.core.waiting import first_of

Output = Literal["separate", "merged", "terminal"]

# The longest line that `readline` accepts. A child that gets twice this far ahead of its reader waits.
STREAM_LIMIT = 1 << 20

# A process in uninterruptible sleep, or held by a tracer, can outlast being killed.
KILL_SECONDS = 2.0
# Longer than the guard or the keeper takes to detach a debugger and end it.
_DETACH_SECONDS = 25.0


class Process(ABC):
    """A child and all its descendants. Its owner always calls `end`, `detach_and_end` or `release`."""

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
        """Returns once the child and all its descendants have ended."""
        await self._tree_ended.wait()

    async def end(self, grace: float = 0) -> None:
        """Kills the whole tree, after asking it to end and waiting up to `grace` seconds.

        Cancelling only shortens the grace. Output already written stays readable. A released tree is
        left alone.
        """
        if self._released:
            return
        try:
            if grace > 0 and not self._tree_ended.is_set():
                self._terminate()
                await first_of(self._tree_ended.wait(), seconds=grace)
        finally:
            if not self._released:
                await self._end_with(self._kill, KILL_SECONDS)

    async def detach_and_end(self) -> None:
        """Sends the detach requests, waits for the child after `let_finish`, and then kills the tree.

        The same happens if the server dies. Cancelling does not stop it.
        """
        if not self._released:
            await self._end_with(self._detach, _DETACH_SECONDS)

    async def release(self) -> None:
        """Lets the tree outlive us. Its stdin closes, and its further output is discarded."""
        if not self._released:
            self._released = True
            self._release()
            await asyncio.sleep(0)  # Transports close their descriptors on the loop's next turn.

    @abstractmethod
    def set_detach_requests(self, messages: Sequence[bytes], read_fd: int, write_fd: int) -> None:
        """Sets the messages that are written to `write_fd` on `detach_and_end`, or if the server dies."""

    @abstractmethod
    def let_finish(self) -> None:
        """Gives the child time to finish on `detach_and_end` and, where possible, if the server dies."""

    def remove_if_orphaned(self, folder: str) -> None:  # noqa: B027 (only a guard can)
        """Has a folder removed once the tree has ended, should the server die first."""

    @abstractmethod
    def wake(self) -> None:
        """Continues any process in the tree that a signal has stopped."""

    def reads_stdin(self, any_thread: bool = False) -> bool:
        """Whether a main thread in the tree, or any thread, waits for our input. Only Linux can tell."""
        return False

    @abstractmethod
    def descriptors(self) -> tuple[int, int]:
        """Our ends of the child's stdout and stdin; -1 for one that is closed."""

    async def _end_with(self, begin: Callable[[], None], seconds: float) -> None:
        """Calls `begin` and waits for the tree to end, by force after `seconds`. Cancellation waits too."""
        begin()
        cancelled = None
        overdue = asyncio.get_running_loop().call_later(seconds, self._force_end)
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

    def _set_exit_code(self, code: int) -> None:
        if self.returncode is None:
            self.returncode = code
            self._exited.set()

    @abstractmethod
    def _terminate(self) -> None:
        """Asks the tree to end."""

    @abstractmethod
    def _detach(self) -> None:
        """Starts sending the detach requests, after which the tree is killed."""

    @abstractmethod
    def _kill(self) -> None:
        """Starts killing the tree."""

    @abstractmethod
    def _force_end(self) -> None:
        """Makes a last attempt on a tree that outlasted `_kill`, and marks it as ended."""

    @abstractmethod
    def _close_streams(self) -> None:
        """Closes our ends of the child's streams, keeping what it wrote."""

    @abstractmethod
    def _release(self) -> None:
        """Stops the tree from being killed when we end."""
