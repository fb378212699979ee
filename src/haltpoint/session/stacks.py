"""Describes stacks and threads briefly."""

from collections.abc import Sequence

from haltpoint.core.errors import WrongState
from haltpoint.core.frames import StackFrame, Thread
from haltpoint.dap.client import Refused
from haltpoint.inside.folding import fold
from haltpoint.session.reading import Reader
from haltpoint.session.results import FrameInfo, ThreadInfo
from haltpoint.session.triage import ALL_FRAMES


async def folded_stack(
    reader: Reader, thread_id: int, start: int, levels: int
) -> tuple[list[FrameInfo], int | None]:
    """Up to `levels` entries from frame `start` on, and the index of the next frame, if there is one."""
    frames, total = await reader.stack(thread_id, start + ALL_FRAMES)
    rest = frames[start:]
    # Whoever pages into a fold wants to see what it hides.
    language = reader.language
    top = 0 if rest and language.is_runtime(rest[0]) else 2
    entries = [(n, 0, "") for n in range(len(rest))] if start else fold(rest, _key, language.is_library, top)
    described = []
    for index, folded, what in entries[:levels]:
        described.append(reader.describe_frame(rest[index], start + index))
        if folded:
            described[-1].folded, described[-1].folded_kind = folded, what
    if len(entries) > levels:
        return described, start + entries[levels][0]
    return described, None if total == len(frames) else len(frames)


def _key(frame: StackFrame) -> object:
    return frame.name, frame.line


async def describe_threads(
    reader: Reader, threads: Sequence[Thread], limit: int, levels: int = 0
) -> list[ThreadInfo]:
    """Up to `limit` threads, the current one first, each with its place; with `levels`, its stack."""
    debuggee = reader.debuggee
    current = reader.view.thread_id
    described = []
    for thread in sorted(threads, key=lambda each: each.id != current)[:limit]:
        entry = ThreadInfo(thread.id, thread.name[:80], current=thread.id == current)
        described.append(entry)
        if not debuggee.is_readable:
            continue
        try:
            frames, _ = await reader.stack(thread.id, 64)
            if levels:
                entry.frames, _ = await folded_stack(reader, thread.id, 0, levels)
        except (Refused, WrongState):
            continue  # It has just ended, or it runs on.
        if frames:
            own = next((n for n, frame in enumerate(frames) if not debuggee.language.is_library(frame)), 0)
            entry.location = reader.place_of(frames[own])
            # The call that the user's code made says more than the depths of the library.
            called = (frame.name for frame in reversed(frames[:own]))
            entry.inside = next((name for name in called if name != "??"), None) or None
    return described
