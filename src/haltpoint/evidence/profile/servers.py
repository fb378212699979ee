"""Tells a server's slow handler from the cost of serving at all, which some function always tops."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from haltpoint.core.profiles import Profile, Site, TimeSpent
from haltpoint.evidence.profile.charging import Charge, by_function, total_of
from haltpoint.evidence.profile.owners import IMPORT, Owners
from haltpoint.languages import packages

_LEAD, _HALF = 2.0, 0.5


class Work(NamedTuple):
    handlers: list[list[Charge[TimeSpent]]]
    """The user's functions, the largest first, without the lines that serve or import."""
    serving_seconds: float

    def has_slow_handler(self, seconds: float) -> bool:
        """Whether the first takes far more than serving does, or half of a run of that length."""
        least = min(_LEAD * self.serving_seconds, _HALF * seconds)
        return any(total_of(each) >= least for each in self.handlers[:1])

    def describe(self) -> str:
        took = [f"no handler took over {total_of(each):.2f} s in all" for each in self.handlers[:1]]
        handling = took[0] if took else "no time was seen in a handler"
        return f"{handling}, and libraries and the runtime took {self.serving_seconds:.2f} s beside"


def work_of(
    profiles: Sequence[Profile],
    charges: Sequence[Charge[TimeSpent]],
    outside: Sequence[TimeSpent],
    owners: Owners,
) -> Work:
    serving = {site for each in profiles for site in _serving_lines(each, owners)}
    handling = [each for each in charges if each.site not in serving and not _imports(each)]
    seconds = total_of(each for each in charges if each.site in serving)
    return Work(by_function(handling), seconds + sum(each.seconds for each in outside if not each.is_waiting))


def _serving_lines(profile: Profile, owners: Owners) -> list[Site]:
    """Those that call a library's loop, and so are charged with all that it does for each request."""
    main = packages.main_thread(profile.time)
    under: dict[Site, float] = defaultdict(float)
    for each in main:
        own = [owners.is_own(site) for site in each.calls]
        last = next((n for n in range(len(own) - 1) if own[n] and not own[n + 1]), None)
        if last is not None and packages.awaits_others(each.calls[last + 1 : last + 4], ""):
            under[each.calls[last]] += each.seconds
    whole = sum(each.seconds for each in main)
    return [site for site, seconds in under.items() if seconds >= _HALF * whole]


def _imports(line: Charge[TimeSpent]) -> bool:
    return sum(each.seconds for each in line.items if each.calls[-1] is IMPORT) >= _HALF * line.amount
