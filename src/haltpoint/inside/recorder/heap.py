"""Watches the objects that variables lead to, and records each change, whoever makes it.

Every watched object is checked at every moment, by identity. What lies past the limits is not watched, and
the recording says so.
"""

from __future__ import annotations

import json
from collections import OrderedDict, deque
from itertools import chain, starmap
from json.encoder import encode_basestring_ascii as quoted
from operator import is_
from types import MemberDescriptorType
from typing import Any

from .. import masking, preview
from ..forms import SAFE_TO_REPR
from ..frames import is_definition
from ..guarded import BUILTIN_DESCRIPTORS, LITERALS, bases, full_name, lookup, namespace, type_name

MAX_ITEMS, MAX_DEPTH, MAX_OBJECTS, MAX_CHARS = 100, 4, 40, 1000
_MAX_BITS = 4000

_JSON_CONSTANTS = {True: "true", False: "false", None: "null"}
_LITERALS = frozenset(LITERALS)
_CONTAINERS = {
    **{f"builtins.{name}": name for name in ("list", "tuple", "set", "frozenset", "dict")},
    **{f"collections.{name}": "dict" for name in ("defaultdict", "OrderedDict", "Counter")},
    "collections.deque": "list",
}
_IMMUTABLE = SAFE_TO_REPR | {"builtins.method", "datetime.datetime", "datetime.time"}
_HEAP_TYPE = 1 << 9
_attribute = object.__getattribute__
_kinds: dict[int, tuple[type, str, tuple[str, ...]]] = {}


def _kind_of(value: Any) -> tuple[type, str, tuple[str, ...]]:
    """The value's class, how it is recorded, and the attributes that hold its state."""
    cls = type(value)
    if id(cls) not in _kinds:
        name, mro = full_name(cls), [full_name(base) for base in bases(cls)]
        slots = [key for base in bases(cls) if "__slots__" in namespace(base) for key in namespace(base)]
        fields = [key for key in slots if type(lookup(cls, key)[1]) is MemberDescriptorType]
        if type(lookup(cls, "__dict__")[1]) in BUILTIN_DESCRIPTORS:
            fields.append("__dict__")
        native = [base for base in bases(cls)[:-1] if not base.__flags__ & _HEAP_TYPE]
        if name in _CONTAINERS:
            kind = _CONTAINERS[name]
        elif is_definition(value) or name in _IMMUTABLE or "enum.Enum" in mro or name.startswith("pathlib."):
            kind = "fixed"
        elif issubclass(cls, tuple) and type(lookup(cls, "_fields")[1]) is tuple:
            kind = "namedtuple"
        elif issubclass(cls, BaseException):
            kind, fields = "object", ["args", *fields]
        else:  # The state of a native object is out of sight.
            kind = "object" if name == "types.SimpleNamespace" or (fields and not native) else "opaque"
        _kinds[id(cls)] = (cls, kind, tuple(fields))
    return _kinds[id(cls)]


def is_watchable(value: Any) -> bool:
    return type(value) not in _LITERALS and _kind_of(value)[1] not in ("fixed", "opaque")


def encode(value: Any, name: str = "") -> str:
    """A value as the recording's JSON. `name` decides whether text is a secret."""
    cls = type(value)
    if cls is int:
        return repr(value) if value.bit_length() < _MAX_BITS else '["?","int","too large"]'
    if cls is bool or value is None:
        return _JSON_CONSTANTS[value]
    if cls is float:
        return json.dumps(value)
    if cls is str or cls is bytes:
        if len(value) > MAX_CHARS:
            return f'["?","{cls.__name__}","{len(value)} long"]'
        text = value if cls is str else value.decode("latin-1")
        if preview.redact and masking.mask_data(text, name) != text:
            return f'["t","masked",{quoted(preview.preview(value, 200, name))}]'
        return quoted(text) if cls is str else f'["b",{quoted(text)}]'
    kind, label = _kind_of(value)[1], quoted(type_name(cls))
    if kind == "fixed":
        return f'["t",{label},{quoted(preview.preview(value, 200, name))}]'
    return f'["?",{label},""]' if kind == "opaque" else f'["#",{id(value) >> 3},{label}]'


class _Entry:
    """One watched object, as it was last recorded."""

    __slots__ = ("keys", "name", "value", "values", "view_count")

    def __init__(self, value: Any, name: str) -> None:
        self.value, self.name, self.view_count = value, name, 0
        self.keys: Any = None
        self.values: Any = None

    def _name_at(self, index: int) -> str:
        key = self.keys[index] if self.keys else self.values[index - 1] if index else None
        if self.keys or (len(self.values) == 2 and type(key) is str):
            return key if type(key) is str else key.decode("latin-1") if type(key) is bytes else ""
        return masking.flag_name(key) or self.name

    def record(self) -> str:
        head = f'#{id(self.value) >> 3} ["{_kind_of(self.value)[1]}",{quoted(type_name(type(self.value)))}'
        if type(self.values) is int:
            return f"{head},null,{self.values}]"
        values = [
            repr(each) if type(each) is int and -(1 << 62) < each < 1 << 62 else self.encoded(n)
            for n, each in enumerate(self.values)
        ]
        return f"{head},[{','.join(map(encode, self.keys))}],[{','.join(values)}]]"

    def encoded(self, index: int) -> str:
        value = self.values[index]
        return encode(value, self._name_at(index) if type(value) in (str, bytes) else "")

    def update(self, keys: Any, values: Any, records: list[str]) -> None:
        old_keys, old, self.keys, self.values = self.keys, self.values, keys, values
        if type(values) is int or type(old) is not tuple:
            if type(old) is not type(values) or old != values:
                records.append(self.record())
        elif len(old) != len(values) or not all(map(is_, old_keys, keys)):
            records.append(self.record())
        elif not all(map(is_, old, values)):
            number = id(self.value) >> 3
            records += [
                f".{number} {n} {self.encoded(n)}" for n, each in enumerate(values) if each is not old[n]
            ]


class View:
    """The objects under one root, laid out so that checking them all takes a few native calls."""

    def __init__(self, root: Any, name: str) -> None:
        self.root, self.name = root, name
        self.users = 0
        self.entries: dict[int, _Entry] = {}
        self.clear()

    def clear(self) -> None:
        self.sized: list[Any] = []
        self.iterated: list[Any] = []
        self.attributes: list[tuple[Any, str]] = []
        self.sizes: list[int] = []
        self.parts: list[Any] = []
        self.contents: list[Any] = []
        self.has_unset_slot = False

    def is_unchanged(self) -> bool:
        try:
            return (
                list(map(len, self.sized)) == self.sizes
                and all(map(is_, chain.from_iterable(self.iterated), self.parts))
                and (
                    not self.attributes or all(map(is_, starmap(_attribute, self.attributes), self.contents))
                )
                and not self.has_unset_slot
            )
        except (AttributeError, RuntimeError):
            return False

    def read(self, value: Any) -> tuple[Any, Any]:
        """An object's keys and values, for `is_unchanged` too; or None and their number, if too many."""
        cls, kind, fields = _kind_of(value)
        if kind == "object":
            return self._read_object(value, fields)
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
        taken = [tuple(view) for view in views]
        self.iterated += views
        self.parts += chain.from_iterable(taken)
        return taken[0] if kind == "dict" else (), taken[-1]

    def _read_object(self, value: Any, fields: tuple[str, ...]) -> tuple[Any, Any]:
        keys: tuple[Any, ...] = ()
        values: tuple[Any, ...] = ()
        for field in fields:
            try:
                content = _attribute(value, field)
            except AttributeError:  # a slot that has yet to be set
                self.has_unset_slot = True
                continue
            self.attributes.append((value, field))
            self.contents.append(content)
            if field == "__dict__" and type(content) is not dict:
                return None, 0
            more = self.read(content) if field == "__dict__" else ((field,), (content,))
            if more[0] is None:
                return more
            keys, values = keys + more[0], values + more[1]
        return keys, values


class Heap:
    """All the watched objects. Adds a line to `records` for each change."""

    def __init__(self, records: list[str]) -> None:
        self._records = records
        self._views: dict[int, View] = {}
        self._entries: dict[int, _Entry] = {}
        self._recent_globals: dict[int, View] = {}

    def watch(self, root: Any, name: str, is_global: bool) -> View:
        view = self._views.get(id(root))
        if view is None:
            view = self._views[id(root)] = View(root, name)
            self._read(view)
        view.users += 1
        if is_global and id(root) not in self._recent_globals:  # The next call is likely to want it again.
            self._recent_globals[id(root)] = view
            view.users += 1
            if len(self._recent_globals) > 8:
                self.release(self._recent_globals.pop(next(iter(self._recent_globals))))
        return view

    def release(self, view: View, is_replaced: bool = False) -> None:
        """Ends one use of a view. A global that `is_replaced` is not kept, so it is freed on time."""
        view.users -= 1 + (is_replaced and self._recent_globals.pop(id(view.root), None) is not None)
        if not view.users:
            del self._views[id(view.root)]
            self._drop(view.entries)

    def check(self) -> None:
        for view in self._views.values():
            if not view.is_unchanged():
                self._read(view)

    def state(self) -> list[str]:
        return [entry.record() for entry in self._entries.values()]

    def _read(self, view: View) -> None:
        earlier = view.entries
        entries: dict[int, _Entry] = {}
        view.clear()
        waiting = deque([(view.root, view.name, 1)])
        while waiting and len(entries) < MAX_OBJECTS:
            value, name, depth = waiting.popleft()
            if id(value) in entries:
                continue
            entry = self._entries.get(id(value)) or self._entries.setdefault(id(value), _Entry(value, name))
            entries[id(value)] = entry
            entry.view_count += 1
            keys, values = view.read(value)
            entry.update(keys, values, self._records)
            if keys is not None and depth < MAX_DEPTH and not _LITERALS.issuperset(map(type, keys + values)):
                names = [key if type(key) is str else "" for key in keys] or [name] * len(values)
                named = chain(zip(values, names), ((key, "") for key in keys))
                waiting += [(each, label, depth + 1) for each, label in named if is_watchable(each)]
        view.entries = entries
        self._drop(earlier)

    def _drop(self, entries: dict[int, _Entry]) -> None:
        for key, entry in entries.items():
            entry.view_count -= 1
            if not entry.view_count:
                del self._entries[key]
                self._records.append(f"#{key >> 3} null")
