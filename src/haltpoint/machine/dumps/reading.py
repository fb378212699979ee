"""Telling which kind of dump a file is, and refusing one that is none."""

import contextlib
import os
import struct
from collections.abc import Iterator
from pathlib import Path

from haltpoint.bridges.cdb.machine import PROCESSOR
from haltpoint.core import faults
from haltpoint.core.errors import BadRequest
from haltpoint.machine.dumps import cores
from haltpoint.machine.dumps.headers import BREAKPAD, ELF, MACH_O, PDB, PE, Elf, reader
from haltpoint.machine.dumps.minidumps import Minidump
from haltpoint.machine.dumps.model import Damaged, Dump

_COMPRESSED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"\x04\x22\x4d\x18", b"BZh", b"7z\xbc", b"MSCF")
_OTHER_FORMATS = {
    (ELF, PE): "a program or library, not a dump. Pass it as program, with its core or minidump",
    MACH_O: "a Mach-O file. Only ELF cores and minidumps can be opened",
    (PDB, BREAKPAD): "a symbol file, not a dump. Pass it in symbol_paths",
    _COMPRESSED: "compressed. Unpack it first; for systemd's cores, use `coredumpctl dump -o FILE`",
    (b"PK\3\4",): "a zip. Unpack a dump first. A recording opens with attach, if it is whole",
    (b"ProblemType:",): "an Apport report. Take its CoreDump out with apport-unpack",
    (b"KDUMP", b"makedumpfile"): "a dump of a Linux kernel. Open it with crash or drgn",
}
_KERNEL_HEADERS = {b"PAGEDUMP": "<40xI4I", b"PAGEDU64": "<56xI4x4Q"}


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns a failure to read a dump into the caller's error."""
    try:
        yield
    except OSError as error:
        raise BadRequest(f"Cannot read {str(path)[:300]}: {error.strerror}. Check the path.") from None
    except (Damaged, struct.error) as error:
        state = error if isinstance(error, Damaged) else "truncated or damaged: a record is cut short"
        raise BadRequest(f"{path.name} is {state}. Copy it again, or make another dump.") from None


def read_dump(path: Path) -> Dump:
    """What a dump's own records say. Raises BadRequest for any other file."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise BadRequest(f"{path} is not a file. Pass a core file or a minidump.")
    with explained(path), open(path, "rb") as file:
        read, length = reader(file), file.seek(0, 2)
        start = read(0, 128)
        if start.startswith(b"MDMP"):
            return Minidump(read, length).summary(path)
        if start.startswith(ELF) and (elf := Elf(read)).kind == cores.CORE:
            return cores.read_core(path, elf, length)
        if start[:8] in _KERNEL_HEADERS:
            return _kernel_dump(path, start)
    known = (what for marks, what in _OTHER_FORMATS.items() if start.startswith(marks))
    unknown = "not a dump. Pass an ELF core file or a minidump" if start else "empty. Make another dump"
    raise BadRequest(f"{path.name} is {next(known, unknown)}.")


def _kernel_dump(path: Path, start: bytes) -> Dump:
    code, *parameters = struct.unpack_from(_KERNEL_HEADERS[start[:8]], start)
    bits = 64 if start.startswith(b"PAGEDU64") else 32
    fault = faults.of_bugcheck(code, PROCESSOR, parameters)
    return Dump(path, "kernel dump", "windows", bits, fault=fault, threads={PROCESSOR: 0})
