"""One run of a session's target: the owner of its adapter, processes, conversations and tasks."""

import asyncio
import codecs
import contextlib
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from haltpoint.adapters import catalog
from haltpoint.adapters.base import Connection
from haltpoint.core.errors import AdapterFailed, HaltpointError, NotSupported
from haltpoint.core.target import Target
from haltpoint.core.waiting import first_of
from haltpoint.dap.client import Client, Refused
from haltpoint.dap.transports import Channel
from haltpoint.dap.types import Body
from haltpoint.process.spawn import Output, Process, spawn
from haltpoint.process.system import describe_exit
from haltpoint.session.link import Link

if TYPE_CHECKING:
    from haltpoint.session.session import Session

GRACE_SECONDS = 2.0
"""How long a program may take to end after being asked to."""
LONGEST_END_SECONDS = 8.0
_GOODBYE_SECONDS = 1.0
_LAST_WORDS = 1500

_log = logging.getLogger(__name__)


class Run:
    def __init__(self, session: "Session", target: Target) -> None:
        self.session = session
        self.settings = session.settings
        self.target = target
        self.adapter = catalog.create(target, self)
        self.began = time.time()
        self.edited: set[str] = set()
        """The source files that the caller knows to have changed since `began`."""
        self.links: list[Link] = []
        self.main: Link | None = None
        """The link that stands for the program itself."""
        self.program: Process | None = None
        self.activity = f"starting {self.adapter.name}"
        self.started = False
        self.ended = False
        self.exit_code: int | None = None
        self.failure: HaltpointError | None = None
        self._child_numbers = itertools.count(1)
        self._processes: list[Process] = []
        self._clients: list[Client] = []
        self._tasks: set[asyncio.Future[None]] = set()
        self._readers: list[asyncio.Future[None]] = []
        self._cleanups: list[Callable[[], object]] = []
        self._last_words = ""
        self._links_changed = asyncio.Event()
        self._ending: asyncio.Task[None] | None = None

    # What an adapter may ask of its host

    async def start_adapter(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], *, speaks_dap: bool
    ) -> Process:
        def keep(text: str) -> None:
            self._last_words = (self._last_words + text)[-_LAST_WORDS:]

        process = await self._spawn(argv, cwd, env, "separate" if speaks_dap else "merged")
        self._read(process.stderr if speaks_dap else process.stdout, keep)
        return process

    async def start_program(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], output: Output = "merged"
    ) -> Process:
        process = await self._spawn(argv, cwd, env, output)
        self._read(process.stdout, self.session.output.write)
        if self.program is None:
            self.program = process
            if self.target.stdin is not None:
                process.stdin.write(self.target.stdin.encode("utf-8", "replace"))
                process.stdin.close()
        return process

    def client(self, channel: Channel) -> Client:
        client = Client(channel, timeout=self.settings.request_timeout_ms / 1000)
        client.on_request = self._answer
        self._clients = [*(each for each in self._clients if not each.closed), client]
        return client

    def adopt(self, connection: Connection) -> None:
        # After `exec`, the same process comes back as a new conversation.
        takes_over = connection.stands_in or not (self.links or self._program_is_over())
        link = self._link(connection, takes_over)
        self.background(self._start_child(link))

    def background(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)
        if self.ended:
            task.cancel()

    def defer(self, cleanup: Callable[[], object]) -> None:
        self._cleanups.append(cleanup)

    def progress(self, text: str) -> None:
        self.activity = text
        self.session.changed()

    def note(self, text: str) -> None:
        self.session.note(text)

    # Starting

    def start(self) -> None:
        self.background(self._live())

    async def _live(self) -> None:
        link = self._link(await self.adapter.connect(), is_main=True)
        self.progress(f"waiting for {self.adapter.name} to {link.connection.kind}")
        await link.start()
        if self.target.stdin is not None and self.program is None and not link.finished:
            raise NotSupported(f"{self.adapter.name} gives the program no input. Leave out stdin.")
        self.started = True
        self.session.changed()
        await self._outlive(link.connection)
        self.end()

    async def _outlive(self, root: Connection) -> None:
        """Returns when nothing is left to debug."""
        while True:
            while self.links:
                self._links_changed.clear()
                await self._links_changed.wait()
            if self.program is None:
                return
            self._links_changed.clear()
            if root.in_program and self.program.returncode is None:
                await first_of(self.program.wait(), self._links_changed.wait())
                continue
            # A child that was started a moment ago has yet to connect.
            await first_of(self.program.wait_tree(), self._links_changed.wait(), seconds=_GOODBYE_SECONDS)
            if not self.links:
                return

    def _program_is_over(self) -> bool:
        return self.program is None or self.program.returncode is not None

    def _link(self, connection: Connection, is_main: bool) -> Link:
        link = Link(self, connection, self.session.id + ("" if is_main else f".{next(self._child_numbers)}"))
        self.links.append(link)
        self._links_changed.set()
        if is_main:
            self.main = link
        return link

    async def _start_child(self, link: Link) -> None:
        try:
            await link.start()
        except HaltpointError as error:
            if not link.finished:
                self.note(f"Could not debug the child {link.id}: {error}")
                await link.connection.client.close()
        self.session.changed()

    async def _answer(self, command: str, arguments: Body) -> Body:
        if command == "runInTerminal":
            env = {**self.target.environment(), **(arguments.get("env") or {})}
            variables = {name: value for name, value in env.items() if value is not None}
            folder = Path(arguments.get("cwd") or self.target.cwd)
            return {
                "processId": (await self.start_program(arguments["args"], folder, variables, "terminal")).pid
            }
        if command == "startDebugging":
            self.adopt(await self.adapter.connect_child(arguments["request"], arguments["configuration"]))
            return {}
        raise NotSupported(f"haltpoint does not handle {command}.")

    async def _spawn(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], output: Output) -> Process:
        try:
            process = await spawn(argv, cwd=cwd, env=env, output=output)
        except OSError as error:
            raise AdapterFailed(
                f"Cannot start {error.filename or argv[0]}: {error.strerror or error}."
            ) from None
        self._processes.append(process)
        return process

    def _read(self, stream: asyncio.StreamReader, write: Callable[[str], None]) -> None:
        async def pump() -> None:
            decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
            while data := await stream.read(1 << 16):
                write(decoder.decode(data))
                await asyncio.sleep(0)  # Reading what is already buffered never yields.
            write(decoder.decode(b"", final=True))

        self._readers.append(asyncio.ensure_future(pump()))

    def prepare_farewell(self) -> None:
        """Tells the orphan guard how to leave an attached program unharmed, should the server die."""
        for link in self.links:
            client, process = link.connection.client, link.connection.process
            if self.target.attaching and process and not client.closed:
                messages = [client.encoded(*request) for request in link.connection.farewell()]
                process.set_farewell(messages, *client.channel.descriptors())

    # Ending

    def exited(self, link: Link, code: object) -> None:
        if link is self.main and isinstance(code, int):
            self.exit_code = code

    def link_finished(self, link: Link, problem: str | None) -> None:
        is_root = link is self.main or link.id == self.session.id
        self.links.remove(link)
        self._links_changed.set()
        if problem and is_root and self.started and self.exit_code is None:
            self.end(failure=AdapterFailed(f"{self.adapter.name} died. {problem}"))
        elif not link.connection.in_program and not self._ending:
            self.background(_disconnect(link, terminate=None))
        self.session.changed()

    def _task_done(self, task: "asyncio.Future[None]") -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, HaltpointError):
            _log.error("A session's task failed", exc_info=error)
            error = AdapterFailed(f"Cannot follow {self.adapter.name}: {type(error).__name__}: {error}")
        if isinstance(error, HaltpointError):
            self.end(failure=error)

    def end(
        self, *, terminate: bool | None = None, graceful: bool = False, failure: HaltpointError | None = None
    ) -> Awaitable[None]:
        """Ends the run; by default a launched program ends too. Cancelling the result changes nothing."""
        if self._ending is None:
            kill = not self.target.attaching if terminate is None else terminate
            self._ending = asyncio.create_task(self._end(kill, graceful, failure))
        return asyncio.shield(self._ending)

    async def _end(self, kill: bool, graceful: bool, failure: HaltpointError | None) -> None:
        try:
            if graceful:
                await self._ask_to_terminate()
            for task in list(self._tasks):
                task.cancel()
            if self.exit_code is None and self.program:
                self.exit_code = self.program.returncode
            links = [
                link for link in self.links if not (kill and link.connection.in_program and self.program)
            ]
            await asyncio.gather(*(_disconnect(link, kill) for link in reversed(links)))
        finally:
            await self._release(keep=not kill and not self.target.attaching)
            self.failure = failure and self._explain(failure)
            self.ended = True
            self.session.run_ended(self)

    async def _ask_to_terminate(self) -> None:
        asked = [link for link in self.links if link.capabilities.get("supportsTerminateRequest")]
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GRACE_SECONDS):
                await asyncio.gather(*(link.request("terminate") for link in asked), return_exceptions=True)
                while asked and self.links:
                    self._links_changed.clear()
                    await self._links_changed.wait()
                if asked and self.program:
                    await self.program.wait()

    async def _release(self, keep: bool) -> None:
        # A stopped program must be gone before its debugger is, or it would run on for a moment.
        if self.program and not keep:
            await self.program.end()
        await asyncio.gather(*(client.close() for client in self._clients))
        await asyncio.gather(*(each.release() if keep else each.end() for each in self._processes))
        for task in list(self._tasks):
            task.cancel()
        if waiting := [*self._readers, *self._tasks]:
            for task in (await asyncio.wait(waiting, timeout=_GOODBYE_SECONDS))[1]:
                task.cancel()
        for cleanup in reversed(self._cleanups):
            with contextlib.suppress(OSError):
                cleanup()
        self._cleanups.clear()

    def _explain(self, failure: HaltpointError) -> HaltpointError:
        """The failure, with what the adapter and the program last printed."""
        if not isinstance(failure, AdapterFailed):
            return failure
        parts = [str(failure)]
        adapter = next((each for each in self._processes if each is not self.program), None)
        if adapter and adapter.returncode not in (None, 0, -9):
            parts[0] += f" ({self.adapter.name}: {describe_exit(adapter.returncode or 0)})"
        output, printed = self.session.output, ""
        if not self.started:
            printed, output.shown = output.tail(3000, output.shown)[1], output.end
        parts += [text.strip() for text in (printed, self._last_words) if text.strip() not in parts[0]]
        return AdapterFailed("\n".join(parts))


async def _disconnect(link: Link, terminate: bool | None) -> None:
    connection = link.connection
    with contextlib.suppress(HaltpointError, TimeoutError):
        async with asyncio.timeout(_GOODBYE_SECONDS if terminate is not False else 2 * GRACE_SECONDS):
            if terminate is False:
                for command, arguments in connection.farewell():
                    with contextlib.suppress(Refused):
                        await connection.request(command, arguments)
            else:
                await link.request("disconnect", terminateDebuggee=terminate)
    await connection.client.close()
