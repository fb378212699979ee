"""The values at some lines, over every hit."""

import asyncio
import dataclasses
import math
import time
from collections.abc import Sequence
from typing import Any

from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.claims import Claim
from haltpoint.core.frames import StackFrame, Variable
from haltpoint.core.locations import Location
from haltpoint.core.results import from_json
from haltpoint.evidence import functions
from haltpoint.evidence.debugged import frames, hits
from haltpoint.evidence.debugged.recorders import InBuild, InDebugger, InProgram, recorder_for
from haltpoint.evidence.debugged.run import WatchedRun, watching
from haltpoint.evidence.debugged.scope import Scope, statement_of
from haltpoint.evidence.findings import BrokenExpectation, Evidence, Site
from haltpoint.evidence.questions import WRAP_UP_SECONDS, Inquiry, ValuesQuestion
from haltpoint.evidence.results import ValueSummary
from haltpoint.inside.probe.captured import ASKED_LIMIT, LIMIT
from haltpoint.inside.probe.summary import BATCH, Raised, Summary
from haltpoint.languages.rules.values import Probe
from haltpoint.languages.syntax.tree import Path
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.session.reading import Reader

_MAX_NAMES = 10
_DRAIN_SECONDS = 0.1
_TURN_SECONDS = 0.005
_CATCH_UP_SECONDS = 2.0


class _SiteTrace:
    """What has happened at one location."""

    def __init__(self, location: Location, places: list[Breakpoint], question: ValuesQuestion) -> None:
        conditions = list(filter(None, (location.condition, question.when)))
        both = " && ".join(f"({each})" for each in conditions) if len(conditions) > 1 else "".join(conditions)
        self.places, self.expect = places, question.expect
        self.filter = hits.Filter(both or None, places)
        self.expressions = list(question.expressions)
        self.site = Site(None, None)
        self.condition: str | None = None
        """What has the program record its own hits."""
        self.error: str | None = None
        """What `expect` raised when it last failed."""
        self.has_error = False
        """Something could not be evaluated in the last pass that was read at a stop."""
        self._location = location
        self._limit = ASKED_LIMIT if question.expressions else LIMIT
        self._summaries: list[Summary] = []
        self.listed: dict[str, Path] = {}

    def probe(self, number: int) -> Probe | None:
        """None if only a stop can tell what to record."""
        place = self.places[0]
        if self._location.function or not (self.expressions and place.file and place.line):
            return None
        return Probe(
            number, str(place.file), place.line, self.filter.condition, self.expect, self.expressions
        )

    async def begin(self, reader: Reader, frame: StackFrame) -> None:
        self.site.file, self.site.line = frame.file, frame.line
        self.expressions = self.expressions or await self._names(reader, frame)
        self._summaries = [Summary(each, self._limit) for each in self.expressions]

    async def _names(self, reader: Reader, frame: StackFrame) -> list[str]:
        """A function's arguments; or the names that the line uses, and else the locals."""
        scope = await Scope.of(reader, frame)
        if self._location.function:
            return [each.name for each in scope.arguments()][:_MAX_NAMES]
        used = await scope.used(statement_of(frame))
        for variable, path, is_listed in used:
            # Evaluating is quicker than listing, where it is safe.
            if is_listed and (scope.rules.runs_operators or not await scope.evaluate(variable.name)):
                self.listed[variable.name] = path
        found = [each.variable.name for each in used if scope.is_set(each.variable.name)]
        return (found or list(filter(scope.is_set, scope.locals)))[:_MAX_NAMES]

    async def visit(self, reader: Reader, frame: StackFrame) -> bool:
        """Reads one pass from the stopped program. True if it breaks `expect`."""
        self.site.passes += 1
        errors = self.filter.errors
        if not await self.filter.admits(reader, frame):
            self.has_error = self.filter.errors > errors
            return False
        found = await hits.read(reader, frame, self.expressions, self.listed)
        outcome = await hits.holds(reader, frame, self.expect) if self.expect else True
        self.has_error = any(isinstance(each, Raised) for each in (outcome, *found))
        return self._take(reader, outcome, found)

    def replay(self, reader: Reader, when: bool | str | None, outcomes: Sequence[Any]) -> None:
        """Takes in one pass that the program has recorded. None says that false ones now go uncounted."""
        if when is None:
            self.filter.note_uncounted(reader.session)
            return
        self.site.passes += 1
        if isinstance(when, str):
            self.filter.note_error(when)
        elif when:
            found: list[Variable | Raised] = [
                Raised(each) if isinstance(each, str) else Variable(name=name, type=each[0], value=each[1])
                for name, each in zip(self.expressions, outcomes[1:], strict=True)
            ]
            self._take(reader, outcomes[0], found)

    def _take(self, reader: Reader, outcome: bool | str, found: Sequence[Variable | Raised]) -> bool:
        site = self.site
        site.hits += 1
        for summary, value in zip(self._summaries, found, strict=True):
            summary.append(value if isinstance(value, Raised) else hits.captured(reader, value, self._limit))
            if site.hits % BATCH == 0:
                summary.digest()
        if outcome is not True:
            site.failures, self.error = site.failures + 1, str(outcome or "") or None
        return outcome is not True

    def report(self, evidence: Evidence) -> Site:
        claims, notes = evidence.claims, evidence.notes
        site, first = self.site, self.places[0]
        site.values = [from_json(ValueSummary, each.report()) for each in self._summaries]
        if self._location.function:
            site.function = self._location.function
        elif not site.file:
            site.file, site.line = str(first.file), first.line
        if not self._location.function and site.line != first.asked_line:
            notes.append(f"Line {first.asked_line} has no code, so line {site.line} was traced.")
        if self.filter.errors:
            site.when_errors, site.when_error = self.filter.errors, self.filter.error
        if not site.passes:
            bound = next((each for each in self.places if each.progress.verified), first)
            is_uncalled = self._location.function and bound.progress.verified
            site.why_not = claims.say(Claim.NOT_CALLED, "it") if is_uncalled else bound.why_not_fired(claims)
            if evidence.page and (why := hits.why_unbound(self.places)):
                site.is_unwatched, site.why_not = True, why
        return site


class _Trace:
    def __init__(self, run: WatchedRun) -> None:
        self.sites: list[_SiteTrace] = []
        self.recorder: InProgram | InDebugger | InBuild | None = None
        self._run = run
        self._reader: Reader | None = None
        self._has_failed = False

    async def add(self, location: Location, question: ValuesQuestion) -> None:
        session = self._run.session
        if location.function:
            found = (await functions.entries(session.sources, location.function)).breakpoints
        else:
            plain = dataclasses.replace(location, condition=None)
            found = [await session.sources.breakpoint_at(plain)]
        self.sites.append(_SiteTrace(location, session.breakpoints.change(found, ()), question))

    async def run(self) -> None:
        places = [(each.file, each.line, each.location.function) for e in self.sites for each in e.places]
        if len(set(places)) == len(places):  # A breakpoint has room for one condition.
            probes = [probe for number, each in enumerate(self.sites) if (probe := each.probe(number))]
            self.recorder = recorder_for(self._run.session, probes)
        await self._run.start()
        self._run.session.run.resources.background(self._keep_draining())
        while hit := await self._run.next_hit():
            reader, stop = hit
            self._reader = reader
            stack, _ = await reader.debuggee.stack(stop.thread_id)
            for traced in self.sites:
                is_here = stack and any(each in traced.places for each in stop.breakpoints)
                if is_here and await self._pass(traced, reader, stack[0]) and not self._has_failed:
                    self._has_failed = True
                    traced.site.first_failure = await _failure(traced, reader, stop.thread_id)
        if self.recorder and not await self.recorder.flush():
            self._run.evidence.unseen.add(BlindSpot("end", "the last passes may not have been read"))

    async def _pass(self, traced: _SiteTrace, reader: Reader, frame: StackFrame) -> bool:
        """True if `expect` fails here."""
        is_first, recorder = traced.site.line is None, self.recorder
        if is_first:
            await traced.begin(reader, frame)
        if isinstance(recorder, InBuild):
            await self._drain()
            breaks_expect = await traced.visit(reader, frame)
            await recorder.note_stop(reader, frame, self.sites.index(traced), not traced.has_error)
            if breaks_expect:
                recorder.note_failure()
            return breaks_expect
        if isinstance(recorder, InDebugger):
            await self._drain()
            breaks_expect = await traced.visit(reader, frame)
            if (
                is_first
                and not traced.listed
                and reader.debuggee.stop
                and len(reader.debuggee.stop.breakpoints) == 1
            ):
                tests = (traced.filter.condition, traced.expect)
                await recorder.take_over(reader, frame, self.sites.index(traced), tests, traced.expressions)
            return breaks_expect
        lacked = (
            await recorder.install(reader, frame) if recorder and (is_first or traced.condition) else None
        )
        if recorder is None or lacked is None:
            return await traced.visit(reader, frame)
        failed: bool | Raised = True
        if is_first or lacked:
            number = self.sites.index(traced)
            tests = (traced.filter.condition, traced.expect)
            condition = recorder.condition(number, frame.file, tests, traced.expressions)
            failed = await hits.holds(reader, frame, condition)
            if isinstance(failed, Raised):  # One of the expressions cannot be parsed.
                return await traced.visit(reader, frame)
            if is_first:
                traced.condition = condition
                await hits.set_condition(reader.session, traced.places, condition)
        await recorder.flush()
        await self._drain()
        return bool(failed)

    async def _drain(self, deadline: float = math.inf) -> None:
        """Takes in the recorded passes, in short turns so that the server goes on answering."""
        if not (self.recorder and self._reader):
            return
        turn_end = time.monotonic() + _TURN_SECONDS
        for number, when, *outcomes in self.recorder.rows():
            self.sites[number].replay(self._reader, when, outcomes)
            self._run.note_progress()
            if time.monotonic() > turn_end:
                if turn_end > deadline:
                    return
                await asyncio.sleep(0)
                turn_end = time.monotonic() + _TURN_SECONDS

    async def catch_up(self, deadline: float) -> None:
        """Once the program has ended."""
        await self._drain(deadline)
        if self.recorder and (unread := self.recorder.skip()):
            lost = f"ran out before the last {unread:,} passes were read"
            self._run.evidence.unseen.add(BlindSpot("end", f"time {lost}"))
            self._run.evidence.notes.append(
                f"Time {lost}, so they are left out. Raise timeout_ms, or narrow the trace with when."
            )

    async def _keep_draining(self) -> None:
        while self.recorder:
            await self._drain()
            await asyncio.sleep(_DRAIN_SECONDS)


async def _failure(traced: _SiteTrace, reader: Reader, thread_id: int) -> BrokenExpectation:
    stack, _ = await reader.debuggee.stack(thread_id, frames.DEEPEST)
    return BrokenExpectation(traced.site.hits, await frames.stack(reader, stack, 3), traced.error)


async def trace_values(inquiry: Inquiry, question: ValuesQuestion) -> Evidence:
    trace, due = None, time.monotonic() + inquiry.seconds
    try:
        async with watching(inquiry) as run:
            trace = _Trace(run)
            for location in question.at:
                await trace.add(location, question)
            await trace.run()
        due = max(due, time.monotonic() + _CATCH_UP_SECONDS)
        await trace.catch_up(min(due, inquiry.latest + WRAP_UP_SECONDS))
    finally:
        if trace and trace.recorder:
            trace.recorder.close()
    run.evidence.sites = [each.report(run.evidence) for each in trace.sites]
    return run.evidence
