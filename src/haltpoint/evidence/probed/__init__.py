"""Evidence from a collector inside the program, for the languages that have one."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from haltpoint.core.errors import BadRequest
from haltpoint.core.results import Json
from haltpoint.evidence import functions, outlined
from haltpoint.evidence.findings import Evidence
from haltpoint.evidence.probed import merging, reports
from haltpoint.evidence.probed.run import ProbeRun, collector_of
from haltpoint.evidence.questions import CallQuestion, Inquiry, ValuesQuestion
from haltpoint.languages.base import Language
from haltpoint.languages.registry import FOLLOWED, of_file, outline
from haltpoint.plan import Plan
from haltpoint.session import placing

if TYPE_CHECKING:
    from haltpoint.evidence.functions import Definition
    from haltpoint.session.breakpoints import Breakpoint


async def diagnose(inquiry: Inquiry) -> Evidence:
    async with ProbeRun(inquiry) as run:
        await run.gather({})
    return await reports.evidence_of(run, with_second_runs=True)


async def trace_values(inquiry: Inquiry, question: ValuesQuestion) -> Evidence:
    async with ProbeRun(inquiry) as run:
        places = [await placing.Sources(run.plan).breakpoint_at(each) for each in question.at]
        found = [await _meaning(run.plan, each) for each in places]
        if len({language for language, _ in found}) > 1:
            raise BadRequest("The locations are in different languages. Trace one language at a time.")
        language = found[0][0]
        conditions = [each.condition for each in question.at]
        _check(language, (*question.expressions, question.when, question.expect, *conditions))
        asked: Json = dataclasses.asdict(question) | {"at": [], "places": []}
        for index, (place, (_, defined)) in enumerate(zip(places, found, strict=True)):
            file = place.file and str(place.file)
            common = {"index": index, "condition": place.condition}
            asked["at"].append(
                {"file": file, "line": place.line, "function": place.location.function} | common
            )
            if not collector_of(language).reads_source:
                own = [outlined.line_place(file, place.line or 0)] if file else _entries(run, defined)
                asked["places"] += [each | common for each in own]
        await run.gather({"values": asked}, language)
    evidence = await reports.evidence_of(run)
    evidence.sites = merging.sites_of(run, places, evidence)
    return evidence


async def trace_call(inquiry: Inquiry, question: CallQuestion) -> Evidence:
    async with ProbeRun(inquiry) as run:
        language, defined = await _function(run.plan, question.function)
        _check(language, [question.when])
        collector_of(language).check_function(question.function)
        asked = {**dataclasses.asdict(question), "seconds": inquiry.seconds, "places": _entries(run, defined)}
        await run.gather({"call": asked}, language)
    evidence = await reports.evidence_of(run)
    evidence.traces = merging.traces_of(run, evidence)
    if not evidence.traces:
        evidence.unseen.add(*merging.other_programs(run))
    return evidence


def _check(language: type[Language], expressions: Iterable[str | None]) -> None:
    for expression in filter(None, expressions):
        collector_of(language).check_expression(expression)


def _entries(run: ProbeRun, defined: Sequence[Definition]) -> list[Json]:
    for each in defined:
        code, line = outline(each.file), (each.function.first_stop or each.function.body)[0]
        if (language := of_file(each.file)) and language.calls().entry_repeats(code, line):
            run.notes.append(f"{each.place} begins with a loop, so each round may be counted as a call.")
    return [outlined.function_place(each, defined) for each in defined]


async def _meaning(plan: Plan, place: Breakpoint) -> tuple[type[Language], list[Definition]]:
    if place.file is None:
        return await _function(plan, place.location.function or "")
    return (of_file(place.file) if plan.follows_command else None) or plan.language, []


async def _function(plan: Plan, name: str) -> tuple[type[Language], list[Definition]]:
    """The language of a function, and where it is defined if that language's collector must be told."""
    if not plan.follows_command:
        is_told = not collector_of(plan.language).reads_source
        return plan.language, await functions.definitions(placing.Sources(plan), name) if is_told else []
    if collector_of(plan.language).reads_source and functions.is_mentioned(plan, name):
        return plan.language, []
    for language in (each for each in FOLLOWED if not collector_of(each).reads_source):
        is_last_hope = language is plan.language and not functions.is_mentioned(
            plan.for_language(FOLLOWED[0]), name
        )
        if found := await functions.definitions(
            placing.Sources(plan.for_language(language)), name, must_exist=is_last_hope
        ):
            return language, found
    return FOLLOWED[0], []
