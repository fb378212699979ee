"""Minidumps of Windows, Breakpad and Crashpad.

The `minidump` package gives up on a file for one unknown stream or flag, and believes every count in it. So
the directory is walked here, and the package reads the records of the streams that are wanted.
"""

import contextlib
import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from haltpoint.core import faults, pages
from haltpoint.machine.dumps.headers import Read, debug_id, pdb_of, reader
from haltpoint.machine.dumps.model import Damaged, Dump, Module, require_at_most

_THREADS, _MODULES, _MEMORY, _EXCEPTION, _SYSTEM, _MEMORY64, _HANDLES, _MISC, _REGIONS = (
    3, 4, 5, 6, 7, 9, 12, 15, 16,
)  # fmt: skip
_LINUX_MAPS = 0x47670009
MAX_STREAMS, MAX_STREAM_BYTES, MAX_MODULES, MAX_RECORDS = 4096, 64 << 20, 10_000, 1_000_000
_MAX_TEXT_BYTES = 4096
_SYSTEMS = {0x8101: "macos", 0x8102: "macos", 0x8201: "linux", 0x8203: "linux"}
_32_BIT_PROCESSORS = (0, 1, 3, 5, 10, 0x8001)


class Minidump:
    def __init__(self, read: Read, length: int) -> None:
        self._read, self._length = read, length
        self._require_length(32)
        count, start = struct.unpack("<II", read(8, 8))
        require_at_most(MAX_STREAMS, count, "streams")
        self._require_length(start + 12 * count)
        listed = struct.iter_unpack("<III", read(start, 12 * count))
        self._streams = {kind: (offset, size) for kind, size, offset in listed if kind and size}
        self._require_length(max((offset + size for offset, size in self._streams.values()), default=0))

    def _require_length(self, needed: int) -> None:
        if needed > self._length:
            raise Damaged(f"truncated: it has {self._length} bytes, and needs at least {needed}")

    def _stream(self, kind: int) -> bytes:
        offset, size = self._streams.get(kind, (0, 0))
        require_at_most(MAX_STREAM_BYTES, size, "bytes in a list")
        return self._read(offset, size)

    def _records(self, kind: int, size: int) -> list[bytes]:
        """The records of a stream that is a count and a list. Some writers pad the count to 8 bytes."""
        data = self._stream(kind)
        count = int.from_bytes(data[:4], "little")
        return _split(data, 8 if len(data) == 8 + count * size else 4, size, count) if data else []

    def _text(self, offset: int) -> str:
        size = int.from_bytes(self._read(offset, 4), "little") if offset else 0
        return self._read(offset + 4, min(size, _MAX_TEXT_BYTES)).decode("utf-16-le", "replace").rstrip("\0")

    def summary(self, path: Path) -> Dump:
        """The threads, modules and fault. Raises Damaged if anything that they refer to is cut off."""
        from minidump.streams.ThreadListStream import MINIDUMP_THREAD

        if _SYSTEM not in self._streams or _THREADS not in self._streams:
            raise Damaged("damaged: it has no threads, or does not say which system it is from")
        processor, platform = struct.unpack_from("<H18xI", self._stream(_SYSTEM))
        system = _SYSTEMS.get(platform, "windows" if platform < 0x8000 else "other")
        dump = Dump(path, "minidump", system, 32 if processor in _32_BIT_PROCESSORS else 64)
        mask = (1 << dump.bits) - 1  # 32-bit addresses may be sign-extended.
        for record in self._records(_THREADS, 48):
            thread = MINIDUMP_THREAD.parse(io.BytesIO(record))
            dump.threads[thread.ThreadId] = thread.Teb & mask if system == "windows" else 0
            self._require_length(thread.ThreadContext.Rva + thread.ThreadContext.DataSize)
        if not dump.threads:
            raise Damaged("damaged: it has no threads")
        self._require_length(max((offset + size for _, size, offset in self._memory()), default=0))
        records = self._records(_MODULES, 108)
        require_at_most(MAX_MODULES, len(records), "modules")
        modules = [self._module(record, mask) for record in records]
        dump.modules = sorted(modules, key=lambda each: not each.name.lower().endswith(".exe"))
        dump.fault = self._fault(system, mask)
        if len(misc := self._stream(_MISC)) >= 12 and misc[4] & 1:
            dump.process_id = int.from_bytes(misc[8:12], "little")
        return dump

    def _module(self, record: bytes, mask: int) -> Module:
        from minidump.streams.ModuleListStream import MINIDUMP_MODULE

        raw = MINIDUMP_MODULE.parse(io.BytesIO(record))
        self._require_length(max(raw.ModuleNameRva + 4, raw.CvRecord.Rva + raw.CvRecord.DataSize))
        code_view = self._read(raw.CvRecord.Rva, min(raw.CvRecord.DataSize, _MAX_TEXT_BYTES))
        build = key = debug_file = ""
        if code_view.startswith(b"RSDS") and any(code_view[4:20]):
            key, debug_file = pdb_of(code_view)
        elif code_view.startswith(b"LEpB") and any(code_view[4:]):
            build, key = code_view[4:].hex(), debug_id(code_view[4:])
        path, base = self._text(raw.ModuleNameRva), raw.BaseOfImage & mask
        return Module(path, base, raw.SizeOfImage, build, raw.TimeDateStamp, debug_file, key)

    def _fault(self, system: str, mask: int) -> faults.Fault | None:
        from minidump.streams.ExceptionStream import MINIDUMP_EXCEPTION_STREAM

        if not (data := self._stream(_EXCEPTION)):
            return None
        stream = MINIDUMP_EXCEPTION_STREAM.parse(io.BytesIO(data))
        self._require_length(stream.ThreadContext.Rva + stream.ThreadContext.DataSize)
        record, thread = stream.ExceptionRecord, stream.ThreadId
        code, address = record.ExceptionCode_raw, record.ExceptionAddress & mask
        if system == "linux":
            # Older Breakpad leaves the signal's code out, and gives the address all the same.
            return faults.of_linux(code, record.ExceptionFlags or 0x7F * bool(address), thread, address)
        describe = faults.of_mach if system == "macos" else faults.of_windows
        return describe(code, thread, address, [each & mask for each in record.ExceptionInformation])

    def _memory(self) -> Iterator[tuple[int, int, int]]:
        """The address, size and file offset of each stretch of memory that was saved."""
        for record in self._records(_MEMORY, 16):
            yield struct.unpack("<QII", record)
        if data := self._stream(_MEMORY64):
            count, offset = struct.unpack_from("<QQ", data)
            for record in _split(data, 16, 16, count):
                address, size = struct.unpack("<QQ", record)
                yield address, size, offset
                offset += size

    def pointer_at(self, address: int, bits: int) -> int | None:
        for start, size, offset in self._memory():
            if 0 <= (skip := address - (start & (1 << bits) - 1)) <= size - bits // 8:
                return int.from_bytes(self._read(offset + skip, bits // 8), "little")
        return None

    def regions(self, dump: Dump) -> list[dict[str, Any]]:
        """The memory map, else the memory that was saved; none if the engine reads a better map."""
        if data := self._stream(_REGIONS):
            start, size, count = struct.unpack_from("<IIQ", data)
            rows = [struct.unpack_from("<Q16xQIII", each) for each in _split(data, start, size, count)]
        elif _LINUX_MAPS in self._streams:
            return []
        else:
            rows = sorted((address, size, 0x1000, -1, -1) for address, size, _ in self._memory())
        listed = []
        for address, size, state, protection, kind in rows:
            base = address & (1 << dump.bits) - 1
            module = dump.module_at(base)
            listed.append(
                {
                    "base": base,
                    "size": size,
                    "protection": pages.protection(protection) if protection >= 0 else "unknown",
                    "state": pages.STATES.get(state, "unknown"),
                    "type": pages.TYPES.get(kind, "image" if module else "unknown" if kind else "none"),
                    "name": module.name if module else "",
                }
            )
        return listed

    def handles(self) -> list[dict[str, Any]] | None:
        from minidump.streams.HandleDataStream import MINIDUMP_HANDLE_DESCRIPTOR

        if not (data := self._stream(_HANDLES)):
            return None
        start, size, count = struct.unpack_from("<III", data)
        found = (MINIDUMP_HANDLE_DESCRIPTOR.parse(io.BytesIO(e)) for e in _split(data, start, size, count))
        return [
            {"handle": hex(e.Handle), "type": self._text(e.TypeNameRva), "name": self._text(e.ObjectNameRva)}
            for e in found
        ]


def _split(data: bytes, start: int, size: int, count: int) -> list[bytes]:
    if count and (size < 16 or start + size * count > len(data)):
        raise Damaged(f"damaged: a list of {count} items does not fit in its stream")
    require_at_most(MAX_RECORDS, count, "items in a list")
    return [data[start + index * size : start + (index + 1) * size] for index in range(count)]


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Minidump]:
    with open(path, "rb") as file:
        yield Minidump(reader(file), file.seek(0, 2))
