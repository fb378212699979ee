"""What adapters, languages and runners may ask of the run that they work for."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.settings import Settings
from haltpoint.dap.client import Client
from haltpoint.dap.transports import Channel
from haltpoint.process.console import Console
from haltpoint.process.hooks import Hook
from haltpoint.process.run import Finished
from haltpoint.process.spawn import Output, Process


class Host(Protocol):
    """Owns all that is started for one run, and ends it with the run."""

    settings: Settings

    async def start_adapter(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], *, speaks_dap: bool
    ) -> Process:
        """A debugger's process. What it prints, besides DAP, is kept for error messages."""

    async def start_program(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        output: Output = "merged",
        *,
        suspended: bool = False,
        clean: Callable[[str], str] = str,
    ) -> Process:
        """The debugged program, with the session's input and output. Its output passes through `clean`."""

    async def hooked(self, env: Mapping[str, str], hooks: Sequence[Hook]) -> dict[str, str]:
        """The environment for a command whose processes are to be entered through the hooks, and listed."""

    async def start_task(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], on_output: Callable[[str], None]
    ) -> Process:
        """A process that runs beside the program."""

    async def build(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Finished:
        """Runs a command to its end. Its latest line is the session's progress."""

    async def open_console(self) -> Console | None:
        """The session's input and output as paths, for a debugger that starts the program itself."""

    def printed_so_far(self, since: int | None = None) -> tuple[int, str]:
        """The offset of the output's end, and what is kept of it past `since`, masked at the same length."""

    def scratch(self) -> Path:
        """A private folder that is removed with the run."""

    def client(self, channel: Channel) -> Client: ...

    def background(self, work: Awaitable[None]) -> None:
        """Runs work in a task. If it fails, so does the run."""

    def defer(self, cleanup: Callable[[], object]) -> None: ...

    def progress(self, text: str) -> None:
        """Says what a slow start is doing."""

    def note(self, text: str) -> None:
        """Tells the caller something, once."""

    def unseen(self, spot: BlindSpot) -> None:
        """Says that the program may run code unwatched, which weakens every "never" about this run."""
