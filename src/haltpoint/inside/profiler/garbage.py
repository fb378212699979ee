"""Finds what only awaits the cycle collector, without collecting it or running its finalizers."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Callable
from itertools import compress
from operator import ne
from sys import getrefcount

_MAX_OBJECTS, _MAX_REFERENCES, _BATCH = 400_000, 2_000_000, 2_000


def find(is_late: Callable[[], bool]) -> list[object]:
    """The collector's own test, on the youngest objects. It may miss garbage, but all it finds is garbage."""
    objects = gc.get_objects(0)[-_MAX_OBJECTS:]
    for generation in (1, 2):
        if (room := _MAX_OBJECTS - len(objects)) > 0:
            objects += gc.get_objects(generation)[-room:]
    objects = [each for each in objects if each is not objects]
    inner: Counter[int] = Counter()
    seen = 0
    for start in range(0, len(objects), _BATCH):
        if is_late():
            return []
        referents = gc.get_referents(*objects[start : start + _BATCH])
        if seen + len(referents) < _MAX_REFERENCES:  # What is skipped counts as held from outside.
            seen += len(referents)
            inner.update(map(id, filter(gc.is_tracked, referents)))
        del referents
    level = _held_from_outside(objects, inner)
    left = dict(zip(map(id, objects), objects))
    while level:
        if is_late():
            return []
        reached = left.keys() & map(id, level)
        level = list(filter(gc.is_tracked, gc.get_referents(*map(left.pop, reached))))
    found = list(left.values())
    return found + _leaves(found)


def _held_from_outside(objects: list[object], inner: Counter[int]) -> list[object]:
    (ours,) = map(getrefcount, [object()])
    outer = [count - ours for count in map(getrefcount, objects)]
    return list(compress(objects, map(ne, outer, map(inner.get, map(id, objects)))))


def _leaves(garbage: list[object]) -> list[object]:
    """The untracked objects, such as texts, that nothing else refers to."""
    found: list[object] = []
    for _ in range(3):
        leaves = [each for each in gc.get_referents(*garbage) if not gc.is_tracked(each)]
        inner = Counter(map(id, leaves))
        leaves = list(dict(zip(map(id, leaves), leaves)).values())
        held = set(map(id, _held_from_outside(leaves, inner)))
        garbage = [each for each in leaves if id(each) not in held]
        found += garbage
    return found
