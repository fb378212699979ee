"""The state that a polluter leaves changed for the failing test, and the lines that wrote it."""

import contextlib
from collections.abc import Callable, Sequence

from haltpoint.core.results import Json
from haltpoint.core.sources import source_lines
from haltpoint.evidence.compare.results import StateChange
from haltpoint.evidence.compare.trials import OutOfTime, Trials
from haltpoint.evidence.results import Frame
from haltpoint.session.placing import Sources

_MAX_SHOWN, _MAX_UNNAMED = 6, 3
_WATCHING_SHARE = 0.5


async def changed_by(trials: Trials, *polluters: str, packages: Sequence[str] = ()) -> list[StateChange]:
    """What the polluters leave changed, the likeliest causes first. Empty where the collector cannot tell.

    One run finds the changes, and most often their lines. A second is made for the lines that it missed.
    """
    if not (trials.test and trials.keeps_order):
        return []
    tests = [*polluters, trials.test]
    asked: Json = {"polluter": polluters[0], "victim": trials.test, "packages": list(packages)}
    changes: list[Json] = []
    try:
        changes = (await _report(trials, tests, asked)).get("changes", [])
        await _add_writers(trials, tests, asked, _shown(changes))
    except OutOfTime:
        trials.notes.append("Time ran out while looking for the state left changed. Allow more timeout_ms.")
    else:
        # What changes in a library while none of the user's code runs is the runner's doing.
        changes = [each for each in changes if each.get("writer", True) or not each["is_library"]]
        if not changes:
            trials.notes.append("No changed state was seen. It may be native, or outside the process.")
    shown = _shown(changes)
    if others := [each["name"] for each in changes[len(shown) :] if not each["is_library"]]:
        trials.notes.append(f"Also left changed: {', '.join(others[:5])}.")
    if any((each.get("writer") or {}).get("unsure") for each in shown):
        trials.notes.append("Other threads ran, so one of them may have made a write while that line ran.")
    return [_change(each, Sources(trials.inquiry.plan).show_path) for each in shown]


def _shown(changes: list[Json]) -> list[Json]:
    return changes[: min(sum(each["is_named"] for each in changes) or _MAX_UNNAMED, _MAX_SHOWN)]


async def _report(trials: Trials, tests: Sequence[str], asked: Json) -> Json:
    question = {"pollution": asked | {"seconds": trials.seconds_left * _WATCHING_SHARE}}
    trial = await trials.run(tests, question)
    report: Json = next((e.trace["pollution"] for e in trial.processes if "pollution" in e.trace), {})
    if trial.timed_out and not report:
        raise OutOfTime
    problems = {
        "Some state was too large to compare.": report.get("is_partial"),
        "Another tracer took the place of ours, so writes were not all seen.": report.get("displaced"),
        "The polluter was too slow to follow line by line. Allow more timeout_ms.": report.get("ran_out"),
    }
    trials.notes += [text for text, holds in problems.items() if holds and text not in trials.notes]
    return report


async def _add_writers(trials: Trials, tests: Sequence[str], asked: Json, changes: list[Json]) -> None:
    if in_memory := [each for each in changes if "writer" not in each]:
        report = await _report(trials, tests, asked | {"paths": [each["path"] for each in in_memory]})
        if report and not (report.get("ran_out") or report.get("displaced")):
            for change, writer in zip(in_memory, report["writers"], strict=True):
                change["writer"] = writer


def _change(found: Json, show_path: Callable[[str], str]) -> StateChange:
    name = found["name"] if "path" in found else show_path(found["name"])
    change = StateChange(name, found["before"], found["after"], is_named=found["is_named"])
    if writer := found.get("writer"):
        top, *callers = (Frame(each["name"], each["file"], each["line"]) for each in writer["frames"])
        change.file, change.line, change.function = top.file, top.line, top.name
        change.called_from = [Frame(each.name, show_path(each.file or ""), each.line) for each in callers]
        with contextlib.suppress(IndexError):
            change.source = source_lines(top.file or "")[(top.line or 0) - 1].strip()
    return change
