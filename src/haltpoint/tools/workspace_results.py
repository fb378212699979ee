"""What the workspace tools return, and its text."""

import json
from collections.abc import Iterator, Sequence

from haltpoint.core.results import Inline, Partial, Record, Result
from haltpoint.process.system import describe_exit
from haltpoint.tools.text import counted, more_lines, note_lines, output_lines, plain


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

    def lines(self) -> Iterator[str]:
        lines = self.content
        yield f"path: {self.path}"
        yield f"lines {lines[0].line}-{lines[-1].line} of {self.total_lines}" if lines else "empty"
        for each in lines:
            rest = f"… [start_line={each.line} start_column={each.next_column}]" if each.next_column else ""
            yield f"{each.line:>{len(str(lines[-1].line))}} {each.text}{rest}"
        yield from more_lines(self.more)


class Match(Record):
    file: str
    line: int
    text: str


class Found(Result, kw_only=True):
    files: list[str] | None = None
    matches: list[Match] | None = None
    more: str | None
    notes: Sequence[str] = ()

    def lines(self) -> list[str]:
        if self.matches is None:
            lines = self.files or ["no files"]
        else:
            lines = [f"{each.file}:{each.line}: {each.text}" for each in self.matches] or ["no matches"]
        return [*lines, *more_lines(self.more), *note_lines(self.notes)]


class CommandOutput(Result, kw_only=True):
    message: str | None = None
    exit_code: int | None
    timed_out: bool
    output: str
    notes: Sequence[str] = ()

    def lines(self) -> list[str]:
        ending = str(self.message) if self.exit_code is None else describe_exit(self.exit_code)
        return [ending, *output_lines(self.output), *note_lines(self.notes)]


class Rows(Result):
    columns: list[str]
    rows: list[list[object]]
    more: str | None

    def lines(self) -> Iterator[str]:
        yield " | ".join(map(_cell, self.columns))
        yield from (" | ".join(map(_cell, row)) for row in self.rows)
        yield f"({counted(len(self.rows), 'row')})"
        yield from more_lines(self.more)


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

    def lines(self) -> Iterator[str]:
        if self.message:
            yield self.message
        if response := self.response:
            yield f"status: {response.status}"
            if response.url:
                yield f"url: {response.url}"
            yield from (f"{name}: {value}" for name, value in response.headers.items())
            if response.body:
                yield f"\n{response.body}"


def _cell(value: object) -> str:
    is_unclear = isinstance(value, str) and (value in ("", "NULL") or "|" in value or not value.isprintable())
    return "NULL" if value is None else json.dumps(value, ensure_ascii=False) if is_unclear else plain(value)
