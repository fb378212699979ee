"""Tells whether a native `repr` or `str` is safe to run. Many call those of whatever the object holds."""

from __future__ import annotations

from gc import get_referents
from types import BuiltinFunctionType, FunctionType, ModuleType, WrapperDescriptorType
from typing import Any

from .forms import BRACKETS, SAFE_TO_REPR, is_plain_time
from .guarded import BUILTIN_DESCRIPTORS, bases, full_name, is_literal, lookup, namespace

_MAX_OBJECTS = 300
_LIBRARIES = ("pandas", "torch", "ipaddress", "pathlib", "threading", "os", "socket", "ssl")
"""Their own classes' `__repr__` methods are run, though written in Python."""
_LOOK_UP_NAMES = ("weakref.ReferenceType", "builtins.weakref", "numpy.ndarray")
"""These reach objects that the garbage collector does not list."""
_UNUSED_BY_REPR = ("__init__", "__new__", "__doc__", "__module__", "__dict__", "__hash__", "__eq__")
_TRACE_FIELDS = ("__traceback__", "__context__", "__cause__", "__dict__")


def is_safe(value: object, method: str = "__repr__") -> bool:
    """Whether the value's `__repr__` or `__str__` runs none of the program's code."""
    owner, found = lookup(type(value), method)
    if owner is object and method == "__str__":
        return is_safe(value)
    if full_name(type(value)) in SAFE_TO_REPR or is_plain_time(value):
        return True
    if type(found) is FunctionType:
        return all(full_name(each).partition(".")[0] in _LIBRARIES for each in (owner, type(value)))
    waiting = _held(value, method)
    for _ in range(_MAX_OBJECTS):
        if not waiting:
            return waiting is not None
        each = waiting.pop()
        if is_literal(each) or full_name(type(each)) in SAFE_TO_REPR or is_plain_time(each):
            continue
        held = _held(each, "__repr__")
        if held is None or type(lookup(type(each), "__str__")[1]) is not WrapperDescriptorType:
            return False
        waiting += held
    return False


def _held(value: Any, method: str) -> list[Any] | None:
    """The objects whose text a native method may ask for. None if it may run other code."""
    cls = type(value)
    owner, found = lookup(cls, method)
    if type(found) is not WrapperDescriptorType or full_name(owner) in _LOOK_UP_NAMES:
        return None
    if owner is object or owner is type or cls is ModuleType or cls is FunctionType:
        return []
    if cls is BuiltinFunctionType:
        return []
    if issubclass(owner, BaseException) and full_name(owner).startswith("builtins."):
        return _exception_fields(value, owner)
    if _is_overridden(cls, owner) or (full_name(owner) in BRACKETS and owner.__len__(value) > _MAX_OBJECTS):  # type: ignore[attr-defined]
        return None
    return [each for each in get_referents(value) if each is not cls]


def _exception_fields(error: BaseException, owner: type) -> list[Any]:
    fields = []
    for base in bases(owner)[:-1]:
        for name, descriptor in namespace(base).items():
            if type(descriptor) in BUILTIN_DESCRIPTORS and name not in (*_TRACE_FIELDS, "obj", "exceptions"):
                try:
                    fields.append(descriptor.__get__(error))
                except AttributeError:
                    continue
    return fields


def _is_overridden(cls: type, owner: type) -> bool:
    """Whether a subclass replaces something that the native class's `repr` might call."""
    return any(
        name == "__getattr__" or (name in namespace(owner) and name not in _UNUSED_BY_REPR)
        for base in bases(cls)
        if not any(base is each for each in bases(owner))
        for name, member in namespace(base).items()
        if type(member) is FunctionType or type(member) is property
    )
