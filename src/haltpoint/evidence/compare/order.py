"""Finds the tests on which another's outcome depends, by bisection."""

from collections.abc import Sequence
from dataclasses import dataclass

from haltpoint.evidence.compare import reproducing, state
from haltpoint.evidence.compare.results import StateChange
from haltpoint.evidence.compare.trial import Trial
from haltpoint.evidence.compare.trials import OutOfTime, Trials
from haltpoint.runners.base import Disturbance

_RUNS, _STATE_RUNS = 15, 2
"""A call keeps within the first if it can. The second is what finding the changed state takes."""
_CHECKS, _SHUFFLES, _MOST_TOGETHER = 4, 6, 4


@dataclass
class Dependence:
    tests: Sequence[str]
    """Run before the test, they turn its outcome. Some may stand for a file that is only loaded."""
    under: Disturbance
    command: str | None = None
    state: Sequence[StateChange] = ()
    is_narrowed: bool = True
    """False if time ran out, and the culprit is only known to be among `tests`."""


async def polluters(trials: Trials, seen: Trial | None, packages: Sequence[str]) -> Dependence | None:
    """For a test that passes alone. `seen` is a run in which it failed among others."""
    test, runner = str(trials.test), trials.plan.runner
    if seen and trials.keeps_order:
        return await _Search(trials, Disturbance(), True, packages).among(seen)
    shuffles = [runner.shuffled(seed) for seed in range(1, _SHUFFLES + 1)] if runner else []
    for under in filter(None, [trials.steady, *shuffles]):
        whole = await trials.suite(under=under, seconds=trials.seconds_left / 2)
        others = [each for each in whole.ran if each != test]
        is_last = test in whole.tests and not _after(whole, test)
        if trials.keeps_order and others and not (whole.has_failed(test) or is_last):
            whole = await trials.run([*others, test], seconds=trials.seconds_left / 2)
        if whole.has_failed(test):
            return await _Search(trials, under, True, packages).among(whole)
        if whole.timed_out:
            trials.notes.append("The suite did not end in time, so an order may have been missed.")
        if whole.timed_out or is_last or not others or trials.seconds_left < 6 * whole.seconds:
            break
    return None


async def helpers(trials: Trials, seconds: float) -> Dependence | None:
    """For a test that fails alone: those that it needs to have run."""
    whole = await trials.suite(under=trials.steady, seconds=seconds)
    if whole.has_failed(trials.test) is False:
        return await _Search(trials, trials.steady, fails=False).among(whole)
    if whole.timed_out and whole.has_failed(trials.test) is None:
        trials.notes.append("The suite was too slow to see whether it passes there.")
    return None


def _after(trial: Trial, test: str) -> list[str]:
    ran = trial.ran
    return ran[ran.index(test) + 1 :] if test in ran else []


class _Search:
    def __init__(self, trials: Trials, under: Disturbance, fails: bool, packages: Sequence[str] = ()) -> None:
        self._packages = packages
        self._trials, self._test, self._under, self._fails = trials, str(trials.test), under, fails
        self._known: Sequence[str] = ()
        """The fewest tests that have been seen to turn it."""
        self._command: str | None = None

    async def among(self, whole: Trial) -> Dependence | None:
        """None if no choice of tests decides the outcome, as with a flaky test."""
        later = _after(whole, self._test)
        earlier = whole.ran[: -1 - len(later)]
        loaded = dict.fromkeys(filter(None, map(self._trials.loading, later)))
        loaded.pop(self._trials.loading(self._test) or "", None)
        self._known = candidates = [*loaded, *earlier]
        if not candidates:
            return None
        self._trials.extend()
        changes: list[StateChange] = []
        is_narrowed = False
        try:
            found: Sequence[str] = await self._one(candidates)
            if not await self._shows(found):
                if await self._turns([]) or not await self._turns(candidates):
                    return None
                found = await self._several(candidates)
                if not (found and await self._shows(found)):
                    return None
            self._known, is_narrowed = found, True
            self._known = found = await self._by_loading(found)
            start = len(self._trials.history)
            changes = (
                await state.changed_by(self._trials, *found, packages=self._packages) if self._fails else []
            )
            has_passed = any(each.has_failed(self._test) is False for each in self._trials.history[start:])
            if not await self._holds(found, bool(changes) and not has_passed):
                return None
            return Dependence(found, self._under, self._command, changes)
        except OutOfTime:
            self._trials.notes.append("Time ran out before chance was ruled out. Pass a larger timeout_ms.")
            return Dependence(self._known, self._under, self._command, changes, is_narrowed)

    async def _turns(self, tests: Sequence[str]) -> bool:
        under = self._under
        trial = await (self._trials.run([*tests, self._test], under=under) if tests else self._trials.alone())
        if trial.timed_out:
            raise OutOfTime
        turns = trial.has_failed(self._test) is self._fails
        if turns and 0 < len(tests) < len(self._known):
            self._known = tests
        return turns

    async def _one(self, candidates: Sequence[str]) -> list[str]:
        """Takes it that one test is enough. The later half goes first: a test in it may undo an earlier's."""
        while len(candidates) > 1:
            half = len(candidates) // 2
            candidates = candidates[half:] if await self._turns(candidates[half:]) else candidates[:half]
        return list(candidates)

    async def _several(self, candidates: Sequence[str]) -> list[str]:
        """The shortest start of the list that turns it ends in a test that is needed. Then the next."""
        needed: list[str] = []
        while candidates and len(needed) < _MOST_TOGETHER:
            low, high = 0, len(candidates)
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (
                    (low, middle) if await self._turns([*candidates[:middle], *needed]) else (middle, high)
                )
            needed, candidates = [candidates[low], *needed], candidates[:low]
            if await self._turns(needed):
                return needed
        return []

    async def _shows(self, tests: Sequence[str]) -> bool:
        """Whether they turn it, if possible in a command that a person can run."""
        if self._fails:
            self._command = await reproducing.checked(self._trials, [*tests, self._test], self._under)
        return bool(self._command) or await self._turns(tests)

    async def _holds(self, tests: Sequence[str], is_explained: bool) -> bool:
        """Chance can lead a bisection to any test, so both outcomes are seen again."""
        for check in range(_CHECKS):
            is_required = not (check or is_explained)
            if self._trials.count + 2 > _RUNS and not is_required:
                break
            if await self._turns([]) or (self._trials.count < _RUNS and not await self._turns(tests)):
                return False
        return True

    async def _by_loading(self, tests: Sequence[str]) -> Sequence[str]:
        """A test of another file may be innocent of what loading that file does."""
        file = self._trials.loading(tests[0])
        is_other = file not in (tests[0], self._trials.loading(self._test))
        has_spare_run = self._trials.count < _RUNS - (_STATE_RUNS if self._trials.keeps_order else 1)
        if file and is_other and len(tests) == 1 and has_spare_run and await self._turns([file]):
            return [file]
        return tests
