"""A session: what lasts from one run of a target to the next, and the waiting for news of it."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from haltpoint.core.errors import HaltpointError, NoSession, NotSupported, WrongState
from haltpoint.core.locations import Location
from haltpoint.core.settings import Settings
from haltpoint.core.target import Target, relative
from haltpoint.dap.client import Disconnected
from haltpoint.process.system import describe_exit
from haltpoint.session import breakpoints
from haltpoint.session.breakpoints import DATA, Breakpoint, Breakpoints, Group, Progress
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.ledger import Ledger
from haltpoint.session.output import Output
from haltpoint.session.pending import PendingRequests
from haltpoint.session.run import Run

_MAX_NOTES = 20
_RESTARTED = "restarted"
# Nothing announces that a program has begun to read its input, so a wait looks at growing intervals.
_FIRST_LOOK_SECONDS, _LAST_LOOK_SECONDS = 0.05, 1.0
_STEP_PRECEDENCE_SECONDS = 0.2


class Session:
    def __init__(
        self, session_id: str, owner: str, target: Target, settings: Settings, ledger: Ledger
    ) -> None:
        self.id = session_id
        self.owner = owner
        self.target = target
        self.settings = settings
        self.breakpoints = Breakpoints()
        self.watches: dict[str, str] = {}
        self.watch_numbers = itertools.count(1)
        self.output = Output(settings.max_output_chars, settings.redact_secrets)
        self.notes: list[str] = []
        self.last_handle = 0
        self.last_locals: tuple[object, dict[str, int]] = (None, {})
        """The frame of the last snapshot, and a hash of each of its values."""
        self.ending = ""
        """How the caller ended the session, if it was not the program that ended."""
        self.end_seen = False
        self.input_noticed = False
        self.calls = 0
        self.pending = PendingRequests()
        self.last_used = time.monotonic()
        self._ledger = ledger
        self._focus: Debuggee | None = None
        self._changed = asyncio.Event()
        self._restart: asyncio.Task[None] | None = None
        self._is_closed = False
        self._changing_breakpoints = asyncio.Lock()
        self.run = Run(self, target)

    @property
    def state(self) -> str:
        if self.run.ended:
            return "starting" if self._is_restarting and self.ending == _RESTARTED else "terminated"
        debuggee = self.focus
        if debuggee and debuggee.stop:
            return "stopped"
        return "running" if self.run.started else "starting"

    @property
    def _is_restarting(self) -> bool:
        return self._restart is not None and not self._restart.done()

    @property
    def focus(self) -> Debuggee | None:
        """The process that actions apply to: the last to stop or be named, else the program itself."""
        if self._focus is None or self._focus.finished:
            stopped = (debuggee for debuggee in self.run.debuggees if debuggee.stop)
            main = self.run.main
            return next(stopped, main if main and not main.finished else next(iter(self.run.debuggees), None))
        return self._focus

    def select(self, debuggee_id: str) -> None:
        """Focuses on a child by its id. The session's own id leaves a stopped child in focus."""
        debuggee = next(
            (debuggee for debuggee in reversed(self.run.debuggees) if debuggee.id == debuggee_id), None
        )
        if debuggee is None and debuggee_id != self.id and not self.run.ended:
            raise NoSession(f"The child {debuggee_id} has ended. Use session_id={self.id}, or call sessions.")
        if debuggee and (debuggee_id != self.id or debuggee.stop or self.state != "stopped"):
            self._focus = debuggee

    def focus_on(self, debuggee: Debuggee) -> None:
        self._focus = debuggee

    def live(self, doing: str) -> Debuggee:
        """The process in focus. `doing` completes "Cannot …" if there is none."""
        debuggee = self.focus
        if self.state == "terminated":
            raise WrongState(
                f"Cannot {doing}: session {self.id} has ended ({self.outcome}). Call restart or launch."
            )
        if self.ending or debuggee is None or not debuggee.configuring:
            is_starting = self.ending == _RESTARTED or not (self.ending or self.run.started)
            state = "still starting" if is_starting else "about to end"
            raise WrongState(f"Cannot {doing}: session {self.id} is {state}. Call wait.")
        return debuggee

    def require_process(self, doing: str) -> None:
        if self.target.dump and not self.target.record:
            raise WrongState(
                f"Cannot {doing}: session {self.id} is a dump, which cannot run or change. "
                "Read its stacks, values and memory, or launch the program."
            )

    def halted(self, doing: str) -> Debuggee:
        """The process in focus, which must be stopped."""
        debuggee = self.live(doing)
        if debuggee.stop is None:
            way = "wait" if debuggee.pausing else "pause, or wait for a breakpoint"
            raise WrongState(f"Cannot {doing}: session {debuggee.id} is running. Call {way}.")
        return debuggee

    def readable(self, doing: str) -> Debuggee:
        """The process in focus, which must be stopped, or blocked where it can be read."""
        debuggee = self.live(doing)
        return debuggee if debuggee.pausing and debuggee.adapter.inspects_running else self.halted(doing)

    @property
    def outcome(self) -> str:
        if self.run.failure:
            return str(self.run.failure).partition("\n")[0][:300].rstrip(".")
        code = self.run.exit_code
        return self.ending or ("exit code unknown" if code is None else describe_exit(code))

    def show_path(self, path: Path | str) -> str:
        """A path as replies print it."""
        short = self.run.adapter.short_path(str(path))
        return relative(path, self.target.project or self.target.cwd) if short == str(path) else short

    # News

    def note(self, text: str) -> None:
        text = text.strip()[:1000]
        if text and text not in self.notes:
            self.notes = [*self.notes[-_MAX_NOTES + 1 :], text]

    def record(self, kind: str, **details: Any) -> None:
        self._ledger.record(self.owner, self.id, kind, **{k: v for k, v in details.items() if v is not None})

    def changed(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def next_change(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    def stopped(self, debuggee: Debuggee) -> None:
        stop = debuggee.stop
        assert stop
        self.input_noticed = False
        self.output.horizon = stop.event.get("outputEnd")
        ids = [each.id for each in stop.breakpoints if each.id]
        top: dict[str, Any] = next(iter(debuggee.view.stacks.get(stop.thread_id, {}).get("frames", ())), {})
        self.record(
            "breakpoint_hit" if ids else "exception" if stop.reason == "exception" else "stop",
            reason=stop.reason,
            breakpoints=ids or None,
            file=(top.get("source") or {}).get("path"),
            line=top.get("line"),
            function=top.get("name"),
            thread_id=stop.thread_id,
            text=": ".join(filter(None, map(stop.event.get, ("text", "description")))) or None,
            child=debuggee.id if debuggee.id != self.id else None,
        )
        self.changed()

    def run_ended(self, run: Run) -> None:
        self.last_used = time.monotonic()
        self.pending.abandon()
        self.record("session_end", exit_code=run.exit_code, reason=self.outcome)
        if run.failure and not self.ending and self.target.retry and self.target.retry(run.failure):
            self.notes, self.run = [], Run(self, self.target)
            self.start()
        self.changed()

    def unseen_stop(self) -> Debuggee | None:
        return next(
            (
                debuggee
                for debuggee in (self.focus, *self.run.debuggees)
                if debuggee and debuggee.stop and not debuggee.stop.seen
            ),
            None,
        )

    async def wait(
        self, deadline: float, stepping: Debuggee | None = None, moved: Debuggee | None = None
    ) -> None:
        """Returns on a stop that is new to the caller, the end, a wait for input, or the deadline.

        Any stop of `stepping` or `moved` is new, although a parallel call may have been shown it first.
        """
        look = _FIRST_LOOK_SECONDS
        precedence = time.monotonic() + _STEP_PRECEDENCE_SECONDS
        old = {each: each.stop for each in self.run.debuggees if each not in (stepping, moved)}
        while self.state != "terminated":
            new = (each for each in self.run.debuggees if each.stop and each.stop is not old.get(each))
            now, debuggee = time.monotonic(), self.unseen_stop() or next(new, None)
            # Another process's stop must not hide the end of a short step.
            if debuggee and (stepping in (None, debuggee) or now >= min(precedence, deadline)):
                self._focus = debuggee
                return
            if now >= deadline or (look > _FIRST_LOOK_SECONDS and self._has_begun_to_read()):
                return
            await self.next_change(min(look, deadline - now))
            look = min(look * 1.5, _LAST_LOOK_SECONDS)

    def waits_for_input(self) -> bool:
        main = self.run.main
        return self.state == "running" and self.run.input_is_awaited(main.process_id if main else None)

    def _has_begun_to_read(self) -> bool:
        if self.input_noticed or not self.waits_for_input():
            return False
        self.input_noticed = True
        return True

    # Breakpoints

    async def change_breakpoints(
        self,
        add: Sequence[Breakpoint] = (),
        remove: Sequence[Breakpoint] = (),
        replacing: Group | None = None,
    ) -> list[Breakpoint]:
        """The added breakpoints, sent to every process. On failure nothing has changed."""

        async def change() -> list[Breakpoint]:
            async with self._changing_breakpoints:
                old = [each for each in self.breakpoints if each.group == replacing and each.id]
                return await self._change_breakpoints(add, [*remove, *old])

        return await self.pending.change(change())

    async def _change_breakpoints(
        self, add: Sequence[Breakpoint], remove: Sequence[Breakpoint]
    ) -> list[Breakpoint]:
        if add:
            self.require_process("set a breakpoint")
        for debuggee, each in itertools.product(self._configurable(), add):
            debuggee.binding.check(each)
        before = list(self.breakpoints)
        added = self.breakpoints.change(add, remove)
        groups = list(dict.fromkeys(each.group for each in (*add, *remove)))
        try:
            await self._send(groups)
        except HaltpointError as error:
            self.breakpoints.restore(before)
            if error.code != "timeout":
                with contextlib.suppress(HaltpointError):
                    await self._send(groups)
            raise
        if any(each.id for each in (*added, *remove)):
            listed = [each.describe(self.show_path) for each in added if each.id]
            self.record(
                "breakpoints_set", breakpoints=listed, removed=[e.id for e in remove if e not in added]
            )
        return added

    async def change_filters(self, filters: dict[str, str | None]) -> None:
        async def change() -> None:
            async with self._changing_breakpoints:
                await self._change_filters(filters)

        await self.pending.change(change())

    async def _change_filters(self, filters: dict[str, str | None]) -> None:
        before = self.breakpoints.filters, self.breakpoints.filters_chosen
        self.breakpoints.filters, self.breakpoints.filters_chosen = filters, True
        try:
            for debuggee in self._configurable():
                await debuggee.binding.send_filters()
        except HaltpointError:
            self.breakpoints.filters, self.breakpoints.filters_chosen = before
            raise
        self.record("breakpoints_set", filters=list(filters))

    async def drop_temporary_breakpoints(self) -> None:
        if temporary := [each for each in self.breakpoints if each.temporary]:
            await self.change_breakpoints(remove=temporary)

    def _configurable(self) -> list[Debuggee]:
        return [debuggee for debuggee in self.run.debuggees if debuggee.configuring]

    async def _send(self, groups: Iterable[Group]) -> None:
        for group in groups:
            # An address means something in one process only.
            for debuggee in filter(None, [self.focus]) if group == DATA else self._configurable():
                with contextlib.suppress(Disconnected):
                    await debuggee.binding.send(group)

    # Starting and ending

    async def prepare(self, locations: Sequence[Location]) -> None:
        """Checks and adds the first breakpoints, before anything is started."""
        self.breakpoints.change([await breakpoints.resolve(self.run.adapter, each) for each in locations], ())

    def start(self) -> None:
        target = self.target
        details = {
            "adapter": self.run.adapter.name,
            "target": target.label,
            "args": list(target.args) or None,
        }
        self.record("session_start", request="attach" if target.attaching else "launch", **details)
        if listed := [each.describe(self.show_path) for each in self.breakpoints]:
            self.record("breakpoints_set", breakpoints=listed)
        self.run.start()

    async def restart(self) -> None:
        """A restart goes on if its caller is cancelled, and one asked for meanwhile joins it."""
        self.require_process("restart")
        if self.target.attaching:
            raise NotSupported("An attached program cannot be restarted. Call disconnect, then launch it.")
        if self._is_closed:
            raise WrongState(f"Cannot restart: session {self.id} has been disconnected. Call launch.")
        if self._restart is None or self._restart.done():
            self._place_again()
            debuggee = self.run.main
            is_able = (
                debuggee in self.run.debuggees
                and debuggee
                and debuggee.capabilities.get("supportsRestartRequest")
            )
            if debuggee and is_able and not (self.target.before or self.ending):
                self._restart = asyncio.create_task(self._restart_in_place(debuggee))
            else:
                self.ending = _RESTARTED
                self._restart = asyncio.create_task(self._relaunch())
            self._restart.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.shield(self._restart)

    def _place_again(self) -> None:
        lasting = [each for each in self.breakpoints if each.id]
        for each in lasting:
            if each.file:
                breakpoints.place(self.run.adapter, each)
        if watched := self.breakpoints.within(DATA):
            self.note(f"Removed {', '.join(each.id for each in watched)}: addresses change on restart.")
        self.breakpoints.restore(each for each in lasting if each not in watched)

    def _forget_run(self) -> None:
        for each in self.breakpoints:
            each.progress = Progress()
        self.ending, self.end_seen, self.last_locals = "", False, (None, {})

    async def _restart_in_place(self, debuggee: Debuggee) -> None:
        self._forget_run()
        await self._send(self.breakpoints.groups())
        await debuggee.resume("restart", {})

    async def _relaunch(self) -> None:
        await self.run.end(terminate=True)
        if self.ending == _RESTARTED:  # Otherwise another call has ended the session meanwhile.
            self._forget_run()
            self.output.shown, self.output.horizon = self.output.end, None
            self.run = Run(self, self.target)
            self.start()
        self.changed()

    async def end(self, why: str, *, terminate: bool | None = None, graceful: bool = False) -> None:
        if self.ending == _RESTARTED or not (self.ending or self.run.ended):
            self.ending = why
        if not self.run.ended:
            await self.run.end(terminate=terminate, graceful=graceful)

    async def close(self, why: str, *, terminate: bool) -> None:
        """Ends the session for good: nothing restarts it."""
        self._is_closed = True
        await self.end(why, terminate=terminate)
