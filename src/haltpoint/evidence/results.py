"""What the evidence tools return."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

from haltpoint.core.blind_spots import Unseen
from haltpoint.core.results import Inline, Json, Record, Result
from haltpoint.session.results import SourceLine


class Local(Record):
    name: str
    value: str


class Frame(Record):
    name: str
    file: str | None
    line: int | None
    library: str | None = None
    address: str | None = None
    locals: list[Local] | None = None
    """None for a frame that is only named, with no source."""
    changing: list[Local] | None = None
    """In a loop that was sampled: these changed, and `locals` did not."""
    folded: int = 0
    folded_kind: str = ""
    first_line: int | None = None
    last_line: int | None = None
    """The extent of its statement or loop, which a result has as `source`."""
    source: list[SourceLine] | None = None
    difference: str | None = None
    """Where two values that should be equal first differ."""


class Stack(Record):
    title: str
    frames: list[Frame]


class Callee(TypedDict):
    name: str
    arguments: str
    result: NotRequired[str]
    raised: NotRequired[str]
    calls: NotRequired[list["Callee"]]
    more_calls: NotRequired[int]
    """How many more it made, which are not shown."""
    times: NotRequired[int]
    """It stands for that many calls in a row that look alike."""
    folded: NotRequired[int]
    """It stands for that many calls of the function, which are not shown."""
    unfollowed: NotRequired[bool]
    """Some of its calls, or its end, were not seen."""
    seconds: NotRequired[float]
    """How long it took while it was followed, if it was slow."""


class SlowLine(TypedDict):
    line: int
    seconds: float
    passes: int
    """How many slow passes the time adds up."""


class Step(TypedDict):
    """One line that ran, or a fold. `inside.probe.rounds` adds `round` and makes the folds."""

    line: int
    text: NotRequired[str]
    changed: NotRequired[list[dict[str, str]]]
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


class ClientOutcome(Record):
    exit_code: int
    output: str


class TestCounts(Record):
    passed: int
    failed: int
    skipped: int
    cancelled: int | None = None
    """Those that the runner gave up on, if it counts them apart from the failed."""

    @property
    def unsuccessful(self) -> int:
        return self.failed + (self.cancelled or 0)

    def __str__(self) -> str:
        return ", ".join(f"{count} {word}" for word, count in vars(self).items() if count or word == "passed")


class FailedRequest(Record):
    method: str
    url: str
    error: str
    """An HTTP status, or the browser's word for a network error."""
    count: int


class RunOutcome(Record):
    exit_code: int | None
    output: str
    tests: TestCounts | None = None
    client: ClientOutcome | None = None
    notes: Sequence[str] = ()
    unseen: Sequence[Unseen] = ()
    failed_requests: list[FailedRequest] | None = None


class DumpFacts(Record):
    kind: str
    system: str
    bitness: int
    program: str
    process_id: int | None
    threads: int
    modules: int
    exception: Json | None
    """From `Fault.describe`."""
    analysis: Json | None = None
    """What DbgEng's `!analyze` found."""
    without_symbols: list[str] | None = None
    rip: str | None = None
    instruction: str | None = None
    symbol: str | None = None
    registers: dict[str, str] | None = None


class Diagnosis(Result, kw_only=True):
    verdict: str
    kind: str
    frames: list[Frame]
    related: Sequence[Stack] = ()
    run: Inline[RunOutcome]
    dump: DumpFacts | None = None
    next: str | None = None
    """The call to make, where this one cannot point at the fault."""

    @property
    def shows_fault(self) -> bool:
        return self.kind != "exit" or bool(self.run.exit_code)


class TraceResult(Result, kw_only=True):
    """How a traced run ended."""

    ended: str
    kind: str
    run: Inline[RunOutcome]

    @property
    def shows_fault(self) -> bool:
        return self.kind != "exit" or bool(self.run.exit_code)


class Tally(Record, kw_only=True):
    """How often something was seen: a value, a type, NaN or an error."""

    name: str | None = None
    value: str | None = None
    count: int
    first_hit: int | None = None
    message: str | None = None


class ValueSummary(Record, kw_only=True):
    """One expression over all hits. `inside.probe.summary` gathers it."""

    name: str
    count: int
    first: str | None = None
    last: str | None = None
    last_hit: int | None = None
    all: list[str] | None = None
    min: str | None = None
    max: str | None = None
    sizes: Sequence[int] = ()
    distinct: int | None = None
    commonest: list[Tally]
    types: list[Tally]
    nan: Tally | None = None
    errors: Tally | None = None
    undescribed: int = 0
    none: Tally | None = None
    location: str | None = None
    """Set if the trace has several."""


class LocationHits(Record):
    name: str
    hits: int
    message: str | None = None


class Expectation(Record):
    """How often `expect` failed, and where it first did."""

    condition: str
    failures: int
    hit: int | None = None
    frames: list[Frame] | None = None
    error: str | None = None


class ValueTraceResult(TraceResult):
    verdict: str
    hits: int
    locations: list[LocationHits]
    values: list[ValueSummary]
    expect: Expectation | None = None

    @property
    def shows_fault(self) -> bool:
        return super().shows_fault or bool(self.expect and self.expect.failures)


class TracedCall(Record):
    function: Frame
    call: str
    """Which of the calls it is."""
    caller: Frame | None
    arguments: list[Local]


class CallTraceResult(TraceResult, kw_only=True):
    verdict: str
    traced: Inline[TracedCall | None] = None
    steps: list[Step]
    slow_lines: Sequence[SlowLine] | None = None
    returned: str | None = None
    raised: str | None = None
