"""Decides, in few runs, whether a test always fails, depends on order, is flaky or passes."""

import contextlib
import os
import re
from dataclasses import dataclass, field

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.evidence.compare import flakiness, order
from haltpoint.evidence.compare.flakiness import Cause, Repeats
from haltpoint.evidence.compare.order import Dependence
from haltpoint.evidence.compare.question import CompareQuestion
from haltpoint.evidence.compare.trial import Trial
from haltpoint.evidence.compare.trials import OutOfTime, Trials
from haltpoint.runners.base import Disturbance, unknown_test

_FIRST_REPEATS, _QUIET_ROUNDS = 3, 3
_SURE_SECONDS, _SUITE_SECONDS, _RANKING_SECONDS = 2.5, 3.0, 3.0
_OF_TIME = re.compile(r"(?i)time|(?<![a-z])(date|day)|hour|zone|utc|epoch|\d:\d\d|\d{4}-\d\d")


@dataclass
class Findings:
    first: Trial
    alone: Repeats = field(default_factory=Repeats)
    together: Repeats = field(default_factory=Repeats)
    """Its runs among other tests, once no order has explained them."""
    polluted_by: Dependence | None = None
    needs: Dependence | None = None
    cause: Cause | None = None
    good_run: Trial | None = None
    """The run with `passing_args` and `passing_env`."""


async def decide(trials: Trials, question: CompareQuestion) -> Findings:
    found = Findings(await trials.run())
    _check_first(trials, found.first)
    with contextlib.suppress(OutOfTime):
        seen = await _choose_test(trials, question, found)
        if question.has_passing_run:
            instead = None if question.passing_args is None else tuple(question.passing_args)
            trials.passing = Disturbance(env=question.passing_env or {}, instead=instead)
            found.good_run = await trials.alone(under=trials.passing)
            if not (trials.test or found.alone.failed):
                return found  # Only the caller can tell that its output is wrong.
        if found.alone.failed and not found.alone.passed:
            await _after_failing(trials, question, found)
        elif not found.alone.failed:
            await _after_passing(trials, question, found, seen)
        if not (found.polluted_by or found.needs or found.together.failed):
            await _look_for_cause(trials, question, found)
    return found


def _check_first(trials: Trials, first: Trial) -> None:
    asked, runner = trials.asked, trials.plan.runner
    if first.timed_out and not first.failed_tests:
        raise OverLimit(
            f"{asked.label} had not ended after {first.seconds:.0f} s, so there is nothing to compare. "
            "For a hang, call diagnose. Otherwise pass one test, or a larger timeout_ms."
        )
    if first.exit_code == 0 and not first.ran:
        if first.tests:
            raise BadRequest(f"Every test of {asked.label} was skipped. Pass one that runs.")
        if runner and asked.test and not trials.is_watched and runner.results(first.output) is not None:
            raise unknown_test(asked.test, runner.known_tests(asked))


async def _choose_test(trials: Trials, question: CompareQuestion, found: Findings) -> Trial | None:
    """Settles on the first test that fails. Returns the run in which it did so among others, if any."""
    trial = found.first
    if len(trial.ran) > 1 and not trial.failed_tests and trial.exit_code == 0:
        found.alone.add(trial, None)
        if trials.plan.runner and trials.asked.test:
            await trials.choose(trial.ran[0], trial)
            trials.test = None
            whole = await trials.suite(under=trials.steady, seconds=trials.seconds_left / 2)
            whole.tests = {e: s for e, s in whole.tests.items() if e in trial.tests or s == "passed"}
            trial = whole if whole.failed_tests else trial
        while not trial.failed_tests and found.alone.count < question.runs and trials.share_left > 0.4:
            trial = await trials.alone()
            found.alone.add(trial, None)
        if not trial.failed_tests:
            return None
        found.together.passed, found.alone = found.alone.passed, Repeats()
    failed = [each for each in trial.failed_tests if trial.tests[each] != "broken"]
    test = failed[0] if failed else trial.ran[0] if len(trial.ran) == 1 and not trial.exit_code else None
    if test:
        await trials.choose(test, trial)
    if len(failed) > 1:
        trials.notes.append(f"{len(failed)} tests failed. This is about the first.")
    if test is None or len(trial.ran) <= 1:
        found.alone.add(trial, test)
        return None
    found.together.add(trial, test)
    found.alone.add(await trials.alone(), test)
    if not found.alone.count:
        trials.notes.append("It could not be run alone, so it was run with the others each time.")
        trials.keep_together()
        found.alone, found.together = found.together, Repeats()
        return None
    if found.alone.failed:
        found.together = Repeats()
    return trial


async def _after_failing(trials: Trials, question: CompareQuestion, found: Findings) -> None:
    alone = found.alone
    await alone.go_on(trials, min(_FIRST_REPEATS, question.runs), trials.seconds_left / 8)
    is_whole = os.path.isdir(trials.asked.cwd / (trials.asked.test or ""))
    has_failed_with_others = len(found.first.ran) > 1 and is_whole
    if trials.test and not (alone.passed or has_failed_with_others):
        found.needs = await order.helpers(trials, min(_SUITE_SECONDS, trials.seconds_left / 4))
        if found.needs:
            return
    # A failure that reads differently each time has chance in it, and deserves every repeat.
    said = {re.sub(r"0x\w+|/\S+", "", trial.failure_of(trials.test).message) for trial in alone.failed}
    if not alone.passed and alone.failed[0].seconds < _SURE_SECONDS:
        await alone.go_on(trials, question.runs, trials.seconds_left / 2 if len(said) > 1 else _SURE_SECONDS)
    is_quick = min(each.seconds for each in alone.failed) < _SURE_SECONDS
    if (
        is_quick
        and _OF_TIME.search(" ".join([str(trials.test), *said]))
        and not (alone.passed or trials.passing)
    ):
        for under in flakiness.zones():
            if (await trials.alone(under=under)).has_failed(trials.test) is False:
                again = [await trials.alone(under=under) for _ in range(_FIRST_REPEATS)]
                if any(each.has_failed(trials.test) is not False for each in again):
                    alone.passed += 1  # So it was chance, and not the zone.
                else:
                    trials.passing = under
                    trials.notes.append(f"It passes with TZ={under.env['TZ']}: the time zone decides.")
                break


async def _after_passing(
    trials: Trials, question: CompareQuestion, found: Findings, seen: Trial | None
) -> None:
    if trials.test:
        start = len(trials.history)
        found.polluted_by = await order.polluters(trials, seen, question.packages)
        if found.polluted_by:
            return
        for trial in trials.history[start:]:
            if len(trial.ran) > 1:
                found.together.add(trial, trials.test)
            elif trial.has_failed(trials.test):
                found.alone.add(trial, trials.test)
        await found.alone.go_on(trials, question.runs, trials.seconds_left / 3)
    elif not found.first.ran:
        await found.alone.go_on(trials, question.runs, trials.seconds_left / 2)
    if found.alone.failed:
        found.together = Repeats()
    elif trials.test and (found.together.count or found.together.failed):
        # Tests may also meet only when they run at once, which the steady runs have ruled out.
        most = question.runs if found.together.failed else _FIRST_REPEATS * bool(trials.steady.args)
        earlier, found.together = found.together, Repeats()
        await found.together.go_on(trials, most, trials.seconds_left / 3, in_suite=True)
        if earlier.failed and not found.together.failed:
            found.together = Repeats(earlier.failed, earlier.passed + found.together.passed)


async def _look_for_cause(trials: Trials, question: CompareQuestion, found: Findings) -> None:
    alone = found.alone
    if alone.is_mixed:
        trials.extend()
        await alone.go_on(trials, question.runs, trials.seconds_left / 4)
    if alone.passed:
        rounds = max(2 * question.runs, _QUIET_ROUNDS) if alone.failed else _QUIET_ROUNDS
        found.cause = await flakiness.cause(trials, alone, rounds, _RANKING_SECONDS * bool(alone.failed))
