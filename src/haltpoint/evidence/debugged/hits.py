"""What is read at each hit of a breakpoint, in as few exchanges with the debugger as can be."""

import asyncio
import dataclasses
import re
from collections.abc import Mapping, Sequence

from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import frames
from haltpoint.inside.native.passes import COUNTED_PASSES
from haltpoint.inside.probe.captured import LIMIT, Shown
from haltpoint.inside.probe.summary import Raised
from haltpoint.languages.syntax.tree import Path
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session

_PLAIN = re.compile(r"[-\d.]{1,40}")
_INTEGER = re.compile(r"(-?\d{1,40})n?(?: '.*')?")
_FLOAT = re.compile(r"(?i)[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf(?:inity)?|nan)")
_SIZE = re.compile(r"len (\d+) |\((\d+)\) \[|size=(\d+)|std::\w+ of length (\d+)")


def captured(reader: Reader, variable: Body) -> object:
    """A debugger's text, as a value that `Summary.append` takes."""
    text, kind = str(variable.get("value")), str(variable.get("type") or "value")[:60]
    if not _PLAIN.fullmatch(text):  # Tidying is most of what a hit costs, and a number needs none.
        text = frames.text_of(reader, variable, LIMIT)
    if (whole := _INTEGER.fullmatch(text)) and not re.search(r"float|double|f32|f64", kind):
        return int(whole[1])
    if _FLOAT.fullmatch(text):
        return float(text)
    if frames.is_nil(text):
        return Shown("undefined" if text == "undefined" else "NoneType", text)
    size = _SIZE.match(text)
    kind = "bool" if text in ("true", "false") else kind
    return Shown(kind, text, int(next(filter(None, size.groups()))) if size else None)


async def _value(reader: Reader, frame: Body, expression: str) -> Body | Raised:
    try:
        return await reader.evaluate(expression, frame)
    except Refused as refusal:
        return Raised(" ".join(str(refusal).split())[:200])


async def read(
    reader: Reader, frame: Body, expressions: Sequence[str], walked: Mapping[str, Path]
) -> list[Body | Raised]:
    """The value of each expression, or why it has none. Those in `walked` must not be evaluated."""
    if not walked and reader.debuggee.connection.pipelines:
        return await asyncio.gather(*(_value(reader, frame, each) for each in expressions))
    scope = await frames.Scope.of(reader, frame) if walked else None
    return [
        (await scope.find(walked[each]) or Raised("no such member"))
        if scope and each in walked
        else await _value(reader, frame, each)
        for each in expressions
    ]


async def holds(reader: Reader, frame: Body, condition: str) -> bool | Raised:
    adapter = reader.debuggee.adapter
    found = await _value(reader, frame, adapter.as_condition(condition))
    return found if isinstance(found, Raised) else adapter.is_true(found["value"])


class Filter:
    """A `when`. It counts the passes and its own errors, until that would take too long."""

    def __init__(self, condition: str | None, breakpoints: Sequence[Breakpoint]) -> None:
        self.condition, self._breakpoints = condition, breakpoints
        self.errors, self.error = 0, ""
        self._turned_away = 0

    async def admits(self, reader: Reader, frame: Body) -> bool:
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


async def set_condition(session: Session, breakpoints: Sequence[Breakpoint], condition: str | None) -> None:
    """Gives a condition to those of the breakpoints that are set."""
    live = [each for each in breakpoints if each in list(session.breakpoints)]
    await session.change_breakpoints(remove=live)
    for each in live:
        each.location = dataclasses.replace(each.location, condition=condition)
    await session.change_breakpoints(add=live)
