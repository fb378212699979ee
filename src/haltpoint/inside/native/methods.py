"""The standard libraries' methods that only read, for `expressions`."""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from . import objects
from .objects import Items, Value, Variant, shape_of
from .parsing import Char, Unsigned, Unsupported

NOT_FOUND = Unsigned((1 << 64) - 1)
_Methods = dict[str, Callable[..., Any]]
"""By their names, separated by spaces."""
_VIEWS = ("as_str", "as_ref", "as_deref", "as_slice", "clone", "copied", "cloned", "to_owned", "iter")
_INSTEAD = {
    "string": 's == "a", s.starts_with("a"), s.contains("a") or s.{size}()',
    "list": "v[0], v.{size}() or v.contains(3)",
    "map": 'm["key"], m.{has}("key") or m.{size}()',
    "set": "s.contains(3) or s.{size}()",
    "enum": "x == Some(3), x.is_some() or x.unwrap()",
}


class Reader(Protocol):
    """What the methods need of the evaluator."""

    is_rust: bool

    def plain(self, value: Any) -> Any: ...

    def text(self, value: Any) -> bytes: ...

    def equal(self, left: Any, right: Any) -> bool: ...

    def describe(self, found: Any) -> list[str]: ...


class Position(NamedTuple):
    """What `find` and `end` give."""

    is_end: bool


def single(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def _option(*held: Any) -> Variant:
    return Variant("Some", held[:1]) if held else Variant("None")


def item(reader: Reader, holder: Any, key: Any) -> Any:
    """`holder[key]`, which adds nothing to a map."""
    if isinstance(holder, Value) and shape_of(holder) not in ("string", "list", "map"):
        raise Unsupported(f"{objects.short_type(holder)} cannot be indexed; index one of its members")
    return call(reader, holder, "at", [key])


def call(reader: Reader, holder: Any, name: str, arguments: list[Any]) -> Any:
    shape = shape_of(holder) if isinstance(holder, Value) else ""
    if (
        name in _VIEWS
        and reader.is_rust
        and not arguments
        and (shape or isinstance(reader.plain(holder), (Variant, bytes)))
    ):
        return holder
    if shape in ("list", "set", "map"):
        offered = _of_map(reader, holder) if shape == "map" else _of_items(reader, holder.items())
    elif shape == "cell":
        offered = {"borrow get": lambda: objects.target_of(holder)}
    elif shape == "pointer":
        offered = {"get": lambda: objects.pointer_in(holder)}
    elif isinstance(plain := reader.plain(holder), bytes):
        shape, offered = "string", _of_text(reader, plain)
    elif isinstance(plain, Variant):
        shape, offered = "enum", _of_variant(plain)
    else:
        offered = {"abs": lambda: abs(plain)} if isinstance(plain, (int, float)) else {}
    method = next((each for names, each in offered.items() if name in names.split()), None)
    if method and method.__code__.co_argcount == len(arguments):
        return method(*arguments)
    words = {"size": "len", "has": "contains_key"} if reader.is_rust else {"size": "size", "has": "count"}
    instead = _INSTEAD.get(shape, "").format(**words)
    if not shape and isinstance(holder, Value):
        instead = " or ".join([f"its member {known}" for known, _ in holder.fields() if known][:3])
    raise Unsupported(f"{name}() cannot be called here" + (f"; use {instead}" if instead else ""))


def _of_size(count: Callable[[], int]) -> _Methods:
    return {"size length len count": lambda: Unsigned(count()), "empty is_empty": lambda: not count()}


def _of_items(reader: Reader, items: Sequence[Any]) -> _Methods:
    def count(wanted: Any) -> int:
        return sum(reader.equal(each, wanted) for each in objects.walked(iter(items)))

    def get(index: int) -> Variant:
        return _option(items[index]) if 0 <= index < len(items) else _option()

    end = get if reader.is_rust else items.__getitem__
    return {
        "at": lambda index: items[operator.index(reader.plain(index))],
        "get": lambda index: get(reader.plain(index)),
        "front first": lambda: end(0),
        "back last": lambda: end(max(len(items) - 1, 0)),
        "contains": lambda wanted: count(wanted) > 0,
        **({} if reader.is_rust else {"count": lambda wanted: Unsigned(count(wanted))}),
        "find": lambda wanted: Position(not count(wanted)),
        "end": lambda: Position(True),
        **_of_size(items.__len__),
    }


def _of_map(reader: Reader, holder: Value) -> _Methods:
    def under(key: Any) -> list[Value]:
        found = (each for known, each in objects.walked(holder.entries()) if reader.equal(known, key))
        return (
            list(found) if "multi" in objects.template_of(holder) else list(filter(None, [next(found, None)]))
        )

    def at(key: Any) -> Value:
        if found := under(key):
            return found[0]
        test = "contains_key" if reader.is_rust else "count"
        raise ValueError(f"the map has no key {reader.describe(key)[1]}; test with {test}(key) first")

    return {
        "at": at,
        "get": lambda key: _option(*under(key)),
        "contains contains_key": lambda key: bool(under(key)),
        "count": lambda key: Unsigned(len(under(key))),
        "find": lambda key: Position(not under(key)),
        "end": lambda: Position(True),
        **_of_size(lambda: len(holder.items())),
    }


def _of_text(reader: Reader, data: bytes) -> _Methods:
    def find(part: Any) -> Any:
        index = data.find(reader.text(part))
        if reader.is_rust:
            return _option(index) if index >= 0 else _option()
        return Unsigned(index) if index >= 0 else NOT_FOUND

    characters = Items(len(data), lambda index: Char(data[index]))
    return {
        "starts_with": lambda part: data.startswith(reader.text(part)),
        "ends_with": lambda part: data.endswith(reader.text(part)),
        "contains": lambda part: reader.text(part) in data,
        "find": find,
        "compare": lambda other: (data > reader.text(other)) - (data < reader.text(other)),
        "substr": lambda start, count: data[reader.plain(start) :][: reader.plain(count)],
        "c_str data to_string": lambda: data,
        "trim": lambda: data.decode().strip().encode(),
        "at": lambda index: characters[operator.index(reader.plain(index))],
        "front": lambda: characters[0],
        "back": lambda: characters[max(len(data) - 1, 0)],
        **_of_size(data.__len__),
    }


def _of_variant(case: Variant) -> _Methods:
    if case.name not in ("Some", "None", "Ok", "Err"):
        return {}
    is_full = case.name in ("Some", "Ok")

    def unwrap() -> Any:
        if not is_full:
            raise ValueError(f"it is {case.name}, so it has no value to unwrap")
        return case.held[0]

    return {
        "is_some is_ok has_value": lambda: is_full,
        "is_none is_err": lambda: not is_full,
        "unwrap value": unwrap,
        "unwrap_or value_or": lambda other: case.held[0] if is_full else other,
    }
