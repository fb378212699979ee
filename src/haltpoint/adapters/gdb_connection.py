"""A conversation with gdb, amended where its DAP falls short."""

import asyncio
import contextlib
import functools
import re
from collections.abc import Awaitable, Sequence
from typing import ClassVar

from haltpoint.adapters.gdb_recording import Recorded
from haltpoint.adapters.native import CHILD, EXPRESSIONS, NativeConnection, loader
from haltpoint.adapters.postmortem import OnDump
from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.errors import HaltpointError
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.process.exits import wait_for_exit
from haltpoint.process.system import describe_exit, signal_number

_CHATTER = re.compile(
    r"\s*((Temporary b|B)reakpoint \d+|\[(Thread|Inferior|New|Switching) |Using host libthread)"
)
_FAILURE = re.compile(r"(?s:Error in testing.*)|(?:Cannot|Could not) insert .*")
_DIED_STARTING = re.compile(
    r"During startup program (?:terminated with signal (SIG\w+)|exited with code (\d+))"
)
_PARENT = BlindSpot("process", "gdb followed a forked child, and left its parent unwatched")
_END_OF_OUTPUT = "\x01haltpoint: end of output\n"
_OUTPUT_SECONDS = 5
_RUNNING = "while the target is running"
_MISREAD = re.compile(r"register badly formatted|Invalid hex digit|'g' packet reply|Truncated register")
_TRY_LLDB = "gdb cannot read its registers. Start the stub again, and connect with lldb."
_REASONS = {"signal": "exception", "stopped": "pause", "attach": "pause", "no-history": "entry"}


class GdbConnection(NativeConnection):
    capability_overrides: ClassVar[Body] = {
        "supportsDataBreakpoints": True,
        "supportsDataBreakpointBytes": True,
        "supportsExceptionInfoRequest": True,
        "supportsGotoTargetsRequest": True,
        "supportsLogPoints": False,  # gdb's ignore their condition.
        "supportsTerminateRequest": False,  # It is no more graceful than disconnecting.
    }
    records_passes = True
    _evaluating = 0
    _threads: Body | None = None
    _throw_ids: Sequence[int] = ()
    _parent_exit: "asyncio.Future[int | None] | None" = None
    _is_new = True
    _is_stepping = False
    _holding: "asyncio.Future[Body | None] | None" = None

    async def run_command(self, text: str, frame_id: int | None = None) -> str:
        asked = {"expression": text, "context": "repl", "frameId": frame_id}
        return str((await self.client.request("evaluate", asked)).get("result", ""))

    async def load_machine(self) -> None:
        await self.run_command(f"python {loader(['points', 'gdb_machine'])}")

    async def load_futures(self) -> None:
        await self.run_command(f"python {loader(['futures', 'gdb_futures'])}")

    async def load_passes(self) -> None:
        await self.run_command(f"python {loader(['line_parts', 'passes', 'gdb_passes'])}")

    async def system_ids(self, thread_ids: Sequence[int]) -> dict[int, int]:
        listed = re.findall(r"(?m)^\W*(\d+) .*?(?:LWP|process) (\d+)", await self.run_command("info threads"))
        return {int(own): int(lwp) for own, lwp in listed}

    async def do_initialize(self, arguments: Body) -> Body:
        capabilities = await self.client.request("initialize", arguments)
        modules = [
            "calls",
            "throws",
            "texts",
            "digests",
            "gdb_values",
            *EXPRESSIONS,
            "gdb_expressions",
            "in_gdb",
        ]
        await self.run_command(f"python {loader(modules, 'module.install()')}")
        if self.is_local and not self.arguments.get("target"):  # A stub may have no catchpoints.
            with contextlib.suppress(Refused):
                await self.run_command(f"python {loader(['gdb_forks'], 'module.install()')}")
        scripts = self.arguments.pop("rustScripts", None)
        if program := self.arguments.pop("program", None):
            await self.call("load_program", path=program, rust_scripts=scripts)
        for command in self.arguments.get("initCommands", ()):
            try:
                await self.run_command(command)
            except Refused as refusal:
                self.emit(
                    "output", {"category": "important", "output": f"`{command[:100]}` failed: {refusal}"}
                )
        return capabilities

    @functools.cached_property
    def _launched(self) -> "asyncio.Future[Awaitable[Body]]":
        return asyncio.get_running_loop().create_future()

    async def begin(self) -> Body:
        """gdb 14 and 15 run the program as soon as they get `launch`, so it waits for the breakpoints."""
        try:
            return await (await self._launched if self.kind == "launch" else super().begin())
        except Refused as refusal:
            if stub := self.arguments.get("target"):
                why = _TRY_LLDB if _MISREAD.search(str(refusal)) else refusal
                raise Refused("attach", f"The gdb stub at {stub.removeprefix('tcp:')}: {why}") from None
            raise

    async def do_configurationDone(self, arguments: Body) -> Body:
        if self.kind == "launch":
            self._launched.set_result(super().begin())
        try:
            return await self.client.request("configurationDone")
        except Refused as refusal:
            if str(refusal) != "notStopped":
                raise
            return {}
        finally:
            self._configured.set()

    @functools.cached_property
    def _configured(self) -> asyncio.Event:
        return asyncio.Event()

    async def request(self, command: str, arguments: Body | None = None) -> Body:
        """gdb 14 and 15 take no breakpoints while the program runs, so it is held for a moment."""
        if arguments and command in ("setBreakpoints", "setFunctionBreakpoints"):
            arguments = {
                **arguments,
                "breakpoints": [await self._helped(e, arguments) for e in arguments["breakpoints"]],
            }
        try:
            return await super().request(command, arguments)
        except Refused as refusal:
            if str(refusal) != "notStopped" or not command.endswith("Breakpoints") or self._holding:
                raise
        self._holding = asyncio.get_running_loop().create_future()
        try:
            await self.client.request("pause", {"threadId": 1})
            held = await self._holding
        finally:
            self._holding = None
        try:
            return await super().request(command, arguments)
        finally:
            if held:
                await self._run_on(held)

    async def _helped(self, breakpoint: Body, request: Body) -> Body:
        if not self.has_our_condition(breakpoint, request):
            return breakpoint
        return {**breakpoint, "condition": await self.call("condition_for", text=breakpoint["condition"])}

    async def evaluate(self, arguments: Body) -> Body:
        self._evaluating += 1
        try:
            return await self.client.request("evaluate", {**arguments, "context": "watch"})
        except Refused as refusal:
            raise Refused("evaluate", re.sub(r"\x1b\[[\d;]*m", "", str(refusal))) from None
        finally:
            self._evaluating -= 1

    async def do_threads(self, arguments: Body) -> Body:
        """A stub answers nothing while its target runs."""
        try:
            self._threads = await self.client.request("threads")
        except Refused as refusal:
            if _RUNNING not in str(refusal):
                raise
        return self._threads or {"threads": [{"id": 1, "name": "running"}]}

    async def do_variables(self, arguments: Body) -> Body:
        listed = (await self.client.request("variables", {**arguments, "filter": None})).get(
            "variables"
        ) or ()
        return {
            "variables": [each for each in listed if each["name"] not in ("__PRETTY_FUNCTION__", "__func__")]
        }

    async def do_completions(self, arguments: Body) -> Body:
        """gdb completes commands."""
        asked = {**arguments, "text": f"p {arguments['text']}", "column": arguments["column"] + 2}
        found = (await self.client.request("completions", asked)).get("targets") or ()
        return {"targets": [{"label": each["label"].removeprefix("p ")} for each in found]}

    async def do_exceptionInfo(self, arguments: Body) -> Body:
        return dict(await self.call("signal") or await self.call("thrown"))

    async def do_setBreakpoints(self, arguments: Body) -> Body:
        body = await self.client.request("setBreakpoints", arguments)
        # gdb has replaced each one's condition, and with it any recording of its passes.
        self.whole_lines.difference_update(each.get("id") for each in body.get("breakpoints") or ())
        return body

    async def do_setFunctionBreakpoints(self, arguments: Body) -> Body:
        """gdb knows a Rust function by its whole path only."""
        wanted = [dict(each) for each in arguments["breakpoints"]]
        for each in wanted if self.is_rust else ():
            name, paths = each["name"], []
            if re.fullmatch(r"[\w:]+", name) and "rust_panic" not in name:
                with contextlib.suppress(HaltpointError):
                    paths = await self.call("whole_paths", name=name)
            each["name"] = paths[0] if paths else name
            if len(paths) > 1:
                choice = f"{name} could be any of {', '.join(paths[:5])}. The breakpoint is on the first."
                self.emit("output", {"category": "important", "output": choice})
        if any(each["name"] == "rust_panic" for each in wanted):  # Newer toolchains keep it in a module.
            wanted.append({"name": "__rustc::rust_panic"})
        return await self.client.request("setFunctionBreakpoints", {"breakpoints": wanted})

    async def do_setExceptionBreakpoints(self, arguments: Body) -> Body:
        body = await self.client.request("setExceptionBreakpoints", arguments)
        self._throw_ids = [each["id"] for each in body.get("breakpoints") or () if "id" in each]
        return body

    async def do_dataBreakpointInfo(self, arguments: Body) -> Body:
        name = arguments["name"]
        if arguments.get("asAddress"):
            address, size = int(name, 0), arguments["bytes"]
        else:
            try:
                address, size = await self.call(
                    "locate", arguments.get("frameId"), name=name, holder=arguments.get("variablesReference")
                )
            except Refused as refusal:
                return {"dataId": None, "description": str(refusal)}
        return {"dataId": f"{address:x}/{size:x}", "description": f"{size} bytes at {address:#x}"}

    async def do_setDataBreakpoints(self, arguments: Body) -> Body:
        return {"breakpoints": await self.call("watch", wanted=arguments["breakpoints"])}

    async def do_continue(self, arguments: Body) -> Body:
        """gdb resumes threads one by one, and complains if the first has ended the program meanwhile."""
        try:
            return await self.client.request("continue", arguments)
        except Refused as refusal:
            if "No such process" not in str(refusal):
                raise
        with contextlib.suppress(Refused):
            await self.client.request("continue", arguments)
        return {}

    async def step(self, command: str, arguments: Body, into_libraries: bool) -> None:
        self._is_stepping = True
        await super().step(command, arguments, into_libraries)

    async def do_gotoTargets(self, arguments: Body) -> Body:
        line = arguments["line"]
        return {"targets": [{"id": line, "line": line, "label": f"line {line}"}]}

    async def do_goto(self, arguments: Body) -> Body:
        await self.call("move_to_line", line=arguments["targetId"])
        self.emit("stopped", {"reason": "goto", "threadId": arguments["threadId"]})
        return {}

    def detach_requests(self) -> list[tuple[str, Body]]:
        return [("disconnect", {"terminateDebuggee": False})]  # gdb removes its own watchpoints.

    def on_event(self, event: str, body: Body) -> None:
        reason = body.get("reason")
        if self._holding and not self._holding.done() and event in ("stopped", "exited"):
            is_ours = reason in ("pause", "stopped")
            self._holding.set_result(body if is_ours else None)
            if is_ours:
                return
        if event == "output":
            if (text := str(body.get("output"))).endswith(_END_OF_OUTPUT):
                self.emit(event, {**body, "output": text.removesuffix(_END_OF_OUTPUT)})
                self._output_ended.set()
            elif failure := _FAILURE.search(str(body.get("output"))):
                self.emit(event, {"category": "important", "output": failure[0]})
            elif died := _DIED_STARTING.search(str(body.get("output"))):  # No event follows it.
                self.emit("exited", {"exitCode": -signal_number(died[1]) if died[1] else int(died[2])})
                self.emit("terminated", {})
            elif (
                self.arguments.get("showsOutput")
                and body.get("category") == "stdout"
                and not _CHATTER.match(str(body.get("output")))
            ):
                self.emit(event, body)
        elif event == "forked":
            self._hear_fork(body)
        elif event == "exited":
            self.host.background(self._report_exit(body))
        elif (
            event == "terminated" or reason == "function call" or (event == "continued" and self._evaluating)
        ):
            pass
        elif event == "stopped":
            self._hear_stop(self.with_pass(body))
        else:
            self.emit(event, body)

    def _hear_fork(self, body: Body) -> None:
        self.host.unseen(_PARENT if body["followsChild"] else CHILD)
        if body["followsChild"] and self.kind == "launch" and not self._parent_exit:
            self._parent_exit = asyncio.get_running_loop().create_future()
            self.host.background(self._await_parent(body["parent"], self._parent_exit))

    async def _await_parent(self, process_id: int, ended: "asyncio.Future[int | None]") -> None:
        ended.set_result(await wait_for_exit(process_id))

    def _hear_stop(self, body: Body) -> None:
        reason, is_new, self._is_new = body.get("reason"), self._is_new, False
        # gdb gives no reason for the end of a step out of a function that has no debug information.
        reason, self._is_stepping = "step" if reason == "stopped" and self._is_stepping else reason, False
        if is_new and self.kind == "attach" and not self.arguments.get("stopOnEntry"):
            self.host.background(self._run_on(body))  # gdb always stops a process that it attaches to.
        elif reason == "data breakpoint":
            self.host.background(self._report_change(body))
        elif is_new and self.arguments.get("stopAtBeginningOfMainSubprogram"):
            self.emit("stopped", {**body, "reason": "entry"})
        elif set(body.get("hitBreakpointIds") or ()) & set(self._throw_ids):
            self.emit("stopped", {**body, "reason": "exception"})
        else:
            self.emit("stopped", {**body, "reason": _REASONS.get(str(reason), reason)})

    async def _run_on(self, stopped: Body) -> None:
        await self._configured.wait()  # gdb 15 would hold back a request that is sent along with `continue`.
        with contextlib.suppress(HaltpointError):
            await self.client.request("continue", {"threadId": stopped["threadId"]})

    async def _report_change(self, stopped: Body) -> None:
        with contextlib.suppress(HaltpointError):
            change = await self.call("last_change")
            stopped["hitBreakpointIds"] = [change["id"]]
            stopped["description"] = (
                f"{change['old']} -> {change['new']}" if "old" in change and "new" in change else None
            )
        self.emit("stopped", stopped)

    async def _report_exit(self, exited: Body) -> None:
        """gdb gives the code 0 for a program that a signal killed."""
        with contextlib.suppress(HaltpointError, ValueError):
            exited = {"exitCode": -int((await self.do_evaluate({"expression": "$_exitsignal"}))["result"])}
        if self._parent_exit:  # It is the program, and has yet to finish its work and its output.
            self.host.note(f"The child that gdb followed ended: {describe_exit(exited['exitCode'])}.")
            exited = {"exitCode": await self._parent_exit}
        if self.arguments.get("showsOutput"):
            await self._drain_output()
        if exited["exitCode"] is not None:
            self.emit("exited", exited)
        self.emit("terminated", {})

    @functools.cached_property
    def _output_ended(self) -> asyncio.Event:
        return asyncio.Event()

    async def _drain_output(self) -> None:
        """A thread of gdb's passes the output on by whole lines, and may lag behind the program's end."""
        with contextlib.suppress(HaltpointError, TimeoutError):
            await self.run_command(f"python import os; os.write(1, {_END_OF_OUTPUT.encode()!r})")
            await asyncio.wait_for(self._output_ended.wait(), _OUTPUT_SECONDS)


class DumpConnection(OnDump, GdbConnection):
    """`attach` takes a core only in the newest gdb, so a command opens it."""

    async def load(self) -> int:
        dump = self.postmortem
        return int(await self.call("load_core", path=str(dump.file), folder=str(dump.folder)))

    async def do_configurationDone(self, arguments: Body) -> Body:
        return {}


class RecordedConnection(Recorded, GdbConnection):
    pass
