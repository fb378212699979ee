"""How values are written in a recording, and how an object is read and compared with what it was."""

from __future__ import annotations

import json
import sys
from _weakref import getweakrefcount, ref
from collections import OrderedDict
from functools import partial
from itertools import chain, starmap
from json.encoder import encode_basestring_ascii as quoted
from operator import is_
from types import (
    AsyncGeneratorType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any

from .. import bulk, inline, masking, preview
from ..forms import SAFE_TO_REPR
from ..frames import is_definition, is_library
from ..guarded import BUILTIN_DESCRIPTORS, LITERALS, bases, full_name, lookup, namespace, type_name
from .summaries import KEYS, summaries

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
_SUSPENDABLE = (GeneratorType, CoroutineType, AsyncGeneratorType)
_attribute = object.__getattribute__
_kinds: dict[int, tuple[str, tuple[str, ...]]] = {}
_finalized: set[int] = set()
"""The ids of the classes whose instances run Python code when they are freed."""
_of_libraries: set[int] = set()
_class_references: dict[int, Any] = {}


def _forget_class(key: int, reference: object) -> None:
    _kinds.pop(key, None)
    _finalized.discard(key)
    _of_libraries.discard(key)
    _class_references.pop(key, None)


def _kind_of(value: Any) -> tuple[str, tuple[str, ...]]:
    """How the value is recorded, and the attributes that hold its state."""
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
        elif bulk.kind_of(value) or name in ("builtins.bytearray", "array.array"):
            kind = "summary"
        elif is_definition(value) or name in _IMMUTABLE or "enum.Enum" in mro or name.startswith("pathlib."):
            kind = "fixed"
        elif issubclass(cls, tuple) and type(lookup(cls, "_fields")[1]) is tuple:
            kind = "namedtuple"
        elif issubclass(cls, BaseException):
            kind, fields = "object", ["args", *fields]
        else:  # The state of a native object is out of sight.
            kind = "object" if name == "types.SimpleNamespace" or (fields and not native) else "opaque"
        if issubclass(cls, _SUSPENDABLE) or type(lookup(cls, "__del__")[1]) is FunctionType:
            _finalized.add(id(cls))
        if _is_of_library(cls):
            _of_libraries.add(id(cls))
        _class_references[id(cls)] = ref(cls, partial(_forget_class, id(cls)))
        _kinds[id(cls)] = (kind, tuple(fields))
    return _kinds[id(cls)]


def _is_of_library(cls: type) -> bool:
    name = namespace(cls).get("__module__")
    if type(name) is str and name != "builtins" and name in sys.builtin_module_names:
        return True  # such as the lock in each running thread, which Python refers to weakly
    module = sys.modules.get(name) if type(name) is str else None
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return type(file) is str and is_library(file)


def is_watchable(value: Any) -> bool:
    return type(value) not in _LITERALS and _kind_of(value)[0] not in ("fixed", "opaque")


def is_fragile(value: Any, is_variable: bool = False) -> bool:
    """Whether the program could tell when the value is freed: by a finalizer, or by a weak reference.

    Libraries keep weak registries of their own objects, such as unittest's of the result that every test
    leads to. Those count only where a variable holds the object itself.
    """
    cls = type(value)
    if cls in _LITERALS or issubclass(cls, (type, ModuleType)):
        return False
    _kind_of(value)
    return id(cls) in _finalized or (
        getweakrefcount(value) > 0 and (is_variable or id(cls) not in _of_libraries)
    )


def instance_dict(value: Any) -> dict[str, Any] | None:
    kind, fields = _kind_of(value)
    held = _attribute(value, "__dict__") if kind == "object" and "__dict__" in fields else None
    return held if type(held) is dict else None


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
    kind, label = _kind_of(value)[0], quoted(type_name(cls))
    if kind == "fixed":
        return f'["t",{label},{quoted(preview.preview(value, 200, name))}]'
    return f'["?",{label},""]' if kind == "opaque" else f'["#",{id(value) >> 3},{label}]'


class Entry:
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
        kind = _kind_of(self.value)[0].replace("summary", "object")
        head = f'#{id(self.value) >> 3} ["{kind}",{quoted(type_name(type(self.value)))}'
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
        self.is_fragile = self.has_fragile_part = False
        self.entries: dict[int, Entry] = {}
        self.clear()

    def clear(self) -> None:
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

    def read(self, value: Any, name: str = "") -> tuple[Any, Any]:
        """An object's keys and values, for `is_unchanged` too; or None and their number, if too many."""
        cls, (kind, fields) = type(value), _kind_of(value)
        if kind == "object":
            if (value is self.root or id(cls) not in _of_libraries) and not getweakrefcount(value):
                self.instances.append(value)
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
            more = self.read(content) if field == "__dict__" else ((field,), (content,))
            if more[0] is None:
                return more
            keys, values = keys + more[0], values + more[1]
        return keys, values
