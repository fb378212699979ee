"""A session's breakpoints: what the caller asked for, and what has become of each."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from haltpoint.adapters.base import Adapter, Trap
from haltpoint.core.conditions import HitCondition, message_parts
from haltpoint.core.errors import BadRequest, OverLimit, did_you_mean
from haltpoint.core.locations import Location, find_text
from haltpoint.core.sources import find_source, project_files, search_source, source_lines
from haltpoint.core.target import relative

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


@dataclass(eq=False, kw_only=True)
class Breakpoint:
    id: str = ""
    location: Location
    file: Path | None = None
    line: int | None = None
    asked_line: int | None = None
    column: int | None = None
    hit_condition: HitCondition | None = None
    log_message: str | None = None
    data_id: str | None = None
    access_type: str | None = None
    temporary: bool = False
    """Removed at the next stop."""
    trap: Trap | None = None
    """Set if the adapter asked for it, and not the caller."""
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
        return *place, self.condition, self.hit_condition, self.log_message, self.temporary, self.trap

    def why_not_fired(self) -> str:
        progress = self.progress
        if progress.reached and not progress.matched:
            return f"its condition was false on all {progress.reached} passes"
        if progress.reached:
            return f"its hit condition was not met in {progress.matched} hits"
        if progress.loaded is False:
            return "the program never loaded this file"
        if not progress.verified:
            return f"it never bound: {progress.message or 'no loaded code matches it'}"
        if progress.reached is None and (self.condition or self.hit_condition):
            return "it was never reached with its condition true"
        if self.data_id:
            return "the value was never accessed that way"
        return "the line never ran" if self.file else "no function of that name was called"

    def describe(self, show_path: Callable[[Path], str], ended: bool = False) -> dict[str, Any]:
        progress = self.progress
        unheard = bool(self.log_message) and progress.reached is None  # the adapter logs without telling us
        why = "" if progress.verified else progress.message or "not bound yet"
        if not progress.hits and not unheard and (ended or progress.reached):
            why = self.why_not_fired()
        described = {
            "id": self.id,
            "file": self.file and show_path(self.file),
            "line": self.line,
            "name" if self.data_id else "function": self.location.function,
            "access_type": self.access_type,
            "condition": self.condition,
            "hit_condition": self.hit_condition and str(self.hit_condition),
            "log_message": self.log_message,
            "moved_from": self.asked_line if self.asked_line != self.line else None,
            "verified": progress.verified,
            "hits": None if unheard else progress.hits,
            "message": why or None,
        }
        return {key: value for key, value in described.items() if value is not None}


class Breakpoints:
    def __init__(self) -> None:
        self._all: list[Breakpoint] = []
        self._numbers = itertools.count(1)
        self.filters: dict[str, str | None] = {"uncaught": None}
        """The exception filters, each with its condition."""
        self.filters_chosen = False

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

    def set_traps(self, traps: Iterable[Trap]) -> None:
        made = []
        for trap in traps:
            file, line = trap.place or (None, None)
            where = Location(function=None if file else trap.function)
            made.append(
                Breakpoint(location=where, file=file, line=line, trap=trap, temporary=trap.reason == "entry")
            )
        self.change(made, [each for each in self._all if each.trap])

    def restore(self, earlier: Iterable[Breakpoint]) -> None:
        self._all = list(earlier)


async def resolve(
    adapter: Adapter, location: Location, hit_condition: str | None = None, log_message: str | None = None
) -> Breakpoint:
    """A breakpoint with its file found and its line chosen. Raises BadRequest if it could never fire."""
    for expression in (location.condition, *(part for _, part in message_parts(log_message or ""))):
        if expression:
            adapter.check_expression(expression)
    hits = HitCondition.parse(hit_condition) if hit_condition else None
    made = Breakpoint(location=location, hit_condition=hits, log_message=log_message)
    if location.file:
        made.file = await locate(adapter, location.file, must_exist=location.text is not None)
        place(adapter, made)
    return made


def place(adapter: Adapter, breakpoint: Breakpoint) -> None:
    """Sets the line from the location and the file as it is now."""
    assert breakpoint.file
    lines, location = source_lines(breakpoint.file), breakpoint.location
    name = location.file or ""
    line = find_text(lines, location.text, name) if location.text else location.line or 0
    if line < 1 or (lines and line > len(lines)):
        span = f"lines 1 to {len(lines)}" if lines else "lines from 1"
        raise BadRequest(f"{name} has {span}, so it has no line {line}.")
    breakpoint.line = adapter.place(breakpoint.file, line) if lines else line
    breakpoint.asked_line = line


async def locate(adapter: Adapter, written: str, must_exist: bool = False) -> Path:
    """The source file that a caller means."""
    target = adapter.target
    folders = (
        target.project,
        target.cwd,
        target.program and target.program.parent,
        *map(Path, target.path_map),
    )
    near = [folder for folder in folders if folder]
    found = (
        find_source(written, near)
        or find_source(written, await adapter.source_folders())
        or search_source(written, near[0])
    )
    if found:
        return found
    if not must_exist and (target.connect or not adapter.needs_source):
        return Path(written)
    suffix = Path(written).suffix
    names = [relative(path, target.cwd) for path in project_files(target.cwd) if path.suffix == suffix]
    nearest = did_you_mean(written, names[:2000], cutoff=0.7) or " Check the path, or pass cwd."
    raise BadRequest(f"There is no file {written[:300]} in {target.cwd}.{nearest}")
