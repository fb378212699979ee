"""Where the time went."""

import math
from collections import Counter
from collections.abc import Sequence

from haltpoint.core.profiles import Calls, Profile, TimeSpent
from haltpoint.evidence.profile import lines, servers, waits
from haltpoint.evidence.profile.charging import Charge, by_function, charge, total_of
from haltpoint.evidence.profile.lines import Ranking
from haltpoint.evidence.profile.owners import IMPORT, Owners

_LEAST_SECONDS, _LEAST_SAMPLES = 0.2, 15
_PAIR = 0.7
"""Two functions stand out together with this much."""
_MOST, _SOME, _LEAD = 0.45, 0.25, 1.8
"""A function stands out with `_MOST` of the time, or with `_SOME` and `_LEAD` times as much as the next."""
_WHOLE, _SEVERAL, _NOTABLE, _SHALLOW = 0.9, 4, 0.05, 3


def rank(profiles: Sequence[Profile], owners: Owners, seconds: float, serves: bool) -> Ranking:
    every = [each for profile in profiles for each in profile.time]
    owners.choose_packages([(each.calls, each.seconds) for each in every if not each.is_waiting])
    spent = [
        each._replace(calls=_ranked_calls(each.calls, owners))
        for each in waits.counted(profiles, owners, seconds, serves)
    ]
    charges = charge(spent, lambda each: each.seconds, owners.is_own)
    total, samples = total_of(charges), sum(each.samples for each in profiles)
    outside = [each for each in spent if not any(map(owners.is_own, each.calls))]
    elsewhere, waited = sum(each.seconds for each in outside), sum(map(_waited, charges))
    whose = "the ranked code" if owners.chosen or owners.named else "your code"
    summary = f"ran {seconds:.1f} s; shares are of {total:.2f} s under {whose}"
    summary += f" ({waited / total:.0%} waiting)" if waited > 0.05 * total else ""
    beyond = f"; {elsewhere:.1f} s outside it{_mostly(outside)}" if elsewhere >= max(0.1, total / 10) else ""
    summary += beyond + (f"; {samples:,} samples" if samples else "")
    summary += f"; {len(profiles)} processes" if len(profiles) > 1 else ""

    # A sample of several threads may have been counted once, so this errs towards too few.
    sampled = max(min(sum(each.seconds for each in every), sum(each.seconds for each in profiles)), total)
    own_samples = samples * total / sampled if samples and total else math.inf
    if total < _LEAST_SECONDS or own_samples < _LEAST_SAMPLES:
        summary = f"ran {seconds:.1f} s{beyond.replace('outside it', 'outside your code')}"
        return Ranking(_too_little(total, elsewhere, seconds, serves), False, [], summary)

    observed = {key: seen for profile in profiles for key, seen in profile.observed.items()}
    functions = by_function(charges)
    top, second, third, *_ = (*(total_of(each) / total for each in functions[:3]), 0, 0)
    chance = 2 * math.sqrt((top + second) / own_samples)
    stands_out = top >= _MOST or top >= max(_SOME, _LEAD * second, second + chance)
    stands_out = stands_out or (top + second >= _PAIR and second >= _LEAD * third)
    listed = [each for index, each in enumerate(charges) if index < 3 or each.amount >= 0.02 * total]
    listed = listed[: lines.LISTED]
    if stands_out and all(each is not functions[0][0] for each in listed):
        listed[-1] = functions[0][0]
    hot = []
    for index, line in enumerate(listed):
        if index and line.amount < 0.005 * total:
            break
        is_detailed = index < lines.DETAILED and line.amount >= 0.05 * total
        hot.append(shown := lines.hot_line(line, total, owners, is_detailed))
        shown.seconds, waiting = round(line.amount, 3), _waited(line) / line.amount
        shown.waiting = round(waiting, 2) if waiting >= 0.1 else None
        if is_detailed:
            lines.add_observed(shown, observed.get(line.site[1:]))
    if not stands_out:
        named = [(lines.shortened(e[0].site.function, 50), total_of(e) / total) for e in functions[:3]]
        summary = f"by function: {', '.join(f'{name} {share:.0%}' for name, share in named)}; {summary}"
        return Ranking(f"no line stands out: no function has more than {top:.0%}", False, hot, summary)
    if _is_whole_work(functions[0], charges):
        spread = f"{top:.0%} is spread over {lines.function_at(functions[0], owners)}"
        return Ranking(f"no line stands out: {spread}", False, hot, summary)
    if serves:
        work = servers.work_of(profiles, charges, outside, owners)
        if not work.has_slow_handler(seconds):
            return Ranking(f"no line stands out: {work.describe()}", False, hot, summary)
        functions = work.handlers
        top, second, *_ = (*(total_of(each) / total for each in functions[:2]), 0)
    verdict = _function_share(functions[0], total, owners)
    if second >= 0.3 or (top < _MOST and top + second >= _PAIR):
        verdict += f"; {_function_share(functions[1], total, owners)}"
    if elsewhere > 2 * total:
        verdict += f"; but that is of only {total:.1f} s, and {elsewhere:.1f} s went outside this code"
    return Ranking(verdict, True, hot, summary)


def _ranked_calls(calls: Calls, owners: Owners) -> Calls:
    importing = owners.before_import(calls)
    return (IMPORT,) if importing and owners.is_test_loading(calls) else importing or calls


def _is_whole_work(function: Sequence[Charge[TimeSpent]], charges: Sequence[Charge[TimeSpent]]) -> bool:
    """Whether all the work is under it, and shared by several of its lines. Its share then says nothing."""
    total, named = total_of(charges), function[0].site[:2]
    if function[0].amount >= _MOST * total or sum(e.amount >= _NOTABLE * total for e in function) < _SEVERAL:
        return False
    callers = {site[:2] for path in function[0].paths for site in path}
    if len(callers) > _SHALLOW:
        return False
    # Its callers' own lines import, and free its variables.
    work = [each for line in charges if line.site[:2] not in callers for each in line.items]
    under = sum(each.seconds for each in work if any(site[:2] == named for site in each.calls))
    return bool(under) and under >= _WHOLE * sum(each.seconds for each in work)


def _waited(line: Charge[TimeSpent]) -> float:
    return sum(each.seconds for each in line.items if each.is_waiting)


def _function_share(function: Sequence[Charge[TimeSpent]], total: float, owners: Owners) -> str:
    amount = total_of(function)
    waiting = sum(map(_waited, function)) / amount
    imports = sum(each.seconds for line in function for each in line.items if each.calls[-1] is IMPORT)
    doing = ", waiting" if waiting >= 0.85 else f", {waiting:.0%} of it waiting" if waiting >= 0.25 else ""
    doing = ", importing" if imports >= 0.85 * amount else doing
    return f"{amount / total:.0%} in {lines.function_at(function, owners)}{doing}"


def _mostly(outside: Sequence[TimeSpent]) -> str:
    innermost: Counter[str] = Counter()
    for each in outside:
        innermost[each.calls[-1].function if each.calls else ""] += each.seconds  # type: ignore[assignment]
    name, amount = innermost.most_common(1)[0]
    return f", mostly in {lines.shortened(name, 60)}" if name and amount > innermost.total() / 2 else ""


def _too_little(total: float, elsewhere: float, seconds: float, serves: bool) -> str:
    seen = f"{total:.2f} s was seen in your code" if total >= 0.005 else "no time was seen in your code"
    if serves:
        return f"no line stands out: the server was mostly idle, and {seen}"
    if elsewhere >= 1.5:
        return f"no line stands out: {seen}. To rank an installed package's lines, pass packages"
    if seconds - elsewhere >= 2:
        return f"no line stands out: {seen}, in a run of {seconds:.1f} s"
    return f"too short to tell: {seen}. If it is slow on larger input, pass that"
