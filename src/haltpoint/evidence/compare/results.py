"""What `compare` returns."""

from collections.abc import Sequence

from haltpoint.core.results import Record, Result
from haltpoint.evidence.results import Frame, Local

DETAILED, MOST_SUSPECTS = 10, 30


class Suspect(Record):
    """A statement that may be at fault. `file` is absolute until the reply is made."""

    file: str
    line: int
    end_line: int
    function: str
    source: str
    values: list[Local] | None = None
    """What it saw in the failing run."""
    passing_values: list[Local] | None = None
    """The same in a passing run that took the same path."""
    evidence: str | None = None
    """A few words on what singles it out, such as an experiment's outcome."""


class Ranking(Record):
    suspects: Sequence[Suspect] = ()
    """The likeliest first."""
    basis: str = ""
    """What they were ranked against, such as "against 12 passing tests". With no suspects, why."""
    notes: Sequence[str] = ()


class StateChange(Record):
    """Something that a polluter left changed, and the line that wrote it."""

    name: str
    before: str | None = None
    after: str | None = None
    file: str | None = None
    line: int | None = None
    function: str | None = None
    source: str | None = None
    called_from: Sequence[Frame] = ()
    is_named: bool = True
    """The code that the failing test ran mentions it."""


class Comparison(Result, kw_only=True):
    verdict: str
    test: str | None = None
    message: str | None = None
    """The failure, in the runner's words."""
    expected: str | None = None
    actual: str | None = None
    polluter: str | None = None
    polluters: Sequence[str] = ()
    """All of them, where it takes several."""
    needs: Sequence[str] = ()
    """The tests without which it fails."""
    state: Sequence[StateChange] = ()
    failures: int | None = None
    runs: int
    """For a flaky test, the plain repeats that `failures` counts among. Otherwise `total_runs`."""
    total_runs: int
    command: str | None = None
    """One that failed every time that it was run."""
    basis: str | None = None
    suspects: list[Suspect]
    exit_code: int | None
    output: str
    notes: Sequence[str] = ()

    @property
    def shows_fault(self) -> bool:
        return not self.verdict.startswith("passes")
