"""Evidence about a Python program, from the probe inside it."""

import ast
import dataclasses
from typing import Any

from haltpoint.adapters.python_source import check_expression
from haltpoint.core.errors import BadRequest
from haltpoint.evidence import merging, reports
from haltpoint.evidence.probe_run import ProbeRun
from haltpoint.evidence.shapes import CallQuestion, Evidence, Inquiry, ValuesQuestion
from haltpoint.session.breakpoints import resolve


async def diagnose(inquiry: Inquiry) -> Evidence:
    async with ProbeRun(inquiry) as run:
        await run.gather({})
    return await reports.evidence_of(run)


async def trace_values(inquiry: Inquiry, question: ValuesQuestion) -> Evidence:
    conditions = [each.condition for each in question.at]
    _check(*question.expressions, question.when, question.expect, *conditions)
    async with ProbeRun(inquiry) as run:
        places = [await resolve(run.adapter, each) for each in question.at]
        at: list[dict[str, Any]] = [
            {
                "file": each.file and str(each.file),
                "line": each.line,
                "function": each.location.function,
                "condition": each.condition,
            }
            for each in places
        ]
        await run.gather({"values": {**dataclasses.asdict(question), "at": at}})
    evidence = await reports.evidence_of(run)
    evidence.sites = merging.sites_of(run, at)
    moved = [each for each in places if each.line != each.asked_line]
    evidence.notes += [
        f"Line {each.asked_line} has no code, so line {each.line} was traced." for each in moved
    ]
    return evidence


async def trace_call(inquiry: Inquiry, question: CallQuestion) -> Evidence:
    _check(question.when)
    if not all(
        part.isidentifier() for part in question.function.replace("::", ".").replace(":", ".").split(".")
    ):
        raise BadRequest(
            f"{question.function[:100]!r} is no function's name. Use f, Class.method or module.f."
        )
    async with ProbeRun(inquiry) as run:
        await run.gather({"call": {**dataclasses.asdict(question), "seconds": inquiry.seconds}})
    evidence = await reports.evidence_of(run)
    evidence.traces = merging.traces_of(run, evidence.notes)
    return evidence


def _check(*expressions: str | None) -> None:
    for expression in filter(None, expressions):
        check_expression(expression)
        for node in ast.walk(ast.parse(expression.strip(), mode="eval")):
            if isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await):
                raise BadRequest(
                    f"`{expression[:200]}` would change the program: leave out :=, yield and await."
                )
