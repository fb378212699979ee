"""The items and attributes of a value, a page at a time, without running the program's code."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from .guarded import LITERALS, attributes
from .preview import preview

_COLLECTIONS: tuple[Any, ...] = (dict, list, tuple, deque, set, frozenset)


class Member(NamedTuple):
    name: str
    value: object
    expression: str  # empty where no expression reaches it


def _base(value: object) -> Any:
    """The built-in collection whose methods we may call, since a subclass may override them."""
    return next((base for base in _COLLECTIONS if issubclass(type(value), base)), None)


def size_of(value: object) -> int | None:
    base = _base(value)
    return None if base is None else int(base.__len__(value))


def has_members(value: object) -> bool:
    if type(value) in LITERALS or issubclass(type(value), (FunctionType, MethodType, ModuleType, type)):
        return False
    return bool(size_of(value) or attributes(value))


def members(value: object, expression: str, start: int, count: int | None, only: str) -> list[Member]:
    """A page of the items, then the attributes. `only` is `indexed` for items, `named` for attributes."""
    end = None if count is None else start + count
    size = 0 if only == "named" else size_of(value) or 0
    found = list(_items(value, expression, start, end)) if size else []
    if only != "indexed":
        named = attributes(value)[max(start - size, 0) : None if end is None else max(end - size, 0)]
        found += [Member(name, member, expression and f"{expression}.{name}") for name, member in named]
    return found


def _items(value: Any, expression: str, start: int, end: int | None) -> Iterator[Member]:
    base = _base(value)
    if base is dict:
        for key, item in list(itertools.islice(dict.items(value), start, end)):
            reachable = expression and type(key) in LITERALS
            yield Member(preview(key, 60), item, f"{expression}[{key!r}]" if reachable else "")
        return
    reachable = expression and base not in (set, frozenset)
    for index, item in enumerate(list(itertools.islice(base.__iter__(value), start, end)), start):
        yield Member(str(index), item, f"{expression}[{index}]" if reachable else "")
