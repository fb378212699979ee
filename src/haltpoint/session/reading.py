"""Reads the frames, scopes and values of a stopped process, and numbers them for the caller."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from haltpoint.core.errors import BadRequest, WrongState
from haltpoint.core.frames import Scope, StackFrame, Variable
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body, read_scope, read_variable
from haltpoint.inside.masking import mask_value, may_hold_secret
from haltpoint.session.debuggee import INT32, TOP_FRAMES, Debuggee
from haltpoint.session.results import FrameInfo, NamedValue, Place, Value
from haltpoint.session.session import Session
from haltpoint.session.stops import Stack

LISTED_CHARS = 160
EVALUATED_CHARS = 4000
_MASKING_MARGIN = 2000
_SEARCHED_FRAMES = 64
_OPTIONAL_CONTEXTS = {"hover": "supportsEvaluateForHovers", "clipboard": "supportsClipboardContext"}


def _stale(kind: str, number: object, again: str) -> WrongState:
    return WrongState(f"{kind} {number} is stale: the program has moved since. Call {again} for a new one.")


class Reader:
    """Reads a process at one stop. Once the process has moved, every read raises WrongState."""

    def __init__(self, session: Session, debuggee: Debuggee) -> None:
        self.session = session
        self.debuggee = debuggee
        self.language, self.connection, self.view = debuggee.language, debuggee.connection, debuggee.view
        self._moves = debuggee.moves

    async def request(self, command: str, **arguments: object) -> Body:
        with self._same_stop():
            return await self.debuggee.request(command, **arguments)

    async def stack(self, thread_id: int, levels: int = TOP_FRAMES, keep: bool = True) -> Stack:
        with self._same_stop():
            return await self.debuggee.stack(thread_id, levels, keep)

    @contextlib.contextmanager
    def _same_stop(self) -> Iterator[None]:
        """Raises WrongState if the process moves, since adapters reuse their ids at the next stop."""

        def check() -> None:
            if self.debuggee.moves != self._moves:
                raise WrongState(
                    f"Another call moved session {self.debuggee.id} during this one. "
                    "Call wait, then look again."
                )

        check()
        try:
            with self.session.pending.reading():
                yield
        except Refused:
            check()
            raise
        check()

    # The caller's numbers

    def _number(self, kind: str, adapter_id: int, item: StackFrame | Variable) -> int:
        """The caller's number for a frame or a value. No later stop reuses it."""
        if (kind, adapter_id) not in self.view.numbers:
            self.session.last_handle += 1
            self.view.numbers[kind, adapter_id] = self.session.last_handle
        number = self.view.numbers[kind, adapter_id]
        self.view.handles[number] = (kind, item)
        return number

    def variable(self, variables_ref: int) -> Variable:
        """The value or scope that the caller knows by that number."""
        return cast(Variable, self._look_up("variables_ref", variables_ref))

    def _look_up(self, kind: str, number: int) -> object:
        found = self.view.handles.get(number)
        if found and found[0] == kind:
            return found[1]
        again = "stack_trace" if kind == "frame_id" else "variables or evaluate"
        if found:
            raise BadRequest(f"{number} is a {found[0]}, not a {kind}. Call {again} for one.")
        for other in self.session.run.debuggees:
            if number in other.view.handles:
                raise BadRequest(f"{kind} {number} belongs to {other.id}. Pass that as session_id.")
        if 0 < number <= self.session.last_handle:
            raise _stale(kind, number, again)
        raise BadRequest(f"There is no {kind} {number}. Call {again} for one.")

    def note_id(self, kind: str, adapter_id: object) -> None:
        """Notes that the caller is given one of the adapter's own ids, which lasts as long as the stop."""
        self.debuggee.issued_ids[kind, adapter_id] = self._moves

    def check_id(self, kind: str, adapter_id: object, again: str) -> None:
        """Refuses an id that was not given at this stop. lldb-dap 21 hangs on an unknown data id."""
        if (kind, adapter_id) not in self.debuggee.issued_ids:
            raise BadRequest(f"There is no {kind} {str(adapter_id)[:100]}. Call {again} for one.")
        if self.debuggee.issued_ids[kind, adapter_id] != self._moves:
            raise _stale(kind, adapter_id, again)

    # Threads and frames

    async def thread(self) -> int:
        """The id of the selected thread. If there is none, it selects the first."""
        if self.view.thread_id is None:
            self.view.thread_id = next((each.id for each in await self.debuggee.threads()), 0)
        return self.view.thread_id or 0

    async def top_frames(self, thread_id: int) -> tuple[list[StackFrame], int]:
        """A thread's top frames, and the index of the one to show."""
        stop, is_runtime = self.debuggee.stop, self.language.is_runtime
        frames, _ = await self.stack(thread_id)
        is_exact = (
            stop and stop.thread_id == thread_id and stop.reason not in ("exception", "pause", "signal")
        )
        if is_exact or not frames or not is_runtime(frames[0]):
            return frames, 0
        if len(frames) >= TOP_FRAMES:
            frames, _ = await self.stack(thread_id, _SEARCHED_FRAMES)
        return frames, next((n for n, frame in enumerate(frames) if not is_runtime(frame)), 0)

    async def frame(self, frame_id: int | None = None) -> StackFrame:
        """The frame with that number. None and 0 mean the one that the snapshot shows."""
        if frame_id:
            return cast(StackFrame, self._look_up("frame_id", frame_id))
        frames, index = await self.top_frames(await self.thread())
        if not frames:
            raise WrongState("This thread has no frames. Call threads, then select_thread.")
        return frames[index]

    def place_of(self, frame: StackFrame) -> Place:
        file = self.session.show_path(frame.file) if frame.file else frame.source_name
        return Place(file, frame.line, frame.name) if file else Place(file, None, frame.name, frame.address)

    def describe_frame(self, frame: StackFrame, index: int) -> FrameInfo:
        place = self.place_of(frame)
        return FrameInfo(
            id=self._number("frame_id", frame.id, frame),
            name=frame.name,
            source_reference=frame.source_reference,
            file=place.file,
            line=place.line,
            address=place.address,
            index=index,
        )

    # Values

    async def read_scopes(self, frame: StackFrame) -> list[Scope]:
        if frame.id not in self.view.scopes:
            listed = (await self.request("scopes", frameId=frame.id)).get("scopes") or []
            self.view.scopes[frame.id] = [read_scope(each) for each in listed]
        return list(self.view.scopes[frame.id])

    async def read_local_scopes(self, frame: StackFrame) -> list[Scope]:
        """The scopes that hold a frame's arguments and locals, innermost first."""
        scopes = await self.read_scopes(frame)
        fallback = [scope for scope in scopes[:1] if scope.hint != "registers"]
        return [scope for scope in scopes if self.connection.is_local_scope(scope)] or fallback

    async def read_locals(
        self, frame: StackFrame, start: int, count: int, in_hex: bool = False
    ) -> tuple[list[Variable], int]:
        """A page of a frame's locals, and their total."""
        if self.connection.lists_locals_with_scopes and frame.id not in self.view.scopes and not start:
            page = {"count": count + 1, "format": self._format(in_hex)}
            body = await self.request("scopes", frameId=frame.id, locals=page)
            scopes = self.view.scopes[frame.id] = [read_scope(each) for each in body["scopes"]]
            listed = body["variables"]
            return [self._read(each) for each in listed[:count]], max(scopes[0].named, len(listed))
        scopes = await self.read_local_scopes(frame)
        if len(scopes) == 1:
            return await self.read_members(scopes[0], start, count, None, in_hex)
        found: dict[str, Body] = {}
        for variables in await self._variables_of(scopes, in_hex):
            for variable in variables:
                found.setdefault(variable["name"], variable)
        return [self._read(each) for each in list(found.values())[start : start + count]], len(found)

    async def scope_with(self, name: str, frame: StackFrame) -> Scope | None:
        """The scope in which a frame has a local of that name."""
        scopes = await self.read_local_scopes(frame)
        for scope, variables in zip(scopes, await self._variables_of(scopes, in_hex=False), strict=True):
            if any(each["name"] == name for each in variables):
                return scope
        return None

    async def _variables_of(self, scopes: Sequence[Scope], in_hex: bool) -> list[list[Body]]:
        with self._same_stop():
            return await self.connection.variables_of(scopes, self._format(in_hex))

    async def read_members(
        self, parent: Variable, start: int, count: int, only: str | None = None, in_hex: bool = False
    ) -> tuple[list[Variable], int]:
        """A page of the members of a scope or a value, and their total."""
        arguments = {"variablesReference": parent.reference, "format": self._format(in_hex)}
        if not parent.reference:
            return [], 0

        async def ask(**paging: object) -> list[Body]:
            return (await self.request("variables", **arguments, **paging)).get("variables") or []

        if self.debuggee.capabilities.get("pagesVariables"):
            page = await ask(filter=only, start=min(start, INT32), count=count + 1)
            counts = {"indexed": parent.indexed, "named": parent.named}
            total = max(counts.get(only or "", sum(counts.values())), start + len(page) if page else 0)
            page = page[:count]
        elif only != "named" and parent.indexed > count and start < parent.indexed:
            total, count = parent.indexed, min(count, parent.indexed - start)
            page = await ask(filter="indexed", start=start, count=count)
            if len(page) > count:  # An adapter may ignore the paging.
                page = page[start : start + count]
        else:
            page = await ask(filter=only)
            total, page = len(page), page[start : start + count]
        return [self._read(each) for each in page], total

    async def read_expression(
        self, expression: str, frame: StackFrame, context: str = "watch", in_hex: bool = False
    ) -> Variable:
        """An expression's value, with the expression as its name."""
        if context in _OPTIONAL_CONTEXTS and not self.debuggee.capabilities.get(_OPTIONAL_CONTEXTS[context]):
            context = "watch"
        asked = {"frameId": frame.id, "context": context, "format": self._format(in_hex)}
        may_call = "(" in expression
        try:
            return self._read(await self.request("evaluate", expression=expression, **asked), expression)
        except Refused:
            if may_call:
                await self.debuggee.check_place()
            raise
        except asyncio.CancelledError:
            if may_call:
                self.debuggee.adapter.host.background(self.debuggee.check_place())
            raise

    def _read(self, body: Body, name: str | None = None) -> Variable:
        """A variable. If it is a secret, it is remembered now, before anything cuts it."""
        variable = read_variable(body, name)
        if self.session.settings.redact_secrets and may_hold_secret(variable.name):
            mask_value(variable.name, variable.value[:EVALUATED_CHARS])
        return variable

    def describe_value(self, variable: Variable, limit: int = LISTED_CHARS) -> Value:
        shown = Value(self.shorten(variable.name, variable.value, limit), variable.type[:LISTED_CHARS])
        if variable.reference:
            kept = replace(variable, value="")  # The text may be huge.
            shown.variables_ref = self._number("variables_ref", variable.reference, kept)
        return shown

    def describe_all(self, variables: Sequence[Variable]) -> list[NamedValue]:
        return [NamedValue(each.name, self.describe_value(each)) for each in variables]

    def shorten(self, name: str, value: str, limit: int = LISTED_CHARS) -> str:
        """A value's text in about `limit` characters. It is masked before it is cut."""
        size = len(value)
        if size <= limit and "\n" not in value:
            return value
        if self.session.settings.redact_secrets:
            value = mask_value(name, value[: limit + _MASKING_MARGIN])
        if limit == LISTED_CHARS:
            value = " ".join(line.strip() for line in value[: limit + _MASKING_MARGIN].splitlines())
        fits = len(value) <= limit and size <= limit + _MASKING_MARGIN
        return value if fits else f"{value[:limit]}… ({size} chars)"

    def _format(self, in_hex: bool) -> Body | None:
        if in_hex:
            self.debuggee.require(
                "supportsValueFormattingOptions", "show values in hexadecimal. Leave out hex."
            )
        return {"hex": True} if in_hex else None
