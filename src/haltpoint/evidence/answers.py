"""Turns evidence into the results of the evidence tools, the same way for every language."""

import dataclasses
import re
from collections.abc import Iterable, Sequence

from haltpoint.core.claims import Claim, is_cut
from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines
from haltpoint.evidence import call_trees, printed
from haltpoint.evidence.compare.expectation import expected_and_actual
from haltpoint.evidence.findings import CallTrace, Evidence, Finding, PageFacts, Site
from haltpoint.evidence.questions import CallQuestion, Inquiry, ValuesQuestion
from haltpoint.evidence.results import (
    CallTraceResult,
    ClientOutcome,
    Diagnosis,
    Expectation,
    Frame,
    LocationHits,
    RunOutcome,
    Stack,
    Step,
    Tally,
    TracedCall,
    ValueSummary,
    ValueTraceResult,
)
from haltpoint.inside import text_difference
from haltpoint.inside.masking import mask, mask_value
from haltpoint.process.system import describe_exit
from haltpoint.session.excerpts import excerpt, shorten_message
from haltpoint.session.output import COLOURS
from haltpoint.session.unbound import nearest_functions
from haltpoint.session.unwatched import FOLLOWED

_OUTPUT_CHARS, _SUMMARY_CHARS = 600, 200
_TITLE_CHARS = 700
_STATEMENT_LINES = 8
_RELATED, _REQUESTS, _LOGGED = 8, 8, 2
_COMMONEST = 3
_PLAIN_TO_SEE = 40


def diagnosis(inquiry: Inquiry, evidence: Evidence) -> Diagnosis:
    evidence.notes += filter(None, [evidence.growth])
    if evidence.page and not (evidence.findings or evidence.timed_out):
        return _page_without_failure(inquiry, evidence, evidence.page)
    if not evidence.findings:
        kind = "blocked" if evidence.timed_out else "crash" if (evidence.exit_code or 0) < 0 else "exit"
        verdict = _ending(inquiry, evidence) + (f": {_all_clear(evidence)}" if kind == "exit" else "")
        chars = _SUMMARY_CHARS if evidence.tests and evidence.exit_code == 0 else 2 * _OUTPUT_CHARS
        outcome = run_outcome(evidence, chars)
        checks = (
            printed.failed_checks(evidence.output.tail(printed.READ_CHARS)[1]) if evidence.exit_code else []
        )
        if any(each not in (outcome.output or "") for each in checks):  # The end may hold only passes.
            ending = run_outcome(evidence, _SUMMARY_CHARS).output
            outcome.output = f"…\n{''.join(checks)[:chars].rstrip()}\n{ending}"
        return Diagnosis(verdict=verdict, kind=kind, frames=[], run=outcome)
    first, *others = evidence.findings
    if first.kind == "failed test" and first.frames:
        evidence.output = printed.without_reports(evidence.output, inquiry.plan.language)
    related = [*first.related]
    for other in others:
        related += [Stack(f"also {_verdict(inquiry, other)}", other.frames), *other.related]
    if len(related) > _RELATED:
        evidence.notes.append(f"{len(related) - _RELATED} more threads, tasks or failures are left out.")
    return Diagnosis(
        verdict=_verdict(inquiry, first),
        kind=first.kind,
        frames=_with_difference(inquiry, first, _frames(evidence, first.frames, 1)),
        related=[
            Stack(_short(inquiry, each.title), _frames(evidence, each.frames, 0))
            for each in related[:_RELATED]
        ],
        run=run_outcome(evidence, _output_chars(evidence, first)),
    )


def _page_without_failure(inquiry: Inquiry, evidence: Evidence, page: PageFacts) -> Diagnosis:
    failed = sum(each.count for each in page.requests)
    signs = [f"{_counted(failed, 'request')} failed"] if failed else []
    signs += [f"console.error had {_counted(page.console_errors, 'call')}"] if page.console_errors else []
    seen = f", but {' and '.join(signs)}" if signs else ", and no failed request"
    related = [
        Stack(_short(inquiry, each.title), _frames(evidence, each.frames, 1))
        for each in page.caught[:_LOGGED]
    ]
    verdict = evidence.claims.qualified(f"{page.ending}: no uncaught error was seen{seen}")
    outcome = run_outcome(evidence, _OUTPUT_CHARS if related else 2 * _OUTPUT_CHARS)
    return Diagnosis(verdict=verdict, kind="exit", frames=[], related=related, run=outcome)


def _with_difference(inquiry: Inquiry, finding: Finding, frames: list[Frame]) -> list[Frame]:
    """Where the values themselves were not compared, compares the two that the failure's message prints."""
    if not frames or len(finding.title) < _PLAIN_TO_SEE or any(each.difference for each in frames):
        return frames
    title = COLOURS.sub("", finding.title)
    expected, actual = expected_and_actual(mask(title) if inquiry.settings.redact_secrets else title, "")
    if not expected or not actual or expected == actual or min(len(expected), len(actual)) < _PLAIN_TO_SEE:
        return frames
    left, right = sorted((expected, actual), key=title.find)
    end = text_difference.first_index(left, right) + 3
    if not any(is_cut(each[:end]) or " chars]" in each[: end + 12] for each in (left, right)):
        top = next((each for each in frames if each.locals is not None), frames[0])
        top.difference = f"as printed, {text_difference.describe(left, right)}"
    return frames


def _output_chars(evidence: Evidence, first: Finding) -> int:
    """A test command's own report repeats what a finding with frames says."""
    if evidence.is_command and first.kind == "exit":
        return 2 * _OUTPUT_CHARS
    return (
        _SUMMARY_CHARS if evidence.is_command and first.kind == "failed test" and first.top else _OUTPUT_CHARS
    )


def _all_clear(evidence: Evidence) -> str:
    """What was not seen, in no stronger words than the watching allows."""
    tests, claims = evidence.tests, evidence.claims
    if evidence.exit_code and (tests or evidence.is_command):
        return "its cause was not seen, so read the output"
    if tests and not tests.unsuccessful:
        return "no test failed" if tests.passed else claims.say(Claim.NO_TEST)
    if evidence.is_unwatched:
        return claims.qualified(claims.say(Claim.NONE_WATCHED, FOLLOWED.replace(" and ", " or ")))
    if evidence.is_command:
        return claims.say(Claim.NO_FAILURE_IN, FOLLOWED)
    return claims.qualified(claims.say(Claim.NO_FAILURE))


def value_trace(inquiry: Inquiry, question: ValuesQuestion, evidence: Evidence) -> ValueTraceResult:
    sites, claims = evidence.sites, evidence.claims
    hits = sum(site.hits for site in sites)
    locations = [
        LocationHits(_place(evidence, site), site.hits, _why_missed(evidence, site)) for site in sites
    ]
    verdict = claims.say(Claim.COUNT, _counted(hits, "hit"))
    if (passes := sum(site.passes for site in sites)) and passes == sum(site.when_errors for site in sites):
        verdict = "when could not be evaluated, so hits are unknown"
    if len(sites) == 1:
        verdict += f" at {locations[0].name}" + (f": {why}" if (why := locations[0].message) else "")
    values = [
        _summary(inquiry, summary, location.name if len(sites) > 1 else None)
        for location, site in zip(locations, sites, strict=True)
        for summary in site.values
        if summary.count
    ]
    expect = None
    if question.expect and hits:
        failures = sum(site.failures for site in sites)
        expect = Expectation(question.expect, failures)
        verdict += "; " + (
            f"expect failed {_counted(failures, 'time')}" if failures else claims.say(Claim.HELD)
        )
        if first := next((site.first_failure for site in sites if site.first_failure), None):
            verdict += f", first at hit {first.hit}"
            expect.hit, expect.error = first.hit, first.error
            expect.frames = _frames(evidence, first.frames, 1)
    ended, kind, run = _trace_ending(inquiry, evidence)
    return ValueTraceResult(verdict, hits, locations, values, expect, ended=ended, kind=kind, run=run)


def call_trace(inquiry: Inquiry, question: CallQuestion, evidence: Evidence) -> CallTraceResult:
    def result(verdict: str) -> CallTraceResult:
        ended, kind, run = _trace_ending(inquiry, evidence)
        return CallTraceResult(verdict=verdict, steps=[], ended=ended, kind=kind, run=run)

    traces, claims = evidence.traces, evidence.claims
    called = [trace for trace in traces if trace.calls]
    matched = [trace for trace in called if trace.matches] or called
    if len(matched) > 1:
        raise BadRequest(f"{question.function} is ambiguous. Pass one of: {_candidates(evidence, matched)}.")
    if not matched and evidence.why_unwatched:
        return result(f"{question.function} could not be watched: {evidence.why_unwatched}")
    if not matched:
        verdict = claims.say(Claim.NOT_CALLED, question.function)
        verdict = claims.qualified(verdict if traces else f"{verdict}: {claims.say(Claim.NONE_LOADED)}")
        if not traces and (nearest := nearest_functions(question.function, inquiry.plan)):
            verdict += f"; {nearest}"
        if len(traces) > 1:
            verdict += f". It could be: {_candidates(evidence, traces)}"
        return result(verdict)
    (trace,) = matched
    if others := [each for each in called if each is not trace]:
        evidence.notes.append(f"Others of that name: {_candidates(evidence, others)}.")
    if trace.when_error:
        evidence.notes.append(f"when raised {trace.when_error}")
    calls = _counted(trace.calls, "call")
    asked = f"{'match' if question.when else 'call'} {question.call}"
    if trace.arguments is None:
        tally = f"{calls}, {trace.matches} matching" if question.when else calls
        return result(claims.qualified(claims.say(Claim.NO_SUCH_CALL, trace.name, tally, asked)))
    if trace.returned is not None:
        ending = f"returned {trace.returned}"
    elif trace.raised is not None:
        ending = f"raised {trace.raised}"
    elif any(spot.kind == "tracer" for spot in evidence.unseen):
        ending = "was not followed to its end"
    else:
        ending = "was left suspended" if trace.suspended else "had not returned when the run ended"
    answer = result(f"{trace.name} {ending}")
    answer.traced = TracedCall(
        function=Frame(trace.name, trace.file and evidence.show_path(trace.file), trace.line),
        call=claims.say(
            Claim.COUNT, f"{asked} of {trace.matches}" + (f" in {calls}" if question.when else "")
        ),
        caller=_frames(evidence, [trace.caller], 0)[0] if trace.caller else None,
        arguments=trace.arguments,
    )
    answer.steps = [_with_text(step, source_lines(trace.file or "")) for step in trace.steps]
    if question.depth > 1:
        answer.steps = call_trees.fitted(answer.steps, inquiry.settings.max_result_chars)
    answer.slow_lines = trace.slow_lines or None
    answer.returned, answer.raised = trace.returned, trace.raised
    return answer


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _candidates(evidence: Evidence, traces: Sequence[CallTrace]) -> str:
    listed = [
        f"{each.name} ({evidence.show_path(each.file or '?')}:{each.line}, {_counted(each.calls, 'call')})"
        for each in traces
    ]
    return ", ".join(listed[:12]) + (f" and {len(listed) - 12} more" if len(listed) > 12 else "")


def _verdict(inquiry: Inquiry, finding: Finding) -> str:
    title = _short(inquiry, finding.title)
    return title if finding.kind == "exit" else f"{finding.kind}: {title}"


def _short(inquiry: Inquiry, title: str) -> str:
    return shorten_message(COLOURS.sub("", title), _TITLE_CHARS, inquiry.settings.redact_secrets)


def _ending(inquiry: Inquiry, evidence: Evidence) -> str:
    if evidence.timed_out:
        return f"still running after {evidence.seconds or inquiry.seconds:g} s"
    if evidence.page:
        return evidence.page.ending
    if evidence.server:
        return "stopped after client"
    return "ended" if evidence.exit_code is None else describe_exit(evidence.exit_code)


def _trace_ending(inquiry: Inquiry, evidence: Evidence) -> tuple[str, str, RunOutcome]:
    """How a traced run ended: in words, as a kind of finding, and its outcome."""
    ended = _ending(inquiry, evidence)
    if evidence.timed_out:
        ended += f", {evidence.server}" if evidence.server else ", so it was ended and this is partial"
    kind = evidence.findings[0].kind if evidence.findings else "exit"
    outcome = run_outcome(evidence, _OUTPUT_CHARS // 2)
    if kind != "exit" and not (evidence.server and kind == "blocked"):
        finding = evidence.findings[0]
        top = finding.top
        where = f" at {evidence.show_path(top.file)}:{top.line}" if top and top.file else ""
        first, *rest = _verdict(inquiry, finding).splitlines()
        ended += f"; {first}{where}"
        # A test's name does not say why it failed, as when its file could not be imported.
        if kind == "failed test" and rest and rest[0].rpartition(": ")[2] not in (outcome.output or ""):
            ended += f": {_short_line(inquiry, rest[0])}"
    return ended, kind, outcome


def _short_line(inquiry: Inquiry, text: str) -> str:
    return shorten_message(text, _SUMMARY_CHARS, inquiry.settings.redact_secrets)


def run_outcome(evidence: Evidence, chars: int) -> RunOutcome:
    start, text = evidence.output.tail(2 * chars)  # Blank lines are dropped.
    notes = list(dict.fromkeys(evidence.notes))
    outcome = RunOutcome(
        evidence.exit_code, _tail(text, chars, is_cut=bool(start)), evidence.tests, notes=notes
    )
    outcome.unseen = evidence.claims.spots
    if evidence.page and (requests := evidence.page.requests):
        outcome.failed_requests = requests[:_REQUESTS]
        if more := requests[_REQUESTS:]:
            notes.append(f"Left out: {_counted(len(more), 'more failed request')}.")
    if client := evidence.client:
        outcome.client = ClientOutcome(client.code, _tail(client.stdout, _OUTPUT_CHARS // 2).rstrip())
    return outcome


def _tail(text: str, chars: int, is_cut: bool = False) -> str:
    text = re.sub(r"\n{2,}", "\n", text).lstrip("\n")
    if len(text) > chars:
        is_cut, text = True, text[-chars:].partition("\n")[2] or text[-chars:]
    return f"…\n{text}" if is_cut else text


def _frames(evidence: Evidence, frames: Iterable[Frame], context: int) -> list[Frame]:
    """The frames with their source. The first that has any also gets `context` lines before it."""
    shown = []
    for frame in frames:
        file, line, source = frame.file, frame.line, None
        if file and line and frame.locals is not None:
            before = 2 * context if frame.changing is None else 0
            first = max((frame.first_line or line) - before, line - _STATEMENT_LINES)
            last = min(frame.last_line or line, line + _STATEMENT_LINES)
            source, context = excerpt(source_lines(file), first, last, line), 0
        path = file and evidence.show_path(file)
        shown.append(dataclasses.replace(frame, file=path, source=source, first_line=None, last_line=None))
    return shown


def _place(evidence: Evidence, site: Site) -> str:
    where = f"{evidence.show_path(site.file)}:{site.line}" if site.file else ""
    return f"{site.function} ({where})" if site.function and where else site.function or where


def _why_missed(evidence: Evidence, site: Site) -> str | None:
    """Why a location had no hits, or fewer hits than passes."""
    if site.when_error:
        return f"when raised on {site.when_errors or 1} of {site.passes} passes: {site.when_error}"
    claims = evidence.claims
    if site.is_unwatched:
        return f"it could not be watched: {site.why_not}"
    if not site.passes:
        return claims.qualified(claims.say(Claim.NOT_REACHED, site.why_not or claims.say(Claim.NOT_RUN)))
    if filtered := site.passes - site.hits:
        share = f"{filtered} other" if site.hits else f"all {filtered}"
        return claims.say(Claim.COUNT, f"when was false on {share} passes")
    return None


def _summary(inquiry: Inquiry, summary: ValueSummary, location: str | None) -> ValueSummary:
    """The summary as it is shown: masked by its expression's name, and with few of the commonest values."""

    def masked(text: str | None) -> str | None:
        return mask_value(summary.name, text) if text and inquiry.settings.redact_secrets else text

    summary.first, summary.last = masked(summary.first), masked(summary.last)
    summary.min, summary.max = masked(summary.min), masked(summary.max)
    summary.all = summary.all and [masked(text) or "" for text in summary.all]
    if summary.distinct is not None and summary.distinct <= 2 * _COMMONEST:
        listed = summary.commonest[: 2 * _COMMONEST]
    else:
        listed = [each for each in summary.commonest if each.count > 1][:_COMMONEST]
    summary.commonest = [Tally(value=masked(each.value), count=each.count) for each in listed]
    if none := next((each for each in summary.types if each.name == "NoneType"), None):
        summary.none = Tally(count=none.count, first_hit=none.first_hit)
    summary.location = location
    return summary


def _with_text(step: Step, lines: Sequence[str]) -> Step:
    shown = step.copy()
    if not {"folded_rounds", "left_out"} & step.keys() and 0 < step["line"] <= len(lines):
        shown["text"] = lines[step["line"] - 1].rstrip()
    return shown
