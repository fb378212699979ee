"""What a session shares with its runs and their processes."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from haltpoint.core.settings import Settings
from haltpoint.session.breakpoints import Breakpoints
from haltpoint.session.output import Output
from haltpoint.session.pending import PendingRequests

_MAX_NOTES = 20


class Updates:
    """Wakes the calls that wait on a session, and keeps the notes for its next reply."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.watchers: list[Callable[[], None]] = []
        """Called at every change, and also at those that end no wait. None may block."""
        self.edits = 0
        """How often values may have been changed while the program was stopped."""
        self._changed = asyncio.Event()

    def note(self, text: str) -> None:
        text = text.strip()[:1000]
        if text and text not in self.notes:
            self.notes = [*self.notes[-_MAX_NOTES + 1 :], text]

    def take_notes(self) -> list[str]:
        notes, self.notes = self.notes, []
        return notes

    def tell_watchers(self) -> None:
        for watcher in self.watchers:
            watcher()

    def edited(self) -> None:
        self.edits += 1
        self.tell_watchers()

    def changed(self) -> None:
        self.tell_watchers()
        self._changed.set()
        self._changed = asyncio.Event()

    async def next_change(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()


@dataclass(frozen=True)
class Shared:
    settings: Settings
    output: Output
    breakpoints: Breakpoints = field(default_factory=Breakpoints)
    pending: PendingRequests = field(default_factory=PendingRequests)
    updates: Updates = field(default_factory=Updates)
    before_ready: list[Callable[[Any], Awaitable[None]]] = field(default_factory=list)
    """Each is given a `Debuggee` whose handshake has just ended."""
