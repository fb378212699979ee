"""What the evidence tools are asked."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import field

from haltpoint.core.data import dataclass
from haltpoint.core.locations import Location
from haltpoint.core.settings import Settings
from haltpoint.languages.registry import LIBRARY_FOLDERS
from haltpoint.plan import Plan

START_SECONDS = 28.0
"""How long a build may take, if the caller has allowed less for the run itself."""
LONGEST_SECONDS = 36.0
"""How long a run that makes progress may go on, if the caller has set no timeout."""
WRAP_UP_SECONDS = 6.0
"""How long examining a hang and ending the program may take."""


@dataclass
class Inquiry:
    """One run to make, whatever is asked of it."""

    plan: Plan
    settings: Settings
    seconds: float
    """How long the program may run."""
    latest: float
    """The `time.monotonic()` at which the run is cut short, however long the start has taken."""
    progress: Callable[[str], None] = lambda text: None
    client: Sequence[str] = ()
    """A command to run once the program listens."""
    waits_for_progress: bool = False
    """`seconds` counts from the last sign of progress."""
    began: float = field(default_factory=time.time)
    """Files that are older are not of this run."""

    def is_users(self, file: str | None) -> bool:
        """Whether a file is the user's own, going by its path alone."""
        target = self.plan.target
        path = target.cwd / (file or "<")
        folders = (self.plan.root, *filter(None, [target.program and target.program.parent]))
        return os.path.isfile(path) and any(
            path.is_relative_to(each) and LIBRARY_FOLDERS.isdisjoint(path.relative_to(each).parts)
            for each in folders
        )


@dataclass(frozen=True)
class ValuesQuestion:
    at: Sequence[Location]
    expressions: Sequence[str]
    """Empty for the names on each line."""
    when: str | None
    expect: str | None


@dataclass(frozen=True)
class CallQuestion:
    function: str
    when: str | None
    call: int
    depth: int = 1
    """How many levels of callees to show."""
    packages: Sequence[str] = ()
    """The libraries whose callees are shown too."""
