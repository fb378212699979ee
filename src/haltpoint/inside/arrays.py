"""Sums up numpy arrays, and notices changes to them and to buffers. It uses only the program's own numpy."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

from .forms import Group, Text, label
from .guarded import attributes, bases, full_name, type_name

MAX_HASHED_BYTES = 16 * 1024 * 1024
"""Of a larger array, only evenly spaced items are compared."""
MAX_SCANNED_ITEMS = 20_000_000
"""Of a larger array or table, the range and the missing values are those of evenly spaced items."""
FIRST_ITEMS = 4
NUMPY = "numpy.ndarray"
_SAMPLED_ITEMS = 100_003
_OBJECT_COST = 50  # how many numbers are scanned in the time of one object
_BUFFERS = (NUMPY, "builtins.bytearray", "builtins.memoryview", "array.array")


class Facts(NamedTuple):
    """What a scan of the items found."""

    low: str = ""
    high: str = ""
    missing: int = 0
    is_sampled: bool = False
    true: int | None = None

    def text(self, missing: str = "missing") -> str:
        """As ` min=0 max=9 missing=2`."""
        found = f" min={self.low} max={self.high}" if self.low else ""
        found += "" if self.true is None else f" true{'>=' if self.is_sampled else '='}{self.true}"
        found += f" {missing}{'>=' if self.is_sampled else '='}{self.missing}" if self.missing else ""
        return f" sampled{found}" if self.is_sampled else found


def _base(value: object) -> Any:
    return next((base for base in bases(type(value)) if full_name(base) in _BUFFERS), None)


def plain(value: Any) -> Any:
    """A view of a numpy array through which no method of a subclass runs; None for any other value."""
    base = _base(value)
    return base.view(value, base) if base is not None and full_name(base) == NUMPY else None


def mask_of(value: Any) -> Any:
    """Which items of a masked array are masked out; None if it has no such array."""
    is_masked = any(type_name(each) == "MaskedArray" for each in bases(type(value)))
    return plain(dict(attributes(value)).get("_mask")) if is_masked else None


def digest(value: Any, max_bytes: int = MAX_HASHED_BYTES) -> int | None:
    """A hash of an array's or a buffer's shape and contents; None for any other value.

    It hashes a copy. A view would stop another thread from resizing the buffer meanwhile.
    """
    base = _base(value)
    if base is None:
        return None
    try:
        if full_name(base) == NUMPY:
            array = base.view(value, base)
            part = array if array.nbytes <= max_bytes else array.flat[:: stride(array.size, max_bytes // 160)]
            # The bytes of numpy's strings of any length are only places in a store.
            contents = tuple(part.flat[:_SAMPLED_ITEMS]) if array.dtype.kind == "T" else part.tobytes()
            mask = None if type(value) is base else digest(mask_of(value))
            return hash((array.shape, array.dtype.str, contents, mask))
        size = base.__len__(value)
        nbytes = value.nbytes if base is memoryview else base.__sizeof__(value)
        step = 1 if nbytes <= max_bytes else stride(size)
        return hash((size, bytes(base.__getitem__(value, slice(None, None, step)))))
    except (ValueError, TypeError, NotImplementedError, MemoryError):  # such as a released memoryview
        return 0


def stride(size: int, wanted: int = _SAMPLED_ITEMS) -> int:
    """The step that takes about `wanted` items at most. It is odd, so that it does not follow one column."""
    return (size // max(min(wanted, _SAMPLED_ITEMS), 1) + 1) | 1


def form(value: Any, count: int) -> Text | Group | None:
    """A numpy array as `uint8[10,25] min=0 max=249 [0, 1, …]`, with `count` items at most; else None."""
    array, mask = plain(value), mask_of(value)
    if array is None:
        return None
    head = f"{array.dtype.name}[{','.join(map(str, array.shape))}]"
    if type(value) is not type(array):
        head = f"{type_name(type(value))} {head}"
    if mask is not None:
        return label(head + (facts(array, mask).text() if mask.dtype.kind == "b" else ""))
    if array.ndim > 1 and array.size <= count and len(array) <= count and array.dtype.kind in "biuOSU":
        items, size = array.tolist(), len(array)
    else:
        items, size = shown(array.flat[: count if array.size <= count else FIRST_ITEMS]), array.size
    found = facts(array).text("nan" if array.dtype.kind in "fc" else "missing")
    return Group(f"{head}{found} [", [("", item) for item in items], "]", "", size)


def shown(items: Any) -> list[Any]:
    """The items of a flat array. As Python's own types, some would gain digits or lose their unit."""
    return [label(str(each)) for each in items] if items.dtype.kind in "fcmM" else list(items.tolist())


def is_missing(item: Any) -> bool:
    kind = type(item)
    return item is None or (item != item if kind is float else type_name(kind) in ("NAType", "NaTType"))


def facts(array: Any, mask: Any = None, max_items: int = MAX_SCANNED_ITEMS) -> Facts:
    """The range and the missing values of a plain array. Items under `mask` count as missing."""
    numpy, kind = sys.modules.get("numpy"), array.dtype.kind
    if numpy is None or kind not in "biufcmMO" or not array.size:
        return Facts()
    max_items //= _OBJECT_COST if kind == "O" else 1
    if is_sampled := array.size > max_items:
        step = stride(array.size, max_items)
        array, mask = array.flat[::step], None if mask is None else mask.flat[::step]
    masked = 0
    if mask is not None:
        masked, array = int(numpy.count_nonzero(mask)), array[~mask]
    if kind == "O":
        return Facts(missing=masked + sum(map(is_missing, array.flat)), is_sampled=is_sampled)
    if kind == "b":
        return Facts(missing=masked, is_sampled=is_sampled, true=int(numpy.count_nonzero(array)))
    missing = int(numpy.count_nonzero(numpy.isnan(array))) if kind in "fcmM" else 0
    if missing == array.size or kind == "c":
        return Facts(missing=masked + missing, is_sampled=is_sampled)
    low, high = numpy.fmin.reduce(array, axis=None), numpy.fmax.reduce(array, axis=None)
    return Facts(brief(low), brief(high), masked + missing, is_sampled)


def brief(number: Any) -> str:
    """A bound of a range: a long fraction to six digits, and midnight as its date."""
    text = str(number)
    day, _, time = text.partition("T")
    if day and time and not time.strip("0:."):
        return day
    if len(text) > 9 and "." in text and text.lstrip("-").replace(".", "", 1).partition("e")[0].isdigit():
        rounded = f"{float(text):.6g}"
        # 1.0000001 must not pass for 1.
        return rounded if len(rounded.strip("-0.")) > 3 and "e+" not in rounded else text
    return text
