"""The text of the parts that results are made of: frames, values, source and so on."""

import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from functools import singledispatch
from typing import Protocol

from haltpoint.core.blind_spots import Unseen
from haltpoint.core.results import Result
from haltpoint.session.results import (
    BreakpointInfo,
    ExceptionInfo,
    FrameInfo,
    SourceLine,
    Status,
    ThreadInfo,
    Value,
    WatchInfo,
)

_SOURCE_CHARS = 200
_ROW_CHARS = 160


class _Located(Protocol):
    file: str | None
    line: int | None


@singledispatch
def write(result: Result) -> Iterable[str]:
    """The lines of a result. The results of lower layers, which know no text, register a function here."""
    return result.lines()


def plain(value: object) -> str:
    if isinstance(value, dict):
        return "  ".join(f"{key}={plain(item)}" for key, item in value.items() if item is not None)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def titled(title: str, lines: Sequence[str]) -> list[str]:
    if len(lines) > 1:
        return [f"{title}:", *(f"  {line}" for line in lines)]
    return [f"{title}: {lines[0] if lines else 'none'}"]


def rows(title: str, items: Iterable[str]) -> list[str]:
    """Short items, several to a line."""
    lines = [f"{title}:"]
    for index, item in enumerate(items):
        if index and len(lines[-1]) + len(item) > _ROW_CHARS:
            lines.append(f"  {item}")
        else:
            lines[-1] += f"{'  ' if index else ' '}{item}"
    return lines


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def more_lines(more: str | None) -> list[str]:
    return [f"… {more}"] if more else []


def unseen_lines(spots: Sequence[Unseen], said: Iterable[str | None]) -> list[str]:
    """The blind spots that the rest of the reply has not named."""
    known = "\n".join(filter(None, said)).lower()
    left = [each.text for each in spots if each.text.lower() not in known]
    return (
        [f"unseen: {'; '.join([*left[:3], *([f'{len(left) - 3} more'] if left[3:] else [])])}"]
        if left
        else []
    )


def note_lines(notes: Iterable[str]) -> list[str]:
    return [f"note: {note}" for note in notes]


def output_lines(output: str | None) -> list[str]:
    if not output:
        return []
    lines = output.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return [f"output: {lines[0]}"] if len(lines) == 1 else ["output:", *lines]


def heading(status: Status) -> str:
    line = " ".join(filter(None, (status.session_id, status.adapter, status.state)))
    if status.stop_reason:
        line += f" ({status.stop_reason})"
    if where := status.location:
        line += f" at {place(where, where.address)}" + (f" in {where.function}" if where.function else "")
    if status.moment is not None:
        line += f" [moment={status.moment}]"
    return line + (f": {status.detail}" if status.detail else "")


def place(where: _Located, address: str | None = None) -> str:
    return f"{where.file}:{where.line}" if where.file and where.line else where.file or address or "?"


def value_text(shown: Value) -> str:
    return (shown.value or shown.type) + (f" [ref={shown.variables_ref}]" if shown.variables_ref else "")


def dedented(texts: Iterable[str]) -> list[str]:
    return textwrap.dedent("\n".join(text.expandtabs(4) for text in texts)).split("\n")


def source_lines(lines: Sequence[SourceLine]) -> Iterator[str]:
    width = max((len(str(each.line)) for each in lines), default=0)
    for each, text in zip(lines, dedented(each.text for each in lines), strict=False):
        text = text if len(text) <= _SOURCE_CHARS else text[:_SOURCE_CHARS] + "…"
        yield f"{'>' if each.current else ' '} {each.line:>{width}} {text}".rstrip()


def watch_lines(watches: Sequence[WatchInfo]) -> list[str]:
    def text(watch: WatchInfo) -> str:
        name = f"{watch.id} {watch.expression}"
        if watch.error is not None:
            return f"{name} = <{watch.error}>"
        return f"{name} = {value_text(watch.shown)}" if watch.shown else name

    return rows("watches", [text(each) for each in watches] or ["none"])


def frame_text(frame: FrameInfo) -> str:
    source = f" [source_reference={frame.source_reference}]" if frame.source_reference else ""
    return f"{frame.name} {place(frame, frame.address)} [frame={frame.id}]{source}"


def frame_lines(frames: Sequence[FrameInfo]) -> Iterator[str]:
    for frame in frames:
        yield f"#{frame.index} {frame_text(frame)}"
        if frame.folded:
            yield f"   … {counted(frame.folded, 'frame')} folded: {frame.folded_kind}"
    if not frames:
        yield "no frames"


def thread_lines(threads: Sequence[ThreadInfo]) -> Iterator[str]:
    """The threads, with those at the same place on one line."""
    yield "threads:"
    groups: dict[object, list[ThreadInfo]] = {}
    for thread in threads:
        stands_alone = thread.current or thread.frames or not thread.location
        groups.setdefault(thread.id if stands_alone else _thread_place(thread), []).append(thread)
    for thread, *others in groups.values():
        names = ", ".join(f"{each.id} {each.name}" for each in (thread, *others))
        yield f"{'*' if thread.current else ' '} {names}{'' if thread.frames else _thread_place(thread)}"
        if thread.frames:
            yield from (f"    {line}" for line in frame_lines(thread.frames))


def _thread_place(thread: ThreadInfo) -> str:
    where = thread.location
    inside = f" (in {thread.inside})" if thread.inside else ""
    return f": {where.function} {place(where, where.address)}{inside}" if where else ""


def exception_lines(exception: ExceptionInfo) -> Iterator[str]:
    yield exception.type + (f": {exception.message}" if exception.message else "")
    yield from (f"  caused by {cause}" for cause in exception.causes)


def breakpoint_lines(title: str, breakpoints: Sequence[BreakpointInfo]) -> list[str]:
    return titled(title, [_breakpoint(each) for each in breakpoints])


def _breakpoint(each: BreakpointInfo) -> str:
    parts = (
        (each.access_type, "on {}"),
        (each.moved_from, "(moved from line {})"),
        (each.condition, "if {}"),
        (each.hit_condition, "hit {}"),
        (each.log_message, "logs {!r}"),
        (each.hits, "hits={}"),
        (each.message, "- {}"),
    )
    where = place(each) if each.file else each.function or each.name
    return " ".join([f"{each.id} {where}", *(form.format(value) for value, form in parts if value)])
