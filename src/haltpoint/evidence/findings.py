"""The evidence that a run gives. A collector in the program and a debugger gather the same."""

from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Literal

from haltpoint.core.blind_spots import BlindSpot, BlindSpots
from haltpoint.core.claims import Claims
from haltpoint.core.data import dataclass
from haltpoint.core.results import Record
from haltpoint.evidence.results import (
    FailedRequest,
    Frame,
    Local,
    SlowLine,
    Stack,
    Step,
    TestCounts,
    ValueSummary,
)
from haltpoint.process.run import Finished
from haltpoint.session.output import Output

Kind = Literal[
    "crash",
    "failed test",
    "exception",
    "compile error",
    "failed request",
    "sanitizer",
    "deadlock",
    "busy loop",
    "waiting for input",
    "blocked",
    "unfinished",
    "exit",
]
HANGS: tuple[Kind, ...] = ("deadlock", "busy loop", "waiting for input", "blocked")
"""The most important first."""
SLOW = "slow, and still making progress"


@dataclass(eq=False)
class Finding:
    kind: Kind
    title: str
    """It follows the kind, as in "deadlock: TITLE"."""
    frames: list[Frame] = field(default_factory=list)
    """The innermost first."""
    related: list[Stack] = field(default_factory=list)
    """Causes, other threads, other failures."""
    test: str | None = None
    """For failed tests: the name of the one that the frames belong to."""

    @property
    def top(self) -> Frame | None:
        """The innermost frame that has source and values."""
        return next((each for each in self.frames if each.locals is not None), None)


class BrokenExpectation(Record):
    hit: int
    frames: list[Frame]
    error: str | None = None


class Site(Record):
    """What happened at one location."""

    file: str | None
    line: int | None
    function: str | None = None
    hits: int = 0
    passes: int = 0
    """The hits, and the passes that `when` turned away."""
    why_not: str | None = None
    """Why it had no pass."""
    is_unwatched: bool = False
    """It may have run all the same, in code that has no source map."""
    when_errors: int = 0
    when_error: str | None = None
    values: Sequence[ValueSummary] = ()
    failures: int = 0
    first_failure: BrokenExpectation | None = None


class CallTrace(Record):
    """One function that has the name asked for, and the chosen call of it, if that came."""

    name: str
    file: str | None
    line: int | None
    calls: int = 0
    matches: int = 0
    when_error: str | None = None
    arguments: list[Local] | None = None
    """Set once the chosen call has begun."""
    caller: Frame | None = None
    steps: Sequence[Step] = ()
    slow_lines: Sequence[SlowLine] = ()
    suspended: bool = False
    """It is a generator that was not run to its end."""
    returned: str | None = None
    raised: str | None = None


@dataclass
class PageFacts:
    """What the run of a page gave besides its findings."""

    ending: str
    requests: list[FailedRequest]
    console_errors: int
    caught: list[Finding]
    """Errors that were caught, and given to `console.error`."""


@dataclass
class Evidence:
    """All that one run gave."""

    output: Output
    show_path: Callable[[str], str]
    exit_code: int | None = None
    timed_out: bool = False
    findings: list[Finding] = field(default_factory=list)
    """The most important first. The traces report the first too, as the way the run ended."""
    sites: list[Site] = field(default_factory=list)
    traces: list[CallTrace] = field(default_factory=list)
    why_unwatched: str | None = None
    """Why no breakpoint bound in the function to trace, which may have been called all the same."""
    notes: list[str] = field(default_factory=list)
    server: str | None = None
    """The state of a server that had no request under way when it was ended."""
    client: Finished | None = None
    tests: TestCounts | None = None
    seconds: float | None = None
    """How long the run was given, if not what the caller asked for."""
    failed: dict[str, list[Frame]] = field(default_factory=dict, kw_only=True)
    """Under a debugger: each test that its runner reports as failed, with the frames of its cause."""
    is_command: bool = False
    """It may have had processes that nothing watches, such as a shell's."""
    is_unwatched: bool = False
    """None of the command's processes was entered."""
    unseen: BlindSpots = field(default_factory=BlindSpots)
    report_stops: list[list[Frame]] = field(default_factory=list)
    """The stacks that a debugger read while a sanitizer was reporting."""
    growth: str | None = None
    """Words on memory that was still growing when time ran out."""
    page: PageFacts | None = None

    def __post_init__(self) -> None:
        self.reports = self.output.reports
        """Sanitizers' reports, which outlast the shortening of `output`."""

    @property
    def claims(self) -> Claims:
        """What may be said of the run. One that was cut short might have done more."""
        after = f"after {self.seconds:g} s" if self.seconds else "when time ran out"
        cut = [BlindSpot("end", f"still running {after}")] if self.timed_out else []
        return Claims([*self.unseen, *cut])
