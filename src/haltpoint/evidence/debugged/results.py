"""What a call has returned. Each debugger tells it at another moment, and Delve not at all."""

import contextlib
from collections.abc import Sequence

from haltpoint.adapters import go_panics
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import frames
from haltpoint.evidence.debugged.source import outline
from haltpoint.languages.syntax.outline import Function
from haltpoint.session.reading import Reader

_INSTRUCTIONS, _PANIC_CHARS = 4000, 300
_EXPRESSION_CHARS = 120


async def shown(reader: Reader, frame: Body, callee: Body) -> str | None:
    """The result of `callee`, if the debugger lists it in `frame`."""
    # js-debug's `undefined` cannot be told from a result that it has missed.
    # Native debuggers read a result by C's conventions, which Rust follows only for scalars.
    function = frames.function_of(callee)
    is_readable = function.has_plain_result if function else frames.language(callee) != "rust"
    if not is_readable or (function and function.returns_nothing):
        return None
    listed = list((await frames.variables(reader, frame)).values())
    with contextlib.suppress(Refused):
        for scope in await reader.scopes(frame):
            if scope.get("presentationHint") == "returnValue":
                listed += (await reader.children(scope, 0, 1))[0]
    found = next((each for each in listed if frames.RESULT.fullmatch(each["name"])), None)
    return frames.text_of(reader, {**found, "name": callee["name"]}) if found else None


async def foreseen(scope: frames.Scope) -> str | None:
    """What the statement that is about to run would return, going by its text."""
    returned = outline(frames.file_of(scope.frame)).returned(scope.frame.get("line") or 0)
    if returned is None:
        return None
    written, values = returned.text, scope.show(await scope.used(returned))
    if [each["name"] for each in values] == [written]:
        return values[0]["value"]
    if not returned.names:
        return written
    listed = ", ".join(f"{each['name']}={each['value']}" for each in values)
    return f"`{written[:_EXPRESSION_CHARS]}`" + (f" with {listed}" if listed else "")


def final_value(function: Function) -> str | None:
    """The text of the expression that a function ends in, if there is only one."""
    values = function.final_values
    return f"`{values[0].text[:_EXPRESSION_CHARS]}`" if len(values) == 1 else None


def promised(result: str, foreseen: str | None) -> str:
    """V8 stops before it fulfils an async function's promise."""
    return f"a Promise of {foreseen}" if result == "Promise" and foreseen else result


async def panic_value(reader: Reader, gopanic: Body, inner: Sequence[Body]) -> str:
    text = ""
    for expression in ("p.arg", "e"):
        value = await frames.Scope(reader, gopanic, {}).evaluate(expression)
        if value and "unreadable" not in value["value"]:
            text = frames.text_of(reader, value, _PANIC_CHARS)
            break
    return f"panic: {go_panics.message(text, (each['name'] for each in inner))}".removesuffix(": ")


class GoReturns:
    """Stops one call of a Go function on its return instruction, where its results can be read."""

    def __init__(self) -> None:
        self._addresses: dict[str, list[str]] = {}

    async def of(self, reader: Reader, frame: Body) -> list[Body]:
        """The instruction breakpoints for a frame that has just been entered."""
        name = frame["name"]
        try:
            if name not in self._addresses:
                self._addresses[name] = await self._find(reader, frame)
            offset = (await reader.evaluate("runtime.frameoff", frame))["value"].split()[0]
        except Refused:
            return []
        condition = f"runtime.frameoff == {offset} && runtime.curg.goid == {frame['threadId']}"
        return [{"instructionReference": each, "condition": condition} for each in self._addresses[name]]

    async def _find(self, reader: Reader, frame: Body) -> list[str]:
        found: list[str] = []
        address = frame["instructionPointerReference"]
        for _ in range(_INSTRUCTIONS // 200):
            body = await reader.debuggee.request("disassemble", memoryReference=address, instructionCount=200)
            for each in body.get("instructions") or ():
                # The call that grows the stack comes after the function's own code.
                if "runtime.morestack" in each["instruction"] or each["instruction"].startswith("INT $0x3"):
                    return found
                if each["instruction"].startswith("RET") and each["address"] not in found:
                    found.append(each["address"])
                address = each["address"]
        return found

    @staticmethod
    async def read(reader: Reader, frame: Body) -> str | None:
        """At a return instruction. The connection hides the results that have no names."""
        scope = (await reader.local_scopes(frame))[0]
        asked = {"variablesReference": scope["variablesReference"]}
        listed = (await reader.debuggee.connection.client.request("variables", asked)).get("variables") or []
        function = frames.function_of(frame)
        named = function.named_results if function else ()
        results = [each for each in listed if each["name"].startswith("~r")]
        results = results or [each for each in listed if each["name"] in named]
        return ", ".join(frames.text_of(reader, {**each, "name": frame["name"]}) for each in results) or None
