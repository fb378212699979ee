"""What lldb needs alike behind lldb-dap and CodeLLDB."""

import asyncio
import contextlib
import ctypes
import functools
import re
import time
from abc import abstractmethod

from haltpoint.adapters.native import NativeConnection, loader, stub_address
from haltpoint.core.errors import BadRequest, HaltpointError
from haltpoint.core.target import Target
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.process.console import Console
from haltpoint.process.exits import exit_reader
from haltpoint.process.system import LINUX, WINDOWS, signal_number

_CONDITION_FAILED = re.compile(r"(?:error evaluating|Could not evaluate breakpoint) condition(.*)", re.DOTALL)
_CHATTER = re.compile(r"Stop reason: |Child list expansion|(error|warning): .*\bDW_")
PASS_SIGNALS = "process handle -s false -n false -p true SIGPIPE SIGUSR1 SIGUSR2 SIGTERM SIGHUP"
"""Programs handle these in their ordinary work, and lldb would stop for each."""
_STARTED = re.compile(r"(?:Launched|Attached to) process (\d+)")
"""What CodeLLDB says in place of a `process` event."""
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
    return f"script {loader(['calls', 'throws', 'in_lldb'], 'module.install(lldb.debugger)')}"


def length_of(variable: Body) -> int:
    """The number of items in a long container or an array, as its text or type gives it; else 0."""
    text = str(variable.get("value", variable.get("result")))
    found = re.match(r"size=(\d+)", text) or re.match(r"[^(\[]*\[(\d+)\]", str(variable.get("type")))
    return int(found[1]) if found and variable.get("variablesReference") else 0


def redirections(console: Console) -> list[str]:
    streams = {"input": console.input_path, "output": console.output_path, "error": console.output_path}
    return [f"settings set target.{name}-path {quoted(path)}" for name, path in streams.items()]


def connecting(target: Target) -> list[str]:
    """The commands that connect to a gdb stub, and return only once its first stop is known.

    Otherwise the adapter may look before the process exists, or report that stop again once it runs.
    """
    return [
        "script lldb.debugger.SetAsync(False)",
        f"gdb-remote {stub_address(target)}",
        "script lldb.debugger.SetAsync(True)",
    ]


class LldbConnection(NativeConnection):
    _signal = 0
    _stops_on_throw = False
    _has_listed_threads = False
    _is_watching = False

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

    async def do_threads(self, arguments: Body) -> Body:
        if not self._has_listed_threads:  # lldb 21 first answers with the threads as they were at the start.
            self._has_listed_threads = True
            await self.client.request("threads")
        return await self.client.request("threads")

    async def do_setBreakpoints(self, arguments: Body) -> Body:
        return await self.set_by_either_name(arguments)

    async def do_setExceptionBreakpoints(self, arguments: Body) -> Body:
        self._stops_on_throw = "cpp_throw" in str(arguments)
        return await self.client.request("setExceptionBreakpoints", arguments)

    async def _thrown(self, thread_id: int | None) -> Body | None:
        with contextlib.suppress(HaltpointError):
            return await self.call("thrown", thread=thread_id) if self._stops_on_throw else None
        return None

    async def _report_breakpoint(self, stopped: Body) -> None:
        is_throw = await self._thrown(stopped.get("threadId"))
        self.emit("stopped", {**stopped, "reason": "exception"} if is_throw else stopped)

    async def ask_process_id(self) -> int:
        found = re.search(r"Process (\d+)", await self.run_command("process status"))
        return int(found[1]) if found else 0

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
        found = re.match(r"signal (SIG\w+):? ?(.*)", body.get("description") or "", re.DOTALL)
        return {"exceptionId": found[1], "description": found[2]} if found else body

    def _watch(self, process_id: object) -> None:
        if LINUX and self.is_local and isinstance(process_id, int) and not self._is_watching:
            self._is_watching = True
            self.background(self._recover_exit(process_id))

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

    def hear(self, event: str, body: Body) -> None:
        if event == "stopped":
            text = str(body.get("description") or body.get("text") or "")
            found = re.search(r"signal (SIG\w+)", text)
            self._signal = signal_number(found[1]) if found and found[1] != "SIGSTOP" else 0
            if found and found[1] == "SIGSTOP":
                body = {**body, "reason": "pause", "description": None}
            elif text.startswith(("watchpoint", "data breakpoint")):
                ids = [int(number) for number in re.findall(r"point (\d+)", text)]
                body = {**body, "reason": "data breakpoint", "description": None, "hitBreakpointIds": ids}
            elif body.get("reason") == "function breakpoint":
                body = {**body, "reason": "breakpoint"}
            elif body.get("reason") == "breakpoint" and self._stops_on_throw:
                self.background(self._report_breakpoint(body))  # CodeLLDB calls a throw a breakpoint.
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
