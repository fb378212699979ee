"""The values, failures, waits and calls of .NET."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from haltpoint.adapters.netcoredbg_connection import NetcoredbgConnection
from haltpoint.adapters.netcoredbg_stops import FAILED_ASSERTION, OVERFLOW
from haltpoint.core.frames import StackFrame, Thrown, Variable
from haltpoint.core.locations import Location
from haltpoint.dap.client import Refused
from haltpoint.languages.dotnet import tasks
from haltpoint.languages.rules.calls import CallRules
from haltpoint.languages.rules.digests import Digest, digest_members
from haltpoint.languages.rules.failures import FailureRules, IsLibrary, Severity
from haltpoint.languages.rules.reader import StopReader
from haltpoint.languages.rules.values import ValueRules
from haltpoint.languages.rules.waits import Tasks, Wait, WaitRules
from haltpoint.languages.syntax.code import Code
from haltpoint.languages.syntax.outline import Function, Outline

_OBJECT = "{…}"
_PLAIN_TOKEN = re.compile(r"identifier|(integer|real)_literal|true|false|[-+*/%()<>!&|^]|[<>=!]=|&&|\|\|")


class Values(ValueRules):
    size = r"[\w.]+\[(\d+)\] \{"

    def is_worth_showing(self, variable: Variable) -> bool:
        is_noise = variable.name == "$exception" or (variable.name, variable.value) == (
            "args",
            "string[0] {}",
        )
        return not is_noise and super().is_worth_showing(variable)

    async def digests(
        self, reader: StopReader, frame: StackFrame, variables: Sequence[Variable]
    ) -> dict[str, Digest]:
        # Listing an object's members would run its getters.
        return {
            each.name: Digest(each.value, False)
            if _OBJECT in each.value
            else await digest_members(reader, each)
            for each in variables
        }


class Failures(FailureRules):
    dying = r"(?m)^Stack overflow\.\r?$"
    printed_stacks = r"(?:^   at .*\n|^-{32}\n|^Repeated \d+ times:\n|^--- End of stack trace .*\n)+"

    def without_noise(self, stack: list[StackFrame], is_library: IsLibrary) -> list[StackFrame]:
        # Below the user's code there is only the thread pool, or the wait for an async Main.
        last = max((n for n, frame in enumerate(stack) if not is_library(frame)), default=len(stack))
        return stack[: last + 1]

    def severity(self, thrown: Thrown | None, stack: Sequence[StackFrame], is_library: IsLibrary) -> Severity:
        return Severity.FATAL if thrown and thrown.type in (FAILED_ASSERTION, OVERFLOW) else Severity.UNKNOWN


class Waits(WaitRules):
    functions: ClassVar = {
        Wait.CONDITION: r"Monitor\.Wait",
        Wait.LOCK: r"Monitor\.(Reliable)?Enter|Lock\.Enter",
    }
    may_time_out = (Wait.CONDITION,)  # A wait for a task is one, and a timer or a socket may end that task.

    async def tasks(self, reader: StopReader, root: Path, frame: StackFrame) -> Tasks | None:
        connection = reader.connection
        return (
            await tasks.read(connection, root, frame)
            if isinstance(connection, NetcoredbgConnection)
            else None
        )


class Calls(CallRules):
    can_stop_on_raise = True
    stops_twice = True
    ends_at_closing_brace = True

    def entry(self, file: Path, function: Function, code: Outline) -> tuple[Location, int | None]:
        # A local function's header belongs to the code around it.
        return Location(file=str(file), line=function.body[0]), None

    def suspends(self, function: Function) -> bool:
        return function.is_async

    async def evaluate_result(self, reader: StopReader, frame: StackFrame, returned: Code) -> str | None:
        """Only arithmetic on locals that have no members: anything else may call a getter or an operator."""
        with contextlib.suppress(Refused):
            plain = {each.name for each in (await reader.read_locals(frame, 0, 100))[0] if not each.reference}
            if returned.names <= plain and all(_PLAIN_TOKEN.fullmatch(each.type) for each in returned.tokens):
                return (
                    None if returned.has_call else (await reader.read_expression(returned.text, frame)).value
                )
        return None
