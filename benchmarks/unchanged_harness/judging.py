"""Compares a watched run with plain ones, and its replies with coverage."""

import difflib
import functools
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .reached import Place
from .reports import ABSENT, FAILED, Outcome, Result
from .tools import Miss

_NEVER = re.compile(r"\bnever\b|no function of that name|without getting to|did not run|not called")


@dataclass(frozen=True)
class Difference:
    what: str
    """A test's name, `exit code`, `output` or a place."""
    summary: str
    detail: str = ""


@dataclass
class Verdict:
    """On one subject under one tool."""

    subject: str
    tool: str
    tests: int = 0
    """Those compared: not set apart, and not flaky."""
    changed: list[Difference] = field(default_factory=list)
    set_apart: list[Difference] = field(default_factory=list)
    """Only those that did change."""
    flaky: list[Difference] = field(default_factory=list)
    whole_run: list[Difference] = field(default_factory=list)
    """An exit code or output that no test's change explains, or a call that failed."""
    hits: int = 0
    nevers: int = 0
    false_claims: list[Difference] = field(default_factory=list)
    admitted: list[Difference] = field(default_factory=list)
    """Places that ran unseen, of which the reply did not say "never"."""
    story: Sequence[str] = ()
    skipped: str = ""

    @property
    def faults(self) -> list[Difference]:
        return [*self.changed, *self.whole_run, *self.false_claims]


@functools.cache
def _causes() -> dict[str, str]:
    entries = tomllib.loads(Path(__file__).with_name("set_apart.toml").read_text("utf-8"))["entry"]
    return {name: f"{each['inspects']}: {each['cause']}" for each in entries for name in each["tests"]}


def why_set_apart(test: str) -> str | None:
    return _causes().get(test) or _causes().get(test.rpartition(".")[0])


def compare(verdict: Verdict, plain: Sequence[Outcome], watched: Outcome) -> None:
    """Fills in the verdict. Whatever the plain runs do not agree on is flaky."""
    first = plain[0]
    verdict.tests, verdict.changed, verdict.set_apart, verdict.flaky, verdict.whole_run = 0, [], [], [], []
    for name in first.tests | watched.tests:
        expected, found = first.tests.get(name, ABSENT), watched.tests.get(name, ABSENT)
        differences = [] if expected.is_like(found) else [_difference(name, expected, found)]
        if cause := why_set_apart(name):
            verdict.set_apart += [Difference(name, cause, each.detail) for each in differences]
        elif differences and any(not expected.is_like(each.tests.get(name, ABSENT)) for each in plain):
            verdict.flaky += differences
        else:
            verdict.tests += 1
            verdict.changed += differences

    def note(difference: Difference, values: set[object]) -> None:
        (verdict.flaky if len(values) > 1 else verdict.whole_run).append(difference)

    # A runner's exit code and its printed report follow from the results, which have been judged.
    has_new_failure_state = _has_failure(first) != _has_failure(watched)
    expected_code = int(_has_failure(watched)) if has_new_failure_state else first.exit_code
    if watched.exit_code != expected_code:
        summary = f"{first.exit_code} became {watched.exit_code}"
        note(Difference("exit code", summary), {each.exit_code for each in plain})
    if first.output != watched.output and _statuses(first) == _statuses(watched):
        note(_output_difference("output", first.output, watched.output), {each.output for each in plain})


def is_never(miss: Miss) -> bool:
    """Words such as "not seen to run" make no such claim."""
    return bool(_NEVER.search(miss.words)) and "seen to" not in miss.words


def is_contradicted(miss: Miss, places: Sequence[Place]) -> bool:
    """Whether coverage saw what the words deny: the file's loading, the function's call, or the line."""
    same_file = [each for each in places if each.file == miss.place.file]
    place = next((each for each in same_file if each.line == miss.place.line), None)
    if "never loaded" in miss.words:
        return any(each.ran for each in same_file)
    if re.search(r"never called|not called|to be called|no function of that name", miss.words):
        return bool(place and place.function_ran)
    return bool(place and place.ran)


def false_all_clear(verdict: str, watched: Outcome) -> list[Difference]:
    if "no test failed" in verdict and _has_failure(watched):
        return [Difference("verdict", f'"{verdict}", but its runner reports a failure')]
    return []


def _has_failure(outcome: Outcome) -> bool:
    return any(each.status in FAILED for each in outcome.tests.values())


def _statuses(outcome: Outcome) -> dict[str, str]:
    return {name: each.status for name, each in outcome.tests.items()}


def _difference(name: str, expected: Result, found: Result) -> Difference:
    if expected.status == found.status:
        return _output_difference(name, expected.output, found.output)
    message = found.message or expected.message
    errors = re.findall(r"^(?:E +)?([\w.]*(?:Error|Exception)\b.*)", message, re.MULTILINE)
    gist = errors[-1] if errors else message.strip().partition("\n")[0]
    return Difference(name, f"{expected.status} became {found.status}: {gist}".removesuffix(": "), message)


def _output_difference(what: str, expected: str, found: str) -> Difference:
    lines = list(
        difflib.unified_diff(expected.split("\n"), found.split("\n"), "plain", "watched", lineterm="")
    )
    first = next(line for line in lines[2:] if line.startswith(("+", "-")))
    return Difference(what, f"its output changed: {first}", "\n".join(lines))
