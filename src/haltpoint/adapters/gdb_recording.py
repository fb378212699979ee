"""Running a native program backwards: on rr's recording where rr works, else on gdb's `record full`."""

import asyncio
import contextlib
import dataclasses
import functools
from pathlib import Path
from typing import Any, NoReturn

from haltpoint.adapters.native import Native, NativeConnection, loader
from haltpoint.core.errors import AdapterFailed, BadRequest, HaltpointError, NotSupported
from haltpoint.core.target import Launch
from haltpoint.core.waiting import first_of
from haltpoint.dap import transports
from haltpoint.dap.types import Body
from haltpoint.process.system import find_program

INSTRUCTIONS_PER_MB = 4000
_PROBE_SECONDS = 10
# glibc chooses its routines by these features, and gdb cannot record many of their instructions.
_PLAIN_CPU = "glibc.cpu.hwcaps=" + ",".join(
    f"-{feature}"
    for feature in (
        *("AVX", "AVX2", "AVX512F", "AVX512VL", "AVX512BW", "AVX_Fast_Unaligned_Load"),
        *("FMA", "FMA4", "BMI2", "XSAVE", "XSAVEC"),
    )
)
_MOVES = {
    "continue": "continue",
    "next": "next",
    "stepIn": "step",
    "stepOut": "finish",
    "stepBack": "reverse-next",
    "reverseContinue": "reverse-continue",
}
_CHANGES = {
    "setVariable": "supportsSetVariable",
    "setExpression": "supportsSetExpression",
    "writeMemory": "supportsWriteMemoryRequest",
    "goto": "supportsGotoTargetsRequest",
}
_GOING_BACK = "step_back and reverse_continue go back from here"
_rr_records: dict[Path, bool] = {}


class Recorder:
    """Prepares a recorded launch. With rr, that means running the program to its end."""

    def __init__(self, adapter: Native, target: Launch) -> None:
        self._target = target
        self._adapter = adapter
        self._host = adapter.host
        self._stopping: asyncio.Event | None = None

    async def request(self) -> tuple[str, Body]:
        """Whether gdb is to launch or attach, and with what arguments."""
        adapter, target = self._adapter, self._target
        if target.record:
            raise BadRequest(
                "record_packages is for Python. A native program is recorded with all its libraries: "
                "leave it out."
            )
        stays = {"staysAtMain": target.stop_on_entry and not target.test}
        if rr := await self._working_rr():
            return "attach", {**await self._replay(rr), **stays}
        tunables = ":".join(filter(None, [target.environment().get("GLIBC_TUNABLES"), _PLAIN_CPU]))
        # Binding a symbol on its first call saves the registers with xsave.
        env = {**target.env, "GLIBC_TUNABLES": tunables, "LD_BIND_NOW": "1"}
        arguments = await adapter.launch_arguments(dataclasses.replace(target, env=env))
        arguments["initCommands"].append("set can-use-hw-watchpoints 0")  # A replay trips no hardware.
        limit = self._host.settings.max_recording_mb * INSTRUCTIONS_PER_MB
        return "launch", {**arguments, **stays, "stopAtBeginningOfMainSubprogram": True, "history": limit}

    def stop(self) -> bool:
        if self._stopping:
            self._stopping.set()
        return self._stopping is not None

    async def _working_rr(self) -> Path | None:
        """rr installs anywhere, but records only where it may read the processor's counters."""
        rr, target = find_program("rr"), self._target
        if rr is None or self._adapter.is_remote:
            return None
        if rr not in _rr_records:
            argv = [str(rr), "record", "-o", str(self._host.scratch() / "rr-probe"), "true"]
            works = False
            with contextlib.suppress(HaltpointError, OSError):
                async with asyncio.timeout(_PROBE_SECONDS):
                    works = (await self._host.build(argv, target.cwd, target.environment())).code == 0
            _rr_records[rr] = works
        return rr if _rr_records[rr] else None

    async def _replay(self, rr: Path) -> Body:
        host, target = self._host, self._target
        trace, env = host.scratch() / "rr-trace", target.environment()
        argv = [str(rr), "record", "-o", str(trace), str(target.program), *target.args]
        program = await host.start_program(argv, target.cwd, env)
        host.progress("recording with rr; pause ends the program and opens what there is")
        self._stopping = asyncio.Event()
        await first_of(program.wait(), self._stopping.wait())
        self._stopping = None
        await program.end()
        if not trace.is_dir():
            raise AdapterFailed("rr recorded nothing. Its output says why.")
        port = transports.free_port()
        argv = [str(rr), "replay", "-q", "-h", transports.LOOPBACK, "-s", str(port), str(trace)]
        await host.start_adapter(argv, target.cwd, env, speaks_dap=False)
        return {
            "program": str(target.program),
            "target": f"tcp:{transports.LOOPBACK}:{port}",  # gdb tries it until rr listens.
            "initCommands": ["set sysroot /", "set remotetimeout 10000"],
        }


class Recorded(NativeConnection):
    """Goes before gdb's connection among a class's bases."""

    _has_begun = False
    _is_dropped = False
    _is_backwards = False
    _move: str | None = None
    _thread = 1
    _stop: Body | None = None
    _has_exited = False

    @property
    def _is_rr(self) -> bool:
        return self.kind == "attach"

    @functools.cached_property
    def _ready(self) -> asyncio.Event:
        return asyncio.Event()

    @functools.cached_property
    def _one_evaluation(self) -> asyncio.Lock:
        return asyncio.Lock()

    def add_capabilities(self, capabilities: Body) -> None:
        super().add_capabilities({**capabilities, "supportsStepBack": True})

    def offers(self, capability: str) -> bool:
        return super().offers(capability) and (self._is_dropped or capability not in _CHANGES.values())

    async def request(self, command: str, arguments: Body | None = None) -> Body:
        is_recording = self._has_begun and not self._is_dropped
        if command in ("stepBack", "reverseContinue") and not is_recording:
            why = "the recording has ended" if self._has_begun else "the recording begins at main"
            raise NotSupported(f"There is no history to go back through: {why}.")
        if command in _MOVES and is_recording:
            await self._travel(command, arguments or {})
            return {}
        if command in _CHANGES and is_recording:
            _refuse_change()
        if command == "evaluate" and is_recording and not self._move:
            return await self._only_read(arguments)
        try:
            body = await super().request(command, arguments)
        finally:
            if command == "configurationDone":
                self._ready.set()
        if command == "initialize":
            await self.run_command(f"python {loader(['gdb_travel'])}")
        return body

    async def _only_read(self, arguments: Body | None) -> Body:
        """A write in the past would make gdb throw away the rest of the history."""
        async with self._one_evaluation:
            await self.run_command("set may-write-memory off")
            try:
                return await super().request("evaluate", arguments)
            except HaltpointError as error:
                if "Writing to memory is not allowed" in str(error) or "may-call-functions" in str(error):
                    _refuse_change()
                raise
            finally:
                await asyncio.shield(self.run_command("set may-write-memory on"))

    async def call(self, function: str, frame_id: int | None = None, /, **arguments: Any) -> Any:
        result = await super().call(function, frame_id, **arguments)
        if function == "last_change" and self._is_backwards and {"old", "new"} <= set(result):
            result["old"], result["new"] = result["new"], result["old"]  # as the program wrote it
        return result

    async def _travel(self, request: str, arguments: Body) -> None:
        command = _MOVES[request]
        if arguments.get("granularity") == "instruction" and request in ("next", "stepIn", "stepBack"):
            command += "i"
        async with self._one_evaluation:  # Breakpoints are written to memory.
            self._move, self._stop, self._thread = request, None, arguments["threadId"]
            self._is_backwards = command.startswith("reverse")
            try:
                await self.call("travel", command=command, thread=self._thread)
            except HaltpointError:
                self._move = None
                raise

    def on_event(self, event: str, body: Body) -> None:
        if event == "haltpointMoved":
            self._arrive(body)
        elif event == "stopped" and self._move:
            self._stop = body
        elif event == "continued" and self._move:
            pass
        elif event == "stopped" and not self._has_begun and body.get("reason") != "function call":
            self.host.background(self._approach_main(body))
        else:
            if event == "exited":
                self._has_exited = True
                if not self._has_begun:
                    self._note("Nothing was recorded: gdb never saw the program reach main.")
            super().on_event(event, body)

    async def _approach_main(self, stop: Body) -> None:
        await self._ready.wait()
        hits = stop.get("hitBreakpointIds") or ()
        try:
            if self._is_rr and not hits and stop.get("reason") in ("attach", "stopped"):
                await self.run_command("tbreak -qualified main")
                await super().request("continue", {"threadId": stop["threadId"]})
                return
            self._has_begun = await self.call("begin_history", instructions=self.arguments.get("history"))
            if self._has_begun and len(hits) < 2:  # One of the hits is our own.
                if not self.arguments["staysAtMain"]:
                    await self._travel("continue", stop)
                    return
                stop = {**stop, "reason": "entry"}
        except HaltpointError as error:
            self._has_begun = self._is_dropped = True
            self._note(f"gdb cannot record this program: {error} It can still be debugged forwards.")
        self._pass_on(stop)

    def _pass_on(self, stop: Body) -> None:
        self._is_new = False  # gdb's connection has a use for the first stop, which is taken here.
        super().on_event("stopped", stop)

    def _arrive(self, outcome: Body) -> None:
        move, self._move = self._move, None
        stop = self._stop or {"threadId": self._thread, "allThreadsStopped": True, "reason": "step"}
        if outcome.get("dropped"):
            self._is_dropped = True
        if self._has_exited:
            return
        reason, note = self._explain(outcome, move)
        if note:
            self._note(note)
        if self._is_rr and stop["reason"] == "signal":
            self.host.background(self._tell_end_from_signal(stop))
        elif reason:
            self._pass_on({"threadId": stop["threadId"], "allThreadsStopped": True, "reason": reason})
        else:
            self._pass_on(stop)

    def _explain(self, outcome: Body, move: str | None) -> tuple[str | None, str | None]:
        """The reason for a stop, if it is not the one that gdb gives, and what to say of it."""
        if "error" in outcome:
            return "pause", f"gdb could not finish {move}: {outcome['error']}"
        if outcome.get("is_step"):
            return "step", None
        if outcome.get("is_exit"):
            return (
                "end",
                f"The recording ends: the program is about to exit. {_GOING_BACK}; continue lets it exit.",
            )
        if obstacle := outcome.get("obstacle"):
            return "end", (
                f"The recording ends: gdb cannot record {obstacle}. {_GOING_BACK}, and values can be read. "
                "Going forwards from here drops the history and runs on unrecorded."
            )
        if outcome.get("edge") == "start":
            kept = f"Only the last {self.arguments.get('history')} instructions are kept (max_recording_mb)."
            return (
                "entry",
                f"This is the start of the recorded history. {kept * outcome['is_trimmed']}".strip(),
            )
        if outcome.get("edge"):
            return "step", "This is as far as the program has run. Going forwards records more."
        return None, "The history is dropped, and recording has ended." if outcome.get("dropped") else None

    async def _tell_end_from_signal(self, stop: Body) -> None:
        """rr holds a program at its exit by reporting SIGKILL."""
        with contextlib.suppress(HaltpointError):
            if (await self.call("signal") or {}).get("exceptionId") == "SIGKILL":
                self._note(f"The recording ends. {_GOING_BACK}.")
                stop = {**stop, "reason": "end"}
        self._pass_on(stop)

    def _note(self, text: str) -> None:
        self.emit("output", {"category": "important", "output": text})


def _refuse_change() -> NoReturn:
    raise NotSupported(
        "A recorded program cannot be changed, nor its functions called. Launch it without record for that."
    )
