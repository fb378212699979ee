"""What replies say about a session: its state, places, values, frames and threads."""

from collections.abc import Sequence

from haltpoint.core.blind_spots import Unseen
from haltpoint.core.results import Inline, Record


class Place(Record):
    file: str | None
    line: int | None
    function: str | None
    address: str | None = None
    """Set only if there is no file."""


class SourceLine(Record):
    line: int
    text: str
    current: bool = False


class Value(Record):
    """A value as it is shown: masked, and shortened."""

    value: str | None = None
    type: str = ""
    variables_ref: int = 0


class NamedValue(Record):
    name: str
    shown: Inline[Value]


class WatchInfo(Record):
    id: str
    expression: str
    shown: Inline[Value | None] = None
    error: str | None = None


class FrameInfo(Record, kw_only=True):
    id: int
    name: str | None
    source_reference: int = 0
    file: str | None
    line: int | None
    address: str | None = None
    index: int
    folded: int = 0
    """How many frames after this one are not listed."""
    folded_kind: str = ""


class ThreadInfo(Record):
    id: int
    name: str
    current: bool = False
    frames: list[FrameInfo] | None = None
    location: Place | None = None
    inside: str | None = None
    """The library function that the user's code has called."""


class BreakpointInfo(Record, kw_only=True):
    id: str
    file: str | None = None
    line: int | None = None
    name: str | None = None
    function: str | None = None
    access_type: str | None = None
    condition: str | None = None
    hit_condition: str | None = None
    log_message: str | None = None
    moved_from: int | None = None
    verified: bool
    hits: int | None = None
    message: str | None = None


class ExceptionInfo(Record):
    type: str
    message: str
    causes: Sequence[str] = ()


class ErrorInfo(Record):
    code: str
    message: str


class Status(Record):
    """The state of one process."""

    session_id: str
    adapter: str
    state: str
    stop_reason: str | None
    location: Place | None
    thread_id: int | None
    exit_code: int | None
    capabilities: list[str] | None = None
    moment: int | None = None
    detail: str | None = None


class StopDetails(Record):
    """What has been read from a stopped process. Each field is None if it was not read."""

    breakpoint_ids: Sequence[str] = ()
    exception: ExceptionInfo | None = None
    detail: str | None = None
    source: list[SourceLine] | None = None
    locals: list[NamedValue] | None = None
    changed_only: bool = False
    no_longer_listed: Sequence[str] = ()
    more_locals: int = 0
    watches: list[WatchInfo] | None = None
    frames: list[FrameInfo] | None = None
    called_from: list[FrameInfo] | None = None
    threads: list[ThreadInfo] | None = None
    thread_count: int | None = None


class SkippedOutput(Record):
    chars: int
    offset: int


class Snapshot(Record):
    """The state of a session, as every reply carries it."""

    status: Inline[Status]
    details: Inline[StopDetails]
    error: ErrorInfo | None = None
    never_fired: Sequence[BreakpointInfo] = ()
    unseen: Sequence[Unseen] = ()
    also_stopped: Sequence[str] = ()
    output: str | None = None
    output_skipped: SkippedOutput | None = None
    notes: Sequence[str] = ()
