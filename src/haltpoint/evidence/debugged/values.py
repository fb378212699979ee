"""The values at some lines, over every hit."""

import dataclasses

from haltpoint.core.locations import Location
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import frames, functions, hits, names
from haltpoint.evidence.debugged.journal import arguments
from haltpoint.evidence.debugged.watch import Watch, watching
from haltpoint.evidence.shapes import Evidence, Failure, Inquiry, Site, ValuesQuestion
from haltpoint.inside.probe.summary import BATCH, Raised, Summary
from haltpoint.session import breakpoints
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.session.reading import Reader

_MAX_NAMES = 10


class _Tally:
    """What has happened at one location."""

    def __init__(self, location: Location, places: list[Breakpoint], question: ValuesQuestion) -> None:
        conditions = list(filter(None, (location.condition, question.when)))
        both = " && ".join(f"({each})" for each in conditions) if len(conditions) > 1 else "".join(conditions)
        self.places = places
        self._location, self._question = location, question
        self._filter = hits.Filter(both or None, places)
        self._summaries = [Summary(each) for each in question.expressions]
        self._walked: dict[str, names.Path] = {}
        self._site: Site = {"file": None, "line": None, "hits": 0, "passes": 0, "values": []}

    async def visit(self, reader: Reader, frame: Body, is_first_failure: bool) -> bool:
        """Takes in one pass. True if it breaks `expect`."""
        site, expect = self._site, self._question.expect
        site["passes"] += 1
        site["file"], site["line"] = site["file"] or frames.file_of(frame), site["line"] or frame.get("line")
        if not await self._filter.admits(reader, frame):
            return False
        site["hits"] += 1
        if site["hits"] == 1 and not self._summaries:
            self._summaries = [Summary(each) for each in await self._names(reader, frame)]
        expressions = [each.name for each in self._summaries]
        adapter = reader.link.adapter
        found = await hits.read(
            reader, frame, [*expressions, *([adapter.as_condition(expect)] if expect else ())], self._walked
        )
        for summary, value in zip(self._summaries, found, strict=False):
            summary.append(value if isinstance(value, Raised) else hits.captured(reader, value))
            if site["hits"] % BATCH == 0:
                summary.digest()
        if not expect or (not isinstance(found[-1], Raised) and adapter.is_true(found[-1]["value"])):
            return False
        site["failures"] = site.get("failures", 0) + 1
        if is_first_failure:
            site["first_failure"] = await self._failure(reader, frame, found[-1])
        return True

    async def _names(self, reader: Reader, frame: Body) -> list[str]:
        """A function's arguments; or the names that the line uses, and else the locals."""
        scope = await frames.Scope.of(reader, frame)
        if self._location.function:
            return [each["name"] for each in arguments(scope)][:_MAX_NAMES]
        used = await scope.used(frames.statement_of(frame))
        for each in used:
            # No debugger runs Rust's operators, so there it is safe to try the quicker way.
            if each.get("walked") and not (
                frames.language(frame) == "rust" and await scope.evaluate(each["name"])
            ):
                self._walked[each["name"]] = each["path"]
        found = [
            each["name"] for each in used if each["name"] not in scope.locals or scope.is_set(each["name"])
        ]
        return (found or [name for name in scope.locals if scope.is_set(name)])[:_MAX_NAMES]

    async def _failure(self, reader: Reader, frame: Body, outcome: Body | Raised) -> Failure:
        stack, _ = await reader.link.stack(frame["threadId"], frames.DEEPEST)
        failure: Failure = {"hit": self._site["hits"], "frames": await frames.stack(reader, stack, 3)}
        if isinstance(outcome, Raised):
            failure["error"] = str(outcome)
        return failure

    def report(self, watch: Watch) -> Site:
        site, first = self._site, self.places[0]
        site["values"] = [each.report() for each in self._summaries]
        if self._location.function:
            site["function"] = self._location.function
        elif not site["file"]:
            site["file"], site["line"] = str(first.file), first.line
        if not self._location.function and site["line"] != first.asked_line:
            watch.evidence.notes.append(
                f"Line {first.asked_line} has no code, so line {site['line']} was traced."
            )
        if self._filter.errors:
            site["when_errors"], site["when_error"] = self._filter.errors, self._filter.error
        if not site["passes"]:
            bound = next((each for each in self.places if each.progress.verified), first)
            is_uncalled = self._location.function and bound.progress.verified
            site["why_not"] = "it was never called" if is_uncalled else bound.why_not_fired()
        return site


async def _places(watch: Watch, location: Location) -> list[Breakpoint]:
    session = watch.session
    if location.function:
        found = (await functions.entries(session.run.adapter, location.function)).breakpoints
    else:
        found = [
            await breakpoints.resolve(session.run.adapter, dataclasses.replace(location, condition=None))
        ]
    return session.breakpoints.change(found, ())


async def trace_values(inquiry: Inquiry, question: ValuesQuestion) -> Evidence:
    tallies: list[_Tally] = []
    async with watching(inquiry) as watch:
        for location in question.at:
            tallies.append(_Tally(location, await _places(watch, location), question))
        await watch.start()
        has_failed = False
        while hit := await watch.next_hit():
            reader, stop = hit
            stack, _ = await reader.link.stack(stop.thread_id)
            for tally in tallies:
                if stack and any(each in tally.places for each in stop.breakpoints):
                    has_failed |= await tally.visit(reader, stack[0], not has_failed)
    watch.evidence.sites = [each.report(watch) for each in tallies]
    return watch.evidence
