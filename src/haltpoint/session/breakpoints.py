"""A session's breakpoints: what the caller asked for, and what has become of each."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import field
from pathlib import Path
from typing import Literal

from haltpoint.core.claims import Claim, Claims
from haltpoint.core.conditions import HitCondition
from haltpoint.core.data import dataclass
from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.locations import Location
from haltpoint.languages.base import FailureTrap
from haltpoint.session.results import BreakpointInfo

MAX_BREAKPOINTS = 1000

FUNCTIONS, DATA = "functions", "data"
Group = Path | str
"""The breakpoints that DAP replaces together: one file's, FUNCTIONS or DATA."""


@dataclass
class Progress:
    """What has become of a breakpoint in the current run."""

    verified: bool = False
    message: str = ""
    hits: int = 0
    reached: int | None = None  # None unless the adapter or the session counts passes
    matched: int = 0
    loaded: bool | None = None
    is_late: bool = False
    """The program had run before it was set."""
    cause: str | None = None
    """Why it has not bound, or may be in the wrong place, and what to do."""
    is_explained: bool = False
    """The run has ended, so `cause` is final."""
    reloaded: int | None = None
    """The modification time of its file, when that was last loaded after an edit."""
    lost: str = ""
    """Set while its text is not in the file, to why."""


@dataclass(eq=False, kw_only=True)
class Breakpoint:
    id: str = ""
    location: Location
    file: Path | None = None
    line: int | None = None
    asked_line: int | None = None
    column: int | None = None
    version: int = 0
    """The file's modification time when the line was chosen."""
    hit_condition: HitCondition | None = None
    log_message: str | None = None
    data_id: str | None = None
    access_type: str | None = None
    temporary: bool = False
    """Removed at the next stop."""
    trap: FailureTrap | Literal["entry", "reload"] | None = None
    """Set if the language or the test runner asked for it, and not the caller."""
    editor: int = 0
    """Tells which editor set it, in a shared session. 0 if the caller did."""
    progress: Progress = field(default_factory=Progress)

    @property
    def group(self) -> Group:
        return DATA if self.data_id else self.file or FUNCTIONS

    @property
    def condition(self) -> str | None:
        return self.location.condition

    @property
    def key(self) -> tuple[object, ...]:
        place = (self.file, self.asked_line, self.location.function, self.data_id, self.access_type)
        return (
            *place,
            self.condition,
            self.hit_condition,
            self.log_message,
            self.temporary,
            self.trap,
            self.editor,
        )

    def why_not_fired(self, claims: Claims) -> str:
        progress = self.progress
        cause = f"; {progress.cause}" if progress.cause else ""
        if progress.lost:
            return progress.lost
        if progress.reached and not progress.matched:
            return claims.say(Claim.ALL_FALSE, progress.reached)
        if progress.reached:
            return claims.say(Claim.COUNT, f"its hit condition was not met in {progress.matched} hits")
        if progress.loaded is False:
            return claims.say(Claim.NOT_LOADED) + cause
        if not progress.verified:
            why = progress.cause or progress.message or "no loaded code matches it"
            return f"{claims.say(Claim.NOT_BOUND)}: {why}"
        if progress.reached is None and (self.condition or self.hit_condition):
            return claims.say(Claim.NOT_TRUE)
        if self.data_id:
            return claims.say(Claim.NOT_ACCESSED)
        if progress.is_late:
            return claims.say(Claim.NOT_RUN_SINCE if self.file else Claim.NONE_CALLED_SINCE) + cause
        return claims.say(Claim.NOT_RUN if self.file else Claim.NONE_CALLED) + cause

    def describe(
        self, show_path: Callable[[Path], str], claims: Claims, ended: bool = False
    ) -> BreakpointInfo:
        progress = self.progress
        is_uncounted = (
            bool(self.log_message) and progress.reached is None
        )  # the adapter logs without telling us
        pending = (
            f"not bound yet: {progress.cause}" if progress.cause else progress.message or "not bound yet"
        )
        why = progress.lost or ("" if progress.verified else pending)
        if not (progress.hits or progress.lost) and not is_uncounted and (ended or progress.reached):
            why = claims.qualified(self.why_not_fired(claims))
        return BreakpointInfo(
            id=self.id,
            file=show_path(self.file) if self.file else None,
            line=self.line,
            name=self.location.function if self.data_id else None,
            function=None if self.data_id else self.location.function,
            access_type=self.access_type,
            condition=self.condition,
            hit_condition=str(self.hit_condition) if self.hit_condition else None,
            log_message=self.log_message,
            moved_from=self.asked_line if self.asked_line != self.line else None,
            verified=progress.verified and not progress.lost,
            hits=None if is_uncounted else progress.hits,
            message="; ".join(filter(None, ("set by the editor" if self.editor else "", why))) or None,
        )


class Breakpoints:
    def __init__(self) -> None:
        self._all: list[Breakpoint] = []
        self._numbers = itertools.count(1)
        self.filters: dict[str, str | None] = {"uncaught": None}
        """The exception filters, each with its condition."""
        self.filters_chosen = False
        self.loaded: set[str] = set()
        """The source files that the current run's debuggers have announced."""

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(list(self._all))

    def within(self, group: Group) -> list[Breakpoint]:
        return [each for each in self._all if each.group == group]

    def groups(self) -> list[Group]:
        return list(dict.fromkeys(each.group for each in self._all))

    def get(self, breakpoint_id: str) -> Breakpoint:
        found = next((each for each in self._all if breakpoint_id in (each.id, each.id[1:] or None)), None)
        if found is None:
            known = ", ".join(each.id for each in self._all[:20] if each.id) or "none"
            raise BadRequest(f"There is no breakpoint {breakpoint_id[:50]}. The session has: {known}.")
        return found

    def change(self, add: Iterable[Breakpoint], remove: Iterable[Breakpoint]) -> list[Breakpoint]:
        """The added breakpoints. One that is already there keeps its id and its hits."""
        known = {each.key: each for each in self._all}
        added = list(dict.fromkeys(known.setdefault(each.key, each) for each in add))
        gone = set(remove) - set(added)
        kept = list(dict.fromkeys([*(each for each in self._all if each not in gone), *added]))
        if len(kept) > MAX_BREAKPOINTS:
            raise OverLimit(f"A session may have {MAX_BREAKPOINTS} breakpoints. Remove some first.")
        for each in added:
            if not (each.id or each.temporary or each.trap):
                each.id = f"b{next(self._numbers)}"
        self._all = kept
        return added

    def set_traps(self, entry: Location | None, failures: Iterable[FailureTrap]) -> None:
        made = [Breakpoint(location=Location(function=each.function), trap=each) for each in failures]
        if entry:
            file = Path(entry.file) if entry.file else None
            made.insert(
                0, Breakpoint(location=entry, file=file, line=entry.line, trap="entry", temporary=True)
            )
        self.change(made, [each for each in self._all if each.trap])

    def restore(self, earlier: Iterable[Breakpoint]) -> None:
        self._all = list(earlier)
