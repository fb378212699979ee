"""Watches the objects that variables lead to, and records each change, whoever makes it.

Every watched object is checked at every moment, most of them by one native comparison of their memory. What
lies past the limits is not watched, and the recording says so. Watching holds an object, which must not show.
So while a line runs, a *fragile* variable that it may drop is let go, and a path to a fragile part is loose.
"""

from __future__ import annotations

from _weakref import getweakrefcount
from collections.abc import Iterable, Mapping
from typing import Any

from .entries import Entry, View
from .objects import MAX_DEPTH, MAX_OBJECTS, is_fragile
from .pins import Pins
from .readings import Checks

_RECENT_GLOBALS, _MOMENTS_PER_SWEEP = 8, 256
_LEVELS = range(MAX_DEPTH - 1)


class Heap:
    """All the watched objects. Adds a line to `records` for each change."""

    def __init__(self, records: list[str]) -> None:
        self._records = records
        self._views: dict[int, View] = {}
        self._entries: dict[int, Entry] = {}
        # How each entry that is not loose is checked, by its id.
        self._live: dict[int, list[Any]] = {}
        self._seen: dict[int, list[bytearray]] = {}
        self._checks: dict[int, Checks] = {}
        self._all_checks: Checks | None = None
        self._instances: dict[int, Any] = {}
        """Those that have no weak reference yet."""
        # The memory of the loose entries, for each view that has some.
        self._loose_live: dict[View, list[Any]] = {}
        self._loose_seen: dict[View, list[bytearray]] = {}
        self._to_loosen: dict[View, None] = {}
        self._recent_globals: dict[int, tuple[View, Mapping[str, Any], str]] = {}
        self._resting: dict[int, str] = {}
        """The last record of each object that was let go for one line."""
        self._staying: dict[int, Entry] = {}
        """Their harmless parts, which are held until the next moment."""
        self._pins = Pins()
        self._handed_back: set[int] = set()
        self._moments = 0
        self.has_fragile = self.has_new_fragile_view = False

    def watch(self, root: Any, name: str, namespace: Mapping[str, Any] | None = None) -> View:
        """Begins one use of an object's view. `namespace` is that of a global."""
        view = self._views.get(id(root))
        if view is None:
            view = self._views[id(root)] = View(root, name)
            self._read(view)
        elif view.is_fragile:
            self.has_fragile = self.has_new_fragile_view = True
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
            if view in self._loose_live:
                del self._loose_live[view], self._loose_seen[view]
            if self._to_loosen:
                self._to_loosen.pop(view, None)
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
        if self._loose_seen != self._loose_live:
            self._read_loose()
        if self._checks and self._all_checks is None:
            self._all_checks = Checks(self._checks.values())
        if self._seen != self._live or (self._all_checks and not self._all_checks.is_unchanged()):
            self._read_changed()
        if any(map(getweakrefcount, self._instances.values())):
            self._note_weak_references()
        if self._staying:
            staying, self._staying = self._staying, {}
            self._drop(dict(reversed(staying.items())))
        if self._resting:
            self._records += [f"#{key >> 3} null" for key in self._resting]
            self._resting.clear()
        if self._handed_back:
            self._handed_back.clear()
        self._moments += 1
        if not self._moments % _MOMENTS_PER_SWEEP:
            self._pins.sweep()

    def rest(self) -> None:
        """Lets go of the fragile objects that no frame watches, and of the paths to fragile parts."""
        if self.has_new_fragile_view:
            self.has_new_fragile_view = False
            self._release_globals(lambda view, namespace, name: view.is_fragile, is_resting=True)
        if self._to_loosen:
            self._loosen()
        self._pins.sweep()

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

    def _views_of(self, keys: set[int]) -> list[View]:
        return [view for view in self._views.values() if not keys.isdisjoint(view.entries)]

    def _read_changed(self) -> None:
        reshaped: set[int] = set()
        live = self._live
        changed = [key for key, seen in self._seen.items() if seen != live[key]]
        changed += [key for key, each in self._checks.items() if not each.is_unchanged()]
        for key in dict.fromkeys(changed):
            entry = self._entries[key]
            children, others = entry.children, entry.others
            self._stop_checking(key)
            entry.update(self._records)
            self._begin_checking(key, entry)
            # Ids come first, so that no object is asked whether it is equal.
            if (
                others
                or entry.others
                or entry.keys is None
                or [e[0] for e in children] != [e[0] for e in entry.children]
            ):
                reshaped.add(key)
        for view in self._views_of(reshaped) if reshaped else ():
            self._read(view)

    def _note_weak_references(self) -> None:
        keys = {key for key, value in self._instances.items() if getweakrefcount(value)}
        for key in keys:
            del self._instances[key]
        views = self._views_of(keys)
        if any(view in self._loose_live for view in views):
            self._read_loose()
        for view in views:
            for entry in view.entries.values():
                entry.sort_parts()
        for view in views:
            self._read(view)

    def _read(self, view: View) -> None:
        """Finds the view's objects. A known one counts as it was last read, until `check` sees a change."""
        known, earlier, key = self._entries, view.entries, id(view.root)
        entry = known.get(key) or self._add(key, view.root, view.name)
        view.entries = entries = {key: entry}
        is_whole = not entry.children or self._add_parts(entries, entry, view.name)
        has_fragile_part = has_loose = False
        for entry in entries.values():
            entry.view_count += 1
            has_fragile_part |= entry.has_fragile_part
            has_loose |= entry.is_loose
        view.has_fragile_part = has_fragile_part
        view.is_fragile = has_fragile_part or is_fragile(view.root, is_variable=True)
        if view.is_fragile:
            self.has_fragile = self.has_new_fragile_view = True
            if has_fragile_part:
                self._to_loosen[view] = None
        if has_loose or view in self._loose_live:
            self._lay_out_loose(view)
        if not is_whole:
            self._read_loose()
        if earlier:
            self._drop(earlier)

    def _add_parts(self, entries: dict[int, Entry], root: Entry, name: str) -> bool:
        """Adds the nearest objects first. False if one is known only by its id, in a loose entry."""
        known, level, room = self._entries, [(root, name)], MAX_OBJECTS - 1
        for _ in _LEVELS:
            below = []
            for parent, name in level:
                for key, value, label in parent.children:
                    if key in entries:
                        continue
                    entry = known.get(key)
                    if entry is None:
                        if value is None:
                            return False
                        entry = self._add(key, value, name if label is None else label)
                        if getweakrefcount(value) and is_fragile(value):  # since the parent was read
                            parent.has_fragile_part = True
                    entries[key] = entry
                    room -= 1
                    if not room:
                        return True
                    if entry.children:
                        below.append((entry, name if label is None else label))
            level = below
        return True

    def _add(self, key: int, value: Any, name: str) -> Entry:
        entry = self._entries[key] = Entry(value, name)
        self._begin_checking(key, entry)
        was_pinned = self._pins.take(key, value)
        if not self._resting or self._resting.pop(key, None) != entry.text:
            self._records.append(entry.text)
            if was_pinned or key in self._handed_back:
                self._records.append(f"~{key >> 3}")
        return entry

    def _begin_checking(self, key: int, entry: Entry) -> None:
        if entry.live:
            self._live[key], self._seen[key] = entry.live, entry.seen
        if entry.checks:
            self._checks[key], self._all_checks = entry.checks, None
        if entry.kind == "object" and not getweakrefcount(entry.value):
            self._instances[key] = entry.value

    def _stop_checking(self, key: int) -> None:
        if key in self._live:
            del self._live[key], self._seen[key]
        if key in self._checks:
            del self._checks[key]
            self._all_checks = None

    def _drop(self, entries: dict[int, Entry], is_resting: bool = False) -> None:
        for key, entry in reversed(entries.items()):  # An object's parts come first, for the pins.
            entry.view_count -= 1
            if entry.view_count:
                continue
            if is_resting and entry.can_stay(self._staying):
                entry.view_count, self._staying[key] = 1, entry
                continue
            del self._entries[key]
            self._stop_checking(key)
            self._instances.pop(key, None)
            if is_resting:
                self._resting[key] = entry.record()
            else:
                self._records.append(f"#{key >> 3} null")
                self._pins.add(key, entry)

    def _loosen(self) -> None:
        loosened: set[int] = set()
        for view in self._to_loosen:
            staying: set[int] = set()
            for key, entry in reversed(view.entries.items()):
                if entry.can_stay(staying):
                    staying.add(key)
                elif not entry.is_loose:
                    self._stop_checking(key)
                    self._instances.pop(key, None)
                    entry.loosen()
                    loosened.add(key)
        self._to_loosen.clear()
        for view in self._views_of(loosened) if loosened else ():
            self._lay_out_loose(view)

    def _lay_out_loose(self, view: View) -> None:
        live: list[Any] = []
        seen: list[bytearray] = []
        for entry in view.entries.values():
            if entry.is_loose:
                live += entry.live
                seen += entry.seen
        if live:
            self._loose_live[view], self._loose_seen[view] = live, seen
        else:
            del self._loose_live[view], self._loose_seen[view]

    def _read_loose(self) -> None:
        """Reads every loose object anew, from the roots. Only a record that differs is written."""
        for key in [key for key, entry in self._entries.items() if entry.is_loose]:
            entry = self._entries.pop(key)
            entry.view_count, self._resting[key] = -1, entry.text  # No view's end drops it again.
        for view in list(self._loose_live):
            self._read(view)
