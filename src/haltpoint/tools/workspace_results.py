"""What the workspace tools return, and its text."""

import json
from collections.abc import Iterator, Sequence

from haltpoint.core.results import Inline, Partial, Record, Result
from haltpoint.process.system import describe_exit
from haltpoint.tools.text import counted, more_lines, note_lines, output_lines, plain, write


class FileLine(Record):
    line: int
    text: str
    next_column: int | None = None
    """Where a line that is too long goes on."""


class FileLines(Result):
    path: str
    total_lines: int
    content: list[FileLine]
    more: str | None


class Match(Record):
    file: str
    line: int
    text: str


class Found(Result, kw_only=True):
    files: list[str] | None = None
    matches: list[Match] | None = None
    more: str | None
    notes: Sequence[str] = ()


class CommandOutput(Result, kw_only=True):
    message: str | None = None
    exit_code: int | None
    timed_out: bool
    output: str
    notes: Sequence[str] = ()


class Rows(Result):
    columns: list[str]
    rows: list[list[object]]
    more: str | None


class HttpResponse(Record):
    status: int
    url: str | None
    """Set after a redirect."""
    headers: dict[str, str]
    body: str


class HttpResult(Partial):
    pending: bool = False
    message: str | None = None
    timed_out: bool = False
    response: Inline[HttpResponse | None] = None


@write.register
def _file_lines(result: FileLines) -> Iterator[str]:
    lines = result.content
    yield f"path: {result.path}"
    yield f"lines {lines[0].line}-{lines[-1].line} of {result.total_lines}" if lines else "empty"
    for each in lines:
        rest = f"… [start_line={each.line} start_column={each.next_column}]" if each.next_column else ""
        yield f"{each.line:>{len(str(lines[-1].line))}} {each.text}{rest}"
    yield from more_lines(result.more)


@write.register
def _found(result: Found) -> list[str]:
    if result.matches is None:
        lines = result.files or ["no files"]
    else:
        lines = [f"{each.file}:{each.line}: {each.text}" for each in result.matches] or ["no matches"]
    return [*lines, *more_lines(result.more), *note_lines(result.notes)]


@write.register
def _command_output(result: CommandOutput) -> list[str]:
    ending = str(result.message) if result.exit_code is None else describe_exit(result.exit_code)
    return [ending, *output_lines(result.output), *note_lines(result.notes)]


@write.register
def _rows(result: Rows) -> Iterator[str]:
    yield " | ".join(map(_cell, result.columns))
    yield from (" | ".join(map(_cell, row)) for row in result.rows)
    yield f"({counted(len(result.rows), 'row')})"
    yield from more_lines(result.more)


def _cell(value: object) -> str:
    is_unclear = isinstance(value, str) and (value in ("", "NULL") or "|" in value or not value.isprintable())
    return "NULL" if value is None else json.dumps(value, ensure_ascii=False) if is_unclear else plain(value)


@write.register
def _http(result: HttpResult) -> Iterator[str]:
    if result.message:
        yield result.message
    if response := result.response:
        yield f"status: {response.status}"
        if response.url:
            yield f"url: {response.url}"
        yield from (f"{name}: {value}" for name, value in response.headers.items())
        if response.body:
            yield f"\n{response.body}"
