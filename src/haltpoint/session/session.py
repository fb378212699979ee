"""A session: what lasts from one run of a target to the next, and waiting for it to change."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.claims import Claims
from haltpoint.core.errors import HaltpointError, NoSession, NotSupported, Unanswered, WrongState
from haltpoint.core.locations import Location
from haltpoint.core.results import to_json
from haltpoint.core.settings import Settings
from haltpoint.core.target import Attach, Launch, is_crash_dump, is_served, local_process
from haltpoint.dap.client import Disconnected
from haltpoint.plan import Plan
from haltpoint.process.system import describe_exit
from haltpoint.session import unbound
from haltpoint.session.breakpoints import DATA, FUNCTIONS, Breakpoint, Group, Progress
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.ledger import Ledger
from haltpoint.session.output import Output
from haltpoint.session.placing import Sources
from haltpoint.session.results import BreakpointInfo
from haltpoint.session.run import Run
from haltpoint.session.shared import Shared
from haltpoint.session.states import Lifecycle, SessionState

# Nothing announces that a program has begun to read its input, so a wait looks at growing intervals.
_FIRST_LOOK_SECONDS, _LAST_LOOK_SECONDS = 0.05, 1.0
_STEP_PRECEDENCE_SECONDS = 0.2


@dataclass
class Shown:
    """What the caller has already been told of the current run."""

    end: bool = False
    input_wait: bool = False
    frame: object = None
    """The identity of the last snapshot's frame."""
    values: dict[str, int] = field(default_factory=dict)
    """A hash of each of that frame's values."""
    edited_files: set[str] = field(default_factory=set)


class Session:
    def __init__(self, owner: str, plan: Plan, settings: Settings, ledger: Ledger | None) -> None:
        self.id = ""
        """Given by the registry."""
        self.alias: str | None = None
        """The caller's own name for it."""
        self.owner = owner
        self.plan = plan
        self.target = plan.target
        self.settings = settings
        self.sources = Sources(plan)
        self.output = Output(settings.max_output_chars, settings.redact_secrets)
        self._shared = shared = Shared(settings, self.output)
        self.breakpoints, self.pending, self.updates = shared.breakpoints, shared.pending, shared.updates
        self.note, self.next_change = shared.updates.note, shared.updates.next_change
        self.watches: dict[str, str] = {}
        self.watch_numbers = itertools.count(1)
        self.last_handle = 0
        self.shown = Shown()
        self.ending = ""
        """Why the run was ended, unless the program ended by itself."""
        self.on_close: list[Callable[[], None]] = []
        """Called when the registry lets go of the session."""
        self.calls = 0
        self.last_used = time.monotonic()
        self._lifecycle = Lifecycle(SessionState.OPEN)
        self._ledger = ledger
        self._focus: Debuggee | None = None
        self._restart: asyncio.Task[None] | None = None
        self._changing_breakpoints = asyncio.Lock()
        self.run = self._new_run()

    @property
    def state(self) -> str:
        """The state that the caller is told."""
        if self.run.ended:
            return "starting" if self._lifecycle.is_in(SessionState.RESTARTING) else "terminated"
        debuggee = self.focus
        if debuggee and debuggee.stop:
            return "stopped"
        return "running" if self.run.started else "starting"

    @property
    def process_id(self) -> int | None:
        """The program's, if it is known to be on this machine."""
        main, program = self.run.main, self.run.resources.program
        found = local_process(self.target) or (main and main.process_id) or (program and program.pid)
        return None if self.plan.is_remote or is_served(self.target) else found or None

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
        is_open = self._lifecycle.is_in(SessionState.OPEN)
        if not (is_open and debuggee and debuggee.takes_breakpoints):
            if is_open and self.run.started and self.run.plan.follows_command:
                raise WrongState(
                    f"Cannot {doing}: no process of this command is being debugged just now. Call wait."
                )
            is_starting = self._lifecycle.is_in(SessionState.RESTARTING) or (is_open and not self.run.started)
            state = "still starting" if is_starting else "about to end"
            raise WrongState(f"Cannot {doing}: session {self.id} is {state}. Call wait.")
        return debuggee

    def require_process(self, doing: str) -> None:
        if is_crash_dump(self.target):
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
        return debuggee if debuggee.is_readable else self.halted(doing)

    @property
    def outcome(self) -> str:
        if self.run.failure:
            return str(self.run.failure).partition("\n")[0][:300].rstrip(".")
        code = self.run.exit_code
        told = self.ending or self.run.ending
        return told or ("exit code unknown" if code is None else describe_exit(code))

    def show_path(self, path: Path | str) -> str:
        return self.sources.show_path(path)

    def describe(self, breakpoints: Iterable[Breakpoint], ended: bool = False) -> list[BreakpointInfo]:
        listed = list(breakpoints)
        if self.run.started and not self.run.ended:
            pending = (each for each in listed if not each.progress.verified)
            unbound.explain(pending, self.run.plan, self.breakpoints.loaded)
        return [each.describe(self.show_path, self.claims(each), ended) for each in listed]

    def claims(self, breakpoint: Breakpoint | None = None) -> Claims:
        """What may be said of the run. Passes that do not stop may be counted in the program."""
        spots, run = [*self.run.resources.blind_spots], self.run
        is_quiet = breakpoint and (breakpoint.condition or breakpoint.hit_condition or breakpoint.log_message)
        if is_quiet and (run.exit_code or 0) < 0 and run.main and run.main.connection.in_program:
            spots.append(BlindSpot("end", "the program was killed before its passes were reported"))
        return Claims(spots)

    # Events

    def record(self, kind: str, **details: Any) -> None:
        if self._ledger:
            self._ledger.record(
                self.owner, self.id, kind, **{k: v for k, v in details.items() if v is not None}
            )

    def _on_stop(self, debuggee: Debuggee) -> None:
        stop = debuggee.stop
        assert stop
        self.shown.input_wait = False
        self.output.replayed_end = stop.output_end
        ids, top = [each.id for each in stop.breakpoints if each.id], debuggee.view.top(stop.thread_id)
        self.record(
            "breakpoint_hit" if ids else "exception" if stop.reason == "exception" else "stop",
            reason=stop.reason,
            breakpoints=ids or None,
            file=top and top.file,
            line=top and top.line,
            function=top and top.name,
            thread_id=stop.thread_id,
            text=": ".join(filter(None, (stop.text, stop.description))) or None,
            child=debuggee.id if debuggee.id != self.id else None,
        )
        self.updates.changed()

    def _on_end(self) -> None:
        self.last_used = time.monotonic()
        self.pending.abandon()
        self.record("session_end", exit_code=self.run.exit_code, reason=self.outcome)
        failure, setup = self.run.failure, self.plan.setup
        if failure and setup and self._lifecycle.is_in(SessionState.OPEN) and setup.should_retry(failure):
            self.updates.take_notes()
            self.run = self._new_run()
            self.start()
        self.updates.changed()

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
        anywhere = self.plan.language.reads_input_anywhere
        return self.state == "running" and self.run.resources.input_is_awaited(
            main.process_id if main else None, anywhere
        )

    def _has_begun_to_read(self) -> bool:
        if self.shown.input_wait or not self.waits_for_input():
            return False
        self.shown.input_wait = True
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
                # A function's breakpoint may have been set on a line of its file.
                kinds = {
                    e: FUNCTIONS if e.file and e.location.function else e.group for e in self.breakpoints
                }
                old = [
                    each for each, kind in kinds.items() if kind == replacing and each.id and not each.editor
                ]
                return await self._change_breakpoints(add, [*remove, *old])

        return await self.pending.change(change())

    async def _change_breakpoints(
        self, add: Sequence[Breakpoint], remove: Sequence[Breakpoint]
    ) -> list[Breakpoint]:
        if add:
            self.require_process("set a breakpoint")
        for debuggee, each in itertools.product(self._configurable(), add):
            if debuggee.binding.takes(each.group):
                debuggee.binding.check(each)
        before = list(self.breakpoints)
        added = self.breakpoints.change(add, remove)
        stop = self.focus.stop if self.focus else None
        for each in set(added) - set(before):
            each.progress.is_late = self.run.started and not (stop and stop.reason == "entry")
        groups = list(dict.fromkeys(each.group for each in (*add, *remove)))
        try:
            await self._send(groups)
        except HaltpointError as error:
            self.breakpoints.restore(before)
            if not isinstance(error, Unanswered):
                with contextlib.suppress(HaltpointError):
                    await self._send(groups)
            raise
        if any(each.id for each in (*added, *remove)):
            listed = to_json(self.describe(each for each in added if each.id))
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
        return [debuggee for debuggee in self.run.debuggees if debuggee.takes_breakpoints]

    async def _send(self, groups: Iterable[Group]) -> None:
        for group in groups:
            # An address means something in one process only.
            for debuggee in filter(None, [self.focus]) if group == DATA else self._configurable():
                with contextlib.suppress(Disconnected):
                    await debuggee.binding.send(group)

    # Starting and ending

    async def add_first_breakpoints(self, locations: Sequence[Location]) -> None:
        """Checks and adds them, before anything is started."""
        for each in self.breakpoints.change([await self.sources.breakpoint_at(e) for e in locations], ()):
            each.progress.is_late = isinstance(self.target, Attach)

    def _new_run(self) -> Run:
        return Run(self.plan, self._shared, self._on_stop, self._on_end)

    def start(self) -> None:
        args = self.target.args if isinstance(self.target, Launch) else ()
        adapter, label = self.run.adapter, self.plan.label
        self.record(
            "session_start",
            request=adapter.request,
            adapter=adapter.name,
            target=label,
            args=list(args) or None,
        )
        if listed := to_json(self.describe(self.breakpoints)):
            self.record("breakpoints_set", breakpoints=listed)
        self.run.start(self.id)

    async def restart(self) -> None:
        """A restart goes on if its caller is cancelled, and one asked for meanwhile joins it."""
        self.require_process("restart")
        if not isinstance(self.target, Launch):
            raise NotSupported("An attached program cannot be restarted. Call disconnect, then launch it.")
        if self._lifecycle.is_in(SessionState.CLOSED):
            raise WrongState(f"Cannot restart: session {self.id} has been disconnected. Call launch.")
        if self._restart is None or self._restart.done():
            self._place_again()
            main = self.run.main
            is_able = main and not main.finished and main.capabilities.get("supportsRestartRequest")
            if (
                main
                and is_able
                and self._lifecycle.is_in(SessionState.OPEN)
                and not (self.plan.setup or self.run.plan.later)
            ):
                self._restart = asyncio.create_task(self._restart_in_place(main))
            else:
                self._lifecycle.move(SessionState.RESTARTING)
                self.ending = "restarted"
                self._restart = asyncio.create_task(self._relaunch())
            self._restart.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.shield(self._restart)

    def _place_again(self) -> None:
        lasting = [each for each in self.breakpoints if each.id]
        for each in lasting:
            if each.file:
                self.sources.place(each)
        if watched := self.breakpoints.within(DATA):
            self.note(f"Removed {', '.join(each.id for each in watched)}: addresses change on restart.")
        self.breakpoints.restore(each for each in lasting if each not in watched)

    def _forget_run(self) -> None:
        for each in self.breakpoints:
            each.progress = Progress()
        self.breakpoints.loaded.clear()
        self.ending, self.shown = "", Shown()

    async def _restart_in_place(self, debuggee: Debuggee) -> None:
        self._forget_run()
        await self._send(self.breakpoints.groups())
        await debuggee.resume("restart", {})

    async def _relaunch(self) -> None:
        try:
            await self.run.end(terminate=True)
        finally:
            is_wanted = self._lifecycle.move(SessionState.OPEN)  # Another call may have ended the session.
        if is_wanted:
            self._forget_run()
            self.output.shown, self.output.replayed_end = self.output.end, None
            self.run = self._new_run()
            self.start()
        self.updates.changed()

    async def end(self, why: str, *, terminate: bool | None = None, graceful: bool = False) -> None:
        if self.state != "terminated" and self._lifecycle.move(SessionState.ENDED):
            self.ending = why
        if not self.run.ended:
            await self.run.end(terminate=terminate, graceful=graceful)

    async def close(self, why: str, *, terminate: bool) -> None:
        """Ends the session for good: nothing restarts it."""
        if self.state != "terminated" and self._lifecycle.move(SessionState.ENDED):
            self.ending = why
        self._lifecycle.move(SessionState.CLOSED)
        await self.end(why, terminate=terminate)
