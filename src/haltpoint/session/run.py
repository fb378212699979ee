"""One run of a session's target: its start, its processes coming and going, and its end."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Awaitable
from pathlib import Path
from typing import TYPE_CHECKING

from haltpoint.adapters import catalog
from haltpoint.adapters.connection import Connection
from haltpoint.core.errors import AdapterFailed, HaltpointError, NotSupported
from haltpoint.core.target import Target
from haltpoint.core.waiting import first_of
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.process.breakpoint_removal import remove_breakpoints
from haltpoint.process.exits import unnoticed_exit
from haltpoint.process.running import is_frozen
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.resources import RunResources

if TYPE_CHECKING:
    from haltpoint.session.session import Session

GRACE_SECONDS = 2.0
"""How long a program may take to end after being asked to."""
LONGEST_END_SECONDS = 28.0
_GOODBYE_SECONDS = 1.0
_LEAVE_SECONDS = 4.0
_LANDING_SECONDS = 0.25
_LOOK_SECONDS = 1.0
_AFTER_SECONDS = 20.0


class Run(RunResources):
    def __init__(self, session: "Session", target: Target) -> None:
        super().__init__(session.settings, target, session.output)
        self.session = session
        self.adapter = catalog.create(target, self)
        self.began = time.time()
        self.edited: set[str] = set()
        """The source files that the caller knows to have changed since `began`."""
        self.debuggees: list[Debuggee] = []
        self.main: Debuggee | None = None
        """The link that stands for the program itself."""
        self.activity = f"starting {self.adapter.name}"
        self.started = False
        self.ended = False
        self.exit_code: int | None = None
        self.failure: HaltpointError | None = None
        self._child_numbers = itertools.count(1)
        self._debuggees_changed = asyncio.Event()
        self._ending: asyncio.Task[None] | None = None
        self._entered: int | None = None
        """The process on this machine that was running when we began to attach to it."""
        self._has_left = False
        """The debugger has let go of the program in good order."""

    def adopt(self, connection: Connection) -> None:
        # After `exec`, the same process comes back as a new conversation.
        takes_over = connection.stands_in or not (self.debuggees or self._program_is_over())
        debuggee = self._debuggee(connection, takes_over)
        self.background(self._start_child(debuggee))

    def progress(self, text: str) -> None:
        self.activity = text
        self.session.changed()

    def note(self, text: str) -> None:
        self.session.note(text)

    # Starting

    def start(self) -> None:
        self.background(self._live())

    async def _live(self) -> None:
        if self.target.before:
            self.target = self.adapter.target = await self.target.before(self)
        process_id = None if self.target.connect or self.adapter.is_remote else self.target.process_id
        debuggee = self._debuggee(await self.adapter.connect(), is_main=True)
        if process_id and debuggee.connection.process and not is_frozen(process_id):
            self._entered = process_id
        self.began = time.time()
        self.session.breakpoints.set_traps(self.adapter.traps())
        self.progress(f"waiting for {self.adapter.name} to {debuggee.connection.kind}")
        await debuggee.start()
        if (
            self.target.stdin is not None
            and self.program is None
            and self.console is None
            and not debuggee.finished
        ):
            raise NotSupported(f"{self.adapter.name} gives the program no input. Leave out stdin.")
        while self.target.attaching and self.debuggees and not self._is_attached():
            await self.session.next_change(1)
        self.started = True
        if (
            self.target.attaching
            and self.target.stop_on_entry
            and self.main
            and not debuggee.connection.stops_on_attach
        ):
            await self.main.pause()
        self.session.changed()
        if debuggee.connection.process and not self.adapter.is_remote:
            self.background(self._notice_death(debuggee))
        await self._outlive(debuggee.connection)
        self.end()

    def _is_attached(self) -> bool:
        return bool(self.main and self.main.started and not self.main.connection.only_launches)

    async def _outlive(self, root: Connection) -> None:
        """Returns when nothing is left to debug."""
        while True:
            while self.debuggees:
                self._debuggees_changed.clear()
                await self._debuggees_changed.wait()
            if self.program is None:
                return
            self._debuggees_changed.clear()
            if root.in_program and self.program.returncode is None:
                await first_of(self.program.wait(), self._debuggees_changed.wait())
                continue
            # A child that was started a moment ago has yet to connect.
            await first_of(self.program.wait_tree(), self._debuggees_changed.wait(), seconds=_GOODBYE_SECONDS)
            if not self.debuggees:
                return

    async def _notice_death(self, debuggee: Debuggee) -> None:
        """gdb and Delve never learn that a program was killed while it was stopped, and nothing tells us."""
        was_dead = False
        while not debuggee.finished:
            process_id = debuggee.process_id or self._entered
            code = unnoticed_exit(process_id) if isinstance(process_id, int) else None
            if code is not None and was_dead:
                self.exited(debuggee, code)
                debuggee.finish()
            was_dead = code is not None
            await asyncio.sleep(_LOOK_SECONDS)

    def _program_is_over(self) -> bool:
        return self.program is None or self.program.returncode is not None

    def _debuggee(self, connection: Connection, is_main: bool) -> Debuggee:
        debuggee = Debuggee(
            self, connection, self.session.id + ("" if is_main else f".{next(self._child_numbers)}")
        )
        self.debuggees.append(debuggee)
        self._debuggees_changed.set()
        if is_main:
            self.main = debuggee
        return debuggee

    async def _start_child(self, debuggee: Debuggee) -> None:
        try:
            await debuggee.start()
        except HaltpointError as error:
            if not debuggee.finished:
                self.note(f"Could not debug the child {debuggee.id}: {error}")
                await debuggee.connection.client.close()
        self.session.changed()

    async def answer(self, command: str, arguments: Body) -> Body:
        if command == "runInTerminal":
            env = {**self.target.environment(), **(arguments.get("env") or {})}
            variables = {name: value for name, value in env.items() if value is not None}
            folder = Path(arguments.get("cwd") or self.target.cwd)
            return {
                "processId": (
                    await self.start_program(
                        arguments["args"], folder, variables, self.adapter.program_output
                    )
                ).pid
            }
        if command == "startDebugging":
            self.adopt(await self.adapter.connect_child(arguments["request"], arguments["configuration"]))
            return {}
        raise NotSupported(f"haltpoint does not handle {command}.")

    def prepare_detach(self) -> None:
        """Tells the orphan guard how to leave an attached program unharmed, should we be unable to."""
        for debuggee in self.debuggees:
            client, process = debuggee.connection.client, debuggee.connection.process
            if self.target.attaching and process and not client.closed:
                messages = [client.encoded(*request) for request in debuggee.connection.detach_requests()]
                process.set_detach_requests(messages, *client.channel.descriptors())

    # Ending

    def exited(self, debuggee: Debuggee, code: object) -> None:
        if debuggee is self.main and isinstance(code, int):
            self.exit_code = code

    def debuggee_finished(self, debuggee: Debuggee, problem: str | None) -> None:
        is_root = debuggee is self.main or debuggee.id == self.session.id
        self.debuggees.remove(debuggee)
        if not problem and not self._ending:
            self._withdraw_detach(debuggee)
        self._debuggees_changed.set()
        if problem and is_root and self.started and self.exit_code is None:
            self.end(failure=AdapterFailed(f"{self.adapter.name} died. {problem}"))
        elif not debuggee.connection.in_program and not self._ending:
            self.background(self._disconnect(debuggee, None, _GOODBYE_SECONDS))
        self.session.changed()

    def failed(self, failure: HaltpointError) -> None:
        self.end(failure=failure)

    def end(
        self, *, terminate: bool | None = None, graceful: bool = False, failure: HaltpointError | None = None
    ) -> Awaitable[None]:
        """Ends the run; by default a launched program ends too. Cancelling the result changes nothing."""
        if self._ending is None:
            kill = not self.target.attaching if terminate is None else terminate
            kill = kill and self.target.stub != "kernel"  # qemu would quit, and others stay frozen or reboot.
            self._ending = asyncio.create_task(self._end(kill, graceful, failure))
        return asyncio.shield(self._ending)

    async def _end(self, kill: bool, graceful: bool, failure: HaltpointError | None) -> None:
        try:
            if graceful and kill:
                await self._ask_to_terminate()
            if self._debugger and self.target.attaching:
                self._debugger.wake()  # Only the debugger can take its breakpoints out of the program.
                await self._let_steps_land()
            self.cancel_tasks()
            if self.exit_code is None and self.program:
                self.exit_code = self.program.returncode
            if kill and self.program:
                await self.program.end()  # A debugger that left first would let it run on for a moment.
            debuggees = [
                debuggee
                for debuggee in self.debuggees
                if not (kill and debuggee.connection.in_program and self.program)
            ]
            await asyncio.gather(
                *(
                    self._disconnect(debuggee, kill, self._patience(debuggee, kill, graceful))
                    for debuggee in reversed(debuggees)
                )
            )
        finally:
            await self._run_after(kill)
            await self.release(keep=not kill and not self.target.attaching)
            if self._entered and not self._has_left:
                await asyncio.to_thread(remove_breakpoints, self._entered)
            self.failure = failure and self.explain(failure, with_output=not self.started)
            self.ended = True
            self.session.run_ended(self)

    async def _let_steps_land(self) -> None:
        """Delve halts with SIGTRAP. If a step lands first, that stays pending and kills the program later."""
        deadline = time.monotonic() + _LANDING_SECONDS
        while any(debuggee.step for debuggee in self.debuggees) and (left := deadline - time.monotonic()) > 0:
            await self.session.next_change(left)

    def _patience(self, debuggee: Debuggee, kill: bool, graceful: bool) -> float:
        """How long the adapter may take to answer, before its processes are dealt with."""
        if kill:
            return _GOODBYE_SECONDS / 2 if graceful and not self.target.attaching else _GOODBYE_SECONDS
        # The guard says the farewell again, and a debugger in the program takes our hanging up for one.
        has_another_way = self.target.attaching and (self._debugger or debuggee.connection.in_program)
        return _GOODBYE_SECONDS if has_another_way else _LEAVE_SECONDS

    async def _run_after(self, kill: bool) -> None:
        if self.target.after and self.started:
            try:
                async with asyncio.timeout(_AFTER_SECONDS):
                    await self.target.after(self)
            except (HaltpointError, TimeoutError) as error:
                self.note(str(error) or f"The task after debugging was ended after {_AFTER_SECONDS:g} s.")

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
                if asked and self.program:
                    await self.program.wait()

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
            self._withdraw_detach(debuggee)

        connection.client.can_cancel = False  # A slow goodbye must go on after we have stopped waiting.
        await first_of(ask(), seconds=seconds)
        await connection.client.close()

    def _withdraw_detach(self, debuggee: Debuggee) -> None:
        if process := debuggee.connection.process:
            process.set_detach_requests([], -1, -1)
            self._has_left = True
