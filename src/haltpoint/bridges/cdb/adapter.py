"""The DAP requests. Each has a method `on_COMMAND`, here or in `Control`, `Breakpoints` or `Values`."""

import base64
import os
from collections.abc import Callable

from haltpoint.bridges import dap_server
from haltpoint.bridges.cdb import machine, points
from haltpoint.bridges.cdb.console import Console
from haltpoint.bridges.cdb.control import Control
from haltpoint.bridges.cdb.results import to_json
from haltpoint.core.errors import HaltpointError, NotSupported, WrongState
from haltpoint.dap.types import Body

_SUPPORTED = """ConfigurationDoneRequest ConditionalBreakpoints FunctionBreakpoints DataBreakpoints
SetVariable DataBreakpointBytes SetExpression ExceptionInfoRequest ReadMemoryRequest DisassembleRequest
ModulesRequest SteppingGranularity CancelRequest ValueFormattingOptions"""
_WHILE_RUNNING = ("initialize", "threads", "pause", "disconnect", "cancel")
_PAUSING_BRIEFLY = ("modules", *(f"set{kind}Breakpoints" for kind in ("", "Function", "Data", "Exception")))


class Bridge:
    control: Control

    def __init__(self, emit: dap_server.Emit, wake: Callable[[], None]) -> None:
        self._emit, self._wake = emit, wake
        self._threads: list[Body] = []
        self.is_open = False

    def answer(self, command: str, arguments: Body) -> Body | None:
        parts = (self.control, self.control.breakpoints, self.control.values) if self.is_open else ()
        handle = dap_server.find_handler("DbgEng", command, self, *parts)
        if not self.is_open or not self.control.move or command in _WHILE_RUNNING:
            return handle(arguments)
        if command not in _PAUSING_BRIEFLY or self.control.move == "start":
            raise WrongState("notStopped")
        with self.control.paused():
            return handle(arguments)

    def on_initialize(self, arguments: Body) -> Body:
        supported = dap_server.capabilities(_SUPPORTED, first_chance="First-chance exceptions")
        return {**supported, "supportTerminateDebuggee": True}

    def open(self, options: Body) -> None:
        """Starts the debugger for launch or attach, which is answered once `begin` has run."""
        console = Console(
            options["argv"],
            {**os.environ, **options["environment"]},
            encoding=options.get("encoding"),
            hidden=options["hidden"],
            timeout=options["commandSeconds"],
            wake=self._wake,
        )
        self.control, self.is_open = Control(console, options, self._emit), True

    def begin(self) -> None:
        self.control.begin()
        self.on_threads({})
        if process := self.control.machine.list_threads()[0].pid:
            self._emit("process", {"name": "target", "systemProcessId": process})
        self._emit("initialized", {})

    def on_cancel(self, arguments: Body) -> None:
        """Does nothing: the thread that read the request has acted on it."""

    def on_disconnect(self, arguments: Body) -> None:
        if self.is_open:
            self.is_open = False
            self.control.leave(arguments.get("terminateDebuggee"))

    def on_threads(self, arguments: Body) -> Body:
        if not self.control.move:
            known = self.control.machine.list_threads()
            self._threads = [{"id": each.id, "name": each.name or f"{each.id:#x}"} for each in known]
        return {"threads": self._threads}

    def on_modules(self, arguments: Body) -> Body:
        listed = [{"id": e.id, "name": e.name, "path": e.path} for e in self.control.machine.modules()]
        page = listed[arguments.get("startModule") or 0 :][: arguments.get("moduleCount") or None]
        return {"modules": page, "totalModules": len(listed)}

    def on_readMemory(self, arguments: Body) -> Body:
        address = _address(arguments)
        data = bytes.fromhex(self.control.machine.read(address, arguments["count"]))
        unreadable = {"unreadableBytes": missing} if (missing := arguments["count"] - len(data)) else {}
        return {"address": hex(address), "data": base64.b64encode(data).decode(), **unreadable}

    def on_disassemble(self, arguments: Body) -> Body:
        address, count = _address(arguments), arguments["instructionCount"]
        skipped = arguments.get("instructionOffset") or 0

        def exactly(wanted: int) -> list[Body]:
            """That many instructions, padded as DAP asks; if negative, those before the address."""
            found = self.control.machine.disassemble(address, wanted)[: abs(wanted)] if wanted else []
            listed = [{"address": hex(each.address), "instruction": each.text} for each in found]
            filler = [{"address": "0x0", "instruction": "??", "presentationHint": "invalid"}]
            missing = filler * (abs(wanted) - len(listed))
            return missing + listed if wanted < 0 else listed + missing

        around = exactly(min(skipped, 0)) + exactly(max(count + skipped, 0))[max(skipped, 0) :]
        return {"instructions": around[:count]}

    def on_machine(self, arguments: Body) -> Body:
        """Runs an operation of `machine/engine.py`. An error goes in the body, so that its code is kept."""
        name = arguments["operation"]
        if name not in (*machine.OPERATIONS, *points.OPERATIONS):
            raise NotSupported(f"DbgEng cannot do {name}.")
        owner = self.control.machine if name in machine.OPERATIONS else self.control.points
        try:
            if name in machine.OPERATIONS and arguments.get("thread"):
                self.control.machine.select_thread(arguments["thread"])
            return {"result": to_json(getattr(owner, name)(**arguments["arguments"]))}
        except HaltpointError as error:
            return {"error": str(error), "code": error.code}


def _address(arguments: Body) -> int:
    return int(arguments["memoryReference"], 0) + int(arguments.get("offset") or 0)
