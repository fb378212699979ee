"""Microsoft's engine, through `bridges/cdb`: cdb for programs and their dumps, and kd for kernels."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from haltpoint.adapters import dbgeng_tools
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.native import Native, NativeConnection
from haltpoint.adapters.postmortem import OnDump
from haltpoint.core import errors
from haltpoint.core.binaries import processor_of
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.settings import Settings
from haltpoint.core.target import Attach, Dump, Launch, is_kernel, is_served, local_process
from haltpoint.core.transport import Transport
from haltpoint.dap.client import Client, Refused
from haltpoint.dap.types import Body
from haltpoint.process.running import executable_of
from haltpoint.process.spawn import Process
from haltpoint.process.system import WINDOWS

_FAILURES = {
    kind.code: kind for kind in (errors.Unanswered, errors.AdapterFailed, NotSupported, errors.OverLimit)
}
_GUESSED = "The stack is doubtful from {name} on: DbgEng lacks its unwind information. Pass symbol_paths."


class _Connection(NativeConnection):
    extras = frozenset({"environment_block", "handles", "analysis", "without_symbols"})
    _thread: int | None = None

    async def evaluate(self, arguments: Body) -> Body:
        return await self.client.request("evaluate", arguments)

    async def do_stackTrace(self, arguments: Body) -> Body:
        body = await super().do_stackTrace(arguments)
        if guessed := next((each for each in body["stackFrames"] if each.get("isDoubtful")), None):
            warning = _GUESSED.format(name=guessed["name"])
            self.stack_warning = self.stack_warning or warning
            self.emit("output", {"category": "important", "output": warning})
        return body

    async def run_command(self, text: str, frame_id: int | None = None) -> str:
        return str((await self.client.request("command", {"text": text, "thread": self._thread}))["output"])

    async def load_machine(self) -> None:
        """The bridge has it built in."""

    async def call(self, function: str, frame_id: int | None = None, /, **arguments: Any) -> Any:
        if function == "select_thread":  # Each call names it, since a look at another's stack selects that.
            self._thread = arguments["thread"]
            return None
        asked = {"operation": function, "arguments": arguments, "thread": self._thread}
        body = await self.client.request("machine", asked)
        if "error" in body:
            kind = _FAILURES.get(body["code"])
            raise kind(body["error"]) if kind else Refused(function, body["error"])
        return body["result"]

    def detach_requests(self) -> list[tuple[str, Body]]:
        return [("disconnect", {"terminateDebuggee": False})]


class _DumpConnection(OnDump, _Connection):
    async def load(self) -> int:
        await self.client.send(self.kind, self.arguments)
        known = [each["id"] for each in (await self.client.request("threads"))["threads"]]
        return int(self.postmortem.thread if self.postmortem.thread in known else known[0])


class DbgEng(Native):
    name = "dbgeng"
    stands_in_for = "gdb"  # Only on Windows does a language list it.
    how_to_get = dbgeng_tools.HOW_TO_GET
    exception_filters: ClassVar = {"all": ["first_chance"], "uncaught": []}
    connection_type = _Connection

    @classmethod
    def is_installed(cls, settings: Settings) -> bool:
        return bool(settings.cdb_path or dbgeng_tools.find_tool("cdb", settings))

    @property
    def _is_kernel(self) -> bool:
        dump = self.target.postmortem if isinstance(self.target, Dump) else None
        return is_kernel(self.target) or bool(dump and dump.kind == "kernel dump")

    @property
    def _server(self) -> Transport | None:
        return self.target.server if isinstance(self.target, Launch | Attach) else None

    async def command(self) -> list[str]:
        """cdb or kd, in the build for the program's processor."""
        if self.own.command:
            return await super().command()
        process_id = local_process(self.target)
        program = self.target.program or (executable_of(process_id) if process_id else None)
        processor = processor_of(program) if program and not (self._is_kernel or self._server) else None
        what = "A kernel" if self._is_kernel else "A process server" if self._server else "DbgEng"
        found = dbgeng_tools.require(self.host.settings, "kd" if self._is_kernel else "cdb", what, processor)
        return [str(found), *self.own.args]

    async def connect(self) -> Connection:
        target, settings = self.target, self.host.settings
        assert isinstance(target, Launch | Attach | Dump)
        if is_served(target):
            raise NotSupported("DbgEng cannot talk to a gdb stub. Use lldb or gdb.")
        # Without -cf, it would run the script ntsd.ini from the program's folder.
        tool = [*await self.command(), "-lines", "-cf", str(self.host.scratch() / "none")]
        symbols = dbgeng_tools.symbol_path(target, settings)
        seconds = settings.request_timeout_ms / 1000
        dump = target.postmortem if isinstance(target, Dump) else None
        arguments = {
            "argv": [*tool, *await self._opening(target)],
            "environment": {
                "_NT_SYMBOL_PATH": symbols,
                **({"_NT_EXECUTABLE_IMAGE_PATH": symbols} if dump else {}),
            },
            "hidden": self._server.secrets if self._server else [],
            "commandSeconds": min(max(seconds - 6, seconds / 2), 24),
            "isKernel": self._is_kernel,
            "isDump": bool(dump),
            "faultingThread": dump.thread if dump and dump.exception else None,
            "attaches": self.request == "attach",
            "stopOnEntry": self.request == "attach" and target.stop_on_entry,
        }
        bridge = [sys.executable, "-P", "-m", "haltpoint.bridges.cdb"]
        if dump:
            return await _DumpConnection.open(self, dump, bridge, arguments)
        return self.connection(*await self.start(bridge), self.request, self.with_overrides(arguments))

    async def start(self, argv: Sequence[str]) -> tuple[Client, Process | None]:
        return await self.start_on_pipes(argv, self.target.cwd, {**self.target.environment(), **self.own.env})

    async def _opening(self, target: Launch | Attach | Dump) -> list[str]:
        """The arguments that say what to debug."""
        if isinstance(target, Dump):
            return ["-z", _plain(target.file)]
        if target.server and is_kernel(target):
            return ["-bonc", "-k", target.server.text]
        server = ["-premote", target.server.text] if target.server else []
        if isinstance(target, Attach):
            chosen = ["-p", str(target.process_id)] if target.process_id else ["-pn", _plain(target.program)]
            return [*server, "-pd", *chosen]
        if target.server or not WINDOWS:
            # It must not inherit the pipe that carries our commands.
            return [*server, "-hd", "-noinh", _plain(target.program), *target.args]
        # Started by us, it has the session's input and output. cdb lets it go once it has attached.
        argv = [str(target.program), *target.args]
        program = await self.host.start_program(argv, target.cwd, target.environment(), suspended=True)
        return ["-pr", "-pb", "-p", str(program.pid)]


def _plain(path: Path | None) -> str:
    """The debugger splits its own command line, and knows no escapes."""
    if path is None or re.search(r'["\x00-\x1f]|^-', str(path)):
        raise BadRequest(
            "DbgEng cannot take a path with a quote, a line break or a leading hyphen. Rename it."
        )
    return str(path)
