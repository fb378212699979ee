"""Watches the objects that variables lead to, and records each change, whoever makes it.

Every watched object is checked at every moment, by identity. What lies past the limits is not watched, and
the recording says so. Watching holds an object, so one that is *fragile* is let go while each line runs.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping
from itertools import chain
from sys import getrefcount
from typing import Any

from ..guarded import LITERALS
from .objects import MAX_DEPTH, MAX_OBJECTS, Entry, View, instance_dict, is_fragile, is_watchable

_LITERALS = frozenset(LITERALS)
_RECENT_GLOBALS, _MAX_PINS, _MOMENTS_PER_SWEEP = 8, 256, 256


class Heap:
    """All the watched objects. Adds a line to `records` for each change."""

    def __init__(self, records: list[str]) -> None:
        self._records = records
        self._views: dict[int, View] = {}
        self._entries: dict[int, Entry] = {}
        self._recent_globals: dict[int, tuple[View, Mapping[str, Any], str]] = {}
        self._resting: dict[int, str] = {}
        """The last record of each object that was let go for one line."""
        self._pins: dict[int, Any] = {}
        """Plain data that is no longer watched, or an instance's dict of it. While held, it keeps its id."""
        self._handed_back: set[int] = set()
        self._moments = 0
        self.has_fragile = False

    def watch(self, root: Any, name: str, namespace: Mapping[str, Any] | None = None) -> View:
        """Begins one use of an object's view. `namespace` is that of a global."""
        view = self._views.get(id(root))
        if view is None:
            view = self._views[id(root)] = View(root, name)
            self._read(view)
        view.users += 1
        recent = self._recent_globals
        if namespace is not None and id(root) not in recent:  # The next call is likely to want it again.
            recent[id(root)] = (view, namespace, name.removeprefix("g:"))
            view.users += 1
            if len(recent) > _RECENT_GLOBALS:
                self.release(recent.pop(next(iter(recent)))[0])
        return view

    def release(self, view: View, is_resting: bool = False) -> None:
        """Ends one use of a view. One that `is_resting` is expected back by the next moment."""
        view.users -= 1
        if not view.users:
            del self._views[id(view.root)]
            self._drop(view.entries, is_resting)

    def hand_back(self, ids: Iterable[int]) -> None:
        """Notes objects that outlived their watching, so that they are known again at the next moment."""
        self._handed_back.update(ids)

    def check(self) -> None:
        """Records what has changed since the last moment."""
        for view, namespace, name in self._recent_globals.values():
            if namespace.get(name) is not view.root:
                self._release_globals(lambda view, namespace, name: namespace.get(name) is not view.root)
                break
        for view in self._views.values():
            if not view.is_unchanged():
                self._read(view)
        if self._resting:
            self._records += [f"#{key >> 3} null" for key in self._resting]
            self._resting.clear()
        self._handed_back.clear()
        self._moments += 1
        if self._pins and not self._moments % _MOMENTS_PER_SWEEP:
            self._sweep()

    def rest(self) -> None:
        """Lets go of the fragile objects that no frame watches."""
        self._release_globals(lambda view, namespace, name: view.is_fragile, is_resting=True)
        self._sweep()

    def close(self) -> None:
        self._release_globals(lambda view, namespace, name: True)
        self._pins.clear()

    def state(self) -> list[str]:
        return [entry.record() for entry in self._entries.values()]

    def _release_globals(self, is_due: Any, is_resting: bool = False) -> None:
        for key in [key for key, held in self._recent_globals.items() if is_due(*held)]:
            self.release(self._recent_globals.pop(key)[0], is_resting)

    def _read(self, view: View) -> None:
        earlier = view.entries
        entries: dict[int, Entry] = {}
        view.clear()
        view.has_fragile_part = False
        waiting = deque([(view.root, view.name, 1)])
        while waiting and len(entries) < MAX_OBJECTS:
            value, name, depth = waiting.popleft()
            if id(value) in entries:
                continue
            keys, values = view.read(value, name)
            entry = entries[id(value)] = self._update(value, name, keys, values)
            entry.view_count += 1
            if keys is None or _LITERALS.issuperset(map(type, keys + values)):
                continue
            view.has_fragile_part = view.has_fragile_part or any(map(is_fragile, keys + values))
            if depth < MAX_DEPTH:
                names = [key if type(key) is str else "" for key in keys] or [name] * len(values)
                named = chain(zip(values, names), ((key, "") for key in keys))
                waiting += [(each, label, depth + 1) for each, label in named if is_watchable(each)]
        view.entries = entries
        view.is_fragile = view.has_fragile_part or is_fragile(view.root, is_variable=True)
        self.has_fragile |= view.is_fragile
        self._drop(earlier)

    def _update(self, value: Any, name: str, keys: Any, values: Any) -> Entry:
        key, records = id(value), self._records
        entry = self._entries.get(key)
        if entry is not None:
            entry.update(keys, values, records)
            return entry
        entry = self._entries[key] = Entry(value, name)
        entry.update(keys, values, records)
        pin = self._pins.pop(key, None)
        if self._resting.pop(key, None) == records[-1]:
            records.pop()
        elif key in self._handed_back or (pin is not None and (pin is value or pin is instance_dict(value))):
            records.append(f"~{key >> 3}")
        return entry

    def _drop(self, entries: dict[int, Entry], is_resting: bool = False) -> None:
        for key, entry in reversed(entries.items()):  # An object's parts come first, for `_pin`.
            entry.view_count -= 1
            if entry.view_count:
                continue
            del self._entries[key]
            if is_resting:
                self._resting[key] = entry.record()
            else:
                self._records.append(f"#{key >> 3} null")
                self._pin(key, entry)

    def _pin(self, key: int, entry: Entry) -> None:
        """Holds an object, if that cannot show: it has no finalizer or weak reference, nor has any part."""
        value = entry.value
        if entry.keys is None or not self._are_plain(entry.keys + entry.values):
            return
        pin = value if type(value) in (dict, list, tuple) else instance_dict(value)
        if pin is None:
            return
        self._pins[key] = pin
        if len(self._pins) > 2 * _MAX_PINS:
            self._sweep()
            for oldest in list(self._pins)[:-_MAX_PINS]:
                del self._pins[oldest]

    def _are_plain(self, parts: Iterable[Any]) -> bool:
        return _LITERALS.issuperset(map(type, parts)) or all(
            type(each) in _LITERALS or self._pins.get(id(each)) is each for each in parts
        )

    def _sweep(self) -> None:
        """Drops the pins of what the program has dropped, each container before its parts."""
        pins = self._pins
        for key in reversed(list(pins)):
            if getrefcount(pins[key]) <= 2:
                del pins[key]
