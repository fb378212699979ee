"""What netcoredbg answers, put right: stacks, values, names and exceptions."""

import asyncio
import contextlib
from pathlib import Path
from typing import ClassVar

from haltpoint.adapters import netcoredbg_tasks
from haltpoint.adapters.netcoredbg_names import compiled_names, source_name
from haltpoint.adapters.netcoredbg_stacks import PastFrame, true_stack
from haltpoint.adapters.netcoredbg_stops import FAILED_ASSERTION, Place, Stops
from haltpoint.adapters.netcoredbg_tasks import PendingCall
from haltpoint.core.errors import NotSupported
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body

UNHANDLED = "unhandled"
"""Our name for the stop that netcoredbg always makes, and has no filter for."""

_FAILED_CONDITION = "Breakpoint error: The condition"
"""netcoredbg sends this as if the program had printed it."""
_MAX_TASKS = 8
_PAST = 1 << 30
"""Where the ids of past frames begin. Each is also the reference of its variables."""
_LEAST_LEVELS = 500
"""netcoredbg walks a whole stack for any page of it, which takes seconds after an overflow."""


def _argument(variable: Body) -> str:
    """Only its name, if it may be a text: a note would not mask a secret by its name."""
    value = variable["value"]
    return variable["name"] if '"' in value else f"{variable['name']}={value[:60]}"


class NetcoredbgConnection(Stops):
    capability_overrides: ClassVar[Body] = {
        "exceptionBreakpointFilters": [{"filter": name} for name in ("all", "user-unhandled", UNHANDLED)]
    }
    _first_ids: dict[int, int] | None = None
    """For each of netcoredbg's function breakpoints, the id under which the session knows it."""

    def add_capabilities(self, capabilities: Body) -> None:
        # It refuses to detach from a program that it has launched.
        super().add_capabilities({**capabilities, "supportTerminateDebuggee": self.kind == "attach"})

    async def do_configurationDone(self, arguments: Body) -> Body:
        try:
            await self.client.request("configurationDone")  # Only now does it launch or attach.
        except Refused as refusal:
            step = (
                "Check that it is a .NET process of yours, with no other debugger and the same TMPDIR."
                if self.kind == "attach"
                else "Check that the program runs by itself, and is built for netcoredbg's architecture."
            )
            raise Refused(refusal.command, f"netcoredbg cannot {self.kind}: {refusal}. {step}") from None
        if self.kind == "attach" and self.arguments.get("stopAtEntry"):
            await self.pause()
        return {}

    # Breakpoints

    async def do_setExceptionBreakpoints(self, arguments: Body) -> Body:
        options = arguments.get("filterOptions") or []
        if any(each["filterId"] == UNHANDLED for each in options):
            raise NotSupported("netcoredbg stops on every uncaught exception. Put the condition on `all`.")
        filters = [name for name in arguments["filters"] if name != UNHANDLED]
        return await self.set_filters(
            {**arguments, "filters": filters}, bool(arguments["filters"] or options)
        )

    async def do_setFunctionBreakpoints(self, arguments: Body) -> Body:
        """It knows async methods, iterators and local functions only by the compiler's names."""
        groups = [
            [{**each, "name": name} for name in await asyncio.to_thread(self._spellings, each["name"])]
            for each in arguments["breakpoints"]
        ]
        answers = iter(await self.set_functions([each for group in groups for each in group]))
        merged, self._first_ids = [], {}
        for group in groups:
            own = [next(answers, {}) for _ in group]
            self._first_ids |= {each["id"]: own[0]["id"] for each in own if "id" in each and len(own) > 1}
            merged.append({**own[0], "verified": any(each.get("verified") for each in own)})
        return {"breakpoints": merged}

    def _spellings(self, name: str) -> list[str]:
        with contextlib.suppress(OSError, KeyError):
            built = (
                each.with_suffix(".dll") for each in Path(self.arguments["program"]).parent.glob("*.pdb")
            )
            return [name, *compiled_names(name, filter(Path.is_file, built))]
        return [name]

    def on_event(self, event: str, body: Body) -> None:
        if event == "output" and (output := body.get("output") or "").startswith(_FAILED_CONDITION):
            self.host.note(output.removeprefix("Breakpoint error: ").strip())
            return
        changed = body.get("breakpoint") if event == "breakpoint" else None
        if changed and self._first_ids and changed.get("id") in self._first_ids:
            if not changed.get("verified"):  # Another of its spellings may have bound.
                return
            body = {**body, "breakpoint": {**changed, "id": self._first_ids[changed["id"]]}}
        super().on_event(event, body)

    # Stacks

    async def do_threads(self, arguments: Body) -> Body:
        if self.state.assertion is not None:  # The program has moved on, and may have ended.
            return {"threads": [{"id": self.state.thread_id or 0, "name": "the failed assertion"}]}
        return await self.client.request("threads")

    async def do_stackTrace(self, arguments: Body) -> Body:
        state, thread_id = self.state, arguments["threadId"]
        start, levels = arguments.get("startFrame") or 0, arguments.get("levels") or 0
        end = start + levels if levels else 0
        frames, total = ([], 0) if state.assertion is not None else await self._stack(thread_id, end)
        if thread_id == state.thread_id:
            if state.past is None and state.is_uncaught and not state.is_overflow:
                printed = (await self._exception(thread_id)).get("details", {}).get("stackTrace") or ""
                state.past = await self.throws.left_frames((await self._stack(thread_id, 100))[0], printed)
            past = [{**each.frame, "id": _PAST + n} for n, each in enumerate(state.past or ())]
            frames, total = [*past, *frames], total + len(past)
        shown = [{**each, "name": source_name(each["name"])} for each in frames[start : end or None]]
        return {"stackFrames": shown, "totalFrames": total}

    async def _stack(self, thread_id: int, levels: int) -> tuple[list[Body], int]:
        state = self.state
        known = state.stacks.get(thread_id)
        if known is None or len(known[0]) < min(levels or known[1], known[1]):
            levels = max(levels, _LEAST_LEVELS) if levels and state.is_overflow else levels
            known = state.stacks[thread_id] = await true_stack(self.client, thread_id, levels)
        return known

    def _past(self, number: int | None) -> PastFrame | None:
        return (self.state.past or [])[number - _PAST] if number and number >= _PAST else None

    async def pending_calls(self, frame_id: int) -> tuple[list[PendingCall], int]:
        return await netcoredbg_tasks.pending_calls(self.client, self.state.values, frame_id)

    async def describe_tasks(self) -> list[str]:
        stack, _ = await self._stack(self.state.thread_id or 0, 1)
        calls = (await self.pending_calls(stack[0]["id"]))[0] if stack and self.lists_tasks else []
        lines = [
            f"{call.name}({', '.join(_argument(each) for each in call.arguments)}) has not ended"
            for call in calls[:_MAX_TASKS]
        ]
        more = [f"{len(calls) - _MAX_TASKS} more async calls have not ended"] if calls[_MAX_TASKS:] else []
        return [*(f"The async call {each}." for each in lines), *(f"{each}." for each in more)]

    # Values

    async def do_scopes(self, arguments: Body) -> Body:
        if (past := self._past(arguments["frameId"])) is None:
            state, body = self.state, await self.client.request("scopes", arguments)
            own = [each["id"] for each in state.stacks.get(state.thread_id or 0, ([], 0))[0]]
            can_call = arguments["frameId"] in own and not (state.is_paused or state.is_overflow)
            for scope in body.get("scopes") or ():
                state.frames[scope["variablesReference"]] = Place(arguments["frameId"], can_call)
            return body
        if past.variables is None:
            if self.state.assertion is None:
                self.host.note(
                    "Some frames ended before the stop, so their values are not known. "
                    "The exception filter `all` stops at the throw."
                )
            return {"scopes": []}
        return {
            "scopes": [{"name": "Locals", "variablesReference": arguments["frameId"], "expensive": False}]
        }

    async def do_variables(self, arguments: Body) -> Body:
        if past := self._past(arguments["variablesReference"]):
            return {"variables": past.variables}
        state = self.state
        found = await state.values.members(arguments)
        if place := state.frames.get(arguments["variablesReference"]):
            state.frames |= {
                each["variablesReference"]: place for each in found if each["variablesReference"]
            }
        return {"variables": found}

    async def do_evaluate(self, arguments: Body) -> Body:
        if past := self._past(arguments.get("frameId")):
            expression = arguments["expression"].strip()
            if kept := next((each for each in past.variables or () if each["name"] == expression), None):
                return {"result": kept["value"], "type": kept["type"], "variablesReference": 0}
            if not expression.startswith("$exception") or self.state.assertion is not None:
                self._refuse_past("evaluate")
            arguments = {**arguments, "frameId": None}
        return await self.state.values.described(await self.client.request("evaluate", arguments), "result")

    async def do_setVariable(self, arguments: Body) -> Body:
        if self._past(arguments["variablesReference"]):
            self._refuse_past("setVariable")
        reference, name = self.state.values.holder(arguments["variablesReference"], arguments["name"])
        return await self.client.request(
            "setVariable", {**arguments, "variablesReference": reference, "name": name}
        )

    async def do_setExpression(self, arguments: Body) -> Body:
        if self._past(arguments.get("frameId")):
            self._refuse_past("setExpression")
        return await self.client.request("setExpression", arguments)

    def _refuse_past(self, command: str) -> None:
        raise Refused(
            command, "This frame had ended by the time of the stop. Restart with a breakpoint on its line."
        )

    # Exceptions

    async def _exception(self, thread_id: int) -> Body:
        state = self.state
        if state.exception is None or thread_id != state.thread_id:
            body = await self.client.request("exceptionInfo", {"threadId": thread_id})
            state.exception = body if thread_id == state.thread_id else state.exception
            return body
        return state.exception

    async def do_exceptionInfo(self, arguments: Body) -> Body:
        """Its id is `CLR/TYPE`, and its description a sentence around the type and the message."""
        if self.state.assertion is not None:
            return {"exceptionId": FAILED_ASSERTION, "description": self.state.assertion}
        body = await self._exception(arguments["threadId"])
        details, causes = body.get("details") or {}, []
        cause = details
        while cause := next(iter(cause.get("innerException") or ()), None):
            causes.append({"typeName": cause.get("fullTypeName"), "message": cause.get("message")})
        return {
            "exceptionId": details.get("fullTypeName") or str(body.get("exceptionId")).removeprefix("CLR/"),
            "description": details.get("message") if details else body.get("description"),
            "details": {"innerException": causes},
        }
