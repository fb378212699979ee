"""All that one run owns: processes, conversations, tasks and files. `release` ends them together."""

import asyncio
import codecs
import contextlib
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

from haltpoint.core.blind_spots import BlindSpot, BlindSpots
from haltpoint.core.errors import AdapterFailed, HaltpointError
from haltpoint.core.settings import Settings
from haltpoint.dap.client import Client
from haltpoint.dap.transports import Channel
from haltpoint.process import console
from haltpoint.process.console import Console
from haltpoint.process.hooks import Hook, with_hooks, with_start_log
from haltpoint.process.run import Finished, run
from haltpoint.process.scratch import Scratch, has_room, usual_place
from haltpoint.process.spawn import Output, Process, spawn
from haltpoint.process.system import describe_exit
from haltpoint.process.tree import ProcessTree
from haltpoint.session.output import Output as Printed

_DEBUGGER_OUTPUT_CHARS = 1500
_DRAIN_SECONDS = 1.0

_log = logging.getLogger(__name__)


class RunResources:
    """Implements `Host`. Its owner hears of notes, of progress, and of the failures of background tasks."""

    def __init__(
        self,
        settings: Settings,
        printed: Printed,
        *,
        note: Callable[[str], None],
        progress: Callable[[str], None],
        fail: Callable[[HaltpointError], object],
    ) -> None:
        self.settings = settings
        self.input: str | None = None
        """All that the program is to read, if the caller gives it at the start."""
        self.program: Process | None = None
        self.console: Console | None = None
        self.tree = ProcessTree()
        self.blind_spots = BlindSpots()
        self._printed = printed
        self._note, self._progress, self._fail = note, progress, fail
        self._processes: list[Process] = []
        self._programs: list[Process] = []
        self._adapters: list[Process] = []
        self._clients: list[Client] = []
        self._tasks: set[asyncio.Future[None]] = set()
        self._readers: list[asyncio.Future[None]] = []
        self._cleanups: list[Callable[[], object]] = []
        self._scratch: Path | None = None
        self._debugger_output = ""
        self._released = False

    def note(self, text: str) -> None:
        self._note(text)

    def unseen(self, spot: BlindSpot) -> None:
        self.blind_spots.add(spot)

    def progress(self, text: str) -> None:
        self._progress(text)

    @property
    def debugger(self) -> Process | None:
        """The first adapter that was started."""
        return next(iter(self._adapters), None)

    async def start_adapter(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], *, speaks_dap: bool
    ) -> Process:
        def keep(text: str) -> None:
            self._debugger_output = (self._debugger_output + text)[-_DEBUGGER_OUTPUT_CHARS:]

        process = await self._spawn(argv, cwd, env, "separate" if speaks_dap else "merged")
        self._adapters.append(process)
        self._read(process.stderr if speaks_dap else process.stdout, keep)
        return process

    async def start_program(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        output: Output = "merged",
        *,
        suspended: bool = False,
        clean: Callable[[str], str] = str,
    ) -> Process:
        process = await self._spawn(argv, cwd, env, output, suspended)
        self._programs.append(process)
        self._read(process.stdout, lambda text: self._printed.write(clean(text)))
        if self.program is None:
            self.program = process
            if self.input is not None:
                process.stdin.write(self.input.encode("utf-8", "replace"))
                process.stdin.close()
        return process

    async def hooked(self, env: Mapping[str, str], hooks: Sequence[Hook]) -> dict[str, str]:
        hooked, log = with_hooks(env, hooks), self.scratch() / "starts"
        logged = await with_start_log(hooked, log)
        self.tree.log = log if logged else None
        return logged or hooked

    async def start_task(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], on_output: Callable[[str], None]
    ) -> Process:
        process = await self._spawn(argv, cwd, env, "terminal")
        self._read(process.stdout, on_output)
        return process

    async def build(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Finished:
        def report(line: str) -> None:
            if line.strip() and not line.startswith("{"):
                self.progress(f"{doing}: {line.strip()[:150]}")

        doing = f"running {Path(argv[0]).name}"
        self.progress(doing)
        if not ((usual := env.get("TMPDIR") or usual_place()) and has_room(usual)):
            env = {**env, **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(self.scratch()))}
        try:
            return await run(argv, cwd=cwd, env=env, on_line=report)
        except OSError as error:
            raise _cannot_start(argv, error) from None

    async def open_console(self) -> Console | None:
        if console.AVAILABLE:
            if self.console:  # An earlier program of the same run has had it.
                return self.console
            self.console = Console(self.scratch())
            await self.console.open(self.input)
            self._read(self.console.stdout, self._printed.write)
        return self.console

    def printed_so_far(self, since: int | None = None) -> tuple[int, str]:
        printed = self._printed
        return printed.end, "" if since is None else printed.read_in_place(max(since, printed.start))

    def scratch(self) -> Path:
        if self._scratch is None:
            scratch = Scratch()
            self._scratch = scratch.path
            self.defer(scratch.remove)
        return self._scratch

    def client(self, channel: Channel) -> Client:
        client = Client(channel, timeout=self.settings.request_timeout_ms / 1000)
        self._clients = [*(each for each in self._clients if not each.closed), client]
        return client

    def background(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)
        if self._released:
            task.cancel()

    def defer(self, cleanup: Callable[[], object]) -> None:
        self._cleanups.append(cleanup)

    @property
    def stdin(self) -> asyncio.StreamWriter | None:
        holder = self.program or self.console
        return holder.stdin if holder else None

    def input_is_awaited(self, process_id: int | None, anywhere: bool) -> bool:
        """Whether the program is blocked reading its input: on any thread, or else on the main one."""
        if self.program:
            return self.program.reads_stdin(anywhere)
        return bool(self.console and process_id and self.console.is_awaited(process_id, anywhere))

    def cancel_tasks(self) -> None:
        for task in list(self._tasks):
            task.cancel()

    async def release(self, keep: bool) -> None:
        """With `keep`, the program outlives us, and so does a debugger that is its parent."""
        self._released = True
        # A stopped program must be gone before its debugger is, or it would run on for a moment.
        if self.program and not keep:
            await self.program.end()
        await asyncio.gather(*(client.close() for client in self._clients))
        kept = (self._programs or self._adapters) if keep else []
        await asyncio.gather(
            *(each.release() if each in kept else each.detach_and_end() for each in self._processes)
        )
        if self.console:
            self.console.close()
        self.cancel_tasks()
        if waiting := [*self._readers, *self._tasks]:
            for task in (await asyncio.wait(waiting, timeout=_DRAIN_SECONDS))[1]:
                task.cancel()
        while self._cleanups:
            with contextlib.suppress(OSError):
                self._cleanups.pop()()

    def explain(self, failure: HaltpointError, debugger: str, with_output: bool) -> HaltpointError:
        """The failure, with what the debugger and the program last printed."""
        if not isinstance(failure, AdapterFailed):
            return failure
        parts, printed = [str(failure)], ""
        if self.debugger and (code := self.debugger.returncode) and code != -9:
            parts[0] += f" ({debugger}: {describe_exit(code)})"
        if with_output:
            printed = self._printed.tail(3000, self._printed.shown)[1]
            self._printed.shown = self._printed.end
        parts += [text.strip() for text in (printed, self._debugger_output) if text.strip() not in parts[0]]
        return AdapterFailed("\n".join(parts))

    async def _spawn(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], output: Output, suspended: bool = False
    ) -> Process:
        try:
            process = await spawn(argv, cwd=cwd, env=env, output=output, suspended=suspended)
        except OSError as error:
            raise _cannot_start(argv, error) from None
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

    def _task_done(self, task: "asyncio.Future[None]") -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, HaltpointError):
            self._fail(error)
        elif error:
            _log.error("A session's task failed", exc_info=error)
            self._fail(AdapterFailed(f"Cannot follow the debugger: {type(error).__name__}: {error}"))


def _cannot_start(argv: Sequence[str], error: OSError) -> AdapterFailed:
    return AdapterFailed(f"Cannot start {error.filename or argv[0]}: {error.strerror or error}.")
