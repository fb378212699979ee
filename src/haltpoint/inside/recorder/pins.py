"""Holds plain data that is no longer watched, or an instance's dict of it. While held, it keeps its id."""

from __future__ import annotations

from sys import getrefcount
from typing import Any

from .entries import Entry
from .objects import instance_dict

_MAX_PINS = 256


class Pins:
    def __init__(self) -> None:
        self._held: dict[int, Any] = {}
        self.clear = self._held.clear

    def add(self, key: int, entry: Entry) -> None:
        """Holds an object, if that cannot show: it has no finalizer or weak reference, nor has any part."""
        held, value = self._held, entry.value
        if entry.keys is None or entry.others:
            return
        for part_key, part, _ in entry.children:
            if held.get(part_key) is not part:
                return
        cls = type(value)
        pin = value if cls is dict or cls is list or cls is tuple else instance_dict(value)
        if pin is None:
            return
        held[key] = pin
        if len(held) > 2 * _MAX_PINS:
            self.sweep()
            for oldest in list(held)[:-_MAX_PINS]:
                del held[oldest]

    def take(self, key: int, value: Any) -> bool:
        """Whether the object is the one that was pinned under its id."""
        pin = self._held.pop(key, None)
        return pin is not None and (pin is value or pin is instance_dict(value))

    def sweep(self) -> None:
        """Drops what the program has dropped, each container before its parts."""
        held = self._held
        if 2 in map(getrefcount, held.values()):
            for key in reversed(list(held)):
                if getrefcount(held[key]) <= 2:
                    del held[key]
