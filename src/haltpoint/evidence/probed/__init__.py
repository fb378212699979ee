"""Evidence from a collector inside the program, for the languages that have one."""

import dataclasses

from haltpoint.evidence.findings import Evidence
from haltpoint.evidence.probed import merging, reports
from haltpoint.evidence.probed.run import ProbeRun
from haltpoint.evidence.questions import CallQuestion, Inquiry, ValuesQuestion
from haltpoint.session.placing import Sources


async def diagnose(inquiry: Inquiry) -> Evidence:
    async with ProbeRun(inquiry) as run:
        await run.gather({})
    return await reports.evidence_of(run)


async def trace_values(inquiry: Inquiry, question: ValuesQuestion) -> Evidence:
    run, conditions = ProbeRun(inquiry), [each.condition for each in question.at]
    for expression in filter(None, (*question.expressions, question.when, question.expect, *conditions)):
        run.collector.check_expression(expression)
    async with run:
        sources = Sources(run.plan)
        places = [await sources.breakpoint_at(each) for each in question.at]
        at = [
            {
                "file": e.file and str(e.file),
                "line": e.line,
                "function": e.location.function,
                "condition": e.condition,
            }
            for e in places
        ]
        await run.gather({"values": {**dataclasses.asdict(question), "at": at}})
    evidence = await reports.evidence_of(run)
    evidence.sites = merging.sites_of(run, places)
    moved = [each for each in places if each.line != each.asked_line]
    evidence.notes += [
        f"Line {each.asked_line} has no code, so line {each.line} was traced." for each in moved
    ]
    return evidence


async def trace_call(inquiry: Inquiry, question: CallQuestion) -> Evidence:
    run = ProbeRun(inquiry)
    if question.when:
        run.collector.check_expression(question.when)
    run.collector.check_function(question.function)
    async with run:
        await run.gather({"call": {**dataclasses.asdict(question), "seconds": inquiry.seconds}})
    evidence = await reports.evidence_of(run)
    evidence.traces = merging.traces_of(run, evidence.notes)
    return evidence
