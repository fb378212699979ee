"""Values kept as they were at one moment, cheaply, and put into words only if they are shown."""

from __future__ import annotations

from collections import deque
from itertools import islice
from typing import Any

from ..guarded import type_name
from ..preview import preview

LIMIT = 80
SCALARS = frozenset({int, float, bool, type(None), str, bytes, complex})
SEQUENCES = frozenset({list, tuple, set, frozenset, deque})
_SMALL = 16
_HEAD, _TAIL = 4, 3
_SHORT_TEXT = 200


class Shown(tuple):  # type: ignore[type-arg]
    """A value known by its type's name, its text and its size, if it has one."""

    __slots__ = ()

    def __new__(cls, kind: str, text: str, size: int | None = None) -> Shown:
        return tuple.__new__(cls, (kind, text, size))


class Flat(tuple):  # type: ignore[type-arg]
    """A container of scalars: its type, its items (or those at its ends) and its size."""

    __slots__ = ()


def cheaply(value: Any) -> object:
    """The value, a `Flat`, or else `NotImplemented`."""
    kind = type(value)
    if kind in SCALARS:
        return (
            value if (kind is not str and kind is not bytes) or len(value) <= _SHORT_TEXT else NotImplemented
        )
    if kind is dict and len(value) <= _SMALL:
        if SCALARS.issuperset(map(type, value.values())) and SCALARS.issuperset(map(type, value)):
            return Flat((dict, tuple(value.items()), len(value)))
    elif kind in SEQUENCES and len(value) <= _SMALL:
        if SCALARS.issuperset(map(type, value)):
            return Flat((kind, tuple(value), len(value)))
    elif kind is list or kind is tuple:
        ends = (*value[:_HEAD], *value[-_TAIL:])
        if SCALARS.issuperset(map(type, ends)):
            return Flat((kind, ends, len(value)))
    return NotImplemented


def capture(value: Any, name: str = "", limit: int = LIMIT) -> object:
    kept = cheaply(value)
    if kept is not NotImplemented:
        return kept
    kind = type(value)
    size = len(value) if kind in SEQUENCES or kind in (dict, str, bytes) else None
    text = preview(value, limit, name)
    if kind is list and size and size > 1 and text.endswith("…]"):  # A list grows at its end.
        text = f"{preview(value, limit // 2, name)[:-1]}, {preview(value[-1], limit // 2, name)}]"
    elif kind is dict and size and size > 1 and text.endswith("…}"):
        last = preview(dict(islice(reversed(value.items()), 1)), limit // 2, name)
        text = f"{preview(value, limit // 2, name)[:-1]}, {last.partition('{')[2]}"
    return Shown(type_name(kind), text, size)


def kind_of(kept: Any) -> str:
    return str(kept[0] if type(kept) is Shown else type_name(kept[0] if type(kept) is Flat else type(kept)))


def size_of(kept: Any) -> int | None:
    return kept[2] if type(kept) in (Shown, Flat) else None


def words(kept: Any, name: str = "", limit: int = LIMIT) -> str:
    if type(kept) is Shown:
        return str(kept[1])
    if type(kept) is not Flat:
        return preview(kept, limit, name)
    kind, items, size = kept
    if len(items) == size:
        return preview(kind(items), limit, name)
    texts = [preview(item, limit // 4, name) for item in items]
    return f"{kind.__name__}[{size}] [{', '.join([*texts[:_HEAD], '…', *texts[_HEAD:]])}]"
