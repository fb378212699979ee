"""How one call is found and followed in a language."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from haltpoint.core.frames import StackFrame
from haltpoint.core.locations import Location
from haltpoint.languages.rules.reader import StopReader
from haltpoint.languages.syntax.code import Code
from haltpoint.languages.syntax.outline import Function, Outline


class CallRules:
    """An instance follows one call."""

    is_interpreted = False
    """A step may enter the runtime's own code, or leave a call that the runtime has made."""
    can_stop_on_raise = False
    """Every exception can be made to stop, at a bearable cost."""
    stops_twice = False
    """An exception stops where it is raised, and again if nothing catches it."""
    can_step_through_unwinding = True
    stops_on_header = False
    """A step lands on a function's first line only where that line runs code."""
    has_one_line_loops = False
    """Two stops in a row on one line of a loop are two rounds."""
    shows_result_before_return = False
    """The result is a local at the end of the function's own steps, and is gone afterwards."""
    shows_result_after_step_out = False
    """Only a step out of a function gives its result, not a step over its last line."""
    ends_at_closing_brace = False
    """A step from there may run on without a stop in the caller, so the call counts as returned."""
    guesses_results = True
    """What a `return` is about to give is worth working out, since the debugger may not show it."""
    has_plain_results = True
    """The debugger reads a result rightly, also that of a function whose source is unknown."""
    inner_block = r"(?!)"
    """A pattern for the frames that run a part of the function below them."""

    # Finding a function

    def entry(self, file: Path, function: Function, code: Outline) -> tuple[Location, int | None]:
        """Where a breakpoint stops at a function's start, and its column if that matters."""
        return Location(file=str(file), line=function.first), None

    def breakpoint_name(self, name: str) -> str | None:
        """The debugger's spelling of a function's name. None if it has no function breakpoints."""
        return name

    def library_folders(self, root: Path, qualifiers: Iterable[str]) -> Iterable[Path]:
        """Where to look for a function that the project does not define."""
        return ()

    def entry_repeats(self, code: Outline, line: int) -> bool:
        """Whether the breakpoint at a function's start would be hit again in each round of a loop."""
        return False

    # Following it

    def suspends(self, function: Function) -> bool:
        """Whether a call of it may come back on another stack."""
        return False

    def is_in_prologue(self, frame: StackFrame) -> bool:
        """Whether a step into a function has stopped before its arguments can be read."""
        return False

    def skips_steps(self, statement: Code) -> bool:
        """Whether a step over a statement would run past the stop for what it raises."""
        return False

    def raised_by(self, stack: Sequence[StackFrame], statement: Code) -> str | None:
        """What is being raised, going by the source, where the debugger cannot tell."""
        return None

    async def unwinding(self, reader: StopReader, inner: Sequence[StackFrame]) -> str | None:
        """The failure that the frames above the call are carrying out, if they are."""
        return None

    async def stop_before_return(self, reader: StopReader, frame: StackFrame | None) -> bool:
        """Has a frame that has just been entered stop where `read_result` works. False if nothing needs to.

        None undoes it.
        """
        return False

    async def read_result(self, reader: StopReader, frame: StackFrame, function: Function | None) -> str:
        """The result of a frame that `stop_before_return` has stopped. Empty for nothing."""
        return ""

    async def evaluate_result(self, reader: StopReader, frame: StackFrame, returned: Code) -> str | None:
        """The value of an expression that is about to be returned, if working it out runs no code."""
        return None

    def describe_result(self, result: str, guessed: str | None) -> str:
        return result

    def unstepped_result(self, function: Function) -> Code | None:
        """The expression that a function returns, where no step lands on it."""
        return None
