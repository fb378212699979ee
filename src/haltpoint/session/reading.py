"""Reading a stopped process: frames, scopes and values, under numbers that die with the stop."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from haltpoint.core.errors import BadRequest, WrongState
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.inside.masking import mask_value
from haltpoint.session.debuggee import INT32, TOP_FRAMES, Debuggee, View
from haltpoint.session.session import Session

Data = dict[str, Any]

LISTED_CHARS = 160
EVALUATED_CHARS = 4000
_MASKING_MARGIN = 2000
_SEARCHED_FRAMES = 64
_OPTIONAL_CONTEXTS = {"hover": "supportsEvaluateForHovers", "clipboard": "supportsClipboardContext"}


class Reader:
    """A process as it stands now. Once the process has been moved, it refuses to read."""

    def __init__(self, session: Session, debuggee: Debuggee) -> None:
        self.session = session
        self.debuggee = debuggee
        self.view: View = debuggee.view
        self._moves = debuggee.moves

    async def request(self, command: str, **arguments: object) -> Body:
        with self._unmoved():
            return await self.debuggee.request(command, **arguments)

    async def stack(self, thread_id: int, levels: int = TOP_FRAMES) -> tuple[list[Body], int | None]:
        with self._unmoved():
            return await self.debuggee.stack(thread_id, levels)

    @contextlib.contextmanager
    def _unmoved(self) -> Iterator[None]:
        """Adapters use their ids again at the next stop, so an answer that a move overlaps is not ours."""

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

    # Numbers

    def number(self, kind: str, native: object, body: Body) -> int:
        """The caller's number for one of the adapter's frames or values. It is never used again."""
        if (kind, native) not in self.view.numbers:
            self.session.last_handle += 1
            self.view.numbers[kind, native] = self.session.last_handle
        number = self.view.numbers[kind, native]
        self.view.handles[number] = (kind, body)
        return number

    def look_up(self, kind: str, number: int) -> Body:
        found = self.view.handles.get(number)
        if found and found[0] == kind:
            return found[1]
        again = "stack_trace" if kind == "frame_id" else "variables or evaluate"
        if found:
            raise BadRequest(f"{number} is a {found[0]}, not a {kind}. Call {again} for one.")
        if other := next(
            (debuggee for debuggee in self.session.run.debuggees if number in debuggee.view.handles), None
        ):
            raise BadRequest(f"{kind} {number} belongs to {other.id}. Pass that as session_id.")
        if 0 < number <= self.session.last_handle:
            raise WrongState(
                f"{kind} {number} is stale: the program has moved since. Call {again} for a new one."
            )
        raise BadRequest(f"There is no {kind} {number}. Call {again} for one.")

    def lend(self, kind: str, native: object) -> None:
        """Notes that the caller is given one of the adapter's own ids, which lasts as long as the stop."""
        self.debuggee.lent[kind, native] = self._moves

    def check_lent(self, kind: str, native: object, again: str) -> None:
        if (kind, native) not in self.debuggee.lent:  # lldb-dap 21 hangs on a data id that it did not give.
            raise BadRequest(f"There is no {kind} {str(native)[:100]}. Call {again} for one.")
        if self.debuggee.lent[kind, native] != self._moves:
            raise WrongState(
                f"{kind} {native} is stale: the program has moved since. Call {again} for a new one."
            )

    # Frames

    async def thread(self) -> int:
        if self.view.thread_id is None:
            self.view.thread_id = next((each["id"] for each in await self.debuggee.threads()), 0)
        return self.view.thread_id or 0

    async def place(self, thread_id: int) -> tuple[list[Body], int]:
        """A thread's top frames, and the index of the one to show."""
        debuggee = self.debuggee
        frames, _ = await self.stack(thread_id)
        is_exact = (
            debuggee.stop
            and debuggee.stop.thread_id == thread_id
            and debuggee.stop.reason not in ("exception", "pause", "signal")
        )
        if is_exact or not frames or not debuggee.adapter.is_machinery(frames[0]):
            return frames, 0
        if len(frames) >= TOP_FRAMES:
            frames, _ = await self.stack(thread_id, _SEARCHED_FRAMES)
        return frames, next(
            (n for n, frame in enumerate(frames) if not debuggee.adapter.is_machinery(frame)), 0
        )

    async def frame(self, frame_id: int | None = None) -> Body:
        """The DAP frame with that number. None and 0 mean the one that the snapshot shows."""
        if frame_id:
            return self.look_up("frame_id", frame_id)
        frames, index = await self.place(await self.thread())
        if not frames:
            raise WrongState("This thread has no frames. Call threads, then select_thread.")
        return frames[index]

    def location(self, frame: Body) -> Data:
        source = frame.get("source") or {}
        file = self.session.show_path(source["path"]) if source.get("path") else source.get("name")
        location = {"file": file, "line": frame.get("line") if file else None, "function": frame.get("name")}
        if not file and frame.get("instructionPointerReference"):
            location["address"] = frame["instructionPointerReference"]
        return location

    def describe_frame(self, frame: Body) -> Data:
        location = self.location(frame)
        described = {"id": self.number("frame_id", frame.get("id"), frame), "name": location.pop("function")}
        if reference := (frame.get("source") or {}).get("sourceReference"):
            described["source_reference"] = reference
        return {**described, **location}

    # Values

    async def scopes(self, frame: Body) -> list[Body]:
        if frame["id"] not in self.view.scopes:
            self.view.scopes[frame["id"]] = (await self.request("scopes", frameId=frame["id"])).get(
                "scopes"
            ) or []
        return self.view.scopes[frame["id"]]

    async def local_scopes(self, frame: Body) -> list[Body]:
        """The scopes that hold a frame's arguments and locals, innermost first."""
        scopes = await self.scopes(frame)
        fallback = [scope for scope in scopes[:1] if scope.get("presentationHint") != "registers"]
        return [scope for scope in scopes if self.debuggee.adapter.is_local(scope)] or fallback

    async def locals(
        self, frame: Body, start: int, count: int, in_hex: bool = False
    ) -> tuple[list[Body], int]:
        """A page of a frame's locals as DAP variables, and their total."""
        scopes = await self.local_scopes(frame)
        if len(scopes) == 1:
            return await self.children(scopes[0], start, count, None, in_hex)
        found: dict[str, Body] = {}
        for variables in await self._variables_of(scopes, in_hex):
            for variable in variables:
                found.setdefault(variable["name"], variable)
        return list(found.values())[start : start + count], len(found)

    async def holder(self, name: str, frame: Body) -> Body | None:
        """The scope in which a frame has a local of that name."""
        scopes = await self.local_scopes(frame)
        listed = await self._variables_of(scopes, in_hex=False)
        return next(
            (s for s, names in zip(scopes, listed, strict=True) if any(v["name"] == name for v in names)),
            None,
        )

    async def _variables_of(self, scopes: Sequence[Body], in_hex: bool) -> list[list[Body]]:
        with self._unmoved():
            return await self.debuggee.connection.variables_of(scopes, self._format(in_hex))

    async def children(
        self, parent: Body, start: int, count: int, only: str | None = None, in_hex: bool = False
    ) -> tuple[list[Body], int]:
        """A page of the members of a scope or a value, and their total."""
        indexed, named = parent.get("indexedVariables") or 0, parent.get("namedVariables") or 0
        arguments = {"variablesReference": parent["variablesReference"], "format": self._format(in_hex)}
        if not parent["variablesReference"]:
            return [], 0
        if self.debuggee.capabilities.get("pagesVariables"):
            body = await self.request(
                "variables", **arguments, filter=only, start=min(start, INT32), count=count + 1
            )
            page = body.get("variables") or []
            known = {"indexed": indexed, "named": named}.get(only or "", indexed + named)
            return page[:count], max(known, start + len(page) if page else 0)
        if only != "named" and indexed > count and start < indexed:
            count = min(count, indexed - start)
            body = await self.request("variables", **arguments, filter="indexed", start=start, count=count)
            page = body.get("variables") or []
            # An adapter may ignore the paging.
            return (page[start : start + count] if len(page) > count else page), indexed
        page = (await self.request("variables", **arguments, filter=only)).get("variables") or []
        return page[start : start + count], len(page)

    async def evaluate(
        self, expression: str, frame: Body, context: str = "watch", in_hex: bool = False
    ) -> Body:
        """An expression's value, as a DAP variable."""
        if context in _OPTIONAL_CONTEXTS and not self.debuggee.capabilities.get(_OPTIONAL_CONTEXTS[context]):
            context = "watch"
        asked = {"frameId": frame["id"], "context": context, "format": self._format(in_hex)}
        may_call = "(" in expression
        try:
            body = await self.request("evaluate", expression=expression, **asked)
        except Refused:
            if may_call:
                await self.debuggee.check_place()
            raise
        except asyncio.CancelledError:
            if may_call:
                self.debuggee.run.background(self.debuggee.check_place())
            raise
        return {**body, "name": expression, "value": body.get("result", "")}

    def describe(self, variable: Body, limit: int = LISTED_CHARS) -> Data:
        name, value = str(variable.get("name", "")), str(variable.get("value", ""))
        described: Data = {"name": name, "value": self._shorten(name, value, limit)}
        if variable.get("type"):
            described["type"] = str(variable["type"])[:LISTED_CHARS]
        if reference := variable.get("variablesReference"):
            described["variables_ref"] = self.number("variables_ref", reference, {**variable, "value": ""})
        return described

    def describe_all(self, variables: Sequence[Body]) -> list[Data]:
        return [self.describe(each) for each in variables]

    def _shorten(self, name: str, value: str, limit: int) -> str:
        size = len(value)
        if size <= limit and "\n" not in value:
            return value
        if self.session.settings.redact_secrets:
            value = mask_value(name, value[: limit + _MASKING_MARGIN])
        if limit == LISTED_CHARS:
            value = " ".join(line.strip() for line in value[: limit + _MASKING_MARGIN].splitlines())
        return (
            value
            if len(value) <= limit and size <= limit + _MASKING_MARGIN
            else f"{value[:limit]}… ({size} chars)"
        )

    def _format(self, in_hex: bool) -> Body | None:
        if in_hex:
            self.debuggee.require(
                "supportsValueFormattingOptions", "show values in hexadecimal. Leave out hex."
            )
        return {"hex": True} if in_hex else None
