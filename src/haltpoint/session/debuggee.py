"""One debugged process, as one conversation with an adapter shows it.

Invariants:
- `stop` is set exactly while the process is known to be stopped and the stop has passed triage.
- `pausing` is set from a request to pause until the next stop.
- `view` is replaced whenever the process resumes or stops, so nothing read from it outlives a resume.
- A `stopped` event that a resume has overtaken is never reported.
- A move or a pause that has begun is carried through, whatever becomes of the call that asked for it.
"""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable
from typing import Protocol

from haltpoint import __version__
from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.errors import HaltpointError, NotSupported, Unanswered, WrongState
from haltpoint.core.frames import Thread
from haltpoint.core.paths import PathMap
from haltpoint.core.waiting import first_of
from haltpoint.dap.client import Disconnected, Refused
from haltpoint.dap.types import Body, read_frame, read_thread
from haltpoint.languages.base import Language
from haltpoint.session.binding import Binding
from haltpoint.session.shared import Shared
from haltpoint.session.states import Lifecycle, ProcessState
from haltpoint.session.stops import Position, Stack, Step, Stop, View

TOP_FRAMES = 8
INT32 = 2**31 - 1
"""The largest id, index or count that DAP carries."""
_CLIENT = {
    "clientID": "haltpoint",
    "clientName": f"haltpoint {__version__}",
    "locale": "en",
    "pathFormat": "path",
    "linesStartAt1": True,
    "columnsStartAt1": True,
    "supportsVariableType": True,
    "supportsVariablePaging": True,
    "supportsMemoryReferences": True,
    "supportsInvalidatedEvent": True,
    "supportsRunInTerminalRequest": True,
    "supportsStartDebuggingRequest": True,
}


class Owner(Protocol):
    """The run that a process belongs to."""

    shared: Shared

    def triage(self, debuggee: "Debuggee", stop: Stop) -> Awaitable[bool]:
        """Whether to report a stop. If not, the process has been moved on."""

    def on_initialized(self, debuggee: "Debuggee") -> None: ...

    def on_begun(self, debuggee: "Debuggee") -> None: ...

    def on_stop(self, debuggee: "Debuggee") -> None: ...

    def on_exit(self, debuggee: "Debuggee", code: object) -> None: ...

    def on_finish(self, debuggee: "Debuggee", problem: str | None) -> None: ...


class Debuggee:
    def __init__(
        self, debuggee_id: str, owner: Owner, adapter: Adapter, language: Language, connection: Connection
    ) -> None:
        self.id = debuggee_id
        self.adapter = adapter
        self.language = language
        self.connection = connection
        self.shared = owner.shared
        self.binding = Binding(adapter, language, connection, self.shared.breakpoints)
        self.paths = PathMap(adapter.target.path_map)
        self.process_id: int | None = None
        self.lifecycle = Lifecycle(ProcessState.CONNECTING)
        self.pausing = False
        self.stop: Stop | None = None
        self.view = View()
        self.resume_command = "continue"
        """The request that carries on in the direction of the last move."""
        self.last_hit: Position | None = None
        self.step: Step | None = None
        self.also_stopped: deque[Stop] = deque()
        """Other threads that hit something in the same instant as the one reported."""
        self.moves = 0
        """How often the session has moved the process."""
        self.issued_ids: dict[tuple[str, object], int] = {}
        """For each of the adapter's own ids that the caller was given, the value of `moves` then."""
        self.sources: dict[int, Body] = {}
        """The sources that only the adapter has, by reference, as it described them."""
        self._owner = owner
        self._resumes = 0
        self._refused_resume: int | None = None
        self._held: list[int] = []
        """The threads whose stops have arrived since the last resume."""
        self._problem: str | None = None
        self._initialized: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._in_triage = asyncio.Lock()
        connection.emit = self._on_event
        connection.client.on_event = connection.on_event
        connection.client.on_close = self._closed

    @property
    def takes_breakpoints(self) -> bool:
        return self.lifecycle.is_in(ProcessState.CONFIGURING, ProcessState.READY)

    @property
    def started(self) -> bool:
        return self.lifecycle.is_in(ProcessState.READY, ProcessState.FINISHED)

    @property
    def finished(self) -> bool:
        return self.lifecycle.is_in(ProcessState.FINISHED)

    @property
    def is_readable(self) -> bool:
        """Whether its stacks and values can be read: it is stopped, or its adapter reads a blocked one."""
        return self.stop is not None or (self.pausing and self.connection.inspects_running)

    @property
    def capabilities(self) -> Body:
        return self.connection.capabilities

    def require(self, capability: str, lack: str) -> None:
        """`lack` says what is missing and what to do instead."""
        if not self.capabilities.get(capability):
            raise NotSupported(f"{self.adapter.name} cannot {lack}")

    async def request(self, command: str, **arguments: object) -> Body:
        with self.shared.pending.reading():
            return await self._request(command, {k: v for k, v in arguments.items() if v is not None})

    async def _request(self, command: str, arguments: Body) -> Body:
        try:
            return await self.connection.request(command, arguments)
        except Refused as refusal:
            if str(refusal) == "notStopped":
                raise WrongState(
                    f"{self.adapter.name} answers {command} only when stopped. Call pause."
                ) from None
            raise

    async def start(self) -> None:
        """The handshake. Returns once the program runs."""
        connection = self.connection
        connection.add_capabilities(
            await connection.request("initialize", {**_CLIENT, "adapterID": self.adapter.name})
        )
        connection.client.can_cancel = bool(self.capabilities.get("supportsCancelRequest"))
        self._owner.on_initialized(self)
        # Some adapters answer launch only after configurationDone; awaiting it here deadlocks.
        begun = asyncio.ensure_future(connection.begin())
        try:
            await first_of(asyncio.shield(begun), asyncio.shield(self._initialized))
            if begun.done():
                begun.result()
            await first_of(asyncio.shield(self._initialized), seconds=connection.client.timeout)
            if not self._initialized.done():
                raise Unanswered(
                    f"{self.adapter.name} answered {connection.kind}, but never said that it was "
                    "initialized. Check that it is a DAP adapter, or raise request_timeout_ms."
                )
            self._initialized.result()
            self.lifecycle.move(ProcessState.CONFIGURING)
            await self._configure()
            await begun
            self._owner.on_begun(self)
            for prepare in self.shared.before_ready:
                await prepare(self)
        except Disconnected:
            if self._problem or not self.finished or self._initialized.exception():
                raise
        except Refused:
            if begun.done():
                begun.result()  # A failed launch is the cause of whatever was refused after it.
            raise
        finally:
            begun.cancel()
        self.lifecycle.move(ProcessState.READY)

    async def _configure(self) -> None:
        breakpoints = self.shared.breakpoints
        if self.language.starts_from_source:
            self.binding.place_again()
        for group in sorted(breakpoints.groups(), key=lambda each: isinstance(each, str)):
            try:
                await self.binding.send(group)
            except Refused as refusal:
                for each in breakpoints.within(group):
                    each.progress.message = str(refusal)
        await self.binding.send_filters()
        if self.capabilities.get("supportsConfigurationDoneRequest"):
            await self.request("configurationDone")

    async def resume(self, command: str, arguments: Body, step: Step | None = None) -> None:
        """Sends a request that moves the process. If it is refused, the stop stands."""
        before = self.stop, self.view, self.also_stopped, self._held
        self._moved()
        self.moves += 1
        self.step = step
        self.resume_command = "reverseContinue" if command in ("reverseContinue", "stepBack") else "continue"
        resumes = self._resumes

        async def move() -> None:
            try:
                if step:
                    await self.connection.step(command, arguments, step.into_libraries)
                elif (await self._request(command, arguments)).get("allThreadsContinued") is False:
                    for thread_id in () if arguments.get("singleThread") else before[3]:
                        if thread_id != arguments.get("threadId") and resumes == self._resumes:
                            await self._request(command, {"threadId": thread_id})
            except (Disconnected, Unanswered):
                raise
            except HaltpointError as error:
                if self.stop is None and resumes == self._resumes and not self._held:
                    self.stop, self.view, self.also_stopped, self._held = before
                    self.step, self._refused_resume = None, resumes
                    if isinstance(error, Refused):  # It may have given up its ids before it failed.
                        self.view = View(thread_id=self.view.thread_id)
                    else:
                        self.moves -= 1
                    self.shared.updates.changed()
                raise

        with contextlib.suppress(Disconnected):  # The caller is told how the conversation ended.
            await self.shared.pending.change(move())

    async def pause(self) -> None:
        with contextlib.suppress(Disconnected):
            await self.shared.pending.change(self._pause())

    async def _pause(self) -> None:
        threads = []
        with contextlib.suppress(WrongState, Refused):
            threads = await self.threads()
        if self.stop or self.finished:
            return
        self.pausing = True
        if await self.has_stopped():
            return
        try:
            await self._request("pause", {"threadId": threads[0].id if threads else 0})
        except (Refused, WrongState):
            if not await self.has_stopped():
                self.pausing = False
                raise

    async def has_stopped(self) -> bool:
        """Whether it has stopped or ended, once the stops received so far have passed triage."""
        await asyncio.sleep(0)  # The task of a stop received in this turn of the loop has yet to queue.
        async with self._in_triage:
            return bool(self.stop or self.finished)

    def show_next_stop(self) -> None:
        """Moves on to another thread's stop, without resuming."""
        self.stop = self.also_stopped.popleft()
        self.view.thread_id = self.stop.thread_id
        self._owner.on_stop(self)

    async def stack(self, thread_id: int, levels: int = TOP_FRAMES, keep: bool = True) -> Stack:
        """At least the top `levels` frames of a thread. Without `keep`, the view stays as it is."""
        view = self.view
        known = view.stacks.get(thread_id)
        if known is None or (len(known.frames) < levels and known.total != len(known.frames)):
            levels = min(levels, INT32)
            body = await self.request("stackTrace", threadId=thread_id, startFrame=0, levels=levels)
            received = body.get("stackFrames") or []
            frames = []
            for each in received:
                if each.get("presentationHint") != "label":
                    self.register_source(each.get("source") or {})
                    frames.append(frame := read_frame(each, thread_id))
                    frame.file = frame.file and self.paths.here(frame.file)
            total = len(frames) if len(received) != levels else body.get("totalFrames")
            known = Stack(frames, total)
            if keep:
                view.stacks[thread_id] = known
        return known

    def register_source(self, source: Body) -> Body:
        if reference := source.get("sourceReference"):
            self.sources[reference] = dict(source)
        return source

    async def source_lines(self, reference: int) -> list[str]:
        source = self.sources.get(reference, {"sourceReference": reference})
        body = await self.request("source", source=source, sourceReference=reference)
        return str(body.get("content") or "").splitlines()

    async def threads(self) -> list[Thread]:
        return [read_thread(each) for each in (await self.request("threads")).get("threads") or ()]

    def _moved(self) -> None:
        self._resumes += 1
        self.stop, self.view, self.also_stopped, self._held = None, View(), deque(), []
        self.shared.updates.tell_watchers()

    def _on_event(self, event: str, body: Body) -> None:
        note = self.shared.updates.note
        if event == "stopped":
            if isinstance(thread_id := body.get("threadId"), int) and thread_id not in self._held:
                self._held.append(thread_id)
            self.adapter.host.background(self._stopped(Stop.of_event(body), self._resumes))
        elif event == "continued":
            shown = self.stop.thread_id if self.stop else next(iter(self._held), body.get("threadId"))
            if body.get("allThreadsContinued") is not False or body.get("threadId") == shown:
                self._moved()
        elif event == "output" and body.get("category") != "telemetry":
            (note if body.get("category") == "important" else self.shared.output.write)(
                str(body.get("output") or "")
            )
        elif event == "secret":
            self.shared.output.secrets.add(str(body.get("value", "")))
        elif event == "breakpoint":
            self.binding.on_change(body.get("breakpoint") or {}, is_removed=body.get("reason") == "removed")
            self.shared.updates.tell_watchers()
        elif event == "initialized" and not self._initialized.done():
            self._initialized.set_result(None)
        elif event == "capabilities":
            self.connection.add_capabilities(body.get("capabilities") or {})
        elif event == "invalidated":
            self.view.forget_reads()
        elif event == "loadedSource" and body.get("reason") != "removed":
            self.binding.on_source(body.get("source") or {})
        elif event == "unseen":
            self.adapter.host.unseen(BlindSpot.read(body))
        elif event == "process":
            self.process_id = body.get("systemProcessId")
        elif event == "exited":
            self._owner.on_exit(self, body.get("exitCode"))
        elif event == "terminated":
            if body.get("restart") not in (None, False):
                note(f"{self.adapter.name} asks for a restart. Call restart, or attach again.")
            self.finish()

    async def _stopped(self, stop: Stop, resumes: int) -> None:
        async with self._in_triage:
            if resumes != self._resumes or self.finished:
                return
            if self.stop and self.stop.thread_id != stop.thread_id and await self._has_left(self.stop):
                if resumes != self._resumes:
                    return
                self.stop, self.pausing = None, True
                self.moves += 1
            if self.stop is None or self.stop.thread_id == stop.thread_id:
                self.view = View(thread_id=stop.thread_id if self.stop else None)
            try:
                if stop.thread_id == -1:
                    stop.thread_id = next((each.id for each in await self.threads()), 0)
                if not await self._owner.triage(self, stop):
                    return
            except HaltpointError as error:
                if self._refused_resume == self._resumes:  # Triage could not move it on.
                    resumes = self._resumes
                if not self.finished and resumes == self._resumes:
                    self.shared.updates.note(f"Could not examine the stop: {error}")
            if resumes != self._resumes or self.finished:
                return
            if self.stop and self.stop.thread_id != stop.thread_id:
                if stop.breakpoints or stop.reason == "exception":
                    self.also_stopped.append(stop)
                return
            self.stop, self.step, self.pausing = stop, None, False
            self.view.thread_id = stop.thread_id
            self._owner.on_stop(self)

    async def check_place(self) -> None:
        """Reports a new stop if a failed call in an expression has moved the thread without an event."""
        stop = self.stop
        if stop and await self._has_left(stop) and await self.has_stopped() and self.stop is stop:
            self.stop, self.view = Stop("pause", stop.thread_id), View(thread_id=stop.thread_id)
            self.moves += 1
            self.shared.updates.note("A call in an expression did not return, and the thread is inside it.")
            self._owner.on_stop(self)

    async def _has_left(self, stop: Stop) -> bool:
        """Whether a stopped thread is elsewhere now: a call in an expression may stop on another thread."""
        was = self.view.top(stop.thread_id)
        with contextlib.suppress(HaltpointError):
            body = await self.request("stackTrace", threadId=stop.thread_id, startFrame=0, levels=1)
            now = [read_frame(each, stop.thread_id) for each in body.get("stackFrames") or ()]
            return bool(was and now and (was.name, was.line) != (now[0].name, now[0].line))
        return False

    def finish(self, problem: str | None = None) -> None:
        """The process has ended, or can no longer be reached."""
        if not self.lifecycle.move(ProcessState.FINISHED):
            return
        self._problem = problem
        self._moved()
        if not self._initialized.done():
            self._initialized.set_exception(
                Disconnected(problem or "The adapter ended before the program began.")
            )
            self._initialized.exception()
        self._owner.on_finish(self, problem)

    def _closed(self) -> None:
        self.finish(None if self.connection.in_program else self.connection.client.problem)
