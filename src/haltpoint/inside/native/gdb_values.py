"""Amends how gdb's DAP shows values. It depends on internals, whose names gdb 16 gave an underscore."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterable
from typing import Any

import gdb

from . import digests
from .texts import outside_strings

_MAX_WALKED = 2000
_MAX_ITEMS = 200_000_000  # gdb allocates a slot for each, and an uninitialised vector can claim any number.


def _attribute_name(reference: Any, name: str) -> str:
    return f"_{name}" if hasattr(reference, f"_{name}") else name


def _attribute(reference: Any, name: str) -> Any:
    return getattr(reference, _attribute_name(reference, name), None)


def _points_to_struct(value: Any) -> bool:
    kind = value.type.strip_typedefs()
    is_pointer = kind.code == gdb.TYPE_CODE_PTR
    return is_pointer and kind.target().strip_typedefs().code == gdb.TYPE_CODE_STRUCT and int(value) != 0


def _unwrapped(value: Any) -> Any:
    """The pointer in a C++ smart pointer, whose printer shows only the address; else the value."""
    if re.match(r"std::(unique|shared)_ptr<", value.type.strip_typedefs().name or ""):
        children: Any = getattr(gdb.default_visualizer(value), "children", tuple)()
        return next((pointer for _, pointer in children), value)
    return value


def summary(value: Any, most: int = 24) -> str:
    value = _unwrapped(value)
    with gdb.with_parameter("may-call-functions", False):  # A library's printer may try to.
        text = value.format_string(max_elements=most, max_depth=3, repeat_threshold=10)
    if _points_to_struct(value):
        text += f" {summary(value.dereference(), most)}"
    return outside_strings(_shorten_types, text)


def _shorten_types(text: str) -> str:
    text = re.sub(r"std::vector of length (\d+), capacity -?\d+", r"vector(size=\1)", text)
    text = re.sub(r"std::(?:__cxx11::)?(\w+) with (\d+) elements?", r"\1(size=\2)", text)
    text = re.sub(r"std::(unique|shared)_ptr<[^=]*>(?= = | \()", r"\1_ptr", text)
    text = re.sub(r"\b(Option|Result)<[^()]*?>::(?=Some|None|Ok|Err)", "", text)
    return re.sub(r"(?<![\w\"])(?:[a-z_]\w*::)+(?=[A-Z]|Some|None|Ok|Err)", "", text)  # Rust's type paths


def contiguous(value: Any, printer: Any) -> tuple[Any, int] | None:
    """The first item's address and the number of items, for a vector or a slice."""
    printer = getattr(printer, "_wrapped", printer)
    with contextlib.suppress(gdb.error, TypeError):
        if type(printer).__name__ in ("StdVecProvider", "StdSliceProvider"):
            return _attribute(printer, "data_ptr"), int(_attribute(printer, "length"))
        if type(printer).__name__ == "StdVectorPrinter":
            start, finish = value["_M_impl"]["_M_start"], value["_M_impl"]["_M_finish"]
            if start.type.strip_typedefs().code == gdb.TYPE_CODE_PTR:
                return start, int(finish - start)
    return None


def _list_children(printer: Any) -> list[Any]:
    children = iter(printer.children())
    if getattr(printer, "display_hint", str)() == "map":
        pairs = zip(children, children)
        children = ((f"[{_key(key)}]", value) for (_, key), (_, value) in pairs)
    found = list(itertools.islice(children, _MAX_WALKED + 1))
    if len(found) > _MAX_WALKED:
        found[-1] = ("…", f"only the first {_MAX_WALKED} can be listed")
    return found


def split(value: Any, is_top: bool) -> tuple[object, Iterable[Any]]:
    """A value's own state and its members, for a digest."""
    if not isinstance(value, gdb.Value):
        return value, ()
    try:
        return _split(value, is_top)
    except (gdb.error, MemoryError, OverflowError, ValueError) as error:
        return str(error), ()


def _split(value: Any, is_top: bool) -> tuple[object, Iterable[Any]]:
    kind = value.type.strip_typedefs()
    if kind.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        return "&", [value.referenced_value()]
    if kind.code == gdb.TYPE_CODE_PTR:
        is_followed = int(value) and (is_top or digests.owns_target(kind.name or ""))
        return value.format_string(), [value.dereference()] if is_followed else ()
    printer = gdb.default_visualizer(value)
    items = contiguous(value, printer)
    if kind.code == gdb.TYPE_CODE_ARRAY and value.address is not None and kind.target().sizeof:
        items = value.address.cast(kind.target().pointer()), kind.sizeof // kind.target().sizeof
    if items:
        start, count = items
        is_numbers = start.type.target().strip_typedefs().code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_FLT)
        if is_numbers and 0 < (size := count * start.type.target().sizeof) <= digests.MAX_BYTES:
            return bytes(gdb.selected_inferior().read_memory(start, size)), ()
        return count, (start[index] for index in range(count))
    if hasattr(printer, "children") and getattr(printer, "display_hint", str)() != "string":
        return "", [each for _, each in itertools.islice(printer.children(), digests.MAX_PARTS)]
    text: Any = getattr(printer, "to_string", str)()
    if getattr(text, "length", -1) >= 0:  # a lazy string
        if text.length > digests.MAX_BYTES:
            raise digests.TooLarge
        if text.type.strip_typedefs().target().sizeof == 1:
            return bytes(gdb.selected_inferior().read_memory(text.address, text.length)), ()
    if printer is None and kind.code == gdb.TYPE_CODE_STRUCT:
        fields = [each for each in kind.fields() if hasattr(each, "bitpos")]  # The others are static.
        return [each.name for each in fields], [value[each] for each in fields]
    return value.format_string(max_elements=digests.MAX_BYTES), ()


def _key(key: Any) -> str:
    return (summary(key) if isinstance(key, gdb.Value) else str(key))[:80]


def summarise_values() -> None:
    """Gives structures a text, lists vectors by page, and keeps one bad value from failing a whole scope."""
    from gdb.dap import scopes, varref

    reference = varref.VariableReference
    describe, update, count = reference.to_object, reference._update_value, reference.child_count
    fetch, fetch_one = varref.BaseReference.fetch_children, reference.fetch_one_child

    def to_object(self: Any) -> Any:
        value, key = _attribute(self, "value"), _attribute(self, "result_name")
        try:
            described = describe(self)
            if self.has_children() or _points_to_struct(value):
                described[key] = summary(value, 100) if key == "result" else summary(value)
        except Exception as error:  # A library's printer may raise anything.
            described = {**varref.BaseReference.to_object(self), key: f"<{error}>", "variablesReference": 0}
        return described

    def follow_pointer(self: Any) -> None:
        update(self)
        value, self.walked, self.items = _attribute(self, "value"), None, None
        with contextlib.suppress(gdb.error):
            if _points_to_struct(value):
                value = value.dereference()
                setattr(self, _attribute_name(self, "printer"), gdb.printing.make_visualizer(value))
                self.count = -1 if self.has_children() else None  # gdb's marks for "not counted" and "none"
            self.items = contiguous(value, _attribute(self, "printer"))

    def child_count(self: Any) -> Any:
        printer = _attribute(self, "printer")
        if self.items:
            if not 0 <= self.items[1] <= _MAX_ITEMS:
                raise ValueError(f"it claims {self.items[1]} items")
            return self.items[1]
        if not self.has_children() or hasattr(printer, "child"):
            return count(self)
        if self.walked is None:
            self.walked = _list_children(printer)
        return len(self.walked)

    def fetch_one_child(self: Any, index: int) -> Any:
        if self.items:
            return f"[{index}]", self.items[0][index]
        if self.walked is None:
            return fetch_one(self, index)
        name, value = self.walked[index]
        return name, value if isinstance(value, gdb.Value) else gdb.Value(value)

    def fetch_afresh(self: Any, start: int, count: int) -> Any:
        self.reset_children()  # An assignment or a call may have changed them.
        return fetch(self, start, count)

    reference.to_object, reference._update_value = to_object, follow_pointer
    reference.child_count, reference.fetch_one_child = child_count, fetch_one_child
    scopes._ScopeReference.fetch_children = fetch_afresh


def member(number: int, name: str) -> Any:
    """The value with that name in one of DAP's scopes or values."""
    from gdb.dap import varref

    container = varref.find_variable(number)
    index = re.fullmatch(r"\[?(\d+)\]?", name)
    if index and getattr(container, "items", None):
        return container.items[0][int(index[1])]
    for position in range(min(container.child_count() or 0, _MAX_WALKED)):
        known, value = container.fetch_one_child(position)
        if str(known) in (name, index and index[1]):
            return value
    raise ValueError("there is no such member")
