"""One-line renderings of the debugged program's values, in bounded time and without changing them.

A value is described by the class that supplies its `__repr__`, and read through that class's own
methods, so that no override in a subclass runs.
"""

from __future__ import annotations

import _thread
import re
import time
from collections.abc import Callable, Iterable
from gc import get_referents
from itertools import islice
from types import FunctionType, MethodType

from . import masking
from .guarded import (
    REPR_SECONDS,
    ReprFailed,
    attributes,
    first_attributes,
    full_name,
    guarded_repr,
    lookup,
    namespace,
    type_name,
)

TYPE_CHECKING = False  # Importing typing would slow the start of the debugged program.
if TYPE_CHECKING:
    from typing import Any

__all__ = ["attributes", "preview", "redact", "start_thread"]


def _start_bare_thread(work: Callable[[], None]) -> None:
    _thread.start_new_thread(work, ())


redact = True
run_reprs = True
"""False while the program has yet to go on, since a `__repr__` written in Python might change its course."""
start_thread: Callable[[Callable[[], None]], None] = _start_bare_thread

_MAX_DEPTH = 50
_LOOKAHEAD = 1024  # How far past a cut to look for the rest of a secret.
_MAX_INT_BITS = 14_000  # Just under the 4,300 digits that Python turns into text.
_ALIKE = ("int", "float", "str", "bytes", "bool", "NoneType")
_SAFE = frozenset(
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
_BRACKETS = {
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
_NAMED = {
    "builtins.function": "function",
    "builtins.builtin_function_or_method": "function",
    "builtins.generator": "generator",
    "builtins.coroutine": "coroutine",
    "builtins.async_generator": "async_generator",
}


def preview(value: object, limit: int = 100, name: str = "") -> str:
    """The value on one line of about `limit` characters at most, with `…` wherever some is left out.

    `name` is the variable or expression that holds it, and decides whether it is masked. Never raises.
    """
    cls = type(value)
    try:
        if cls is bool or cls is float or value is None:
            return repr(value)
        if type(value) is int and -(10**18) < value < 10**18:
            return repr(value)
        if type(value) is str and len(value) <= limit:
            text = repr(masking.mask_data(value, name) if redact else value)
            if len(text) <= limit:
                return text
        return _Writer(limit).fit(value, limit, name)
    except Exception:
        return f"<{type_name(cls)} …>"


class _Text:
    """A rendering that has no parts. `size` is its full length, of which `text` may be only the start."""

    def __init__(self, text: Any, size: int, unit: str = "chars", quote: Callable[[Any], str] = str) -> None:
        self.text, self.size, self.unit, self.quote = text, size, unit, quote

    def whole(self) -> str | None:
        return self.quote(self.text) if self.size == len(self.text) else None

    def cut(self, room: int) -> str:
        note = f" ({self.size} {self.unit})" if self.unit else ""
        keep = min(len(self.text), max(room - len(note) - len(self.quote(self.text[:0])) - 1, 4))
        while keep > 4 and (excess := len(self.quote(self.text[:keep])) + 1 + len(note) - room) > 0:
            keep -= max(1, excess // 10)
        shown = self.quote(self.text[:keep])
        closing = max(shown.rfind("'"), shown.rfind('"')) if self.quote is not str else len(shown)
        return f"{shown[:closing]}…{shown[closing:]}{note}"


class _Group:
    """A rendering made of items: (key, value) pairs, joined by `sign` unless that is empty."""

    def __init__(self, opening: str, items: list[Any], closing: str, sign: str = "", size: int = 0) -> None:
        self.opening, self.items, self.closing, self.sign = opening, items, closing, sign
        self.size = max(size, len(items))
        self.cut_ends = (opening, closing)


class _Writer:
    """The state of one preview."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._count = limit // 3 + 2  # An item and its comma take three characters at least.
        self._open: list[int] = []
        self._forms: dict[tuple[int, str], tuple[object, _Text | _Group]] = {}
        self._reprs: dict[int, str | ReprFailed] = {}
        self._repr_seconds = 0.0

    def fit(self, value: object, room: int, name: str) -> str:
        """The whole rendering if it fits the room, else a shortened one."""
        whole = self._whole(value, room, name)
        if whole is not None:
            return whole
        form = self._form(value, name)
        if isinstance(form, _Text):
            whole, cut = form.whole(), form.cut(room)
            return whole if whole is not None and len(whole) <= len(cut) else cut
        opening, closing = form.cut_ends
        room -= len(opening) + len(closing)
        parts: list[str] = []
        if id(value) not in self._open and len(self._open) < _MAX_DEPTH:
            self._open.append(id(value))
            for index in range(len(form.items)):
                left = form.size - index
                free = room - (3 if left > 1 else 0)
                part = self._fit_item(form, index, name, free, left) if free > 0 else None
                if part is None:
                    break
                parts.append(part)
                room -= len(part) + 2
            self._open.pop()
        return opening + ", ".join(parts if len(parts) == form.size else [*parts, "…"]) + closing

    def _fit_item(self, group: _Group, index: int, name: str, room: int, left: int) -> str | None:
        key, item = group.items[index]
        label = key + "=" if group.sign == "=" else ""
        if group.sign == ": ":
            label = self.fit(key, max(room // 2, min(room, 24)), "") + ": "
        name = _item_name(group, index, name)
        room -= len(label)
        text = self._whole(item, room, name)
        if text is None and room > 0 and (group.sign or index == 0 or left < 3):
            # One long field must leave room for those after it.
            share = max(room // min(left, 3), min(room, 26)) if group.sign or left < 4 else room
            text = self.fit(item, share, name)
        return label + text if text is not None and len(text) <= room else None

    def _whole(self, value: object, room: int, name: str) -> str | None:
        """The rendering with nothing left out, or None if that does not fit."""
        if room <= 0:
            return None
        if type(value) is int and -(10**18) < value < 10**18:
            text: str | None = repr(value)
        elif isinstance(form := self._form(value, name), _Text):
            text = form.whole()
        elif id(value) in self._open:
            text = f"{form.opening}…{form.closing.lstrip(',')}"
        elif form.size > len(form.items) or len(self._open) >= _MAX_DEPTH:
            text = None
        else:
            self._open.append(id(value))
            text = self._whole_group(form, room, name)
            self._open.pop()
        return text if text is not None and len(text) <= room else None

    def _whole_group(self, group: _Group, room: int, name: str) -> str | None:
        room -= len(group.opening) + len(group.closing)
        parts = []
        for index, (key, item) in enumerate(group.items):
            label = self._whole(key, room, "") if group.sign == ": " else key
            if label is None:
                return None
            label += group.sign
            text = self._whole(item, room - len(label), _item_name(group, index, name))
            if text is None:
                return None
            parts.append(label + text)
            room -= len(parts[-1]) + 2
        return group.opening + ", ".join(parts) + group.closing

    def _form(self, value: object, name: str) -> _Text | _Group:
        # Each value is read once, so a container that another thread changes is shown consistently.
        key = (id(value), name)
        if key not in self._forms:
            try:
                self._forms[key] = (value, self._describe(value, name))
            except Exception:
                self._forms[key] = (value, _label(f"<{type_name(type(value))} …>"))
        return self._forms[key][1]

    def _describe(self, value: Any, name: str) -> _Text | _Group:
        cls = type(value)
        owner, method = lookup(cls, "__repr__")
        kind = full_name(owner)
        if owner is str or owner is bytes or owner is bytearray:
            return self._string(value, owner, name)
        if owner is int:
            return _integer(value)
        if owner is float:
            return _label(float.__repr__(value))
        if kind in _BRACKETS:
            return _container(value, owner, self._count)
        if owner is object or kind == "types.SimpleNamespace":
            return _record(value, self._count)
        if full_name(cls) in _SAFE or _is_plain_time(value):
            return self._foreign_text(repr(value), name)
        known = _known_form(value, owner, method, self._count)
        if known is None and not run_reprs and type(method) is FunctionType and not _is_sealed(kind):
            return _record(value, self._count)
        return known or self._by_repr(value, name)

    def _string(self, value: Any, base: Any, name: str) -> _Text:
        size = base.__len__(value)
        start = base.__getitem__(value, slice(self._limit + _LOOKAHEAD))
        text = start if base is str else start.decode("latin-1")
        if redact and masking.is_secret(name, text):
            text, size = masking.MASK, len(masking.MASK)
        else:
            text = self._masked(text, size)
        quote = repr if base is str else lambda part: repr(base(part, "latin-1"))
        return self._sized(text, size, "chars" if base is str else "bytes", quote)

    def _masked(self, start: str, size: int) -> str:
        if size == len(start):
            return masking.mask(start) if redact else start
        return masking.cover(start[: self._limit], masking.spans(start) if redact else [])

    def _sized(self, text: str, size: int, unit: str, quote: Callable[[Any], str]) -> _Text:
        complete = size <= self._limit + _LOOKAHEAD and len(text) <= self._limit
        return _Text(text, len(text) if complete else size, unit, quote)

    def _foreign_text(self, text: str, name: str) -> _Text:
        size = len(text)
        text = self._masked(text[: self._limit + _LOOKAHEAD], size)
        if redact and name and text.endswith(("'", '"', ")")):
            text = masking.mask_value(name, text)
        if " at 0x" in text:
            text = re.sub(r" at 0x[0-9a-fA-F]+(?=[>;,])", "", text)
        if not text.isprintable():
            text = " ".join(line.strip() for line in text.splitlines())
            text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
        return self._sized(text, size, "chars", str)

    def _by_repr(self, value: object, name: str) -> _Text | _Group:
        if id(value) not in self._reprs:
            started = time.monotonic()
            try:
                if self._repr_seconds >= REPR_SECONDS:
                    raise ReprFailed("repr not run")
                self._reprs[id(value)] = guarded_repr(value, start_thread)
            except ReprFailed as failure:
                self._reprs[id(value)] = ReprFailed(str(failure))
            self._repr_seconds += time.monotonic() - started
        result = self._reprs[id(value)]
        if isinstance(result, str):
            return self._foreign_text(result, name)
        return _record(value, self._count, f" <{result}>")


def _is_sealed(owner: str) -> bool:
    """Whether the class's `__repr__` is a library's that is known to change nothing."""
    return owner.partition(".")[0] in (
        "pandas",
        "torch",
        "ipaddress",
        "pathlib",
        "threading",
        "os",
        "argparse",
    )


def _label(text: str) -> _Text:
    return _Text(text, len(text), "")


def _item_name(group: _Group, index: int, name: str) -> str:
    """The name that decides whether an item is masked: its key, the flag before it, or the group's."""
    if group.sign:
        return _as_name(group.items[index][0]) or ""
    before = _as_name(group.items[index - 1][1]) if index else None
    if before is not None and group.size == 2 and group.opening == "(" and " " not in before[-60:]:
        return name if masking.is_secret(name, before) else before[-60:]
    return masking.flag_name(before) or name


def _as_name(key: Any) -> str | None:
    """The end of a text key. Headers and environments often have keys that are bytes or `str` subclasses."""
    if issubclass(type(key), str):
        return str.__getitem__(key, slice(-200, None))
    return key[-200:].decode("latin-1") if type(key) is bytes else None


def _integer(value: int) -> _Text:
    bits = int.bit_length(value)
    if bits > _MAX_INT_BITS:
        return _label(f"{'-' if int.__lt__(value, 0) else ''}… (int of {bits} bits)")
    text = int.__repr__(value)
    return _Text(text, len(text), "chars" if text.startswith("-") else "digits")


def _is_plain_time(value: Any) -> bool:
    if full_name(type(value)) not in ("datetime.datetime", "datetime.time"):
        return False
    return value.tzinfo is None or full_name(type(value.tzinfo)) in ("datetime.timezone", "zoneinfo.ZoneInfo")


def _are_plain(values: Iterable[object]) -> bool:
    return all(full_name(type(value)).removeprefix("builtins.") in _ALIKE for value in values)


def _container(value: Any, base: Any, count: int) -> _Group:
    cls, kind = type(value), type_name(base)
    opening, closing = _BRACKETS[full_name(base)]
    if issubclass(base, dict):
        size, items = dict.__len__(value), list(islice(dict.items(value), count))
        # Walking an OrderedDict hashes its keys, which would run the code of a key that has any.
        if kind == "OrderedDict" and _are_plain(list(islice(dict.keys(value), 1000))):
            items = list(islice(base.items(value), count))
        elif kind == "Counter" and size == len(items) and all(type(item) is int for _, item in items):
            items.sort(key=lambda pair: -pair[1])
        group = _Group(opening, items, closing, ": ", size)
    else:
        size, items = base.__len__(value), list(islice(base.__iter__(value), count))
        group = _Group(opening, [("", item) for item in items], closing, "", size)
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


def _record(value: object, count: int, note: str = "") -> _Text | _Group:
    cls = type(value)
    hidden = {name for name, field in _fields(cls).items() if not field.repr}
    items = [pair for pair in first_attributes(value, count + len(hidden)) if pair[0] not in hidden]
    holds_attributes = any(lookup(cls, name)[1] is not None for name in ("__dict__", "__slots__"))
    if not items and (not holds_attributes or lookup(cls, "__next__")[1]):
        return _label(f"<{type_name(cls)}>{note}")
    return _Group(f"{type_name(cls)}(", items, f"){note}", "=")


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
    kind = _NAMED.get(full_name(cls))
    return f"<{kind} {value.__name__}>" if kind else None


def _known_form(value: Any, owner: type, method: Any, count: int) -> _Text | _Group | None:
    """The form of a value whose `__repr__` comes from the standard library, and need not be run."""
    cls, kind = type(value), full_name(owner)
    opening = f"{type_name(cls)}("
    if label := _callable_name(value):
        return _label(label)
    if kind == "builtins.module":
        name = dict(first_attributes(value, 5)).get("__name__")
        return _label(f"<module {name}>" if type(name) is str else "<module>")
    if kind == "builtins.mappingproxy" and type(mapping := get_referents(value)[0]) is dict:
        return _Group(opening + "{", list(islice(mapping.items(), count)), "})", ": ", len(mapping))
    if issubclass(owner, BaseException) and kind.startswith("builtins."):
        arguments = namespace(BaseException)["args"].__get__(value)
        return _Group(opening, [("", item) for item in arguments[:count]], ")", "", len(arguments))
    if type(method) is not FunctionType:
        return None
    module = method.__globals__.get("__name__")
    if module == "enum":
        held = dict(attributes(value))
        if type(held.get("_name_")) is str:
            return _Group(f"<{type_name(cls)}.{held['_name_']}: ", [("", held["_value_"])], ">")
    if module == "collections" and issubclass(owner, tuple):
        return _Group(opening, list(zip(namespace(owner)["_fields"], tuple.__iter__(value))), ")", "=")
    inner = method.__dict__.get("__wrapped__")
    generated = type(inner) is FunctionType and inner.__qualname__.startswith("__create_fn__")
    if generated and "__dataclass_fields__" in namespace(owner):
        held = dict(first_attributes(value, 1000))
        names = [name for name, field in _fields(owner).items() if field.repr]
        for name in names:
            default = lookup(cls, name)
            if name not in held and default[0] is not object and _are_plain(default[1:]):
                held[name] = default[1]
        return _Group(opening, [(name, held[name]) for name in names if name in held], ")", "=", len(names))
    return None
