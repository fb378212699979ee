"""Finds a breakpoint's line in its file, and finds its text again once the file has been edited."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from haltpoint.core.errors import BadRequest
from haltpoint.core.locations import find_text
from haltpoint.core.sources import source_lines
from haltpoint.languages.base import Language
from haltpoint.languages.syntax.outline import Function, Outline
from haltpoint.session.breakpoints import Breakpoint


def version(file: Path) -> int:
    with contextlib.suppress(OSError, ValueError):
        return file.stat().st_mtime_ns
    return 0


def place(breakpoint: Breakpoint, language: Language) -> None:
    """Sets the line from the location and the file as it is now."""
    assert breakpoint.file
    breakpoint.version = version(breakpoint.file)
    lines, location = source_lines(breakpoint.file), breakpoint.location
    if location.function:
        found = functions_named(location.function, breakpoint.file, language.outline(breakpoint.file))
        if not found:
            raise BadRequest(f"{breakpoint.file.name} has no function {location.function}.")
        breakpoint.line, breakpoint.column = found[0].first_stop or found[0].body
        breakpoint.asked_line = breakpoint.line
        return
    name = location.file or ""
    line = find_text(lines, location.text, name) if location.text else location.line or 0
    if line < 1 or (lines and line > len(lines)):
        span = f"lines 1 to {len(lines)}" if lines else "lines from 1"
        raise BadRequest(f"{name} has {span}, so it has no line {line}.")
    breakpoint.line = breakpoint.asked_line = line
    if lines:
        breakpoint.line = language.breakpoint_line(breakpoint.file, line)
        breakpoint.column = language.breakpoint_column(breakpoint.file, line)


def functions_named(name: str, file: Path, code: Outline) -> list[Function]:
    """`name` may begin with a class or the file's stem."""
    *owners, bare = name.split(".")
    return [each for each in code.functions(bare) if set(owners) <= {*each.owners, file.stem}]


def is_edited(breakpoint: Breakpoint) -> bool:
    file = breakpoint.file
    return bool(file and breakpoint.location.line is None and version(file) != breakpoint.version)


def is_reloaded(breakpoints: Iterable[Breakpoint], file: str) -> bool:
    """Whether a process is known to have loaded the file as it now is."""
    return any(
        each.progress.reloaded == version(Path(file)) for each in breakpoints if str(each.file) == file
    )


def place_again(breakpoints: Iterable[Breakpoint], language: Language, is_late: bool) -> list[str]:
    """For text breakpoints whose file is being loaded anew. Returns what to tell the caller."""
    notes, has_moved = [], False
    for each in filter(is_edited, breakpoints):
        before, was_lost, name = each.asked_line, each.progress.lost, each.id or "until"
        each.progress.reloaded = version(each.file) if each.file else None
        try:
            place(each, language)
        except BadRequest as error:
            each.progress.lost = f"its file was edited and loaded again. {error}"
            notes.append(f"{name} is off: {each.progress.lost}")
            continue
        each.progress.lost = ""
        if was_lost or each.asked_line != before:
            file = each.location.file or (each.file and each.file.name)
            notes.append(f"{name} is now at {file}:{each.line}, as the file was edited.")
            has_moved = True
    if has_moved and is_late:
        notes.append("Code that ran as the file loaded may have passed before its breakpoints moved.")
    return notes
