"""One report as a finding: a verdict, and its other stacks under labels."""

import os

from haltpoint.core.sanitizers import Report, ReportedStack
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import Frame, Stack
from haltpoint.evidence.sanitized.stacks import Placer

_MAX_LEAKS, _MAX_RELATED = 4, 4


def finding_of(report: Report, placer: Placer) -> Finding:
    if report.is_leak:
        return _leaks(report, placer)
    stacks = [(each, placer.frames(each)) for each in report.stacks[: 2 * _MAX_RELATED]]
    (first, frames), *others = stacks
    if report.problem == "data race":
        accesses = [(each, shown) for each, shown in stacks if each.label.endswith(("read", "write"))]
        said = " and ".join(
            f"{each.label}{_by(each)}{_where(shown)}" for each, shown in accesses or [(first, frames)]
        )
        title = f"data race: {said}"
    else:
        size = f" of {_bytes(first.size)}" if first.size else ""
        what = "" if first.label == "used" else f": {first.label}{size}"
        title = f"{report.tool}: {report.problem}{what}{_where(frames)}"
        title += "".join(f"; freed{_where(shown)}" for each, shown in others if each.label == "freed")
    facts = [f"the address is {each}" if each[0].isdigit() else each for each in report.facts]
    has_threads = len({each.thread for each in report.stacks if each.thread}) > 1
    related = [
        Stack(_label(each, has_threads), shown[: 1 if each.label in ("started", "declared") else None])
        for each, shown in others
        if shown and (each.label != "started" or shown[0].locals is not None)
    ]
    is_crash = report.tool.endswith("AddressSanitizer")
    return Finding(
        "crash" if is_crash else "sanitizer", "; ".join([title, *facts]), frames, related[:_MAX_RELATED]
    )


def _leaks(report: Report, placer: Placer) -> Finding:
    """The largest first, but the user's before a library's, and direct ones before what they hold."""
    groups: dict[object, tuple[ReportedStack, list[Frame]]] = {}
    for each in (each for each in report.stacks if each.label == "leaked"):
        frames = placer.frames(each)
        key = (each.is_indirect, *((frame.file, frame.line, frame.address) for frame in frames))
        total = groups.setdefault(key, (ReportedStack("leaked", is_indirect=each.is_indirect), frames))[0]
        total.size, total.objects = total.size + each.size, total.objects + each.objects
    leaks = sorted(
        groups.values(), key=lambda e: (not e[1] or e[1][0].locals is None, e[0].is_indirect, -e[0].size)
    )
    title = f"{report.tool}: " + (f"{_amount(*report.leaked)} leaked" if report.leaked else "memory leaked")
    if not leaks:
        return Finding("sanitizer", title)
    (first, frames), *others = leaks
    share = "" if report.leaked == (first.size, first.objects) else f"{_amount(first.size, first.objects)} "
    title += f"; {share}allocated{_where(frames)}"
    if len(others) > _MAX_LEAKS:
        title += f"; {len(others) - _MAX_LEAKS} more stacks are left out"
    related = [
        Stack(
            f"{_amount(e.size, e.objects)}{', held by leaked memory' * e.is_indirect}, allocated here", shown
        )
        for e, shown in others[:_MAX_LEAKS]
    ]
    return Finding("sanitizer", title, frames, related)


def _label(stack: ReportedStack, has_threads: bool) -> str:
    if stack.label == "started":
        return f"{stack.thread} started here"
    if stack.label == "declared":
        return "the variable is in this frame"
    return f"{stack.label} here{_by(stack) if has_threads else ''}"


def _by(stack: ReportedStack) -> str:
    return f" by {stack.thread}" if stack.thread else ""


def _where(frames: list[Frame]) -> str:
    if not frames:
        return ""
    top = frames[0]
    place = f"{os.path.basename(top.file)}:{top.line}" if top.file else top.address
    if top.name == "?":
        return f" at {place}" if place else ""
    return f" in {top.name}" + (f" ({place})" if place else "")


def _bytes(size: int) -> str:
    return f"{size} byte{'s' * (size != 1)}"


def _amount(size: int, objects: int) -> str:
    return f"{_bytes(size)} in {objects} object{'s' * (objects != 1)}"
