"""What the session asks of a debugger. The defaults follow the DAP specification; subclasses hold quirks."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol

from haltpoint.adapters import install
from haltpoint.adapters.connection import Connection
from haltpoint.core.conditions import HitCondition
from haltpoint.core.errors import AdapterFailed, AdapterMissing, BadRequest, NotSupported
from haltpoint.core.paths import PathMap
from haltpoint.core.settings import AdapterSettings, Settings
from haltpoint.core.target import Target
from haltpoint.dap import transports
from haltpoint.dap.client import Client
from haltpoint.dap.transports import Channel
from haltpoint.dap.types import Body
from haltpoint.process.console import Console
from haltpoint.process.run import Finished
from haltpoint.process.spawn import Output, Process
from haltpoint.process.system import find_program, split_arguments

LISTEN_SECONDS = 20.0


class Trap(NamedTuple):
    """A function that the session stops at for the adapter, and the reason to give: entry or exception."""

    function: str
    reason: str
    place: tuple[Path, int] | None = None
    """A file and line to stop at instead."""


class Host(Protocol):
    """The owner of all that an adapter starts. It ends these things with the session."""

    settings: Settings

    async def start_adapter(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], *, speaks_dap: bool
    ) -> Process:
        """A debugger's process. What it prints, besides DAP, is kept for error messages."""

    async def start_program(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        output: Output = "merged",
        *,
        suspended: bool = False,
    ) -> Process:
        """The debugged program, with the session's input and output. The options are those of `spawn`."""

    async def start_task(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], on_output: Callable[[str], None]
    ) -> Process:
        """A process that runs beside the program."""

    async def build(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Finished:
        """Runs a command to its end. Its latest line is the session's progress."""

    async def open_console(self) -> Console | None:
        """The session's input and output as paths, for a debugger that starts the program itself."""

    def printed_so_far(self, since: int | None = None) -> tuple[int, str]:
        """The offset of the output's end, and what is kept of it past `since`, masked at the same length."""

    def scratch(self) -> Path:
        """A private folder that goes with the session."""

    def client(self, channel: Channel) -> Client: ...

    def adopt(self, connection: Connection) -> None:
        """Takes on a child session."""

    def background(self, work: Awaitable[None]) -> None: ...

    def defer(self, cleanup: Callable[[], object]) -> None: ...

    def progress(self, text: str) -> None:
        """Says what a slow start is doing."""

    def note(self, text: str) -> None:
        """Tells the caller something, once."""


class Adapter:
    """One debugger, for one run of one target."""

    name = ""
    languages = ""
    how_to_get = ""
    """A sentence for someone who lacks it."""
    command_pattern = ""
    """Recognises this debugger in a command line that the settings declare under another name."""
    version_flag = "--version"
    exception_filters: ClassVar[Mapping[str, Sequence[str]]] = {}
    """The adapter's filters behind `all` and `uncaught`; guessed from their names if left out."""
    needs_source = True
    """A breakpoint's file must exist on this machine."""
    inspects_running = False
    """Stacks and values can be read while a pause has yet to land."""
    transport = "stdio"
    program_output: Output = "terminal"
    """How to take the output of a program that the adapter asks us to start."""
    reads_input_anywhere = False
    """The program may wait for input on any thread."""

    def __init__(self, name: str, target: Target, own: AdapterSettings, host: Host) -> None:
        self.name = name
        self.target = target
        self.own = own
        self.host = host
        self._address: tuple[str, int] | None = None

    # Finding

    @classmethod
    def find(cls) -> list[str] | None:
        """The command that starts the debugger, if it is installed."""
        return None

    @classmethod
    def is_installed(cls, settings: Settings) -> bool:
        return bool(cls.find())

    async def command(self) -> list[str]:
        """The declared command, else the installed one. It is empty for an adapter that already listens."""
        if self.own.command or self.own.connect_port or type(self) is Adapter:
            return self.declared_command()
        found = self.find()
        if found is None and self.host.settings.auto_install_adapters and self.name in install.INSTALLABLE:
            self.host.progress(f"installing {self.name}")
            self.host.note(await install.install(self.name))
            found = self.find()
        if found is None:
            raise AdapterMissing(f"{self.name} is not installed. {self.how_to_get}")
        return [*found, *self.own.args]

    @property
    def is_remote(self) -> bool:
        return self.own.is_remote

    def there(self, path: Path | None) -> str | None:
        """A path as the adapter knows it."""
        return PathMap(self.target.path_map).there(str(path)) if path else None

    # Starting

    async def connect(self) -> Connection:
        kind = "attach" if self.target.attaching else "launch"
        command = await self.command()
        arguments = await self.attach_arguments() if self.target.attaching else await self.launch_arguments()
        client, process = await self.start(command)
        return self.conversation(client, kind, self.finish(arguments), process)

    def conversation(self, client: Client, kind: str, arguments: Body, process: Process | None) -> Connection:
        return Connection(client, kind, arguments, process)

    async def connect_child(self, kind: str, configuration: Body) -> Connection:
        """The conversation that a `startDebugging` request asks for."""
        if self._address:
            return self.conversation(await self.dial(*self._address), kind, configuration, None)
        client, process = await self.start(await self.command())
        return self.conversation(client, kind, configuration, process)

    async def launch_arguments(self) -> Body:
        target = self.target
        if target.test:
            raise NotSupported(f"{self.name} cannot run a test id. Pass the test runner as program.")
        return {
            "program": self.there(target.program),
            "module": target.module,
            "args": list(target.args),
            "cwd": self.there(target.cwd),
            "env": dict(target.env),
            "runtimeExecutable": target.runtime,
            "stopOnEntry": target.stop_on_entry,
        }

    async def attach_arguments(self) -> Body:
        target = self.target
        host, port = target.connect or (None, None)
        return {
            "pid": target.process_id,
            "processId": target.process_id,
            "host": host,
            "port": port,
            "program": self.there(target.program),
            "cwd": self.there(target.cwd),
            "stopOnEntry": target.stop_on_entry,
        }

    def finish(self, arguments: Body) -> Body:
        """The launch or attach arguments, overlaid with the settings' and then the caller's.

        Lists of commands and of runtime flags add up.
        """
        declared = {} if self.target.attaching else self.own.launch_args
        merged = dict(arguments)
        for key, value in (*declared.items(), *self.target.adapter_args.items()):
            ours = merged.get(key)
            adds = (
                key.endswith(("Commands", "runtimeArgs"))
                and isinstance(ours, list)
                and isinstance(value, list)
            )
            merged[key] = [*merged[key], *value] if adds else value
        return merged

    def declared_command(self) -> list[str]:
        """The adapter's command line as the settings give it; empty if they give none."""
        command = self.own.command
        if command is None:
            return []
        words = [str(Path(command).expanduser())]
        if not find_program(words[0]) and not Path(words[0]).exists():
            words = split_arguments(command) or words
        found = find_program(str(Path(self.own.cwd or ".", words[0]).expanduser()), words[0])
        if found is None:
            raise AdapterMissing(
                f"The command of adapter {self.name}, {command}, is not an executable. "
                f"Install it, or correct adapters.{self.name}.command in the settings."
            )
        return [str(found), *words[1:], *self.own.args]

    async def start(self, argv: Sequence[str], cwd: Path | None = None) -> tuple[Client, Process | None]:
        """A conversation with the adapter that `argv` starts, or with a listening one if it is empty."""
        own = self.own
        folder = Path(own.cwd).expanduser() if own.cwd else cwd or self.target.cwd
        env = {**Target(cwd=folder).environment(), **self.adapter_environment(), **own.env}
        if not argv:
            address = (own.connect_host, own.connect_port) if own.connect_port else self.target.connect
            if address is None:
                raise BadRequest(f"Set adapters.{self.name}.command or .connect_port in the settings.")
            return await self.dial(*address), None
        if (own.transport or ("tcp" if own.connect_port else self.transport)) == "stdio":
            process = await self.host.start_adapter(argv, folder, env, speaks_dap=True)
            return self.host.client(transports.over_stdio(process)), process
        port = own.connect_port or transports.free_port()
        if any(re.search(r"\$?\{port\}", word) for word in argv):
            argv = [re.sub(r"\$?\{port\}", str(port), word) for word in argv]
        elif not own.connect_port or not own.command:
            argv = [*argv, *self.port_arguments(port)]
        process = await self.host.start_adapter(argv, folder, env, speaks_dap=False)
        return await self.dial(own.connect_host, port, process), process

    def cut_short(self) -> bool:
        """Asks a start that runs the whole program, as recording does, to make do. False if there is none."""
        return False

    def adapter_environment(self) -> Mapping[str, str]:
        return {}

    def port_arguments(self, port: int) -> list[str]:
        """What tells a TCP adapter where to listen."""
        return [str(port), transports.LOOPBACK]

    async def dial(self, host: str, port: int, process: Process | None = None) -> Client:
        patience = min(LISTEN_SECONDS, self.host.settings.request_timeout_ms / 1000) if process else 0
        try:
            channel = await transports.connect(
                host, port, patience=patience, alive=lambda: not process or process.returncode is None
            )
        except (OSError, UnicodeError) as error:
            await asyncio.sleep(0)  # Its last words are being read.
            step = "It never listened there." if process else "Check that a debug server listens there."
            if process and self.is_remote:
                step = f"It listens over there: forward a port, and set adapters.{self.name}.connect_port."
            reason = getattr(error, "strerror", None) or error
            raise AdapterFailed(f"Cannot reach {self.name} at {host}:{port}: {reason}. {step}") from None
        self._address = (host, port)
        return self.host.client(channel)

    # Breakpoints

    def traps(self) -> Sequence[Trap]:
        """Asked once the adapter is connected."""
        return ()

    def is_trap_stop(self, trap: Trap, frames: Sequence[Body]) -> bool:
        """Whether a stop with that stack is the one that the trap is for."""
        return True

    def explain_trap(self, output: str) -> tuple[str, str]:
        """The type and message of a trapped exception, given the program's latest output."""
        return "exception", ""

    def explain_exception(self, exception: Body, output: str) -> Body:
        """The answer to `exceptionInfo`, with what the program's latest output adds to it."""
        return exception

    def clean_output(self, text: str) -> str:
        """The program's output, less what its debugger added."""
        return text

    async def source_folders(self) -> Sequence[Path]:
        """Further folders that a breakpoint's file may be relative to."""
        return ()

    def place(self, file: Path, line: int) -> int:
        """The line that a breakpoint should go on, where the adapter would choose badly."""
        return line

    def check_expression(self, expression: str) -> None:
        """Raises BadRequest for a condition that can never be evaluated."""

    def hit_condition(self, condition: HitCondition) -> str | None:
        """The adapter's spelling of a hit condition; None if the session must count for it."""
        return str(condition)

    def as_condition(self, expression: str) -> str:
        """An expression whose value `is_true` can judge."""
        return expression

    def is_true(self, value: str) -> bool:
        return value.strip().lower() not in ("false", "0", "none", "null", "nil", "undefined", "0x0", "")

    # Frames

    def is_library(self, frame: Body) -> bool:
        """Whether a DAP stack frame runs code that is not the user's."""
        source = frame.get("source") or {}
        hints = (frame.get("presentationHint"), source.get("presentationHint"))
        return not source or "subtle" in hints or "deemphasize" in hints

    def is_machinery(self, frame: Body) -> bool:
        """Whether a frame only carries out a crash or a wait, so that its caller is the place to show."""
        return False

    def is_noise(self, frames: Sequence[Body]) -> bool:
        """Whether an exception with that stack is the runtime's own affair, when all exceptions stop."""
        return False

    def address_expressions(self, expression: str) -> Sequence[str]:
        """Expressions to try in turn for the memory behind one: where it points, or else where it lies."""
        return expression, f"&({expression})"

    def is_local(self, scope: Body) -> bool:
        """Whether a DAP scope holds a frame's arguments or locals."""
        name = str(scope.get("name")).lower()
        return scope.get("presentationHint") in ("arguments", "locals") or name.startswith(
            ("local", "argument")
        )

    def is_assigned(self, name: str, frame: Body) -> bool:
        """False for a local that the debugger lists although its declaration has yet to run."""
        return True

    def is_opaque(self, value: str) -> bool:
        """Whether the text of a value with members leaves some of them out."""
        return "…" in value or "..." in value or not re.search(r"[{\[(].*[}\])]|^['\"]", value, re.DOTALL)

    def short_path(self, path: str) -> str:
        """A file outside the working folder, in a form that `source_folders` can find again."""
        return path
