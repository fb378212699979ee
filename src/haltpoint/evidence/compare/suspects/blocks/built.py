"""Block coverage that is compiled in. The executable is built once, and runs one test at a time."""

import asyncio
import dataclasses
import difflib
import functools
import math
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from haltpoint.core.errors import HaltpointError
from haltpoint.core.target import Launch, relative
from haltpoint.evidence.compare.suspects.blocks.covered import Covered
from haltpoint.evidence.compare.trial import resources_for
from haltpoint.languages.coverage import BuiltCoverage, Counts
from haltpoint.languages.syntax.statements import Span
from haltpoint.process.run import run
from haltpoint.runners.base import Disturbance
from haltpoint.runners.registry import runners_for
from haltpoint.session.output import Output
from haltpoint.session.resources import RunResources

_NO_TEST = "none"
_MAX_RUNS, _MAX_SUBTESTS, _MAX_ROWS = 150, 40, 80


class _Run(NamedTuple):
    outcomes: dict[str, bool]
    passed: bool
    counts: Counts | None
    output: str = ""


@dataclasses.dataclass
class _Executable:
    covered: Covered
    coverage: BuiltCoverage
    host: RunResources
    built: Launch
    folders: Mapping[str, str]
    runs: int = 0
    setup: Counts = dataclasses.field(default_factory=dict)
    """What runs with no test at all, as negative counts."""

    @classmethod
    async def build(cls, covered: Covered, host: RunResources, target: Launch) -> Self:
        """The time for passing tests stands still meanwhile."""
        coverage, began = covered.coverage, time.monotonic()
        assert isinstance(coverage, BuiltCoverage)
        plan = covered.inquiry(await coverage.instrumented(host, target, covered.packages), 0).plan
        built = (await plan.prepare(host, is_debugged=False)).target
        assert isinstance(built, Launch)
        folders = await coverage.folders(
            host, dataclasses.replace(target, program=built.cwd) if target.test else target
        )
        covered.deadline = min(covered.deadline + time.monotonic() - began, covered.trials.inquiry.latest)
        made = cls(covered, coverage, host, built, folders)
        if built.test and (setup := (await made.run(_NO_TEST)).counts):
            made.setup = {file: functools.partial(_negated, count) for file, count in setup.items()}
        return made

    @property
    def may_go_on(self) -> bool:
        return self.covered.seconds_left > 0 and self.runs < _MAX_RUNS

    def id_of(self, test: str) -> str:
        folder = Path(relative(self.built.cwd, self.covered.asked.cwd)).as_posix()
        return test if folder == "." else f"{folder}::{test}"

    async def run(
        self, test: str | None, seconds: float = math.inf, under: Disturbance | None = None
    ) -> _Run:
        """With no `test`, it runs what it was built for."""
        covered, target = self.covered, self.built
        if test:
            narrowed = dataclasses.replace(target, test=test, args=covered.asked.args)
            target = await runners_for(narrowed)[0].command(narrowed, self.host, False)
        if under:
            args = target.args if under.instead is None else under.instead
            target = dataclasses.replace(target, env=covered.alone(None, under).env, args=args)
        folder = Path(tempfile.mkdtemp(dir=self.host.scratch()))
        target = self.coverage.counting(target, folder)
        argv = [str(target.program), *target.args]
        self.runs += 1
        covered.trials.count += 1
        try:
            async with asyncio.timeout(min(seconds, covered.trials.inquiry.latest - time.monotonic())):
                done = await run(
                    argv, cwd=target.cwd, env=target.environment(), merge=True, stdin=target.stdin
                )
        except TimeoutError:
            return _Run({}, False, None)
        counts = await self.coverage.read(self.host, folder, self.folders)
        return _Run(self.coverage.outcomes(done.stdout), done.code == 0, counts, done.stdout)

    async def add_passing(self, test: str | None, seconds: float = math.inf) -> bool:
        """Adds a test, or else each of its subtests by itself. False if none of them passed."""
        covered, ran = self.covered, await self.run(test, seconds)
        passed = [name for name, has_passed in ran.outcomes.items() if has_passed]
        if ran.passed and ran.counts and len(passed) == 1:
            covered.add_passing(name := self.id_of(passed[0]), covered.alone(name), [ran.counts, self.setup])
            return True
        below = [each for each in passed if test is None or each.startswith(f"{test}/")]
        for name in _nearest(covered.spectra[0].name, below)[:_MAX_SUBTESTS]:
            if self.may_go_on:
                await self.add_passing(name, covered.seconds_left)
        return bool(passed)

    async def add_passing_run(self, test: str | None) -> None:
        covered, under = self.covered, self.covered.trials.passing
        for _ in covered.attempts:
            if (ran := await self.run(test, under=under)).passed and ran.counts:
                covered.add_passing(
                    None, covered.alone(test and self.id_of(test), under), [ran.counts, self.setup]
                )
                return
        covered.notes.append("The run that should pass failed under coverage, so it is left out.")

    async def add_failing(self) -> str | None:
        """Gives the test's name, unless it is a program."""
        covered, chosen = self.covered, self.covered.trials.test
        test = chosen if chosen and self.built.test and chosen not in self.built.test else None
        for _ in covered.attempts:
            ran = await self.run(test)
            test = next((name for name, passed in ran.outcomes.items() if not passed), test)
            ran = await self.run(test) if test and len(ran.outcomes) > 1 else ran
            if ran.counts is None:
                covered.obstacle = "the run wrote no coverage, as after a crash or a hang; call diagnose"
                break
            if not ran.passed or not (self.built.test or covered.trials.is_flaky):
                name = test and self.id_of(test)
                covered.add_failing(
                    name or self.built.label,
                    covered.alone(name),
                    [ran.counts, self.setup],
                    self.file_of(test),
                )
                break
        return test

    async def add_rows(self, test: str) -> None:
        """Narrows the failing run to the first row that fails, if that fails in the same words by itself."""
        covered, tables, name = self.covered, self.coverage.tables, self.id_of(test)
        whole = await self.run(test)
        total, first = tables.rows(whole.output)

        def only(row: int) -> Disturbance:
            return Disturbance(env={**covered.trials.failing.env, **tables.variables(row)})

        if total < 2 or not first or not (await self.run(test, under=only(0))).passed:
            return
        ran = await self.run(test, under=only(first))
        if (
            ran.passed
            or not ran.counts
            or not tables.complaints(ran.output) <= tables.complaints(whole.output)
        ):
            return
        covered.add_failing(
            name, covered.alone(name, only(first)), [ran.counts, self.setup], self.file_of(test)
        )
        covered.notes.append(f"The rows of its table were run singly. This is about row {first}.")
        for row in sorted(range(1, total + 1), key=lambda each: abs(each - first))[1:_MAX_ROWS]:
            if (
                self.may_go_on
                and (ran := await self.run(test, covered.seconds_left, only(row))).passed
                and ran.counts
            ):
                covered.add_passing(
                    f"{name} (row {row})", covered.alone(name, only(row)), [ran.counts, self.setup]
                )

    @functools.cached_property
    def tests(self) -> dict[str, str]:
        return self.coverage.tests(self.built.cwd)

    def file_of(self, test: str | None) -> str | None:
        return self.tests.get(test.partition("/")[0]) if test else None

    async def add_near(self, failing: str) -> None:
        """The other subtests of its own test come first, and then the tests in its file."""
        others = _nearest(failing.partition("/")[0], [each for each in self.tests if each != failing])
        for name in sorted(others, key=lambda each: self.tests[each] != self.file_of(failing)):
            if self.may_go_on:
                await self.add_passing(name, self.covered.seconds_left / 2)


def _negated(count: Callable[[Span], int], span: Span) -> int:
    return -count(span)


def _nearest(name: str, others: Sequence[str]) -> list[str]:
    return sorted(others, key=lambda each: -difflib.SequenceMatcher(None, name, each).ratio())


async def gather(covered: Covered) -> None:
    host = resources_for(covered.trials.inquiry, Output(1000, redact=False), covered.notes)
    try:
        if await _is_buildable(covered, host):
            await _gather(covered, host)
    finally:
        await asyncio.shield(host.release(keep=False))


async def _is_buildable(covered: Covered, host: RunResources) -> bool:
    """A command is replaced by the test or the program behind it."""
    trials, coverage, asked = covered.trials, covered.coverage, covered.asked
    assert isinstance(coverage, BuiltCoverage)
    if asked.program and trials.language.is_executable(asked.program):
        covered.obstacle = "coverage needs a build from source; pass the source, or test without program"
        return False
    if asked.command:
        failed = next(filter(None, (each.failures.get(trials.test or "") for each in trials.history)), None)
        found = await coverage.behind(host, asked, failed.suite if failed else "", trials.test)
        if found is None:
            covered.obstacle = "this command cannot be built with coverage; pass test or program"
            return False
        covered.asked = found
    return True


async def _by_rows(executable: _Executable, test: str, has_crashed: bool = False) -> _Executable:
    """Compares the rows of a table that has no subtests. Gives the executable to go on with."""
    covered, file = executable.covered, executable.file_of(test)
    divisible = file and executable.coverage.tables.divisible(
        covered.asked, file, test, covered.trials.scratch(), has_crashed
    )
    if not divisible or covered.trials.is_flaky:
        return executable
    whole, covered.asked = covered.asked, divisible
    try:
        executable = await _Executable.build(covered, executable.host, covered.alone(whole.test))
    except HaltpointError:  # The amended copy does not compile.
        covered.asked = whole
        return executable
    if not has_crashed or (await executable.add_failing() == test and covered.spectra):
        await executable.add_rows(test)
    return executable


async def _gather(covered: Covered, host: RunResources) -> None:
    executable = await _Executable.build(covered, host, covered.alone(covered.asked.test))
    test = await executable.add_failing()
    if test and not covered.spectra:
        executable = await _by_rows(executable, test.partition("/")[0], has_crashed=True)
    if not covered.spectra:
        return
    if packages := covered.called_packages(executable.file_of(test)):
        covered.packages = packages
        await _gather(covered, host)
        return
    if covered.trials.passing:
        await executable.add_passing_run(test)
    elif test and not covered.question.passing:
        await (await _by_rows(executable, test)).add_near(test)
    for name in covered.question.passing:
        if not await (await _Executable.build(covered, host, covered.alone(name))).add_passing(None):
            covered.notes.append(f"No test of {name} passed, so it is left out.")
