"""The target's life: the first prompt, running and stopping, and leaving it unharmed.

The target is at rest exactly when `move` is None. Only then may a command be asked.
"""

import contextlib
import re
from collections.abc import Callable, Iterator

from haltpoint.bridges.cdb import lines, parsers
from haltpoint.bridges.cdb.breakpoints import Breakpoints
from haltpoint.bridges.cdb.console import BREAK_SECONDS, Console, CutShort, Ended
from haltpoint.bridges.cdb.machine import Machine
from haltpoint.bridges.cdb.parsers import Event
from haltpoint.bridges.cdb.points import FIRST_NUMBER, Points
from haltpoint.bridges.cdb.values import Values
from haltpoint.core import faults
from haltpoint.core.errors import BadRequest, HaltpointError, Unanswered
from haltpoint.dap.types import Body

_BREAK, _SINGLE_STEPS, _WOW64_BREAK = 0x80000003, (0x80000004, 0x4000001E), 0x4000001F
_BREAK_INS = (_BREAK, _WOW64_BREAK, 0x80000007, 0x40010005, 0x40010008)
_EXCEPTIONS = ("av", "clr", "dz", "eh", "ii", "iov", "sov", "*")
_STEPS = ("p", "t", "gu")
_QUITS = re.compile(
    r"(?im)\x02|(?:^|[;{])[^\S\n]*+(?:q[qd]?|\.detach|\.abandon|\.restart)[^\S\n]*+(?:$|[;}])"
)
_OF_THE_DEBUGGER = re.compile(
    r"\([0-9a-f]+\.[0-9a-f]+\): .* - code |Break instruction exception - code|First chance exceptions are"
    r"|This exception may be|Breakpoint \d+ hit|\*.{70,80}\*$|Subcode: "
)
_EXIT_SECONDS = 0.5
_RELOAD_SECONDS = 15.0
_RELEASES = 3


class Control:
    def __init__(self, console: Console, options: Body, emit: Callable[[str, Body], None]) -> None:
        """`options` are the arguments of launch or attach. `emit` sends an event."""
        self.console, self._options, self._emit = console, options, emit
        self.machine = Machine(console, bool(options.get("isKernel")), options.get("faultingThread"))
        self.points = Points(console)
        self.values = Values(console, self.machine)
        self.breakpoints = Breakpoints(console, self.machine, self.points, emit)
        self.move: str | None = "start"
        self.fault: faults.Fault | None = None
        self._event = Event("none", 0, "", "")
        self.has_exited = self._is_pausing = self._by_line = self._stops_on_load = False
        self._expects_wow64 = not options.get("attaches")
        self._complaints: list[str] = []
        self._is_connected, console.on_line = False, self._hear_start
        console.start()

    def _hear_start(self, line: str) -> None:
        self._is_connected |= line.startswith("Connected to ")

    def begin(self) -> None:
        """At the first prompt."""
        self.move, self._is_connected, self.console.on_line = None, True, self._hear
        self.console.ask(".prompt_allow -dis -ea -reg -src -sym")
        if not self._options.get("isDump"):
            self._event = parsers.event(self.console.do(".lastevent"))
            if self._event.kind == "exit":
                raise BadRequest(f"The program ended as it loaded, with the code {self._event.code:#x}.")
            self.stop_on_exceptions(caught=False)
            with self._excused():  # Either may have symbols to fetch.
                if self.machine.is_kernel:  # Until then, it knows no module but the kernel itself.
                    self.console.ask(".reload", seconds=min(_RELOAD_SECONDS, self.console.patience))
                self._leave_break_in_thread(None)

    def stop_on_exceptions(self, caught: bool) -> None:
        if not self.machine.is_kernel:
            self.console.do("; ".join(f"{'sxe' if caught else 'sxd'} {each}" for each in _EXCEPTIONS))

    def _hear(self, line: str) -> None:
        if self.points.hear(line) or lines.is_chatter(line) or _OF_THE_DEBUGGER.match(line):
            return
        if line.startswith(("Too many data breakpoints", "Unable to insert breakpoint")):
            self._complaints = [*self._complaints[:3], line]
        else:  # It came through OutputDebugString or DbgPrint.
            self._emit("output", {"category": "stdout", "output": line + "\n"})

    # Running

    def resume(self, move: str, thread: int | None = None, by_line: bool = False) -> None:
        if thread is not None and move != "g":
            self.machine.select_thread(thread)
        if move in ("p", "t"):
            self.console.do("l+t" if by_line else "l-t")
        # A stop for a module would end a step, so breakpoints catch up after it instead.
        stops_on_load = self.breakpoints.awaits_modules and move == "g"
        if stops_on_load != self._stops_on_load:
            self.console.do("sxe ld" if stops_on_load else "sxn ld")
        is_unhandled = self._event.kind == "exception" and self.fault and self._event.code not in _BREAK_INS
        self.console.start("gn" if move == "g" and is_unhandled else move)
        self.move, self._by_line, self._stops_on_load, self.fault = move, by_line, stops_on_load, None

    def pause(self) -> None:
        if self.move:
            self._is_pausing = True
            self.console.break_in()

    def arrived(self) -> None:
        """The debugger is back at its prompt."""
        move, stop = self.move or "g", self._examine()
        with self._excused():
            if stop is None and move == "g":
                self.resume("g")
            elif stop and stop["reason"] == "step" and self._is_at_prologue(move):
                self.resume("p", by_line=True)
        if not self.move:
            self.report(stop or {"reason": "pause"})

    @contextlib.contextmanager
    def _excused(self) -> Iterator[None]:
        """A slow or odd answer about a stop is told of, and must not cost the session."""
        try:
            yield
        except Ended:
            raise
        except HaltpointError as error:
            self._emit("output", {"category": "important", "output": str(error)})

    def _is_at_prologue(self, move: str) -> bool:
        place = self.machine.symbol_at(self.machine.register("pc")) if move == "t" and self._by_line else {}
        return "line" in place and not place["offset"]

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Stops a running target for a moment."""
        move, was_pausing = self.move, self._is_pausing
        if move is None:
            yield
            return
        self.pause()
        if self.console.is_busy:
            raise Unanswered("The target runs, and did not stop when asked.")
        stop = self._examine() or {"reason": "pause"}
        try:
            yield
        finally:
            if stop == {"reason": "pause"} and move == "g" and not was_pausing:
                with self._excused():
                    self.resume("g")
            if not self.move:
                self.report(stop)

    def report(self, stop: Body) -> None:
        if stop["reason"] == "exit":
            self.console.write("q")
            self._emit("exited", {"exitCode": self._event.code})
            self._emit("terminated", {})
        else:
            with self._excused():
                stop = {**stop, "threadId": self.machine.current_thread()}
            self._emit("stopped", {**stop, "allThreadsStopped": True})

    def _examine(self) -> Body | None:
        """Why the target has stopped; None if it is for no reason of the caller's."""
        with self._excused():
            return self._reason()
        return {"reason": "unknown", "description": "DbgEng did not say why it stopped."}

    def _reason(self) -> Body | None:
        move, was_pausing, before = self.move, self._is_pausing, self._event
        thread = self.machine.selected
        self.move, self._is_pausing, self.machine.break_in_thread = None, False, None
        self.machine.forget()
        self.values.forget()
        stopping = self.points.behind_stop(was_pausing)
        event = self._event = parsers.event(self.console.do(".lastevent"))
        if event.kind == "exit":
            self.has_exited = True
            return {"reason": "exit"}
        self.points.remove_spent()
        if self.breakpoints.awaits_modules:
            with self._excused():
                self.breakpoints.bind_in_new_modules()
        if complaints := self._complaints:
            self._complaints = []
            self._emit("output", {"category": "important", "output": f"DbgEng says: {' '.join(complaints)}"})
            return {"reason": "pause", "description": complaints[0]}
        if stopping:
            for each in stopping:
                if each.error and "breakpoint" in each.wanted:
                    self._emit("output", {"category": "important", "output": each.error.capitalize()})
            ids = [each.wanted["breakpoint"] for each in stopping if "breakpoint" in each.wanted]
            is_data = all(each.wanted.get("access") in ("r", "w") for each in stopping)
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
        if self.machine.is_kernel and (found := parsers.bugcheck(self.console.do(".bugcheck")))[0]:
            self.fault = faults.of_bugcheck(found[0], current, found[1])
        elif event.code in _BREAK_INS and (self._leave_break_in_thread(thread) or was_pausing):
            return {"reason": "pause"} if was_pausing else None  # Or one that came too late for its purpose.
        elif event.code == _WOW64_BREAK and self._expects_wow64:
            self._expects_wow64 = False  # A 32-bit program's second loader announces itself too.
            return None
        else:
            record: tuple[int, int, list[int]] | None = None
            with self._excused():
                record = parsers.exception(self.console.do(".exr -1"))
            code, address, parameters = record or (event.code, self.machine.register("pc"), [])
            self.fault = faults.of_windows(code, current, address, parameters)
        return {"reason": "exception", "text": self.fault and self.fault.name, "description": event.text}

    def _leave_break_in_thread(self, previous: int | None) -> bool:
        """Whether the current thread was only there to stop the program. If so, another is chosen."""
        if self.machine.is_kernel or len(self.machine.known_threads()) < 2:
            return False
        if not any("DbgUiRemoteBreakin" in each.get("name", "") for each in self.machine.frames(3)):
            return False
        self.machine.break_in_thread = self.machine.current_thread()
        others = [each["id"] for each in self.machine.known_threads()]
        self.machine.select_thread(previous if previous and previous in others else others[0])
        return True

    # The caller's own commands

    def command(self, text: str) -> str:
        """Their output. They may do anything, such as run the target to its end."""
        if _QUITS.search(text):
            raise BadRequest("that would end the session, and could leave the target frozen. Call detach.")
        output, ending = [], ""
        try:  # An empty line would repeat the command before it.
            output = self.console.ask(*filter(None, map(str.strip, text.splitlines())))
        except CutShort as cut:
            output, ending = cut.partial, f"\n[interrupted {cut.why}]"
        shown = "\n".join(line for line in output if not self.points.hear(line)) + ending
        selected = self.machine.selected
        if self.console.is_busy:
            return f"{shown}\n[the debugger is still busy]"
        self.console.give_up.clear()
        if self._options.get("isDump") or parsers.event(self.console.do(".lastevent")) == self._event:
            self.machine.forget()
        else:
            self.move, self._is_pausing = "p", bool(ending)
            self._emit("continued", {"threadId": selected, "allThreadsContinued": True})
            self.report(self._examine() or {"reason": "pause"})
        return shown

    # Leaving

    def leave(self, terminate: bool) -> None:
        """A kernel is left running, whatever is asked."""
        console, is_live = self.console, not (self._options.get("isDump") or self.has_exited)
        console.give_up.clear()
        with contextlib.suppress(Ended):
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
        """Quitting would leave it locked. The orders go first, as the bridge may not be given long."""
        console = self.console
        for _ in range(_RELEASES):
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
            # Nothing tells that it runs. A prompt tells that it has stopped again, as for a late break-in.
            if not console.wait(_EXIT_SECONDS):
                break
        console.write("\x02")
