"""Breaks a value into the text or the items of its preview, without running its code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from gc import get_referents
from itertools import islice
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any

from .guarded import attributes, bases, full_name, is_literal, lookup, namespace, type_name

_MAX_INT_BITS = 14_000  # Just under the 4,300 digits that Python turns into text.
SAFE_TO_REPR = frozenset(
    {f"builtins.{name}" for name in ("bool", "NoneType", "complex", "range", "ellipsis")}
    | {f"datetime.{name}" for name in ("date", "timedelta", "timezone")}
    | {
        f"{module}.{pure}{system}Path"
        for module in ("pathlib", "pathlib._local")
        for pure in ("", "Pure")
        for system in ("Posix", "Windows")
    }
    | {"decimal.Decimal", "fractions.Fraction", "uuid.UUID", "re.Pattern"}
)
BRACKETS = {
    "builtins.list": ("[", "]"),
    "builtins.tuple": ("(", ")"),
    "builtins.dict": ("{", "}"),
    "builtins.set": ("{", "}"),
    "builtins.frozenset": ("{", "}"),
    "builtins.dict_keys": ("[", "]"),
    "builtins.dict_values": ("[", "]"),
    "builtins.dict_items": ("[", "]"),
    "array.array": ("[", "]"),
    "collections.deque": ("[", "]"),
    "collections.defaultdict": ("{", "}"),
    "collections.OrderedDict": ("{", "}"),
    "collections.Counter": ("{", "}"),
}
TEST_CASE_INTERNALS = frozenset(
    {"_testMethodName", "_outcome", "_testMethodDoc", "_cleanups", "_subtest", "_type_equality_funcs"}
)
_COPIED_BY_WRAPS = frozenset(
    {
        "__module__",
        "__name__",
        "__qualname__",
        "__doc__",
        "__annotations__",
        "__annotate__",
        "__type_params__",
    }
)
_CALLABLE_KINDS = {
    "builtins.function": "function",
    "builtins.builtin_function_or_method": "function",
    "builtins.generator": "generator",
    "builtins.coroutine": "coroutine",
    "builtins.async_generator": "async_generator",
}


class Text:
    """A rendering that has no parts. `size` is its full length, of which `text` may be only the start."""

    def __init__(self, text: Any, size: int, unit: str = "chars", quote: Callable[[Any], str] = str) -> None:
        self.text, self.size, self.unit, self.quote = text, size, unit, quote

    def whole(self) -> str | None:
        return self.quote(self.text) if self.size == len(self.text) else None

    def cut(self, room: int) -> str:
        """The text shortened to about `room` characters, with its full size after it."""
        note = f" ({self.size} {self.unit})" if self.unit else ""
        keep = min(len(self.text), max(room - len(note) - len(self.quote(self.text[:0])) - 1, 4))
        while keep > 4 and (excess := len(self.quote(self.text[:keep])) + 1 + len(note) - room) > 0:
            keep -= max(1, excess // 10)
        shown = self.quote(self.text[:keep])
        closing = max(shown.rfind("'"), shown.rfind('"')) if self.quote is not str else len(shown)
        return f"{shown[:closing]}…{shown[closing:]}{note}"


class Group:
    """A rendering made of items: (key, value) pairs, joined by `joiner` unless that is empty."""

    def __init__(self, opening: str, items: list[Any], closing: str, joiner: str = "", size: int = 0) -> None:
        self.opening, self.items, self.closing, self.joiner = opening, items, closing, joiner
        self.size = max(size, len(items))
        self.cut_ends = (opening, closing)  # used in their place when items are left out


def label(text: str) -> Text:
    return Text(text, len(text), "")


def integer(value: int) -> Text:
    bits = int.bit_length(value)
    if bits > _MAX_INT_BITS:
        return label(f"{'-' if int.__lt__(value, 0) else ''}… (int of {bits} bits)")
    text = int.__repr__(value)
    return Text(text, len(text), "chars" if text.startswith("-") else "digits")


def is_plain_time(value: Any) -> bool:
    if full_name(type(value)) not in ("datetime.datetime", "datetime.time"):
        return False
    return value.tzinfo is None or full_name(type(value.tzinfo)) in ("datetime.timezone", "zoneinfo.ZoneInfo")


def _are_literals(values: Iterable[object]) -> bool:
    return all(map(is_literal, values))


def container(value: Any, base: Any, count: int) -> Group:
    """The first `count` items, read through `base`, the class in `BRACKETS` that the value inherits from."""
    cls, kind = type(value), type_name(base)
    opening, closing = BRACKETS[full_name(base)]
    if issubclass(base, dict):
        size, items = dict.__len__(value), list(islice(dict.items(value), count))
        # Walking an OrderedDict hashes its keys, which would run the code of a key that has any.
        if kind == "OrderedDict" and _are_literals(list(islice(dict.keys(value), 1000))):
            items = list(islice(base.items(value), count))
        elif kind == "Counter" and size == len(items) and all(type(item) is int for _, item in items):
            items.sort(key=lambda pair: -pair[1])
        group = Group(opening, items, closing, ": ", size)
    else:
        size, items = base.__len__(value), list(islice(base.__iter__(value), count))
        group = Group(opening, [("", item) for item in items], closing, "", size)
    group.cut_ends = (f"{type_name(cls)}[{group.size}] {opening}", closing)
    if base is tuple and group.size == 1:
        group.closing = ",)"
    if not items and kind in ("set", "frozenset", "Counter", "OrderedDict"):
        group.opening, group.closing = f"{type_name(cls)}(", ")"
    elif cls is not base or kind not in ("list", "tuple", "dict", "set"):
        before = after = ""
        if kind == "defaultdict":
            factory = base.default_factory.__get__(value)
            before = f"{_callable_name(factory) or ('None' if factory is None else '…')}, "
        elif kind == "array":
            before = f"{base.typecode.__get__(value)!r}, "
        elif kind == "deque" and base.maxlen.__get__(value) is not None:
            after = f", maxlen={base.maxlen.__get__(value)}"
        group.opening, group.closing = f"{type_name(cls)}({before}{opening}", f"{group.closing}{after})"
    return group


def by_attributes(value: object, count: int) -> Text | Group:
    """An object as `Class(name=value, ...)`."""
    cls = type(value)
    if base := next((each for each in bases(cls) if full_name(each) in BRACKETS), None):
        group = container(value, base, count)  # Its attributes alone would make it look empty.
        if group.size or not attributes(value, 1):
            return group
    hidden = {name for name, field in _fields(cls).items() if not field.repr}
    if "unittest.case.TestCase" in map(full_name, bases(cls)):
        hidden |= TEST_CASE_INTERNALS
    stored = attributes(value, count + len(hidden) + len(_COPIED_BY_WRAPS))
    if "_testMethodName" in hidden:  # pytest stores the running test's method on the instance.
        hidden |= {item for name, item in stored if name == "_testMethodName" and type(item) is str}
    stored.sort(key=lambda pair: pair[0] in _COPIED_BY_WRAPS)
    items = [(unmangled(cls, name), item) for name, item in stored if name not in hidden]
    holds_attributes = any(lookup(cls, name)[1] is not None for name in ("__dict__", "__slots__"))
    if not items and (not holds_attributes or lookup(cls, "__next__")[1]):
        return label(f"<{type_name(cls)}>")
    return Group(f"{type_name(cls)}(", items, ")", "=")


def reordered(group: Group, first: Sequence[str]) -> Group:
    """A group of fields, beginning with those that `first` names."""
    items = sorted(group.items, key=lambda pair: first.index(pair[0]) if pair[0] in first else len(first))
    return Group(group.opening, items, group.closing, group.joiner, group.size)


def unmangled(cls: type, name: str) -> str:
    """An attribute's name as the source has it: `__size` for `_Cache__size`."""
    owner, private, rest = name[1:].partition("__")
    if private and name[0] == "_" and any(type_name(each).lstrip("_") == owner for each in bases(cls)):
        return private + rest
    return name


def _fields(cls: type) -> dict[str, Any]:
    """A dataclass's fields, without its class variables; empty for any other class."""
    fields = lookup(cls, "__dataclass_fields__")[1]
    if type(fields) is not dict:
        return {}
    return {name: field for name, field in fields.items() if field._field_type.name == "_FIELD"}


def _callable_name(value: Any) -> str | None:
    cls = type(value)
    if issubclass(cls, type):
        module, _, name = full_name(value).rpartition(".")
        return f"<class '{name if module == 'builtins' else f'{module}.{name}'}'>"
    if cls is MethodType and type(value.__func__) is FunctionType:
        return f"<method {value.__func__.__qualname__.rpartition('<locals>.')[2]}>"
    kind = _CALLABLE_KINDS.get(full_name(cls))
    return f"<{kind} {value.__name__}>" if kind else None


def _future(value: Any, base: type) -> Text | Group:
    state, result, error = (
        namespace(base)[name].__get__(value) for name in ("_state", "_result", "_exception")
    )
    opening = f"<{type_name(type(value))} {state.lower()}"
    if state != "FINISHED":
        return label(f"{opening}>")
    return Group(f"{opening} ", [("result", result) if error is None else ("exception", error)], ">", "=")


def by_contents(value: Any, owner: type, count: int) -> Text | Group:
    """An object whose `__repr__` is not run, by what it holds."""
    if full_name(owner) == "functools.partial" and type(namespace(owner).get("func")) is MemberDescriptorType:
        fields = [(name, namespace(owner)[name].__get__(value)) for name in ("func", "args", "keywords")]
        return Group(f"{type_name(type(value))}(", fields, ")", "=")
    return by_attributes(value, count)


def standard_form(value: Any, owner: type, method: Any, count: int) -> Text | Group | None:
    """The form of a value whose `__repr__` comes from the standard library, and need not be run."""
    cls, kind = type(value), full_name(owner)
    opening = f"{type_name(cls)}("
    if name := _callable_name(value):
        return label(name)
    if kind == "builtins.module":
        own = dict(attributes(value, 5)).get("__name__")
        return label(f"<module {own}>" if type(own) is str else "<module>")
    if kind == "builtins.mappingproxy" and type(mapping := get_referents(value)[0]) is dict:
        return Group(opening + "{", list(islice(mapping.items(), count)), "})", ": ", len(mapping))
    if issubclass(owner, BaseException) and kind.startswith("builtins."):
        arguments = namespace(BaseException)["args"].__get__(value)
        return Group(opening, [("", item) for item in arguments[:count]], ")", "", len(arguments))
    if kind in ("_asyncio.Future", "_asyncio.Task"):
        return _future(value, next(each for each in bases(owner) if full_name(each) == "_asyncio.Future"))
    if kind == "builtins.slice":
        return Group(opening, [("", value.start), ("", value.stop), ("", value.step)], ")")
    if type(method) is not FunctionType:
        return None
    module = method.__globals__.get("__name__")
    if module == "enum":
        stored = dict(attributes(value))
        if type(stored.get("_name_")) is str:
            return Group(f"<{type_name(cls)}.{stored['_name_']}: ", [("", stored["_value_"])], ">")
    if module == "collections" and issubclass(owner, tuple):
        return Group(opening, list(zip(namespace(owner)["_fields"], tuple.__iter__(value))), ")", "=")
    inner = method.__dict__.get("__wrapped__")
    generated = type(inner) is FunctionType and inner.__qualname__.startswith("__create_fn__")
    if generated and "__dataclass_fields__" in namespace(owner):
        stored = dict(attributes(value, 1000))
        names = [name for name, field in _fields(owner).items() if field.repr]
        for name in names:
            default = lookup(cls, name)
            if name not in stored and default[0] is not object and _are_literals(default[1:]):
                stored[name] = default[1]
        items = [(name, stored[name]) for name in names if name in stored]
        return Group(opening, items, ")", "=", len(names))
    return None
