"""Call stacks in few lines: runs of library frames and recursion are folded."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.session.reading import Data, Reader
from haltpoint.session.triage import ALL_FRAMES

_LONGEST_CYCLE = 8
_Frame = TypeVar("_Frame")


def fold(
    frames: Sequence[_Frame],
    key: Callable[[_Frame], object],
    is_library: Callable[[_Frame], bool],
    top: int = 2,
) -> list[tuple[int, int, str]]:
    """Each frame to show, as its index, the number of frames folded after it, and what those are.

    The first `top` frames are shown even if they begin a run of library frames.
    """
    keys = [key(frame) for frame in frames]
    shown: list[tuple[int, int, str]] = []
    index = 0
    while index < len(frames):
        period, repeats = _cycle(keys, index)
        end = index
        while end < len(frames) and is_library(frames[end]):
            end += 1
        if repeats > 2:
            shown += [(each, 0, "") for each in range(index, index + period - 1)]
            what = "recursive" if period == 1 else f"recursive (the {period} above, repeated)"
            shown.append((index + period - 1, period * (repeats - 1), what))
            index += period * repeats
        elif index and end == len(frames) and not is_library(frames[index - 1]) and not shown[-1][1]:
            shown[-1], index = (index - 1, end - index, "library"), end  # They only started the user's code.
        elif end - index > 2 and (index >= top or not is_library(frames[0])):
            # The ends of a run say what the library is doing, and what was asked of it.
            last = [(end - 1, 0, "")] if end < len(frames) and end - index > 3 else []
            shown += [(index, end - index - 1 - len(last), "library"), *last]
            index = end
        else:
            shown.append((index, 0, ""))
            index += 1
    return shown


def _cycle(keys: Sequence[object], start: int) -> tuple[int, int]:
    for period in range(1, _LONGEST_CYCLE + 1):
        unit, repeats = keys[start : start + period], 1
        while keys[start + period * repeats : start + period * (repeats + 1)] == unit:
            repeats += 1
        if repeats > 2:
            return period, repeats
    return 1, 1


async def folded_stack(
    reader: Reader, thread_id: int, start: int, levels: int
) -> tuple[list[Data], int | None]:
    """Up to `levels` entries from frame `start` on, and the index of the next frame, if there is one."""
    frames, total = await reader.link.stack(thread_id, start + ALL_FRAMES)
    rest = frames[start:]
    # Whoever pages into a fold wants to see what it hides.
    adapter = reader.link.adapter
    top = 0 if rest and adapter.is_machinery(rest[0]) else 2
    entries = [(n, 0, "") for n in range(len(rest))] if start else fold(rest, _key, adapter.is_library, top)
    described = []
    for index, folded, what in entries[:levels]:
        described.append({**reader.describe_frame(rest[index]), "index": start + index})
        if folded:
            described[-1] |= {"folded": folded, "folded_kind": what}
    if len(entries) > levels:
        return described, start + entries[levels][0]
    return described, None if total == len(frames) else len(frames)


def _key(frame: Body) -> object:
    return frame.get("name"), frame.get("line")


async def describe_threads(
    reader: Reader, threads: Sequence[Body], limit: int, levels: int = 0
) -> list[Data]:
    """Up to `limit` threads, the current one first, each with its place; with `levels`, its stack."""
    link = reader.link
    current = reader.view.thread_id
    described = []
    for thread in sorted(threads, key=lambda each: each["id"] != current)[:limit]:
        entry: Data = {"id": thread["id"], "name": str(thread.get("name", ""))[:80]}
        if thread["id"] == current:
            entry["current"] = True
        described.append(entry)
        if link.stop is None and not (link.pausing and link.adapter.inspects_running):
            continue
        try:
            frames, _ = await link.stack(thread["id"], 64)
            if levels:
                entry["frames"], _ = await folded_stack(reader, thread["id"], 0, levels)
        except Refused:
            continue  # It has just ended, or it runs on.
        if frames:
            own = next((frame for frame in frames if not link.adapter.is_library(frame)), frames[0])
            entry["location"] = reader.location(own)
            if own is not frames[0]:
                entry["inside"] = frames[0].get("name")
    return described
