"""What a call has returned. Each debugger tells it at another moment, and Delve not at all."""

import contextlib
import re
from collections.abc import Sequence

from haltpoint.adapters import go_panics
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import frames, names
from haltpoint.evidence.debugged.source import Function, Outline, outline
from haltpoint.session.reading import Reader

_INSTRUCTIONS, _PANIC_CHARS = 4000, 300
_JS_RESULT = re.compile(r"\breturn\b[ \t]*[^\s;}]|\b(async|yield)\b")
_RUST_SCALAR = re.compile(r"->\s*(?:[iuf](?:\d+|size)|bool|char)\s*(?:where\b[^{]*)?\{")


def _header(frame: Body) -> str:
    code = outline(frames.file_of(frame))
    function = code.function_at(frame.get("line") or 0)
    return code.text(function.first, function.body[0]) if function else ""


def returns_nothing(frame: Body) -> bool:
    header, language = _header(frame), frames.language(frame)
    if language == "rust":
        return bool(header) and "->" not in header
    if language == "js":  # js-debug's `undefined` cannot be told from a result that it has missed.
        code = outline(frames.file_of(frame))
        function = code.function_at(frame.get("line") or 0)
        has_block = function and code.text(function.body[0])[: function.body[1] - 1].endswith("{")
        return bool(
            function and has_block and not _JS_RESULT.search(code.text(function.first, function.last))
        )
    return language in ("c", "dotnet") and bool(re.search(r"\bvoid\s+[^*\s]", header.partition("(")[0]))


async def shown(reader: Reader, frame: Body, callee: Body) -> str | None:
    """The result of `callee`, if the debugger lists it in `frame`."""
    # The debuggers read a result by C's conventions, which Rust follows only for scalars.
    if returns_nothing(callee) or (
        frames.language(callee) == "rust" and not _RUST_SCALAR.search(_header(callee))
    ):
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
    code, line = outline(frames.file_of(scope.frame)), scope.frame.get("line") or 0
    first, last = code.statement(line)
    text = code.text(first, last)
    pattern = r"(?s)\s*(?:return\b\s*(.*?);?|([^;]*[^;{}\s]))\s*" if code.language in ("rust", "ruby") else ""
    found = re.fullmatch(pattern or r"(?s)\s*return\b\s*(.+?);?\s*", text)
    if not found or not found.lastindex:
        return None
    start, end = found.span(found.lastindex)
    written = " ".join(code.text(first, last, as_written=True)[start:end].split())
    values = scope.show(await scope.used(text[start:end]))
    if [each["name"] for each in values] == [written]:
        return values[0]["value"]
    listed = ", ".join(f"{each['name']}={each['value']}" for each in values)
    return f"`{written[:120]}`" + (f" with {listed}" if listed else "") if names.words(written) else written


def tail(code: Outline, function: Function) -> str | None:
    first, last = code.statement(function.last - 1)
    is_value = re.fullmatch(r"[^;]*[^;{}\s]\s*", code.text(first, last))
    return f"`{' '.join(code.text(first, last, as_written=True).split())[:120]}`" if is_value else None


def is_async(frame: Body) -> bool:
    return bool(re.search(r"\basync\b", _header(frame)))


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
        declared = re.search(r"\)\s*\(([^()]*)\)\s*\{\s*$", _header(frame))
        named = re.findall(r"(?:^|,)\s*(\w+)", declared[1]) if declared else []
        results = [each for each in listed if each["name"].startswith("~r")]
        results = results or [each for each in listed if each["name"] in named]
        return ", ".join(frames.text_of(reader, {**each, "name": frame["name"]}) for each in results) or None
