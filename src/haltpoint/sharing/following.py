"""Tells an editor what has become of the session: stops, resumes, output and the end.

It compares the session with what the editor was last told, so the agent never waits for it, and a quick run
of steps shows as its last. An editor is shown one stop at a time: some resume a second one by themselves.
"""

import asyncio
import contextlib

from haltpoint.core.errors import HaltpointError
from haltpoint.core.waiting import first_of
from haltpoint.dap.types import Body
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.reading import Reader
from haltpoint.session.snapshot import read_thrown
from haltpoint.session.stops import Stop
from haltpoint.sharing.breakpoints import EditorBreakpoints
from haltpoint.sharing.seat import Seat

_CONFIGURE_SECONDS = 1.0
_GATHER_SECONDS = 0.03
_QUIET_SECONDS = 0.5
_READ_SECONDS = 2.0
_PIECE_CHARS = 16_000
_BACKLOG_CHARS = 128_000


class Follower:
    def __init__(self, seat: Seat, breakpoints: EditorBreakpoints) -> None:
        self.is_ready = asyncio.Event()
        """The editor has sent its configuration."""
        self._seat, self._session, self._wire = seat, seat.session, seat.wire
        self._breakpoints = breakpoints
        self._woken = asyncio.Event()
        self._stop: Stop | None = None
        self._run = seat.session.run
        self._offset = 0
        self._edits = seat.session.updates.edits
        self._repeats = self._steps_back = self._has_ended = False

    async def run(self) -> None:
        session, wake = self._session, self._woken.set
        watchers = (session.updates.watchers, session.output.watchers)
        for each in watchers:
            each.append(wake)
        try:
            await first_of(self.is_ready.wait(), seconds=_CONFIGURE_SECONDS)
            is_quiet = False
            while not self._has_ended:
                self._woken.clear()
                await self._catch_up(is_quiet)
                is_holding = self._offset < session.output.current_end
                await first_of(self._woken.wait(), seconds=_QUIET_SECONDS if is_holding else None)
                is_quiet = not self._woken.is_set()
                await asyncio.sleep(_GATHER_SECONDS)
        finally:
            for each in watchers:
                each.remove(wake)

    def repeat_stop(self) -> None:
        """Editors take a move for done when they ask for it, so a refused one needs the stop again."""
        self._repeats = True
        self._woken.set()

    def end(self) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._wire.event("terminated")

    async def _catch_up(self, is_quiet: bool) -> None:
        session, wire = self._session, self._wire
        debuggee = self._seat.stopped
        stop = debuggee.stop if debuggee else None
        if self._stop and (stop is not self._stop or self._repeats):
            wire.event("continued", {"threadId": self._stop.thread_id, "allThreadsContinued": True})
            self._stop = None
        self._repeats = False
        if session.run is not self._run:
            self._run = session.run
            wire.say("the program was restarted.")
        stopped = await self._describe(debuggee, stop) if debuggee and stop and not self._stop else None
        has_ended = session.state == "terminated"
        self._send_output(everything=bool(stop) or has_ended or is_quiet)
        self._breakpoints.report_changes()
        if stopped and debuggee and debuggee.stop is stop:
            if self._steps_back != bool(debuggee.capabilities.get("supportsStepBack")):
                self._steps_back = not self._steps_back
                wire.event("capabilities", {"capabilities": {"supportsStepBack": self._steps_back}})
            self._stop = stop
            wire.event("stopped", self._seat.masked(stopped))
        elif self._stop and self._edits != session.updates.edits:
            if self._seat.client.get("supportsInvalidatedEvent"):
                wire.event("invalidated", {"areas": ["variables"]})
        elif has_ended:
            wire.say(self._seat.masked(f"the program has ended ({session.outcome})."))
            if session.run.exit_code is not None:
                wire.event("exited", {"exitCode": session.run.exit_code})
            self.end()
        self._edits = session.updates.edits

    async def _describe(self, debuggee: Debuggee, stop: Stop) -> Body:
        body: Body = {"reason": stop.reason, "threadId": stop.thread_id, "allThreadsStopped": True}
        session, reader = self._session, Reader(self._session, debuggee)
        is_thrown = stop.reason in ("exception", "signal")
        with contextlib.suppress(HaltpointError, TimeoutError):
            async with asyncio.timeout(_READ_SECONDS):
                if session.settings.redact_secrets and (is_thrown or self._offset < session.output.end):
                    # A local's name may be all that shows a text in the message or output to be a secret.
                    frames, index = await reader.top_frames(stop.thread_id)
                    for frame in frames[index : index + 1]:
                        await reader.read_locals(frame, 0, session.settings.max_variables)
                if is_thrown:
                    body["text"] = str(await read_thrown(debuggee, stop))
        return body

    def _send_output(self, everything: bool) -> None:
        """Without `everything`, it sends one piece and only whole lines: half a secret is not recognised."""
        output = self._session.output
        end = output.current_end if everything else min(output.current_end, output.last_line_start)
        start = max(self._offset, output.start, end - _BACKLOG_CHARS)
        if start >= end:
            return
        if start > self._offset:
            self._wire.say(f"{start - self._offset} characters of output were skipped.")
        if not everything and end > start + _PIECE_CHARS:
            end = start + _PIECE_CHARS
            self._woken.set()
        self._wire.event("output", {"category": "stdout", "output": output.read(start, end)})
        self._offset = end
