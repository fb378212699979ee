"""What a call has returned: as the debugger shows it, or else going by its source."""

import contextlib
import dataclasses

from haltpoint.core.frames import StackFrame
from haltpoint.dap.client import Refused
from haltpoint.evidence.debugged.scope import Scope, function_of
from haltpoint.languages.registry import outline
from haltpoint.languages.rules.values import RESULT
from haltpoint.languages.syntax.code import Code
from haltpoint.session.reading import Reader

_EXPRESSION_CHARS = 120


async def shown(reader: Reader, frame: StackFrame, callee: StackFrame) -> str | None:
    """The result of `callee`, if the debugger lists it in `frame` and can be believed."""
    function = function_of(callee)
    is_readable = function.has_plain_result if function else reader.language.calls.has_plain_results
    if not is_readable or (function and function.returns_nothing):
        return None
    scope = await Scope.of(reader, frame)
    listed = list(scope.locals.values())
    with contextlib.suppress(Refused):
        for each in await reader.read_scopes(frame):
            if each.hint == "returnValue":
                listed += (await reader.read_members(each, 0, 1))[0]
    found = next((each for each in listed if RESULT.fullmatch(each.name)), None)
    return scope.rules.text_of(reader, dataclasses.replace(found, name=callee.name)) if found else None


async def guessed(scope: Scope) -> str | None:
    """What the statement that is about to run would return, going by its text."""
    returned = outline(scope.frame.file).returned(scope.frame.line)
    if returned is None:
        return None
    if value := await scope.reader.language.calls().evaluate_result(scope.reader, scope.frame, returned):
        return value
    values = scope.show(each.variable for each in await scope.used(returned))
    if [each.name for each in values] == [returned.text]:
        return values[0].value
    if not returned.names:
        return returned.text
    listed = ", ".join(f"{each.name}={each.value}" for each in values)
    return f"{quoted(returned)} with {listed}" if listed else quoted(returned)


def quoted(expression: Code) -> str:
    return f"`{expression.text[:_EXPRESSION_CHARS]}`"
