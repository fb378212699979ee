"""Tells the waits that hold a run up from those of threads that have nothing to do.

The main thread's sleeps and transfers always count. While it waits for others, their computing counts in its
place, and their sleeps and transfers fill what is left of that time.
"""

from collections.abc import Sequence

import psutil

from haltpoint.core.profiles import Profile, TimeSpent
from haltpoint.evidence.profile.lines import statement
from haltpoint.evidence.profile.owners import Owners
from haltpoint.languages import packages

_BUSY = 0.3
"""Others that compute for this share of a wait explain it."""
_ALWAYS, _MOSTLY = 0.9, 0.6


def counted(profiles: Sequence[Profile], owners: Owners, seconds: float, serves: bool) -> list[TimeSpent]:
    """All the computing, and the waits at the user's lines that made the run longer."""

    def is_own(spent: TimeSpent) -> bool:
        return any(map(owners.is_own, spent.calls))

    def awaits_others(spent: TimeSpent) -> bool:
        callees = owners.callees(spent.calls)
        own = spent.calls[: len(spent.calls) - len(callees)]
        return not own or packages.awaits_others(callees, statement(own[-1]))

    first = max(profiles, key=lambda each: (any(map(is_own, each.time)), each.seconds))
    main: list[TimeSpent] = []
    others: list[TimeSpent] = []
    mains = packages.main_thread(first.time)
    for profile in profiles:
        for each in profile.time:
            (main if profile is first and each in mains else others).append(each)
    computing = [each for each in (*main, *others) if not each.is_waiting]
    beside = _seconds([each for each in others if not each.is_waiting])

    # Computing is measured in processor time, and takes longer than that on a crowded machine.
    beside *= max(psutil.getloadavg()[0] / (psutil.cpu_count() or 1), 1)

    def is_endless(spent: TimeSpent, share: float) -> bool:
        """Like a heartbeat, it waits all the time, and not for a piece of work that it was handed."""
        above = spent.calls[: len(spent.calls) - len(owners.callees(spent.calls))]
        is_unasked = all(owners.is_own(each) or packages.starts_thread(each) for each in above)
        return is_unasked and spent.seconds >= share * first.seconds

    joins: list[TimeSpent] = []
    direct: list[TimeSpent] = []
    for each in main:
        if each.is_waiting:
            is_parked = is_endless(each, _ALWAYS) and (serves or beside > _BUSY * each.seconds)
            (joins if is_parked or awaits_others(each) else direct).append(each)
    joined = min(_seconds(joins), first.seconds) if main else first.seconds
    if len(profiles) > 1 and first.seconds < seconds / 2:  # They ran one after another.
        joined += seconds - first.seconds
    is_explained, left = beside > _BUSY * joined, max(joined - beside, 0)
    slow = [each for each in others if each.is_waiting and not awaits_others(each)]
    asked = [each for each in slow if not is_endless(each, _MOSTLY)]
    if is_explained or serves or _seconds(asked) > _BUSY * joined:
        slow = asked
    if not (slow or is_explained or serves):
        slow = list(filter(is_own, joins))
    return [*computing, *_within(direct, first.seconds), *_within(slow, left)]


def _seconds(spent: Sequence[TimeSpent]) -> float:
    return sum(each.seconds for each in spent)


def _within(waits: Sequence[TimeSpent], seconds: float) -> list[TimeSpent]:
    """Waits that overlap take no longer together than the time that they overlap in."""
    scale = min(seconds / (_seconds(waits) or 1), 1)
    return [each._replace(seconds=each.seconds * scale) for each in waits]
