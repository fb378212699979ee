"""Strings and digests, read from memory. lldb's own end a C++ string at a NUL, and Rust's escape nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

import lldb

from . import digests
from .texts import quote

STRINGS = (
    r"^(alloc|std)::([a-z_]+::)+(String|OsString|PathBuf)$",
    r"^&(mut )?(str|std::path::Path|std::ffi::os_str::OsStr)$",
    r"^alloc::boxed::Box<str(, .*)?>$",
    r"^std::(__cxx11::)?string$",
    r"^std::(string_view|basic_string_view<char(, ?std::char_traits<char> ?)?>)$",
    r"^std::__cxx11::basic_string<char(, ?std::char_traits<char>, ?std::allocator<char> ?)?>$",
)
_IS_STRING = re.compile("|".join(STRINGS)).match
_LENGTHS = ("len", "length", "_M_string_length", "_M_len")
_SHOWN_BYTES = 8192


def _is_pointer(value: Any) -> bool:
    return bool(value.GetType().IsPointerType() or value.GetType().IsReferenceType())


def _find(value: Any, is_wanted: Callable[[Any], bool]) -> Any:
    """The first such member, at any depth."""
    value = value.GetNonSyntheticValue()
    for index in range(value.GetNumChildren(8)):
        member = value.GetChildAtIndex(index).GetNonSyntheticValue()
        if is_wanted(member):
            return member
        if not _is_pointer(member) and (inner := _find(member, is_wanted)) is not None:
            return inner
    return None


def _read(value: Any, address: int, count: int) -> bytes | None:
    return value.GetProcess().ReadMemory(address, count, lldb.SBError()) if count else b""


def _contents(string: Any, most: int) -> tuple[bytes | None, int]:
    """The first bytes of a string if they can be read, and its length."""
    string = string.GetNonSyntheticValue()
    while _is_pointer(string):
        string = string.Dereference().GetNonSyntheticValue()
    start, length = _find(string, _is_pointer), _find(string, lambda each: each.GetName() in _LENGTHS)
    if start is not None and length is not None:
        size = length.GetValueAsUnsigned()
        return _read(string, start.GetValueAsUnsigned(), min(size, most)), size
    if "std::" not in string.GetTypeName() or not string.GetLoadAddress() + 1 < 1 << 64:
        return None, 0
    # clang leaves out the members of libstdc++'s string, which begins with its address and length.
    process, address = string.GetProcess(), string.GetLoadAddress()
    start, size = (
        process.ReadPointerFromMemory(address + index * process.GetAddressByteSize(), lldb.SBError())
        for index in range(2)
    )
    return _read(string, start, min(size, most)) if start else None, size


def string_summary(value: Any, names: Any) -> str:
    data, size = _contents(value, _SHOWN_BYTES)
    if data is None:
        return "<unreadable>"
    return quote(data) if size <= _SHOWN_BYTES else f"{quote(data)}… ({size} bytes)"


def _tag(enum: Any, field: Any) -> int:
    """lldb puts every tag at the start, and gives its true offset as the width of a bit field."""
    offset = field.GetBitfieldSizeInBits() if field.IsBitfield() else field.GetOffsetInBytes()
    data = enum.GetData().ReadRawData(lldb.SBError(), offset, field.type.GetByteSize())
    return int.from_bytes(data or b"", "big" if enum.GetData().byte_order == lldb.eByteOrderBig else "little")


def present_case(value: Any) -> tuple[str, Any] | None:
    """The name and the fields of the case that a Rust enum is in."""
    value = value.GetNonSyntheticValue()
    while _is_pointer(value):
        value = value.Dereference().GetNonSyntheticValue()
    cases = value.GetChildMemberWithName("$variants$").GetType().fields
    tag = next((_tag(value, e) for case in cases for e in case.type.fields if e.name == "$discr$"), None)
    # lldb keeps only the low 32 bits of a tag in a variant's name.
    wanted = (f"$variant${tag}", f"$variant${(tag or 0) & 0xFFFFFFFF}", "$variant$")
    case = next((case for name in wanted for case in cases if case.GetName() == name), None)
    if case is None:
        return None
    kind, address = case.type.fields[-1].type, value.GetLoadAddress()
    if address == lldb.LLDB_INVALID_ADDRESS:
        held = value.CreateValueFromData("value", value.GetData(), kind)
    else:
        held = value.CreateValueFromAddress("value", address, kind)
    name = held.GetTypeName()
    while "<" in name and (shorter := re.sub(r"<[^<>]*>", "", name.replace("->", ""))) != name:
        name = shorter
    name = name.rpartition("::")[2].partition(":")[0]
    return name, held


class HashNodes:
    """The items of libstdc++'s unordered containers, which lldb shows as empty under some versions of gcc."""

    def __init__(self, value: Any, names: Any) -> None:
        self._value = value

    def update(self) -> bool:
        self._table = self._value.GetChildMemberWithName("_M_h")
        self._nodes = [self._table.GetChildMemberWithName("_M_before_begin").GetLoadAddress()]
        return False

    def num_children(self) -> int:
        return min(int(self._table.GetChildMemberWithName("_M_element_count").GetValueAsUnsigned()), 1 << 30)

    def get_child_at_index(self, index: int) -> Any:
        process = self._value.GetProcess()
        while len(self._nodes) < index + 2 and self._nodes[-1]:
            self._nodes.append(process.ReadPointerFromMemory(self._nodes[-1], lldb.SBError()))
        if len(self._nodes) < index + 2 or not self._nodes[index + 1]:
            return None
        kind = self._table.GetType().GetCanonicalType().GetTemplateArgumentType(1)
        offset = max(
            process.GetAddressByteSize(), kind.GetByteAlign() if hasattr(kind, "GetByteAlign") else 0
        )
        return self._value.CreateValueFromAddress(f"[{index}]", self._nodes[index + 1] + offset, kind)


def split(value: Any, is_top: bool) -> tuple[object, Iterable[Any]]:
    kind = value.GetType().GetCanonicalType().GetUnqualifiedType()
    if _IS_STRING(kind.GetName() or ""):
        data, size = _contents(value, digests.MAX_BYTES)
        if data and size > len(data):
            raise digests.TooLarge
        return data, ()
    if _is_pointer(value):
        is_followed = is_top or kind.IsReferenceType() or digests.owns_target(value.GetTypeName() or "")
        target = value.GetNonSyntheticValue().Dereference() if is_followed else None
        is_text = kind.GetPointeeType().GetByteSize() == 1
        return (value.GetValue(), is_text and value.GetSummary()), [target] if target else ()
    if (text := value.GetValue()) is not None:
        return text, ()
    value.SetPreferSyntheticValue(True)
    value = value.GetSyntheticValue() or value
    count = value.GetNumChildren(digests.MAX_PARTS + 1)
    if count > 8 and (data := _numbers(value)):
        return data, ()
    return (count, value.GetTypeName()), map(value.GetChildAtIndex, range(count))


def _numbers(container: Any) -> bytes | None:
    """The memory of an array or vector of numbers."""
    first, name = container.GetChildAtIndex(0), container.GetType().GetCanonicalType().GetName() or ""
    is_contiguous = re.search(r"^[^<]*::(Vec|vector)<(?!bool)|\]$", name)
    if not is_contiguous or first.GetValue() is None or _is_pointer(first):
        return None
    size = container.GetNumChildren() * first.GetByteSize()
    return _read(container, first.GetLoadAddress(), size) if size <= digests.MAX_BYTES else None
