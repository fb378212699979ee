"""Repeats a test, and looks among the usual causes for one that decides whether it fails."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from haltpoint.evidence.compare import reproducing
from haltpoint.evidence.compare.trial import Trial
from haltpoint.evidence.compare.trials import OutOfTime, Trials
from haltpoint.runners.base import Disturbance

_ZONES = ("Pacific/Kiritimati", "America/Los_Angeles", "UTC")
_BY_CHANCE, _LEAST_CHECKS, _MOST_CHECKS = 0.004, 3, 12
"""How seldom chance alone may pass for a cause, and the runs spent on seeing to it."""


@dataclass
class Repeats:
    """Runs that were all alike."""

    failed: list[Trial] = field(default_factory=list)
    passed: int = 0

    @property
    def count(self) -> int:
        return len(self.failed) + self.passed

    @property
    def is_mixed(self) -> bool:
        return bool(self.failed and self.passed)

    def add(self, trial: Trial, test: str | None) -> None:
        has_failed = trial.has_failed(test)
        self.failed += [trial] if has_failed else []
        self.passed += has_failed is False

    async def go_on(self, trials: Trials, most: int, seconds: float, in_suite: bool = False) -> None:
        """Repeats the test until it has had `most` runs, or the time is up."""
        until = time.monotonic() + seconds
        with contextlib.suppress(OutOfTime):
            for _ in range(most - self.count):
                self.add(await (trials.suite() if in_suite else trials.alone()), trials.test)
                if time.monotonic() > until:
                    break


@dataclass
class Cause:
    failing: Disturbance
    command: str | None
    runs: int
    """How many runs had it. All failed."""
    passing: Disturbance | None = None


def zones() -> list[Disturbance]:
    return [Disturbance("the time zone", env={"TZ": zone}) for zone in _ZONES]


def _settings(trials: Trials, rounds: int) -> Iterator[Disturbance]:
    for number in range(rounds):
        yield from trials.disturbances(number)
        yield from zones()[number : number + 1]


async def cause(trials: Trials, repeats: Repeats, rounds: int, spare: float) -> Cause | None:
    """A setting under which it fails each time. The search leaves `spare` seconds."""
    rate = max(len(repeats.failed), 0.5) / (repeats.count + 0.5)
    checks = min(max(math.ceil(math.log(_BY_CHANCE, rate)), _LEAST_CHECKS), _MOST_CHECKS)
    tests = [trials.test] if trials.test else []
    cleared: set[str] = set()
    passing: dict[str, Disturbance] = {}
    found = None
    with contextlib.suppress(OutOfTime):
        for under in _settings(trials, rounds):
            if trials.seconds_left < spare:
                break
            if under.cause in cleared or (found and under.cause != found.failing.cause):
                continue
            has_failed = (await trials.alone(under=under)).has_failed(trials.test)
            if has_failed is False:
                passing.setdefault(under.cause, under)
            elif has_failed and not found:
                if command := await reproducing.checked(trials, tests, under, checks):
                    found = Cause(under, command, checks + 1)
                elif under.is_seed:  # It went both ways with one seed, so another would do no better.
                    cleared.add(under.cause)
            if found and found.failing.cause in passing:
                found.passing = passing[found.failing.cause]
                break
    return found
