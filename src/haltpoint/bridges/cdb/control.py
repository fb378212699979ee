"""Starts, resumes, stops and releases the target, and finds out why it has stopped.

`move` is the command that the target runs under, or "start". Commands may be sent only while it is None.
"""

import contextlib
import functools
import re
from collections.abc import Iterator

from haltpoint.bridges.cdb import lines, parsers
from haltpoint.bridges.cdb.breakpoints import Breakpoints
from haltpoint.bridges.cdb.console import BREAK_SECONDS, Console, DebuggerExited, Interrupted
from haltpoint.bridges.cdb.machine import Machine
from haltpoint.bridges.cdb.points import FIRST_NUMBER, Points
from haltpoint.bridges.cdb.results import Event
from haltpoint.bridges.cdb.values import Values
from haltpoint.bridges.dap_server import Emit
from haltpoint.core import faults
from haltpoint.core.errors import BadRequest, HaltpointError, Unanswered
from haltpoint.dap.types import Body

_BREAK, _SINGLE_STEPS, _WOW64_BREAK = 0x80000003, (0x80000004, 0x4000001E), 0x4000001F
_BREAK_INS = (_BREAK, _WOW64_BREAK, 0x80000007, 0x40010005, 0x40010008)
_EXCEPTIONS = (
    "av",
    "ch",
    "clr",
    "dm",
    "dz",
    "c000008e",
    "eh",
    "gp",
    "ii",
    "iov",
    "ip",
    "isc",
    "lsq",
    "sov",
    "*",
)
"""Those that a program may handle. `*` covers only the ones that have no filter of their own."""
_STEPS = ("p", "t", "gu")
_QUITS = re.compile(
    r"(?im)\x02|(?:^|[;{])[^\S\n]*+(?:q[qd]?|\.detach|\.abandon|\.restart)[^\S\n]*+(?:$|[;}])"
)
_DEBUGGER_NOTICE = re.compile(
    r"\([0-9a-f]+\.[0-9a-f]+\): .* - code |Break instruction exception - code|First chance exceptions are"
    r"|This exception may be|Breakpoint \d+ hit|\*.{70,80}\*$|Subcode: "
)
_EXIT_SECONDS = 0.5
_RELOAD_SECONDS = 15.0
_RELEASE_TRIES = 3


class Control:
    def __init__(self, console: Console, options: Body, emit: Emit) -> None:
        """`options` are the arguments of launch or attach. `emit` sends an event."""
        self.console, self._emit = console, emit
        self._is_dump, self._attaches = bool(options.get("isDump")), bool(options.get("attaches"))
        self._stops_on_entry = bool(options.get("stopOnEntry"))
        self.machine = Machine(console, bool(options.get("isKernel")), options.get("faultingThread"))
        self.points = Points(console)
        self.values = Values(console, self.machine)
        self.breakpoints = Breakpoints(console, self.machine, self.points, emit)
        self.move: str | None = "start"
        self._fault: faults.Fault | None = None
        self._event = Event("none", 0, "", "")
        self.has_exited = self._is_pausing = self._by_line = self._stops_on_load = False
        self._expects_wow64 = not self._attaches
        self._breakpoint_errors: list[str] = []
        self._is_connected, console.on_line = False, self._on_startup_line
        console.start()

    def _on_startup_line(self, line: str) -> None:
        self._is_connected |= line.startswith("Connected to ")

    def begin(self) -> None:
        """Sets the debugger up, at its first prompt."""
        self.move, self._is_connected, self.console.on_line = None, True, self._on_line
        self.console.ask(".prompt_allow -dis -ea -reg -src -sym")
        if not self._is_dump:
            self._event = parsers.event(self.console.run(".lastevent"))
            if self._event.kind == "exit":
                raise BadRequest(f"The program ended as it loaded, with the code {self._event.code:#x}.")
            self._stop_on_exceptions(caught=False)
            with self._errors_as_notes():  # Either may have symbols to fetch.
                if self.machine.is_kernel:  # Until then, it knows no module but the kernel itself.
                    self.console.ask(".reload", seconds=min(_RELOAD_SECONDS, self.console.timeout))
                self._leave_break_in_thread(None)

    def _stop_on_exceptions(self, caught: bool) -> None:
        if not self.machine.is_kernel:
            self.console.run("; ".join(f"{'sxe' if caught else 'sxd'} {each}" for each in _EXCEPTIONS))

    def _on_line(self, line: str) -> None:
        if self.points.consume(line) or lines.is_noise(line) or _DEBUGGER_NOTICE.match(line):
            return
        if line.startswith(("Too many data breakpoints", "Unable to insert breakpoint")):
            self._breakpoint_errors = [*self._breakpoint_errors[:3], line]
        else:  # It came through OutputDebugString or DbgPrint.
            self._emit("output", {"category": "stdout", "output": line + "\n"})

    def _note(self, text: str) -> None:
        self._emit("output", {"category": "important", "output": text})

    # Requests

    def on_configurationDone(self, arguments: Body) -> None:
        if self._is_dump:
            return
        if self._stops_on_entry:
            self._report({"reason": "pause" if self._attaches else "entry"})
        else:
            self._resume("g")

    def on_setExceptionBreakpoints(self, arguments: Body) -> None:
        self._stop_on_exceptions(caught="first_chance" in arguments["filters"])

    def on_exceptionInfo(self, arguments: Body) -> Body:
        if not (fault := self._fault):
            raise BadRequest("The target did not stop on an exception.")
        return {"exceptionId": fault.name, "description": fault.description, "breakMode": "unhandled"}

    def on_continue(self, arguments: Body) -> Body:
        self._resume("g")
        return {"allThreadsContinued": True}

    def _step(self, move: str, arguments: Body) -> None:
        self.machine.select_thread(arguments["threadId"])
        self._resume(move, by_line=arguments.get("granularity") != "instruction")

    on_next = functools.partialmethod(_step, "p")
    on_stepIn = functools.partialmethod(_step, "t")
    on_stepOut = functools.partialmethod(_step, "gu")

    def on_pause(self, arguments: Body) -> None:
        if self.move:
            self._is_pausing = True
            self.console.break_in()

    # Running and stopping

    def _resume(self, move: str, by_line: bool = False) -> None:
        if move in ("p", "t"):
            self.console.run("l+t" if by_line else "l-t")
        # A stop for a module would end a step, so breakpoints catch up after it instead.
        stops_on_load = bool(self.breakpoints.pending) and move == "g"
        if stops_on_load != self._stops_on_load:
            self.console.run("sxe ld" if stops_on_load else "sxn ld")
        is_unhandled = self._event.kind == "exception" and self._fault and self._event.code not in _BREAK_INS
        self.console.start("gn" if move == "g" and is_unhandled else move)
        self.move, self._by_line, self._stops_on_load, self._fault = move, by_line, stops_on_load, None

    def handle_prompt(self) -> None:
        """Reports the stop that brought the debugger to its prompt, or resumes if it is of no interest."""
        move, stop = self.move or "g", self._explain_stop()
        with self._errors_as_notes():
            if stop is None and move == "g":
                self._resume("g")
            elif stop and stop["reason"] == "step" and self._is_at_prologue(move):
                self._resume("p", by_line=True)
        if not self.move:
            self._report(stop or {"reason": "pause"})

    @contextlib.contextmanager
    def _errors_as_notes(self) -> Iterator[None]:
        """Turns an error into a note, so that a slow or odd answer about a stop does not end the session."""
        try:
            yield
        except HaltpointError as error:
            self._note(str(error))

    def _is_at_prologue(self, move: str) -> bool:
        if move != "t" or not self._by_line:
            return False
        place = self.machine.symbol_at(self.machine.register("pc"))
        return place.line is not None and not place.offset

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Stops a running target for a moment."""
        move, was_pausing = self.move, self._is_pausing
        if move is None:
            yield
            return
        self.on_pause({})
        if self.console.is_busy:
            raise Unanswered("The target runs, and did not stop when asked.")
        stop = self._explain_stop() or {"reason": "pause"}
        try:
            yield
        finally:
            if stop == {"reason": "pause"} and move == "g" and not was_pausing:
                with self._errors_as_notes():
                    self._resume("g")
            if not self.move:
                self._report(stop)

    def _report(self, stop: Body) -> None:
        if stop["reason"] == "exit":
            self.console.write("q")
            self._emit("exited", {"exitCode": self._event.code})
            self._emit("terminated", {})
        else:
            with self._errors_as_notes():
                stop = {**stop, "threadId": self.machine.current_thread()}
            self._emit("stopped", {**stop, "allThreadsStopped": True})

    def _explain_stop(self) -> Body | None:
        """The body of the `stopped` event; None if the stop is of no interest to the caller."""
        with self._errors_as_notes():
            return self._read_stop()
        return {"reason": "unknown", "description": "DbgEng did not say why it stopped."}

    def _read_stop(self) -> Body | None:
        move, was_pausing, before = self.move, self._is_pausing, self._event
        thread = self.machine.selected
        self.move, self._is_pausing, self.machine.break_in_thread = None, False, None
        self.machine.clear_cache()
        self.values.scopes.items.clear()
        stopping = self.points.take_stopping(was_pausing)
        event = self._event = parsers.event(self.console.run(".lastevent"))
        if event.kind == "exit":
            self.has_exited = True
            return {"reason": "exit"}
        self.points.remove_spent()
        if self.breakpoints.pending:
            with self._errors_as_notes():
                self.breakpoints.bind_in_new_modules()
        if errors := self._breakpoint_errors:
            self._breakpoint_errors = []
            self._note(f"DbgEng says: {' '.join(errors)}")
            return {"reason": "pause", "description": errors[0]}
        if stopping:
            for each in stopping:
                if each.error and each.breakpoint_id:
                    self._note(each.error.capitalize())
            ids = [each.breakpoint_id for each in stopping if each.breakpoint_id]
            is_data = all(each.site.access in ("r", "w") for each in stopping)
            return {"reason": "data breakpoint" if is_data else "breakpoint", "hitBreakpointIds": ids}
        if event.kind == "exception" and event.code not in _SINGLE_STEPS and (event != before or move == "g"):
            return self._exception(event, was_pausing, thread)
        if was_pausing:
            return {"reason": "pause"}
        is_callers = event.kind == "breakpoint" and event.code < FIRST_NUMBER and event != before
        if move in _STEPS and not is_callers:
            return {"reason": "step"}
        if event.kind == "load" and self._stops_on_load:
            return None
        return {"reason": "breakpoint" if event.kind == "breakpoint" else "pause", "description": event.text}

    def _exception(self, event: Event, was_pausing: bool, thread: int | None) -> Body | None:
        current = self.machine.current_thread()
        if self.machine.is_kernel and (found := parsers.bugcheck(self.console.run(".bugcheck")))[0]:
            self._fault = faults.of_bugcheck(found[0], current, found[1])
        elif event.code in _BREAK_INS and (self._leave_break_in_thread(thread) or was_pausing):
            return {"reason": "pause"} if was_pausing else None  # None: a break-in that came late.
        elif event.code == _WOW64_BREAK and self._expects_wow64:
            self._expects_wow64 = False  # A 32-bit program's second loader announces itself too.
            return None
        else:
            record: tuple[int, int, list[int]] | None = None
            with self._errors_as_notes():
                record = parsers.exception(self.console.run(".exr -1"))
            code, address, parameters = record or (event.code, self.machine.register("pc"), [])
            self._fault = faults.of_windows(code, current, address, parameters)
        return {"reason": "exception", "text": self._fault and self._fault.name, "description": event.text}

    def _leave_break_in_thread(self, previous: int | None) -> bool:
        """Selects another thread if this one exists only to stop the program. Returns whether it did."""
        if self.machine.is_kernel or len(self.machine.list_threads()) < 2:
            return False
        if not any("DbgUiRemoteBreakin" in (each.place.name or "") for each in self.machine.frames(3)):
            return False
        self.machine.break_in_thread = self.machine.current_thread()
        others = [each.id for each in self.machine.list_threads()]
        self.machine.select_thread(previous if previous and previous in others else others[0])
        return True

    def on_command(self, arguments: Body) -> Body:
        """Runs the caller's own commands. They may do anything, such as run the target to its end."""
        text = arguments["text"]
        self.values.restore_context(arguments.get("thread"))
        if _QUITS.search(text):
            raise BadRequest("that would end the session, and could leave the target frozen. Call detach.")
        output, ending = [], ""
        try:  # An empty line would repeat the command before it.
            output = self.console.ask(*filter(None, map(str.strip, text.splitlines())))
        except Interrupted as cut:
            output, ending = cut.partial, f"\n[interrupted {cut.why}]"
        shown = "\n".join(line for line in output if not self.points.consume(line)) + ending
        selected = self.machine.selected
        if self.console.is_busy:
            return {"output": f"{shown}\n[the debugger is still busy]"}
        self.console.cancelled.clear()
        if self._is_dump or parsers.event(self.console.run(".lastevent")) == self._event:
            self.machine.clear_cache()
        else:
            self.move, self._is_pausing = "p", bool(ending)
            self._emit("continued", {"threadId": selected, "allThreadsContinued": True})
            self._report(self._explain_stop() or {"reason": "pause"})
        return {"output": shown}

    def leave(self, terminate: bool | None) -> None:
        """Ends the debugger, and by default a program that it launched. A kernel is always left running."""
        terminate = not self._attaches if terminate is None else terminate
        console, is_live = self.console, not (self._is_dump or self.has_exited)
        console.cancelled.clear()
        with contextlib.suppress(DebuggerExited):
            if is_live and self.machine.is_kernel:
                self._release_kernel()
            elif is_live:
                if self.move != "start":
                    console.break_in()
                console.write("bc *", *((".kill", "q") if terminate else ("qd",)))
            else:
                console.write("q")
        console.close(_EXIT_SECONDS if terminate or not is_live or self.machine.is_kernel else BREAK_SECONDS)

    def _release_kernel(self) -> None:
        """Resumes the kernel, which quitting would leave frozen. The commands go first, as time is short."""
        console = self.console
        for _ in range(_RELEASE_TRIES):
            was_busy = console.is_busy
            console.start("bc *")
            console.write("g")
            if not self._is_connected:
                console.wait(_EXIT_SECONDS)
            if self._is_connected and was_busy:
                console.break_in()
            elif self._is_connected:
                console.wait(BREAK_SECONDS)
            console.start()
            # Nothing confirms that it runs. A prompt means that it stopped again, as for a late break-in.
            if not console.wait(_EXIT_SECONDS):
                break
        console.write("\x02")
