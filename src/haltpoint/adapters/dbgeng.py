"""Microsoft's engine, through `bridges/cdb`: cdb for programs and their dumps, and kd for kernels."""

import re
import sys
from pathlib import Path
from typing import Any, ClassVar

from haltpoint.adapters import dbgeng_tools
from haltpoint.adapters.binaries import processor_of
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.native import Native, NativeConnection, assignment
from haltpoint.adapters.postmortem import OnDump
from haltpoint.core import errors
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.settings import Settings
from haltpoint.core.target import Target
from haltpoint.dap import transports
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.process.running import executable_of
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

    async def do_setExpression(self, arguments: Body) -> Body:
        await self.evaluate(assignment(arguments))
        body = await self.evaluate(arguments)
        return {**body, "value": body["result"]}

    async def do_stackTrace(self, arguments: Body) -> Body:
        body = await super().do_stackTrace(arguments)
        if guessed := next((each for each in body["stackFrames"] if each.get("isDoubtful")), None):
            self.emit("output", {"category": "important", "output": _GUESSED.format(name=guessed["name"])})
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
    languages = "Windows programs, kernels and dumps"
    how_to_get = dbgeng_tools.HOW_TO_GET
    exception_filters: ClassVar = {"all": ["first_chance"], "uncaught": []}

    @classmethod
    def is_installed(cls, settings: Settings) -> bool:
        return bool(settings.cdb_path or dbgeng_tools.find_tool("cdb", settings))

    def _tool(self, is_kernel: bool) -> list[str]:
        target = self.target
        if self.own.command:
            return self.declared_command()
        program = target.program or (executable_of(target.process_id) if target.process_id else None)
        processor = processor_of(program) if program and not (is_kernel or target.transport) else None
        what = "A kernel" if is_kernel else "A process server" if target.transport else "DbgEng"
        found = dbgeng_tools.require(self.host.settings, "kd" if is_kernel else "cdb", what, processor)
        return [str(found), *self.own.args]

    async def connect(self) -> Connection:
        target, settings = self.target, self.host.settings
        if target.connect:
            raise NotSupported("DbgEng cannot talk to a gdb stub. Use lldb or gdb.")
        is_kernel = target.stub == "kernel" or bool(target.postmortem and target.postmortem.is_kernel)
        tool = self._tool(is_kernel)
        built = target if target.transport else await self.built()
        # Without -cf, it would run the script ntsd.ini from the program's folder.
        argv = [*tool, "-lines", "-cf", str(self.host.scratch() / "none"), *await self._opening(built)]
        symbols = dbgeng_tools.symbol_path(built, settings)
        seconds = settings.request_timeout_ms / 1000
        postmortem = target.postmortem
        arguments = {
            "argv": argv,
            "environment": {
                "_NT_SYMBOL_PATH": symbols,
                **({"_NT_EXECUTABLE_IMAGE_PATH": symbols} if postmortem else {}),
            },
            "hidden": target.transport.secrets if target.transport else [],
            "commandSeconds": min(max(seconds - 6, seconds / 2), 24),
            "isKernel": is_kernel,
            "isDump": bool(postmortem),
            "faultingThread": postmortem.thread if postmortem and postmortem.exception else None,
            "attaches": target.attaching,
            "stopOnEntry": target.attaching and target.stop_on_entry,
        }
        bridge = [sys.executable, "-P", "-m", "haltpoint.bridges.cdb"]
        env = {**built.environment(), **self.own.env}
        process = await self.host.start_adapter(bridge, built.cwd, env, speaks_dap=True)
        client, kind = (
            self.host.client(transports.over_stdio(process)),
            "attach" if target.attaching else "launch",
        )
        if postmortem:
            connection = _DumpConnection(client, kind, self.finish(arguments), process)
            connection.postmortem = postmortem
            return self.fitted(connection)
        return self.fitted(_Connection(client, kind, self.finish(arguments), process))

    async def _opening(self, target: Target) -> list[str]:
        """The arguments that say what to debug."""
        if target.dump:
            return ["-z", _plain(target.dump)]
        if target.transport and target.stub == "kernel":
            return ["-bonc", "-k", target.transport.text]
        server = ["-premote", target.transport.text] if target.transport else []
        if target.attaching:
            chosen = ["-p", str(target.process_id)] if target.process_id else ["-pn", _plain(target.program)]
            return [*server, "-pd", *chosen]
        if target.transport or not WINDOWS:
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
