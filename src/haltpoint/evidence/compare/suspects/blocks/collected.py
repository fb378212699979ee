"""Block coverage from a collector, which gives that of every test in one run.

It sends `{script, is_mapped, places}` once for each script, `{tests, ranges}` for what has run since the last
such report, and `{test, file, titles, status}` as a test ends.
"""

import bisect
import contextlib
import dataclasses
import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from haltpoint.core.errors import HaltpointError
from haltpoint.core.results import Json
from haltpoint.core.target import relative
from haltpoint.evidence.compare.suspects.blocks.covered import ENOUGH_RELATED, Covered
from haltpoint.evidence.compare.trial import Trial
from haltpoint.evidence.compare.trials import OutOfTime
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
            name = coverage.test_id(relative(file, covered.asked.cwd), report["titles"])
            yield _Test(name, file, report["status"], own[report["test"]], outside)


def _is_source(covered: Covered, file: str) -> bool:
    return file.lower().endswith(covered.trials.language.suffixes) and os.path.isfile(file)


def _question(covered: Covered) -> Json:
    return {"coverage": {"packages": list(covered.packages), "seconds": max(covered.seconds_left / 2, 1)}}


def _run(covered: Covered, trial: Trial) -> _Run:
    found = _Run([], [], trial.exit_code)
    for process in trial.processes:
        outside: list[Counts] = []
        found.tests.extend(_read(process.coverage, covered, outside))
        found.outside.extend(outside)
        covered.notes += process.problems
    return found


async def _add_tests(covered: Covered, name: str, seconds: float | None = None) -> int:
    """Runs an id, and gives the number of its tests that passed."""
    run = _run(covered, await covered.trials.named(name, _question(covered), seconds=seconds))
    passed = [each for each in run.tests if each.status == "passed"]
    for test in passed:
        covered.add_passing(test.name, covered.alone(test.name), test.counts)
    return len(passed)


def _add_shared(covered: Covered, failing: _Test) -> None:
    """Code that ran only outside the tests may be at fault too. It counts as run by all of them."""
    whole, own = dataclasses.replace(covered), covered.spectra[0].counts
    whole.add_failing(failing.name, covered.asked, [*failing.counts, *failing.shared], failing.file)
    shared = {place: count for place, count in whole.spectra[0].counts.items() if place not in own}
    covered.statements = whole.statements
    covered.spectra[0].last = dict.fromkeys(own, 1)
    for spectrum in covered.spectra:
        spectrum.counts = {**spectrum.counts, **shared}


async def _add_failing(covered: Covered) -> _Test | None:
    """Gives the test, unless what failed is a program or lies outside any test."""
    trials = covered.trials
    for _ in covered.attempts:
        run = _run(covered, await trials.alone(_question(covered)))
        failed = [each for each in run.tests if each.status == "failed"]
        if test := next((each for each in failed if each.name == trials.test), next(iter(failed), None)):
            covered.add_failing(test.name, covered.alone(test.name), test.counts, test.file)
            if packages := covered.called_packages(test.file):
                covered.packages = packages
                return await _add_failing(covered)
            return test
        if run.outside and not run.tests and (run.exit_code or not trials.is_flaky):
            covered.add_failing(covered.asked.label, covered.alone(trials.test), run.outside, None)
            break
    return None


async def gather(covered: Covered) -> None:
    failing = None
    try:
        failing = await _add_failing(covered)
        if not covered.spectra:
            return
        if covered.trials.passing:
            await _add_passing_run(covered)
        for name in covered.question.passing:
            if not await _add_tests(covered, name):
                covered.notes.append(f"No test of {name} passed, so it is left out.")
        if failing and not (covered.trials.passing or covered.question.passing):
            await _add_near(covered, failing.file)
    except OutOfTime:
        covered.obstacle = "time ran out before its statements were recorded; allow more timeout_ms"
    if failing:
        _add_shared(covered, failing)


async def _add_passing_run(covered: Covered) -> None:
    trials, under = covered.trials, covered.trials.passing
    for _ in covered.attempts:
        run = _run(covered, await trials.alone(_question(covered), under=under))
        if run.exit_code == 0:
            counts = [each for test in run.tests for each in test.counts] or run.outside
            covered.add_passing(None, covered.alone(trials.test, under), counts)
            return
    covered.notes.append("The run that should pass failed under coverage, so it is left out.")


async def _add_near(covered: Covered, file: str) -> None:
    """Runs the test's own file, and then others while there are few tests to compare with."""
    coverage, cwd, files = covered.coverage, covered.asked.cwd, set(covered.files)
    assert isinstance(coverage, CollectedCoverage)
    await _add_tests(
        covered, relative(file, cwd), max(covered.seconds_left, covered.trials.seconds_left * 0.7)
    )
    for name in coverage.wider_ids(file, covered.files, cwd)[:_MAX_FILES]:
        related = sum(any(place.file in files for place in each.counts) for each in covered.spectra[1:])
        if related >= ENOUGH_RELATED or covered.seconds_left < covered.trials.history[-1].seconds:
            break
        with contextlib.suppress(HaltpointError):  # Its runner may be another, which is missing.
            await _add_tests(covered, name, covered.seconds_left)
