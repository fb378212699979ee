"""Tells whether a value has changed, by identity, since `==` would run the program's code."""

from __future__ import annotations

from collections import deque
from itertools import islice
from operator import is_
from typing import Any

from ..frames import is_definition
from ..guarded import attributes
from .captured import SCALARS

_MAX_PARTS, _MAX_NESTED = 40, 8
_CONTAINERS: tuple[Any, ...] = (list, dict, set, deque, tuple, bytearray)


def fingerprint(value: Any, depth: int = 3) -> list[Any]:
    """The objects that a value is made of, to a limited depth and breadth. Compare two with `is_same`."""
    kind = type(value)
    if kind in SCALARS or not depth:
        return [value]
    base = kind if kind in _CONTAINERS else next((cls for cls in _CONTAINERS if issubclass(kind, cls)), None)
    try:
        if base is dict:
            size, parts = dict.__len__(value), list(islice(dict.values(value), _MAX_PARTS))
        elif base:
            size, parts = base.__len__(value), list(islice(base.__iter__(value), _MAX_PARTS))
            parts += [base.__getitem__(value, -1)] if size > _MAX_PARTS and base is not set else []
        else:
            parts = [] if is_definition(value) else [each for _, each in attributes(value, _MAX_PARTS)]
            size = len(parts)
    except RuntimeError:  # Another thread changed it meanwhile.
        return [value, object()]
    found = [value, size, *parts]
    if not SCALARS.issuperset(map(type, parts)):
        for part in islice((part for part in parts if type(part) not in SCALARS), _MAX_NESTED):
            found += fingerprint(part, depth - 1)
    return found


def is_same(before: list[Any], after: list[Any]) -> bool:
    if len(before) != len(after):
        return False
    return all(map(is_, before, after)) or all(map(is_same_value, before, after))


def is_same_value(before: Any, after: Any) -> bool:
    return before is after or (type(before) is type(after) and type(before) in SCALARS and before == after)
