"""Block coverage that is compiled in. The executable is built once, and runs one test at a time."""

import asyncio
import dataclasses
import difflib
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from haltpoint.core.target import Launch, relative
from haltpoint.evidence.compare.blocks.covered import Covered
from haltpoint.languages.coverage import BuiltCoverage, Counts
from haltpoint.process.run import run
from haltpoint.session.output import Output
from haltpoint.session.resources import RunResources

_MAX_RUNS, _MAX_SUBTESTS = 150, 40


class _Run(NamedTuple):
    outcomes: dict[str, bool]
    passed: bool
    counts: Counts | None


@dataclasses.dataclass
class _Executable:
    covered: Covered
    coverage: BuiltCoverage
    host: RunResources
    built: Launch
    folders: Mapping[str, str]

    @classmethod
    async def build(cls, covered: Covered, host: RunResources, target: Launch) -> "_Executable":
        coverage = covered.coverage
        assert isinstance(coverage, BuiltCoverage)
        plan = covered.of(await coverage.instrumented(host, target, covered.packages)).plan
        built = (await plan.prepare(host, is_debugged=False)).target
        assert isinstance(built, Launch)
        source = dataclasses.replace(target, program=built.cwd) if target.test else target
        return cls(covered, coverage, host, built, await coverage.folders(host, source))

    def alone(self, test: str) -> Launch:
        folder = Path(relative(self.built.cwd, self.covered.target.cwd)).as_posix()
        return dataclasses.replace(self.covered.target, test=test if folder == "." else f"{folder}::{test}")

    async def run_test(self, test: str, until: float) -> _Run:
        runner = self.covered.inquiry.plan.runner
        assert runner
        narrowed = dataclasses.replace(self.built, test=test, args=self.covered.target.args)
        return await self.run(await runner.command(narrowed, self.host, False), until)

    async def run(self, target: Launch, until: float) -> _Run:
        folder = Path(tempfile.mkdtemp(dir=self.host.scratch()))
        target = self.coverage.counting(target, folder)
        self.covered.runs += 1
        try:
            async with asyncio.timeout(until - time.monotonic()):
                argv = [str(self.built.program), *target.args]
                done = await run(
                    argv, cwd=target.cwd, env=target.environment(), merge=True, stdin=target.stdin
                )
        except TimeoutError:
            return _Run({}, False, None)
        counts = await self.coverage.read(self.host, folder, self.folders)
        return _Run(self.coverage.outcomes(done.stdout), done.code == 0, counts)

    async def add_passing(self, test: str, ran: _Run | None = None) -> None:
        """The test's subtests, each by itself; or the test as a whole, if it has none."""
        covered = self.covered
        ran = ran or await self.run_test(test, covered.deadline)
        if ran.passed and ran.counts and list(ran.outcomes) == [test]:
            target = self.alone(test)
            return covered.add_passing(str(target.test), target, [ran.counts])
        below = [name for name, passed in ran.outcomes.items() if passed and name.startswith(f"{test}/")]
        for name in _nearest(covered.spectra[0].name, below)[:_MAX_SUBTESTS]:
            if covered.has_time and covered.runs < _MAX_RUNS:
                await self.add_passing(name)
        return None


def _nearest(name: str, others: Sequence[str]) -> list[str]:
    return sorted(others, key=lambda each: -difflib.SequenceMatcher(None, name, each).ratio())


async def gather(covered: Covered, passing: Sequence[Launch]) -> None:
    inquiry = covered.inquiry
    output = Output(inquiry.settings.max_output_chars, inquiry.settings.redact_secrets)
    host = RunResources(
        inquiry.settings, output, note=covered.notes.append, progress=inquiry.progress, fail=lambda _: None
    )
    try:
        await (_gather_tests if covered.target.test else _gather_programs)(covered, host, passing)
    finally:
        await asyncio.shield(host.release(keep=False))


async def _build(covered: Covered, host: RunResources, target: Launch) -> _Executable:
    """The time for passing tests does not run during a build."""
    began = time.monotonic()
    executable = await _Executable.build(covered, host, target)
    covered.deadline = min(covered.deadline + time.monotonic() - began, covered.inquiry.latest)
    return executable


async def _gather_tests(covered: Covered, host: RunResources, passing: Sequence[Launch]) -> None:
    executable, latest = await _build(covered, host, covered.target), covered.inquiry.latest
    ran = await executable.run(executable.built, latest)
    failing = next((name for name, passed in ran.outcomes.items() if not passed), None)
    if failing and len(ran.outcomes) > 1:
        ran = await executable.run_test(failing, latest)
    if not failing or ran.passed or ran.counts is None:
        why = "ended before its coverage was written" if ran.counts is None else "did not fail by itself"
        return covered.notes.append(f"Under coverage, the test {why}.")
    tests, outermost = executable.coverage.tests(executable.built.cwd), failing.partition("/")[0]
    target = executable.alone(failing)
    covered.add_failing(str(target.test), target, [ran.counts], tests.get(outermost))
    if packages := covered.called_packages(tests.get(outermost)):
        covered.packages = packages
        return await _gather_tests(covered, host, passing)
    for each in passing:
        await _add_named(await _build(covered, host, each))
    others = _nearest(outermost, [each for each in tests if each != failing])
    for name in () if passing else sorted(others, key=lambda each: tests[each] != tests.get(outermost)):
        if covered.has_time and covered.runs < _MAX_RUNS:
            await executable.add_passing(name)
    return None


async def _add_named(executable: _Executable) -> None:
    """The tests that an executable was built for, which the caller has said pass."""
    covered = executable.covered
    ran = await executable.run(executable.built, covered.inquiry.latest)
    for name in [name for name, passed in ran.outcomes.items() if passed][:_MAX_RUNS]:
        if covered.has_time or len(ran.outcomes) == 1:
            await executable.add_passing(name, ran if len(ran.outcomes) == 1 else None)
    if not any(ran.outcomes.values()):
        covered.notes.append(f"{executable.built.label} did not pass, so it is left out.")


async def _gather_programs(covered: Covered, host: RunResources, passing: Sequence[Launch]) -> None:
    executable, latest = await _build(covered, host, covered.target), covered.inquiry.latest
    if (counts := (await executable.run(executable.built, latest)).counts) is None:
        return covered.notes.append("Under coverage, the program ended before its coverage was written.")
    covered.add_failing(covered.target.label, covered.target, [counts], None)
    for target in passing:
        ran = await executable.run(target, latest)
        if ran.passed and ran.counts:
            covered.add_passing("the passing run", target, [ran.counts])
        else:
            covered.notes.append("The run that should pass has failed, so it is left out.")
    return None
