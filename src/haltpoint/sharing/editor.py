"""Answers the requests of an editor that has given the token, one at a time."""

import asyncio
import functools
import logging
import time
from collections.abc import Awaitable, Callable

from haltpoint.core.errors import Denied, HaltpointError, NotSupported
from haltpoint.dap.types import Body
from haltpoint.sharing import moving
from haltpoint.sharing.breakpoints import EditorBreakpoints
from haltpoint.sharing.following import Follower
from haltpoint.sharing.seat import READ_ONLY, Seat
from haltpoint.sharing.viewing import Viewer

CAPABILITIES = dict.fromkeys(
    (
        "supportsConfigurationDoneRequest",
        "supportsEvaluateForHovers",
        "supportsExceptionInfoRequest",
        "supportsDelayedStackTraceLoading",
        "supportsConditionalBreakpoints",
        "supportsHitConditionalBreakpoints",
        "supportsFunctionBreakpoints",
        "supportsLogPoints",
        "supportsSetVariable",
    ),
    True,
)
_AGENTS_OWN = ("restart", "restartFrame", "goto", "setExpression", "writeMemory", "terminateThreads")

_log = logging.getLogger(__name__)


class Editor:
    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self.breakpoints = breakpoints = EditorBreakpoints(seat)
        self._follower = Follower(seat, breakpoints)
        self._is_dismissed = False
        viewer = Viewer(seat)
        self._handlers: dict[str, Callable[[Body], Awaitable[Body]]] = {
            "configurationDone": self._configured,
            "threads": viewer.threads,
            "stackTrace": viewer.stack_trace,
            "scopes": viewer.scopes,
            "variables": viewer.variables,
            "source": viewer.source,
            "evaluate": viewer.evaluate,
            "exceptionInfo": viewer.exception_info,
            "setVariable": viewer.set_variable,
            "setBreakpoints": breakpoints.set_lines,
            "setFunctionBreakpoints": breakpoints.set_functions,
            "setExceptionBreakpoints": breakpoints.set_filters,
            "pause": functools.partial(moving.pause, seat),
            **{command: functools.partial(moving.move, seat, command) for command in moving.MOVES},
        }

    async def serve(self) -> None:
        """Returns when the editor has left. The program stays as it is."""
        seat, wire = self._seat, self._seat.wire
        wire.event("initialized")
        wire.say(f"joined session {seat.session.id}, {'with control' if seat.control else 'read-only'}.")
        seat.deeds.add("joined")
        following = asyncio.create_task(self._follower.run())
        try:
            while request := await wire.request():
                if request["command"] in ("disconnect", "terminate"):
                    following.cancel()
                    await self.breakpoints.clear()
                    wire.answer(request, {})
                    wire.event("terminated")
                    break
                await self._answer(request)
        finally:
            following.cancel()
            wire.close()
        await self.breakpoints.clear()
        if not self._is_dismissed:
            seat.deeds.add("fell behind and was dropped" if wire.fell_behind else "left")

    async def set_control(self, control: bool) -> None:
        if control != self._seat.control:
            self._seat.control = control
            self._seat.wire.say(f"the agent has {'given you' if control else 'taken back'} control.")
            await self.breakpoints.apply_again()

    def dismiss(self) -> None:
        self._is_dismissed, self._seat.control = True, False
        self._seat.wire.say("the session is no longer shared.")
        self._follower.end()
        self._seat.wire.close()

    async def _configured(self, arguments: Body) -> Body:
        self._follower.is_ready.set()
        return {}

    async def _answer(self, request: Body) -> None:
        seat, command = self._seat, request["command"]
        seat.session.last_used = time.monotonic()
        try:
            if command in _AGENTS_OWN:
                raise Denied(f"Only the agent can do {command}." if seat.control else READ_ONLY)
            if command not in self._handlers:
                raise NotSupported(f"A shared session has no {command[:100]}. Ask the agent instead.")
            seat.wire.answer(request, seat.masked(await self._handlers[command](request["arguments"])))
        except HaltpointError as error:
            show = command in (*moving.MOVES, "pause", *_AGENTS_OWN)
            seat.wire.refuse(request, seat.masked(str(error)), show)
            if command in moving.MOVES:
                self._follower.repeat_stop()
        except Exception as error:
            _log.error("An editor's %s failed", command, exc_info=error)
            seat.wire.refuse(request, f"A bug in haltpoint: {type(error).__name__}.")
