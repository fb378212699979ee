"""The operations of `machine/engine.py`, but for breakpoints, on a debugger that is at its prompt."""

import contextlib
import re
import time

from haltpoint.bridges.cdb import lines, parsers, quoting
from haltpoint.bridges.cdb.console import Console, CutShort
from haltpoint.bridges.cdb.parsers import Data
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.inside.native.points import matcher

OPERATIONS = (
    *("info", "threads", "stack", "modules", "regions", "registers", "register", "set_register"),
    *("read", "write", "disassemble", "symbol_at", "symbols", "capture_now"),
    *("environment_block", "handles", "analysis", "without_symbols"),
)
PROCESSOR = 1
"""The one thread of a kernel: whichever processor is current."""
CAPTURE = ("r", "kn 0xa", "u @$ip L1", "db @$csp L0x40", "db @$ip L0x20")
"""The commands whose outputs make a capture."""

_WRITTEN_AT_ONCE = 256
_SPELLINGS = {"eflags": "efl", "rflags": "efl", "cpsr": "psr"}


def as_capture(outputs: list[list[str]]) -> Data:
    """From the outputs of `CAPTURE`, in the form of `inside/native/points.py`."""
    registers = parsers.registers(outputs[0])
    stack = parsers.stack(outputs[1], registers[parsers.counter(registers, "pc")])
    return {
        "timestamp": time.time(),
        "registers": registers,
        "instruction": next((each["text"] for each in parsers.instructions(outputs[2])[1]), "?"),
        "stack": [each for each in stack if "sp" in each] or stack,
        "stack_bytes": parsers.memory(outputs[3]).hex(),
        "code_bytes": parsers.memory(outputs[4]).hex(),
    }


class Machine:
    def __init__(self, console: Console, is_kernel: bool, faulting_thread: int | None) -> None:
        """In a dump, `faulting_thread` is shown as it was at its exception."""
        self._console = console
        self.is_kernel = is_kernel
        self._faulting = faulting_thread
        self._threads: list[Data] = []
        self._modules: list[Data] = []
        self.selected: int | None = None
        """The thread that the bridge has chosen since the debugger or the caller last did."""
        self.break_in_thread: int | None = None
        """Windows starts this one only to stop the program."""

    def forget(self) -> None:
        """The target may have moved, or a command changed the context."""
        self._threads, self._modules, self.selected = [], [], None

    def known_threads(self) -> list[Data]:
        if self.is_kernel:
            return [{"id": PROCESSOR, "pid": 0, "teb": 0, "name": "processor", "is_current": True}]
        self._threads = self._threads or parsers.threads(self._console.do("~"))
        return [each for each in self._threads if each["id"] != self.break_in_thread] or self._threads

    def current_thread(self) -> int:
        listed = self.known_threads()
        return self.selected or int(next((each for each in listed if each["is_current"]), listed[0])["id"])

    def select_thread(self, thread: int) -> None:
        if self.is_kernel or thread == self.selected:
            return
        chosen = next((each for each in self.known_threads() if each["id"] == thread), None)
        if chosen is None:
            raise BadRequest(f"there is no thread {thread}")
        # Selecting it again would undo a context that the caller has set with .cxr.
        if self.selected or not chosen["is_current"]:
            self._console.do(f"~{chosen['index']}s")
        if thread == self._faulting:
            self._console.ask(".ecxr")
        self.selected = thread

    def threads(self) -> list[Data]:
        current, listed = self.current_thread(), []
        for each in self.known_threads():
            self.select_thread(each["id"])
            listed.append(
                {"id": each["id"], "sysid": each["id"], "teb": each["teb"], "pc": self.register("pc")}
            )
        self.select_thread(current)
        return listed

    def info(self) -> Data:
        entry = None
        if not self.is_kernel:
            with contextlib.suppress(BadRequest):
                entry = self._value("@$exentry") or None
        return {"bits": 8 * self._value("@$ptrsize"), "pid": self.known_threads()[0]["pid"], "entry": entry}

    def _value(self, expression: str) -> int:
        return parsers.value(self._console.do(f"? {expression}"))

    def environment_block(self, which: str) -> int:
        """The address of the TEB or the PEB."""
        return self._value("@$peb" if which == "PEB" else "@$teb")

    def registers(self) -> dict[str, int]:
        return parsers.registers(self._console.do("r"))

    def _register(self, name: str) -> tuple[str, int, int]:
        """The debugger's name for it, its value and its width."""
        if name in parsers.COUNTERS:
            name = parsers.counter(self.registers(), name)
        name = _SPELLINGS.get(name, name)
        output = self._console.ask(f"r {name}") if re.fullmatch(r"[a-z][a-z0-9]*", name) else None
        if output is None or lines.error_in(output):
            raise BadRequest(f"there is no register {name}")
        return name, *parsers.register(output)

    def register(self, name: str) -> int:
        if name in parsers.COUNTERS:
            values = self.registers()
            return values[parsers.counter(values, name)]
        return self._register(name)[1]

    def set_register(self, name: str, value: int) -> None:
        known, _, bits = self._register(name)
        if not -(1 << bits - 1) <= value < 1 << bits:
            raise BadRequest(f"{name} holds {bits} bits")
        high, low = divmod(value & ((1 << bits) - 1), 1 << 32)
        # Without the backtick, kd extends the sign of a number of 32 bits.
        self._console.do(f"r {known}={high:#x}`{low:08x}" if bits > 32 else f"r {known}={low:#x}")

    def read(self, address: int, count: int) -> str:
        return parsers.memory(self._console.do(f"db {address:#x} L{count:#x}"))[:count].hex() if count else ""

    def write(self, address: int, data: str) -> None:
        whole = bytes.fromhex(data)
        for at in range(0, len(whole), _WRITTEN_AT_ONCE):
            self._console.do(f"eb {address + at:#x} {' '.join(map(hex, whole[at : at + _WRITTEN_AT_ONCE]))}")

    def disassemble(self, address: int, count: int) -> list[Data]:
        """With a negative count, those before the address."""
        command = f"{'ub' if count < 0 else 'u'} {address:#x} L{abs(count):#x}"
        return parsers.instructions(self._console.ask(command))[1]

    def symbol_at(self, address: int) -> Data:
        return parsers.instructions(self._console.ask(f"u {address:#x} L1"))[0]

    def frames(self, count: int) -> list[Data]:
        """The inlined ones too."""
        return parsers.stack(self._console.do(f"kn {count:#x}"), self.register("pc"))

    def stack(self, count: int) -> list[Data]:
        return [each for each in self.frames(4 * count) if "sp" in each][:count]

    def capture_now(self) -> Data:
        pc, sp = self.register("pc"), self.register("sp")  # In a dump, those of the exception.
        commands = [each.replace("@$ip", hex(pc)).replace("@$csp", hex(sp)) for each in CAPTURE]
        return as_capture([self._console.ask(each) for each in commands])

    def modules(self) -> list[Data]:
        """The program, or the kernel, first. `id` is the name that commands take."""
        if not self._modules:
            listed = parsers.modules(self._console.do("lmf"))
            listed.sort(key=lambda each: (each["id"] != "nt", not each["detail"].lower().endswith(".exe")))
            self._modules = [{**e, "name": parsers.file_name(e), "path": e["detail"]} for e in listed]
        return self._modules

    def without_symbols(self) -> list[str]:
        """Of the modules whose symbols have been looked for."""
        listed = parsers.modules(self._console.do("lm"))
        return [e["id"] for e in listed if e["detail"].startswith(("(no symbols)", "(export symbols)"))]

    def symbols(self, pattern: str, within: list[str] | None = None) -> list[Data]:
        """`within` names modules. Symbols may have to be fetched, so no more are searched than need be."""
        modules, is_match = self.modules(), matcher(pattern)
        names = {each["id"]: each["name"] for each in modules}

        def search(*chosen: str) -> list[Data]:
            asked = [f"x {quoting.pattern(each)}!{quoting.pattern(pattern)}" for each in chosen]
            output = [
                line for each in asked for line in self._console.ask(each) if not lines.error_in([line])
            ]
            found = [each for each in parsers.symbols(output) if is_match(each["name"])]
            return [{**each, "module": names.get(each["module"], each["module"])} for each in found]

        if within is not None:
            return search(*(each["id"] for each in modules if each["name"] in within))
        is_plain = not set(pattern) & set("*?")
        return (search(modules[0]["id"]) if is_plain and modules else []) or search("*")

    def regions(self) -> list[Data]:
        found = [] if self.is_kernel else parsers.regions(self._console.do("!vadump"))
        for region in found:
            owners = (each for each in self.modules() if 0 <= region["base"] - each["base"] < each["size"])
            region["name"] = next((each["path"] for each in owners), "")
        return found

    def handles(self) -> list[Data]:
        if self.is_kernel:
            raise NotSupported("A kernel has handles for each process. Call raw with !handle.")
        return parsers.handles(self._console.do("!handle 0 5"))

    def analysis(self, seconds: float) -> Data:
        selected = self.current_thread()
        try:
            found = parsers.analysis(self._console.ask("!analyze -v", seconds=seconds))
        except CutShort as cut:
            found = {"warning": f"!analyze was interrupted {cut.why}. Call raw with !analyze -v to go on."}
            with contextlib.suppress(lines.Unrecognised):
                found |= parsers.analysis(cut.partial)
        self.forget()
        if not self._console.is_busy:
            self.select_thread(selected)
        return found
