"""Arrays, tensors and tables: values that are summed up. They are known by name, so nothing is imported."""

from __future__ import annotations

from typing import Any

from . import arrays, interruptions, tables, tensors
from .forms import Group, Text, label
from .guarded import bases, full_name, type_name

_KINDS = {
    arrays.NUMPY: "array",
    "torch.Tensor": "tensor",
    "pandas.DataFrame": "table",
    "pandas.Series": "table",
    "pandas.core.frame.DataFrame": "table",  # before pandas 3
    "pandas.core.series.Series": "table",
    "polars.dataframe.frame.DataFrame": "table",
    "polars.series.series.Series": "table",
    "polars.lazyframe.frame.LazyFrame": "lazy",
}
_NAMES = frozenset(name.rpartition(".")[2] for name in _KINDS)


def kind_of(value: object) -> str:
    """`array`, `tensor`, `table`, `lazy`, or nothing for any other value."""
    for base in bases(type(value)):
        if type_name(base) in _NAMES and full_name(base) in _KINDS:
            return _KINDS[full_name(base)]
    return ""


def room(value: object, limit: int) -> int:
    """The characters to give a value where others get `limit`. A table has several columns to sum up."""
    return max(limit, min(3 * limit, 240)) if limit >= 70 and kind_of(value) == "table" else limit


def form(value: Any, count: int) -> Text | Group | None:
    kind = kind_of(value)
    if kind == "lazy":
        return label(f"<{type_name(type(value))}, not collected>")
    if kind == "table":
        return tables.form(value, count)
    return tensors.form(value, count) if kind == "tensor" else arrays.form(value, count) if kind else None


def digest(value: Any) -> int | None:
    """A hash of the shape and contents of such a value, or of a buffer; None for any other."""
    kind = kind_of(value)
    if kind not in ("table", "tensor"):
        return arrays.digest(value)
    try:
        return tables.digest(value) if kind == "table" else tensors.digest(value)
    except Exception:  # such as one whose `__init__` has yet to run
        interruptions.pass_on()
        return 0
