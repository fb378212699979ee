"""A runtime's own account of its threads, for a process that no debugger can enter."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from haltpoint.core.frames import StackFrame
from haltpoint.languages.rules.waits import ThreadState


class DumpedThread(NamedTuple):
    id: int
    name: str
    stack: Sequence[StackFrame]
    """The frames that are not the user's are subtle."""
    state: ThreadState
    cpu_seconds: float | None
    system_id: int | None


class ThreadDumper(Protocol):
    notes: list[str]
    """What its dumps lack."""

    async def take(self, scratch: Path) -> list[DumpedThread]:
        """The threads as they are now. The process runs on."""
