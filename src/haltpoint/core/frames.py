"""The threads, frames and variables of a stopped process, whichever debugger reported them."""

from dataclasses import field

from haltpoint.core.data import dataclass


@dataclass(frozen=True)
class Thread:
    id: int
    name: str


@dataclass(eq=False, kw_only=True)
class StackFrame:
    id: int
    """The adapter's, which lasts until the process moves."""
    thread_id: int
    name: str
    file: str | None = None
    """The path of its source, as this machine knows it."""
    line: int = 0
    """0 if it has none."""
    column: int | None = None
    address: str | None = None
    """The program counter."""
    source_name: str | None = None
    source_reference: int = 0
    """Set if only the adapter has the source."""
    is_subtle: bool = False
    """The adapter says that it is not the user's code."""
    is_native: bool = False
    """It is a function of the interpreter itself, shown at its caller's line."""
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


@dataclass(frozen=True)
class Thrown:
    """An exception, a panic or a signal."""

    type: str
    message: str = ""
    causes: tuple[str, ...] = ()
    is_terminating: bool = False
    """The runtime is aborting the program because nothing caught it."""
    is_unhandled: bool = field(default=False, compare=False)
    """The debugger says that nothing will catch it."""

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message not in ("", self.type) else self.type
