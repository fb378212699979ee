"""An editor's view of a stop: threads, frames, values and source.

It has numbers of its own, none used twice, and leaves the agent's selection and numbers alone.
"""

import asyncio
import contextlib
import itertools
import os
from typing import TypeVar

from haltpoint.core.data import dataclass
from haltpoint.core.errors import BadRequest, Denied, HaltpointError, OverLimit, WrongState
from haltpoint.core.frames import StackFrame, Variable
from haltpoint.dap.types import Body, read_variable
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.reading import EVALUATED_CHARS, Reader
from haltpoint.session.snapshot import read_thrown
from haltpoint.session.stops import Stop
from haltpoint.session.triage import ALL_FRAMES
from haltpoint.sharing import paths
from haltpoint.sharing.seat import READ_ONLY, Seat, number, text

MAX_MEMBERS = 500
_MAX_HANDLES = 200_000
_VALUE_CHARS = 1000
_THREADS_SECONDS = 1.0

_Item = TypeVar("_Item", StackFrame, Variable)


@dataclass(frozen=True, kw_only=True)
class _Rest(Variable):
    """The members of `parent` that did not fit in one answer."""

    parent: Variable
    start: int
    only: str | None


class Viewer:
    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._numbers = itertools.count(1)
        self._stop: Stop | None = None
        self._handles: dict[int, StackFrame | Variable] = {}
        self._sources: list[tuple[Debuggee, int]] = []

    async def threads(self, arguments: Body) -> Body:
        session, stopped = self._seat.session, self._seat.stopped
        debuggee = stopped or session.focus
        if debuggee is None:
            return {"threads": []}
        prefix = "" if debuggee.id == session.id else f"{debuggee.id}: "
        listed = []
        if stopped:
            listed = await debuggee.threads()
        elif debuggee.started:
            with contextlib.suppress(HaltpointError, TimeoutError):  # Some answer only when stopped.
                async with asyncio.timeout(_THREADS_SECONDS):
                    listed = await debuggee.threads()
        threads = [{"id": each.id, "name": prefix + each.name} for each in listed]
        # An editor can ask for a pause only if it has a thread to name.
        return {"threads": threads or [{"id": 1, "name": f"{prefix}program"}]}

    async def stack_trace(self, arguments: Body) -> Body:
        reader, stop = self._reader()
        thread_id, start = number(arguments, "threadId"), number(arguments, "startFrame", 0)
        end = min(start + (number(arguments, "levels", 0) or ALL_FRAMES), ALL_FRAMES)
        # The agent's snapshot tells calls apart by their depth, if that is known. So this is not kept.
        frames, _ = await reader.stack(thread_id, end + 1, keep=False)
        shown = (await reader.top_frames(thread_id))[1] if thread_id == stop.thread_id else 0
        listed = [self._frame(reader, each, n < shown) for n, each in enumerate(frames[start:end], start)]
        is_whole = len(frames) <= end or end == ALL_FRAMES
        return {"stackFrames": listed, **({"totalFrames": min(len(frames), end)} if is_whole else {})}

    async def scopes(self, arguments: Body) -> Body:
        reader, _ = self._reader()
        frame = self._known(number(arguments, "frameId"), StackFrame)
        local = await reader.read_local_scopes(frame)
        return {
            "scopes": [
                {"name": each.name, "variablesReference": self._number(each), "expensive": each not in local}
                | ({"presentationHint": each.hint} if each.hint else {})
                for each in await reader.read_scopes(frame)
            ]
        }

    async def variables(self, arguments: Body) -> Body:
        reader, _ = self._reader()
        parent = self._known(number(arguments, "variablesReference"), Variable)
        start, count = number(arguments, "start", 0), number(arguments, "count", 0)
        only = arguments.get("filter") if arguments.get("filter") in ("indexed", "named") else None
        if isinstance(parent, _Rest):
            start, only = parent.start + start, parent.only
            parent = parent.parent
        page, total = await reader.read_members(parent, start, min(count or MAX_MEMBERS, MAX_MEMBERS), only)
        listed = [{"name": each.name, **self._value(reader, each, _VALUE_CHARS)} for each in page]
        if not 0 < count <= MAX_MEMBERS and total > start + len(page):
            rest = _Rest(
                name="", reference=parent.reference, parent=parent, start=start + len(page), only=only
            )
            listed.append({"name": "…", "value": "more", "variablesReference": self._number(rest)})
        return {"variables": listed}

    async def evaluate(self, arguments: Body) -> Body:
        seat, expression = self._seat, text(arguments, "expression")
        names = paths.parse(expression)
        if not (names or seat.control):
            raise Denied(f"Only names and member paths can be read. {READ_ONLY}")
        reader, stop = self._reader()
        if arguments.get("frameId") is None:
            frames, index = await reader.top_frames(stop.thread_id)
            if not frames:
                raise WrongState("This thread has no frames. Select another.")
            frame = frames[index]
        else:
            frame = self._known(number(arguments, "frameId"), StackFrame)
        found = await paths.find(reader, frame, names) if names else None
        if found is None:
            # A pointer that rests on a word is no wish to run it.
            if not seat.control or arguments.get("context") == "hover":
                remedy = "Use the console." if seat.control else READ_ONLY
                raise Denied(f"{expression[:100]} is not among the variables, and may run code. {remedy}")
            is_typed = arguments.get("context") == "repl"
            seat.deeds.add(f"evaluated `{reader.shorten('', expression, 80)}`")
            try:
                found = await reader.read_expression(expression, frame, "repl" if is_typed else "watch")
            finally:
                if is_typed:
                    self._changed(stop)
        shown = seat.masked({"name": expression, **self._value(reader, found, EVALUATED_CHARS)})
        del shown["name"]
        return {"result": shown.pop("value"), **shown}

    async def set_variable(self, arguments: Body) -> Body:
        seat = self._seat
        seat.require_control()
        seat.session.require_process("set a variable")
        reader, stop = self._reader()
        reader.debuggee.require("supportsSetVariable", "set variables. Type an assignment in the console.")
        parent = self._known(number(arguments, "variablesReference"), Variable)
        name, value = text(arguments, "name"), text(arguments, "value")
        body = await reader.request(
            "setVariable", variablesReference=parent.reference, name=name, value=value
        )
        seat.deeds.add(f"changed {name[:80]}")
        self._changed(stop)
        return {
            "name": name,
            **self._value(reader, read_variable({"value": value, **body}, name), _VALUE_CHARS),
        }

    async def exception_info(self, arguments: Body) -> Body:
        reader, stop = self._reader()
        if stop.reason not in ("exception", "signal"):
            raise WrongState("The program did not stop at an exception.")
        thrown = await read_thrown(reader.debuggee, stop, EVALUATED_CHARS)
        is_fatal = thrown.is_unhandled or thrown.is_terminating
        return {
            "exceptionId": thrown.type,
            "description": "\n".join((thrown.message, *thrown.causes)),
            "breakMode": "unhandled" if is_fatal else "always",
        }

    async def source(self, arguments: Body) -> Body:
        source = arguments.get("source")
        given = source if isinstance(source, dict) and source.get("sourceReference") else arguments
        if not 0 < (index := number(given, "sourceReference", 0)) <= len(self._sources):
            raise BadRequest("The debugger has no source by that number. Open the file itself.")
        debuggee, reference = self._sources[index - 1]
        return {"content": "\n".join(await debuggee.source_lines(reference))}

    def _changed(self, stop: Stop) -> None:
        """Has the agent's next reply show the stop in full, before the agent can move on from it."""
        stop.seen, stop.is_edited, self._seat.session.shown.frame = False, True, None
        self._seat.session.updates.edited()

    def _reader(self) -> tuple[Reader, Stop]:
        debuggee = self._seat.halted()
        assert debuggee.stop
        if debuggee.stop is not self._stop:
            self._stop, self._handles = debuggee.stop, {}
        return Reader(self._seat.session, debuggee), debuggee.stop

    def _number(self, item: StackFrame | Variable) -> int:
        if len(self._handles) >= _MAX_HANDLES:
            raise OverLimit("Too many values were read at this stop. Disconnect, and join again.")
        self._handles[handle := next(self._numbers)] = item
        return handle

    def _known(self, handle: int, kind: type[_Item]) -> _Item:
        if not isinstance(item := self._handles.get(handle), kind):
            raise WrongState(f"{handle} names nothing at this stop. Ask for the stack again.")
        return item

    def _frame(self, reader: Reader, frame: StackFrame, is_passed_over: bool) -> Body:
        seat = self._seat
        body: Body = {"id": self._number(frame), "name": frame.name, "line": 0, "column": 0}
        if is_passed_over or reader.language.is_library(frame):
            body["presentationHint"] = "subtle"
        if not (frame.file or frame.source_reference):
            return body
        source: Body = {"name": frame.source_name or os.path.basename(frame.file or "")}
        source |= {"path": frame.file} if frame.file else {}
        if frame.source_reference > 0:
            if (key := (reader.debuggee, frame.source_reference)) not in self._sources:
                self._sources.append(key)
            source["sourceReference"] = self._sources.index(key) + 1
        if is_passed_over:  # The editor then opens the frame that the agent is shown.
            source["presentationHint"] = "deemphasize"
        column = (frame.column or 1) - (seat.client.get("columnsStartAt1") is False)
        return body | {"source": source, "line": max(frame.line - seat.line_shift, 0), "column": column}

    def _value(self, reader: Reader, variable: Variable, limit: int) -> Body:
        body: Body = {"value": reader.shorten(variable.name, variable.value, limit), "variablesReference": 0}
        body |= {"type": variable.type[:_VALUE_CHARS]} if variable.type else {}
        if variable.reference:
            kept = Variable(
                name="", reference=variable.reference, indexed=variable.indexed, named=variable.named
            )
            body["variablesReference"] = self._number(kept)
            body |= {"indexedVariables": variable.indexed} if variable.indexed > MAX_MEMBERS else {}
        return body
