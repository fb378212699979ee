"""Reads an instance's attributes without making it a `__dict__`.

From 3.11 on, an instance has none until one is asked for. That would be one more object for the garbage
collector to count. The layout is checked at import; where that fails, `read` always gives None.
"""

from __future__ import annotations

import sys
from _struct import unpack_from
from gc import get_referents
from typing import Any, NamedTuple

from .interpreter import HAS_MEMORY, memory_at, object_at, word_at

_VERSION = sys.version_info[:2]
_IS_EMBEDDED = _VERSION >= (3, 13)
_FLAG = 1 << 2 if _IS_EMBEDDED else 1 << 4  # Py_TPFLAGS_INLINE_VALUES, Py_TPFLAGS_MANAGED_DICT
_POINTER = -32 if _VERSION == (3, 11) else -24
"""Where an instance points to its values, or from 3.13 on to its dict."""
_MAX_LAYOUTS = 500
_flags = vars(type)["__flags__"].__get__
_names: dict[tuple[bytes, bytes], tuple[str, ...]] = {}


class Attributes(NamedTuple):
    names: tuple[str, ...]
    values: tuple[Any, ...]
    memory: list[Any]
    """Views that equal `contents` until a change. Compare them in order: the second can be freed."""
    contents: list[bytearray]


class _Sample:
    pass


def _read(instance: Any, keys_offset: int) -> Attributes | None:
    cls = type(instance)
    keys = word_at(id(cls) + keys_offset) if _flags(cls) & _FLAG else 0
    if not keys:
        return None
    pointer = memory_at(id(instance) + _POINTER, 8)
    pointed, count = bytearray(pointer), word_at(keys + 24)
    address = int.from_bytes(pointed, sys.byteorder)
    if _IS_EMBEDDED:
        start = id(instance) + 16
        capacity, _, _, is_valid = memory_at(start, 4)
        if address or not is_valid:
            return None
        block, first = memory_at(start, 8 + 9 * capacity), 8
    elif address & 1 if _VERSION == (3, 12) else address:
        # The order of insertion runs backwards from the values, after their number.
        block, first = memory_at(address + (address & 1) - 2 - count, 2 + 9 * count), 2 + count
    else:
        return None
    # No thread can free the block between the comparison and the copy: neither is a call.
    copy = b"%b" % block if pointed == pointer else None
    if copy is None:
        return None
    size = copy[1] if _IS_EMBEDDED else copy[count]
    order = copy[8 + 8 * capacity :][:size] if _IS_EMBEDDED else copy[:count][::-1][:size]
    entries = memory_at(keys + 32 + (1 << memory_at(keys + 9, 1)[0]), 16 * count).tobytes()
    parts = get_referents(instance)
    held, ids = dict(zip(map(id, parts), parts)), unpack_from(f"{count}Q", copy, first)
    try:
        values = tuple([held[ids[index]] for index in order])
    except LookupError:
        return None  # Another thread has just changed it.
    if len(values) != size:
        return None
    names = _names.get((entries, order)) or _find_names(entries, order)
    return Attributes(names, values, [pointer, block], [pointed, bytearray(copy)])


def _find_names(entries: bytes, order: bytes) -> tuple[str, ...]:
    """Each entry begins with a name's address, which stays that name's while the result is remembered."""
    if len(_names) > _MAX_LAYOUTS:
        _names.clear()
    addresses = memoryview(entries).cast("Q")
    names = _names[entries, order] = tuple([object_at(addresses[2 * index]) for index in order])
    return names


def _find_keys_offset() -> int:
    """Where a class points to the names that its instances share, which is after its qualified name."""
    if not (3, 11) <= _VERSION <= (3, 13) or not HAS_MEMORY or object.__basicsize__ != 16:
        return 0
    _Sample.__qualname__ = name = "sample"
    found = [at + 8 for at in range(0, type.__basicsize__, 8) if word_at(id(_Sample) + at) == id(name)]
    sample: Any = _Sample()
    sample.a, sample.b, sample.c = 1, 2, 3
    del sample.a, sample.b
    sample.a = 4
    seen = _read(sample, found[0]) if len(found) == 1 else None
    return found[0] if seen and seen[:2] == (("c", "a"), (3, 4)) else 0


_KEYS_OFFSET = _find_keys_offset()


def read(instance: Any) -> Attributes | None:
    """What its `__dict__` would hold, or None if that is the way to read it."""
    return _read(instance, _KEYS_OFFSET) if _KEYS_OFFSET else None
