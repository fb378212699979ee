"""Sums up the tables and series of pandas and polars: shape, types, missing values and range."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import arrays, columns, masking
from .columns import Column
from .forms import Group, Text, label
from .guarded import attributes, type_name

MAX_COLUMNS = 200
_LISTED_ROWS, _FIRST_TEXTS, _NAMED_GAPS = 6, 2, 3


class Table(NamedTuple):
    shape: tuple[int, ...]
    """A series has only its length."""
    names: list[Any]
    columns: list[Column]
    """The first `MAX_COLUMNS`."""
    labels: Column | None = None
    """The index, which only pandas has."""


def read(value: Any) -> Table:
    stored: dict[str, Any] = dict(attributes(value))
    if "_df" in stored:
        held = stored["_df"].get_columns()[:MAX_COLUMNS]
        return Table(stored["_df"].shape(), [each.name() for each in held], list(map(columns.Polars, held)))
    if "_s" in stored:
        series = stored["_s"].clone()
        return Table((series.len(),), [series.name() or None], [columns.Polars(series)])
    manager = stored["_mgr"]
    *across, down = manager.axes
    index = columns.of_index(down)
    if not across:
        return Table(
            (len(down),), [stored.get("_name")], [columns.of_pandas(manager.blocks[0].values)], index
        )
    placed = {
        place: columns.of_pandas(block.values, row)
        for block in manager.blocks
        for row, place in enumerate(block.mgr_locs.as_array.tolist())
        if place < MAX_COLUMNS
    }
    names = columns.names(columns.of_index(across[0]), len(placed))
    return Table((len(down), len(across[0])), names, [placed[place] for place in sorted(placed)], index)


def digest(value: Any) -> int:
    table = read(value)
    share = arrays.MAX_HASHED_BYTES // max(len(table.columns), 1)
    parts = [(each.dtype, each.digest(share)) for each in (*table.columns, table.labels) if each]
    return hash((table.shape, *map(columns.name_digest, table.names), *parts))


def form(value: Any, count: int) -> Text | Group:
    """As `DataFrame[1026x2] missing(total=3) {'qty': int64 1..8, 'total': float64 1.5..160.0}`."""
    table = read(value)
    head = f"{type_name(type(value))}[{'x'.join(map(str, table.shape))}]"
    if len(table.shape) == 1:
        return _series(head, table, count)
    rows, width = table.shape
    facts = [each.facts(arrays.MAX_SCANNED_ITEMS // len(table.columns)) for each in table.columns]
    is_partial = width > len(facts) or any(each.is_sampled for each in facts)
    head += " sampled" if is_partial else ""
    # These come first, so that they are still there when the columns are cut.
    gaps = [(name, each.missing) for name, each in zip(table.names, facts) if each.missing]
    sign = ">=" if is_partial else "="
    is_named = len(gaps) <= _NAMED_GAPS and all(type(name) is str and name.isidentifier() for name, _ in gaps)
    if gaps and is_named:
        head += f" missing({', '.join(f'{name[:30]}{sign}{number}' for name, number in gaps)})"
    elif gaps:
        head += f" missing{sign}{sum(number for _, number in gaps)}"
    items = [
        (name, _column(column, found._replace(missing=0) if is_named else found, rows))
        for name, column, found in zip(table.names[:count], table.columns, facts)
    ]
    return Group(head + " {", items, "}", ": ", width)


def _column(column: Column, facts: arrays.Facts, rows: int) -> Text | Group:
    missing = f" missing={facts.missing}" if facts.missing else ""
    if facts.low and rows > _LISTED_ROWS:
        return label(f"{column.dtype} {facts.low}..{facts.high}{missing}")
    if facts.true is not None and rows > _LISTED_ROWS:
        return label(column.dtype + facts.text())
    items = column.items(0, rows if rows <= _LISTED_ROWS else _FIRST_TEXTS)
    if items is None:
        return label(column.dtype + missing)
    return Group(f"{column.dtype}{missing} [", [("", item) for item in items], "]", "", rows)


def _series(head: str, table: Table, count: int) -> Text | Group:
    (rows,), (column,), index = table.shape, table.columns, table.labels
    head += f" {column.dtype}{column.facts(arrays.MAX_SCANNED_ITEMS).text()}"
    items = column.items(0, rows if rows <= count else arrays.FIRST_ITEMS)
    if items is None or (type(name := table.names[0]) is str and masking.may_hold_secret(name)):
        return label(head)
    if index is None or (isinstance(index, columns.Range) and index.numbers == range(rows)):
        return Group(f"{head} [", [("", item) for item in items], "]", "", rows)
    return Group(head + " {", list(zip(columns.names(index, len(items)), items)), "}", ": ", rows)
