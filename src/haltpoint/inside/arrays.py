"""Describes arrays, and notices changes to them and to buffers. It uses only a numpy that the program has."""

from __future__ import annotations

import sys
from typing import Any

from .forms import Group, Text, label
from .guarded import bases, full_name, type_name

MAX_HASHED_BYTES = 16 * 1024 * 1024
"""Of a larger array, only evenly spaced items are compared."""
_SAMPLED_ITEMS = 100_003
_MAX_RANGE_ITEMS = 20_000_000
_FIRST_ITEMS = 4
_NUMPY = "numpy.ndarray"
_BUFFERS = (_NUMPY, "builtins.bytearray", "builtins.memoryview", "array.array")


def _base(value: object) -> Any:
    return next((base for base in bases(type(value)) if full_name(base) in _BUFFERS), None)


def digest(value: Any) -> int | None:
    """A hash of an array's or a buffer's shape and contents; None for any other value.

    It hashes a copy. A view would stop another thread from resizing the buffer meanwhile.
    """
    base = _base(value)
    if base is None:
        return None
    try:
        if full_name(base) == _NUMPY:
            array = base.view(value, base)
            part = array if array.nbytes <= MAX_HASHED_BYTES else array.flat[:: _stride(array.size)]
            return hash((array.shape, array.dtype.str, part.tobytes()))
        size = base.__len__(value)
        nbytes = value.nbytes if base is memoryview else base.__sizeof__(value)
        stride = 1 if nbytes <= MAX_HASHED_BYTES else _stride(size)
        return hash((size, bytes(base.__getitem__(value, slice(None, None, stride)))))
    except (ValueError, TypeError, NotImplementedError, MemoryError):  # such as a released memoryview
        return 0


def _stride(size: int) -> int:
    return (size // _SAMPLED_ITEMS) | 1


def form(value: Any, count: int) -> Text | Group | None:
    """A numpy array as `uint8[10,25] min=0 max=249 [0, 1, …]`, with `count` items at most; else None."""
    base = _base(value)
    if base is None or full_name(base) != _NUMPY:
        return None
    array = base.view(value, base)  # No method of a subclass runs.
    head = f"{array.dtype.name}[{','.join(map(str, array.shape))}]"
    if type(value) is not base:
        head = f"{type_name(type(value))} {head}"
    if any(type_name(each) == "MaskedArray" for each in bases(type(value))):
        return label(head)  # Its data includes the items that are masked out.
    first = array.flat[: count if array.size <= count else _FIRST_ITEMS]
    if array.ndim > 1 and array.size <= count and len(array) <= count and array.dtype.kind in "biuOSU":
        items, size = array.tolist(), len(array)
    elif array.dtype.kind in "fcmM":  # As Python's own types, these would gain digits or lose their unit.
        items, size = [label(str(each)) for each in first], array.size
    else:
        items, size = first.tolist(), array.size
    return Group(f"{head}{_range(array)} [", [("", item) for item in items], "]", "", size)


def _range(array: Any) -> str:
    numpy = sys.modules.get("numpy")
    if numpy is None or array.dtype.kind not in "iuf" or not 0 < array.size <= _MAX_RANGE_ITEMS:
        return ""
    nans = int(numpy.add.reduce(numpy.isnan(array), axis=None)) if array.dtype.kind == "f" else 0
    low, high = numpy.fmin.reduce(array, axis=None), numpy.fmax.reduce(array, axis=None)
    return (f" min={low!s} max={high!s}" if nans < array.size else "") + (f" nan={nans}" if nans else "")
