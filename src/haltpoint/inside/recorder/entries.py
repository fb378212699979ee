"""A watched object, and the objects under one variable."""

from __future__ import annotations

from collections import defaultdict
from itertools import chain, compress, count, repeat
from json.encoder import encode_basestring_ascii as quoted
from operator import is_, is_not
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from .. import masking
from ..guarded import LITERAL_IDS, type_name
from . import layouts
from .objects import Child, are_texts, encode, encode_keys, is_fragile, is_inert, kind_of, sort_parts
from .readings import Reading

_CALLABLES = frozenset(map(id, (FunctionType, MethodType, BuiltinFunctionType)))


class Entry(Reading):
    """One watched object, as it was last recorded.

    A *loose* entry holds neither the object nor any part whose lifetime could show. It has only their ids,
    and views of their memory, which are valid while the path to them from a view's root is unchanged.
    """

    __slots__ = (
        *("_is_inert", "children", "has_fragile_part", "is_loose", "keys", "kind", "name", "others"),
        *("text", "texts", "type_name", "value", "values", "view_count"),
    )

    def __init__(self, value: Any, name: str) -> None:
        self.value, self.name, self.view_count, self.is_loose = value, name, 0, False
        self.texts: list[str] = []
        self._read()
        self._encode()
        self.text = self._record()
        """Its whole record, unless it has been amended since."""

    def _read(self) -> None:
        self.kind, fields = kind_of(self.value)
        self.keys, self.values = self.read(self.value, self.name, self.kind, fields)
        self.type_name = type_name(type(self.value))
        if self.seen != self.live:  # It changed as it was read, and may change back.
            self.distrust()
        self.sort_parts()

    def sort_parts(self) -> None:
        keys, values = self.keys, self.values
        self._is_inert: bool | None = None
        self.children: list[Child]
        self.others: list[Any]
        """The parts that are neither literals nor watchable."""
        if keys is None or LITERAL_IDS.issuperset(map(id, map(type, keys + values))):
            self.children, self.others, self.has_fragile_part = [], [], False
            return
        parts: Any = zip(values, keys or repeat(None))
        if keys and not are_texts(keys):
            names = [key if type(key) is str else "" for key in keys]
            parts = chain(zip(values, names), zip(keys, repeat("")))
        self.children, self.others, self.has_fragile_part = sort_parts(parts)

    def update(self, records: list[str]) -> None:
        """Reads the object again, and records how it differs."""
        old_keys, old, old_type = self.keys, self.values, self.type_name
        self._read()
        keys, values = self.keys, self.values
        if self.type_name != old_type:
            self._encode()
        elif type(values) is int or type(old) is int:
            if type(old) is type(values) and old == values:
                return
            self._encode()
        elif not all(map(is_, old_keys, keys)):
            self._encode()
        elif len(old) != len(values):
            # A pair's items are named otherwise.
            has_grown = 2 < len(old) < len(values) and all(map(is_, old, values))
            self._encode(len(old) if has_grown else 0)
        else:
            for n in compress(count(), map(is_not, old, values)):
                self.text, self.texts[n] = "", self._encoded(n)
                records.append(f".{id(self.value) >> 3} {n} {self.texts[n]}")
            return
        self.text = self._record()
        records.append(self.text)

    def record(self) -> str:
        if not self.text:
            self.text = self._record()
        return self.text

    def _record(self) -> str:
        kind = "object" if self.kind in ("summary", "fixed", "opaque") else self.kind
        head = f'#{id(self.value) >> 3} ["{kind}",{quoted(self.type_name)}'
        if self.keys is None:
            return f"{head},null,{self.values}]"
        return f"{head},[{encode_keys(self.keys) if self.keys else ''}],[{','.join(self.texts)}]]"

    def _encode(self, start: int = 0) -> None:
        """Brings `texts`, which are the values as recorded, up to date from an index on."""
        values = self.values
        if start:
            self.texts += map(self._encoded, range(start, len(values)))
        elif self.keys is None or not values:
            self.texts = []
        else:
            self.texts = [
                encode(each, self._name_at(n)) if type(each) is str or type(each) is bytes else encode(each)
                for n, each in enumerate(values)
            ]

    def _encoded(self, index: int) -> str:
        value = self.values[index]
        return encode(value, self._name_at(index) if type(value) is str or type(value) is bytes else "")

    def _name_at(self, index: int) -> str:
        key = self.keys[index] if self.keys else self.values[index - 1] if index else None
        if self.keys or (len(self.values) == 2 and type(key) is str):
            return key if type(key) is str else key.decode("latin-1") if type(key) is bytes else ""
        return masking.flag_name(key) or self.name

    def can_stay(self, staying: Any) -> bool:
        """Whether it is harmless to hold: all in sight, and leading only to the ids in `staying`."""
        if self.is_loose:
            return False
        if self._is_inert is None:
            is_whole = (
                self.keys is not None and self.kind != "summary" and type(self.value) is not defaultdict
            )
            self._is_inert = is_whole and not self.has_fragile_part and all(map(is_inert, self.others))
        return (
            self._is_inert
            and all(key in staying for key, _, _ in self.children)
            and not is_fragile(self.value, is_variable=True)
        )

    def loosen(self) -> None:
        """Lets go of the object. If memory cannot tell whether it changes, it will count as changed."""
        self.record()
        value, kept = self.value, [each for each in self._parts() if id(type(each)) in LITERAL_IDS]
        live: list[Any] = []
        seen: list[bytearray] = []
        if layouts.IS_KNOWN and self.checks is None and self.kind != "frozenset":
            layouts.add_type(value, live, seen)
            layouts.add_weak_references(value, live, seen)
            if self.kind in ("tuple", "namedtuple"):
                (layouts.add_length if self.keys is None else layouts.add_tuple)(value, live, seen)
            live += self.live
            seen += self.seen
            for _, child, _ in self.children:
                layouts.add_type(child, live, seen)
            for each in self.others:
                kept += _hold_or_watch(each, live, seen)
        else:
            live, seen = [None], [bytearray()]
        self.live, self.seen, self.checks, self.is_loose = live, seen, None, True
        self.value, self.keys, self.values, self.others = None, None, None, kept
        self.children = [(key, None, label) for key, _, label in self.children]

    def _parts(self) -> Any:
        return () if self.keys is None else self.keys + self.values


def _hold_or_watch(part: Any, live: list[Any], seen: list[bytearray]) -> list[Any]:
    """What to hold of a loose entry's part, and views of the rest, lest another take its address unseen."""
    is_fixed = kind_of(part)[0] == "fixed"
    if not is_fragile(part) and (is_inert(part) or (is_fixed and id(type(part)) not in _CALLABLES)):
        return [part]
    layouts.add_type(part, live, seen)
    if is_fixed:
        layouts.add_fields(part, live, seen)
    return [part.__name__] if type(part) is FunctionType else []


class View:
    """The objects under one root, each after one that leads to it."""

    __slots__ = ("entries", "has_fragile_part", "is_fragile", "name", "root", "users")

    def __init__(self, root: Any, name: str) -> None:
        self.root, self.name, self.users = root, name, 0
        self.is_fragile = self.has_fragile_part = False
        self.entries: dict[int, Entry] = {}
