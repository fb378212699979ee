"""What is read at each hit of a breakpoint, in as few exchanges with the debugger as can be."""

import asyncio
import dataclasses
import re
from collections.abc import Mapping, Sequence

from haltpoint.core.frames import StackFrame, Variable
from haltpoint.dap.client import Refused
from haltpoint.evidence.debugged.scope import Scope
from haltpoint.inside.native.passes import COUNTED_PASSES
from haltpoint.inside.probe.captured import LIMIT, Shown
from haltpoint.inside.probe.summary import Raised
from haltpoint.languages.syntax.tree import Path
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session
from haltpoint.session.triage import is_true

_PLAIN = re.compile(r"[-\d.]{1,40}")
_INTEGER = re.compile(r"(-?\d{1,40})n?(?: '.*')?")
_FLOAT = re.compile(r"(?i)[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf(?:inity)?|nan)")


def captured(reader: Reader, variable: Variable, limit: int = LIMIT) -> object:
    """A debugger's text, as a value that `Summary.append` takes."""
    text, kind, rules = variable.value, variable.type[:60] or "value", reader.language.values
    if not _PLAIN.fullmatch(text):  # Tidying is most of what a hit costs, and a number needs none.
        text = rules.text_of(reader, variable, limit)
    if (whole := _INTEGER.fullmatch(text)) and not re.search(r"float|double|f32|f64", kind):
        return int(whole[1])
    if _FLOAT.fullmatch(text):
        return float(text)
    if rules.is_nil(text):
        return Shown("undefined" if text == "undefined" else "NoneType", text)
    size = re.match(rules.size, text)
    kind = "bool" if text in ("true", "false") else kind
    return Shown(kind, text, int(next(filter(None, size.groups()))) if size else None)


async def _value(reader: Reader, frame: StackFrame, expression: str) -> Variable | Raised:
    try:
        return await reader.read_expression(expression, frame)
    except Refused as refusal:
        return Raised(" ".join(str(refusal).split())[:200])


async def read(
    reader: Reader, frame: StackFrame, expressions: Sequence[str], listed: Mapping[str, Path]
) -> list[Variable | Raised]:
    """The value of each expression, or why it has none. Those in `listed` must not be evaluated."""
    if not listed and reader.connection.pipelines:
        return await asyncio.gather(*(_value(reader, frame, each) for each in expressions))
    scope = await Scope.of(reader, frame) if listed else None
    values: list[Variable | Raised] = []
    for each in expressions:
        if scope and each in listed:
            values.append(
                found.variable if (found := await scope.find(listed[each])) else Raised("no such member")
            )
        else:
            values.append(await _value(reader, frame, each))
    return values


async def holds(reader: Reader, frame: StackFrame, condition: str) -> bool | Raised:
    found = await _value(reader, frame, reader.language.as_condition(condition))
    return found if isinstance(found, Raised) else is_true(found.value)


class Filter:
    """A `when`. It counts the passes and its own errors, until that would take too long."""

    def __init__(self, condition: str | None, breakpoints: Sequence[Breakpoint]) -> None:
        self.condition, self._breakpoints = condition, breakpoints
        self.errors, self.error = 0, ""
        self._turned_away = 0

    async def admits(self, reader: Reader, frame: StackFrame) -> bool:
        verdict = await holds(reader, frame, self.condition) if self.condition else True
        if isinstance(verdict, Raised):
            self.note_error(str(verdict))
            return False
        self._turned_away += not verdict
        can_delegate = not self.errors and reader.debuggee.capabilities.get("supportsConditionalBreakpoints")
        if not verdict and self._turned_away == COUNTED_PASSES and can_delegate:
            await set_condition(reader.session, self._breakpoints, self.condition)
            self.note_uncounted(reader.session)
        return verdict

    def note_uncounted(self, session: Session) -> None:
        session.note(
            f"Passes on which `{self.condition}` was false were counted only up to {COUNTED_PASSES}."
        )

    def note_error(self, text: str) -> None:
        self.errors, self.error = self.errors + 1, self.error or text


def why_unbound(breakpoints: Sequence[Breakpoint]) -> str | None:
    """None if one of them has bound."""
    states = [each.progress for each in breakpoints]
    if not states or any(each.verified for each in states):
        return None
    return states[0].cause or "no code that was seen to load matches it"


async def set_condition(session: Session, breakpoints: Sequence[Breakpoint], condition: str | None) -> None:
    """Gives a condition to those of the breakpoints that are set."""
    live = [each for each in breakpoints if each in list(session.breakpoints)]
    await session.change_breakpoints(remove=live)
    for each in live:
        each.location = dataclasses.replace(each.location, condition=condition)
    await session.change_breakpoints(add=live)
