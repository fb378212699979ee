"""How a language's programs are profiled."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from haltpoint.adapters.host import Host
from haltpoint.core.errors import NotSupported
from haltpoint.core.profiles import Measure, Profile
from haltpoint.core.target import Attach, Launch
from haltpoint.process.hooks import Hook
from haltpoint.process.spawn import Process


class ProfileRequest(NamedTuple):
    what: Measure
    folder: Path
    """An empty folder for this profiler's files, which is removed with the run."""
    root: Path
    """The project's folder."""
    packages: Sequence[str]
    """Installed packages that count as the user's own code."""
    seconds: float
    """The longest that the program will run."""


class Profiler(ABC):
    """One runtime's own profiler, for one run. It is started by `launch`, `hooks` or `enter`."""

    adapter_args: Sequence[str] = ()
    """The keys of `adapter_args` that say what to run, and so count without a debugger too."""

    def __init__(self, host: Host, request: ProfileRequest) -> None:
        self.host, self.request = host, request

    async def instrumented(self, target: Launch) -> Launch:
        """The target, such that preparing it builds in what the profiler needs."""
        return target

    @abstractmethod
    async def launch(self, target: Launch) -> Process:
        """Starts a prepared program under the profiler."""

    async def hooks(self, target: Launch) -> Sequence[Hook]:
        """What gets the profiler into each process of its language under a command."""
        return ()

    def clean_output(self, text: str) -> str:
        """A command's output, without what the runtime prints about the hooks."""
        return text

    async def enter(self, target: Attach) -> None:
        """Starts profiling a process that is already running, until `finish`."""
        raise NotSupported("This runtime cannot be profiled once it runs. Pass the command that starts it.")

    @abstractmethod
    async def finish(self, running: Sequence[int]) -> list[Profile]:
        """A profile of each process, within 5 s. Those of the ids `running` are asked for what they have."""
