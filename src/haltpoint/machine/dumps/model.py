"""What a dump says about itself, before any debugger has opened it."""

import bisect
import functools
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Literal

from haltpoint.core.faults import Fault


class Damaged(Exception):
    """The file is a dump, but cannot be read. The message completes "FILE is …"."""


def require_at_most(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise Damaged(f"damaged, or too large: it has {count:,} {what}, and the limit is {limit:,}")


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
        index = bisect.bisect_right(self._by_base, address, key=lambda each: each.base)
        found = self._by_base[index - 1] if index else None
        return found if found and address - found.base < found.size else None

    @functools.cached_property
    def _by_base(self) -> list[Module]:
        return sorted(self.modules, key=lambda each: each.base)


def file_name(path: str) -> str:
    """The last part of a path of any system, which is safe to join to a folder."""
    name = PureWindowsPath(path.partition("\0")[0]).name.replace(":", "_")
    return name if name.strip(". ") else "unnamed"
