"""The threads, frames and variables of a stopped process, whichever debugger reported them."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Thread:
    id: int
    name: str


@dataclass(eq=False, kw_only=True)
class StackFrame(dict[str, Any]):
    id: int
    """The adapter's, which lasts until the process moves."""
    thread_id: int
    name: str
    file: str | None = None
    """The path of its source, as this machine knows it."""
    line: int = 0
    """0 if it has none."""
    address: str | None = None
    """The program counter."""
    source_name: str | None = None
    source_reference: int = 0
    """Set if only the adapter has the source."""
    is_subtle: bool = False
    """The adapter says that it is not the user's code."""
    can_restart: bool = True

    @property
    def has_source(self) -> bool:
        return bool(self.file or self.source_name or self.source_reference)


@dataclass(frozen=True, kw_only=True)
class Variable:
    """A variable, a member, or the result of an expression."""

    name: str
    value: str = ""
    type: str = ""
    reference: int = 0
    """The adapter's number for its members; 0 if it has none."""
    indexed: int = 0
    """How many items it has, if the adapter says."""
    named: int = 0
    address: str | None = None


@dataclass(frozen=True, kw_only=True)
class Scope(Variable):
    """A group of a frame's variables."""

    hint: str = ""
    """DAP's word for what it holds, such as `locals` or `registers`."""
    is_local: bool = False
    """It holds arguments or locals."""
