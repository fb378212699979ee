"""One editor's breakpoints. They stand beside the agent's, and last while it stays and has control."""

import asyncio
import contextlib
import itertools
from dataclasses import dataclass, field

from haltpoint.core.errors import BadRequest, HaltpointError, OverLimit
from haltpoint.core.locations import Location
from haltpoint.dap.types import Body
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.sharing.seat import READ_ONLY, Seat, number, text

MAX_BREAKPOINTS = 200


@dataclass
class _Asked:
    id: int
    location: Location
    hit_condition: str | None
    log_message: str | None
    placed: Breakpoint | None = None
    problem: str = ""
    told: Body = field(default_factory=dict)


class EditorBreakpoints:
    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._asked: dict[str | None, list[_Asked]] = {}
        """By file. Those on functions are under None."""
        self._numbers = itertools.count(1)
        self._lock = asyncio.Lock()

    async def set_lines(self, arguments: Body) -> Body:
        source = arguments.get("source")
        if not isinstance(source, dict) or not source.get("path"):
            raise BadRequest("A breakpoint needs a source with a path. Set it in a file.")
        return await self._set(text(source, "path"), arguments)

    async def set_functions(self, arguments: Body) -> Body:
        return await self._set(None, arguments)

    async def set_filters(self, arguments: Body) -> Body:
        if arguments.get("filters") or arguments.get("filterOptions"):
            raise BadRequest("The agent chooses which exceptions stop. Ask it to change them.")
        return {}

    async def apply_again(self) -> None:
        """Places or removes them all, after control has changed hands."""
        async with self._lock:
            for file, asked in list(self._asked.items()):
                await self._replace(file, asked)
        self.report_changes()

    async def clear(self) -> None:
        async with self._lock:
            for file in list(self._asked):
                await self._replace(file, [])

    def report_changes(self) -> None:
        if self._lock.locked():
            return
        for each in itertools.chain(*self._asked.values()):
            if each.told != self._describe(each):
                self._seat.wire.event("breakpoint", {"reason": "changed", "breakpoint": each.told})

    async def _set(self, file: str | None, arguments: Body) -> Body:
        given = arguments.get("breakpoints") or []
        if not (isinstance(given, list) and all(isinstance(each, dict) for each in given)):
            raise BadRequest("breakpoints must be a list of objects.")
        if len(given) + sum(len(old) for key, old in self._asked.items() if key != file) > MAX_BREAKPOINTS:
            raise OverLimit(f"An editor may have {MAX_BREAKPOINTS} breakpoints. Remove some first.")
        asked = [self._read(file, each) for each in given]
        async with self._lock:
            await self._replace(file, asked)
        return {"breakpoints": [self._describe(each) for each in asked]}

    def _read(self, file: str | None, given: Body) -> _Asked:
        condition, hits, log = (
            text(given, key, "") or None for key in ("condition", "hitCondition", "logMessage")
        )
        if file:
            location = Location(
                file=file, line=number(given, "line") + self._seat.line_shift, condition=condition
            )
        else:
            location = Location(function=text(given, "name"), condition=condition)
        return _Asked(next(self._numbers), location, hits, log)

    async def _replace(self, file: str | None, asked: list[_Asked]) -> None:
        seat, session = self._seat, self._seat.session
        present = set(session.breakpoints)
        old = [each.placed for each in self._asked.get(file, ()) if each.placed and each.placed in present]
        wanted: list[tuple[_Asked, Breakpoint]] = []
        for each in asked:
            each.placed, each.problem = None, READ_ONLY
            if seat.control:
                try:
                    made = await session.sources.breakpoint_at(
                        each.location, each.hit_condition, each.log_message
                    )
                    made.editor = id(self)
                    wanted.append((each, made))
                except HaltpointError as error:
                    each.problem = str(error)
        try:
            added = (
                await session.change_breakpoints([made for _, made in wanted], old) if wanted or old else []
            )
            by_key = {each.key: each for each in added}
            for each, made in wanted:
                each.placed = by_key.get(made.key, made)
        except HaltpointError as error:
            added = []
            for each, _ in wanted:
                each.problem = str(error)
            with contextlib.suppress(HaltpointError):
                await session.change_breakpoints(remove=old)
        self._asked[file] = asked
        if not asked:
            del self._asked[file]
        if gone := [each.id for each in set(old) - set(session.breakpoints)]:
            seat.deeds.add(f"removed its {_listed(sorted(gone))}")
        if new := session.describe(each for each in added if each not in old):
            places = [f"{each.id} at {each.function or f'{each.file}:{each.line}'}" for each in new]
            seat.deeds.add(f"set {_listed(places)}")

    def _describe(self, asked: _Asked) -> Body:
        placed, line, verified, message = asked.placed, asked.location.line, False, asked.problem
        if placed and placed not in self._seat.session.breakpoints:
            message = "The agent has removed it."
        elif placed:
            progress = placed.progress
            line, verified = placed.line, progress.verified and not progress.lost
            message = "" if verified else progress.lost or progress.message or "Not bound yet."
        asked.told = {"id": asked.id, "verified": verified}
        asked.told |= {"line": line - self._seat.line_shift} if line else {}
        asked.told |= {"message": self._seat.masked(message)} if message else {}
        return asked.told


def _listed(items: list[str]) -> str:
    rest = f" and {len(items) - 3} more" if len(items) > 3 else ""
    return f"breakpoint{'s' * (len(items) > 1)} {', '.join(items[:3])}{rest}"
