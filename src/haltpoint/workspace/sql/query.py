"""A query, and its rows as JSON."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from haltpoint.core.errors import Denied, OverLimit
from haltpoint.inside import masking

Parameters = list[Any] | dict[str, Any] | None

_CELL_CHARS = 2000


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[object]]
    has_more: bool


@dataclass(frozen=True)
class Query:
    source: str
    sql: str
    parameters: Parameters
    max_rows: int
    max_chars: int
    seconds: float
    redact: bool

    def too_slow(self) -> OverLimit:
        return OverLimit(f"The query was stopped after {self.seconds:.1f} s. Narrow it, or raise timeout_ms.")

    def answer(self, columns: list[str], found: Iterable[Sequence[object]]) -> Table:
        rows: list[list[object]] = []
        room = self.max_chars
        for row in found:
            if len(rows) == self.max_rows or room < 0:
                return Table(columns, rows, has_more=True)
            rows.append([self._cell(name, value) for name, value in zip(columns, row, strict=True)])
            room -= sum(len(str(each)) for each in rows[-1])
        return Table(columns, rows, has_more=False)

    def _cell(self, column: str, value: object) -> object:
        if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        if isinstance(value, bytes):
            return f"x'{value[:100].hex()}'" + (f"… ({len(value):,} bytes)" if len(value) > 100 else "")
        whole = str(value)
        text: str = masking.mask_data(whole[: _CELL_CHARS * 4], column) if self.redact else whole
        if len(whole) <= _CELL_CHARS:
            return text
        return f"{text[:_CELL_CHARS]}… ({len(whole):,} chars: use substr)"


def read_only(reason: str) -> Denied:
    return Denied(f"The databases in workspace.databases are read-only: {reason}. Pass one SELECT.")
