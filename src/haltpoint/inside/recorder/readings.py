"""How objects are read, and compared with what they were."""

from __future__ import annotations

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable
from itertools import chain, starmap
from operator import is_
from typing import Any

from .. import inline
from ..guarded import LITERALS, lookup
from . import layouts
from .layouts import IS_KNOWN
from .objects import MAX_ITEMS
from .summaries import KEYS, summaries

_LITERALS = frozenset(LITERALS)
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
        self.has_unset_slot = False
        for each in merged:
            self.sized += each.sized
            self.sizes += each.sizes
            self.iterated += each.iterated
            self.parts += each.parts
            self.attributes += each.attributes
            self.contents += each.contents
            self.summed += each.summed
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
        return self._read_container(value, kind)

    def _checks(self) -> Checks:
        if self.checks is None:
            self.checks = Checks()
        return self.checks

    def _read_container(self, value: Any, kind: str) -> tuple[Any, Any]:
        if IS_KNOWN and (read := self._read_in_memory(value)):
            return read
        checks = self._checks()
        checks.sized.append(value)
        checks.sizes.append(len(value))
        if len(value) > MAX_ITEMS:
            return None, len(value)
        if type(value) is OrderedDict and not _LITERALS.issuperset(map(type, dict.keys(value))):
            return None, len(value)  # Walking it would hash its keys.
        views = (value.keys(), value.values()) if kind == "dict" else (value,)
        taken = list(map(tuple, views))
        checks.iterated += views
        checks.parts += chain.from_iterable(taken)
        return taken[0] if kind == "dict" else (), taken[-1]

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
            return ((), tuple(value)) if add(value, live, seen) else None
        if not layouts.add_dict(value, live, seen):
            return None
        keys, values = map(tuple, (value, value.values()))  # No thread has a turn in between.
        return keys, values

    def _read_object(self, value: Any, fields: tuple[str, ...]) -> tuple[Any, Any]:
        keys: tuple[Any, ...] = ()
        values: tuple[Any, ...] = ()
        if IS_KNOWN and fields and fields[0] != "__dict__":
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
        if field == "__dict__":
            return layouts.add_dict_pointer(value, content, self.live, self.seen)
        # A class may define an exception's `args` as it likes.
        return field != "args" or lookup(type(value), field)[0] is BaseException
