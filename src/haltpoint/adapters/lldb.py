"""What lldb needs alike behind lldb-dap and CodeLLDB."""

import asyncio
import contextlib
import ctypes
import functools
import re
import signal
import time
from abc import abstractmethod
from collections.abc import Awaitable, Callable

from haltpoint.adapters import mach
from haltpoint.adapters.native import (
    CHILD,
    EXPRESSIONS,
    Native,
    NativeConnection,
    loader,
    one_line,
    short_name,
    stub_address,
)
from haltpoint.core.errors import BadRequest, HaltpointError, NotSupported
from haltpoint.core.target import Attach, Launch, is_served
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.inside.native.calls import CHILD_MARK
from haltpoint.process.console import Console
from haltpoint.process.exits import exit_reader
from haltpoint.process.system import LINUX, MACOS, WINDOWS, signal_number

_CONDITION_FAILED = re.compile(r"(?:error evaluating|Could not evaluate breakpoint) condition(.*)", re.DOTALL)
_CHATTER = re.compile(r"Stop reason: |Child list expansion|(error|warning): .*\bDW_")
PASS_SIGNALS = "process handle -s false -n false -p true SIGPIPE SIGUSR1 SIGUSR2 SIGTERM SIGHUP"
"""Programs handle these in their ordinary work, and lldb would stop for each."""
_STARTED = re.compile(r"(?:Launched|Attached to) process (\d+)")
"""What CodeLLDB says in place of a `process` event."""
_INSTRUCTION_STEPS = {"stepIn": "thread step-inst", "next": "thread step-inst-over"}
_LOCALS, _RESULT = 1, "(Return Value)"
"""lldb-dap's reference for the locals of the last `scopes`, and its name for a function's result."""
_IS_BEFORE_20 = "lldb.debugger.GetVersionString().startswith('lldb version 1')"
_SWBREAK = (
    "process plugin packet send"
    " qSupported:xmlRegisters=i386,arm,mips,arc;multiprocess+;fork-events+;vfork-events+;swbreak+"
)
"""lldb's greeting to a stub, with `swbreak`, which lldb 19 leaves out.

Without it gdbserver reports a hit one byte past the breakpoint, and the program resumes in mid-instruction.
"""
_DYING_SECONDS = 1.0
_ASK_PERSONALITY, _ADDR_NO_RANDOMIZE = 0xFFFFFFFF, 0x40000


@functools.cache
def can_fix_addresses() -> bool:
    """A container's system call filter may forbid turning off ASLR, and lldb then fails to launch."""
    if not LINUX:
        return True
    personality = ctypes.CDLL(None).personality
    before = personality(ctypes.c_ulong(_ASK_PERSONALITY))
    if before == -1 or personality(ctypes.c_ulong(before | _ADDR_NO_RANDOMIZE)) == -1:
        return False
    personality(ctypes.c_ulong(before))
    return True


def quoted(word: str) -> str:
    """A word as lldb's command line reads it."""
    if "\n" in word:
        raise BadRequest(f"lldb cannot take a path with a line break: {word[:100]!r}.")
    return '"' + re.sub(r'(["\\`$])', r"\\\1", word) + '"'


def our_script() -> str:
    modules = [
        "calls",
        "throws",
        "texts",
        "digests",
        "line_parts",
        "lldb_values",
        "in_lldb",
        *EXPRESSIONS,
        "lldb_expressions",
    ]
    return f"script {loader(modules, 'module.install(lldb.debugger)')}"


def before_starting() -> list[str]:
    """The commands that must precede a launch or an attach. An lldb that lacks the setting goes on."""
    return [f"script lldb.debugger.HandleCommand({mach.AS_SIGNALS!r})"] if MACOS else []


def once_started(adapter: Native) -> list[str]:
    """The commands for a process that lldb has just started or attached to."""
    target = adapter.target
    if not isinstance(target, Launch | Attach) or is_served(target):
        return [PASS_SIGNALS]  # A stub may pause its target with SIGINT.
    resets_sigpipe = isinstance(target, Launch) and not adapter.is_rust  # Rust's runtime ignores it anyway.
    return [
        f"{PASS_SIGNALS} SIGINT SIGWINCH",
        f"script {loader(['lldb_starts'], f'module.install({resets_sigpipe})')}",
    ]


def length_of(variable: Body) -> int:
    """The number of items in a long container or an array, as its text or type gives it; else 0."""
    text = str(variable.get("value", variable.get("result")))
    found = re.match(r"size=(\d+)", text) or re.match(r"[^(\[]*\[(\d+)\]", str(variable.get("type")))
    return int(found[1]) if found and variable.get("variablesReference") else 0


def redirections(console: Console) -> list[str]:
    streams = {"input": console.input_path, "output": console.output_path, "error": console.output_path}
    return [f"settings set target.{name}-path {quoted(path)}" for name, path in streams.items()]


def connecting(target: Attach) -> list[str]:
    """The commands that connect to a gdb stub, and return only once its first stop is known.

    Otherwise the adapter may look before the process exists, or report that stop again once it runs.
    """
    return [
        "script lldb.debugger.SetAsync(False)",
        f"gdb-remote {stub_address(target)}",
        f"script {_IS_BEFORE_20} and lldb.debugger.HandleCommand({_SWBREAK!r})",
        "script lldb.debugger.SetAsync(True)",
    ]


class LldbConnection(NativeConnection):
    _signal = 0
    _stops_on_throw = False
    _has_listed_threads = False
    _is_watching = False
    _has_conditions = False
    _is_old = True
    """This is lldb-dap 18 or 19, which do not offer a stepping granularity."""
    _has_stepped_out = False
    _scopes_frame: int | None = None
    _is_continuing = False
    _mach_stops: frozenset[tuple[object, str]] = frozenset()
    """The thread and text of each Mach exception since the last stop of another kind."""

    @functools.cached_property
    def _lost(self) -> asyncio.Event:
        return asyncio.Event()

    async def begin(self) -> Body:
        try:
            return await super().begin()
        except Refused as refusal:
            stub = re.search(r"'!?gdb-remote (\S+)'", str(self.arguments))
            if stub and re.search("attach commands|Failed to connect", str(refusal)):
                raise Refused("attach", f"The gdb stub at {stub[1]}: could not connect.") from None
            raise

    def add_capabilities(self, capabilities: Body) -> None:
        if capabilities.get("supportsSteppingGranularity"):
            self._is_old = False
        super().add_capabilities({**capabilities, "supportsSteppingGranularity": True})

    async def step(self, command: str, arguments: Body, into_libraries: bool) -> None:
        """lldb-dap 19 ignores the granularity, so lldb's own commands step by instruction there."""
        self._has_stepped_out, self._is_continuing = command == "stepOut", False
        is_by_instruction = arguments.get("granularity") == "instruction" and command in _INSTRUCTION_STEPS
        if is_by_instruction and self._is_old:
            for text in (f"thread select -t {arguments['threadId']:d}", _INSTRUCTION_STEPS[command]):
                if error := re.search(r"(?m)^error: (.*)", await self.run_command(text)):
                    raise Refused(command, error[1])
        else:
            await super().step(command, arguments, into_libraries)

    async def do_continue(self, arguments: Body) -> Body:
        self._has_stepped_out, self._is_continuing = False, True
        return await self.client.request("continue", arguments)

    async def do_stackTrace(self, arguments: Body) -> Body:
        """lldb-dap 19 counts every frame for any page, which takes ten seconds after a stack overflow."""
        if self._is_old and self._signal == signal.SIGSEGV and arguments.get("levels"):
            page = {"start": arguments.get("startFrame", 0), "count": arguments["levels"]}
            with contextlib.suppress(NotSupported):  # lldb has no Python.
                if frames := await self.call("deep_stack", thread=arguments["threadId"], **page):
                    return {"stackFrames": [{**each, "name": short_name(each["name"])} for each in frames]}
        return await super().do_stackTrace(arguments)

    async def do_scopes(self, arguments: Body) -> Body:
        self._scopes_frame = arguments["frameId"]
        return await self.client.request("scopes", arguments)

    async def do_variables(self, arguments: Body) -> Body:
        """Lists a function's result among the locals after a step out, as lldb-dap 21 does by itself."""
        body = await self.client.request("variables", arguments)
        listed = body.get("variables") or []
        is_locals = arguments["variablesReference"] == _LOCALS and not arguments.get("start")
        if is_locals and self._has_stepped_out and all(each["name"] != _RESULT for each in listed):
            with contextlib.suppress(HaltpointError):
                if name := await self.call("returned_value", self._scopes_frame):
                    asked = {
                        "expression": name,
                        "frameId": self._scopes_frame,
                        "format": arguments.get("format"),
                    }
                    result = await self.evaluate(asked)
                    return {"variables": [{**result, "name": _RESULT, "value": result["result"]}, *listed]}
        return body

    async def do_threads(self, arguments: Body) -> Body:
        if not self._has_listed_threads:  # lldb 21 first answers with the threads as they were at the start.
            self._has_listed_threads = True
            await self.client.request("threads")
        return await self.client.request("threads")

    async def do_setBreakpoints(self, arguments: Body) -> Body:
        """lldb would stop in each block that a line has code in, so a callback lets only the first stop."""
        body = await self._with_conditions(self.set_by_either_name, arguments)
        free: list[int] = []
        taken: list[int] = []
        for answer, wanted in zip(body.get("breakpoints") or (), arguments["breakpoints"], strict=False):
            is_free = not wanted.get("condition") or self.has_our_condition(wanted, arguments)
            if "id" in answer:
                (free if is_free and not wanted.get("hitCondition") else taken).append(answer["id"])
        if free or self.whole_lines.intersection(taken):
            self.whole_lines.difference_update(free, taken)
            with contextlib.suppress(NotSupported, Refused):  # lldb has no Python.
                self.whole_lines.update(await self.call("join_parts", free=free, taken=taken))
        return body

    async def do_setFunctionBreakpoints(self, arguments: Body) -> Body:
        send = functools.partial(self.client.request, "setFunctionBreakpoints")
        return await self._with_conditions(send, arguments)

    async def _with_conditions(self, send: Callable[[Body], Awaitable[Body]], arguments: Body) -> Body:
        """Sets breakpoints. Those whose conditions are for our evaluator get a callback instead."""
        wanted = arguments["breakpoints"]
        ours = [each["condition"] if self.has_our_condition(each, arguments) else None for each in wanted]
        if any(ours) and not self._has_conditions:
            with contextlib.suppress(NotSupported):  # lldb has no Python.
                await self.call("set_conditions", conditions=[])
                self._has_conditions = True
        if not self._has_conditions:
            return await send(arguments)
        # Until it has its callback, such a breakpoint must not stop a program that runs.
        held = [{**each, "condition": "0"} if text else each for each, text in zip(wanted, ours, strict=True)]
        body = await send({**arguments, "breakpoints": held})
        answers = zip(body.get("breakpoints") or (), ours, strict=False)
        await self.call("set_conditions", conditions=[(e["id"], text) for e, text in answers if "id" in e])
        return body

    async def do_setExceptionBreakpoints(self, arguments: Body) -> Body:
        self._stops_on_throw = "cpp_throw" in str(arguments)
        return await self.client.request("setExceptionBreakpoints", arguments)

    async def _thrown(self, thread_id: int | None) -> Body | None:
        with contextlib.suppress(HaltpointError):
            return await self.call("thrown", thread=thread_id) if self._stops_on_throw else None
        return None

    async def _report_breakpoint(self, stopped: Body) -> None:
        with contextlib.suppress(HaltpointError):
            if self._has_conditions and (why := await self.call("take_failure")):
                self.emit(
                    "output", {"category": "important", "output": f"A condition failed: {one_line(why)}"}
                )
        is_throw = await self._thrown(stopped.get("threadId"))
        self.emit("stopped", {**stopped, "reason": "exception"} if is_throw else stopped)

    async def ask_process_id(self) -> int:
        found = re.search(r"Process (\d+)", await self.run_command("process status"))
        return int(found[1]) if found else 0

    async def load_passes(self) -> None:
        await self.run_command(f"script {loader(['passes', 'lldb_callbacks', 'lldb_passes'])}")

    async def load_futures(self) -> None:
        await self.run_command(f"script {loader(['futures', 'lldb_futures'])}")

    async def load_machine(self) -> None:
        await self.run_command(f"script {loader(['points', 'lldb_machine'])}")

    @abstractmethod
    def as_command(self, text: str) -> Body:
        """The arguments of the `evaluate` that runs one of lldb's commands."""

    @functools.cached_property
    def _clearing(self) -> Body:
        # lldb would leave the machine level's watchpoints set, and the program would die of the next.
        return self.as_command("watchpoint delete -f")

    def detach_requests(self) -> list[tuple[str, Body]]:
        return [("evaluate", self._clearing), *super().detach_requests()]

    async def do_evaluate(self, arguments: Body) -> Body:
        if arguments is self._clearing:
            return await self.client.request("evaluate", arguments)
        return await super().do_evaluate(arguments)

    async def do_exceptionInfo(self, arguments: Body) -> Body:
        if thrown := await self._thrown(arguments["threadId"]):
            return thrown
        body = await self.client.request("exceptionInfo", arguments)
        text = body.get("description") or ""
        found = re.match(r"signal (SIG\w+):? ?(.*)", text, re.DOTALL) or mach.EXCEPTION.match(text)
        return {"exceptionId": found[1], "description": found[2] or ""} if found else body

    def _is_repeated_mach_stop(self, thread_id: object, text: str) -> bool:
        before, stop = self._mach_stops, (thread_id, text)
        self._mach_stops = before | {stop} if mach.EXCEPTION.match(text) else frozenset()
        return self._is_continuing and stop in before

    async def _leave_fault(self, stopped: Body, text: str) -> None:
        """Ends a program that can only fault again. One that we did not start is left to its fault."""
        is_ours = self.kind == "launch"
        with contextlib.suppress(HaltpointError):
            asked = {"threadId": stopped.get("threadId"), "levels": 1}
            frames = (await self.client.request("stackTrace", asked)).get("stackFrames") or [{}]
            if mach.is_stuck(text, frames[0].get("instructionPointerReference")):
                doing = "kills the program: no signal handler runs" if is_ours else "detaches"
                note = f"lldb cannot pass on {text.split()[0]}, so haltpoint {doing}."
                self.emit("output", {"category": "important", "output": note})
                self._signal = signal_number("SIGKILL") if is_ours else 0
                if "error:" not in await self.run_command("process kill" if is_ours else "process detach"):
                    if not is_ours:
                        self.emit("terminated", {})
                    return
        self.emit("stopped", stopped)

    def _watch(self, process_id: object) -> None:
        if LINUX and self.is_local and isinstance(process_id, int) and not self._is_watching:
            self._is_watching = True
            self.host.background(self._recover_exit(process_id))

    async def _recover_exit(self, process_id: int) -> None:
        """lldb-server resumes threads in turn, and lldb gives up if the program ends before the last."""
        with exit_reader(process_id) as read:
            await self._lost.wait()
            deadline = time.monotonic() + _DYING_SECONDS
            while (code := read()) is None and time.monotonic() < deadline:
                await asyncio.sleep(0.005)
        self._report_loss(code)
        self.emit("terminated", {})

    def _report_loss(self, code: int | None) -> None:
        if code is not None or self._signal:
            self.emit("exited", {"exitCode": -self._signal if code is None else code})
        else:
            self.emit("output", {"category": "important", "output": "lldb lost the program as it ended."})

    def on_event(self, event: str, body: Body) -> None:
        if event == "stopped":
            body = self.with_pass(body)
            text = str(body.get("description") or body.get("text") or "")
            if self._is_repeated_mach_stop(body.get("threadId"), text):
                self.host.background(self._leave_fault(body, text))
                return
            found = re.search(r"signal (SIG\w+)", text)
            self._signal = signal_number(found[1]) if found and found[1] != "SIGSTOP" else 0
            if found and found[1] == "SIGSTOP":
                body = {**body, "reason": "pause", "description": None}
            elif text.startswith(("watchpoint", "data breakpoint")):
                ids = [int(number) for number in re.findall(r"point (\d+)", text)]
                body = {**body, "reason": "data breakpoint", "description": None, "hitBreakpointIds": ids}
            elif body.get("reason") == "function breakpoint":
                body = {**body, "reason": "breakpoint"}
            if body.get("reason") == "breakpoint" and (self._stops_on_throw or self._has_conditions):
                self.host.background(self._report_breakpoint(body))  # CodeLLDB calls a throw a breakpoint.
                return
        elif event == "exited" and body.get("exitCode") == -1 and not WINDOWS:
            if self._is_watching:
                self._lost.set()
            else:
                self._report_loss(None)
            return
        elif event == "terminated" and self._lost.is_set():
            return
        elif event == "process":
            self._watch(body.get("systemProcessId"))
        elif event == "exited" and self._signal and body.get("exitCode") == self._signal:
            body = {"exitCode": -self._signal}
        elif event == "output" and CHILD_MARK in str(body.get("output")):
            self.host.unseen(CHILD)
            return
        elif event == "output":
            if failure := _CONDITION_FAILED.search(str(body.get("output"))):
                reasons = re.findall(r"(?:error: (?:<user.*?>[\d:]+ )?|Error: )(.+)", failure[1])
                body = {
                    "category": "important",
                    "output": f"A condition failed: {(reasons or [failure[1]])[-1]}",
                }
            elif body.get("category") not in ("stdout", "stderr"):
                if started := _STARTED.match(str(body.get("output"))):
                    self._watch(int(started[1]))
                return
            elif _CHATTER.match(str(body.get("output"))):
                return
        self.emit(event, body)
