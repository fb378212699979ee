"""How a language's failures look: in a stack, and in what its runtime prints."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from haltpoint.core.frames import StackFrame, Thrown

IsLibrary = Callable[[StackFrame], bool]


class Severity(Enum):
    CAUGHT = auto()
    """The program is about to handle it."""
    UNKNOWN = auto()
    """Only the way that the run ends will tell."""
    ENDS_THREAD = auto()
    FATAL = auto()
    DEADLOCK = auto()
    """The runtime has found that no thread can ever run again."""


class PrintedError(NamedTuple):
    title: str
    frames: list[StackFrame]


class FailureRules:
    printed_stacks = r"(?!)"
    """A pattern for the stack traces that the runtime prints."""
    dying = r"(?!)"
    """A pattern for what the runtime prints of a failure at which the debugger may take long to stop."""
    crash_types: tuple[str, ...] = ("SIG", "EXC_", "EXCEPTION_", "STATUS_", "signal")
    """How the types begin of the failures that are crashes, not exceptions."""
    spreading_type: str | None = None
    """The type of failure that passes from a thread to whoever joins it, so that the first is the cause."""
    has_sanitizers = False
    """Its programs may be built with the sanitizers of gcc or clang."""
    throws_often = False
    """Stopping at every caught exception would slow a server too much."""
    caught_exit_code: int | None = None
    """The exit code of a program that has caught a failure and raised it again."""
    rethrows = False
    """An exception may leave the frame that threw it before the debugger knows that nothing catches it."""
    threads_die_alone = False
    """A thread that dies of an exception is a failure, although the exit code does not show it."""
    exit_function: str | None = None
    """What a program calls to end itself."""

    def severity(self, thrown: Thrown | None, stack: Sequence[StackFrame], is_library: IsLibrary) -> Severity:
        """`thrown` is None where the stack alone is to be judged."""
        return Severity.UNKNOWN

    def without_noise(self, stack: list[StackFrame], is_library: IsLibrary) -> list[StackFrame]:
        """A stack less the frames that would only mislead."""
        return stack

    def printed_error(self, output: str) -> list[PrintedError]:
        """The error that ended the program, then its causes, if the debugger may have missed it."""
        return []

    def debugger_fault(self, output: str) -> str | None:
        """A note, if the output shows that the debugger has crashed the program."""
        return None
