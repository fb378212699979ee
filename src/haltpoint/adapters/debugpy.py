"""Python, through debugpy 1.8.

To launch, or to attach by process id, we host its engine pydevd in the program (see `inside/debugger`) and
every process connects straight to us. Attaching to `host:port` talks to a stock debugpy.
"""

import asyncio
import contextlib
import re
import secrets
import sys
from typing import ClassVar, NamedTuple

from haltpoint.adapters import python_boot
from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.python_crashes import describe_crashes
from haltpoint.core.errors import AdapterFailed, BadRequest, HaltpointError
from haltpoint.core.target import Attach, Launch
from haltpoint.core.waiting import first_of
from haltpoint.dap import transports
from haltpoint.dap.client import Client, Refused
from haltpoint.dap.types import Body
from haltpoint.process.hooks import Hook
from haltpoint.process.system import describe_exit

_OPTIONS = {
    "justMyCode": False,  # or breakpoints and exceptions in packages are ignored
    "breakOnSystemExit": [],
    "variablePresentation": {"special": "hide", "function": "hide", "class": "hide", "protected": "inline"},
    "terminateChildProcesses": False,
}
_CRASHES = "crashes"
_BREAK_MODES = {"raised": "always", "uncaught": "unhandled", "userUnhandled": "userUnhandled"}
# pydevd complains when a signal handler raises during tracing, as our graceful ending of a program does.
_RAISED_IN_TRACER = re.compile(r"<class '.*'> raised from within the callback")
_CLASS_NAMES = re.compile(r"[\w.]+(?:\s*,\s*[\w.]+)*")


class _Stock(Connection):
    """debugpy as it is released."""

    stops_on_attach = False
    inspects_running = True
    capability_overrides: ClassVar[Body] = {
        "supportsExceptionFilterOptions": True,
        "supportTerminateDebuggee": True,
    }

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
        body = await self._stack(arguments)
        # The frames of an exception's causes are appended as if they were callers.
        frames = [frame for frame in body["stackFrames"] if not frame["name"].startswith("[Chained Exc")]
        for frame in frames:
            frame["name"] = frame["name"].removesuffix(" (Current frame)")
        if len(frames) < len(body["stackFrames"]):
            body["totalFrames"] = arguments.get("startFrame", 0) + len(frames)
        return {**body, "stackFrames": frames}

    async def _stack(self, arguments: Body) -> Body:
        return await self.client.request("stackTrace", arguments)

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

    def on_event(self, event: str, body: Body) -> None:
        if body.get("pydevdReason") == "processReplaced":  # It comes back, after its `exec`.
            return
        if not _RAISED_IN_TRACER.match(str(body.get("output"))):
            self.emit(event, body)


class _Ahead(NamedTuple):
    """A `scopes` request, for a page of locals, that the program answers at its next stop."""

    page: Body
    answer: "asyncio.Future[Body]"


class _Hosted(_Stock):
    """pydevd with our amendments, in the program itself."""

    in_program = True
    lists_locals_with_scopes = True
    capability_overrides: ClassVar[Body] = {
        **_Stock.capability_overrides,
        "supportsCancelRequest": True,
        "supportsTerminateRequest": True,
        "pagesVariables": True,
    }
    _stop: Body | None = None
    """The last stop, which carries its thread's top frames, until a request may have outdated them."""
    _page: Body | None = None
    """The page of locals that was read at this stop, and so will be wanted after a step."""
    _asked: _Ahead | None = None
    """Asked for with the step that is under way."""
    _ahead: _Ahead | None = None
    """That, once the step has stopped."""

    async def request(self, command: str, arguments: Body | None = None) -> Body:
        if command not in ("stackTrace", "scopes", "threads"):
            self._stop = self._ahead = None
        return await super().request(command, arguments)

    async def step(self, command: str, arguments: Body, into_libraries: bool) -> None:
        page, self._page, self._asked = self._page, None, None
        if page:
            asked = {"threadId": arguments["threadId"], "locals": page}
            self._asked = _Ahead(page, self.client.send("haltpointScopesAtStop", asked, with_next=True))
        await self.request(command, {**arguments, "intoLibraries": into_libraries})

    def on_event(self, event: str, body: Body) -> None:
        if event == "continued":
            self._stop = self._ahead = None
        elif event == "stopped":
            self._stop, self._ahead, self._asked = body if "stack" in body else None, self._asked, None
        super().on_event(event, body)

    async def _stack(self, arguments: Body) -> Body:
        if self._stop and (levels := arguments.get("levels")):
            frames, total = self._stop["stack"]["stackFrames"], self._stop["stack"]["totalFrames"]
            is_same = arguments == {"threadId": self._stop["threadId"], "startFrame": 0, "levels": levels}
            if is_same and min(levels, total) <= len(frames):
                return {"stackFrames": [dict(each) for each in frames[:levels]], "totalFrames": total}
        return await super()._stack(arguments)

    async def do_threads(self, arguments: Body) -> Body:
        if self._stop and "threads" in self._stop:  # It is the only one.
            return {"threads": self._stop.pop("threads")}
        return await self.client.request("threads", arguments)

    async def do_scopes(self, arguments: Body) -> Body:
        self._page = arguments.get("locals") or self._page
        ahead, frames = self._ahead, self._stop["stack"]["stackFrames"] if self._stop else ()
        if ahead and frames and arguments == {"frameId": frames[0]["id"], "locals": ahead.page}:
            self._ahead = None
            with contextlib.suppress(Refused):
                return await self.client.response("scopes", ahead.answer)
        return await self.client.request("scopes", arguments)

    async def describe_tasks(self) -> list[str]:
        return list((await self.client.request("haltpointTasks", {}))["lines"])


class Debugpy(Adapter):
    name = "debugpy"
    recorder = "replay"
    command_pattern = r"debugpy[./]adapter"
    exception_filters: ClassVar = {"all": ["raised", "uncaught"], "uncaught": ["uncaught"]}
    connection_type = _Stock

    @classmethod
    def find(cls) -> list[str] | None:
        return [sys.executable, "-m", "debugpy"]

    async def connect(self) -> Connection:
        target = self.target
        if isinstance(target, Attach) and target.address:
            address = dict(zip(("host", "port"), target.address, strict=True))
            arguments = self.with_overrides({**_OPTIONS, "connect": address})
            return self.connection(await self.dial(*target.address), None, "attach", arguments)
        if self.own.command or self.own.connect_port:
            return await super().connect()
        first: asyncio.Future[Connection] = asyncio.get_running_loop().create_future()
        config = await self._listen(first)
        if isinstance(target, Attach):
            await python_boot.inject(self.host, target, config)
            return await first
        assert isinstance(target, Launch)
        program = await python_boot.launch(self.host, target, config)
        await first_of(asyncio.shield(first), program.wait())
        if not first.done():
            ending = describe_exit(await program.wait())
            raise AdapterFailed(f"{target.runtime} ended before the debugger started: {ending}.")
        return first.result()

    async def note_crashes(self) -> None:
        for text in await describe_crashes(self.host.scratch() / _CRASHES, self.target.cwd):
            self.host.note(text)

    async def follow(self) -> list[Hook]:
        return [python_boot.hook(self.host, await self._listen(None))]

    async def _listen(self, first: "asyncio.Future[Connection] | None") -> Body:
        """The config that leads a process here. The first to come is given to `first`, if there is one."""
        token = secrets.token_hex(16)
        (self.host.scratch() / _CRASHES).mkdir(exist_ok=True)
        listener = await transports.listen(
            lambda channel: self.host.background(self._greet(self.client(channel), token, first))
        )
        self.host.defer(listener.close)
        return {
            "host": "debugger",
            "pydevd": str(python_boot.pydevd_folder()),
            "port": listener.port,
            "token": token,
            "crashes": str(self.host.scratch() / _CRASHES),
            "redact": self.host.settings.redact_secrets,
            "children": self.with_overrides({}).get("subProcess", True),
        }

    async def _greet(self, client: Client, token: str, first: "asyncio.Future[Connection] | None") -> None:
        """Takes on a process that has connected, if it knows the token."""
        with contextlib.suppress(HaltpointError):
            proof = await client.request("pydevdAuthorize")
            if secrets.compare_digest(str(proof.get("clientAccessToken")).encode(), token.encode()):
                if first is None or first.done():
                    self.on_child(_Hosted(self.host, client, "attach", self.with_overrides(_OPTIONS)))
                else:
                    options = self.with_overrides({**_OPTIONS, "stopOnEntry": self.target.stop_on_entry})
                    first.set_result(_Hosted(self.host, client, self.request, options))
                return
        await client.close()

    async def launch_arguments(self, target: Launch) -> Body:
        console = {} if self.is_remote else {"console": "integratedTerminal"}
        return {**_OPTIONS, **await super().launch_arguments(target), "python": target.runtime, **console}

    async def attach_arguments(self, target: Attach) -> Body:
        return {**_OPTIONS, "processId": target.process_id}

    async def connect_child(self, request: str, configuration: Body) -> Connection:
        given = configuration["connect"]
        # The address is as the program sees it, which a forwarded port makes useless.
        known = self.target.address if isinstance(self.target, Attach) else None
        client = await self.dial(*known or (given.get("host", transports.LOOPBACK), given["port"]))
        return self.connection(client, None, request, configuration)
