"""Evidence turned into answers, the same way for every language."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines
from haltpoint.evidence.shapes import (
    HANGS,
    CallQuestion,
    CallTrace,
    Evidence,
    Finding,
    Frame,
    Inquiry,
    Site,
    Stack,
    Step,
    ValuesQuestion,
)
from haltpoint.inside.masking import mask, mask_value
from haltpoint.process.system import describe_exit
from haltpoint.session.snapshot import excerpt

Data = dict[str, Any]

_OUTPUT_CHARS = 600
_TITLE_CHARS = 700
_STATEMENT_LINES = 8
_RELATED = 8
_COMMONEST = 3
# The answer says the same, with values.
_TRACEBACK = re.compile(
    r"^(?:Exception in thread .*\n|Process .*:\n)?"
    r"(?: +\+ Exception Group )?Traceback \(most recent call last\):\n(?: .*\n)*(?:\S.*\n)?"
    r"(?:\n(?:During handling|The above exception).*\n\n)?",
    re.MULTILINE,
)


def diagnosis(inquiry: Inquiry, evidence: Evidence) -> Data:
    if not evidence.findings:
        kind = "blocked" if evidence.timed_out else "crash" if (evidence.exit_code or 0) < 0 else "exit"
        verdict = _ending(inquiry, evidence) + (": no exception or crash" if kind == "exit" else "")
        return {"verdict": verdict, "kind": kind, "frames": [], **_common(evidence, 2 * _OUTPUT_CHARS)}
    first, *others = evidence.findings
    related = [*first.get("related", ())]
    for other in others:
        related += [
            {"title": f"also {_verdict(inquiry, other)}", "frames": other["frames"]},
            *other.get("related", ()),
        ]
    if len(related) > _RELATED:
        evidence.notes.append(f"{len(related) - _RELATED} more threads, tasks or failures are left out.")
    answer = {
        "verdict": _verdict(inquiry, first),
        "kind": first["kind"],
        "frames": _frames(evidence, first["frames"], 1),
    }
    shown = [_stack(inquiry, evidence, each) for each in related[:_RELATED]]
    return {**answer, **({"related": shown} if shown else {}), **_common(evidence)}


def value_trace(inquiry: Inquiry, question: ValuesQuestion, evidence: Evidence) -> Data:
    sites = evidence.sites
    hits = sum(site["hits"] for site in sites)
    places = [_place(evidence, site) for site in sites]
    verdict = _counted(hits, "hit") + (f" at {places[0]}" if len(sites) == 1 else "")
    answer: Data = {
        "hits": hits,
        "locations": [_site(place, site) for place, site in zip(places, sites, strict=True)],
    }
    if len(sites) == 1 and (why := answer["locations"][0].get("message")):
        verdict += f": {why}"
    answer["values"] = [
        _summary(inquiry, summary) | ({"location": place} if len(sites) > 1 else {})
        for place, site in zip(places, sites, strict=True)
        for summary in site["values"]
        if summary["count"]
    ]
    if question.expect and hits:
        failures = sum(site.get("failures", 0) for site in sites)
        answer["expect"] = {"condition": question.expect, "failures": failures}
        verdict += f"; expect failed {_counted(failures, 'time')}" if failures else "; expect always held"
        if first := next((site["first_failure"] for site in sites if "first_failure" in site), None):
            verdict += f", first at hit {first['hit']}"
            answer["expect"] |= {**first, "frames": _frames(evidence, first["frames"], 1)}
    return {"verdict": verdict, **answer, **_aftermath(inquiry, evidence)}


def call_trace(inquiry: Inquiry, question: CallQuestion, evidence: Evidence) -> Data:
    traces = evidence.traces
    called = [trace for trace in traces if trace["calls"]]
    matched = [trace for trace in called if trace["matches"]] or called
    if len(matched) > 1:
        raise BadRequest(f"{question.function} is ambiguous. Pass one of: {_candidates(evidence, matched)}.")
    if not matched:
        verdict = f"{question.function} was never called"
        if not traces:
            verdict += ": no function of that name was loaded"
        elif len(traces) > 1:
            verdict += f". It could be: {_candidates(evidence, traces)}"
        return {"verdict": verdict, "steps": [], **_aftermath(inquiry, evidence)}
    (trace,) = matched
    if others := [each for each in called if each is not trace]:
        evidence.notes.append(f"Others of that name: {_candidates(evidence, others)}.")
    if "when_error" in trace:
        evidence.notes.append(f"when raised {trace['when_error']}")
    calls = _counted(trace["calls"], "call")
    asked = f"{'match' if question.when else 'call'} {question.call}"
    if "arguments" not in trace:
        tally = f"{calls}, {trace['matches']} matching" if question.when else calls
        verdict = f"{trace['name']} had {tally}, so there is no {asked}"
        return {"verdict": verdict, "steps": [], **_aftermath(inquiry, evidence)}
    outcome = {key: text for key, text in trace.items() if key in ("returned", "raised")}
    ending = next(
        (f"{key} {text}" for key, text in outcome.items()),
        "was left suspended" if trace.get("suspended") else "had not returned when the run ended",
    )
    answer = {
        "verdict": f"{trace['name']} {ending}",
        "function": {
            "name": trace["name"],
            "file": trace["file"] and evidence.show_path(trace["file"]),
            "line": trace["line"],
        },
        "call": f"{asked} of {trace['matches']}" + (f" in {calls}" if question.when else ""),
        "caller": _frames(evidence, [trace["caller"]], 0)[0] if "caller" in trace else None,
        "arguments": trace["arguments"],
        "steps": [_step(step, source_lines(trace["file"] or "")) for step in trace.get("steps", ())],
    }
    return {**answer, **outcome, **_aftermath(inquiry, evidence)}


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _candidates(evidence: Evidence, traces: Sequence[CallTrace]) -> str:
    listed = [
        f"{each['name']} ({evidence.show_path(each['file'] or '?')}:{each['line']}, "
        f"{_counted(each['calls'], 'call')})"
        for each in traces
    ]
    return ", ".join(listed[:12]) + (f" and {len(listed) - 12} more" if len(listed) > 12 else "")


def _verdict(inquiry: Inquiry, finding: Finding) -> str:
    title = _short(inquiry, finding["title"])
    return title if finding["kind"] == "exit" else f"{finding['kind']}: {title}"


def _short(inquiry: Inquiry, title: str) -> str:
    if len(title) <= _TITLE_CHARS:
        return title
    start = title[: _TITLE_CHARS + 2000]
    return (
        f"{(mask(start) if inquiry.settings.redact_secrets else start)[:_TITLE_CHARS]}… ({len(title)} chars)"
    )


def _ending(inquiry: Inquiry, evidence: Evidence) -> str:
    if evidence.timed_out:
        return f"still running after {inquiry.seconds:g} s"
    if evidence.server:
        return "stopped after client"
    return "ended" if evidence.exit_code is None else describe_exit(evidence.exit_code)


def _aftermath(inquiry: Inquiry, evidence: Evidence) -> Data:
    """How a traced run ended."""
    ended = _ending(inquiry, evidence)
    if evidence.timed_out:
        ended += f", {evidence.server}" if evidence.server else ", so it was ended and this is partial"
    for finding in [
        each for each in evidence.findings[:1] if not (evidence.server and each["kind"] == "blocked")
    ]:
        top = next((each for each in finding["frames"] if "locals" in each), None)
        where = f" at {evidence.show_path(top['file'])}:{top['line']}" if top and top["file"] else ""
        ended += f"; {_verdict(inquiry, finding).splitlines()[0]}{where}" if finding["kind"] != "exit" else ""
    kind = evidence.findings[0]["kind"] if evidence.findings else "exit"
    return {"ended": ended, "kind": kind, **_common(evidence, _OUTPUT_CHARS // 2)}


def _common(evidence: Evidence, chars: int = _OUTPUT_CHARS) -> Data:
    has_failures = any(each["kind"] not in HANGS for each in evidence.findings)
    start, text = evidence.output.tail(200_000 if has_failures else chars)
    if has_failures:
        text = _TRACEBACK.sub("", text)
    common: Data = {"exit_code": evidence.exit_code, "output": _tail(text, chars, is_cut=bool(start))}
    if client := evidence.client:
        common["client"] = {
            "exit_code": client.code,
            "output": _tail(client.stdout, _OUTPUT_CHARS // 2).rstrip(),
        }
    return common | ({"notes": list(dict.fromkeys(evidence.notes))} if evidence.notes else {})


def _tail(text: str, chars: int, is_cut: bool = False) -> str:
    text = re.sub(r"\n{2,}", "\n", text).lstrip("\n")
    if len(text) > chars:
        is_cut, text = True, text[-chars:].partition("\n")[2] or text[-chars:]
    return "…\n" * is_cut + text


def _stack(inquiry: Inquiry, evidence: Evidence, stack: Stack) -> Data:
    return {"title": _short(inquiry, stack["title"]), "frames": _frames(evidence, stack["frames"], 0)}


def _frames(evidence: Evidence, frames: Iterable[Frame], context: int) -> list[Data]:
    """With their source. The first that has any also gets `context` lines before it."""
    shown = []
    for frame in frames:
        file, line = frame["file"], frame["line"]
        described: Data = {
            key: value for key, value in frame.items() if key not in ("first_line", "last_line")
        }
        described["file"] = file and evidence.show_path(file)
        if file and line and "locals" in frame:
            first = frame.get("first_line", line)
            first = max(first - (0 if "changing" in frame else 2 * context), line - _STATEMENT_LINES)
            last = min(frame.get("last_line", line), line + _STATEMENT_LINES)
            described["source"], context = excerpt(source_lines(file), first, last, line), 0
        shown.append(described)
    return shown


def _place(evidence: Evidence, site: Site) -> str:
    where = f"{evidence.show_path(site['file'])}:{site['line']}" if site["file"] else ""
    return f"{site['function']} ({where})" if "function" in site and where else site.get("function", where)


def _site(place: str, site: Site) -> Data:
    turned_away = site["passes"] - site["hits"]
    message = None
    if "when_error" in site:
        message = (
            f"when raised on {site.get('when_errors', 1)} of {site['passes']} passes: {site['when_error']}"
        )
    elif not site["passes"]:
        message = f"never reached, as {site.get('why_not') or 'the line never ran'}"
    elif turned_away:
        share = f"{turned_away} other" if site["hits"] else f"all {turned_away}"
        message = f"when was false on {share} passes"
    return {"name": place, "hits": site["hits"], **({"message": message} if message else {})}


def _summary(inquiry: Inquiry, summary: Data) -> Data:
    def masked(text: str) -> str:
        return mask_value(summary["name"], text) if inquiry.settings.redact_secrets else text

    shown = {
        key: masked(value) if key in ("first", "last", "min", "max") else value
        for key, value in summary.items()
    }
    if "all" in shown:
        shown["all"] = [masked(text) for text in shown["all"]]
    repeated = [each for each in summary["commonest"] if each["count"] > 1]
    limit = 2 * _COMMONEST if summary.get("distinct", 99) <= 2 * _COMMONEST else _COMMONEST
    listed = summary["commonest"] if limit > _COMMONEST else repeated
    shown["commonest"] = [{**each, "value": masked(each["value"])} for each in listed[:limit]]
    if none := next((each for each in summary["types"] if each["name"] == "NoneType"), None):
        shown["none"] = {"count": none["count"], "first_hit": none["first_hit"]}
    return shown


def _step(step: Step, lines: Sequence[str]) -> Data:
    has_text = not {"folded_rounds", "left_out"} & step.keys() and 0 < step["line"] <= len(lines)
    return {**step, **({"text": lines[step["line"] - 1].rstrip()} if has_text else {})}
