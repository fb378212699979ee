"""Copies of the state that outlives a test, and their differences. None of the program's code is run.

A copy holds scalars and ids only, since holding an object would put off its finalizer.
"""

from __future__ import annotations

import contextlib
import os
import sys
from _thread import _local
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from ..guarded import attributes, bases, full_name, is_literal, namespace, type_name
from ..preview import preview

Step = tuple[str, Any]
"""A way into a value: "." and an attribute, "[" and a key, or "(" and what a function or the like holds."""
Path = tuple[Step, ...]

_MAX_ITEMS, _SHOWN_ITEMS, _CHARS = 2000, 6, 100
_SEQUENCES: tuple[Any, ...] = (list, tuple, deque, set, frozenset)
_KEPT_BY_PYTHON = {"__builtins__", "__warningregistry__", "__slotnames__", "__annotations__", "_abc_impl"}
_KEPT_BY_PYTHON |= {"__spec__", "__loader__", "__dict__", "__weakref__", "__orig_bases__"}
_KEPT_BY_PYTHON |= {"tearDown_exceptions", "_classSetupFailed", "_class_cleanups"}  # by unittest
_MOCK_PARTS = ("_mock_return_value", "_mock_side_effect", "_mock_call_count", "_mock_children")
_module_names: Callable[[Any], dict[str, Any]] = namespace(ModuleType)["__dict__"].__get__


class Copy(NamedTuple):
    form: str
    """scalar, dict, sequence, object, mock or definition."""
    kind: str
    own: Any
    """What is compared besides the parts: a scalar, a size, a text, or a definition's name and id."""
    parts: dict[Step, Copy] | None = None
    """None if they were not looked at."""
    identity: int = 0


class Difference(NamedTuple):
    path: Path
    before: Copy | None
    after: Copy | None


def names_of(module: Any) -> dict[str, Any]:
    return _module_names(module) if issubclass(type(module), ModuleType) else {}


def _is_mock(kind: type) -> bool:
    return any(type_name(each) == "NonCallableMock" for each in bases(kind))


def _key(key: Any) -> Any:
    """A key that can be compared and sent. One that is no literal is known by its text."""
    return key if type(key) is str or type(key) is int else (preview(key, 200),)


def _function_parts(function: Any) -> Iterator[tuple[Step, Any]]:
    code = function.__code__
    defaults = zip(reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()))
    for name, value in (*defaults, *(function.__kwdefaults__ or {}).items()):
        yield ("(", f"default of {name}"), value
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):
            yield ("(", f"closure's {name}"), cell.cell_contents


def parts_of(value: Any) -> Iterator[tuple[Step, Any]]:
    kind = type(value)
    named: Any = ()
    if issubclass(kind, ModuleType):
        named = list(names_of(value).items())
    elif issubclass(kind, type):
        named = list(namespace(value).items())
    elif kind is _local:
        named = list(vars(value).items())
    elif kind is staticmethod or kind is classmethod:
        named = [("__func__", value.__func__)]
    elif _is_mock(kind):
        named = [each for each in attributes(value) if each[0] in _MOCK_PARTS or each[0][:1] != "_"]
    else:
        named = attributes(value, 200)
    yield from (((".", name), each) for name, each in named if name not in _KEPT_BY_PYTHON)
    if issubclass(kind, dict):
        yield from ((("[", _key(key)), each) for key, each in list(islice(dict.items(value), _MAX_ITEMS)))
    elif base := next((each for each in _SEQUENCES if issubclass(kind, each)), None):
        items = list(islice(base.__iter__(value), _MAX_ITEMS))
        items = sorted(items, key=preview) if base in (set, frozenset) else items
        yield from ((("[", index), each) for index, each in enumerate(items))
    elif kind is FunctionType:
        yield from _function_parts(value)
    elif full_name(kind) == "functools._lru_cache_wrapper":
        yield ("(", "cached results"), kind.cache_info(value).currsize
    elif full_name(kind) == "_contextvars.ContextVar":
        with contextlib.suppress(LookupError):
            yield ("(", "value"), value.get()


ABSENT = object()


def part_of(value: Any, step: Step) -> Any:
    """One of `parts_of(value)`, or `ABSENT`."""
    if step[0] == "." and issubclass(type(value), ModuleType):
        return names_of(value).get(step[1], ABSENT)
    if step[0] == "[" and type(value) is dict and type(step[1]) is str:
        return value.get(step[1], ABSENT)
    return next((each for way, each in parts_of(value) if way == step), ABSENT)


class Copier:
    """Makes the copies of one moment."""

    def __init__(self, room: int, is_entered: Callable[[Any], bool] = lambda module: True) -> None:
        """`room` is a count of values. `is_entered` gets the `__module__` of a class or a function."""
        self.room, self._is_entered = room, is_entered
        self._made: dict[tuple[int, int], tuple[Copy, object]] = {}

    def copy(self, value: Any, depth: int) -> Copy:
        self.room -= 1
        if is_literal(value):
            return Copy("scalar", type_name(type(value)), value)
        if (id(value), depth) not in self._made:
            self._made[id(value), depth] = (self._copy(value, depth), value)
        return self._made[id(value), depth][0]

    def parts(self, value: Any, depth: int) -> dict[Step, Copy] | None:
        try:
            return {step: self.copy(each, depth - 1) for step, each in parts_of(value)}
        except RuntimeError:  # Another thread has changed it.
            return None

    def _copy(self, value: Any, depth: int) -> Copy:
        kind = type(value)
        own: Any = None
        form, goes_on = "object", depth > 0 and self.room > 0
        if issubclass(kind, ModuleType):
            form, own, goes_on = "definition", (f"module {names_of(value).get('__name__')}", id(value)), False
        elif issubclass(kind, type):
            form, own = "definition", (f"class {type_name(value)}", id(value))
            goes_on = goes_on and self._is_entered(namespace(value).get("__module__"))
        elif kind is FunctionType or kind is type(len):
            form, own = "definition", (f"function {value.__qualname__}", id(value) * (kind is FunctionType))
            goes_on = goes_on and kind is FunctionType and self._is_entered(value.__module__)
        elif base := next((each for each in (dict, *_SEQUENCES) if issubclass(kind, each)), None):
            form, own = "dict" if base is dict else "sequence", base.__len__(value)
        elif _is_mock(kind):
            form = "mock"
        parts = self.parts(value, depth) if goes_on else None
        if form == "object" and parts == {}:
            own = repr(value) if full_name(kind) == "itertools.count" else preview(value, _CHARS)
        return Copy(form, type_name(kind), own, parts, id(value))


def differences(
    before: Copy | None, after: Copy | None, path: Path, seen: set[object]
) -> Iterator[Difference]:
    """The smallest parts that differ. What several paths lead to is given once for each `seen`."""
    if before is None or after is None or before[:2] != after[:2]:
        if before is not after:
            yield Difference(path, before, after)
        return
    has_parts = before.parts is not None and after.parts is not None
    is_comparable = has_parts or before.form != "object"
    is_same = before.own == after.own or repr(before.own) == "nan" == repr(after.own) or not is_comparable
    if before.form != "scalar":
        key = (before.identity, after.identity)
        if key in seen:
            return
        seen.update([key] if has_parts else [])
    if not is_same and not (before.form == "dict" and has_parts and max(before.own, after.own) <= _MAX_ITEMS):
        yield Difference(path, before, after)
    elif before.parts is not None and after.parts is not None:
        found = [
            each
            for step in {**before.parts, **after.parts}
            for each in differences(before.parts.get(step), after.parts.get(step), (*path, step), seen)
        ]
        own_count = sum(len(each.path) == len(path) + 1 for each in found)
        is_whole = own_count > {"sequence": 1, "dict": 3}.get(before.form, _MAX_ITEMS) and len(path) > 1
        yield from [Difference(path, before, after)] if is_whole else found


def text_of(copy: Copy | None, name: str, depth: int = 2) -> str:
    """`name` decides whether the value is masked."""
    if copy is None:
        return "unset"
    if copy.form == "scalar":
        return preview(copy.own, _CHARS, name)
    if copy.form == "definition":
        return f"<{copy.own[0]}>"
    if copy.form == "object" and copy.own is not None:
        return str(copy.own) if preview("text", name=name) == "'text'" else f"<{copy.kind}>"
    if copy.form == "mock" or not depth or copy.parts is None:
        return f"<{copy.kind}>" if copy.own is None else f"{copy.kind}[{copy.own}]"
    texts: list[str] = []
    for (way, key), part in copy.parts.items():
        if (way == "[") == (copy.form != "object") and len(texts) <= _SHOWN_ITEMS:
            label = "" if copy.form == "sequence" else f"{key_text(key)}: " if way == "[" else f"{key}="
            is_masked = preview("text", name=name) != "'text'"
            texts.append(label + text_of(part, name if is_masked or not label else str(key), depth - 1))
    is_cut = len(texts) > _SHOWN_ITEMS
    listed = ", ".join([*texts[:_SHOWN_ITEMS], "…"] if is_cut else texts)
    if copy.form == "object":
        return f"{copy.kind}({listed})"
    ends = "[]" if copy.kind == "list" else "()" if copy.kind == "tuple" else "{}"
    is_plain = copy.kind in ("list", "tuple", "dict") and not is_cut
    return ("" if is_plain else f"{copy.kind}[{copy.own}] ") + ends[0] + listed + ends[1]


def key_text(key: Any) -> str:
    return str(key[0]) if type(key) is tuple else preview(key, 60)


def _environment() -> object:
    held = dict(attributes(os.environ)).get("_data")
    pairs = list(held.items()) if type(held) is dict else []
    return {os.fsdecode(name): os.fsdecode(value) for name, value in pairs if name[:7] != b"PYTEST_"}


def _loggers() -> object:
    root = names_of(sys.modules["logging"])["root"]
    manager = dict(attributes(namespace(bases(type(root))[1])["manager"]))
    found: dict[str, object] = {"disable": manager.get("_disable")}
    for name, logger in [("root", root), *manager["loggerDict"].items()]:  # type: ignore[attr-defined]
        held: dict[str, Any] = dict(attributes(logger))
        for key in ("handlers", "filters"):
            kinds = [type(each) for each in held.get(key, ())]
            held[key] = [type_name(each) for each in kinds if not full_name(each).startswith("_pytest")]
        usual = {"level": 0, "propagate": True, "disabled": False, "handlers": [], "filters": []}
        found.update({f"{name}.{key}": held[key] for key in usual if held.get(key, usual[key]) != usual[key]})
    return found


def _decimal_context() -> object:
    context = names_of(sys.modules["_decimal"])["getcontext"]()
    traps = sorted(type_name(signal) for signal, is_on in context.traps.items() if is_on)
    return {"traps": traps, **{key: getattr(context, key) for key in ("prec", "rounding", "Emin", "Emax")}}


def _warning_filters() -> object:
    filters = names_of(sys.modules["warnings"])["filters"]
    return [f"{each[0]} {type_name(each[2])}" for each in filters]


_getcwd, _getrecursionlimit = os.getcwd, sys.getrecursionlimit
PROCESS: dict[str, tuple[Callable[[], object], set[str]]] = {
    "os.environ": (_environment, {"environ", "getenv"}),
    "the working folder": (_getcwd, {"getcwd", "cwd", "open", "abspath", "exists", "read_text", "listdir"}),
    "sys.path": (lambda: sys.path, {"import_module", "__import__"}),
    "logging": (_loggers, {"logging", "caplog", "assertLogs", "getLogger"}),
    "warnings.filters": (_warning_filters, {"warnings", "warn", "warns"}),
    "the decimal context": (_decimal_context, {"Decimal", "decimal", "quantize"}),
    "the recursion limit": (_getrecursionlimit, {"RecursionError"}),
    "the locale": (lambda: sys.modules["_locale"].setlocale(sys.modules["_locale"].LC_ALL), {"locale"}),
    "the time zone": (lambda: sys.modules["time"].tzname, {"localtime", "fromtimestamp", "astimezone"}),
}
"""How to read each piece of the process's own state, and the names by which code would use it."""
