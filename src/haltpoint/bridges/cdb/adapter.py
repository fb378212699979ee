"""The DAP requests. One is answered by the method `on_COMMAND`, here or in `Values`."""

import base64
import os
from collections.abc import Callable
from typing import Any

from haltpoint.bridges.cdb import machine, points
from haltpoint.bridges.cdb.console import Console, Ended
from haltpoint.bridges.cdb.control import Control
from haltpoint.core.errors import BadRequest, HaltpointError, NotSupported, WrongState
from haltpoint.dap.types import Body

_SUPPORTED = """ConfigurationDoneRequest ConditionalBreakpoints FunctionBreakpoints DataBreakpoints
SetVariable DataBreakpointBytes SetExpression ExceptionInfoRequest ReadMemoryRequest DisassembleRequest
ModulesRequest SteppingGranularity CancelRequest ValueFormattingOptions"""
CAPABILITIES: Body = {
    **{f"supports{name}": True for name in _SUPPORTED.split()},
    "supportTerminateDebuggee": True,
    "exceptionBreakpointFilters": [{"filter": "first_chance", "label": "First-chance exceptions"}],
}
_WHILE_RUNNING = ("initialize", "threads", "pause", "disconnect", "cancel")
_HOLDING = (
    "setBreakpoints",
    "setFunctionBreakpoints",
    "setDataBreakpoints",
    "setExceptionBreakpoints",
    "modules",
)


class Bridge:
    control: Control

    def __init__(self, emit: Callable[[str, Body], None], wake: Callable[[], None]) -> None:
        self._emit, self._wake = emit, wake
        self._options: Body = {}
        self._threads: list[Body] = []
        self.is_open = False

    def answer(self, command: str, arguments: Body) -> Body | None:
        values = self.control.values if self.is_open else None
        handle: Callable[[Body], Body | None] | None = getattr(self, f"on_{command}", None) or getattr(
            values, f"on_{command}", None
        )
        if handle is None:
            raise NotSupported(f"DbgEng cannot do {command}.")
        if not self.is_open or not self.control.move or command in _WHILE_RUNNING:
            return handle(arguments)
        if command not in _HOLDING or self.control.move == "start":
            raise WrongState("notStopped")
        with self.control.held():
            return handle(arguments)

    def on_initialize(self, arguments: Body) -> Body:
        return CAPABILITIES

    def open(self, options: Body) -> None:
        """Begins launch or attach, which is answered once `begin` has run."""
        console = Console(
            options["argv"],
            {**os.environ, **options["environment"]},
            encoding=options.get("encoding"),
            hidden=options["hidden"],
            patience=options["commandSeconds"],
            wake=self._wake,
        )
        self._options, self.control, self.is_open = options, Control(console, options, self._emit), True

    def begin(self) -> None:
        self.control.begin()
        self.on_threads({})
        if process := self.control.machine.known_threads()[0]["pid"]:
            self._emit("process", {"name": "target", "systemProcessId": process})
        self._emit("initialized", {})

    def on_configurationDone(self, arguments: Body) -> None:
        if self._options.get("isDump"):
            return
        if self._options.get("stopOnEntry"):
            self.control.report({"reason": "pause" if self._options.get("attaches") else "entry"})
        else:
            self.control.resume("g")

    def on_cancel(self, arguments: Body) -> None:
        """It has been acted on as it was read."""

    def on_disconnect(self, arguments: Body) -> None:
        if self.is_open:
            self.is_open = False
            terminate = arguments.get("terminateDebuggee")
            self.control.leave(not self._options.get("attaches") if terminate is None else terminate)

    # Moving

    def on_continue(self, arguments: Body) -> Body:
        self.control.resume("g")
        return {"allThreadsContinued": True}

    def _step(self, move: str, arguments: Body) -> None:
        self.control.resume(
            move, arguments["threadId"], by_line=arguments.get("granularity") != "instruction"
        )

    def on_next(self, arguments: Body) -> None:
        self._step("p", arguments)

    def on_stepIn(self, arguments: Body) -> None:
        self._step("t", arguments)

    def on_stepOut(self, arguments: Body) -> None:
        self._step("gu", arguments)

    def on_pause(self, arguments: Body) -> None:
        self.control.pause()

    # Breakpoints

    def on_setBreakpoints(self, arguments: Body) -> Body:
        path = arguments["source"]["path"]
        wanted = [{**each, "path": path} for each in arguments.get("breakpoints", ())]
        return self.control.breakpoints.replace(f"file {path}", wanted)

    def on_setFunctionBreakpoints(self, arguments: Body) -> Body:
        return self.control.breakpoints.replace("functions", arguments["breakpoints"])

    def on_setDataBreakpoints(self, arguments: Body) -> Body:
        if any(each.get("accessType") == "read" for each in arguments["breakpoints"]):
            raise BadRequest("A processor cannot watch reads alone. Use access_type=readWrite.")
        return self.control.breakpoints.replace("data", arguments["breakpoints"])

    def on_setExceptionBreakpoints(self, arguments: Body) -> None:
        self.control.stop_on_exceptions(caught="first_chance" in arguments["filters"])

    # Looking

    def on_threads(self, arguments: Body) -> Body:
        if not self.control.move:
            known = self.control.machine.known_threads()
            self._threads = [{"id": each["id"], "name": each["name"] or f"{each['id']:#x}"} for each in known]
        return {"threads": self._threads}

    def on_exceptionInfo(self, arguments: Body) -> Body:
        if not (fault := self.control.fault):
            raise BadRequest("The target did not stop on an exception.")
        return {"exceptionId": fault.name, "description": fault.description, "breakMode": "unhandled"}

    def on_modules(self, arguments: Body) -> Body:
        listed = [
            {key: each[key] for key in ("id", "name", "path")} for each in self.control.machine.modules()
        ]
        start = arguments.get("startModule") or 0
        return {
            "modules": listed[start:][: arguments.get("moduleCount") or None],
            "totalModules": len(listed),
        }

    def on_readMemory(self, arguments: Body) -> Body:
        address = _address(arguments)
        data = bytes.fromhex(self.control.machine.read(address, arguments["count"]))
        unreadable = {"unreadableBytes": missing} if (missing := arguments["count"] - len(data)) else {}
        return {"address": hex(address), "data": base64.b64encode(data).decode(), **unreadable}

    def on_disassemble(self, arguments: Body) -> Body:
        address, count = _address(arguments), arguments["instructionCount"]
        skipped = arguments.get("instructionOffset") or 0

        def exactly(wanted: int) -> list[Body]:
            """DAP has what cannot be read filled in. With a negative number, those before the address."""
            found = self.control.machine.disassemble(address, wanted)[: abs(wanted)] if wanted else []
            listed = [{"address": hex(each["address"]), "instruction": each["text"]} for each in found]
            filler = [{"address": "0x0", "instruction": "??", "presentationHint": "invalid"}]
            missing = filler * (abs(wanted) - len(listed))
            return missing + listed if wanted < 0 else listed + missing

        around = exactly(min(skipped, 0)) + exactly(max(count + skipped, 0))[max(skipped, 0) :]
        return {"instructions": around[:count]}

    # Requests of our own

    def on_command(self, arguments: Body) -> Body:
        self.control.values.leave_frame(arguments.get("thread"))
        return {"output": self.control.command(arguments["text"])}

    def on_machine(self, arguments: Body) -> Body:
        """An operation of `machine/engine.py`. A failure is an answer, so that its kind is kept."""
        name = arguments["operation"]
        if name not in (*machine.OPERATIONS, *points.OPERATIONS):
            raise NotSupported(f"DbgEng cannot do {name}.")
        owner: Any = self.control.machine if name in machine.OPERATIONS else self.control.points
        try:
            if name in machine.OPERATIONS and arguments.get("thread"):
                self.control.machine.select_thread(arguments["thread"])
            return {"result": getattr(owner, name)(**arguments["arguments"])}
        except Ended:
            raise
        except HaltpointError as error:
            return {"error": str(error), "code": error.code}


def _address(arguments: Body) -> int:
    return int(arguments["memoryReference"], 0) + int(arguments.get("offset") or 0)
