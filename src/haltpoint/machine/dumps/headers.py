"""The few header fields that tell which build a file is.

lief would read a whole core into memory, and importing it alone takes 50 MB, so opening a dump avoids it.
"""

import contextlib
import dataclasses
import struct
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from haltpoint.machine.dumps.model import Damaged, Module, file_name, require_at_most

Read = Callable[[int, int], bytes]
"""Gives the bytes at an offset, or as many of them as there are."""

ELF, PE, MACH_O = b"\x7fELF", b"MZ", (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
PDB, BREAKPAD = b"Microsoft C/C++ MSF", b"MODULE "
LOAD, NOTE = 1, 4
MAX_SEGMENTS = 1_000_000
_SEARCHED_NOTES = 16
_MAX_NOTE_BYTES = 1 << 16
_BUILD_ID, _CODE_VIEW = 3, 2


class Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    file_size: int


class Elf:
    def __init__(self, read: Read) -> None:
        self.read = read
        start = read(0, 64)
        if len(start) < 64:
            raise Damaged("truncated: its header is cut short")
        self.bits = 64 if start[4] == 2 else 32
        self.order = ">" if start[5] == 2 else "<"
        self.word = "Q" if self.bits == 64 else "I"
        fields = self.unpack("HHIWWWIHHH", start, 16)
        self.kind, self._table, self._sections, self._count = fields[0], fields[4], fields[5], fields[9]

    def unpack(self, layout: str, data: bytes, offset: int = 0) -> tuple[int, ...]:
        """In the layout, W is a word of the file's width."""
        return struct.unpack_from(self.order + layout.replace("W", self.word), data, offset)

    def segments(self) -> list[Segment]:
        count, size = self._count, 56 if self.bits == 64 else 32
        if count == 0xFFFF:  # The real count is then in the first section's header.
            count = self.unpack("IIWWWWII", self.read(self._sections, 64))[7]
        require_at_most(MAX_SEGMENTS, count, "segments")
        table = self.read(self._table, count * size)
        if len(table) < count * size:
            raise Damaged("truncated: its table of segments is cut short")
        layout = "I4xWW8xW" if self.bits == 64 else "IWW4xW"
        return [Segment(*self.unpack(layout, table, at)) for at in range(0, len(table), size)]

    def notes(self, segment: Segment) -> Iterator[tuple[bytes, int, int, int]]:
        """The owner, type, offset and size of each note in a segment."""
        at, end = segment.offset, segment.offset + segment.file_size
        while at + 12 <= end and len(start := self.read(at, 20)) >= 12:
            name_size, size, kind = self.unpack("III", start)
            body = at + 12 + (name_size + 3 & ~3)
            if not name_size or body + size > end:
                return
            yield start[12 : 12 + name_size].rstrip(b"\0"), kind, body, size
            at = body + (size + 3 & ~3)


def reader(file: BinaryIO) -> Read:
    length = file.seek(0, 2)

    def read(offset: int, count: int) -> bytes:
        if not 0 <= offset < length:
            return b""
        file.seek(offset)
        return file.read(min(count, length - offset))

    return read


def build_id(read: Read) -> str:
    with contextlib.suppress(Damaged, struct.error):
        if read(0, 4) == ELF:
            elf = Elf(read)
            small = [e for e in elf.segments() if e.kind == NOTE and e.file_size < _MAX_NOTE_BYTES]
            for segment in small[:_SEARCHED_NOTES]:
                for owner, kind, offset, size in elf.notes(segment):
                    if (owner, kind) == (b"GNU", _BUILD_ID):
                        return read(offset, size).hex()
    return ""


def debug_id(guid: bytes, age: int = 0) -> str:
    """A GUID and age as symbol stores spell them. Breakpad takes the start of a build id as the GUID."""
    return f"{uuid.UUID(bytes_le=guid[:16].ljust(16, bytes(1))).hex}{age:x}".upper()


def with_pdb_id(module: Module, image: Path) -> Module:
    """The module with the name and id of its PDB as its PE file gives them. Wine's dumps leave them out."""
    with contextlib.suppress(OSError, struct.error), open(image, "rb") as file:
        read = reader(file)
        start = struct.unpack("<I", read(0x3C, 4))[0]
        count, size, magic = struct.unpack("<6xH12xH2xH", read(start, 26))
        address, length = struct.unpack("<II", read(start + (184 if magic == 0x20B else 168), 8))
        for span, base, offset in struct.iter_unpack("<8xII4xI16x", read(start + 24 + size, 40 * count)):
            if not 0 <= address - base < span:
                continue
            entries = read(offset + address - base, min(length, 28 * 32))
            for kind, stored, at in struct.iter_unpack("<12xII4xI", entries):
                record = read(at, min(stored, 4096)) if kind == _CODE_VIEW else b""
                if record.startswith(b"RSDS"):
                    key, name = pdb_of(record)
                    return dataclasses.replace(module, debug_id=key, debug_file=name)
    return module


def pdb_of(record: bytes) -> tuple[str, str]:
    """The id and the file name in an RSDS record."""
    written = record[24:].partition(b"\0")[0].decode("utf-8", "replace")
    return debug_id(record[4:20], int.from_bytes(record[20:24], "little")), written and file_name(written)


def is_image(path: Path) -> bool:
    """Whether a file is in the format of executables and libraries: ELF, PE or Mach-O."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(4).startswith((ELF, PE, *MACH_O))
    return False


def belongs(path: Path, module: Module) -> bool:
    """Whether an executable, PDB, `.sym` or DWARF file is of the module's build, as far as can be told."""
    with contextlib.suppress(OSError, struct.error), open(path, "rb") as file:
        read = reader(file)
        start = read(0, 200)
        if start.startswith(ELF):
            found = build_id(read)
            if module.build_id and found:
                return module.build_id in (found, found.ljust(32, "0"))
            if module.build_id:  # For a file without one, Breakpad records 16 bytes made from its code.
                return len(module.build_id) == 32
            is_same = not (found and module.debug_id) or debug_id(bytes.fromhex(found)) == module.debug_id
            return is_same and not module.timestamp
        if start.startswith(PE):
            header = read(struct.unpack_from("<I", start, 0x3C)[0], 84)
            timestamp, size = struct.unpack("<8xI68xI", header)
            return size == module.size and module.timestamp in (0, timestamp)
        if start.startswith(BREAKPAD):
            return bool(module.debug_id) and module.debug_id.encode() in start.upper().split()[3:4]
        if module.debug_id and start.startswith(PDB):
            return _contains(read, uuid.UUID(module.debug_id[:32]).bytes_le)
        if module.debug_id and is_image(path):  # Mach-O
            return _contains(read, uuid.UUID(module.debug_id[:32]).bytes)
    return False


def _contains(read: Read, wanted: bytes) -> bool:
    offset, step = 0, 1 << 20
    while chunk := read(offset, step + len(wanted)):
        if wanted in chunk:
            return True
        offset += step
    return False
