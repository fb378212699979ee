"""Watches the objects that variables lead to, and records each change, whoever makes it.

Every watched object is checked at every moment, by identity. What lies past the limits is not watched, and
the recording says so. Watching holds an object, so one that is *fragile* is let go while each line runs.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping
from sys import getrefcount
from typing import Any

from ..guarded import LITERALS
from .objects import MAX_DEPTH, MAX_OBJECTS, Entry, instance_dict, is_fragile
from .views import Checks, Reading, View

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
        self._staying: dict[int, Entry] = {}
        """Their harmless parts, which are held until the next moment."""
        self._pins: dict[int, Any] = {}
        """Plain data that is no longer watched, or an instance's dict of it. While held, it keeps its id."""
        self._handed_back: set[int] = set()
        self._moments = 0
        self._begun = -1
        self.has_fragile = False

    def watch(self, root: Any, name: str, namespace: Mapping[str, Any] | None = None) -> View:
        """Begins one use of an object's view. `namespace` is that of a global."""
        view = self._views.get(id(root))
        if view is None:
            view = self._views[id(root)] = View(root, name)
            self._read(view)
            view.read_at = self._begun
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

    def begin_moment(self) -> None:
        """No line runs from here to `check`, which can thus pass over the views that begin in between."""
        self._begun = self._moments

    def check(self) -> None:
        """Records what has changed since the last moment."""
        for view, namespace, name in self._recent_globals.values():
            if namespace.get(name) is not view.root:
                self._release_globals(lambda view, namespace, name: namespace.get(name) is not view.root)
                break
        for view in self._views.values():
            if view.read_at != self._moments and not view.checks.is_unchanged():
                self._read(view)
        if self._staying:
            staying, self._staying = self._staying, {}
            self._drop(dict(reversed(staying.items())))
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
        self._drop(self._staying)
        self._staying = {}
        self._pins.clear()

    def state(self) -> list[str]:
        return [entry.record() for entry in self._entries.values()]

    def _release_globals(self, is_due: Any, is_resting: bool = False) -> None:
        for key in [key for key, held in self._recent_globals.items() if is_due(*held)]:
            self.release(self._recent_globals.pop(key)[0], is_resting)

    def _read(self, view: View) -> None:
        earlier = view.entries
        entries: dict[int, Entry] = {}
        view.checks = Checks()
        view.has_fragile_part = False
        waiting = deque([(view.root, view.name, 1)])
        while waiting and len(entries) < MAX_OBJECTS:
            value, name, depth = waiting.popleft()
            if id(value) in entries:
                continue
            entry = self._entries.get(id(value))
            if entry is None or not entry.reading.is_current(value, name):
                reading = Reading(value, name)
                entry = self._update(value, name, reading.keys, reading.values)
                entry.reading = reading
            entries[id(value)] = entry
            entry.view_count += 1
            view.add(value, entry.reading)
            if depth < MAX_DEPTH and entry.reading.children:
                waiting += [(each, label, depth + 1) for each, label in entry.reading.children]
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
            if is_resting and self._can_stay(entry):
                entry.view_count, self._staying[key] = 1, entry
                continue
            del self._entries[key]
            if is_resting:
                self._resting[key] = entry.text or entry.record()
            else:
                self._records.append(f"#{key >> 3} null")
                self._pin(key, entry)

    def _can_stay(self, entry: Entry) -> bool:
        """Whether a part of a fragile view leads to nothing fragile, and so need not be read anew."""
        reading = entry.reading
        return (
            reading.is_inert()
            and all(id(each) in self._staying for each, _ in reading.children)
            and not is_fragile(entry.value, is_variable=True)
        )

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
