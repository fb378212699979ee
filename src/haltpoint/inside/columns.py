"""The columns of pandas and polars, read from their storage, so that nothing is computed or imported."""

from __future__ import annotations

import sys
from typing import Any

from . import arrays
from .arrays import Facts
from .forms import label
from .guarded import attributes, full_name, is_literal, type_name

_LISTED_COST = 400  # how many bytes are hashed in the time that listing one item takes
_POLARS_NUMBERS = ("Int", "UInt", "Float")


class Column:
    """A column whose items cannot be read, such as an extension array of the program's own."""

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype

    def items(self, start: int, stop: int) -> list[Any] | None:
        return None

    def facts(self, max_items: int) -> Facts:
        return Facts()

    def digest(self, max_bytes: int) -> int | None:
        return None


class _Numpy(Column):
    def __init__(self, dtype: str, array: Any, mask: Any = None) -> None:
        self.dtype, self._array, self._mask = dtype, array, mask

    def items(self, start: int, stop: int) -> list[Any]:
        part = self._array[start:stop]
        items = part.tolist() if part.dtype.name == "float64" else arrays.shown(part)
        if self._mask is None:
            return items
        return [None if is_masked else item for item, is_masked in zip(items, self._mask[start:stop])]

    def facts(self, max_items: int) -> Facts:
        return arrays.facts(self._array, self._mask, max_items)

    def digest(self, max_bytes: int) -> int:
        return hash((arrays.digest(self._array, max_bytes), arrays.digest(self._mask, max_bytes)))


class _Coded(Column):
    """Each item is a place among the categories, or -1."""

    def __init__(self, codes: Any, categories: Column) -> None:
        self.dtype, self._codes, self._categories = "category", codes, categories

    def items(self, start: int, stop: int) -> list[Any] | None:
        codes = self._codes[start:stop].tolist()
        found = {code: [None] if code < 0 else self._categories.items(code, code + 1) for code in set(codes)}
        named = {code: items[0] for code, items in found.items() if items}
        return [named[code] for code in codes] if len(named) == len(found) else None

    def facts(self, max_items: int) -> Facts:
        is_sampled = self._codes.size > max_items
        codes = self._codes[:: arrays.stride(self._codes.size, max_items) if is_sampled else 1]
        return Facts(missing=int((codes < 0).sum()), is_sampled=is_sampled)

    def digest(self, max_bytes: int) -> int:
        return hash((arrays.digest(self._codes, max_bytes), self._categories.digest(max_bytes)))


class Range(Column):
    def __init__(self, numbers: range) -> None:
        self.dtype, self.numbers = "int64", numbers

    def items(self, start: int, stop: int) -> list[Any]:
        return list(self.numbers[start:stop])

    def digest(self, max_bytes: int) -> int:
        return hash(self.numbers)


class _Levels(Column):
    def __init__(self, levels: list[Column]) -> None:
        self.dtype, self._levels = "levels", levels

    def items(self, start: int, stop: int) -> list[Any] | None:
        parts: list[Any] = [level.items(start, stop) for level in self._levels]
        return None if None in parts else list(zip(*parts))

    def digest(self, max_bytes: int) -> int:
        return hash(tuple(level.digest(max_bytes) for level in self._levels))


class _Arrow(Column):
    def __init__(self, dtype: str, chunks: Any) -> None:
        self.dtype, self._chunks = dtype, chunks
        self._is_number = str(chunks.type).startswith(("int", "uint", "float", "double"))

    def items(self, start: int, stop: int) -> list[Any] | None:
        # Other types import modules as they are converted.
        is_plain = self._is_number or str(self._chunks.type) in ("string", "large_string", "bool")
        return self._chunks[start:stop].to_pylist() if is_plain else None

    def facts(self, max_items: int) -> Facts:
        chunks, compute = self._chunks, sys.modules.get("pyarrow.compute")
        if not (compute and self._is_number and chunks.null_count < len(chunks) <= max_items):
            return Facts(missing=chunks.null_count)
        low, high = map(arrays.brief, compute.min_max(chunks).as_py().values())
        return Facts(low, high, chunks.null_count)

    def digest(self, max_bytes: int) -> int:
        buffers = [each for chunk in self._chunks.chunks[:100] for each in chunk.buffers() if each]
        is_small = sum(each.size for each in buffers) <= max_bytes
        # Arrow's buffers never change: a column that does gets new ones.
        return hash(tuple(each.to_pybytes() if is_small else each.address for each in buffers))


class Polars(Column):
    def __init__(self, series: Any) -> None:
        """`series` is a native one that is our own copy, so the program's is not borrowed meanwhile."""
        self._series, self.dtype = series, str(series.dtype()).partition("(")[0]

    def items(self, start: int, stop: int) -> list[Any]:
        return list(self._series.slice(start, stop - start).to_list())

    def facts(self, max_items: int) -> Facts:
        series, missing = self._series, self._series.null_count()
        is_ordered = self.dtype.startswith((*_POLARS_NUMBERS, "Date", "Duration", "Decimal"))
        if not is_ordered or missing == series.len():
            return Facts(missing=missing)
        if is_sampled := series.len() > max_items:
            series = series.slice(0, max_items)
        if self.dtype in ("Float32", "Float64"):  # In polars, NaN equals NaN.
            missing += getattr(series, f"eq_f{self.dtype[-2:]}")(float("nan")).sum()
        low, high = series.min(), series.max()
        bounds = ("", "") if arrays.is_missing(low) else (arrays.brief(low), arrays.brief(high))
        return Facts(*bounds, missing, is_sampled)

    def digest(self, max_bytes: int) -> int:
        series = self._series
        first = self.items(0, max_bytes // _LISTED_COST)
        listed = hash(tuple(map(id, first))) if self.dtype == "Object" else hash(repr(first))
        is_summed = self.dtype.startswith(_POLARS_NUMBERS) and series.len() <= max_bytes
        return hash((listed, series.null_count(), is_summed and repr(series.sum())))


def of_pandas(values: Any, row: int = 0) -> Column:
    """The column in a block's or an index's storage. A block of several has one in each `row`."""

    def one(array: Any) -> Any:
        return array[row] if array.ndim == 2 else array

    if (array := arrays.plain(values)) is not None:
        return _Numpy(array.dtype.name, one(array))
    if not full_name(type(values)).startswith("pandas."):
        return Column(type_name(type(values)))
    stored: dict[str, Any] = dict(attributes(values))
    dtype = str(values.dtype)
    if "_pa_array" in stored:
        return _Arrow(dtype, stored["_pa_array"])
    if "_mask" in stored:
        return _Numpy(dtype, stored["_data"], stored["_mask"])
    if dtype == "category":
        return _Coded(values._ndarray, of_index(values.dtype.categories))
    if type_name(type(values)) in ("DatetimeArray", "TimedeltaArray", "StringArray"):
        # Times with a zone are stored in UTC.
        return _Numpy(f"{dtype} as UTC" if ", " in dtype else dtype, one(values._ndarray))
    return Column(dtype)


def of_index(index: Any) -> Column:
    stored: dict[str, Any] = dict(attributes(index))
    if "_range" in stored:
        return Range(stored["_range"])
    if "_levels" in stored:
        pairs = zip(stored["_codes"], stored["_levels"])
        return _Levels([_Coded(codes, of_index(level)) for codes, level in pairs])
    return of_pandas(stored.get("_data"))


def names(column: Column, count: int) -> list[Any]:
    """The first labels of an index; their positions, if they cannot be read."""
    return column.items(0, count) or [label(f"#{number}") for number in range(count)]


def name_digest(name: Any) -> object:
    return name if is_literal(name) else None
