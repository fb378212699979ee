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
    r"^std::__cxx11::basic_string<char(, ?std::char_traits<char>, ?std::allocator<char> ?)?>$",
)
_IS_STRING = re.compile("|".join(STRINGS)).match
_LENGTHS = ("len", "length", "_M_string_length")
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
