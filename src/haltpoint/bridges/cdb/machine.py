"""The operations of `machine/engine.py`, except those on breakpoints. The debugger must be at its prompt."""

import contextlib
import re
import time

from haltpoint.bridges.cdb import lines, parsers, quoting
from haltpoint.bridges.cdb.console import Console, Interrupted
from haltpoint.bridges.cdb.results import Frame, Instruction, Module, Place, Symbol, Thread, to_json
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.dap.types import Body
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

_BYTES_PER_WRITE = 256
_SPELLINGS = {"eflags": "efl", "rflags": "efl", "cpsr": "psr"}


def read_capture(outputs: list[list[str]]) -> Body:
    """A capture in the form of `inside/native/points.py`, from the outputs of `CAPTURE`."""
    registers = parsers.registers(outputs[0])
    stack = parsers.stack(outputs[1], registers[parsers.register_name(registers, "pc")])
    return {
        "timestamp": time.time(),
        "registers": registers,
        "instruction": next((each.text for each in parsers.instructions(outputs[2])[1]), "?"),
        "stack": to_json([each for each in stack if each.sp is not None] or stack),
        "stack_bytes": parsers.memory(outputs[3]).hex(),
        "code_bytes": parsers.memory(outputs[4]).hex(),
    }


class Machine:
    def __init__(self, console: Console, is_kernel: bool, faulting_thread: int | None) -> None:
        """In a dump, `faulting_thread` is shown as it was at its exception."""
        self._console = console
        self.is_kernel = is_kernel
        self._faulting = faulting_thread
        self._threads: list[Thread] = []
        self._modules: list[Module] = []
        self.selected: int | None = None
        """The thread that the bridge has chosen since the debugger or the caller last did."""
        self.break_in_thread: int | None = None
        """Windows starts this one only to stop the program."""

    def clear_cache(self) -> None:
        """Call it when the target may have moved, or a command has changed the context."""
        self._threads, self._modules, self.selected = [], [], None

    def list_threads(self) -> list[Thread]:
        if self.is_kernel:
            return [Thread(PROCESSOR, "processor", is_current=True)]
        self._threads = self._threads or parsers.threads(self._console.run("~"))
        return [each for each in self._threads if each.id != self.break_in_thread] or self._threads

    def current_thread(self) -> int:
        listed = self.list_threads()
        return self.selected or next((each for each in listed if each.is_current), listed[0]).id

    def select_thread(self, thread: int) -> None:
        if self.is_kernel or thread == self.selected:
            return
        chosen = next((each for each in self.list_threads() if each.id == thread), None)
        if chosen is None:
            raise BadRequest(f"there is no thread {thread}")
        # Selecting it again would undo a context that the caller has set with .cxr.
        if self.selected or not chosen.is_current:
            self._console.run(f"~{chosen.number}s")
        if thread == self._faulting:
            self._console.ask(".ecxr")
        self.selected = thread

    def threads(self) -> list[Body]:
        current, listed = self.current_thread(), []
        for each in self.list_threads():
            self.select_thread(each.id)
            listed.append({"id": each.id, "sysid": each.id, "teb": each.teb, "pc": self.register("pc")})
        self.select_thread(current)
        return listed

    def info(self) -> Body:
        entry = None
        if not self.is_kernel:
            with contextlib.suppress(BadRequest):
                entry = self._value("@$exentry") or None
        return {"bits": 8 * self._value("@$ptrsize"), "pid": self.list_threads()[0].pid, "entry": entry}

    def _value(self, expression: str) -> int:
        return parsers.value(self._console.run(f"? {expression}"))

    def environment_block(self, which: str) -> int:
        """The address of the TEB or the PEB."""
        return self._value("@$peb" if which == "PEB" else "@$teb")

    def registers(self) -> dict[str, int]:
        return parsers.registers(self._console.run("r"))

    def _register(self, name: str) -> tuple[str, int, int]:
        """The debugger's name for a register, its value, and its width in bits."""
        if name in parsers.REGISTER_ALIASES:
            name = parsers.register_name(self.registers(), name)
        name = _SPELLINGS.get(name, name)
        output = self._console.ask(f"r {name}") if re.fullmatch(r"[a-z][a-z0-9]*", name) else None
        if output is None or lines.error_in(output):
            raise BadRequest(f"there is no register {name}")
        return name, *parsers.register(output)

    def register(self, name: str) -> int:
        if name in parsers.REGISTER_ALIASES:
            values = self.registers()
            return values[parsers.register_name(values, name)]
        return self._register(name)[1]

    def set_register(self, name: str, value: int) -> None:
        known, _, bits = self._register(name)
        if not -(1 << bits - 1) <= value < 1 << bits:
            raise BadRequest(f"{name} holds {bits} bits")
        high, low = divmod(value & ((1 << bits) - 1), 1 << 32)
        # Without the backtick, kd extends the sign of a number of 32 bits.
        self._console.run(f"r {known}={high:#x}`{low:08x}" if bits > 32 else f"r {known}={low:#x}")

    def read(self, address: int, count: int) -> str:
        return (
            parsers.memory(self._console.run(f"db {address:#x} L{count:#x}"))[:count].hex() if count else ""
        )

    def write(self, address: int, data: str) -> None:
        whole = bytes.fromhex(data)
        for at in range(0, len(whole), _BYTES_PER_WRITE):
            self._console.run(f"eb {address + at:#x} {' '.join(map(hex, whole[at : at + _BYTES_PER_WRITE]))}")

    def disassemble(self, address: int, count: int) -> list[Instruction]:
        """The instructions from an address on; with a negative count, those before it."""
        command = f"{'ub' if count < 0 else 'u'} {address:#x} L{abs(count):#x}"
        return parsers.instructions(self._console.ask(command))[1]

    def symbol_at(self, address: int) -> Place:
        return parsers.instructions(self._console.ask(f"u {address:#x} L1"))[0]

    def frames(self, count: int) -> list[Frame]:
        """The innermost frames, with the inlined ones that `stack` leaves out."""
        return parsers.stack(self._console.run(f"kn {count:#x}"), self.register("pc"))

    def stack(self, count: int) -> list[Frame]:
        return [each for each in self.frames(4 * count) if each.sp is not None][:count]

    def capture_now(self) -> Body:
        pc, sp = self.register("pc"), self.register("sp")  # In a dump, those of the exception.
        commands = [each.replace("@$ip", hex(pc)).replace("@$csp", hex(sp)) for each in CAPTURE]
        return read_capture([self._console.ask(each) for each in commands])

    def modules(self) -> list[Module]:
        """The loaded modules, with the program or the kernel first."""
        if not self._modules:
            self._modules = parsers.modules(self._console.run("lmf"))
            self._modules.sort(key=lambda each: (each.id != "nt", not each.path.lower().endswith(".exe")))
        return self._modules

    def without_symbols(self) -> list[str]:
        """The modules whose symbols were looked for, and not found."""
        return parsers.modules_without_symbols(self._console.run("lm"))

    def symbols(self, pattern: str, within: list[str] | None = None) -> list[Symbol]:
        """The symbols that match. They may have to be fetched, so as few modules as possible are searched."""
        modules, is_match = self.modules(), matcher(pattern)
        names = {each.id: each.name for each in modules}

        def search(*chosen: str) -> list[Symbol]:
            asked = [f"x {quoting.pattern(each)}!{quoting.pattern(pattern)}" for each in chosen]
            output = [line for e in asked for line in self._console.ask(e) if not lines.error_in([line])]
            found = [each for each in parsers.symbols(output) if is_match(each.name)]
            return [each._replace(module=names.get(each.module, each.module)) for each in found]

        if within is not None:
            return search(*(each.id for each in modules if each.name in within))
        is_plain = not set(pattern) & set("*?")
        return (search(modules[0].id) if is_plain and modules else []) or search("*")

    def regions(self) -> list[Body]:
        found = [] if self.is_kernel else parsers.regions(self._console.run("!vadump"))
        for region in found:
            owners = (each for each in self.modules() if 0 <= region["base"] - each.base < each.size)
            region["name"] = next((each.path for each in owners), "")
        return found

    def handles(self) -> list[Body]:
        if self.is_kernel:
            raise NotSupported("A kernel has handles for each process. Call raw with !handle.")
        return parsers.handles(self._console.run("!handle 0 5"))

    def analysis(self, seconds: float) -> Body:
        selected = self.current_thread()
        try:
            found = parsers.analysis(self._console.ask("!analyze -v", seconds=seconds))
        except Interrupted as cut:
            found = {"warning": f"!analyze was interrupted {cut.why}. Call raw with !analyze -v to go on."}
            with contextlib.suppress(lines.Unrecognised):
                found |= parsers.analysis(cut.partial)
        self.clear_cache()
        if not self._console.is_busy:
            self.select_thread(selected)
        return found
