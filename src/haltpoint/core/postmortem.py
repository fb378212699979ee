"""A crash dump, laid out for a debugger, and how far its stacks can be trusted."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from haltpoint.core.data import dataclass

_NULL_PAGE = 1 << 16
_THREAD_STARTERS = ("kernel32.dll", "ntdll.dll")


class LoadedModule(NamedTuple):
    name: str
    base: int
    size: int
    can_unwind: bool
    """The debugger has a file that says how to find the callers of its functions."""


@dataclass(frozen=True, kw_only=True)
class Postmortem:
    file: Path
    folder: Path
    """Holds the modules' files in `images`, and their DWARF files in `.build-id`."""
    kind: str
    """`core`, `minidump` or `kernel dump`."""
    symbol_files: Sequence[Path]
    modules: Sequence[LoadedModule]
    exception: tuple[str, str] | None
    """Its name, and what it means."""
    thread: int
    """The system's id of the thread to show."""
    is_unwinding_known: bool
    """False where the debugger finds its own files, and says itself what it lacks."""

    def module_at(self, address: int) -> LoadedModule | None:
        return next((each for each in self.modules if 0 <= address - each.base < each.size), None)

    def doubt(self, addresses: Sequence[int]) -> str | None:
        """Why a stack with these program counters may be wrong, if it may."""
        if not (self.is_unwinding_known and self.modules):
            return None
        modules = [self.module_at(address) for address in addresses]
        for index, module in enumerate(modules):
            if module is None:
                # A call through a null pointer unwinds well, as does the vDSO, which no core lists.
                if not index and (addresses[0] < _NULL_PAGE or self.kind == "core"):
                    continue
                return f"The stack is doubtful from frame {index} on: {addresses[index]:#x} is in no module."
            if module.can_unwind:
                continue
            if index and all(each and each.name.lower() in _THREAD_STARTERS for each in modules[index:]):
                return None
            return (
                f"The stack is doubtful after frame {index}: without the matching {module.name} or its .sym "
                "file, callers may be missing or wrong. Pass it in program or symbol_paths."
            )
        return None
