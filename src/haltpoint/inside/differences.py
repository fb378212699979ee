"""Where two values that should be equal first differ, found without running an `__eq__` of the program's."""

from __future__ import annotations

import sys
from collections import deque
from itertools import islice
from typing import Any

from . import arrays, bulk, forms, masking, preview, tables, tensors, text_difference
from .forms import Text
from .guarded import attributes, full_name, is_literal, lookup, namespace

_MAX_STEPS, _MAX_DEPTH, _CHUNK = 300_000, 40, 2000
_CHARS, _PLAIN_TO_SEE = 80, 24
_ABSENT = forms.label("(absent)")


class _Unknown(Exception):
    """The search cannot go on, so a later difference might not be the first."""


def first_difference(left: object, right: object, name: str = "") -> str | None:
    """As `[2]['qty']: 5 != 7`. None if none is found, or if both are so short that it is plain to see.

    `name` is what holds them, and decides whether text is masked.
    """
    texts = [preview.preview(each, _PLAIN_TO_SEE) for each in (left, right)]
    if not any("…" in each or len(each) > _PLAIN_TO_SEE for each in texts):
        return None
    try:
        return _Search().compare(left, right, "", name, 0)
    except _Unknown:
        return None


def _unequal(path: str, left: object, right: object, name: str = "") -> str:
    sides = " != ".join(preview.preview(each, _CHARS, name) for each in (left, right))
    return f"{path}: {sides}" if path else sides


def _is_value(value: object) -> bool:
    return is_literal(value) or full_name(type(value)) in forms.SAFE_TO_REPR or forms.is_plain_time(value)


def _is_key(key: Any) -> bool:
    return _is_value(key) or (type(key) is tuple and all(map(_is_key, key)))


def _key_name(key: object, name: str) -> str:
    return key if type(key) is str and not masking.may_hold_secret(name) else name


def _compared_fields(value: object) -> dict[str, object] | None:
    """The attributes that a generated `__eq__` compares; None for any other class."""
    owner, method = lookup(type(value), "__eq__")
    if full_name(owner) == "types.SimpleNamespace":
        return dict(attributes(value))
    fields = namespace(owner).get("__dataclass_fields__")
    if type(fields) is not dict or not method.__code__.co_filename.startswith("<"):
        return None
    return {key: item for key, item in attributes(value) if key in fields and fields[key].compare}


class _Search:
    def __init__(self) -> None:
        self._steps = self._row = 0

    def compare(self, left: Any, right: Any, path: str, name: str, depth: int) -> str | None:
        self._steps += 1
        if self._steps > _MAX_STEPS or depth > _MAX_DEPTH:
            raise _Unknown
        if left is right:
            return None
        if left is _ABSENT or right is _ABSENT:
            return _unequal(path, left, right, name)
        if type(left) is type(right) and (type(left) is str or type(left) is bytes):
            return None if left == right else self._texts(left, right, path, name)
        if _is_value(left) and _is_value(right):
            return None if left == right else _unequal(path, left, right, name)
        if (kind := bulk.kind_of(left)) and kind == bulk.kind_of(right) != "lazy":
            search = {"array": self._arrays, "tensor": self._tensors, "table": self._tables}[kind]
            return search(left, right, path, name)
        base, other = (lookup(type(each), "__eq__")[0] for each in (left, right))
        base, other = (
            dict if full_name(each) == "collections.OrderedDict" else each for each in (base, other)
        )
        if full_name(base) in ("builtins.set", "builtins.frozenset") and issubclass(other, (set, frozenset)):
            return self._sets(left, right, path, name)
        if base is other and base is dict:
            return self._mappings(dict(_items(left)), dict(_items(right)), path, name, depth, "[{}]")
        if base is other and (base is list or base is tuple or base is deque):
            one, two = (list(islice(base.__iter__(each), _MAX_STEPS + 1)) for each in (left, right))
            return self._sequences(one, two, path, name, depth)
        fields = _compared_fields(left) if type(left) is type(right) else None
        if fields is not None:
            return self._mappings(fields, _compared_fields(right) or {}, path, name, depth, ".{}")
        is_built_in = all(full_name(each).startswith(("builtins.", "enum.")) for each in (base, other))
        may_be_alike = all(
            issubclass(type(each), (int, float, str, bytes, bytearray)) for each in (left, right)
        )
        if is_built_in and not may_be_alike and (base is not other or base is object):
            return _unequal(path, left, right, name) if path else None
        raise _Unknown

    def _texts(self, left: Any, right: Any, path: str, name: str) -> str:
        one, two = (each if type(each) is str else each.decode("latin-1") for each in (left, right))
        index = text_difference.first_index(one, two)
        near = [each[max(index - 2000, 0) : index + 2000] for each in (one, two)]
        is_secret = preview.redact and any(masking.mask_data(each, name) != each for each in near)
        if path and max(len(one), len(two)) <= _PLAIN_TO_SEE:
            return _unequal(path, left, right, name)
        return f"{path} {f'index {index}' if is_secret else text_difference.describe(one, two)}".lstrip()

    def _sequences(self, left: list[Any], right: list[Any], path: str, name: str, depth: int) -> str | None:
        sizes = f" (lengths {len(left)} and {len(right)})" if len(left) != len(right) else ""
        for index in range(max(len(left), len(right))):
            one, two = (each[index] if index < len(each) else _ABSENT for each in (left, right))
            if found := self.compare(one, two, f"{path}[{index}]", name, depth + 1):
                return found + (sizes if max(len(left), len(right)) <= _MAX_STEPS else "")
        return None

    def _mappings(self, left: Any, right: Any, path: str, name: str, depth: int, step: str) -> str | None:
        for key in {**left, **right}:
            one, two = left.get(key, _ABSENT), right.get(key, _ABSENT)
            if one is two or (is_literal(one) and is_literal(two) and one == two):
                continue
            inner = path + step.format(key if step[0] == "." else preview.preview(key, 40))
            if found := self.compare(one, two, inner, _key_name(key, name), depth + 1):
                return found
        return None

    def _sets(self, left: Any, right: Any, path: str, name: str) -> str | None:
        sides = [(set if issubclass(type(each), set) else frozenset, each) for each in (left, right)]
        one, two = (list(islice(base.__iter__(each), _MAX_STEPS + 1)) for base, each in sides)
        if max(len(one), len(two)) > _MAX_STEPS or not all(map(_is_key, one + two)):
            raise _Unknown
        only = {"left": set(one) - set(two), "right": set(two) - set(one)}
        parts = [
            f"only {side} {preview.preview(items, _CHARS, name)}" for side, items in only.items() if items
        ]
        return f"{path} {', '.join(parts)}".lstrip() if parts else None

    def _arrays(self, left: Any, right: Any, path: str, name: str) -> str | None:
        one, two = arrays.plain(left), arrays.plain(right)
        if one.shape != two.shape:
            return _unequal(f"{path}.shape", one.shape, two.shape)
        kinds = {one.dtype.kind, two.dtype.kind}
        is_plain = kinds <= set("biufc") or (len(kinds) == 1 and kinds <= set("mMSU"))
        is_masked = any(arrays.mask_of(each) is not None for each in (left, right))
        if is_masked or not is_plain or one.size > arrays.MAX_SCANNED_ITEMS:
            raise _Unknown
        unequal = (one != two) & ((one == one) | (two == two))
        if not (count := int(unequal.sum())):
            return None
        at = int(unequal.argmax())
        cells = [arrays.shown(each.flat[at : at + 1])[0] for each in (one, two)]
        found = _unequal(path + _cell(at, one.shape), cells[0], cells[1], name)
        return f"{found} ({count} of {one.size} differ)"

    def _tensors(self, left: Any, right: Any, path: str, name: str) -> str | None:
        with tensors.opened(left) as (_, one), tensors.opened(right) as (_, two):
            if one is None or two is None or one.numel() > arrays.MAX_SCANNED_ITEMS:
                raise _Unknown
            if one.shape != two.shape:
                return _unequal(f"{path}.shape", tuple(one.shape), tuple(two.shape))
            unequal = ((one != two) & ((one == one) | (two == two))).flatten()
            if not (count := int(unequal.sum())):
                return None
            at = int(unequal.to(sys.modules["torch"].uint8).argmax())
            first, second = (each.flatten()[at].item() for each in (one, two))
            return f"{_unequal(path + _cell(at, one.shape), first, second)} ({count} of {one.numel()} differ)"

    def _tables(self, left: Any, right: Any, path: str, name: str) -> str | None:
        one, two = tables.read(left), tables.read(right)
        if one.shape[1:] and (found := self._cells(one.names, two.names, f"{path} column {{}}", 0, "")):
            return found.lstrip()
        pairs: list[Any] = [
            (f" column {preview.preview(key, 40)}" * len(one.shape[1:]), _key_name(key, name), *pair)
            for key, *pair in zip(one.names, one.columns, two.columns)
        ]
        pairs += [(" index", "", one.labels, two.labels)] if one.labels and two.labels else []
        rows = min(one.shape[0], two.shape[0])
        shapes = _unequal(f"{path}.shape", one.shape, two.shape) if one.shape != two.shape else None
        for start in range(0, rows, _CHUNK):
            stop, earliest = min(start + _CHUNK, rows), None
            for where, key, first, second in pairs:
                cells = first.items(start, stop), second.items(start, stop)
                if cells[0] is None or cells[1] is None:
                    raise _Unknown
                if found := self._cells(cells[0], cells[1], f"{path} row {{}}{where}", start, key):
                    stop, earliest = self._row, found
            if earliest:
                return earliest.lstrip() + (f" (shapes {one.shape} and {two.shape})" if shapes else "")
        types = (
            f"{path}{where} type: {first.dtype} != {second.dtype}".lstrip()
            for where, _, first, second in pairs
            if first.dtype != second.dtype
        )
        return shapes or next(types, None)

    def _cells(self, left: list[Any], right: list[Any], where: str, start: int, name: str) -> str | None:
        """Missing values count as equal. `where` has a place for the row, which is also left in `_row`."""
        for index in range(max(len(left), len(right))):
            one, two = (each[index] if index < len(each) else _ABSENT for each in (left, right))
            if type(one) is Text and type(two) is Text:
                one, two = (one, one) if one.text == two.text else (one, two)
                differs = one is not two
            else:
                is_gap = arrays.is_missing(one) and arrays.is_missing(two)
                differs = not is_gap and bool(self.compare(one, two, "cell", name, 1))
            if differs:
                self._row = start + index
                return _unequal(where.replace("{}", str(self._row), 1), one, two, name)
        return None


def _items(mapping: Any) -> list[tuple[Any, Any]]:
    """A dictionary's items, if hashing its keys runs none of the program's code."""
    if dict.__len__(mapping) > _MAX_STEPS or not all(map(_is_key, dict.keys(mapping))):
        raise _Unknown
    return list(dict.items(mapping))


def _cell(position: int, shape: Any) -> str:
    indexes = []
    for size in reversed(shape):
        position, index = divmod(position, size)
        indexes.append(index)
    return str(indexes[::-1])
