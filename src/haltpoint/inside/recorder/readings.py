"""How objects are read, and compared with what they were."""

from __future__ import annotations

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable
from itertools import chain, starmap
from operator import is_
from typing import Any

from .. import inline
from ..guarded import LITERAL_IDS, lookup
from . import layouts
from .layouts import IS_KNOWN
from .objects import MAX_ITEMS
from .summaries import KEYS, summaries

_TRIES = 8
_attribute = object.__getattribute__


class Checks:
    """What some objects held, where their memory cannot tell. Checking them all takes a few native calls."""

    def __init__(self, merged: Iterable[Checks] = ()) -> None:
        self.sized: list[Any] = []
        self.iterated: list[Any] = []
        self.attributes: list[tuple[Any, str]] = []
        self.sizes: list[int] = []
        self.parts: list[Any] = []
        self.contents: list[Any] = []
        self.summed: list[tuple[Any, str, object]] = []
        self.classes: list[tuple[Any, type]] = []
        self.has_unset_slot = False
        for each in merged:
            self.sized += each.sized
            self.sizes += each.sizes
            self.iterated += each.iterated
            self.parts += each.parts
            self.attributes += each.attributes
            self.contents += each.contents
            self.summed += each.summed
            self.classes += each.classes
            self.has_unset_slot |= each.has_unset_slot

    def is_unchanged(self) -> bool:
        try:
            return (
                list(map(len, self.sized)) == self.sizes
                and (not self.parts or all(map(is_, chain.from_iterable(self.iterated), self.parts)))
                and (
                    not self.attributes or all(map(is_, starmap(_attribute, self.attributes), self.contents))
                )
                and not self.has_unset_slot
                and not (self.classes and any(type(each) is not cls for each, cls in self.classes))
                and not (self.summed and any(summaries.of(*each[:2]) is not each[2] for each in self.summed))
            )
        except (AttributeError, RuntimeError):
            return False


class Reading:
    """One object's contents. They are current while `seen == live`, and any `checks` pass."""

    __slots__ = ("checks", "live", "seen")

    def read(self, value: Any, name: str, kind: str, fields: tuple[str, ...]) -> tuple[Any, Any]:
        """An object's keys and values; or None and their number, if too many."""
        self.live: list[Any] = []
        self.seen: list[bytearray] = []
        self.checks: Checks | None = None
        if kind == "object":
            return self._read_object(value, fields)
        if kind == "tuple" or kind == "frozenset":
            return ((), tuple(value)) if len(value) <= MAX_ITEMS else (None, len(value))
        if kind == "summary":
            self._checks().summed.append((value, name, summary := summaries.of(value, name)))
            return KEYS, summary
        if kind == "namedtuple":
            return tuple(lookup(type(value), "_fields")[1]), tuple(tuple.__iter__(value))
        if kind == "fixed" or kind == "opaque":  # Its `__class__` was assigned.
            return None, 0
        return self._read_container(value, kind)

    def distrust(self) -> None:
        """Makes it count as changed."""
        self.live, self.seen = [None], [bytearray()]

    def _checks(self) -> Checks:
        if self.checks is None:
            self.checks = Checks()
        return self.checks

    def _read_container(self, value: Any, kind: str) -> tuple[Any, Any]:
        """Another thread, or a finalizer that one of our allocations sets off, may change it meanwhile."""
        read = (IS_KNOWN and self._read_in_memory(value)) or self._read_by_walking(value, kind)
        return (None, len(read[1])) if read[0] is not None and len(read[1]) > MAX_ITEMS else read

    def _read_by_walking(self, value: Any, kind: str) -> tuple[Any, Any]:
        checks = self._checks()
        checks.sized.append(value)
        checks.sizes.append(len(value))
        if len(value) > MAX_ITEMS:
            return None, len(value)
        if type(value) is OrderedDict and not LITERAL_IDS.issuperset(map(id, map(type, [*dict.keys(value)]))):
            return None, len(value)  # Walking it would hash its keys.
        keys, values = self._take(value, kind == "dict")
        if keys is not None:
            checks.sizes[-1] = len(values)
            checks.iterated += (value.keys(), value.values()) if kind == "dict" else (value,)
            checks.parts += keys + values
        return keys, values

    def _take(self, value: Any, is_dict: bool) -> tuple[Any, Any]:
        """Its keys and values at one instant. Once an iterator is made, walking it runs nothing else."""
        for _ in range(_TRIES):
            try:
                if not is_dict:
                    return (), (*value,)
                both = (*chain(iter(value), iter(value.values())),)
            except RuntimeError:
                continue
            return both[: len(both) >> 1], both[len(both) >> 1 :]
        self.distrust()
        return None, len(value)

    def _read_in_memory(self, value: Any) -> tuple[Any, Any] | None:
        """Memory is copied first, as another thread may change the object."""
        cls, live, seen = type(value), self.live, self.seen
        if not (cls is list or cls is dict or cls is set or cls is deque or cls is defaultdict):
            return None
        if len(value) > MAX_ITEMS:
            if cls is set:
                return None
            layouts.add_length(value, live, seen)
            return None, len(value)
        if cls is list:
            return (), layouts.add_list(value, live, seen)
        if cls is set or cls is deque:
            add = layouts.add_set if cls is set else layouts.add_deque
            return self._take(value, is_dict=False) if add(value, live, seen) else None
        return self._take(value, is_dict=True) if layouts.add_dict(value, live, seen) else None

    def _read_object(self, value: Any, fields: tuple[str, ...]) -> tuple[Any, Any]:
        keys: tuple[Any, ...] = ()
        values: tuple[Any, ...] = ()
        if not IS_KNOWN:
            self._checks().classes.append((value, type(value)))
        elif fields and fields[0] != "__dict__":
            layouts.add_fields(value, self.live, self.seen)
        for field in fields:
            if field == "__dict__" and (held := inline.read(value)):
                self.live += held.memory
                self.seen += held.contents
                keys, values = keys + held.names, values + held.values
                continue
            try:
                content = _attribute(value, field)
            except AttributeError:  # a slot that has yet to be set
                if not IS_KNOWN:
                    self._checks().has_unset_slot = True
                continue
            if not self._is_in_memory(value, field, content):
                self._checks().attributes.append((value, field))
                self._checks().contents.append(content)
            if field == "__dict__" and type(content) is not dict:
                return None, 0
            more = self._read_container(content, "dict") if field == "__dict__" else ((field,), (content,))
            if more[0] is None:
                return more
            keys, values = keys + more[0], values + more[1]
        return keys, values

    def _is_in_memory(self, value: Any, field: str, content: Any) -> bool:
        if not IS_KNOWN:
            return False
        if field == "__dict__":  # An instance that has none gets one when its class is assigned.
            layouts.add_type(value, self.live, self.seen)
            return layouts.add_dict_pointer(value, content, self.live, self.seen)
        # A class may define an exception's `args` as it likes.
        return field != "args" or lookup(type(value), field)[0] is BaseException
