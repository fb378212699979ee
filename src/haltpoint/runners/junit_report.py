"""JUnit's XML reports, as Maven and Gradle write them."""

import contextlib
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from haltpoint.runners.base import Outcome, Results
from haltpoint.runners.junit_ids import Classes

_FRAME = re.compile(r"(?m)^\s+at (?:\S*/)?([\w.$]+)\.([^.(]+)\(([^:)]+):(\d+)\)")
_ASSERTION = re.compile(r"^(org\.opentest4j|org\.junit|junit\.framework|java\.lang)\.(Assert|Compar)\w+: ")
_MESSAGE_CHARS = 4000
_CLOCK_SECONDS = 2
"""How far ahead of ours a file system's clock may be."""


class Case(NamedTuple):
    status: str
    outcome: Outcome
    """Its `suite` is the folder of its report."""


def cases(folders: Iterable[Path], since: float, classes: Classes) -> list[Case]:
    """Those in the reports that have been written since a time, in the order run."""
    suites = sorted(_suites(folders, since), key=lambda each: each[:2])
    return [
        _case(each, file.parent, classes) for _, _, file, suite in suites for each in suite.iter("testcase")
    ]


def results(found: Iterable[Case]) -> Results:
    total = Results()
    for status, outcome in found:
        total.passed += status == "passed"
        total.skipped += status == "skipped"
        total.failed += [outcome] if status == "failed" else []
    return total


def _suites(folders: Iterable[Path], since: float) -> Iterator[tuple[str, float, Path, ElementTree.Element]]:
    for file in (each for folder in folders for each in sorted(folder.rglob("TEST-*.xml"))):
        with contextlib.suppress(OSError, ElementTree.ParseError):  # It may be half written.
            if since <= (written := file.stat().st_mtime) <= time.time() + _CLOCK_SECONDS:
                suite = ElementTree.parse(file).getroot()
                yield suite.get("timestamp", ""), written, file, suite


def _case(case: ElementTree.Element, folder: Path, classes: Classes) -> Case:
    owner, title = classes.named(case.get("classname", "")), case.get("name", "")
    failure = next((each for each in case if each.tag in ("failure", "error")), None)
    trace = (failure.text or "") if failure is not None else ""
    frames = _FRAME.findall(trace.partition("\nCaused by: ")[0])
    # Gradle gives only a display name, which need not hold the method's.
    inside = [name for of, name, _, _ in frames if of == owner and classes.is_test(owner, name)]
    method = inside[-1] if inside else classes.method_titled(owner, title)
    number = re.search(r"\[\d+(?=[\]:])", title)
    name = classes.short(owner) + (f"#{method}{number[0] + ']' if number else ''}" if method else "")
    if failure is None:
        status = "passed" if case.find("skipped") is None else "skipped"
        return Case(status, Outcome(name, suite=str(folder)))
    message = _message(failure)
    for of, _, _, line in frames or _FRAME.findall(trace):
        if file := classes.file_of(of):
            return Case("failed", Outcome(name, message, str(file), int(line), str(folder)))
    return Case("failed", Outcome(name, message, suite=str(folder)))


def _message(failure: ElementTree.Element) -> str:
    """The exception and its deepest cause. An assertion's type says nothing, and is left out."""
    trace, kind, said = failure.text or "", failure.get("type", ""), failure.get("message", "")
    message = said if said.startswith(kind) else f"{kind}: {said}".rstrip(": ")
    message = _ASSERTION.sub("", message or trace.partition("\n")[0]).strip()[:_MESSAGE_CHARS]
    causes = re.findall(r"(?m)^Caused by: (.*)", trace)
    return f"{message}\ncaused by {causes[-1][:300]}" if causes and causes[-1] not in message else message
