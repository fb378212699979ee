"""Gets the text of a `__repr__` or `__str__` written in Python, without letting it touch the program.

A copy of the method runs on the calling thread. It sees copies of plain data, read-only stand-ins for all
other objects, and only pure builtins. Whatever those cannot answer as the real ones would ends the attempt.
"""

from __future__ import annotations

import builtins
from collections import deque
from collections.abc import Callable
from dis import get_instructions, hasjabs, hasjrel
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

from . import native_text
from .forms import BRACKETS, is_plain_time
from .guarded import attributes, bases, full_name, is_literal, lookup

_MAX_STEPS, _MAX_ITEMS, _MAX_DEPTH = 1000, 1000, 12
_PURE_CLASSES = (
    str,
    int,
    float,
    bool,
    bytes,
    list,
    tuple,
    dict,
    set,
    frozenset,
    enumerate,
    zip,
    map,
    reversed,
)
_PURE_FUNCTIONS = (repr, ascii, format, len, abs, round, min, max, sum, sorted, any, all, divmod)
_PURE_CONVERSIONS = (hex, oct, bin, chr, ord, getattr, hasattr)
_PURE = {each.__name__: each for each in (*_PURE_CLASSES, *_PURE_FUNCTIONS, *_PURE_CONVERSIONS)}
_IMMUTABLE = frozenset(
    {"builtins.complex", "decimal.Decimal", "fractions.Fraction", "uuid.UUID"}
    | {"datetime.date", "datetime.timedelta"}
)
# A handler could hide that a stand-in gave up.
_REFUSED_OPERATIONS = ("IMPORT_", "STORE_GLOBAL", "DELETE_GLOBAL", "SETUP_", "PUSH_EXC_INFO")
_CLASS_NAMES = ("__name__", "__qualname__", "__module__")
_SPECIAL_NAMES = (*_CLASS_NAMES, "__class__", "__dict__", "__repr__", "__str__")
_PROPERTIES = ("builtins.property", "enum.property", "types.DynamicClassAttribute")


class _Refused(Exception):
    """Only the real object could answer."""


def text_of(value: object, convert: Callable[[object], str] = repr) -> str | None:
    """What `repr` or `str` would give, or None if finding out might change the program."""
    attempt = _Attempt()
    try:
        return str.__str__(convert(_StandIn(value, attempt)))
    except Exception:
        return None
    finally:
        attempt.end()


@lru_cache(maxsize=512)
def _detached(code: CodeType) -> CodeType | None:
    """A copy in which no breakpoint or coverage tool takes an interest. None if it is unfit to run."""
    steps = list(get_instructions(code))
    loops = {each.offset for each in steps if each.opname == "FOR_ITER"}
    for step in steps:
        goes_back = step.opcode in (*hasjabs, *hasjrel) and step.argval <= step.offset
        if step.opname.startswith(_REFUSED_OPERATIONS) or (goes_back and step.argval not in loops):
            return None
    if any(name.startswith("__") and name not in _SPECIAL_NAMES for name in code.co_names):
        return None
    constants = tuple(
        _detached(each) or NotImplemented if type(each) is CodeType else each for each in code.co_consts
    )
    kinds = (CodeType, tuple, frozenset, slice, complex)
    if not all(is_literal(each) or type(each) in kinds for each in constants):
        return None
    return code.replace(co_filename="<repr>", co_consts=constants)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if type(each) is CodeType))


class _Attempt:
    """The copies and stand-ins of one attempt, and what is left of its budget."""

    def __init__(self) -> None:
        self._made: dict[int, tuple[object, Any]] = {}
        self._steps = self._items = self._depth = 0
        self._builtins = {**_PURE, "type": self._type, "id": _id, "isinstance": _isinstance}

    def end(self) -> None:
        """Breaks its cycles, which would keep the program's objects alive until the next collection."""
        self._made.clear()
        self._builtins.clear()

    def _type(self, value: object) -> Any:
        return self.wrap(type(_real(value)))

    def wrap(self, value: Any) -> Any:
        """The value itself if it is immutable, a copy if it is a small container, else a stand-in."""
        if is_literal(value) or full_name(type(value)) in _IMMUTABLE or is_plain_time(value):
            return value
        if any(value is each for each in _PURE_CLASSES):
            return value
        if id(value) not in self._made:
            self._made[id(value)] = (value, _StandIn(value, self))  # for a container that holds itself
            if any(type(value) is each for each in (list, tuple, dict, set, frozenset, deque)):
                self._made[id(value)] = (value, self._copy(value))
        return self._made[id(value)][1]

    def _copy(self, value: Any) -> Any:
        cls = type(value)
        is_hashed = cls in (dict, set, frozenset)
        if self._items + len(value) > _MAX_ITEMS or (is_hashed and not all(map(is_literal, list(value)))):
            return _StandIn(value, self)
        self._items += len(value)
        if cls is dict:
            return {key: self.wrap(item) for key, item in list(value.items())}
        items = [self.wrap(item) for item in list(value)]
        return deque(items, value.maxlen) if cls is deque else cls(items)

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """Calls a copy of one of the program's functions. The arguments are wrapped already."""
        self._steps += 1
        code = _detached(function.__code__) if type(function) is FunctionType else None
        if code is None or self._steps > _MAX_STEPS or self._depth >= _MAX_DEPTH:
            raise _Refused
        own = function.__globals__
        scope = {name: self.wrap(own[name]) for name in _names(code) if dict.__contains__(own, name)}
        scope["__builtins__"] = {
            name: each
            for name, each in self._builtins.items()
            if name not in _PURE or vars(builtins)[name] is each
        }
        cells = tuple(CellType(self.wrap(cell.cell_contents)) for cell in function.__closure__ or ())
        copy = FunctionType(code, scope, None, tuple(map(self.wrap, function.__defaults__ or ())), cells)
        copy.__kwdefaults__ = {
            name: self.wrap(each) for name, each in (function.__kwdefaults__ or {}).items()
        }
        self._depth += 1
        try:
            return copy(*arguments, **keywords)
        finally:
            self._depth -= 1

    def attribute(self, value: Any, name: str) -> Any:
        """Looks an attribute up as Python does, through the descriptors that are known to be harmless."""
        cls = type(value)
        owner, found = lookup(cls, name)
        if not full_name(lookup(cls, "__getattribute__")[0]).startswith("builtins."):
            raise _Refused
        if name == "__class__" and owner is object:
            return self.wrap(cls)
        if issubclass(cls, type):
            if name in _CLASS_NAMES and owner is type:
                return self.wrap(found.__get__(value))
            if name == "__module__" or found is not None or lookup(value, name)[0] is object:
                raise _Refused
            return self._constant(lookup(value, name)[1])
        kind = full_name(type(found))
        if kind in _PROPERTIES:
            return self.call(found.fget, self.wrap(value))
        is_stored = type(found) is GetSetDescriptorType and name in ("__dict__", "args", "__name__")
        if is_stored or type(found) is MemberDescriptorType or kind.endswith("collections._tuplegetter"):
            return self.wrap(found.__get__(value))
        if lookup(type(found), "__set__")[1] is not None:
            raise _Refused
        if name in (stored := dict(attributes(value))):
            return self.wrap(stored[name])
        if type(found) is FunctionType:
            return partial(self.call, found, self.wrap(value))
        if owner is not object or found is not None:
            return self._constant(found)
        raise (
            AttributeError(name)
            if lookup(cls, "__getattr__")[1] is None and "__getattr__" not in stored
            else _Refused
        )

    def _constant(self, found: object) -> Any:
        if lookup(type(found), "__get__")[1] is not None:
            raise _Refused
        return self.wrap(found)

    def special(self, value: Any, name: str, *arguments: Any) -> Any:
        """The result of a special method, such as `__len__`."""
        owner, method = lookup(type(value), name)
        if type(method) is FunctionType and not (
            name in ("__repr__", "__str__") and native_text.is_safe(value, name)
        ):
            return self.call(method, self.wrap(value), *arguments)
        if name == "__format__" and owner is object and arguments == ("",):
            return self.special(value, "__str__")
        if name == "__str__" and owner is object:
            return self.special(value, "__repr__")
        if name in ("__repr__", "__str__") and native_text.is_safe(value, name):
            return method(value)
        if name == "__bool__" and method is None:
            return lookup(type(value), "__len__")[1] is None or self.special(value, "__len__") > 0
        if name == "__len__" and full_name(owner) in BRACKETS:
            return method(value)
        if name in ("__eq__", "__hash__") and owner is object:
            return NotImplemented if arguments else id(value)
        raise _Refused


def _special(name: str) -> Callable[..., Any]:
    def method(self: _StandIn, *arguments: Any) -> Any:
        value, attempt = _contents(self)
        return attempt.special(value, name, *arguments)

    return method


class _StandIn:
    """Answers for one of the program's objects, and cannot change it."""

    __slots__ = ("contents",)

    def __init__(self, value: object, attempt: _Attempt) -> None:
        object.__setattr__(self, "contents", (value, attempt))

    def __getattribute__(self, name: str) -> Any:
        value, attempt = _contents(self)
        return attempt.attribute(value, name)

    def __setattr__(self, name: str, value: object) -> None:
        raise _Refused

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        value, attempt = _contents(self)
        return attempt.call(value, *arguments, **keywords)

    __repr__, __str__, __format__ = map(_special, ("__repr__", "__str__", "__format__"))
    __bool__, __eq__, __hash__ = map(_special, ("__bool__", "__eq__", "__hash__"))
    __len__, __iter__, __getitem__ = map(_special, ("__len__", "__iter__", "__getitem__"))
    __contains__ = _special("__contains__")


def _contents(stand_in: _StandIn) -> tuple[Any, _Attempt]:
    return object.__getattribute__(stand_in, "contents")  # type: ignore[no-any-return]


def _real(value: Any) -> Any:
    return _contents(value)[0] if type(value) is _StandIn else value


def _id(value: object) -> int:
    if type(value) is not _StandIn:
        raise _Refused
    return id(_real(value))


def _isinstance(value: object, classes: Any) -> bool:
    wanted = [_real(each) for each in (classes if type(classes) is tuple else (classes,))]
    if not all(type(each) is type for each in wanted):
        raise _Refused
    return any(base is each for base in bases(type(_real(value))) for each in wanted)
