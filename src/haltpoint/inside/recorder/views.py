"""How objects are read, and compared with what they were."""

from __future__ import annotations

from _weakref import getweakrefcount
from collections import OrderedDict, defaultdict
from itertools import chain, repeat, starmap
from operator import is_
from typing import Any

from .. import inline
from ..guarded import LITERALS, lookup
from .objects import MAX_ITEMS, Entry, is_fragile, is_inert, is_of_library, is_watchable, kind_of
from .summaries import KEYS, summaries
from .versions import version_of

_LITERALS = frozenset(LITERALS)
_FEW_ITEMS = 2
_attribute = object.__getattribute__


class Checks:
    """What some objects held, laid out so that checking them all takes a few native calls."""

    def __init__(self) -> None:
        self.sized: list[Any] = []
        self.iterated: list[Any] = []
        self.attributes: list[tuple[Any, str]] = []
        self.sizes: list[int] = []
        self.parts: list[Any] = []
        self.contents: list[Any] = []
        self.instances: list[Any] = []
        self.memory: list[Any] = []
        self.memory_contents: list[bytes] = []
        self.summed: list[tuple[Any, str, object]] = []
        self.has_unset_slot = False

    def is_unchanged(self) -> bool:
        try:
            return (
                list(map(len, self.sized)) == self.sizes
                and all(map(is_, chain.from_iterable(self.iterated), self.parts))
                and (
                    not self.attributes or all(map(is_, starmap(_attribute, self.attributes), self.contents))
                )
                and self.memory == self.memory_contents
                and not self.has_unset_slot
                and not (self.summed and any(summaries.of(*each[:2]) is not each[2] for each in self.summed))
                and not (self.instances and any(map(getweakrefcount, self.instances)))
            )
        except (AttributeError, RuntimeError):
            return False


class Reading(Checks):
    """One object's contents. Every view that reaches the object uses them, until it changes."""

    def __init__(self, value: Any, name: str) -> None:
        super().__init__()
        self.name, self.type, self.is_instance = name, type(value), False
        self.keys, self.values = self._read(value, name)
        self.children: list[tuple[Any, str]] = []
        self.others: list[Any] = []
        """The parts that are neither literals nor watchable."""
        self.objects: list[Any] = []
        self.weak_counts: list[int] = []
        self.has_fragile_part = False
        self._is_inert: bool | None = None
        if self.keys is not None and not _LITERALS.issuperset(map(type, self.keys + self.values)):
            self._sort_parts()

    def _sort_parts(self) -> None:
        names = [key if type(key) is str else "" for key in self.keys] or [self.name] * len(self.values)
        for each, label in chain(zip(self.values, names), zip(self.keys, repeat(""))):
            if type(each) not in _LITERALS:
                self.objects.append(each)
                if is_watchable(each):
                    self.children.append((each, label))
                else:
                    self.others.append(each)
        self.weak_counts = list(map(getweakrefcount, self.objects))
        self.has_fragile_part = any(map(is_fragile, self.objects))

    def is_current(self, value: Any, name: str) -> bool:
        return (
            (name == self.name or not (self.summed or (self.children and not self.keys)))
            and type(value) is self.type
            and self.is_unchanged()
            and (not self.objects or list(map(getweakrefcount, self.objects)) == self.weak_counts)
        )

    def is_inert(self) -> bool:
        """Whether all that it holds is in sight and harmless to hold, leaving its children aside."""
        if self._is_inert is None:
            is_whole = self.keys is not None and not self.summed and self.type is not defaultdict
            self._is_inert = is_whole and not self.has_fragile_part and all(map(is_inert, self.others))
        return self._is_inert

    def _read(self, value: Any, name: str = "") -> tuple[Any, Any]:
        """An object's keys and values, for `is_unchanged` too; or None and their number, if too many."""
        cls, (kind, fields) = type(value), kind_of(value)
        if kind == "object":
            self.is_instance = True
            return self._read_object(value, fields)
        if kind == "summary":
            self.summed.append((value, name, summary := summaries.of(value, name)))
            return KEYS, summary
        if kind == "namedtuple":
            return tuple(lookup(cls, "_fields")[1]), tuple(tuple.__iter__(value))
        if kind not in ("tuple", "frozenset"):
            self.sized.append(value)
            self.sizes.append(len(value))
        if len(value) > MAX_ITEMS:
            return None, len(value)
        if kind in ("tuple", "frozenset"):
            return (), tuple(value)
        if cls is OrderedDict and not _LITERALS.issuperset(map(type, dict.keys(value))):
            return None, len(value)  # Walking it would hash its keys.
        views = (value.keys(), value.values()) if kind == "dict" else (value,)
        if len(value) > _FEW_ITEMS and (version := version_of(value)) is not None:
            self.memory.append(version)
            self.memory_contents.append(version.tobytes())  # first, as another thread may change the dict
            return tuple(value), tuple(value.values())
        taken = [tuple(view) for view in views]
        self.iterated += views
        self.parts += chain.from_iterable(taken)
        return taken[0] if kind == "dict" else (), taken[-1]

    def _read_object(self, value: Any, fields: tuple[str, ...]) -> tuple[Any, Any]:
        keys: tuple[Any, ...] = ()
        values: tuple[Any, ...] = ()
        for field in fields:
            if field == "__dict__" and (held := inline.read(value)):
                self.memory += held.memory
                self.memory_contents += held.contents
                keys, values = keys + held.names, values + held.values
                continue
            try:
                content = _attribute(value, field)
            except AttributeError:  # a slot that has yet to be set
                self.has_unset_slot = True
                continue
            self.attributes.append((value, field))
            self.contents.append(content)
            if field == "__dict__" and type(content) is not dict:
                return None, 0
            more = self._read(content) if field == "__dict__" else ((field,), (content,))
            if more[0] is None:
                return more
            keys, values = keys + more[0], values + more[1]
        return keys, values


class View:
    """The objects under one root."""

    def __init__(self, root: Any, name: str) -> None:
        self.root, self.name = root, name
        self.users, self.read_at = 0, -1
        self.is_fragile = self.has_fragile_part = False
        self.entries: dict[int, Entry] = {}
        self.checks = Checks()

    def add(self, value: Any, reading: Reading) -> None:
        checks = self.checks
        if reading.sized:
            checks.sized += reading.sized
            checks.sizes += reading.sizes
            checks.iterated += reading.iterated
            checks.parts += reading.parts
        if reading.is_instance:
            checks.attributes += reading.attributes
            checks.contents += reading.contents
            checks.has_unset_slot |= reading.has_unset_slot
            if (value is self.root or not is_of_library(value)) and not getweakrefcount(value):
                checks.instances.append(value)
        checks.memory += reading.memory
        checks.memory_contents += reading.memory_contents
        checks.summed += reading.summed
        self.has_fragile_part |= reading.has_fragile_part
