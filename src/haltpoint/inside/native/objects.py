"""The standard libraries' strings, containers and smart pointers, read alike in gdb and lldb."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .parsing import Unsupported

MAX_BYTES, MAX_WALKED = 1 << 24, 100_000
_STRING = re.compile(
    r"std::(__cxx11::)?(string$|basic_string<char\b)|std::(__\w+::)?(string_view$|basic_string_view<char\b)"
    r"|(alloc|std)::([a-z_]+::)+(String|PathBuf|OsString)$|&(mut )?(str|std::path::Path)$"
    r"|alloc::boxed::Box<str\b"
)
_LENGTHS = ("len", "length", "_M_string_length", "_M_len", "__size_")
_LIBRARY = re.compile(r"(?:std|alloc|core)::(?:\w+::)*(\w+)<")
_SHAPES = {
    "map": "map multimap unordered_map unordered_multimap HashMap BTreeMap",
    "set": "set multiset unordered_set unordered_multiset HashSet BTreeSet",
    "list": "vector array deque list forward_list span Vec VecDeque",
    "pointer": "unique_ptr shared_ptr Rc Arc Ref RefMut",
    "cell": "RefCell Cell",
    "optional": "optional",
}
_SHAPE_OF = {name: shape for shape, names in _SHAPES.items() for name in names.split()}


class Variant(NamedTuple):
    """A case of an enum, and what it holds."""

    name: str
    held: tuple[Any, ...] = ()


class Value:
    """A value in the program. Each debugger has a subclass."""

    native: Any
    type_name: str
    kind: str
    """number, enum (without data), pointer, reference, array or struct."""

    def number(self) -> Any:
        """Also a pointer's address."""
        raise NotImplementedError

    def label(self) -> str:
        """The debugger's text."""
        raise NotImplementedError

    def fields(self) -> list[tuple[str, Value]]:
        """As declared. A base class has no name."""
        raise NotImplementedError

    def at(self, index: int) -> Value:
        """What a pointer or reference leads to, that many items on."""
        raise NotImplementedError

    def items(self) -> Sequence[Value]:
        """As the debugger lists them."""
        raise NotImplementedError

    def entries(self) -> Iterator[tuple[Value, Value]]:
        raise NotImplementedError

    def variant(self) -> tuple[str, Value] | None:
        """The name and the fields of the case that a Rust enum is in."""
        raise NotImplementedError

    def read(self, address: int, count: int) -> bytes:
        raise NotImplementedError

    def c_string(self) -> bytes | None:
        """None unless it is a pointer to char, or an array of them."""
        raise NotImplementedError


class Items(Sequence[Any]):
    """Items that are read when asked for."""

    def __init__(self, count: int, item: Any) -> None:
        self._count, self._item = count, item

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        if not 0 <= index < self._count:
            raise IndexError(f"the length is {self._count} but the index is {index}")
        return self._item(index)


def template_of(value: Value) -> str:
    """The name of a standard library's generic type, such as `vector`; else empty."""
    found = _LIBRARY.match(value.type_name)
    is_whole = found and value.kind == "struct" and value.type_name.endswith(">")
    return found[1] if found and is_whole else ""


def shape_of(value: Value) -> str:
    """string, list, one of `_SHAPES`, or empty."""
    if value.kind == "struct" and _STRING.match(value.type_name):
        return "string"
    if value.kind == "array" or (value.kind == "struct" and re.match(r"&(mut )?\[", value.type_name)):
        return "list"
    return _SHAPE_OF.get(template_of(value), "")


def field(value: Value, name: str) -> Value | None:
    fields = value.fields()
    found = next((each for known, each in fields if known in (name, f"__{name}")), None)
    return found or next(filter(None, (field(base, name) for known, base in fields if not known)), None)


def find(value: Value, *names: str) -> Value:
    """The nearest member with one of the names, at any depth; without names, the nearest pointer."""
    level = [value]
    while level:
        members = [pair for each in level for pair in each.fields()]
        for name, member in members:
            if name in names if names else member.kind == "pointer":
                return member
        level = [member for _, member in members if member.kind == "struct"]
    raise Unsupported(f"the debug information lacks the members of {short_type(value)}")


def short_type(value: Value) -> str:
    return value.type_name.partition("<")[0].replace("__cxx11::", "")[:60]


def text_of(value: Value) -> bytes:
    size = find(value, *_LENGTHS).number()
    if size > MAX_BYTES:
        raise ValueError(f"the string claims {size} bytes, so it may not be set yet")
    return value.read(find(value).number(), size) if size else b""


def target_of(value: Value) -> Value:
    """What a pointer, smart pointer, cell or std::optional holds."""
    shape = shape_of(value)
    if shape == "cell":
        return find(find(value, "value"), "value")
    if shape == "optional":
        if not is_engaged(value):
            raise ValueError("the optional is empty")
        return find(value, "_M_value", "__val_")
    pointer = pointer_in(value) if shape == "pointer" else value
    if pointer.kind == "pointer" and not pointer.number():
        raise ValueError("the pointer is null")
    target = pointer.at(0)
    return find(target, "value", "data") if template_of(value) in ("Rc", "Arc") else target


def pointer_in(value: Value) -> Value:
    return find(find(value, "value") if template_of(value) in ("Ref", "RefMut") else value)


def is_engaged(optional: Value) -> bool:
    return bool(find(optional, "_M_engaged", "__engaged_").number())


def walked(items: Iterator[Any]) -> Iterator[Any]:
    for count, each in enumerate(items):
        if count == MAX_WALKED:
            raise ValueError(f"only {MAX_WALKED:,} items of a container can be searched")
        yield each
