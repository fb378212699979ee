"""Ruby, through rdbg: the debug gem, 1.4 to 1.11.

rdbg lives in the program. `inside/ruby` amends it there: it is loaded at launch, and sent as an
expression to an rdbg that someone else has started.
"""

import base64
import contextlib
import os
import re
import socket
from pathlib import Path
from typing import ClassVar

import psutil

from haltpoint.adapters import finding, rdbg_leaving
from haltpoint.adapters.base import LISTEN_SECONDS, Adapter, declared_command, with_port
from haltpoint.adapters.connection import Connection
from haltpoint.core.errors import AdapterFailed, AdapterMissing, BadRequest, NotSupported
from haltpoint.core.target import Attach, Launch
from haltpoint.dap import transports
from haltpoint.dap.client import Client
from haltpoint.dap.types import Body
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.process.spawn import Process
from haltpoint.process.system import WINDOWS, describe_exit, find_program

_RUBY = Path(INSIDE, "ruby")
_FOLDERS = (
    "~/.rvm/rubies/*/bin",
    "~/.rubies/*/bin",
    "/opt/homebrew/opt/ruby/bin",
    "/usr/local/opt/ruby/bin",
    "C:/Ruby*/bin",
)
_CLASS_NAMES = re.compile(r"[\w:]+(?:\s*,\s*[\w:]+)*")
_LONGEST_SOCKET_PATH = 100
_START_SECONDS = 6 * LISTEN_SECONDS  # A large bundle loads before rdbg does.


class _Amended(Connection):
    """rdbg with `inside/ruby` loaded."""

    in_program = True
    capability_overrides: ClassVar[Body] = {
        "supportsStepBack": False,  # It needs a recording that DAP cannot start.
        "supportsSetVariable": True,
        "supportsSetExpression": True,
        "supportsExceptionInfoRequest": True,
        "supportsCancelRequest": True,
        "pagesVariables": True,
        "exceptionBreakpointFilters": [{"filter": "raised"}, {"filter": "uncaught"}],
    }

    async def do_setExceptionBreakpoints(self, arguments: Body) -> Body:
        classes: dict[str, list[str]] = {name: [] for name in arguments["filters"]}
        for option in arguments.get("filterOptions") or ():
            names = option["condition"].strip()
            if not _CLASS_NAMES.fullmatch(names):
                raise BadRequest("In Ruby, a filter's condition names classes, as in 'KeyError, IOError'.")
            classes.setdefault(option["filterId"], re.split(r"\s*,\s*", names))
        return await self.client.request("setExceptionBreakpoints", {"filters": [], "classes": classes})

    async def step(self, command: str, arguments: Body, into_libraries: bool) -> None:
        await self.request(command, {**arguments, "intoLibraries": into_libraries})

    def is_opaque(self, value: str) -> bool:
        return "…" in value or not re.search(r"[\[{=]", value)


class _Stock(_Amended):
    """rdbg as it is released, until `initialize` has amended it."""

    _is_amended = False

    async def do_initialize(self, arguments: Body) -> Body:
        request = self.client.request
        spare = self.client.channel.writer.get_extra_info("socket").dup()
        self.host.defer(lambda: rdbg_leaving.close_when_answered(spare, self.client))
        capabilities = await request("initialize", arguments)
        main = {"threadId": (await request("threads"))["threads"][0]["id"]}
        await request("pause", main)
        # rdbg holds this request until the program has stopped.
        frames = (await request("stackTrace", main))["stackFrames"]
        frame = next((each for each in frames if not each["name"].startswith("[C]")), frames[0])
        loading = {"expression": _loader(), "frameId": frame["id"], "context": "repl"}
        result = (await request("evaluate", loading)).get("result")
        if result != '"started"':
            await request("continue", main)
            raise AdapterFailed(f"Cannot work with this rdbg: {str(result)[:300]}. Run `gem update debug`.")
        await request("threads")  # rdbg was already waiting for this one in its own way.
        self._is_amended = True
        spare.close()
        return capabilities

    def on_event(self, event: str, body: Body) -> None:
        if self._is_amended or event == "initialized":
            self.emit(event, body)


def _loader() -> str:
    """An expression that loads `inside/ruby`, which may not be on the program's machine."""
    steps = []
    for name in ("values.rb", "stops.rb", "unseen.rb", "control.rb"):
        packed = base64.b64encode((_RUBY / name).read_bytes()).decode("ascii")
        source = f"'{packed}'.unpack1('m').force_encoding('UTF-8')"
        steps.append(f"::Kernel.eval({source}, ::TOPLEVEL_BINDING.dup, '<haltpoint>/{name}')")
    return f"({'; '.join(steps)}) unless defined?(::Haltpoint); ::Haltpoint.start"


class Rdbg(Adapter):
    name = "rdbg"
    how_to_get = "Install Ruby 3.1 or newer, which comes with it, or run `gem install debug`."
    command_pattern = r"\brdbg[\d.]*(\s|$)"
    exception_filters: ClassVar = {"all": ["raised", "uncaught"], "uncaught": ["uncaught"]}
    transport = "tcp"

    @classmethod
    def find(cls) -> list[str] | None:
        return next(([str(path)] for path in finding.on_path("rdbg", also=_FOLDERS)), None)

    async def connect(self) -> Connection:
        target = self.target
        basics = {"program": self.there(target.program), "stopOnEntry": target.stop_on_entry, "localfs": True}
        arguments = self.with_overrides(basics)
        if isinstance(target, Attach) and target.address:
            client = await self.dial(*target.address)
        elif isinstance(target, Attach):
            client = await self._reach(_address_of(target.process_id or 0))
        elif not isinstance(target, Launch):
            raise NotSupported("rdbg cannot open a dump. Leave out adapter.")
        elif self.own.command or self.own.connect_port:
            client = await self._start_declared(target)
        else:
            return _Amended(self.host, await self._launch(target), self.request, arguments)
        return _Stock(self.host, client, self.request, arguments)

    def _program_words(self, target: Launch) -> list[str]:
        """What follows `ruby` on the command line."""
        if target.program is None:
            raise BadRequest("Pass a Ruby file as program, or a test such as test/cart_test.rb::test_total.")
        return [*target.runtime_args, str(self.there(target.program)), *target.args]

    async def _launch(self, target: Launch) -> Client:
        words = self._program_words(target)
        ruby = target.runtime or ruby_for(Path((await self.command())[0]), target.env.get("PATH"))
        path = str(self.host.scratch() / "rdbg")
        by_port = WINDOWS or len(os.fsencode(path)) > _LONGEST_SOCKET_PATH
        address = transports.free_port() if by_port else path
        env = {**target.environment(self.own.env), "HALTPOINT_RDBG": str(address)}
        if gemfile := _gemfile(target, env, self.with_overrides({}).get("useBundler")):
            env["HALTPOINT_GEMFILE"] = str(gemfile)
        program = await self.host.start_program([ruby, "-r", str(_RUBY / "boot.rb"), *words], target.cwd, env)
        hint = ' To run without its Gemfile, pass adapter_args={"useBundler": false}.' if gemfile else ""
        return await self._reach(address, program, hint)

    async def _start_declared(self, target: Launch) -> Client:
        """Runs the settings' rdbg command, which may say for itself what to run and where to listen."""
        command, own = declared_command(self.name, self.own), self.own
        if not command:
            return await self.dial(own.connect_host, own.connect_port or 0)
        port = own.connect_port or transports.free_port()
        argv = with_port(command, port)
        if not any(word.startswith(("--open", "-O")) for word in argv):
            argv.append("--open")
        if not any(word.startswith("--port") for word in argv):
            argv += ["--host", transports.LOOPBACK, "--port", str(port)]
        if "--" not in argv:
            is_here = Path(argv[0]).name.startswith("rdbg") and not self.is_remote
            runs_ruby = is_here and not {"-c", "--command"} & set(argv)
            argv += ["--", *["-r", str(_RUBY / "opening.rb")] * runs_ruby, *self._program_words(target)]
        env = target.environment({"RUBY_DEBUG_LOG_LEVEL": "ERROR", **own.env})
        folder = Path(own.cwd).expanduser() if own.cwd else target.cwd
        return await self.dial(own.connect_host, port, await self.host.start_program(argv, folder, env))

    async def _reach(self, address: str | int, program: Process | None = None, hint: str = "") -> Client:
        def alive() -> bool:
            return program is None or program.returncode is None

        patience = _START_SECONDS if program else 0
        try:
            if isinstance(address, int):
                channel = await transports.connect(
                    transports.LOOPBACK, address, patience=patience, alive=alive
                )
            else:
                channel = await transports.connect_unix(address, patience=patience, alive=alive)
        except OSError as error:
            if program and program.returncode is not None:
                ending = describe_exit(program.returncode)
                raise AdapterFailed(f"Ruby ended before the debugger started: {ending}.{hint}") from None
            raise AdapterFailed(f"Cannot reach rdbg at {address}: {error.strerror or error}.") from None
        return self.client(channel)


def ruby_for(rdbg: Path, path: str | None) -> str:
    """The ruby on the caller's own PATH, else the one that owns this rdbg.

    On macOS, the first on our PATH may be the system's, which has none.
    """
    beside = str(rdbg.with_name(rdbg.name.lower().removesuffix(".bat").replace("rdbg", "ruby")))
    own = [os.path.join(folder, "ruby") for folder in (path or "").split(os.pathsep) if folder]
    found = find_program(*own, beside, "ruby")
    if found is None:
        raise AdapterMissing(f"There is no ruby for {rdbg}. Pass one as runtime.")
    return str(found)


def _gemfile(target: Launch, env: dict[str, str], wanted: object) -> Path | None:
    """The bundle that boot.rb is to load. Unless asked, only a locked one: Bundler would write the lock."""
    if wanted is False:
        return None
    if env.get("BUNDLE_GEMFILE"):
        return target.cwd / env["BUNDLE_GEMFILE"]
    for folder in (*(target.program.parents if target.program else ()), target.cwd, *target.cwd.parents):
        for gemfile, lock in (("Gemfile", "Gemfile.lock"), ("gems.rb", "gems.locked")):
            if os.path.isfile(folder / gemfile):
                return folder / gemfile if wanted or os.path.isfile(folder / lock) else None
    return None


def _address_of(pid: int) -> str | int:
    """The socket or port on which a process's rdbg listens."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        env = process.environ()
        if path := env.get("RUBY_DEBUG_SOCK_PATH"):
            return os.path.join(process.cwd(), path)
        if (port := env.get("RUBY_DEBUG_PORT", "")).isdecimal() and int(port):
            return int(port)
        for each in process.net_connections("unix") if hasattr(socket, "AF_UNIX") else ():
            if re.match(r"rdbg|ruby-debug", os.path.basename(str(each.laddr))):
                return str(each.laddr)
    raise NotSupported(
        f"Process {pid} has no rdbg listening, and Ruby cannot be given one later. "
        "Start it with `rdbg --open --nonstop PROGRAM`, or have it `require 'debug/open_nonstop'`."
    )
