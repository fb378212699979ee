"""The requests that calls have sent to a session's debugger, and that have not finished."""

import asyncio
import contextlib
from collections.abc import Coroutine, Iterator
from typing import Any, TypeVar

from haltpoint.dap.client import Disconnected

_Outcome = TypeVar("_Outcome")
_SETTLE_SECONDS = 1.0


class PendingRequests:
    def __init__(self) -> None:
        self._changes: set[asyncio.Task[Any]] = set()
        self._reads = 0
        self._one_done = asyncio.Event()

    @property
    def is_busy(self) -> bool:
        return bool(self._reads or self._changes)

    async def change(self, work: Coroutine[Any, Any, _Outcome]) -> _Outcome:
        """The outcome of work that changes the debugger. It goes on if its caller is cancelled.

        Given up halfway, it would leave the session and the debugger believing different things.
        """
        task = asyncio.create_task(work)
        self._changes.add(task)
        task.add_done_callback(self._changed)
        await asyncio.wait([task])
        if task.cancelled():
            raise Disconnected("The session has ended.")
        return task.result()

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        self._reads += 1
        try:
            yield
        finally:
            self._reads -= 1
            self._one_done.set()

    async def settle(self) -> None:
        """Waits briefly for other calls to finish reading a stop, before the process is moved."""
        if not self.is_busy:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_SETTLE_SECONDS):
                while self.is_busy:
                    self._one_done.clear()
                    await self._one_done.wait()

    def abandon(self) -> None:
        for task in self._changes:
            task.cancel()

    def _changed(self, task: "asyncio.Task[Any]") -> None:
        self._changes.discard(task)
        self._one_done.set()
        if not task.cancelled():
            task.exception()  # Marks it as seen: its caller may have gone.
