"""Failed tests, grouped by cause, as one finding."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from haltpoint.core.sources import project_files
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import Frame, Stack, TestCounts
from haltpoint.languages.registry import outline
from haltpoint.runners.base import Outcome, Results

_NAMED = 3


@dataclass
class Cause:
    names: list[str]
    message: str
    """Of the first test."""
    frames: list[Frame]
    related: Sequence[Stack] = ()
    tests: list[Outcome] = field(default_factory=list)
    """Set where they come from a runner's report."""


def finding(causes: Sequence[Cause], separator: str = ": ") -> Finding:
    """The commonest cause leads. `separator` goes between the names and the message."""

    def title(cause: Cause) -> str:
        names = list(dict.fromkeys(cause.names))
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        return separator.join(filter(None, (", ".join(names[:_NAMED]) + more, cause.message)))

    first, *others = sorted(causes, key=lambda cause: -len(cause.names))
    count = sum(len(set(each.names)) for each in causes)
    tally = f"{count} failures, {len(causes)} cause{'s' if others else ''}: " if count > 1 else ""
    related = [*first.related, *(Stack(title(each), each.frames[:2]) for each in others)]
    return Finding("failed test", tally + title(first), first.frames, related, first.names[0])


def counts_of(results: Results) -> TestCounts:
    return TestCounts(results.passed, len(results.failed), results.skipped)


def causes_of(failed: Sequence[Outcome], root: Path) -> list[Cause]:
    """A runner's failures by place, or else by message, the commonest first. Their frames have no values."""
    groups: dict[object, list[Outcome]] = {}
    for each in failed:
        place = (each.suite if each.file == os.path.basename(each.file or "") else "", each.file, each.line)
        groups.setdefault(place if each.file else re.sub(r"\d+", "", each.message) or each.name, []).append(
            each
        )
    return [
        Cause([each.name for each in tests], tests[0].message, _frames(tests[0], root), tests=tests)
        for tests in sorted(groups.values(), key=len, reverse=True)
    ]


def _frames(test: Outcome, root: Path) -> list[Frame]:
    if not (test.file and test.line):
        return []
    file = root / test.file
    if not os.path.isfile(file):
        alike = [each for each in project_files(root) if each.as_posix().endswith(f"/{test.file}")]
        alike = [each for each in alike if len(alike) == 1 or test.suite.endswith(f"/{each.parent.name}")]
        if len(alike) != 1:
            return [Frame(test.name, test.file, test.line)]
        file = alike[0]
    code = outline(file)
    function, statement = code.function_at(test.line), code.statement(test.line)
    name = function.name if function and function.name else "<anonymous>"
    return [
        Frame(name, str(file), test.line, locals=[], first_line=statement.first, last_line=statement.last)
    ]
