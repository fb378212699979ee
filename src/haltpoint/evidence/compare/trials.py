"""The one way in which `compare` runs tests. It counts the runs, and keeps them within the time."""

import asyncio
import dataclasses
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self, TypedDict, Unpack

from haltpoint.core.results import Json
from haltpoint.core.target import Launch, Variables
from haltpoint.evidence.compare import trial as running
from haltpoint.evidence.compare.trial import Trial
from haltpoint.evidence.questions import Inquiry
from haltpoint.languages.base import Language
from haltpoint.languages.registry import FOLLOWED
from haltpoint.plan import Plan, resolve
from haltpoint.runners.base import Disturbance, Outcome, Runner, as_command
from haltpoint.runners.registry import common_runner, of_command
from haltpoint.session.output import Output

_USUAL_SECONDS, _LONGEST_RUNS, _SHORTEST_RUNS = 17.5, 4, 16
"""Unless the caller has set a timeout, a call aims for the most of these: seconds, and multiples of a run."""
_LEAST_SECONDS = 0.3


class OutOfTime(Exception):
    """No time is left for the run that was asked for."""


class Options(TypedDict, total=False):
    env: Variables | None
    args: Sequence[str]
    under: Disturbance | None
    seconds: float | None


class Trials:
    def __init__(self, inquiry: Inquiry) -> None:
        assert isinstance(inquiry.plan.target, Launch)
        self.inquiry, self.plan = inquiry, inquiry.plan
        self.asked: Launch = inquiry.plan.target
        self.target: Launch = inquiry.plan.target
        """What the caller asked for, ready to run."""
        self.test: str | None = None
        """The failing test's id, once it is known. None for a program."""
        self.failing = Disturbance()
        """Applied to every run that names no other: what makes a flaky test fail."""
        self.passing: Disturbance | None = None
        """What makes the same test or program pass. With `is_flaky`, a run may still go either way."""
        self.is_flaky = False
        self.history: list[Trial] = []
        self.count = 0
        self.notes: list[str] = []
        self._suite = self.target
        self._is_alone = False
        """The target itself runs the failing test as nearly alone as can be."""
        self._began = time.monotonic()
        self._is_extended = not inquiry.waits_for_progress
        self._resources = running.resources_for(inquiry, Output(1000, redact=False), self.notes)

    async def __aenter__(self) -> Self:
        try:
            await self._prepare()
        except BaseException:
            await self._resources.release(keep=False)
            raise
        return self

    async def __aexit__(self, *raised: object) -> None:
        await asyncio.shield(self._resources.release(keep=False))

    async def _prepare(self) -> None:
        """Builds once what no collector will build for each run."""
        if self.plan.setup:
            made = await self.plan.setup.before(self._resources)
            assert isinstance(made, Launch)
            self._adopt(made)
        if own := of_command(self.target):
            self._adopt(own)
        if runner := self.plan.runner:
            self.target = await runner.for_trials(self.target, self._resources)
        elif not (self.is_watched or self.target.command):
            built = await self.plan.new_language().prepare(self.target, self._resources)
            assert isinstance(built, Launch)
            self.target = built
        self._suite, self._began = self.target, time.monotonic()

    def _adopt(self, target: Launch) -> None:
        self.plan, self.target = resolve(target, self.inquiry.settings), target

    @property
    def language(self) -> type[Language]:
        """Under a command, that of the process which ran the test."""
        for process in (each for trial in self.history[:1] for each in trial.processes if each.tests):
            reads_source = process.outlined is None
            return next(e for e in FOLLOWED if e.collector and e.collector.reads_source == reads_source)
        return self.plan.language

    @property
    def is_watched(self) -> bool:
        return self.plan.language.collector is not None

    @property
    def keeps_order(self) -> bool:
        """Whether `run` gives tests the order asked for, rather than the runner's own."""
        collector = self.language.collector
        return bool(collector and collector.reads_source)

    def scratch(self) -> Path:
        """A folder that lasts as long as the call."""
        return self._resources.scratch()

    @property
    def seconds_left(self) -> float:
        deadline = self.inquiry.latest
        if self.history and not self._is_extended:
            times = [each.seconds for each in self.history if not each.timed_out] or [0]
            usual = max(_USUAL_SECONDS, _LONGEST_RUNS * max(times), _SHORTEST_RUNS * min(times))
            deadline = min(deadline, self._began + usual)
        return deadline - time.monotonic()

    def extend(self) -> None:
        """Allows all the time that a call may take, for a search that is worthless unless it ends."""
        self._is_extended = True

    async def choose(self, test: str, seen_in: Trial) -> None:
        """Makes a test the one that `alone` runs."""
        self.test, self._is_alone = test, len(seen_in.ran) == 1 and bool(self.asked.test)
        if not (self.plan.runner or self.keeps_order):  # The command leads to a runner that its id names.
            self._adopt(dataclasses.replace(self.target, command=(), test=test))
            await self._prepare()
        if runner := self.plan.runner:
            self._suite = runner.suite(self.target, seen_in.failures.get(test) or Outcome(test))

    def keep_together(self) -> None:
        """Has `alone` run what the caller asked for, since the test cannot be picked out of it."""
        self._is_alone = True

    @property
    def share_left(self) -> float:
        left = self.seconds_left
        return left / max(time.monotonic() - self._began + left, _LEAST_SECONDS)

    @property
    def _runner(self) -> Runner:
        """Under a command or for a program, the plainest of the language's, for what they have in common."""
        return self.plan.runner or common_runner(self.language)

    @property
    def steady(self) -> Disturbance:
        """What runs the tests one at a time, in an order that does not change."""
        return self.plan.runner.steady(self._suite) if self.plan.runner else Disturbance()

    def disturbances(self, number: int) -> Iterable[Disturbance]:
        """The nth setting of each usual cause of flakiness."""
        found = self._runner.disturbances(self.target, number)
        return [each for each in found if self.plan.runner or not each.args]

    def configured(self, command: Launch, under: Disturbance) -> Launch:
        """The command, made to do by itself what the collector does for `under`. Empty if it cannot."""
        return dataclasses.replace(command, command=tuple(self._runner.configured(command.command, under)))

    def loading(self, test: str) -> str | None:
        """An id for `run` that only loads a test's file. None if the runner has no such thing."""
        return self._runner.loading(test)

    def name_of(self, test: str) -> str:
        return test.rstrip(".:") if self.loading(test) == test else test

    def spelling(self, tests: Sequence[str]) -> Launch:
        """The target that runs these tests with no help from a collector."""
        runner = self.plan.runner
        is_asked = not (runner and tests) or (self._is_alone and list(tests) == [self.test])
        return runner.spelling(self._suite, tests) if runner and not is_asked else self.target

    def selection(self, tests: Sequence[str]) -> Launch:
        """The target that loads these tests. A Python probe also needs `order`, to leave out the others."""
        return self.plan.runner.selecting(self._suite, tests) if self.plan.runner else self._suite

    async def alone(self, question: Json | None = None, **options: Unpack[Options]) -> Trial:
        """Runs the failing test by itself, or the program. The options are those of `run`."""
        return await self.run([self.test] if self.test and not self._is_alone else None, question, **options)

    async def suite(self, question: Json | None = None, **options: Unpack[Options]) -> Trial:
        """Runs the suite around the failing test, in its own order. The options are those of `run`."""
        return await self.run(None, question, target=self._suite, **options)

    async def named(self, test: str, question: Json | None = None, **options: Unpack[Options]) -> Trial:
        """Runs an id as a caller would write it, such as a file's. The options are those of `run`."""
        asked, runner = self.asked, self.plan.runner
        target = dataclasses.replace(asked if asked.test else self.target, command=(), test=test)
        runner = runner or resolve(target, self.inquiry.settings).runner
        target = await runner.for_trials(target, self._resources) if runner else target
        return await self.run(None, question, target=target, **options)

    async def run(
        self,
        tests: Sequence[str] | None = None,
        question: Json | None = None,
        *,
        env: Variables | None = None,
        args: Sequence[str] = (),
        under: Disturbance | None = None,
        seconds: float | None = None,
        target: Launch | None = None,
    ) -> Trial:
        """Runs the tests, whose ids come from an earlier `Trial`, or for None what the caller asked for.

        `question` goes into the collector's config. `env` and `args` are added. `under` replaces `failing`.
        `target` replaces what is started. A run that outlasts `seconds` or the time left gives what it has.
        Raises OutOfTime if none can begin.
        """
        left = min(self.seconds_left, seconds or self.seconds_left)
        if left < _LEAST_SECONDS and self.history:
            raise OutOfTime
        under = under or self.failing
        target = under.applied(target or (self.selection(tests) if tests else self.target))
        target = Disturbance(env=env or {}, args=tuple(args)).applied(target)
        config = {**({"order": list(tests)} if tests else {}), **under.config, **(question or {})}
        self.count += 1
        self.inquiry.progress(f"run {self.count}")
        inquiry = dataclasses.replace(
            self.inquiry,
            plan=self._plan_for(target),
            seconds=max(left, _LEAST_SECONDS),
            latest=time.monotonic() + max(left, _LEAST_SECONDS),
            waits_for_progress=False,
        )
        if self.is_watched:
            trial = await running.watched(inquiry, config, self.language, is_first=not self.history)
        else:
            trial = await running.plain(inquiry, as_command(target))
        self.history.append(trial)
        return trial

    def _plan_for(self, target: Launch) -> Plan:
        if target.test and not self.plan.runner:
            return resolve(target, self.inquiry.settings)
        return dataclasses.replace(self.plan, target=target, setup=None, project=self.asked.cwd)

    async def prepared(self, target: Launch) -> Launch:
        """The target as it would be started, with its runtime found."""
        if not self.is_watched:
            return as_command(target)
        plan = await self._plan_for(target).prepare(self._resources, is_debugged=False)
        assert isinstance(plan.target, Launch)
        return as_command(plan.target)
