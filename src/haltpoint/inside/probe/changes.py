"""Tells whether a value has changed, by identity, since `==` would run the program's code."""

from __future__ import annotations

import sys
from collections import deque
from itertools import compress, islice, starmap
from operator import is_not
from typing import Any

from .. import bulk
from ..frames import is_definition
from ..guarded import attributes
from .captured import SCALARS

_MAX_PARTS, _MAX_NESTED = 40, 8
_MAX_ITEMS = {3: 10_000, 2: 500}
"""By the depth that is left, how many of a container's items are compared, without looking into them."""
_CONTAINERS: tuple[Any, ...] = (list, dict, set, deque, tuple)
_VALUE_TYPES = {"_datetime": ("date", "time", "datetime", "timedelta"), "_decimal": ("Decimal",)}
"""Written in C and immutable: arithmetic makes a new object even when the value stays."""


def fingerprint(value: Any, depth: int = 3) -> list[Any]:
    """The objects that a value is made of, to a limited depth and breadth. Compare two with `is_same`."""
    kind = type(value)
    if kind in SCALARS or not depth:
        return [value]
    base = next((cls for cls in _CONTAINERS if issubclass(kind, cls)), None)
    if base is None and _is_value_type(kind):
        return [kind, *value.__reduce__()[1]]
    if base is None and (digest := bulk.digest(value)) is not None:
        return [id(value), digest]  # numpy refuses to resize an array that something else refers to.
    count = _MAX_ITEMS.get(depth, _MAX_PARTS)
    try:
        if base is dict:
            size, parts = dict.__len__(value), list(islice(dict.values(value), count))
        elif base:
            size, parts = base.__len__(value), list(islice(base.__iter__(value), count))
            parts += [base.__getitem__(value, -1)] if size > count and base is not set else []
        else:
            parts = [] if is_definition(value) else [each for _, each in attributes(value, _MAX_PARTS)]
            size = len(parts)
    except RuntimeError:  # Another thread changed it meanwhile.
        return [value, object()]
    if SCALARS.issuperset(map(type, parts)):
        return [value, size, *parts]
    # Holding an object would put off its finalizer, so the many are known by their ids.
    found = [value, size, *parts[:_MAX_PARTS]]
    found += [part if type(part) in SCALARS else id(part) for part in parts[_MAX_PARTS:]]
    for part in islice((part for part in parts if type(part) not in SCALARS), _MAX_NESTED):
        found += fingerprint(part, depth - 1)
    return found


def _is_value_type(kind: type) -> bool:
    loaded = ((sys.modules.get(module), names) for module, names in _VALUE_TYPES.items())
    return any(kind is getattr(module, name, None) for module, names in loaded if module for name in names)


def is_same(before: list[Any], after: list[Any]) -> bool:
    if len(before) != len(after):
        return False
    return all(starmap(is_same_value, compress(zip(before, after), map(is_not, before, after))))


def is_same_value(before: Any, after: Any) -> bool:
    return before is after or (type(before) is type(after) and type(before) in SCALARS and before == after)
