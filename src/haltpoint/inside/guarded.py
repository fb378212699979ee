"""Reads the debugged program's objects without changing the program or hanging it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from . import inline


class Classes:
    """A set of classes that goes by identity, since hashing or comparing a class runs its metaclass."""

    def __init__(self, *classes: type) -> None:
        self._classes, self.ids = classes, frozenset(map(id, classes))

    def __iter__(self) -> Iterator[type]:
        return iter(self._classes)

    def __contains__(self, cls: type) -> bool:
        return id(cls) in self.ids

    def issuperset(self, classes: Iterable[type]) -> bool:
        return self.ids.issuperset(map(id, classes))


LITERALS = Classes(int, float, str, bytes, bool, type(None))
LITERAL_IDS = LITERALS.ids
BUILTIN_DESCRIPTORS = Classes(GetSetDescriptorType, MemberDescriptorType)
"""Those of slots and of `__dict__`. Reading through them runs none of the program's code."""

# A metaclass can intercept `cls.__name__` and its like, but not the descriptors of `type` itself.
type_name: Callable[[type], str] = type.__dict__["__name__"].__get__
bases: Callable[[type], tuple[type, ...]] = type.__dict__["__mro__"].__get__
namespace: Callable[[type], Mapping[str, Any]] = type.__dict__["__dict__"].__get__
_module: Callable[[type], object] = type.__dict__["__module__"].__get__


def is_literal(value: object) -> bool:
    return id(type(value)) in LITERAL_IDS


def full_name(cls: type) -> str:
    """The class's module and name, as in `collections.deque`."""
    try:
        module = _module(cls)
    except AttributeError:
        module = None
    return f"{module if type(module) is str else ''}.{type_name(cls)}"


def lookup(cls: type, name: str) -> tuple[type, Any]:
    """The class that defines `name` for `cls`, and the definition; `(object, None)` if none does."""
    for base in bases(cls):
        if name in namespace(base):
            return base, namespace(base)[name]
    return object, None


def attributes(value: object, count: int | None = None) -> list[tuple[str, object]]:
    """The value's slots, and the first `count` entries of its `__dict__`. Runs none of its code."""
    found = dict(_slots(value))
    for base in bases(type(value)):
        descriptor = namespace(base).get("__dict__")
        if type(descriptor) is GetSetDescriptorType or type(descriptor) is MemberDescriptorType:
            try:
                held = inline.read(value)
                items = zip(held.names, held.values) if held else dict.items(descriptor.__get__(value))
                pairs = list(islice(items, count))
            except (AttributeError, TypeError, RuntimeError):
                break
            found.update(pair for pair in pairs if type(pair[0]) is str)
            break
    return list(found.items())


def _slots(value: object) -> Iterator[tuple[str, object]]:
    for base in reversed(bases(type(value))):
        if "__slots__" not in namespace(base):
            continue
        for name, descriptor in list(namespace(base).items()):
            if type(descriptor) is MemberDescriptorType:
                try:
                    yield name, descriptor.__get__(value)
                except (AttributeError, TypeError):
                    continue


def exception_text(error: BaseException) -> str:
    """`Type: message`, then each of the exception's notes on a line.

    It runs the exception's `__str__`, so it is for a failure that the program prints anyway. For any other,
    use `preview.passing_exception_text`.
    """
    try:
        message = str.__str__(str(error))
    except BaseException as failure:
        message = f"<str raised {type_name(type(failure))}>"
    return titled(error, message)


def titled(error: BaseException, message: str) -> str:
    """An exception's message, after its type and before its notes."""
    message = message[:20_000]
    if type(notes := dict(attributes(error)).get("__notes__")) is list:
        message = "\n".join([message, *(note for note in notes if type(note) is str)])
    return f"{type_name(type(error))}: {message}" if message else type_name(type(error))
