"""What `profile` returns."""

from collections.abc import Sequence

from haltpoint.core.results import Inline, Record, Result
from haltpoint.evidence.results import Local, RunOutcome


class HotLine(Record):
    file: str
    line: int
    function: str
    share: float
    """Of the time, or of the bytes that stayed: 0 to 1. Its callees' own lines are not counted in."""
    seconds: float | None = None
    waiting: float | None = None
    """The part of `seconds` in which it did not compute: 0 to 1."""
    bytes: int | None = None
    objects: int | None = None
    growth: str | None = None
    """`growing`; `once` if it had stopped early in the run; `lost` if nothing refers to it any more."""
    kept_by: str | None = None
    source: str | None = None
    path: Sequence[str] = ()
    """Its callers, the nearest first."""
    inside: str | None = None
    """The library's function in which most of it was spent."""
    calls: int | None = None
    hits: int | None = None
    counted_seconds: float | None = None
    values: Sequence[Local] = ()


class ProfileResult(Result):
    verdict: str
    what: str
    stands_out: bool
    """The verdict names a place. Otherwise `hot` is only a ranking."""
    hot: list[HotLine]
    summary: str
    seconds: float
    timed_out: bool
    run: Inline[RunOutcome]
    set_up: Sequence[HotLine] = ()
    """Memory that stayed, but had stopped growing early in the run."""
    packages: Sequence[str] = ()
    """The installed ones whose lines are listed."""
    saved: str | None = None
