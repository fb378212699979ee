"""The questions, and the evidence for them. The probe and the debuggers gather the same shapes."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, Protocol, TypedDict

from haltpoint.core.locations import Location
from haltpoint.core.settings import Settings
from haltpoint.core.target import Target
from haltpoint.process.run import Finished
from haltpoint.session.output import Output

Kind = Literal[
    "crash", "failed test", "exception", "deadlock", "busy loop", "waiting for input", "blocked", "exit"
]
HANGS: tuple[Kind, ...] = ("deadlock", "busy loop", "waiting for input", "blocked")
"""The most telling first."""

START_SECONDS = 28.0
"""How long a build may take, if the caller has allowed less for the run itself."""
WRAP_UP_SECONDS = 6.0
"""How long examining a hang and ending the program may take."""
_OTHERS_FOLDERS = frozenset({"node_modules", "site-packages", "dist-packages", "vendor", "gems"})


def is_users(file: str | None, target: Target) -> bool:
    """Whether a file is the user's own, going by its path alone."""
    path = target.cwd / (file or "<")
    folders = (target.project or target.cwd, *filter(None, [target.program and target.program.parent]))
    return os.path.isfile(path) and any(
        path.is_relative_to(each) and _OTHERS_FOLDERS.isdisjoint(path.relative_to(each).parts)
        for each in folders
    )


@dataclass
class Inquiry:
    target: Target
    settings: Settings
    seconds: float
    """How long the program may run."""
    latest: float
    """The `time.monotonic()` at which the run is cut short, however long the start has taken."""
    progress: Callable[[str], None] = lambda text: None
    client: Sequence[str] = ()
    """A command to run once the program listens."""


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


class Value(TypedDict):
    name: str
    value: str


class Frame(TypedDict):
    name: str
    file: str | None
    line: int | None
    last_line: NotRequired[int]
    """Set to show source up to this line, and not just `line`."""
    first_line: NotRequired[int]
    locals: NotRequired[list[Value]]
    """Leave it out for a frame that is only named, with no source."""
    changing: NotRequired[list[Value]]
    """In a loop that was sampled: these changed, and `locals` did not."""
    address: NotRequired[str]
    folded: NotRequired[int]
    folded_kind: NotRequired[str]


class Stack(TypedDict):
    title: str
    frames: list[Frame]
    """The innermost first."""


class Finding(Stack):
    """`title` goes on from the kind, as in "deadlock: TITLE"."""

    kind: Kind
    related: NotRequired[list[Stack]]
    """Causes, other threads, other failures."""


class Failure(TypedDict):
    hit: int
    frames: list[Frame]
    error: NotRequired[str]


class Site(TypedDict):
    """What happened at one location."""

    file: str | None
    line: int | None
    function: NotRequired[str]
    hits: int
    passes: int
    """The hits, and the passes that `when` turned away."""
    why_not: NotRequired[str]
    """Why it had no pass."""
    when_errors: NotRequired[int]
    when_error: NotRequired[str]
    values: list[dict[str, Any]]
    """Each from `inside.probe.summary.Summary.report`."""
    failures: NotRequired[int]
    first_failure: NotRequired[Failure]


class Callee(TypedDict):
    name: str
    arguments: str
    result: NotRequired[str]
    raised: NotRequired[str]


class Step(TypedDict):
    """One line that ran, or a fold. `inside.probe.rounds` adds `round` and makes the folds."""

    line: int
    changed: NotRequired[list[Value]]
    calls: NotRequired[list[Callee]]
    more_calls: NotRequired[int]
    yielded: NotRequired[str]
    raised: NotRequired[str]
    round: NotRequired[int]
    unseen_rounds: NotRequired[bool]
    """It stands for the rest of a loop, which ran without being followed."""
    folded_rounds: NotRequired[list[int]]
    left_out: NotRequired[int]
    """It stands for that many steps, in a call too long to keep."""


class CallTrace(TypedDict):
    """One function that has the name asked for, and the chosen call of it, if that came."""

    name: str
    file: str | None
    line: int | None
    calls: int
    matches: int
    when_error: NotRequired[str]
    arguments: NotRequired[list[Value]]
    caller: NotRequired[Frame]
    steps: NotRequired[list[Step]]
    lines_run: NotRequired[int]
    suspended: NotRequired[bool]
    """It is a generator that was not run to its end."""
    returned: NotRequired[str]
    raised: NotRequired[str]


@dataclass
class Evidence:
    """All that one run gave."""

    output: Output
    show_path: Callable[[str], str]
    exit_code: int | None = None
    timed_out: bool = False
    findings: list[Finding] = field(default_factory=list)
    """The most telling first. The traces report the first too, as the way the run ended."""
    sites: list[Site] = field(default_factory=list)
    traces: list[CallTrace] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    server: str | None = None
    """The state of a server that had no request under way when it was ended."""
    client: Finished | None = None


class Gatherer(Protocol):
    """A module that can gather evidence. Each function leaves nothing of its own running."""

    async def diagnose(self, inquiry: Inquiry) -> Evidence: ...

    async def trace_values(self, inquiry: Inquiry, question: ValuesQuestion) -> Evidence: ...

    async def trace_call(self, inquiry: Inquiry, question: CallQuestion) -> Evidence: ...
