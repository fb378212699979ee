"""What memory grew and stayed."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from haltpoint.core.profiles import Calls, Kept, Profile
from haltpoint.core.text import byte_size
from haltpoint.evidence.profile import lines
from haltpoint.evidence.profile.charging import Charge, by_function, charge, total_of
from haltpoint.evidence.profile.lines import Ranking
from haltpoint.evidence.profile.owners import Owners
from haltpoint.evidence.profile.results import HotLine

_LEAST_GROWTH, _LEAST_KEPT, _LEAST_PEAK = 300_000, 1_000_000, 5_000_000
_LEAST_SAID = 100_000
_SETTLED = 0.95
_CHAIN_CHARS = 160
# No measurement tells a leak from data that the program wants.
_RESULT = "what grew is no leak if the program needs it"
_FILLING = "a cache that is still filling looks the same"


def rank(
    profiles: Sequence[Profile], owners: Owners, seconds: float, serves: bool, has_ended: bool = False
) -> Ranking:
    """What a program holds when it `has_ended` by itself may well be its result."""
    doubt = _RESULT if has_ended and not serves else _FILLING
    every = [each for profile in profiles for each in _with_history(profile)]
    imported = sum(each.bytes for each in every if owners.before_import(each.calls))
    kept = [each for each in every if not owners.before_import(each.calls)]
    owners.choose_packages([(each.calls, each.bytes) for each in kept])
    charges = charge(kept, lambda each: each.bytes, owners.is_own)
    growth = {each.site: _growth(each, serves) for each in charges}
    grown = [each for each in charges if growth[each.site] != "once"]
    total, kinds = total_of(grown), {growth[each.site] for each in grown[:1]}
    outside = sum(each.bytes for each in kept) - total_of(charges)

    def described(line: Charge[Kept], whole: float, is_detailed: bool) -> HotLine:
        hot = lines.hot_line(line, whole, owners, is_detailed)
        hot.bytes, hot.growth = int(line.amount), growth[line.site]
        hot.objects = sum(each.objects or 0 for each in line.items) or None
        chains = [each for each in line.items if each.kept_by]
        if chains and (is_detailed or hot.growth == "once"):
            hot.kept_by = lines.shortened(max(chains, key=lambda each: each.bytes).kept_by, _CHAIN_CHARS)
        return hot

    once = [each for each in charges if growth[each.site] == "once" and each.amount >= _LEAST_KEPT]
    set_up = [described(each, total_of(charges), False) for each in once[:2]]
    peak, last = _peak_and_last(profiles)
    facts = [
        f"ran {seconds:.1f} s",
        last is not None and f"{byte_size(last)} in use at the end",
        peak and f"{byte_size(peak)} at the peak",
        imported >= _LEAST_KEPT and f"imports keep {byte_size(imported)}",
        outside >= _LEAST_KEPT and f"{byte_size(outside)} that stayed has no line of yours",
        len(profiles) > 1 and f"{len(profiles)} processes",
    ]
    summary = "; ".join(each for each in facts if each)
    least = 1 if "lost" in kinds else _LEAST_GROWTH if "growing" in kinds else _LEAST_KEPT
    functions = by_function(grown)
    rise = next(filter(None, map(_resident_rise, profiles)), None)
    unexplained = sum(each.unexplained_bytes for each in profiles)
    untraced = (
        f"the heap grew by about {byte_size(unexplained)} that was not traced, so no line is known for it"
    )
    credited = unexplained if "growing" in kinds and total >= _LEAST_SAID else 0
    if not functions or max(total_of(functions[0]) + credited, total / 3) < least:
        verdict = "no growth was seen at your lines"
        if rise:
            return Ranking(f"{rise}; no line is known for it; {doubt}", False, [], summary, set_up)
        if unexplained >= _LEAST_GROWTH:
            return Ranking(f"{untraced}; {doubt}", False, [], summary, set_up)
        growing = [each for each in grown if growth[each.site] == "growing"]
        if total_of(growing) >= _LEAST_SAID or (growing and total + unexplained >= _LEAST_GROWTH):
            most = lines.function_at(by_function(growing)[0], owners)
            verdict = (
                f"only {byte_size(total)} grew, the most in {most}; a longer run would show if it goes on"
            )
        elif all(each.is_resident for each in profiles):
            verdict = "no leak or steady growth was seen"
        if outside >= _LEAST_PEAK:
            verdict += f"; {byte_size(outside)} stayed elsewhere. To rank an installed package, pass packages"
        elif peak and last is not None and peak - last >= max(_LEAST_PEAK, last / 2):
            verdict += f"; {byte_size(peak - last)} of a peak of {byte_size(peak)} was freed"
        return Ranking(verdict, False, [], summary, set_up)
    listed = [each for each in grown[: lines.LISTED] if each.amount >= lines.LEAST_SHARE * total] or grown[:1]
    first = functions[0]
    did = {"growing": "grew and stayed", "lost": "leaked"}.get(growth[first[0].site] or "", "stayed")
    did = "was still in use as the program ended" if did != "leaked" and doubt is _RESULT else did
    verdict = f"{byte_size(total_of(first))} {did}, allocated in {lines.function_at(first, owners)}"
    if holder := _holder(first, grown):
        verdict += f"; what holds it grows in {lines.function_at([holder], owners)}".partition(", under ")[0]
        listed = [listed[0], holder, *(each for each in listed[1:] if each is not holder)][: lines.LISTED]
        listed = listed[listed[0] is holder :]
    hot = [described(each, total, index < lines.DETAILED) for index, each in enumerate(listed)]
    if did == "stayed":
        verdict += "; whether it keeps growing was not seen"
    if unexplained >= max(_LEAST_GROWTH, total / 10):
        verdict += f"; about {byte_size(unexplained)} more grew untraced"
    verdict += f"; {rise}" if rise else ""
    verdict += "" if did in ("leaked", "stayed") else f"; {doubt}"
    return Ranking(verdict, True, hot, summary, set_up)


def _holder(function: Sequence[Charge[Kept]], grown: Sequence[Charge[Kept]]) -> Charge[Kept] | None:
    """The line elsewhere that allocated a container on the function's chain. Leaks are fixed there."""

    def chain(line: Charge[Kept]) -> str:
        return max(line.items, key=lambda each: each.bytes if each.kept_by else -1).kept_by

    held = chain(function[0])
    holders = [e for e in grown if chain(e).endswith("]") and held.startswith(f"{chain(e)} -> ")]
    outermost = min(holders, key=lambda each: len(chain(each)), default=None)
    return None if any(outermost is each for each in function) else outermost


def _resident_rise(profile: Profile) -> str | None:
    """Words for a size that rose through the later part of the run, by more than its leaks explain."""
    sizes = [size for _, size in profile.in_use]
    if not profile.is_resident or len(sizes) < 8:
        return None
    first, *later = (sizes[(len(sizes) - 1) * n // 4] for n in range(5))
    grown = later[-1] - first
    if grown < max(_LEAST_PEAK, 2 * sum(each.bytes for each in profile.kept)):
        return None
    if any(after - before < 0.05 * grown for before, after in pairwise(later)):
        return None
    return f"the resident size grew steadily, from {byte_size(first)} to {byte_size(later[-1])}"


def _with_history(profile: Profile) -> list[Kept]:
    """Where only the whole heap was followed, a line that is most of its growth has the heap's history."""
    sizes = [size - profile.in_use[0][1] for _, size in profile.in_use]
    if any(each.earlier for each in profile.kept) or len(sizes) < 4 or sizes[-1] <= 0:
        return profile.kept
    stacks: Counter[Calls] = Counter()
    for each in profile.kept:
        stacks[each.calls] += each.bytes
    return [
        each._replace(earlier=tuple(max(size, 0) * each.bytes // sizes[-1] for size in sizes[:-1]))
        if stacks[each.calls] >= sizes[-1] / 2
        else each
        for each in profile.kept
    ]


def _growth(line: Charge[Kept], serves: bool) -> str | None:
    """`lost`, `growing` or `once`; None if the measurements cannot tell."""
    if sum(each.bytes for each in line.items if each.is_lost) >= line.amount / 2:
        return "lost"
    measured = [each for each in line.items if each.earlier]
    count = max((len(each.earlier) for each in measured), default=0)
    if count < 2 or sum(each.bytes for each in measured) < line.amount / 2:
        return None
    # Series of several processes differ in length, so each is stretched to the longest.
    sizes = [sum(e.earlier[index * len(e.earlier) // count] for e in measured) for index in range(count)]
    sizes.append(final := sum(each.bytes for each in measured))
    settled = next(index for index, size in enumerate(sizes) if size >= _SETTLED * final)
    rises = sum(later - earlier > 0.02 * final for earlier, later in pairwise(sizes))
    if settled < count / 2 and not (serves and rises > 2):
        return "once"
    return "growing" if rises >= 2 else None


def _peak_and_last(profiles: Sequence[Profile]) -> tuple[int | None, int | None]:
    """Of the process that used the most, since the peaks of several need not coincide."""

    def peak(profile: Profile) -> int:
        return max([profile.peak_bytes or 0, *(size for _, size in profile.in_use)])

    largest = max(profiles, key=peak)
    return peak(largest) or None, largest.in_use[-1][1] if largest.in_use else None
