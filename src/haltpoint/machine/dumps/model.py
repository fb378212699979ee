"""What a dump says about itself, before any debugger has opened it."""

from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Literal

from haltpoint.core.faults import Fault


class Damaged(Exception):
    """The file is a dump, but cannot be read. The message completes "FILE is …"."""


@dataclass(frozen=True)
class Module:
    path: str
    """As the dumped process knew it."""
    base: int
    size: int
    build_id: str = ""
    """Of an ELF file, in hexadecimal."""
    timestamp: int = 0
    """Of a PE file."""
    debug_file: str = ""
    debug_id: str = ""
    """The GUID and age under which symbol stores keep its symbols."""

    @property
    def name(self) -> str:
        return file_name(self.path)


@dataclass
class Dump:
    path: Path
    kind: Literal["core", "minidump", "kernel dump"]
    system: str = "linux"
    bits: int = 64
    process_id: int | None = None
    command: str = ""
    fault: Fault | None = None
    threads: dict[int, int] = field(default_factory=dict)
    """Each thread's TEB, or 0, by system id."""
    modules: list[Module] = field(default_factory=list)
    """The executable first."""

    def module_at(self, address: int) -> Module | None:
        return next((each for each in self.modules if 0 <= address - each.base < each.size), None)


def file_name(path: str) -> str:
    """The last part of a path of any system, which is safe to join to a folder."""
    name = PureWindowsPath(path.partition("\0")[0]).name.replace(":", "_")
    return name if name.strip(". ") else "unnamed"
