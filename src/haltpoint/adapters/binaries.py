"""Telling what a file is from its contents."""

import contextlib
import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path

_NATIVE = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_INTERPRETERS = {"python": "python", "node": "javascript", "ruby": "ruby"}
_SEARCHED_BYTES = 256 * 1024 * 1024
_CLR_DIRECTORY = 14


@contextlib.contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    """ValueError for an empty file."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def has_symbol(path: Path, name: bytes) -> bool:
    """Whether a native program mentions that name, or a part of one."""
    try:
        with _mapped(path) as data:
            return data[:4].startswith(_NATIVE) and data.find(name) >= 0
    except (OSError, ValueError):
        return False


def language_of(path: Path) -> str | None:
    """python, javascript, ruby, go, rust, dotnet or native; None for anything else."""
    try:
        with _mapped(path) as data:
            return _language(path, data)
    except (OSError, ValueError, struct.error):
        return None


def lacks_debug_information(path: Path) -> bool:
    """Only an ELF file can tell: other formats keep it in a file of its own."""
    try:
        with _mapped(path) as data:
            sections = (b"debug_info\0", b".gnu_debuglink\0")
            return data[:4] == _NATIVE[0] and all(data.rfind(name) < 0 for name in sections)
    except (OSError, ValueError):
        return False


def processor_of(path: Path) -> str | None:
    """x86, x64 or arm64, if it is a Windows program."""
    try:
        with _mapped(path) as data:
            mark, machine = struct.unpack_from("<4sH", data, struct.unpack_from("<I", data, 0x3C)[0])
    except (OSError, ValueError, struct.error):
        return None
    return {0x14C: "x86", 0x8664: "x64", 0xAA64: "arm64"}.get(machine) if mark == b"PE\0\0" else None


def _language(path: Path, data: mmap.mmap) -> str | None:
    if data[:2] == b"#!":
        named = re.search(rb"\b(python|node|ruby)", data[:200].partition(b"\n")[0])
        return _INTERPRETERS[named[1].decode()] if named else None
    if not data[:4].startswith(_NATIVE):
        return None
    if data[:2] == b"MZ" and _is_managed(data):
        return "dotnet"
    # A .NET app host is a native launcher for the assembly beside it.
    if path.with_name(f"{path.name.removesuffix('.exe')}.runtimeconfig.json").is_file():
        return "dotnet"
    if data.find(b"\xff Go buildinf:", 0, _SEARCHED_BYTES) >= 0:
        return "go"
    return "rust" if data.find(b"/rustc/", 0, _SEARCHED_BYTES) >= 0 else "native"


def _is_managed(data: mmap.mmap) -> bool:
    """Whether a PE file has the header of the common language runtime."""
    options = struct.unpack_from("<I", data, 0x3C)[0] + 24
    directories = options + (112 if struct.unpack_from("<H", data, options)[0] == 0x20B else 96)
    count = struct.unpack_from("<I", data, directories - 4)[0]
    return bool(
        count > _CLR_DIRECTORY and struct.unpack_from("<I", data, directories + 8 * _CLR_DIRECTORY)[0]
    )
