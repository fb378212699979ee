"""The values, failures, waits and calls of .NET."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from haltpoint.adapters.netcoredbg_connection import NetcoredbgConnection
from haltpoint.adapters.netcoredbg_names import source_name
from haltpoint.adapters.netcoredbg_stacks import printed_frames
from haltpoint.adapters.netcoredbg_stops import FAILED_ASSERTION, OVERFLOW
from haltpoint.core.claims import is_cut
from haltpoint.core.frames import StackFrame, Thrown, Variable
from haltpoint.core.locations import Location
from haltpoint.dap.client import Refused
from haltpoint.dap.types import read_frame
from haltpoint.languages.dotnet import objects, tasks
from haltpoint.languages.dotnet.syntax import locks_at
from haltpoint.languages.rules.calls import CallRules
from haltpoint.languages.rules.digests import Digest, digest_members
from haltpoint.languages.rules.failures import FailureRules, IsLibrary, PrintedError, Severity
from haltpoint.languages.rules.reader import StopReader
from haltpoint.languages.rules.values import ValueRules
from haltpoint.languages.rules.waits import Lock, Tasks, Wait, WaitRules
from haltpoint.languages.syntax.code import Code
from haltpoint.languages.syntax.outline import Function, Outline
from haltpoint.languages.syntax.tree import Path as MemberPath

_OBJECT = "…}"
_PLAIN_TOKEN = re.compile(r"identifier|(integer|real)_literal|true|false|[-+*/%()<>!&|^]|[<>=!]=|&&|\|\|")


class Values(ValueRules):
    size = r"[\w.]+\[(\d+)\] \{"

    def is_worth_showing(self, variable: Variable) -> bool:
        is_noise = variable.name == "$exception" or (variable.name, variable.value) == (
            "args",
            "string[0] {}",
        )
        return not is_noise and super().is_worth_showing(variable)

    async def completed(self, reader: StopReader, local: Variable) -> Variable:
        connection = reader.connection
        text = (
            await objects.opened(connection, local) if isinstance(connection, NetcoredbgConnection) else None
        )
        return dataclasses.replace(local, value=text) if text else local

    def member_expression(
        self, path: MemberPath, key: str, holder: Variable | None, is_exact: bool
    ) -> str | None:
        """Only a member that `completed` has read, since any other may be a getter."""
        is_stored = holder and re.match(rf'\w+ \{{(?:[^{{"]*, )?{re.escape(key)}: ', holder.value)
        return "".join(path) if is_stored and path[-1].startswith(".") else None

    async def digests(
        self, reader: StopReader, frame: StackFrame, variables: Sequence[Variable]
    ) -> dict[str, Digest]:
        # Listing an object's members would run its getters.
        return {
            each.name: await digest_members(reader, each)
            if each.indexed and _OBJECT not in each.value
            else Digest(each.value, not is_cut(each.value))
            for each in variables
        }


class Failures(FailureRules):
    dying = r"(?m)^Stack overflow\.\r?$"
    printed_stacks = r"(?:^   at .*\n|^-{32}\n|^Repeated \d+ times:\n|^ *--- End of .*stack trace .*\n)+"

    def without_noise(self, stack: list[StackFrame], is_library: IsLibrary) -> list[StackFrame]:
        # Below the user's code there is only the thread pool, or the wait for an async Main.
        last = max((n for n, frame in enumerate(stack) if not is_library(frame)), default=len(stack))
        return stack[: last + 1]

    def printed_error(self, output: str) -> list[PrintedError]:
        """The titles come first, the outermost leading; then the stacks, the innermost leading."""
        _, found, text = output.rpartition("Unhandled exception. ")
        text = text.partition(" ---> (Inner Exception #")[0]
        titles = [text.partition("\n")[0], *re.findall(r"(?m)^ ---> (.*)", text)]
        stacks = text.split("--- End of inner exception stack trace ---")[::-1]
        if not found or len(titles) != len(stacks):
            return []
        return [
            PrintedError(
                title.strip(),
                [
                    read_frame({**each.frame, "id": 0, "name": source_name(each.frame["name"])}, 0)
                    for each in printed_frames(stack)
                ],
            )
            for title, stack in zip(titles, stacks, strict=True)
        ]

    def severity(self, thrown: Thrown | None, stack: Sequence[StackFrame], is_library: IsLibrary) -> Severity:
        return Severity.FATAL if thrown and thrown.type in (FAILED_ASSERTION, OVERFLOW) else Severity.UNKNOWN


class Waits(WaitRules):
    functions: ClassVar = {
        Wait.CONDITION: r"Monitor\.Wait",
        Wait.LOCK: r"Monitor\.(Reliable)?Enter|Lock\.Enter",
    }
    may_time_out = (Wait.CONDITION,)  # A wait for a task is one, and a timer or a socket may end that task.

    async def wanted(
        self, reader: StopReader, stack: Sequence[StackFrame], own: int, code: Outline
    ) -> Lock | None:
        name = locks_at(code, stack[own].line)[1]
        return await self.identify(reader, stack[own], name) if name else None

    def held(self, code: Outline, line: int, is_locking: bool) -> list[str]:
        return locks_at(code, line)[0]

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
