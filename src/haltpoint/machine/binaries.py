"""The sections, exports and imports of an executable or library.

lief reads them in a process of its own: it takes 50 MB to import, and a damaged file can crash it.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from haltpoint.core.errors import BadRequest
from haltpoint.process.run import run

_KEPT = 2
_MAX_BYTES = 64 << 20


class Binary(NamedTuple):
    """What a binary holds. Every address is an offset from where the file is loaded."""

    entry: int | None
    sections: list[tuple[str, int, int]]
    """The name, address and size of each."""
    exports: list[tuple[int | None, str]]
    imports: list[tuple[int | None, str]]
    """Each with the address of the slot that the loader fills in."""


_recent: dict[tuple[Path, int], Binary] = {}


async def read_binary(path: Path) -> Binary:
    try:
        key = (path, os.stat(path).st_mtime_ns)
    except OSError as error:
        raise BadRequest(f"Cannot read {path}: {error.strerror}. The module's file must be here.") from None
    if key not in _recent:
        done = await run([sys.executable, "-P", "-m", __name__, str(path)], max_bytes=_MAX_BYTES)
        try:
            _recent[key] = Binary(*json.loads(done.stdout))
        except ValueError:
            reason = done.stderr.strip().rpartition("\n")[2][:200] or "it is damaged"
            raise BadRequest(f"Cannot read {path}: {reason}.") from None
        for old in list(_recent)[:-_KEPT]:
            del _recent[old]
    return _recent[key]


def _read_pe(file: Any) -> Binary:
    table = file.get_export()
    exports: list[tuple[int | None, str]] = []
    for each in table.entries if table else ():
        name = each.name or f"#{each.ordinal}"
        if each.is_forwarded:
            forward = each.forward_information
            exports.append((None, f"{name} -> {forward.library}!{forward.function}"))
        elif each.address:
            exports.append((each.address, name))
    imports = [(each.iat_address, name) for each, name in _pe_imports(file.imports)]
    imports += [(None, f"{name} (delayed)") for _, name in _pe_imports(file.delay_imports)]
    sections = [(_pe_name(each), each.virtual_address, each.virtual_size) for each in file.sections]
    return Binary(file.optional_header.addressof_entrypoint or None, sections, exports, imports)


def _pe_imports(libraries: Any) -> Iterator[tuple[Any, str]]:
    for library in libraries:
        for each in library.entries:
            yield each, f"{library.name}!{f'#{each.ordinal}' if each.is_ordinal else each.name}"


def _pe_name(section: Any) -> str:
    long = getattr(section, "coff_string", None)
    return str(long.string if long else section.name)


def _read_elf(file: Any) -> Binary:
    base = file.imagebase
    slots = {each.symbol.name: each.address - base for each in file.relocations if each.has_symbol}
    named = [each for each in file.dynamic_symbols if each.name]
    return Binary(
        file.entrypoint - base if file.entrypoint else None,
        [
            (each.name, each.virtual_address - base, each.size)
            for each in file.sections
            if each.virtual_address
        ],
        [(each.value - base, each.name) for each in named if each.shndx and each.exported and each.value],
        [(slots.get(each.name), each.name) for each in named if not each.shndx],
    )


def _read_mach(file: Any) -> Binary:
    base = file.imagebase
    slots = {each.symbol.name: each.address - base for each in file.bindings if each.has_symbol}
    return Binary(
        file.entrypoint - base if file.has_entrypoint else None,
        [(each.name, each.virtual_address - base, each.size) for each in file.sections],
        [(each.value - base, each.name) for each in file.exported_symbols],
        [(slots.get(each.name), each.name) for each in file.imported_symbols],
    )


def _main(path: str) -> None:
    import lief

    lief.logging.disable()
    file = lief.parse(path)
    readers: dict[type, Callable[[Any], Binary]] = {
        lief.PE.Binary: _read_pe,
        lief.ELF.Binary: _read_elf,
        lief.MachO.Binary: _read_mach,
    }
    if type(file) not in readers:
        sys.exit("it is no PE, ELF or Mach-O file")
    json.dump(readers[type(file)](file), sys.stdout, default=lambda name: name.decode("utf-8", "replace"))


if __name__ == "__main__":
    _main(sys.argv[1])
