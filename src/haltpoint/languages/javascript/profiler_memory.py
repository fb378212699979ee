"""Reads the memory in a report of `inside/node/profile_memory.cjs`.

V8 tells which function allocated, but not the line, nor which of a snapshot's objects came from it.
Both are found by the names that the function's source shares with a holder of memory.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from haltpoint.core.profiles import Calls, Kept, Profile, Site
from haltpoint.core.results import Json
from haltpoint.languages.javascript.profiler_frames import Frame, Frames

_MB = 2**20
_NOTABLE_BYTES, _MAX_PLACED = 50_000, 12
_STORES = r"(\??\.(push|set|add|unshift|splice)\(|\[.*\]\s*(\?\?|\|\|)?=[^=]|\s*\+?=[^=>])"
_REGISTERS = {
    "_events": r"\.(on|once|addListener|prependListener)\(",
    "_onTimeout": r"\bset(Interval|Timeout)\(",
    "Timeout": r"\bset(Interval|Timeout)\(",
}
_ALLOCATES = (
    r"\bnew\b|[=(,:>]\s*[\[{`]|return [\[{`]|=>|\.(push|set|add|map|concat|slice|repeat|from|parse|bind)\("
)
_OUTSIDE = "(Buffers and other memory outside the heap)"


def _line(frame: Frame, holder: Json) -> int:
    """The line of a function that stores into a holder, or makes its items. 0 if there is none."""
    names = [*reversed(holder["names"][-2:])]
    patterns = [rf"(?<![\w$])(?<!const )(?<!let ){re.escape(each)}{_STORES}" for each in names]
    patterns += [_REGISTERS[each] for each in (*names, holder["item"]) if each in _REGISTERS]
    patterns += [rf"\bnew {re.escape(holder['item'])}\b"] * (holder["item"] not in ("", "Array", "Object"))
    return next((found[0] for each in patterns if (found := frame.matching(each))), 0)


def _placed(frames: Frames, calls: Sequence[int], holders: Sequence[Json], size: int) -> tuple[Calls, Json]:
    """A stack with its lines, and the holder that its innermost functions name."""
    sites = frames.sites(calls)
    own = [depth for depth, each in enumerate(calls) if frames.is_wanted(each)][::-1]
    named = (
        (depth, line, holder)
        for depth in own[:3]
        for holder in holders
        if holder["bytes"] * 4 > size and (line := _line(frames.all[calls[depth]], holder))
    )
    depth, line, holder = next(named, (-1, 0, {}))
    if own and not sites[own[0]].line:
        making = frames.all[calls[own[0]]].matching(_ALLOCATES)
        sites[own[0]] = sites[own[0]]._replace(line=making[0] if len(making) == 1 else 0)
    if holder and not sites[depth].line:
        sites[depth] = sites[depth]._replace(line=line)
    return tuple(sites), holder


def add(profile: Profile, report: Json, holders: list[Json] | None) -> None:
    frames, known = Frames(report), holders or []
    at = report.get("snapshotAt") or report["seconds"]
    is_early = at < report["seconds"]
    when = f" (at {at:.1f} s)" if is_early else ""
    rows = sorted(report["kept"], key=lambda each: -each[1])
    by_place: dict[Site, list[tuple[Calls, int, list[int], Json]]] = defaultdict(list)
    for rank, (calls, size, earlier) in enumerate(rows):
        if not calls:
            continue
        is_notable = size >= _NOTABLE_BYTES and rank < _MAX_PLACED * 4
        sites, holder = (
            _placed(frames, calls, known, size) if is_notable else (tuple(frames.sites(calls)), {})
        )
        own = [site for site, each in zip(sites, calls, strict=True) if frames.is_wanted(each)]
        by_place[(own or sites)[-1]].append((sites, size, earlier, holder))
    used = []
    for stacks in by_place.values():
        for index, (sites, size, earlier, holder) in enumerate(stacks):
            objects = holder.get("objects") if not (index or is_early) else None
            chain = holder["text"] + when if holder else ""
            profile.kept.append(Kept(sites, size, objects, chain, tuple(earlier)))
            used += [holder] * (bool(holder) and size > holder["bytes"] / 20)
    profile.kept += [Kept((Site("(loaded code)"),), s, None, "", tuple(e)) for c, s, e in rows if not c]
    size, earlier = report["external"]
    if size >= _MB:
        holder = max(known, key=lambda each: each["native"], default={})
        holder = holder if holder and holder["native"] >= (_MB if is_early else size / 2) else {}
        stores = [
            frame.at(line)
            for index, frame in enumerate(frames.all)
            if holder and frames.is_wanted(index) and (line := _line(frame, holder))
        ]
        chain = holder["text"] + when if holder else ""
        sites = (*stores[: len(set(stores)) == 1], Site(_OUTSIDE))
        profile.kept.append(
            Kept(sites, size, None if is_early else holder.get("objects"), chain, tuple(earlier))
        )
        used.append(holder)
    grown = size + sum(each[1] for each in rows if each[0])
    totals = [each for _, each in report["in_use"]]
    is_growing = totals[-1] > 1.1 * totals[len(totals) // 2 - 1]
    if (
        is_growing
        and known
        and known[0] not in used
        and known[0]["bytes"] > max(_MB, 0 if is_early else grown / 3)
    ):
        profile.notes.append(
            f"The largest holder, of {known[0]['bytes'] / _MB:.1f} MB: {known[0]['text']}{when}."
        )
    if holders is None:
        profile.notes.append("The heap's snapshot took too long, so what keeps the objects alive is unknown.")
    if report["peak"] > (profile.peak_bytes or 0):  # Each thread has a heap of its own.
        profile.in_use, profile.peak_bytes = [(at, size) for at, size in report["in_use"]], report["peak"]
