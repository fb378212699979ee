"""One debugger: finding it, starting it, and its quirks. The defaults follow the DAP specification."""

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from haltpoint.adapters import install
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed, AdapterMissing, BadRequest, NotSupported
from haltpoint.core.paths import PathMap
from haltpoint.core.settings import AdapterSettings, Settings
from haltpoint.core.target import Attach, Launch, Target, environment
from haltpoint.dap import transports
from haltpoint.dap.client import Client
from haltpoint.dap.types import Body
from haltpoint.process.console import Console
from haltpoint.process.hooks import Hook
from haltpoint.process.spawn import Output, Process
from haltpoint.process.system import find_program, split_arguments

LISTEN_SECONDS = 20.0
_PORT = re.compile(r"\$?\{port\}")


class Adapter:
    """A debugger, for one target that its language has made ready to run.

    A subclass defines `find`, `launch_arguments` and `attach_arguments`, and puts the quirks of the
    conversation in its `connection_type`. This class itself serves an adapter that the settings declare.
    """

    name = ""
    stands_in_for = ""
    """For one that no language lists: the adapter whose languages it serves."""
    recorder = ""
    """The adapter that records its programs, if any does."""
    how_to_get = ""
    """A sentence for someone who lacks it."""
    command_pattern = ""
    """Recognises this debugger in a command line that the settings declare under another name."""
    version_flag = "--version"
    transport = "stdio"
    connection_type: type[Connection] = Connection
    exception_filters: ClassVar[Mapping[str, Sequence[str]]] = {}
    """The adapter's filters behind `all` and `uncaught`; guessed from their names if left out."""
    breaks_on_source_of_functions = False
    """It has no function breakpoints, so one is set on the function's first line in the project."""
    needs_source = True
    """A breakpoint's file must exist on this machine."""
    finds_main = False
    """Its own stop on entry is at the start of `main`."""
    helper_script: str | None = None
    """Is in the command line of a process that the debugger starts under the program."""
    stepping_notes: tuple[str, ...] = ()
    """How the notes begin that only concern someone who steps by hand."""
    program_output: Output = "terminal"
    """How to take the output of a program that the adapter asks us to start."""

    def __init__(self, name: str, target: Target, language: str, host: Host) -> None:
        self.name = name
        self.target = target
        self.language = language
        self.host = host
        self.own = host.settings.adapters.get(name) or AdapterSettings()
        if pipe := target.pipe:
            command, *args = pipe.command
            self.own = AdapterSettings(command=command, args=args, env=dict(pipe.env), cwd=str(pipe.cwd))
        self.on_child: Callable[[Connection], None] = lambda connection: None
        """Takes on a further process of the program's."""
        self.loaded = asyncio.Event()
        """Set once a page has loaded, and its script has run."""
        self._address: tuple[str, int] | None = None

    # What a subclass defines

    @classmethod
    def find(cls) -> list[str] | None:
        """The command that starts the debugger, if it is installed."""
        return None

    @classmethod
    def is_installed(cls, settings: Settings) -> bool:
        return bool(cls.find())

    async def launch_arguments(self, target: Launch) -> Body:
        return {
            "program": self.there(target.program),
            "module": target.module,
            "args": list(target.args),
            "cwd": self.there(target.cwd),
            "env": dict(target.env),
            "runtimeExecutable": target.runtime,
            "stopOnEntry": target.stop_on_entry,
        }

    async def attach_arguments(self, target: Attach) -> Body:
        host, port = target.address or (None, None)
        return {
            "pid": target.process_id,
            "processId": target.process_id,
            "host": host,
            "port": port,
            "program": self.there(target.program),
            "cwd": self.there(target.cwd),
            "stopOnEntry": target.stop_on_entry,
        }

    def adapter_environment(self) -> Mapping[str, str]:
        return {}

    def port_arguments(self, port: int) -> list[str]:
        """What tells a TCP adapter where to listen."""
        return [str(port), transports.LOOPBACK]

    def clean_output(self, text: str) -> str:
        """The output of a program that the adapter had us start, less what the debugger added."""
        return text

    async def note_crashes(self) -> None:
        """Once the program has ended, tells where it crashed, if the debugger died with it."""

    async def follow(self) -> list[Hook]:
        """What has each process of its language under a command connect, and be given to `on_child`."""
        raise NotSupported(f"{self.name} cannot follow a command. Pass program, or leave out adapter.")

    def stop_recording(self) -> bool:
        """Stops recording early. Returns False if nothing is being recorded."""
        return False

    # Connecting

    @property
    def request(self) -> str:
        """The DAP request that begins the conversation."""
        return "launch" if isinstance(self.target, Launch) else "attach"

    @property
    def is_remote(self) -> bool:
        return self.target.pipe is not None or self.own.is_remote

    async def connect(self) -> Connection:
        """Starts the debugger, and gives the conversation with it, which has yet to begin."""
        command, arguments = await self.command(), await self.arguments()
        return self.connection(*await self.start(command), self.request, self.with_overrides(arguments))

    async def connect_child(self, request: str, configuration: Body) -> Connection:
        """The conversation that a `startDebugging` request asks for."""
        if self._address:
            return self.connection(await self.dial(*self._address), None, request, configuration)
        return self.connection(*await self.start(await self.command()), request, configuration)

    def connection(
        self, client: Client, process: Process | None, request: str, arguments: Body
    ) -> Connection:
        return self.connection_type(self.host, client, request, arguments, process)

    async def arguments(self) -> Body:
        if isinstance(self.target, Launch):
            return await self.launch_arguments(self.target)
        if isinstance(self.target, Attach):
            return await self.attach_arguments(self.target)
        raise NotSupported(f"{self.name} cannot open a dump. Leave out adapter.")

    def with_overrides(self, arguments: Body) -> Body:
        """The arguments, overlaid with the settings' and then the caller's. Commands and flags add up."""
        declared = self.own.launch_args if isinstance(self.target, Launch) else {}
        merged = dict(arguments)
        for key, value in (*declared.items(), *self.target.adapter_args.items()):
            are_lists = isinstance(merged.get(key), list) and isinstance(value, list)
            adds = are_lists and key.endswith(("Commands", "runtimeArgs"))
            merged[key] = [*merged[key], *value] if adds else value
        return merged

    def there(self, path: Path | None) -> str | None:
        """A path as the adapter knows it."""
        return PathMap(self.target.path_map).there(str(path)) if path else None

    async def open_console(self) -> Console | None:
        return None if self.is_remote else await self.host.open_console()

    async def command(self) -> list[str]:
        """The declared command, else the installed one. It is empty for an adapter that already listens."""
        if self.own.command or self.own.connect_port or type(self) is Adapter:
            return declared_command(self.name, self.own)
        found = self.find()
        if found is None and self.host.settings.auto_install_adapters and self.name in install.INSTALLABLE:
            self.host.progress(f"installing {self.name}")
            self.host.note(await install.install(self.name))
            found = self.find()
        if found is None:
            raise AdapterMissing(f"{self.name} is not installed. {self.how_to_get}")
        return [*found, *self.own.args]

    async def start(self, argv: Sequence[str]) -> tuple[Client, Process | None]:
        """A client of the adapter that `argv` starts, or of a listening one if it is empty."""
        own = self.own
        if not argv:
            served = self.target.address if isinstance(self.target, Attach) else None
            address = (own.connect_host, own.connect_port) if own.connect_port else served
            if address is None:
                raise BadRequest(f"Set adapters.{self.name}.command or .connect_port in the settings.")
            return await self.dial(*address), None
        folder = Path(own.cwd).expanduser() if own.cwd else self.target.cwd
        env = {**environment(), **self.adapter_environment(), **own.env}
        if (own.transport or ("tcp" if own.connect_port else self.transport)) == "stdio":
            return await self.start_on_pipes(argv, folder, env)
        port = own.connect_port or transports.free_port()
        if any(map(_PORT.search, argv)):
            argv = with_port(argv, port)
        elif not own.connect_port or not own.command:
            argv = [*argv, *self.port_arguments(port)]
        process = await self.host.start_adapter(argv, folder, env, speaks_dap=False)
        return await self.dial(own.connect_host, port, process), process

    async def start_on_pipes(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]
    ) -> tuple[Client, Process]:
        process = await self.host.start_adapter(argv, cwd, env, speaks_dap=True)
        return self.client(transports.over_stdio(process)), process

    async def dial(self, host: str, port: int, process: Process | None = None) -> Client:
        """A client of a TCP adapter. With `process`, it is given time to begin listening."""
        patience = min(LISTEN_SECONDS, self.host.settings.request_timeout_ms / 1000) if process else 0
        try:
            channel = await transports.connect(
                host, port, patience=patience, alive=lambda: not process or process.returncode is None
            )
        except (OSError, UnicodeError) as error:
            await asyncio.sleep(0)  # What it printed last is being read.
            step = "It never listened there." if process else "Check that a debug server listens there."
            if process and self.is_remote:
                step = f"It listens over there: forward a port, and set adapters.{self.name}.connect_port."
            reason = getattr(error, "strerror", None) or error
            raise AdapterFailed(f"Cannot reach {self.name} at {host}:{port}: {reason}. {step}") from None
        self._address = (host, port)
        return self.client(channel)

    def client(self, channel: transports.Channel) -> Client:
        client = self.host.client(channel)
        client.on_request = self._answer
        return client

    async def start_program(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> int:
        """The id of the process that the adapter has asked us to start."""
        return (
            await self.host.start_program(argv, cwd, env, self.program_output, clean=self.clean_output)
        ).pid

    async def _answer(self, command: str, arguments: Body) -> Body:
        """Carries out a request that the adapter makes of us."""
        if command == "runInTerminal":
            env = environment({**self.target.env, **(arguments.get("env") or {})})
            folder = Path(arguments.get("cwd") or self.target.cwd)
            return {"processId": await self.start_program(arguments["args"], folder, env)}
        if command == "startDebugging":
            self.on_child(await self.connect_child(arguments["request"], arguments["configuration"]))
            return {}
        raise NotSupported(f"haltpoint does not handle {command}.")


def with_port(argv: Sequence[str], port: int) -> list[str]:
    """A declared command, with `{port}` filled in."""
    return [_PORT.sub(str(port), word) for word in argv]


def declared_command(name: str, own: AdapterSettings) -> list[str]:
    """An adapter's command line as the settings give it; empty if they give none."""
    if own.command is None:
        return []
    words = [str(Path(own.command).expanduser())]
    if not find_program(words[0]) and not Path(words[0]).exists():
        words = split_arguments(own.command) or words
    found = find_program(str(Path(own.cwd or ".", words[0]).expanduser()), words[0])
    if found is None:
        raise AdapterMissing(
            f"The command of adapter {name}, {own.command}, is not an executable. "
            f"Install it, or correct adapters.{name}.command in the settings."
        )
    return [str(found), *words[1:], *own.args]
