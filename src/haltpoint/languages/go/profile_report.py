"""Reads the report that `inside/go` writes."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.profiles import Calls, Kept, Profile, Site, TimeSpent

# Made for each `go` and `defer` statement, or a goroutine's floor.
_GENERATED = re.compile(r"\.(go|defer)wrap\d+$|^runtime\.(goexit|main|asyncPreempt)$")
_OURS = "/runtime/pprof/haltpoint_"
_FEWEST_LEAKED = 10
IsOwn = Callable[[Site], bool]


class _Row(NamedTuple):
    text: str
    numbers: list[float]
    calls: Calls


def read(report: str, process_id: int, is_own: IsOwn, is_running: bool) -> Profile:
    rows = defaultdict[str, list[_Row]](list)
    for line in report.splitlines():
        kind, text, numbers, *frames = line.split("\t")
        rows[kind].append(_Row(text, [float(each) for each in numbers.split()], _calls(frames)))
    state, (seconds,), _ = rows["state"][0]
    profile = Profile(process_id, seconds)
    if state == "running":
        why = "did not answer" if is_running else "ended by a panic, a fatal error, a signal or exec"
        profile.blind_spots.append(
            BlindSpot("end", f"the process {why}, so only its first {seconds:.1f} s are in the profile")
        )
    if state == "asleep":
        profile.notes.append("It deadlocked: every goroutine waited for a channel or a lock. Call diagnose.")
    elif rows["blocked"]:
        profile.notes.append(
            "At the end every goroutine waited for a channel or a lock, which is a deadlock "
            "unless a timer or C code wakes one. Call diagnose."
        )
    if rows["lent"]:
        said = "the program's own CPU profile was still running, so samples since its start may be missing"
        profile.blind_spots.append(BlindSpot("end", said))
    if rows["peak"]:
        _add_memory(profile, rows, is_own, has_ended=state == "ended")
    else:
        _add_time(profile, rows, is_own)
    return profile


def _calls(fields: Sequence[str]) -> Calls:
    frames = zip(fields[::3], fields[1::3], fields[2::3], strict=False)
    sites = [Site(_short(name), file, int(line)) for name, file, line in frames if line.isdigit()]
    return tuple(each for each in reversed(sites) if not _GENERATED.search(each.function))


def _short(function: str) -> str:
    return function.rpartition("/")[2].replace("[...]", "").replace("%2e", ".")


def _add_time(profile: Profile, rows: dict[str, list[_Row]], is_own: IsOwn) -> None:
    def place(calls: Calls) -> Calls:
        return tuple(filter(is_own, calls))

    computed = defaultdict[Calls, float](float)
    frames = {each.text: each.calls for each in rows["frame"]}
    for counters, (seconds, count), _ in rows["cpu"]:
        calls = tuple(site for each in reversed(counters.split()) for site in frames[each])
        if not count or any(_OURS in each.file for each in calls):
            continue
        profile.time.append(TimeSpent(calls, seconds))
        profile.samples += int(count)
        if any(each.function.startswith(("syscall.", "runtime.cgocall")) for each in calls):
            computed[place(calls)] += seconds
    profile.samples += int(rows["samples"][0].numbers[0])
    for state, (seconds,), calls in rows["wait"]:
        # A goroutine that computes in C or in the kernel has this state too, even on a busy machine.
        if state != "syscall" or computed[place(calls)] < seconds / 10:
            profile.time.append(TimeSpent(calls, seconds, is_waiting=True))


def _add_memory(profile: Profile, rows: dict[str, list[_Row]], is_own: IsOwn, has_ended: bool) -> None:
    times, held = [each.numbers[0] for each in rows["at"]], rows["held"]
    profile.peak_bytes = int(rows["peak"][0].numbers[0])
    profile.in_use = [(at, int(sum(each.numbers[2 * n] for each in held))) for n, at in enumerate(times)]
    for waits, numbers, calls in held:
        *earlier, size = map(int, numbers[::2])
        count, kept_by = int(numbers[-1]), ""
        if waits and count:
            state, *frames = waits.split("\x1f")
            blocked = _calls(frames)
            site = next(filter(is_own, reversed(blocked)), blocked[0] if blocked else Site("?"))
            where = f"{site.function} at {site.file.rpartition('/')[2]}:{site.line}"
            kept_by = f"{count:,} goroutine{'s' * (count != 1)} in {state}, in {where}"
            counts = numbers[1::2]
            if calls and count >= _FEWEST_LEAKED and _grows(counts):
                start = f"{calls[-1].file.rpartition('/')[2]}:{calls[-1].line}"
                profile.notes.append(f"The goroutines started at {start} kept growing: {kept_by}.")
        if size:
            profile.kept.append(Kept(calls, size, count, kept_by, tuple(earlier)))
    del profile.notes[3:]
    if has_ended:
        profile.notes += _freed_late(held, is_own)


def _grows(amounts: Sequence[float]) -> bool:
    """Whether they rose in each third of the time."""
    if len(amounts) < 4:
        return False
    first, second = amounts[len(amounts) // 3 - 1], amounts[2 * len(amounts) // 3 - 1]
    return 0 < first * 1.2 < second and second * 1.15 < amounts[-1]


def _freed_late(held: Sequence[_Row], is_own: IsOwn) -> list[str]:
    """What a variable of main or of a test holds is garbage by the end, however long it grew."""
    by_line: dict[Site, list[float]] = {}
    for waits, numbers, calls in held:
        if not waits and (site := next(filter(is_own, reversed(calls)), None)):
            sizes = numbers[::2]
            by_line[site] = [a + b for a, b in zip(sizes, by_line.get(site, [0] * len(sizes)), strict=True)]
    grown = [
        (sizes[-2], site)
        for site, sizes in by_line.items()
        if _grows(sizes[:-1]) and sizes[-2] > max(2**20, 4 * sizes[-1])
    ]
    return [
        f"What {site.function} allocates at {site.file.rpartition('/')[2]}:{site.line} grew all through the "
        f"run, to {size / 1e6:.1f} MB, and was freed only at its end. "
        "For its figures, pass a shorter timeout_ms."
        for size, site in sorted(grown, reverse=True)[:2]
    ]
