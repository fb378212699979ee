"""What the rules may read of a stopped process."""

import contextlib
from typing import Protocol

from haltpoint.adapters.connection import Connection
from haltpoint.core.errors import HaltpointError
from haltpoint.core.frames import Scope, StackFrame, Variable
from haltpoint.dap.types import Body


class StopReader(Protocol):
    @property
    def connection(self) -> Connection: ...

    async def request(self, command: str, **arguments: object) -> Body: ...

    async def read_expression(self, expression: str, frame: StackFrame) -> Variable: ...

    async def read_local_scopes(self, frame: StackFrame) -> list[Scope]: ...

    async def read_locals(self, frame: StackFrame, start: int, count: int) -> tuple[list[Variable], int]: ...

    async def read_members(self, parent: Variable, start: int, count: int) -> tuple[list[Variable], int]: ...

    def shorten(self, name: str, value: str, limit: int) -> str: ...


async def read_number(reader: StopReader, frame: StackFrame, *expressions: str) -> int | None:
    """The value of the first of the expressions that gives a whole number."""
    for expression in expressions:
        with contextlib.suppress(HaltpointError, ValueError, IndexError):
            return int((await reader.read_expression(expression, frame)).value.split()[0], 0)
    return None
