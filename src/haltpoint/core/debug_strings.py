"""The names of files and folders, and the compilers' flags, in an ELF file's own debug information."""

import functools
import os
import struct
import zlib
from pathlib import Path

_SECTIONS = (b".debug_line_str", b".debug_line", b".debug_str")
_ELF64 = b"\x7fELF\x02\x01"
_COMPRESSED, _COMPRESSION_HEADER = 0x800, 24
_MAX_BYTES = 128 * 1024 * 1024


def debug_strings(program: Path) -> bytes | None:
    """Each name ends with a NUL. None if it cannot be told: another format, or no such sections."""
    try:
        return _read(program, program.stat().st_mtime_ns) if program.is_file() else None
    except (OSError, ValueError, IndexError, OverflowError, struct.error, zlib.error):
        return None


@functools.lru_cache(maxsize=1)
def _read(program: Path, version: int) -> bytes | None:
    with open(program, "rb") as file:

        def at(offset: int, size: int) -> bytes:
            if size > _MAX_BYTES:
                raise ValueError(size)
            file.seek(offset, os.SEEK_SET)
            return file.read(size)

        header = at(0, 64)
        if not header.startswith(_ELF64):
            return None
        table, size, count, names_index = struct.unpack_from("<Q10xHHH", header, 0x28)
        sections = [struct.unpack("<I4xQ8xQQ", at(table + n * size, 40)) for n in range(count)]
        names, found = at(*sections[names_index][2:]), []
        for name, flags, offset, length in sections:
            if names[name : name + 20].partition(b"\0")[0] in _SECTIONS:
                data = at(offset, length)
                if flags & _COMPRESSED:
                    data = zlib.decompressobj().decompress(data[_COMPRESSION_HEADER:], _MAX_BYTES)
                found.append(data)
    return b"\0".join([b"", *found]) if found else None
