"""Copies of values as they were at one moment. Most are turned into text only if they are shown."""

from __future__ import annotations

from collections import deque
from itertools import islice
from typing import Any, NamedTuple

from .. import bulk
from ..guarded import LITERALS, Classes, type_name
from ..preview import preview

LIMIT = 80
ASKED_LIMIT = 400
"""For a value that the caller asked for by name."""
SCALARS = Classes(*LITERALS, complex)
SEQUENCES = Classes(list, tuple, set, frozenset, deque)
_SIZED = Classes(*SEQUENCES, dict, str, bytes)
_MAX_FLAT_ITEMS = 16
_HEAD, _TAIL = 4, 3  # items kept from each end of a longer list
_SHORT_TEXT = 200


class Shown(NamedTuple):
    """A value known by its type's name, its text and its size, if it has one."""

    kind: str
    text: str
    size: int | None = None


class Flat(tuple):  # type: ignore[type-arg]
    """A container of scalars: its type, its items (or those at its ends) and its size.

    One is made at each hit, and a NamedTuple takes longer to make.
    """

    __slots__ = ()


def capture_cheaply(value: Any, max_items: int = _MAX_FLAT_ITEMS) -> object:
    """A scalar itself, or a `Flat`. `NotImplemented` if the value would need a preview."""
    kind = type(value)
    if kind is int or kind is float:
        return value
    if kind in SCALARS:
        return NotImplemented if (kind is str or kind is bytes) and len(value) > _SHORT_TEXT else value
    if kind is dict and len(value) <= max_items:
        if SCALARS.issuperset(map(type, value.values())) and SCALARS.issuperset(map(type, value)):
            return Flat((dict, tuple(value.items()), len(value)))
    elif kind in SEQUENCES and len(value) <= max_items:
        if SCALARS.issuperset(map(type, value)):
            return Flat((kind, tuple(value), len(value)))
    elif kind is list or kind is tuple:
        ends = (*value[:_HEAD], *value[-_TAIL:])
        if SCALARS.issuperset(map(type, ends)):
            return Flat((kind, ends, len(value)))
    return NotImplemented


def flat_items(limit: int) -> int:
    """How many items a container may have to be copied whole, for a text of `limit` characters."""
    return max(_MAX_FLAT_ITEMS, limit // 4)


def capture(value: Any, name: str = "", limit: int = LIMIT) -> object:
    """A scalar, a `Flat` or a `Shown`, which later changes to the value do not affect."""
    captured = capture_cheaply(value, flat_items(limit))
    if captured is not NotImplemented:
        return captured
    kind = type(value)
    size = len(value) if kind in _SIZED else None
    text = preview(value, bulk.room(value, limit), name)
    if kind is list and size and size > 1 and text.endswith("…]"):  # A list grows at its end.
        text = f"{preview(value, limit // 2, name)[:-1]}, {preview(value[-1], limit // 2, name)}]"
    elif kind is dict and size and size > 1 and text.endswith("…}"):
        last = preview(dict(islice(reversed(value.items()), 1)), limit // 2, name)
        text = f"{preview(value, limit // 2, name)[:-1]}, {last.partition('{')[2]}"
    return Shown(type_name(kind), text, size)


def kind_of(captured: Any) -> str:
    if type(captured) is Shown:
        return captured.kind
    return type_name(captured[0] if type(captured) is Flat else type(captured))


def size_of(captured: Any) -> int | None:
    return captured[2] if type(captured) in (Shown, Flat) else None


def text_of(captured: Any, name: str = "", limit: int = LIMIT) -> str:
    if type(captured) is Shown:
        return captured.text
    if type(captured) is not Flat:
        return preview(captured, limit, name)
    kind, items, size = captured
    if len(items) == size:
        text = preview(kind(items), limit, name)
        if size <= _MAX_FLAT_ITEMS or kind not in (list, tuple) or not text.endswith(("…]", "…)")):
            return text
        return f"{text[:-1]}, {preview(items[-1], limit // 4, name)}{text[-1]}"
    texts = [preview(item, limit // 4, name) for item in items]
    return f"{kind.__name__}[{size}] [{', '.join([*texts[:_HEAD], '…', *texts[_HEAD:]])}]"
