"""Where CPython keeps an object's contents, so that comparing memory tells whether they have changed.

Each function adds live views to `live`, and a copy of each to `seen`. `seen == live` then runs natively, in
order, up to the first difference, and without another thread's turn. So a view of memory that can be freed
is safe after the view of the pointer to it. A layout is checked at import, and not used if that fails.
"""

from __future__ import annotations

import sys
from _struct import Struct
from collections import deque
from itertools import compress
from operator import eq
from typing import Any

from ..interpreter import HAS_MEMORY, memory_at, word_at

_TYPE, _SIZE, _VERSION, _MANAGED_DICT = 8, 16, 24, -24
_TUPLE_ITEMS = tuple.__basicsize__
_MAX_SET_SLOTS, _DEQUE_BLOCK = 1024, 64
_size_and_items, _four_words = Struct("nP").unpack, Struct("4Q").unpack
_deque_header = Struct("nPPnn").unpack
_keys_header = Struct("xBB13xn").unpack
_size_of, _dict_offset, _weak_offset = (
    vars(type)[name].__get__ for name in ("__basicsize__", "__dictoffset__", "__weakrefoffset__")
)


def _add(address: int, size: int, live: list[Any], seen: list[bytearray]) -> None:
    view = memory_at(address, size)
    live.append(view)
    seen.append(bytearray(view))  # Unlike bytes, it compares itself with a view by `memcmp`.


def _add_pointed(address: int, size: int, live: list[Any], seen: list[bytearray]) -> bool:
    """Memory that is valid while all the earlier views are unchanged. False if one has just changed."""
    view = memory_at(address, size)
    # One native call compares and copies, so that no thread can free it in between.
    copy = next(map(memoryview.tobytes, compress((view,), map(eq, (seen,), (live,)))), None)
    if copy is not None:
        live.append(view)
        seen.append(bytearray(copy))
    return copy is not None


def add_type(value: Any, live: list[Any], seen: list[bytearray]) -> None:
    _add(id(value) + _TYPE, 8, live, seen)


def add_length(value: Any, live: list[Any], seen: list[bytearray]) -> None:
    """Of a list, a tuple, a deque or a dict."""
    _add(id(value) + _SIZE, 8, live, seen)


def add_fields(value: Any, live: list[Any], seen: list[bytearray]) -> None:
    """Its type and all that follows, such as its slots."""
    _add(id(value) + _TYPE, _size_of(type(value)) - _TYPE, live, seen)


def add_weak_references(value: Any, live: list[Any], seen: list[bytearray]) -> None:
    if offset := _weak_offset(type(value)):
        _add(id(value) + offset, 8, live, seen)


def add_tuple(value: Any, live: list[Any], seen: list[bytearray]) -> None:
    add_length(value, live, seen)
    _add(id(value) + _TUPLE_ITEMS, 8 * tuple.__len__(value), live, seen)


def add_list(value: list[Any], live: list[Any], seen: list[bytearray]) -> tuple[Any, ...]:
    """Returns the items. The copy is of that tuple's memory, which no other thread can free."""
    _add(id(value) + _SIZE, 16, live, seen)
    size, address = _size_and_items(seen[-1])
    items = (*value,)  # `tuple` can start a collection, and then read items that a finalizer has freed.
    if size or items:
        live.append(memory_at(address, 8 * size) if size else b"")
        seen.append(bytearray(memory_at(id(items) + _TUPLE_ITEMS, 8 * len(items))))
    return items


def add_deque(value: deque[Any], live: list[Any], seen: list[bytearray]) -> bool:
    """False if it has just changed, or lies in more than two blocks. Each begins with a link."""
    _add(id(value) + _SIZE, 40, live, seen)
    size, left, right, first, last = _deque_header(seen[-1])
    if left == right:
        return not size or _add_pointed(left + 8 + 8 * first, 8 * size, live, seen)
    return (
        size == _DEQUE_BLOCK - first + last + 1
        and _add_pointed(left + 8 + 8 * first, 8 * (_DEQUE_BLOCK - first), live, seen)
        and _add_pointed(right + 8, 8 * (last + 1), live, seen)
    )


def add_set(value: set[Any], live: list[Any], seen: list[bytearray]) -> bool:
    """False if its table is too large, or has just changed."""
    _add(id(value) + _SIZE, 32, live, seen)
    _, used, mask, table = _four_words(seen[-1])
    return not used or (mask < _MAX_SET_SLOTS and _add_pointed(table, 16 * (mask + 1), live, seen))


def add_dict(value: dict[Any, Any], live: list[Any], seen: list[bytearray]) -> bool:
    """False if it has just changed, or has no version and keeps its values apart, as an instance's does."""
    if HAS_VERSIONS:
        _add(id(value) + _VERSION, 8, live, seen)
        return True
    _add(id(value) + _SIZE, 32, live, seen)
    used, _, keys, values = _four_words(seen[-1])
    if not used:
        return True
    if values or not _add_pointed(keys + 8, 24, live, seen):
        return False
    index_bits, kind, count = _keys_header(seen[-1])
    return _add_pointed(keys + 32 + (1 << index_bits), count * (16 if kind else 24), live, seen)


def add_dict_pointer(value: Any, held: dict[str, Any], live: list[Any], seen: list[bytearray]) -> bool:
    """The place where an instance points to its `__dict__`. False if that is not found."""
    offset = _dict_offset(type(value))
    if offset < 0 and sys.version_info >= (3, 11):
        offset = _MANAGED_DICT
    elif offset <= 0:
        return False
    if word_at(id(value) + offset) != id(held):
        return False
    _add(id(value) + offset, 8, live, seen)
    return True


def version_of(value: Any) -> Any:
    """A live view of a plain dict's version, which is valid while the dict is held; or None."""
    return memory_at(id(value) + _VERSION, 8) if HAS_VERSIONS and type(value) is dict else None


def _has_versions() -> bool:
    sample = {"a": 1}
    version = memory_at(id(sample) + _VERSION, 8)
    before = version.tobytes()
    is_steady = sample["a"] == 1 and version == before
    sample["a"] = 2
    return bool(is_steady and version != before)


def _sees(add: Any, sample: Any, change: Any) -> bool:
    live: list[Any] = []
    seen: list[bytearray] = []
    if word_at(id(sample) + _SIZE) != len(sample) or not add(sample, live, seen) or seen != live:
        return False
    change(sample)
    return seen != live


def _sees_changes() -> bool:
    return (
        _sees(add_list, [1, 2, 3], list.reverse)
        and _sees(add_deque, deque([1, 2, 3]), lambda sample: sample.__setitem__(2, 4))
        and _sees(add_set, {1, 2, 3}, set.pop)
        and _sees(add_dict, {"a": 1, "b": 2}, lambda sample: sample.update(b=3))
        and _sees(add_dict, {1: 1, 2: 2}, lambda sample: sample.update({2: 3}))
    )


_CAN_READ = HAS_MEMORY and object.__basicsize__ == 16 and sys.version_info < (3, 15)
HAS_VERSIONS = _CAN_READ and sys.version_info < (3, 13) and _has_versions()
IS_KNOWN = _CAN_READ and (HAS_VERSIONS or sys.version_info >= (3, 13)) and _sees_changes()
"""Every function here but `version_of` needs it."""
