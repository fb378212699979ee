"""ELF core files. Only their headers and notes are read."""

import bisect
import os
from pathlib import Path

from haltpoint.core import faults
from haltpoint.machine.dumps.headers import ELF, LOAD, NOTE, Elf, Read, Segment, build_id, debug_id
from haltpoint.machine.dumps.model import Damaged, Dump, Module, require_at_most

CORE = 4
_STATUS, _PROCESS, _AUXILIARY, _SIGNAL, _FILES = 1, 3, 6, 0x53494749, 0x46494C45
_WANTED = (_STATUS, _PROCESS, _AUXILIARY, _SIGNAL, _FILES)
_ENTRY = 9
MAX_NOTE_BYTES = 16 << 20
_PAGE, _LARGEST_GAP = 4096, 1 << 30


def read_core(path: Path, elf: Elf, length: int) -> Dump:
    segments = elf.segments()
    needed = max((each.offset + each.file_size for each in segments if each.file_size), default=0)
    if needed > length:
        raise Damaged(f"truncated: it has {length} of {needed} bytes, perhaps because of `ulimit -c`")
    if sum(each.file_size for each in segments if each.kind == NOTE) > length:
        raise Damaged("damaged: its notes overlap")
    dump = Dump(path, "core", bits=elf.bits)
    notes: dict[int, bytes] = {}  # the first of each kind
    for segment in segments:
        for owner, kind, offset, size in elf.notes(segment) if segment.kind == NOTE else ():
            if owner == b"CORE" and kind == _STATUS:
                dump.threads[elf.unpack("16xWWI", elf.read(offset, 40))[2]] = 0
            if owner == b"CORE" and kind in _WANTED and kind not in notes:
                require_at_most(MAX_NOTE_BYTES, size, "bytes in a note")
                notes[kind] = elf.read(offset, size)
    if not dump.threads:
        raise Damaged("damaged, or no core of a Linux process: it has no threads")
    # The thread that took the signal comes first.
    number, cause, address = elf.unpack("12xH", notes[_STATUS])[0], 0, 0
    if _SIGNAL in notes:
        in_note, cause, address = elf.unpack("i4xi4xW" if elf.bits == 64 else "i4xiW", notes[_SIGNAL])
        number = number or in_note
    dump.fault = faults.of_linux(number, cause, next(iter(dump.threads)), address)
    if len(process := notes.get(_PROCESS, b"")) >= 112:
        dump.process_id = elf.unpack("I", process[-112:])[0]
        dump.command = process[-80:].partition(b"\0")[0].decode("utf-8", "replace").strip()
    if _FILES in notes:
        auxiliary = notes.get(_AUXILIARY, b"")
        pairs = (elf.unpack("WW", auxiliary, at) for at in range(0, len(auxiliary), elf.bits // 4))
        entry = next((value for key, value in pairs if key == _ENTRY), 0)
        modules = _modules(elf, notes[_FILES], [each for each in segments if each.kind == LOAD])
        dump.modules = sorted(modules, key=lambda each: not 0 <= entry - each.base < each.size)
    return dump


def _modules(elf: Elf, note: bytes, loads: list[Segment]) -> list[Module]:
    """The mapped files that are executables or libraries."""
    width = elf.bits // 8
    count = elf.unpack("W", note)[0]
    names = note[(2 + 3 * count) * width :].split(b"\0")
    spans: dict[bytes, tuple[int, int]] = {}
    loaded: set[bytes] = set()
    for index, name in enumerate(names[:count]):
        start, end, page = elf.unpack("WWW", note, (2 + 3 * index) * width)
        # A program may also map a library whole, to read it. The loader maps it in adjoining parts.
        if name in spans and (start == spans[name][1] or (page and start - spans[name][1] < _LARGEST_GAP)):
            spans[name] = spans[name][0], end
            loaded.add(name)
        elif not page and name not in loaded:
            spans[name] = start, end
    loads.sort(key=lambda each: each.address)
    found: list[Module] = []
    for name, (start, end) in spans.items():
        memory = _memory_from(elf.read, loads, start)
        path = os.fsdecode(name).removesuffix(" (deleted)")
        # A core keeps the first page of each ELF file, unless its filter says otherwise.
        if memory(0, 4) == ELF or (not memory(0, 4) and (".so" in path or not found)):
            build = build_id(memory)
            key = debug_id(bytes.fromhex(build)) if build else ""
            found.append(Module(path, start, end - start, build_id=build, debug_id=key))
    return found


def _memory_from(read: Read, loads: list[Segment], base: int) -> Read:
    """Reads the page of the process's memory that starts at `base`, as far as the core has it."""
    index = bisect.bisect_right(loads, base, key=lambda each: each.address) - 1
    data = b""
    if index >= 0 and (skip := base - loads[index].address) < loads[index].file_size:
        data = read(loads[index].offset + skip, min(loads[index].file_size - skip, _PAGE))
    return lambda offset, count: data[offset : offset + count]
