"""Joins reports with what else was seen of the same faults: a debugger's values, a test's name."""

import asyncio
import re
from collections.abc import Sequence

from haltpoint.core.sanitizers import without_reports
from haltpoint.core.sources import same_file
from haltpoint.core.target import Launch
from haltpoint.evidence import printed
from haltpoint.evidence.findings import HANGS, Evidence, Finding
from haltpoint.evidence.questions import Inquiry
from haltpoint.evidence.results import Frame
from haltpoint.evidence.sanitized.logs import read_logs
from haltpoint.evidence.sanitized.stacks import Placer
from haltpoint.evidence.sanitized.wording import finding_of
from haltpoint.languages.registry import FOLLOWED, of_file

_MAX_SHOWN = 4
_ECHO = re.compile(r"Sanitizer|san::|san_|data race|race detected")


async def read_reports(inquiry: Inquiry, evidence: Evidence) -> None:
    """Adds those in files to those that were printed. A second run may overwrite the files."""
    plan = inquiry.plan
    evidence.reports.finish()
    if isinstance(plan.target, Launch) and not plan.is_remote:
        searches = evidence.is_command or not plan.language.collector
        await asyncio.to_thread(read_logs, evidence.reports, plan.target, inquiry.began, searches)


async def add_reports(inquiry: Inquiry, evidence: Evidence) -> None:
    await read_reports(inquiry, evidence)
    reader = evidence.reports
    if not reader.reports:
        return
    reports = sorted(reader.reports, key=lambda each: (each.is_leak, each.tool != "AddressSanitizer"))
    placer = Placer(inquiry)
    await placer.add_lines(reports[: 2 * _MAX_SHOWN])
    distinct: dict[object, tuple[Finding, bool]] = {}
    for report in reports[: 2 * _MAX_SHOWN]:
        finding = finding_of(report, placer)
        distinct.setdefault(re.sub(r"by \w+ T?\d+", "", finding.title), (finding, report.is_leak))
    shown = sorted(distinct.values(), key=lambda each: each[0].kind != "crash")[:_MAX_SHOWN]
    if len(distinct) > _MAX_SHOWN or len(reports) > 2 * _MAX_SHOWN:
        evidence.notes.append("There were more sanitizer reports. Mend these and run it again.")
    others = [each for each in evidence.findings if each.kind != "exit" or each.frames]
    for finding, _ in shown:
        stop = next((each for each in evidence.report_stops if _start_in(each, finding) == 0), None)
        finding.frames = stop or finding.frames
        for echo in [each for each in others if _is_echo(each, finding, evidence, len(shown) == 1)]:
            others.remove(echo)
            _absorb(finding, echo)
    # What ended or holds up the run leads. A leak is often only the result of another failure.
    leading = [each for each in others if each.kind in (*HANGS, "crash") and each.top]
    faults = [each for each, is_leak in shown if not is_leak]
    leaks = [each for each, is_leak in shown if is_leak]
    rest = [each for each in others if each not in leading]
    told = [each for each in rest if each.top]
    evidence.findings = [*leading, *faults, *told, *leaks, *(each for each in rest if each not in told)]
    if faults and faults[0].kind == "crash" and leading and leading[0].kind == "crash":
        evidence.findings.insert(0, evidence.findings.pop(len(leading)))
    if not any(frame.line for each, _ in shown for frame in each.frames):
        evidence.notes.append("The report names no source lines. Build with -g, and do not strip.")
    if any(each.frames for each, _ in shown):
        evidence.output = printed.as_output(without_reports(evidence.output.tail(printed.READ_CHARS)[1]))


def _start_in(frames: Sequence[Frame], finding: Finding) -> int | None:
    """How many frames with source come before the one at the finding's place."""
    top, sourced = finding.top, [each for each in frames if each.locals is not None]
    places = (
        index
        for index, each in enumerate(sourced)
        if top and top.file and each.file and each.line == top.line and same_file(each.file, top.file)
    )
    return next(places, None)


def _is_echo(other: Finding, finding: Finding, evidence: Evidence, is_only: bool) -> bool:
    """Whether another finding is the same fault, seen from outside."""
    is_there = _start_in(other.frames, finding) is not None
    if other.kind == "failed test":
        is_one = not (evidence.tests and evidence.tests.unsuccessful > 1) and finding.kind != other.kind
        return is_one and bool(_ECHO.search(other.title)) and (is_there or is_only)
    if other.kind != "crash":
        return False
    is_abort = "SIGABRT" in other.title and not other.top
    return bool(_ECHO.search(other.title)) or is_abort or (is_there and finding.kind == "crash")


def _absorb(finding: Finding, echo: Finding) -> None:
    if any(each.locals for each in echo.frames) and _start_in(echo.frames, finding) is not None:
        first = next(index for index, each in enumerate(echo.frames) if _start_in([each], finding) == 0)
        finding.frames = echo.frames[first:]
    elif echo.kind == "crash":  # A report has none of the interpreted frames that called an extension.
        finding.frames += [each for each in echo.frames if of_file(each.file or "") in FOLLOWED]
    if echo.kind == "failed test":
        finding.test = echo.test or echo.title.partition(": ")[0]
        finding.kind, finding.title = echo.kind, f"{finding.test}: {finding.title}"
