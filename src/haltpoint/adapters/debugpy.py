"""Python, through debugpy 1.8.

To launch, or to attach by process id, we host its engine pydevd in the program (see `inside/debugger`) and
every process connects straight to us. Attaching to `host:port` talks to a stock debugpy.
"""

import asyncio
import contextlib
import os
import re
import secrets
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import psutil

from haltpoint.adapters import python_boot, python_source
from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.python_env import find_python, python_environment
from haltpoint.core.errors import AdapterFailed, BadRequest, HaltpointError
from haltpoint.core.waiting import first_of
from haltpoint.dap import transports
from haltpoint.dap.client import Client
from haltpoint.dap.types import Body
from haltpoint.process.run import run
from haltpoint.process.system import describe_exit, find_program

_OPTIONS = {
    "justMyCode": False,  # or breakpoints and exceptions in packages are ignored
    "breakOnSystemExit": [],
    "variablePresentation": {"special": "hide", "function": "hide", "class": "hide", "protected": "inline"},
    "terminateChildProcesses": False,
}
_BREAK_MODES = {"raised": "always", "uncaught": "unhandled", "userUnhandled": "userUnhandled"}
_CLASS_NAMES = re.compile(r"[\w.]+(?:\s*,\s*[\w.]+)*")


class _Stock(Connection):
    """debugpy as it is released."""

    stops_on_attach = False
    amended: ClassVar[Body] = {"supportsExceptionFilterOptions": True, "supportTerminateDebuggee": True}

    async def do_configurationDone(self, arguments: Body) -> Body:
        # Otherwise a NameError in a condition is silent.
        quiet: Body = {"skipSuspendOnBreakpointException": [], "skipPrintBreakpointException": []}
        await self.client.request("setDebuggerProperty", quiet)
        return await self.client.request("configurationDone")

    async def do_setExceptionBreakpoints(self, arguments: Body) -> Body:
        """A filter's condition names exception classes, which debugpy takes as `exceptionOptions`."""
        chosen = {name: ["BaseException"] for name in arguments["filters"]}
        for option in arguments.get("filterOptions") or ():
            classes = (option.get("condition") or "BaseException").strip()
            if not _CLASS_NAMES.fullmatch(classes):
                raise BadRequest(
                    "In Python, a filter's condition names classes, as in 'KeyError, ValueError'."
                )
            chosen[option["filterId"]] = re.split(r"\s*,\s*", classes)
        options = [
            {"breakMode": _BREAK_MODES[name], "path": [{"names": ["Python Exceptions"]}, {"names": classes}]}
            for name, classes in chosen.items()
        ]
        is_plain = not arguments.get("filterOptions")
        sent = {"filters": list(chosen), "exceptionOptions": None if is_plain else options}
        return await self.client.request("setExceptionBreakpoints", sent)

    async def do_stackTrace(self, arguments: Body) -> Body:
        body = await self.client.request("stackTrace", arguments)
        # The frames of an exception's causes are appended as if they were callers.
        frames = [frame for frame in body["stackFrames"] if not frame["name"].startswith("[Chained Exc")]
        for frame in frames:
            frame["name"] = frame["name"].removesuffix(" (Current frame)")
        if len(frames) < len(body["stackFrames"]):
            body["totalFrames"] = arguments.get("startFrame", 0) + len(frames)
        return {**body, "stackFrames": frames}

    async def do_exceptionInfo(self, arguments: Body) -> Body:
        body = await self.client.request("exceptionInfo", arguments)
        body["exceptionId"] = body["exceptionId"].partition("       (note:")[0]
        if body.get("description") == "exception: no description":
            body["description"] = ""
        details = body.get("details") or {}
        trace = details.get("stackTrace", "")
        # Each cause's own line comes just before the sentence that chains it.
        causes = re.findall(
            r"^(\S.*)\n\s*\n(?:The above exception was|During handling of)", trace, re.MULTILINE
        )
        inner = [dict(zip(("typeName", "message"), cause.split(": ", 1), strict=False)) for cause in causes]
        return {**body, "details": {"innerException": inner[::-1]}}

    async def do_variables(self, arguments: Body) -> Body:
        body = await self.client.request("variables", arguments)
        return {"variables": [each for each in body["variables"] if each["name"] != "len()"]}

    def hear(self, event: str, body: Body) -> None:
        # Our own way of ending a program gracefully makes pydevd complain.
        if not str(body.get("output")).startswith(
            "<class 'KeyboardInterrupt'> raised from within the callback"
        ):
            self.emit(event, body)


class _Hosted(_Stock):
    """pydevd with our amendments, in the program itself."""

    in_program = True

    def __init__(self, client: Client, kind: str, arguments: Body, amendments: Sequence[str]) -> None:
        super().__init__(client, kind, arguments)
        self._has_values = "values" in amendments

    def learn(self, capabilities: Body) -> None:
        ours = {"supportsCancelRequest": self._has_values, "pagesVariables": self._has_values}
        super().learn({**capabilities, **ours, "supportsTerminateRequest": True})

    async def step(self, command: str, arguments: Body, into_libraries: bool) -> None:
        await self.request(command, {**arguments, "intoLibraries": into_libraries})


class Debugpy(Adapter):
    name = "debugpy"
    languages = "Python"
    command_pattern = r"debugpy[./]adapter"
    exception_filters: ClassVar = {"all": ["raised", "uncaught"], "uncaught": ["uncaught"]}
    inspects_running = True

    _folders: Sequence[Path] | None = None

    @classmethod
    def find(cls) -> list[str] | None:
        return [sys.executable, "-m", "debugpy"]

    async def connect(self) -> Connection:
        target = self.target
        if target.connect or self.own.command or self.own.connect_port:
            return await self._connect_stock()
        first: asyncio.Future[Connection] = asyncio.get_running_loop().create_future()
        token = secrets.token_hex(16)
        listener = await transports.listen(
            lambda channel: self.host.background(self._greet(self.host.client(channel), token, first))
        )
        self.host.defer(listener.close)
        config = {
            "host": "debugger",
            "pydevd": str(python_boot.pydevd_folder()),
            "port": listener.port,
            "token": token,
            "redact": self.host.settings.redact_secrets,
            "children": self.finish({}).get("subProcess", True),
        }
        if target.process_id:
            await python_boot.inject(self.host, target, config)
            return await first
        program = await python_boot.launch(self.host, target, config)
        await first_of(asyncio.shield(first), program.wait())
        if not first.done():
            ending = describe_exit(await program.wait())
            raise AdapterFailed(f"{find_python(target)} ended before the debugger started: {ending}.")
        return first.result()

    async def _greet(self, client: Client, token: str, first: "asyncio.Future[Connection]") -> None:
        """Takes on a process that has connected, if it knows the token."""
        with contextlib.suppress(HaltpointError):
            proof = await client.request("pydevdAuthorize")
            if secrets.compare_digest(str(proof.get("clientAccessToken")).encode(), token.encode()):
                amendments = (await client.request("haltpointHello"))["amendments"]
                if first.done():
                    self.host.adopt(_Hosted(client, "attach", self.finish(_OPTIONS), amendments))
                else:
                    kind = "attach" if self.target.attaching else "launch"
                    options = {**_OPTIONS, "stopOnEntry": self.target.stop_on_entry}
                    first.set_result(_Hosted(client, kind, self.finish(options), amendments))
                return
        await client.close()

    async def _connect_stock(self) -> Connection:
        target = self.target
        if target.connect:
            host, port = target.connect
            arguments = self.finish({**_OPTIONS, "connect": {"host": host, "port": port}})
            return _Stock(await self.dial(host, port), "attach", arguments)
        if target.attaching:
            arguments = {"processId": target.process_id}
        else:
            here = {"python": str(find_python(target)), "console": "integratedTerminal"}
            arguments = await self.launch_arguments() | (
                {"python": target.runtime} if self.is_remote else here
            )
        client, process = await self.start(self.declared_command())
        kind = "attach" if target.attaching else "launch"
        return _Stock(client, kind, self.finish({**_OPTIONS, **arguments}), process)

    async def connect_child(self, kind: str, configuration: Body) -> Connection:
        address = configuration["connect"]
        # The address is as the program sees it, which a forwarded port makes useless.
        host, port = self.target.connect or (address.get("host", transports.LOOPBACK), address["port"])
        return _Stock(await self.dial(host, port), kind, configuration)

    async def source_folders(self) -> Sequence[Path]:
        if self._folders is None:
            python = find_python(self.target)
            if self.target.process_id:
                with contextlib.suppress(psutil.Error, IndexError):
                    process = psutil.Process(self.target.process_id)
                    python = find_program(os.path.join(process.cwd(), process.cmdline()[0])) or python
            listing = [str(python), "-c", "import sys; print(*sys.path, sep='\\n')"]
            done = await run(listing, cwd=self.target.cwd, env=python_environment(self.target, python))
            self._folders = [Path(line) for line in done.stdout.splitlines() if os.path.isdir(line)]
        return self._folders

    def place(self, file: Path, line: int) -> int:
        # debugpy moves a breakpoint on a blank line backwards, into the function before.
        return python_source.runnable_line(file, line)

    def check_expression(self, expression: str) -> None:
        python_source.check_expression(expression)

    def as_condition(self, expression: str) -> str:
        return f"not not ({expression}\n)"

    def short_path(self, path: str) -> str:
        return python_source.import_path(path)
