"""One run of a session's target: its start, its processes coming and going, and its end."""

import asyncio
import contextlib
import dataclasses
import functools
import itertools
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.errors import AdapterFailed, AdapterMissing, HaltpointError, NotSupported, Unanswered
from haltpoint.core.target import Launch, is_kernel, is_page, local_process
from haltpoint.core.waiting import first_of
from haltpoint.dap.client import Refused
from haltpoint.languages import registry as languages
from haltpoint.languages.base import Language
from haltpoint.plan import Plan
from haltpoint.process.breakpoint_removal import remove_breakpoints
from haltpoint.process.exits import unnoticed_exit
from haltpoint.process.running import is_frozen
from haltpoint.session import page_ends, unbound, unwatched
from haltpoint.session.breakpoints import FUNCTIONS, Group
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.resources import RunResources
from haltpoint.session.shared import Shared
from haltpoint.session.states import Lifecycle, RunState
from haltpoint.session.triage import triage

GRACE_SECONDS = 2.0
"""How long a program may take to end after being asked to."""
LONGEST_END_SECONDS = 28.0
_DISCONNECT_SECONDS = 1.0
_DETACH_SECONDS = 4.0
_LANDING_SECONDS = 0.25
_POLL_SECONDS = 1.0
_AFTER_SECONDS = 20.0


class Run:
    triage = staticmethod(triage)

    def __init__(
        self, plan: Plan, shared: Shared, on_stop: Callable[[Debuggee], None], on_end: Callable[[], None]
    ) -> None:
        self.plan = plan
        """Replaced by the prepared one as the run starts, along with `adapter`."""
        self.shared = shared
        self.resources = RunResources(
            shared.settings,
            shared.output,
            note=shared.updates.note,
            progress=self._progress,
            fail=lambda failure: self.end(failure=failure),
        )
        self.adapter = plan.new_adapter(self.resources)
        self.lifecycle = Lifecycle(RunState.STARTING)
        self.activity = f"starting {plan.adapter_name}"
        self.began = time.time()
        self.debuggees: list[Debuggee] = []
        self.main: Debuggee | None = None
        """The process that stands for the program itself."""
        self.exit_code: int | None = None
        self.ending = ""
        """How a page ended by itself."""
        self.failure: HaltpointError | None = None
        self._id = ""
        self._on_stop, self._on_end = on_stop, on_end
        self._is_launched = isinstance(plan.target, Launch)
        self._all_debuggees: list[Debuggee] = []
        """Under a command, those that have ended too."""
        self._child_numbers = itertools.count(1)
        self._debuggees_changed = asyncio.Event()
        self._ending: asyncio.Task[None] | None = None
        self._stop_watching_tab: Callable[[], object] = lambda: None
        self._entered: int | None = None
        """The running process on this machine that a debugger has attached to, and has yet to leave."""

    @property
    def adapter_name(self) -> str:
        """Under a command, that of a process that it has in fact started."""
        used = [each.adapter.name for each in self._all_debuggees]
        return used[0] if used and self.adapter.name not in used else self.adapter.name

    @property
    def started(self) -> bool:
        return self.lifecycle.has_reached(RunState.RUNNING)

    @property
    def ended(self) -> bool:
        return self.lifecycle.is_in(RunState.ENDED)

    # Starting

    def start(self, session_id: str) -> None:
        self._id = session_id
        self.resources.background(self._run())

    def _new_adapter(self, plan: Plan) -> tuple[Adapter, Language]:
        def adopt(connection: Connection) -> None:
            # After `exec`, the same process comes back as a new conversation.
            takes_over = connection.replaces_parent or not (self.debuggees or self._program_is_over())
            child = self._add(adapter, language, connection, is_main=takes_over and adapter is self.adapter)
            self.resources.background(self._start_child(child))

        adapter, language = plan.new_adapter(self.resources), plan.new_language()
        adapter.on_child = adopt
        return adapter, language

    def _progress(self, text: str) -> None:
        self.activity = text
        self.shared.updates.changed()

    async def _run(self) -> None:
        resources = self.resources
        plan = self.plan = await self.plan.prepare(resources)
        resources.input = plan.target.stdin if isinstance(plan.target, Launch) else None
        if isinstance(plan.target, Launch) and plan.follows_command:
            await self._follow(plan, plan.target)
        else:
            await self._debug(plan)
        for target in plan.later:
            if self.exit_code and plan.ends_at_failure:
                break
            earlier, self.exit_code = self.exit_code, None
            resources.program = None
            await self._debug(dataclasses.replace(plan, target=target))
            self.exit_code = earlier or self.exit_code
        self.end()

    async def _follow(self, plan: Plan, target: Launch) -> None:
        """Runs a command to its end. Each language's processes join as children."""
        resources, hooks, adapters = self.resources, [], []
        files = [each.file for each in self.shared.breakpoints if each.file]
        for language in (followed := plan.followed(files)):
            adapter, _ = self._new_adapter(plan.for_language(language))
            try:
                own = await adapter.follow()
            except AdapterMissing:
                is_needed = language is plan.language and not language.collector
                if is_needed or language in map(languages.of_file, files):
                    raise
                continue
            adapters.append(adapter)
            runner = plan.runner if language is plan.language else None
            if own and runner and (narrowed := runner.hooked(target, own[0].text)):
                target, own = narrowed, []
            hooks += own

        def clean(text: str) -> str:
            return functools.reduce(lambda rest, adapter: adapter.clean_output(rest), adapters, text)

        env = await resources.hooked(target.environment(), hooks)
        program = await resources.start_program(target.command, target.cwd, env, clean=clean)
        self.began = time.time()
        self.lifecycle.move(RunState.RUNNING)
        self.shared.updates.changed()
        while program.returncode is None or any(each.stop for each in self.debuggees):
            await first_of(
                program.wait() if program.returncode is None else asyncio.Future(), seconds=_POLL_SECONDS
            )
            resources.tree.look(program.pid)
        for adapter in adapters:
            await adapter.note_crashes()
        entered = {each.process_id for each in self._all_debuggees}
        entered |= unwatched.tools(resources.tree, followed)
        resources.blind_spots.add(*unwatched.blind_spots(resources.tree, entered))
        if any(not (each.file or each.trap or each.progress.hits) for each in self.shared.breakpoints):
            resources.blind_spots.add(*unwatched.other_programs(resources.tree, entered, plan.root))
        missed = {each.file for each in self.shared.breakpoints if each.file and not each.progress.hits}
        for note in unwatched.notes(resources.tree, entered, program) + unwatched.copy_notes(
            resources.tree, missed
        ):
            resources.note(note)

    async def _debug(self, plan: Plan) -> None:
        """Runs one program, or attaches to one, until nothing of it is left to debug."""
        resources, launch = self.resources, plan.target if isinstance(plan.target, Launch) else None
        self.adapter, language = self._new_adapter(plan)
        debuggee = self._add(self.adapter, language, await self.adapter.connect(), is_main=True)
        connection, process_id = debuggee.connection, None if plan.is_remote else local_process(plan.target)
        if process_id and connection.process and not is_frozen(process_id):
            self._entered = process_id
        self.began = time.time()
        self._set_traps(launch)
        self._progress(f"waiting for {plan.adapter_name} to {connection.kind}")
        if is_page(plan.target) and not launch:
            resources.background(
                joining := asyncio.ensure_future(page_ends.notice_end(connection, self._end_page))
            )
            self._stop_watching_tab = joining.cancel
        await debuggee.start()
        if resources.input is not None and not (resources.program or resources.console or debuggee.finished):
            raise NotSupported(f"{plan.adapter_name} gives the program no input. Leave out stdin.")
        while not launch and self.debuggees and not self._is_attached():
            if is_page(plan.target) and time.time() - self.began > connection.client.timeout:
                raise Unanswered(page_ends.SILENT)
            await self.shared.updates.next_change(1)
        self._stop_watching_tab()
        self.lifecycle.move(RunState.RUNNING)
        if not launch and plan.target.stop_on_entry and self.main and not connection.stops_on_attach:
            await self.main.pause()
        self.shared.updates.changed()
        if connection.process and not plan.is_remote:
            resources.background(self._notice_death(debuggee))
        await self._until_all_end(connection)
        await self.adapter.note_crashes()

    def _set_traps(self, launch: Launch | None) -> None:
        entry = launch.entry if launch and launch.stop_on_entry else None
        if entry and entry.function == "main" and self.adapter.finds_main:
            entry = None
        traps = (self.plan.language.failure_trap, self.plan.runner.failure_trap if self.plan.runner else None)
        self.shared.breakpoints.set_traps(entry, filter(None, traps))

    def _is_attached(self) -> bool:
        return bool(self.main and self.main.started and not self.main.connection.only_launches)

    async def _until_all_end(self, root: Connection) -> None:
        """Returns when nothing is left to debug."""
        while True:
            while self.debuggees:
                self._debuggees_changed.clear()
                await self._debuggees_changed.wait()
            if self.resources.program is None:
                return
            self._debuggees_changed.clear()
            if root.in_program and self.resources.program.returncode is None:
                await first_of(self.resources.program.wait(), self._debuggees_changed.wait())
                continue
            # A child that was started a moment ago has yet to connect.
            await first_of(
                self.resources.program.wait_tree(),
                self._debuggees_changed.wait(),
                seconds=_DISCONNECT_SECONDS,
            )
            if not self.debuggees:
                return

    async def _notice_death(self, debuggee: Debuggee) -> None:
        """gdb and Delve never learn that a program was killed while it was stopped, and nothing tells us."""
        was_dead = False
        while not debuggee.finished:
            process_id = debuggee.process_id or self._entered
            code = unnoticed_exit(process_id) if isinstance(process_id, int) else None
            if code is not None and was_dead:
                self.on_exit(debuggee, code)
                debuggee.finish()
            was_dead = code is not None
            await asyncio.sleep(_POLL_SECONDS)

    def _program_is_over(self) -> bool:
        return self.resources.program is None or self.resources.program.returncode is not None

    def _add(self, adapter: Adapter, language: Language, connection: Connection, is_main: bool) -> Debuggee:
        name = self._id if is_main else f"{self._id}.{next(self._child_numbers)}"
        debuggee = Debuggee(name, self, adapter, language, connection)
        debuggee.binding.takes = lambda group: self._is_for(debuggee, group)
        self.debuggees.append(debuggee)
        self._all_debuggees += [debuggee] if self.plan.follows_command else []
        self._debuggees_changed.set()
        if is_main:
            self.main = debuggee
        return debuggee

    def _is_for(self, debuggee: Debuggee, group: Group) -> bool:
        """A file's breakpoints go only to the processes in its language, if the run has any."""
        language = languages.of_file(group) if isinstance(group, Path) else None
        if self.plan.follows_command:
            served = languages.served_by(type(debuggee.adapter))
            return (
                language in served
                if language
                else group != FUNCTIONS or bool(debuggee.capabilities.get("supportsFunctionBreakpoints"))
            )
        able = [each for each in self.debuggees if language in languages.served_by(type(each.adapter))]
        return debuggee in able or not able

    async def _start_child(self, debuggee: Debuggee) -> None:
        try:
            await debuggee.start()
        except HaltpointError as error:
            if not debuggee.finished:
                self.resources.note(f"Could not debug the child {debuggee.id}: {error}")
                await debuggee.connection.client.close()
        self.shared.updates.changed()

    # What its processes report

    def on_initialized(self, debuggee: Debuggee) -> None:
        """Tells the orphan guard how to leave an attached program unharmed, should we be unable to."""
        for each in self.debuggees:
            client, process = each.connection.client, each.connection.process
            if not self._is_launched and process and not client.closed:
                messages = [client.encoded(*request) for request in each.connection.detach_requests()]
                process.set_detach_requests(messages, *client.channel.descriptors())

    def on_begun(self, debuggee: Debuggee) -> None:
        if debuggee is self.main and is_page(self.plan.target):
            on_crash = functools.partial(self._end_page, page_ends.CRASHED)
            self.resources.background(page_ends.notice_crash(debuggee.connection, on_crash))

    def on_stop(self, debuggee: Debuggee) -> None:
        self._on_stop(debuggee)

    def on_exit(self, debuggee: Debuggee, code: object) -> None:
        if debuggee is self.main and isinstance(code, int):
            self.exit_code = code

    def on_finish(self, debuggee: Debuggee, problem: str | None) -> None:
        is_root = debuggee is self.main or debuggee.id == self._id
        is_going_on = self.lifecycle.is_in(RunState.STARTING, RunState.RUNNING)
        self.debuggees.remove(debuggee)
        if not problem and is_going_on:
            self._note_detached(debuggee)
        self._debuggees_changed.set()
        if problem and is_root and self.started and self.exit_code is None:
            # "browser died" would blame the wrong process.
            name = debuggee.adapter.stands_in_for if is_page(self.plan.target) else debuggee.adapter.name
            self.end(failure=AdapterFailed(f"{name} died. {problem}"))
        elif not problem and debuggee is self.main and self.started and is_page(self.plan.target):
            self._end_page(page_ends.CLOSED)
        elif not debuggee.connection.in_program and is_going_on:
            self.resources.background(self._disconnect(debuggee, None, _DISCONNECT_SECONDS))
        self.shared.updates.changed()

    # Ending

    def _end_page(self, how: str) -> None:
        if self.lifecycle.is_in(RunState.STARTING, RunState.RUNNING):
            self.ending = how
            self.resources.blind_spots.add(BlindSpot("end", how))
            self.end()

    def end(
        self, *, terminate: bool | None = None, graceful: bool = False, failure: HaltpointError | None = None
    ) -> Awaitable[None]:
        """Ends the run; by default a launched program ends too. Cancelling the result changes nothing."""
        if self.lifecycle.move(RunState.ENDING):
            kill = self._is_launched if terminate is None else terminate
            kill |= self._is_launched and is_page(self.plan.target)  # Its profile goes with the run.
            kill = kill and not is_kernel(self.plan.target)  # qemu would quit, and others freeze or reboot.
            self._ending = asyncio.create_task(self._end(kill, graceful, failure))
        assert self._ending
        return asyncio.shield(self._ending)

    async def _end(self, kill: bool, graceful: bool, failure: HaltpointError | None) -> None:
        try:
            if graceful and kill:
                await self._ask_to_terminate()
            if self.resources.debugger and not self._is_launched:
                self.resources.debugger.wake()  # Only it can take its breakpoints out of the program.
                await self._let_steps_land()
            self.resources.cancel_tasks()
            if self.exit_code is None and self.resources.program:
                self.exit_code = self.resources.program.returncode
            if kill and self.resources.program:
                await (
                    self.resources.program.end()
                )  # A debugger that left first would let it run on for a moment.
            debuggees = [
                debuggee
                for debuggee in self.debuggees
                if not (kill and debuggee.connection.in_program and self.resources.program)
            ]
            await asyncio.gather(
                *(
                    self._disconnect(debuggee, kill, self._seconds_to_disconnect(debuggee, kill, graceful))
                    for debuggee in reversed(debuggees)
                )
            )
        finally:
            self._explain_unbound()
            await self._run_after()
            await self.resources.release(keep=not kill and self._is_launched)
            if self._entered:
                await asyncio.to_thread(remove_breakpoints, self._entered)
            self.failure = failure and self.resources.explain(
                failure, self.adapter.name, with_output=not self.started
            )
            self.lifecycle.move(RunState.ENDED)
            self._on_end()

    def _explain_unbound(self) -> None:
        """The last chance: what was built for the run goes with it."""
        breakpoints = self.shared.breakpoints
        unbound.explain(breakpoints if self.started else (), self.plan, breakpoints.loaded)
        for each in breakpoints:
            each.progress.is_explained = True

    async def _let_steps_land(self) -> None:
        """Delve halts with SIGTRAP. If a step lands first, that stays pending and kills the program later."""
        deadline = time.monotonic() + _LANDING_SECONDS
        while any(debuggee.step for debuggee in self.debuggees) and (left := deadline - time.monotonic()) > 0:
            await self.shared.updates.next_change(left)

    def _seconds_to_disconnect(self, debuggee: Debuggee, kill: bool, graceful: bool) -> float:
        """How long the adapter may take to answer, before its processes are dealt with."""
        if kill:
            return _DISCONNECT_SECONDS / 2 if graceful and self._is_launched else _DISCONNECT_SECONDS
        # The guard sends the same requests again, and a debugger in the program leaves on a hang-up.
        has_another_way = not self._is_launched and (
            self.resources.debugger or debuggee.connection.in_program
        )
        return _DISCONNECT_SECONDS if has_another_way else _DETACH_SECONDS

    async def _run_after(self) -> None:
        if self.plan.setup and self.started:
            try:
                async with asyncio.timeout(_AFTER_SECONDS):
                    await self.plan.setup.after(self.resources)
            except (HaltpointError, TimeoutError) as error:
                self.resources.note(
                    str(error) or f"The task after debugging was ended after {_AFTER_SECONDS:g} s."
                )

    async def _ask_to_terminate(self) -> None:
        asked = [
            debuggee for debuggee in self.debuggees if debuggee.capabilities.get("supportsTerminateRequest")
        ]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GRACE_SECONDS):
                await asyncio.gather(
                    *(debuggee.request("terminate") for debuggee in asked), return_exceptions=True
                )
                while asked and self.debuggees:
                    self._debuggees_changed.clear()
                    await self._debuggees_changed.wait()
                if asked and self.resources.program:
                    await self.resources.program.wait()

    async def _disconnect(self, debuggee: Debuggee, terminate: bool | None, seconds: float) -> None:
        connection = debuggee.connection

        async def ask() -> None:
            if terminate is False:
                for command, arguments in connection.detach_requests():
                    try:
                        await connection.request(command, arguments)
                    except Refused:
                        if command == "disconnect":
                            raise
            else:
                await debuggee.request("disconnect", terminateDebuggee=terminate)
            self._note_detached(debuggee)

        connection.client.can_cancel = False  # A slow disconnect must go on after we have stopped waiting.
        await first_of(ask(), seconds=seconds)
        await connection.client.close()

    def _note_detached(self, debuggee: Debuggee) -> None:
        if process := debuggee.connection.process:
            process.set_detach_requests([], -1, -1)
            self._entered = None
