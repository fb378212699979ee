"""How values are written in a recording, and which of them can be watched or held."""

from __future__ import annotations

import json
import sys
from _weakref import getweakrefcount, ref
from collections.abc import Iterable
from functools import partial
from gc import get_referents
from itertools import repeat
from json.encoder import encode_basestring_ascii as quoted
from operator import is_
from re import Pattern
from types import (
    AsyncGeneratorType,
    BuiltinFunctionType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, Optional

from .. import bulk, masking, preview
from ..forms import SAFE_TO_REPR
from ..frames import is_definition, is_library
from ..guarded import BUILTIN_DESCRIPTORS, LITERAL_IDS, bases, full_name, lookup, namespace, type_name
from .aliases import alias_text, is_alias

MAX_ITEMS, MAX_DEPTH, MAX_OBJECTS, MAX_CHARS = 100, 4, 40, 1000
_MAX_BITS, _MAX_TEXTS, _MAX_KEY_TEXTS = 4000, 4000, 500

Child = tuple[int, Any, Optional[str]]
"""A watchable part's id, the part, and its name. An item has None, and takes its container's name."""

_JSON_CONSTANTS = {True: "true", False: "false", None: "null"}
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
_texts: dict[object, str] = {}
_key_texts: dict[tuple[str, ...], str] = {}


def _forget_class(key: int, reference: object) -> None:
    _kinds.pop(key, None)
    _finalized.discard(key)
    _of_libraries.discard(key)
    _class_references.pop(key, None)


def kind_of(value: Any) -> tuple[str, tuple[str, ...]]:
    """How the value is recorded, and the attributes that hold its state."""
    cls = type(value)
    if known := _kinds.get(id(cls)):
        return known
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
    return id(type(value)) not in LITERAL_IDS and kind_of(value)[0] not in ("fixed", "opaque")


def sort_parts(parts: Iterable[tuple[Any, str | None]]) -> tuple[list[Child], list[Any], bool]:
    """Of some labelled values: the watchable ones, the others but literals, and whether any is fragile."""
    children, others, has_fragile = [], [], False
    for each, label in parts:
        key = id(type(each))
        if key in LITERAL_IDS:
            continue
        kind = (_kinds.get(key) or kind_of(each))[0]
        if kind == "fixed" or kind == "opaque":
            others.append(each)
        else:
            children.append((id(each), each, label))
        if (key in _finalized or getweakrefcount(each)) and is_fragile(each):
            has_fragile = True
    return children, others, has_fragile


def is_fragile(value: Any, is_variable: bool = False) -> bool:
    """Whether the program could tell when the value is freed: by a finalizer, or by a weak reference.

    Libraries keep weak registries of their own objects, such as unittest's of the result that every test
    leads to. Those count only where a variable holds the object itself.
    """
    cls = type(value)
    key = id(cls)
    if key not in _kinds:
        kind_of(value)
    if key not in _finalized and not getweakrefcount(value):
        return False
    is_exempt = not (key in _finalized or is_variable) and key in _of_libraries
    return not (is_exempt or issubclass(cls, (type, ModuleType)))


def is_inert(value: Any, depth: int = 0) -> bool:
    """Whether holding a value that is not watched keeps none of the program's data alive."""
    cls = type(value)
    if cls is FunctionType:
        held = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        held += get_referents(*value.__closure__ or ())
        return depth < MAX_DEPTH and all(is_inert(each, depth + 1) for each in held)
    if cls is BuiltinFunctionType:
        return is_inert(value.__self__)
    return id(cls) in LITERAL_IDS or cls is Pattern or issubclass(cls, (type, ModuleType))


def instance_dict(value: Any) -> dict[str, Any] | None:
    kind, fields = kind_of(value)
    held = _attribute(value, "__dict__") if kind == "object" and "__dict__" in fields else None
    return held if type(held) is dict else None


def encode(value: Any, name: str = "") -> str:
    """A value as the recording's JSON. `name` decides whether text is a secret."""
    cls = type(value)
    if cls is int:
        return repr(value) if value.bit_length() < _MAX_BITS else '["?","int","too large"]'
    if cls is str or cls is bytes:
        if len(value) > MAX_CHARS:
            return f'["?","{cls.__name__}","{len(value)} long"]'
        key: object = (cls is str, name, value)
        return _texts.get(key) or _remember(key, _encode_text(value, name))
    if value is None or cls is bool:
        return _JSON_CONSTANTS[value]
    if cls is float:
        return json.dumps(value)
    kind = (_kinds.get(id(cls)) or kind_of(value))[0]
    if kind == "opaque":
        return f'["?",{quoted(type_name(cls))},""]'
    if kind != "fixed":
        return f'["#",{id(value) >> 3},{quoted(type_name(cls))}]'
    if cls is Pattern and type(value.pattern) is str:
        key = (Pattern, value.flags, name, value.pattern)
    elif (cls is FunctionType or cls is BuiltinFunctionType) and type(value.__name__) is str:
        key = (cls, name, value.__name__)  # Its text is made of its name alone.
    elif cls is MethodType and type(value.__func__) is FunctionType:
        key = (cls, name, value.__func__.__qualname__)
    elif issubclass(cls, type) and lookup(cls, "__repr__")[0] is type:
        key = (type, type_name(cls), name, full_name(value))
    elif is_alias(value):
        return f'["t",{quoted(type_name(cls))},{quoted(alias_text(value))}]'
    else:
        return _encode_fixed(value, name)
    return _texts.get(key) or _remember(key, _encode_fixed(value, name))


def are_texts(keys: tuple[Any, ...]) -> bool:
    return all(map(is_, map(type, keys), repeat(str)))


def encode_keys(keys: tuple[Any, ...]) -> str:
    if not are_texts(keys):
        return ",".join(map(encode, keys))
    text = _key_texts.get(keys)
    if text is None:
        text = ",".join(map(encode, keys))
        if len(_key_texts) > _MAX_KEY_TEXTS:
            _key_texts.clear()
        if sum(map(len, keys)) <= 2 * MAX_CHARS:
            _key_texts[keys] = text
    return text


def _remember(key: object, text: str) -> str:
    """Searching a text for secrets is slow, and the same texts keep coming back."""
    if len(_texts) > _MAX_TEXTS:
        _texts.clear()
    _texts[key] = text
    return text


def _encode_text(value: Any, name: str) -> str:
    text = value if type(value) is str else value.decode("latin-1")
    if preview.redact and masking.mask_data(text, name) != text:
        return f'["t","masked",{quoted(preview.preview(value, 200, name))}]'
    return quoted(text) if text is value else f'["b",{quoted(text)}]'


def _encode_fixed(value: Any, name: str) -> str:
    return f'["t",{quoted(type_name(type(value)))},{quoted(preview.preview(value, 200, name))}]'
