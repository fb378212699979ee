"""Reads the time in a report of `inside/node/profile_time.cjs`."""

from collections import Counter

from haltpoint.core.profiles import Profile, Site, TimeSpent
from haltpoint.core.results import Json
from haltpoint.core.sources import source_lines
from haltpoint.languages.javascript.profiler_frames import LEAF, Frames

_WAITS = {("spawnSync", "spawn"), ("readSync", "read")}
_ONE_LINE = (
    "The compiled code has several source lines on one, as tsx makes it. "
    "A hot line there is exact to its loop or call only: compile with tsc for more."
)
_NOTABLE_SHARE = 0.1


def add(profile: Profile, report: Json, thread: str) -> None:
    frames, rough = Frames(report), 0.0
    for calls, inner, line, seconds in report["time"]:
        sites = frames.sites(calls)
        own = max((depth for depth, each in enumerate(calls) if frames.is_wanted(each)), default=-1)
        if inner >= 0 and line > 0 and frames.can_run(calls[inner], line):
            sites[inner] = sites[inner]._replace(line=line)
        # The user's innermost function is the one that is charged, and so its time is shared among its lines.
        lines: Counter[int] = Counter({sites[own].line: 1})
        is_regex = not line and sites[-1].function.startswith("RegExp: ")  # Its ticks have no line.
        if own >= 0 and (own != inner or line == LEAF or is_regex):
            lines = frames.lines(calls[own], LEAF if own == inner else frames.callee(calls, own))
            rough += seconds if own == inner and line == LEAF else 0
        for each, count in lines.items():
            sites[own] = sites[own]._replace(line=each)
            share = seconds * count / lines.total()
            profile.time.append(TimeSpent(tuple(sites), share, _is_waiting(sites), thread))
    profile.time.append(TimeSpent((Site("(idle event loop)"),), report["outside"]["(idle)"], True, thread))
    profile.time.append(TimeSpent((Site("(Node itself)"),), report["outside"]["(program)"], False, thread))
    profile.samples += report["samples"]
    if rough > _NOTABLE_SHARE * report["seconds"] and _ONE_LINE not in profile.notes:
        profile.notes.append(_ONE_LINE)


def _is_waiting(sites: list[Site]) -> bool:
    """V8 has no frame for `Atomics.wait`, which shows only in the running line."""
    _, file, line = sites[-1]
    if file:
        return line > 0 and "Atomics.wait(" in "".join(source_lines(file)[line - 1 : line])
    return tuple(each.function for each in sites[-2:]) in _WAITS


def add_blocked(profile: Profile, blocked: Json, until: float, thread: str) -> None:
    """A thread that waits for a child cannot report, and has said beforehand where it waits."""
    seconds = max(until - blocked["at"] / 1000, 0.0)
    calls = tuple(Site(name or "(anonymous)", file, line) for name, file, line in blocked["calls"])
    profile.time.append(TimeSpent(calls, seconds, True, thread))
    profile.seconds += 0 if thread else seconds
