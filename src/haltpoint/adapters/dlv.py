"""Go, through Delve."""

import asyncio
import base64
import contextlib
import functools
import os
import re
from collections.abc import Sequence
from typing import ClassVar

from haltpoint.adapters import dlv_panics, finding
from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.dlv_hits import MissedHits
from haltpoint.adapters.dlv_values import contents_first
from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.errors import HaltpointError
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Attach, Launch, is_served
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.inside.native.calls import CHILD_MARK

_PANICS = "any-panic"
_UNCAUGHT = ("unrecovered-panic", "runtime-fatal-throw")
_STARTS = ("syscall.forkExec", "syscall.Exec")
_EXAMINED_BYTES = 1000
_MAX_PAUSE_RETRIES, _MAX_CHECKED_THREADS = 10, 32
_CHATTER = ("Type 'dlv help'", "Process ", "Detaching", "Building ", "Closing client session")


class _Connection(Connection):
    stops_on_attach = False
    counts_hits = False  # Its count starts again whenever a file's breakpoints are sent.
    capability_overrides: ClassVar[Body] = {
        "supportsRestartRequest": False,  # It would not build again.
        "supportsLogPoints": False,  # Its own add a prefix, and cannot be counted.
        "supportsSetExpression": True,
        "supportsStepBack": False,
        "supportsWriteMemoryRequest": False,
        "supportsHitConditionalBreakpoints": True,
    }

    _pause_retries = 0
    _sources: frozenset[str] = frozenset()
    _watched: Sequence[tuple[int, int, int]] = ()
    """The id, address and size of each watchpoint that stops on every write."""
    _is_paused = False
    _own_step: asyncio.Event | None = None
    _functions: Sequence[Body] = ()
    _stops_on_panics = _is_at_panic = False
    _filters: list[str] | None = None
    _panic_id: int | None = None

    @functools.cached_property
    def _missed(self) -> MissedHits:
        return MissedHits(self.client)

    def add_capabilities(self, capabilities: Body) -> None:
        # It kills a program that it has launched, whatever it is told.
        super().add_capabilities({**capabilities, "supportTerminateDebuggee": self.kind == "attach"})
        if filters := capabilities.get("exceptionBreakpointFilters"):
            self.capabilities["exceptionBreakpointFilters"] = [*filters, {"filter": _PANICS}]

    async def do_setExceptionBreakpoints(self, arguments: Body) -> Body:
        """Delve has no filter for a panic that is recovered, so a function breakpoint stands in."""
        if self._stops_on_panics != (_PANICS in arguments["filters"]):
            self._stops_on_panics = not self._stops_on_panics
            await self.do_setFunctionBreakpoints({"breakpoints": self._functions})
        filters = [each for each in arguments["filters"] if each != _PANICS]
        if filters != self._filters:  # It refuses the request while the program runs.
            await self.client.request("setExceptionBreakpoints", {**arguments, "filters": filters})
            self._filters = filters
        return {}

    async def do_setFunctionBreakpoints(self, arguments: Body) -> Body:
        self._functions = arguments["breakpoints"]
        asked = [*self._functions, *[{"name": dlv_panics.BEGINS}] * self._stops_on_panics]
        body = await self.client.request("setFunctionBreakpoints", {"breakpoints": asked})
        answers = body.get("breakpoints") or []
        self._panic_id = answers.pop().get("id") if self._stops_on_panics and answers else None
        self._missed.note_breakpoints("", arguments["breakpoints"], answers)
        return {"breakpoints": answers}

    async def do_configurationDone(self, arguments: Body) -> Body:
        if self.kind == "launch":
            with contextlib.suppress(Refused):
                await self._log_starts()
        return await self.client.request("configurationDone", arguments)

    async def _log_starts(self) -> None:
        """Has Delve tell of each program that this one runs. Only a line can have a logpoint."""
        asked = [{"name": name} for name in _STARTS]
        found = (await self.client.request("setFunctionBreakpoints", {"breakpoints": asked}))["breakpoints"]
        await self.do_setFunctionBreakpoints({"breakpoints": self._functions})
        lines: dict[str, list[Body]] = {}
        for each in filter(self.is_bound, found):
            logpoint = {"line": each["line"], "logMessage": f"{CHILD_MARK} {{argv0}}"}
            lines.setdefault(each["source"]["path"], []).append(logpoint)
        for path in lines.keys() - self._sources:
            await self.client.request(
                "setBreakpoints", {"source": {"path": path}, "breakpoints": lines[path]}
            )

    async def do_setBreakpoints(self, arguments: Body) -> Body:
        self._sources |= {arguments["source"]["path"]}
        body = await self.set_by_either_name(arguments)
        path, answers = arguments["source"]["path"], body.get("breakpoints") or []
        self._missed.note_breakpoints(path, arguments["breakpoints"], answers)
        return body

    async def do_setDataBreakpoints(self, arguments: Body) -> Body:
        body = await self.client.request("setDataBreakpoints", arguments)
        self._watched = [
            (answer["id"], int(place[2], 16), int(place[1]))
            for asked, answer in zip(arguments["breakpoints"], body.get("breakpoints") or (), strict=False)
            if (place := re.search(r"\[(\d+)\]byte\)\((0x\w+)", asked["dataId"]))
            and "id" in answer
            and asked.get("accessType") != "read"
            and not asked.get("condition")
        ]
        return body

    async def do_continue(self, arguments: Body) -> Body:
        """Delve misses a write by the very instruction that it resumes from."""
        if missed := await self._missed.take():
            self.emit("stopped", missed)
            return {}
        if self._watched and not self._is_paused:
            before, self._own_step = await self._watched_bytes(), asyncio.Event()
            try:
                await self.client.request("stepIn", {**arguments, "granularity": "instruction"})
                await self._own_step.wait()
            finally:
                self._own_step = None
            if changed := [key for key, data in (await self._watched_bytes()).items() if before[key] != data]:
                self.emit("stopped", {**arguments, "reason": "data breakpoint", "hitBreakpointIds": changed})
                return {}
        return await self.client.request("continue", arguments)

    async def _watched_bytes(self) -> dict[int, Body]:
        return {
            key: await self.do_readMemory({"memoryReference": hex(address), "count": size})
            for key, address, size in self._watched
        }

    def detach_requests(self) -> list[tuple[str, Body]]:
        if self.arguments.get("mode") != "remote":
            return super().detach_requests()
        # A headless dlv would stay as it is: halted, and with our breakpoints.
        paths = {spelling for path in self._sources for spelling in (path, os.path.realpath(path))}
        *clear, leave = super().detach_requests()
        clear += [("setBreakpoints", {"source": {"path": path}, "breakpoints": []}) for path in paths]
        return [*clear, ("setFunctionBreakpoints", {"breakpoints": []}), ("continue", {"threadId": 1}), leave]

    async def do_evaluate(self, arguments: Body) -> Body:
        expression = arguments["expression"].strip()
        if re.match(r"dlv\s", expression):
            raise Refused("evaluate", "it is a command, not an expression.")
        try:
            # In any other context, Delve cuts the text at 256 characters.
            body = await self.client.request("evaluate", {**arguments, "context": "variables"})
            return {**body, "result": contents_first(body["result"])}
        except Refused as refusal:
            is_assignment = arguments.get("context") == "repl" and "expected '=='" in str(refusal)
            if "without using 'call'" not in str(refusal) and not is_assignment:
                raise Refused(
                    "evaluate", str(refusal).removeprefix("Unable to evaluate expression: ")
                ) from None
        return await self.client.request("evaluate", {**arguments, "expression": f"call {expression}"})

    async def do_setExpression(self, arguments: Body) -> Body:
        asked = {"frameId": arguments["frameId"], "context": "watch"}
        await self.client.request(
            "evaluate", {**asked, "expression": f"call {arguments['expression']} = {arguments['value']}"}
        )
        self.emit("invalidated", {})
        body = await self.client.request("evaluate", {**asked, "expression": arguments["expression"]})
        return {**body, "value": body["result"]}

    async def do_variables(self, arguments: Body) -> Body:
        body = await self.client.request("variables", arguments)
        # `~r0` is a result that has no name.
        listed = [each for each in body.get("variables") or () if not each["name"].startswith("~r")]
        for each in listed:
            each["value"] = contents_first(each["value"])
        return {"variables": listed}

    async def do_readMemory(self, arguments: Body) -> Body:
        """Delve's own request reads only within a slice or string that it has shown."""
        start, count = int(arguments["memoryReference"], 0) + arguments.get("offset", 0), arguments["count"]
        data = b""
        for offset in range(0, count, _EXAMINED_BYTES):
            command = (
                f"dlv x -fmt hex -size 1 -count {min(_EXAMINED_BYTES, count - offset)} {start + offset:#x}"
            )
            printed = (await self.client.request("evaluate", {"expression": command, "context": "repl"}))[
                "result"
            ]
            data += bytes.fromhex("".join(re.findall(r"\s0x([0-9a-f]{2})\b", printed)))
        return {"address": hex(start), "data": base64.b64encode(data).decode()}

    async def do_stackTrace(self, arguments: Body) -> Body:
        body = await self.client.request("stackTrace", arguments)
        for frame in body.get("stackFrames") or ():
            frame["name"] = _by_package(frame["name"], (frame.get("source") or {}).get("path"))
        return body

    async def do_threads(self, arguments: Body) -> Body:
        threads = (await self.client.request("threads")).get("threads") or []
        return {"threads": [{**each, "name": f"goroutine {each['id']}"} for each in threads]}

    async def do_exceptionInfo(self, arguments: Body) -> Body:
        if self._is_at_panic:
            return {"exceptionId": "panic", "description": await self._panic_text(arguments["threadId"])}
        body = await self.client.request("exceptionInfo", arguments)
        return {**body, "description": re.sub(r'^"(.*)"$', r"\1", body.get("description", ""))}

    async def _panic_text(self, thread_id: int) -> str:
        stack = (await self.client.request("stackTrace", {"threadId": thread_id, "levels": 4}))["stackFrames"]
        asked, value = {"expression": "e", "frameId": stack[0]["id"], "context": "watch"}, ""
        with contextlib.suppress(Refused):
            # Delve 1.27 can read an interface in registers only once it has read one in memory.
            await self.client.request("evaluate", {**asked, "expression": "runtime.divideError"})
        with contextlib.suppress(Refused):
            value = (await self.client.request("evaluate", asked))["result"]
        return dlv_panics.message(value, (each["name"] for each in stack))

    async def _report_pause(self, stopped: Body) -> None:
        """Go preempts with a signal, and at the handler's start Delve loses the frame that was running."""
        with contextlib.suppress(HaltpointError):
            if self._pause_retries < _MAX_PAUSE_RETRIES and await self._has_lost_a_frame():
                self._pause_retries += 1
                thread = {"threadId": stopped.get("threadId", 1)}
                await self.client.request("continue", thread)
                await self.client.request("pause", thread)
                return
        self._pause_retries = 0
        self.emit("stopped", stopped)

    async def _has_lost_a_frame(self) -> bool:
        goroutines = (await self.client.request("threads")).get("threads") or ()
        for each in [each for each in goroutines if "(Thread " in each["name"]][:_MAX_CHECKED_THREADS]:
            stack = await self.client.request("stackTrace", {"threadId": each["id"], "levels": 4})
            names = [frame["name"] for frame in stack.get("stackFrames") or ()]
            if "???" in names and names[0].lower().endswith("sigtramp"):
                return True
        return False

    def on_event(self, event: str, body: Body) -> None:
        if self._own_step and event in ("stopped", "terminated"):
            self._own_step.set()
            if event == "stopped":
                return
        if event == "stopped":
            self._missed.note_stop(body)
            self._is_paused = body.get("reason") == "pause"
            self._is_at_panic = self._panic_id in (body.get("hitBreakpointIds") or ())
            if self._is_at_panic:
                body = {**body, "reason": "exception", "hitBreakpointIds": []}
        if event == "stopped" and body.get("reason") == "function breakpoint":
            body = {**body, "reason": "breakpoint"}
        if event == "stopped" and str(body.get("text")).startswith("error evaluating expression"):
            self.emit("output", {"category": "important", "output": f"A condition failed: {body['text']}"})
            body = {**body, "reason": "breakpoint"}
        if event == "stopped" and self._is_paused:
            self.host.background(self._report_pause(body))
        elif event == "output" and CHILD_MARK in str(body.get("output")):
            named = re.search(rf'{CHILD_MARK} "(.*)"', body["output"])
            what = f"`{os.path.basename(named[1])}`" if named else "a child process"
            self.host.unseen(BlindSpot("process", f"the program started {what}, which was not followed"))
        elif event == "output" and body.get("category") == "console":
            text = str(body.get("output"))
            if status := re.match(r"Process \d+ has exited with status (-?\d+)", text):
                self.emit("exited", {"exitCode": int(status[1])})
            elif not text.startswith(_CHATTER):
                self.emit(event, {"category": "important", "output": text})
        else:
            self.emit(event, body)


def _by_package(function: str, path: str | None) -> str:
    """Delve names a package by the end of its import path, which may be a version: `v2`, or `yaml%2ev3`."""
    versioned = re.match(r"(?:[\w-]+%2e)?v\d+(?:_test)?(?=\.)", function)
    if not (versioned and path):
        return function
    clauses = (re.match(r"package (\w+)\s*(?:$|;|/[/*])", line) for line in source_lines(path))
    return next((found[1] + function[versioned.end() :] for found in clauses if found), function)


class Delve(Adapter):
    name = "dlv"
    how_to_get = "Call install_adapter with adapter=dlv, which needs Go."
    command_pattern = r"\bdlv\b"
    version_flag = "version"
    transport = "tcp"
    stepping_notes = ("Step interrupted",)
    needs_source = False
    connection_type = _Connection
    exception_filters: ClassVar = {"all": (*_UNCAUGHT, _PANICS), "uncaught": _UNCAUGHT}

    @classmethod
    def find(cls) -> list[str] | None:
        places = (finding.installed("dlv", "dlv"), finding.on_path("dlv", also=["$GOBIN", "$GOPATH/bin"]))
        return next(([str(path)] for place in places for path in place), None)

    async def command(self) -> list[str]:
        if is_served(self.target):
            return []  # A headless dlv speaks DAP itself.
        words = await super().command()
        return words if not words or "dap" in words else [*words, "dap"]

    def port_arguments(self, port: int) -> list[str]:
        return ["--listen", f"127.0.0.1:{port}", "--check-go-version=false"]

    def with_overrides(self, arguments: Body) -> Body:
        merged = {"hideSystemGoroutines": True, "stackTraceDepth": 500, **super().with_overrides(arguments)}
        return {**merged, "mode": arguments["mode"]}

    async def launch_arguments(self, target: Launch) -> Body:
        console = await self.open_console()
        return {
            "mode": "exec",
            "program": self.there(target.program),
            "args": list(target.args),
            "cwd": self.there(target.cwd),
            # Delve sets this variable for its own builds.
            "env": {**({} if self.is_remote else {"CGO_CFLAGS": os.environ.get("CGO_CFLAGS")}), **target.env},
            "stdinFrom": console and console.input_path,
            "stdoutTo": console and console.output_path,
            "stderrTo": console and console.output_path,
            "outputMode": None if console else "remote",
        }

    async def attach_arguments(self, target: Attach) -> Body:
        return {"mode": "remote"} if target.address else {"mode": "local", "processId": target.process_id}
