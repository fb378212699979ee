"""Writes the whole text of a reply: a result within its session's snapshot."""

import dataclasses
from collections.abc import Iterator, Sequence

from haltpoint.core.results import Json, Partial, Result
from haltpoint.session.results import Snapshot, StopDetails
from haltpoint.tools import text
from haltpoint.tools.results import Failure


def render(result: Result, snapshot: Snapshot | None, cuts: Sequence[str] = ()) -> str:
    """An error comes first, then the state, the result, and last the new output and notes."""
    own = [*text.write(result), *text.more_lines(result.more if isinstance(result, Partial) else None)]
    error = result.error if isinstance(result, Failure) else None
    lines = [error.message] if error else []
    if snapshot is None:
        return "\n".join([*lines, *own, *text.note_lines(cuts)]) or "done"
    detail = None if snapshot.error else snapshot.details.detail or snapshot.status.detail
    lines.append(text.heading(dataclasses.replace(snapshot.status, detail=detail)))
    # What the result itself gives, such as frames or source, the snapshot does not repeat.
    repeated: Json = dict.fromkeys(vars(result).keys() & vars(snapshot.details).keys())
    lines += _details(dataclasses.replace(snapshot.details, **repeated) if repeated else snapshot.details)
    if snapshot.error and not (error and error.message == snapshot.error.message):
        lines.append(snapshot.error.message)
    if snapshot.never_fired:
        lines += text.breakpoint_lines("never fired", snapshot.never_fired)
    lines += text.unseen_lines(snapshot.unseen, [*lines, *snapshot.notes])
    if snapshot.also_stopped:
        lines.append(f"also stopped: {', '.join(snapshot.also_stopped)}")
    lines += [*own, *text.note_lines(cuts)]
    if skipped := snapshot.output_skipped:
        lines.append(f"… {skipped.chars} chars of output skipped: call output offset={skipped.offset}")
    return "\n".join([*lines, *text.output_lines(snapshot.output), *text.note_lines(snapshot.notes)])


def _details(details: StopDetails) -> Iterator[str]:
    if details.exception:
        yield from text.exception_lines(details.exception)
    yield from text.source_lines(details.source or ())
    if details.locals:
        items = [f"{each.name}={text.value_text(each.shown)}" for each in details.locals]
        if details.more_locals:
            items.append(f"… {details.more_locals} more: call variables")
        yield from text.rows("changed" if details.changed_only else "locals", items)
    elif details.changed_only and not details.no_longer_listed:
        yield "changed: none visible"
    if details.no_longer_listed:
        yield f"no longer listed: {', '.join(details.no_longer_listed)}"
    if details.watches:
        yield from text.watch_lines(details.watches)
    if details.frames:
        yield from text.frame_lines(details.frames)
    if details.called_from:
        callers, previous = [], 0
        for frame in details.called_from:
            callers.append(("… " if frame.index > previous + 1 else "") + text.frame_text(frame))
            previous = frame.index
        yield f"called from: {' < '.join(callers)}"
    if details.threads:
        yield from text.thread_lines(details.threads)
        if (left := (details.thread_count or 0) - len(details.threads)) > 0:
            yield f"  … {left} more: call threads"
