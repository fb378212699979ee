"""Block coverage from a collector, which gives that of every test in one run.

It sends `{script, is_mapped, places}` once for each script, `{tests, ranges}` for what has run since the last
such report, and `{test, file, titles, status}` as a test ends.
"""

import bisect
import dataclasses
import functools
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from haltpoint.core.results import Json
from haltpoint.core.target import Launch, relative
from haltpoint.evidence.compare.blocks.covered import ENOUGH_RELATED, Covered
from haltpoint.evidence.probed.run import ProbeRun
from haltpoint.languages.coverage import CollectedCoverage, Counts
from haltpoint.languages.syntax.statements import Span

_MAX_FILES = 8


class _Source:
    """The places of one source file in one script."""

    def __init__(self, places: list[list[int]], is_mapped: bool) -> None:
        self._places, self._is_mapped = sorted(places), is_mapped

    def offset(self, span: Span) -> int | None:
        """None for code that a compiler has left out."""
        (line, column), last = span
        if not self._is_mapped:
            return self._places[line - 1][2] + column - 1 if line <= len(self._places) else None
        index = bisect.bisect_left(self._places, [line, column])
        return next((each[2] for each in self._places[index : index + 1] if each[0] <= last), None)


class _Ranges:
    """Nested ranges of offsets, of which the innermost has the count."""

    def __init__(self, ranges: list[list[int]]) -> None:
        self._ranges = ranges

    @functools.cached_property
    def _edges(self) -> tuple[list[int], list[int]]:
        offsets, counts, around = [0], [0], [[0, 1 << 62, 0]]
        for each in [*sorted(self._ranges, key=lambda each: (each[0], -each[1])), [1 << 61, 0, 0]]:
            while around[-1][1] <= each[0]:
                offsets.append(around.pop()[1])
                counts.append(around[-1][2])
            offsets.append(each[0])
            counts.append(each[2])
            around.append(each)
        return offsets, counts

    def count(self, source: _Source, span: Span) -> int:
        (offsets, counts), offset = self._edges, source.offset(span)
        return 0 if offset is None else counts[bisect.bisect_right(offsets, offset) - 1]


class _Test(NamedTuple):
    name: str
    file: str
    status: str
    counts: list[Counts]
    shared: list[Counts]
    """What its process ran outside any test, such as the top level of modules."""


class _Run(NamedTuple):
    tests: list[_Test]
    outside: list[Counts]
    exit_code: int | None


def _read(reports: Sequence[Json], covered: Covered, outside: list[Counts]) -> Iterator[_Test]:
    coverage = covered.coverage
    assert isinstance(coverage, CollectedCoverage)
    scripts, own = dict[str, dict[str, _Source]](), defaultdict[int, list[Counts]](list)
    for report in reports:
        if "script" in report:
            places = report["places"].items()
            scripts[report["script"]] = {file: _Source(each, report["is_mapped"]) for file, each in places}
        elif "ranges" in report:
            for script, given in report["ranges"].items():
                count = _Ranges(given).count
                counts = {file: functools.partial(count, each) for file, each in scripts[script].items()}
                for kept in [own[test] for test in report["tests"]] or [outside]:
                    kept.append({file: each for file, each in counts.items() if _is_source(covered, file)})
        elif file := report.get("file"):
            name = coverage.test_id(relative(file, covered.target.cwd), report["titles"])
            yield _Test(name, file, report["status"], own[report["test"]], outside)


def _is_source(covered: Covered, file: str) -> bool:
    return file.lower().endswith(covered.inquiry.plan.language.suffixes) and os.path.isfile(file)


async def _run(covered: Covered, target: Launch, until: float | None = None) -> _Run:
    inquiry = covered.of(target, until)
    asked = {"packages": list(covered.packages), "seconds": inquiry.seconds / 2}
    async with ProbeRun(inquiry) as run:
        await run.gather({"coverage": asked}, inquiry.plan.language)
    covered.runs += 1
    found = _Run([], [], run.exit_code)
    for process in run.processes:
        outside: list[Counts] = []
        found.tests.extend(_read(process.coverage, covered, outside))
        found.outside.extend(outside)
        covered.notes += process.problems
    return found


def _alone(covered: Covered, name: str) -> Launch:
    return dataclasses.replace(covered.target, test=name, command=(), program=None, module=None)


def _take(covered: Covered, run: _Run) -> None:
    for test in run.tests:
        if test.status == "passed":
            covered.add_passing(test.name, _alone(covered, test.name), test.counts)


def _add_shared(covered: Covered, failing: _Test) -> None:
    """Code that ran only outside the tests may be at fault too. It counts as run by all of them."""
    whole = dataclasses.replace(covered)
    whole.add_failing(failing.name, covered.target, [*failing.counts, *failing.shared], failing.file)
    shared = {
        place: count for place, count in whole.spectra[0].counts.items() if place not in covered.statements
    }
    covered.statements |= {place: whole.statements[place] for place in shared}
    covered.spectra[0].last = dict.fromkeys(covered.spectra[0].counts, 1)
    for spectrum in covered.spectra:
        spectrum.counts = {**spectrum.counts, **shared}


async def gather(covered: Covered, passing: Sequence[Launch]) -> None:
    run = await _run(covered, covered.target)
    if not (failing := next((each for each in run.tests if each.status == "failed"), None)):
        return await _gather_programs(covered, run, passing)
    covered.add_failing(failing.name, _alone(covered, failing.name), failing.counts, failing.file)
    if packages := covered.called_packages(failing.file):
        covered.packages = packages
        return await gather(covered, passing)
    for target in passing:
        _take(covered, other := await _run(covered, target))
        if not any(each.status == "passed" for each in other.tests):
            covered.notes.append(f"{target.label} did not pass, so it is left out.")
    if not passing:
        _take(covered, run)
        await _gather_near(
            covered, failing.file, {each.file for each in run.tests if each.status == "passed"}
        )
    return _add_shared(covered, failing)


async def _gather_near(covered: Covered, file: str, seen: set[str]) -> None:
    """Runs the test's own file, and then others while there are few tests to compare with."""
    coverage = covered.coverage
    assert isinstance(coverage, CollectedCoverage)
    cwd = covered.target.cwd
    near = [relative(file, cwd), *coverage.wider_ids(file, covered.files, cwd)][:_MAX_FILES]
    took, is_whole = 0.0, len(seen) > 1
    for name in () if is_whole else near:
        began, files = time.monotonic(), set(covered.files)
        related = sum(any(place.file in files for place in each.counts) for each in covered.spectra[1:])
        if name != near[0] and (related >= ENOUGH_RELATED or began + took > covered.deadline):
            break
        if name != covered.target.test:
            _take(covered, await _run(covered, _alone(covered, name), covered.deadline))
            took = time.monotonic() - began


async def _gather_programs(covered: Covered, run: _Run, passing: Sequence[Launch]) -> None:
    if run.tests or not run.outside:
        covered.notes.append("No coverage of a failing run was seen.")
        return
    covered.add_failing(covered.target.label, covered.target, run.outside, None)
    for target in passing:
        other = await _run(covered, target)
        if other.exit_code == 0:
            covered.add_passing("the passing run", target, other.outside)
        else:
            covered.notes.append("The run that should pass has failed, so it is left out.")
