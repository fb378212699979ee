"""When netcoredbg stops: more often than is reported, and never at a failed assertion."""

import asyncio
import contextlib
import re
import time
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import NamedTuple

from haltpoint.adapters import netcoredbg_tasks
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.netcoredbg_names import TOP_LEVEL
from haltpoint.adapters.netcoredbg_stacks import PastFrame, Throws, printed_frames, true_stack
from haltpoint.adapters.netcoredbg_values import Values
from haltpoint.core.errors import AdapterFailed
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.process.system import WINDOWS

FAILED_ASSERTION = "Debug.Assert failed"
OVERFLOW = "System.StackOverflowException"

_ASSERTION = re.compile(
    r"---- DEBUG ASSERTION FAILED ----\s+---- Assert Short Message ----(.*?)---- Assert Long Message ----"
    r"(.*?)^(   \S+ .*)?\Z",
    re.DOTALL | re.MULTILINE,
)
_MOVES = frozenset({"continue", "next", "stepIn", "stepOut"})
_WATCHED_THROWS, _WATCH_SECONDS = 100, 3.0
"""How many exceptions of a run are examined, and for how long in all. Large locals make one slow."""
_ABORTED = 134


class Place(NamedTuple):
    frame_id: int
    can_call: bool
    """Its thread can run a getter, which one that is paused or has no stack left cannot."""


@dataclass
class StopState:
    """What is known of the present stop."""

    values: Values
    thread_id: int | None = None
    is_paused: bool = False
    is_uncaught: bool = False
    is_overflow: bool = False
    assertion: str | None = None
    """The message of the one that has failed."""
    past: list[PastFrame] | None = None
    """The frames to show above the stopped thread's own. None until they are looked for."""
    stacks: dict[int, tuple[list[Body], int]] = field(default_factory=dict)
    exception: Body | None = None
    frames: dict[int, Place] = field(default_factory=dict)
    """By the reference of a scope or a local."""


class Stops(Connection):
    """Every launch stops at its entry, to have tasks listed. Every exception stops, to keep its values."""

    lists_tasks = False
    _wants_exceptions = True
    _is_entering = False
    _has_aborted = False
    _throws_left, _seconds_left = _WATCHED_THROWS, _WATCH_SECONDS

    def begin(self) -> Awaitable[Body]:
        self.state, self.throws = StopState(Values(self.client)), Throws(self.client)
        self.declarations: dict[str, list[tuple[list[str], list[str], bool]]] = {}
        """What the source says of each type, kept for the run."""
        self._busy = asyncio.Lock()
        self._filters: Body = {"filters": []}
        self._sent_filters: Body | None = None
        self._functions: list[Body] = []
        self._held: list[tuple[str, Body]] = []
        """What has happened since an assertion failed."""
        arguments = {**self.arguments, "stopAtEntry": True} if self.kind == "launch" else self.arguments
        return self.client.send(self.kind, arguments)

    async def request(self, command: str, arguments: Body | None = None) -> Body:
        if command not in ("initialize", "disconnect", "terminate"):
            async with self._busy:  # netcoredbg ignores a pause during a stop that is about to end.
                pass
        if command in _MOVES:
            return await self._move(command, arguments or {})
        return await super().request(command, arguments)

    async def _move(self, command: str, arguments: Body) -> Body:
        was_overflow, self.state = self.state.is_overflow, StopState(Values(self.client))
        held, self._held = self._held, []
        if was_overflow:  # The program can only die now, and netcoredbg would never answer.
            held = [("exited", {"exitCode": 1}), ("terminated", {})]
        for event, body in held:
            asyncio.get_running_loop().call_soon(self.on_event, event, body)
        if held:
            return {}
        await self._send_filters(watch=command == "continue")  # A stop at an exception would end a step.
        return await self.client.request(command, arguments)

    # Exceptions

    @property
    def _wants_thrown(self) -> bool:
        return bool(self._filters["filters"] or self._filters.get("filterOptions"))

    async def set_filters(self, filters: Body, wants_exceptions: bool) -> Body:
        self._filters, self._wants_exceptions = filters, wants_exceptions
        return await self._send_filters(watch=True)

    async def _send_filters(self, watch: bool) -> Body:
        watch = watch and self._wants_exceptions and self._throws_left > 0 and self.kind == "launch"
        filters = {"filters": ["all"]} if watch and not self._wants_thrown else self._filters
        if filters == self._sent_filters:
            return {}
        body = await self.client.request("setExceptionBreakpoints", filters)
        self._sent_filters = filters
        return body

    async def _reports_exception(self, body: Body) -> bool:
        state, text = self.state, body.get("text") or ""
        state.is_uncaught = self._has_aborted = text.startswith("An unhandled")
        state.is_overflow = state.is_uncaught and OVERFLOW in text
        if not text.startswith("Exception thrown"):
            return self._wants_exceptions
        if self._throws_left > 0:
            began = time.monotonic()
            with contextlib.suppress(Refused):
                await self.throws.note(body["threadId"], state.values)
            self._seconds_left -= time.monotonic() - began
            self._throws_left = self._throws_left - 1 if self._seconds_left > 0 else 0
            if not self._throws_left:
                self.throws.seen.clear()  # What becomes of them will not be seen.
                self.host.note("It throws so often that later exceptions within tasks are not watched.")
        return self._wants_thrown

    # The entry

    async def set_functions(self, breakpoints: list[Body]) -> list[Body]:
        self._functions = breakpoints
        body = await self.client.request("setFunctionBreakpoints", {"breakpoints": breakpoints})
        return body.get("breakpoints") or []

    async def _reports_entry(self, thread_id: int) -> bool:
        stack, _ = await true_stack(self.client, thread_id, 1)
        self.lists_tasks = bool(stack) and await netcoredbg_tasks.begin_listing(self.client, stack[0]["id"])
        if not self.arguments.get("stopAtEntry"):
            return False
        # Under top-level `await` the entry is a method without source, from which no step can be taken.
        if stack and not stack[0].get("line"):
            asked = {"breakpoints": [*self._functions, {"name": TOP_LEVEL}]}
            answers = (await self.client.request("setFunctionBreakpoints", asked)).get("breakpoints")
            self._is_entering = bool(answers and answers[-1].get("verified"))
        return not self._is_entering

    # Events

    def on_event(self, event: str, body: Body) -> None:
        if event == "continued":  # It only ever echoes a request.
            return
        if event in ("stopped", "exited", "terminated"):
            self.host.background(self._take(event, body))
            return
        self.emit(event, body)
        if event == "output" and (found := _ASSERTION.match(body.get("output") or "")):
            self._note_assertion(found)

    def _note_assertion(self, found: re.Match[str]) -> None:
        if self.state.assertion is not None or not self._wants_exceptions:
            return
        self.state.assertion = ": ".join(filter(None, (found[1].strip(), found[2].strip())))
        self.state.past = printed_frames(found[3] or "")
        self.host.note(
            "Without a debugger a failed assertion aborts the program. netcoredbg lets it run on, "
            "so the values there are not known: set a breakpoint on its line."
        )
        self.host.background(self._pause_if_alive())

    async def pause(self) -> None:
        threads = (await self.client.request("threads")).get("threads") or [{"id": 0}]
        await self.client.request("pause", {"threadId": threads[0]["id"]})

    async def _pause_if_alive(self) -> None:
        with contextlib.suppress(AdapterFailed):
            await self.pause()

    async def _take(self, event: str, body: Body) -> None:
        async with self._busy:
            if self.state.assertion is not None:
                self._hold(event, body)
            elif event == "stopped":
                with contextlib.suppress(AdapterFailed):  # The program's end has an event of its own.
                    await self._take_stop(body)
            elif event == "exited" and self._has_aborted and body.get("exitCode") == 1 and not WINDOWS:
                self.emit(event, {"exitCode": _ABORTED})  # netcoredbg gives 1 for any signal.
            else:
                self.emit(event, body)

    def _hold(self, event: str, body: Body) -> None:
        if body.get("reason") != "pause":
            self._held.append((event, body))
        if self.state.thread_id is None:
            self.state.thread_id = body.get("threadId", 0)
            stop = {"reason": "exception", "threadId": self.state.thread_id, "allThreadsStopped": True}
            self.emit("stopped", stop)

    async def _take_stop(self, body: Body) -> None:
        reason, is_reported = body.get("reason"), True
        self.state.thread_id, self.state.is_paused = body.get("threadId"), reason == "pause"
        with contextlib.suppress(Refused):
            if reason == "entry":
                is_reported = await self._reports_entry(body["threadId"])
            elif reason == "exception":
                is_reported = await self._reports_exception(body)
            elif reason == "breakpoint" and self._is_entering:
                self._is_entering, body = False, {**body, "reason": "entry"}
                await self.set_functions(self._functions)
        if is_reported:
            self.emit("stopped", body)
        else:
            await self._move("continue", {"threadId": body.get("threadId")})
