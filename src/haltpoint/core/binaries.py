"""Telling what a file is from its contents."""

import contextlib
import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path

_NATIVE = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_SEARCHED_BYTES = 256 * 1024 * 1024
_CLR_DIRECTORY = 14


@contextlib.contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    """Raises ValueError for an empty file, and for a pipe or device, which opening could block on."""
    if not path.is_file():
        raise ValueError(path)
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def holds(path: Path, text: bytes) -> bool:
    """Whether a file is a native program that holds those bytes, such as a part of a symbol's name."""
    try:
        with _mapped(path) as data:
            return data[:4].startswith(_NATIVE) and data.find(text, 0, _SEARCHED_BYTES) >= 0
    except (OSError, ValueError):
        return False


def matches(path: Path, pattern: bytes) -> bool:
    """Whether a regular expression matches somewhere in a file."""
    try:
        with _mapped(path) as data:
            return re.compile(pattern).search(data, 0, _SEARCHED_BYTES) is not None
    except (OSError, ValueError):
        return False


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


def is_managed(path: Path) -> bool:
    """Whether it is a PE file with the header of the common language runtime."""
    try:
        with _mapped(path) as data:
            options = struct.unpack_from("<I", data, 0x3C)[0] + 24
            directories = options + (112 if struct.unpack_from("<H", data, options)[0] == 0x20B else 96)
            count = struct.unpack_from("<I", data, directories - 4)[0]
            header = struct.unpack_from("<I", data, directories + 8 * _CLR_DIRECTORY)[0]
            return bool(data[:2] == b"MZ" and count > _CLR_DIRECTORY and header)
    except (OSError, ValueError, struct.error):
        return False
