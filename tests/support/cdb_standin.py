"""A stand-in for cdb and kd. It follows a script of tests/programs/c/machine.c, and prints in their forms.

Its options come from CDB_STANDIN, as JSON. It appends what it is told, and how it ends, to their `log`.
"""

import json
import os
import re
import signal
import sys
import threading
import time
import types
from pathlib import Path

OPTIONS = json.loads(os.environ["CDB_STANDIN"])
SOURCE = OPTIONS.get("source") or str(Path(__file__).parents[1] / "programs" / "c" / "machine.c")
TEXT = (Path(__file__).parents[1] / "programs" / "c" / "machine.c").read_text(encoding="utf-8").splitlines()
PROCESSOR = OPTIONS.get("processor", "x64")
WIDE = PROCESSOR != "x86"
PC, SP, ARGUMENT = {"x64": ("rip", "rsp", "rcx"), "x86": ("eip", "esp", "ecx"), "arm64": ("pc", "sp", "x0")}[
    PROCESSOR
]
IS_DUMP = "-z" in sys.argv
IS_KERNEL = "-k" in sys.argv or (IS_DUMP and Path(sys.argv[-1]).read_bytes()[:4] == b"PAGE")
APP, SYSTEM = ("nt", "hal") if IS_KERNEL else ("app", "ntdll")
BASE = 0x7FF6_1234_0000 if WIDE else 0x40_0000
START, MAIN, ADD, COUNTER, SYS, PLUG = (BASE + n for n in (0x1000, 0x1100, 0x1200, 0x3000, 0x10000, 0x20000))
STACK = 0x19F000


def line_of(text):
    return next(number for number, line in enumerate(TEXT, 1) if text in line)


LINES = {
    MAIN: line_of("int main"),
    MAIN + 4: line_of("int main") + 1,
    MAIN + 8: line_of("add(n)"),
    MAIN + 12: line_of("add(n)") + 1,
    MAIN + 16: line_of("return counter %"),
    ADD: line_of("long add("),
    ADD + 4: line_of("counter += step"),
    ADD + 8: line_of("return counter;"),
}
SYMBOLS = {
    START: (APP, "mainCRTStartup", "(void)"),
    MAIN: (APP, "main", "(int, char **)"),
    ADD: (APP, "add", "(int64)"),
    COUNTER: (APP, "counter", "= 0n0"),
    SYS: (SYSTEM, "LdrpDoDebuggerBreak", "(<no parameter info>)"),
    SYS + 0x100: (SYSTEM, "DbgBreakPoint", "(DbgBreakPoint)"),
    SYS + 0x200: (SYSTEM, "DbgUiRemoteBreakin", "(DbgUiRemoteBreakin)"),
    SYS + 0x300: (SYSTEM, "NtDelayExecution", "(NtDelayExecution)"),
    PLUG: ("plug", "greet", "(void)"),
}
BREAK = "Break instruction exception - code 80000003 (first chance)"
interrupted = types.SimpleNamespace(is_set=False)
"""Not an Event: the signal handler would deadlock if it ran while its thread held the lock of one."""


class Failure(Exception):
    pass


class Resumed(Exception):
    pass


def log(**entry):
    with open(OPTIONS["log"], "a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")


def say(text, end="\r\n"):
    sys.stdout.buffer.write((text.replace("\n", "\r\n") + end).encode(OPTIONS.get("encoding", "utf-8")))
    sys.stdout.buffer.flush()


def address(number):
    return f"{number >> 32:08x}`{number & 0xFFFFFFFF:08x}" if WIDE else f"{number:08x}"


def place(number):
    start = max((each for each in SYMBOLS if 0 <= number - each < 0x100), default=None)
    if start is None:
        return None
    name = "!".join(SYMBOLS[start][:2]) + (f"+{number - start:#x}" if number > start else "")
    return name + (f" [{SOURCE} @ {LINES[number]}]" if number in LINES else "")


def split(text):
    """The commands of a line, which semicolons part outside quotes and braces."""
    parts, depth, quoted = [""], 0, False
    for char in text:
        quoted ^= char == '"'
        depth += 0 if quoted else (char == "{") - (char == "}")
        if char == ";" and not (depth or quoted):
            parts.append("")
        else:
            parts[-1] += char
    return [each.strip() for each in parts if each.strip()]


class Debugger:
    def __init__(self):
        self.values = {PC: SYS, SP: STACK, ARGUMENT: 0, **{f"$t{n}": 0 for n in range(20)}}
        self.memory = bytearray(b"\0" * 8 + b"hello\0").ljust(32, b"\0")
        self.callers, self.points, self.filters = [], {}, {}
        self.modules = {APP: BASE, SYSTEM: SYS}
        self.event, self.events, self.frame, self.thread, self.has_guest = BREAK, 0, 0, 0, False
        self.bugcheck = 0xD1 if IS_DUMP and IS_KERNEL else 0
        self.has_crashed = self.is_running = self.wants_input = self.has_reloaded = False
        self.late_breaks, self.missed_breaks = OPTIONS.get("late_breaks", 0), OPTIONS.get("missed_breaks", 0)
        self.script = self.program()
        while IS_DUMP and self.values[PC] != ADD + 4:
            self.values[PC] = next(self.script)
        if "-pd" in sys.argv:
            self.thread, self.has_guest = 1, True

    @property
    def counter(self):
        return int.from_bytes(self.memory[:8], "little")

    def program(self):
        """Yields each instruction's address, and events."""
        yield START
        self.callers = [START + 4]
        yield from (MAIN, MAIN + 4)
        for n in range(1, OPTIONS.get("rounds", 5) + 1):
            self.values[ARGUMENT] = n
            yield MAIN + 8
            self.callers.insert(0, MAIN + 12)
            yield from (ADD, ADD + 4)
            self.memory[:8] = (self.counter + self.values[ARGUMENT]).to_bytes(8, "little")
            yield ADD + 8
            self.callers.pop(0)
            yield MAIN + 12
        say("total is ready")
        self.modules["plug"] = PLUG
        say(f"ModLoad: {address(PLUG)} {address(PLUG + 0x1000)}   C:\\app\\plug.dll")
        if self.filters.get("ld") == "e":
            yield f"Load module C:\\app\\plug.dll at {address(PLUG)}"
        yield from (PLUG, MAIN + 16)
        if OPTIONS.get("ending") == "crash":
            self.has_crashed, self.bugcheck = True, 0xD1 * IS_KERNEL
            say("(1f4.2bc): Access violation - code c0000005 (first chance)")
            yield BREAK if IS_KERNEL else "Access violation - code c0000005 (!!! second chance !!!)"
        while OPTIONS.get("ending") == "wait":
            time.sleep(0.01)
            yield SYS + 0x300
        yield f"Exit process 0:1f4, code {0xC0000005 if self.has_crashed else self.counter % 100:x}"

    def move(self, how):
        if IS_DUMP or self.event.startswith("Exit"):
            raise Failure("No runnable debuggees")
        if how == "g" and self.has_crashed:  # Taken as handled, it happens again.
            return self.stop(self.event)
        depth, self.has_guest, self.is_running = len(self.callers), False, True
        for news in self.script:
            if isinstance(news, str):
                return self.stop(news)
            self.values[PC], self.frame, self.thread = news, 0, 0
            if interrupted.is_set and self.missed_breaks:
                self.missed_breaks -= 1
                interrupted.is_set = False
            if interrupted.is_set or self.late_breaks:
                self.late_breaks = max(self.late_breaks - 1, 0)
                interrupted.is_set = False
                say(f"(1f4.999): {BREAK}")
                self.has_guest = not IS_KERNEL
                return self.stop(BREAK, thread=int(self.has_guest))
            for number, (at, script) in list(self.points.items()):
                if news == (ADD + 8 if at == COUNTER else at):
                    try:
                        self.run(script)
                    except Resumed:
                        continue
                    return self.stop(f"Hit breakpoint {number}")
            if how == "t" or (how in ("p", "gu") and len(self.callers) <= depth - (how == "gu")):
                return self.stop("Single step exception - code 80000004 (first chance)")
        return None

    def stop(self, event, thread=0):
        self.event, self.events, self.thread, self.is_running = event, self.events + 1, thread, False

    def names(self):
        own = (
            {"step": self.values[ARGUMENT]}
            if self.stack()[self.frame] >= ADD
            else {"n": self.values[ARGUMENT]}
        )
        return {**own, "counter": self.counter}

    def evaluate(self, text):
        text = re.sub(r"0n(\d+)", r"\1", text.replace("@@c++", "").replace("@$ip", f"@{PC}"))
        known = {**self.values, "$csp": self.values[SP], "$ptrsize": 4 + 4 * WIDE, "$exentry": START}
        known |= {"$teb": 0x31E000, "$peb": 0x31D000}
        if IS_KERNEL and re.fullmatch(r"0x[89a-f][0-9a-f]{7}", text):
            text = f"0xffffffff{text[2:]}"
        text = text.replace("`", "")
        try:
            return int(eval(re.sub(r"@([$\w]+)", lambda found: str(known[found[1]]), text), {}, self.names()))
        except (NameError, KeyError, SyntaxError):
            raise Failure("Couldn't resolve") from None

    def stack(self):
        return [SYS + 0x100, SYS + 0x24E] if self.thread else [self.values[PC], *self.callers]

    def run(self, line):
        if self.wants_input:
            self.wants_input = bool(line)
            interrupted.is_set = False
            return None
        for command in split(line):
            try:
                self.do(command)
            except Failure as failure:
                caret = "" if "resolve" in str(failure) else "       ^ "
                return say(
                    f"{caret}{failure} error at '{command}'"
                    if not caret
                    else f"{caret}{failure} error in '{command}'"
                )
        return None

    def do(self, command):
        if command == OPTIONS.get("slow"):
            log(slow=command)
            return self.do("!endless")
        if command in OPTIONS.get("answers", {}):
            return say(OPTIONS["answers"][command])
        for pattern, handle in COMMANDS:
            if found := re.fullmatch(pattern, command):
                return handle(self, *found.groups())
        raise Failure("Syntax")

    def leave(self, how):
        log(ending=how, is_running=self.is_running, points=len(self.points))
        os._exit(0)


COMMANDS = []


def command(pattern):
    return lambda handle: COMMANDS.append((pattern, handle))


command(r"\.echo (.*)")(lambda d, text: say(text))
command(r"\.catch \{(.*)\}")(lambda d, body: d.run(body))
command(r"\.if \((.*?)\) \{(.*)\}")(lambda d, test, body: d.evaluate(test) and [d.do(e) for e in split(body)])
command(r"(g|gn|p|t|gu)")(Debugger.move)
command(r"(q|qd)")(Debugger.leave)
command(r"a")(lambda d: setattr(d, "wants_input", True))
command(r"\.reload")(lambda d: setattr(d, "has_reloaded", True) or say("Loading Kernel Symbols\n....."))
command(r"\.kill")(lambda d: log(killed=True))
command(r"l[-+]t")(lambda d: say("Source options are 1:\n     1/t - Step/trace by source line"))
command(r"\.prompt_allow.*")(lambda d: say("Allow the following information to be displayed at the prompt:"))
command(r"sx([edn]) (\S+)")(lambda d, how, event: d.filters.update({event: how}))
command(r"b[cd] (\S+)")(lambda d, number: d.points.clear() if number == "*" else d.points.pop(int(number), 0))
command(r'b[pa](\d+) (?:[erw]\d )?(\S+) "(.*)"')(
    lambda d, n, at, text: d.points.update({int(n): (int(at, 0), text)})
)
command(r"r ([$\w]+) ?= ?(.*)")(lambda d, name, text: d.values.update({name: d.evaluate(text)}))
command(r"~(\d)s")(lambda d, index: setattr(d, "thread", int(index)))
command(r"\.ecxr")(lambda d: say("Last set context:"))
command(r"\.frame (\S+)")(lambda d, index: setattr(d, "frame", int(index, 0)) or say("00 frame"))
command(r"!handle 0 5")(
    lambda d: say("Handle 4\n  Type         \tEvent\n  Name         \t<none>\n1 Handles\nType\tCount")
)
command(r"vercommand")(lambda d: say(f"command line: '{' '.join(sys.argv).upper()}'"))


@command("gc")
def _(d):
    raise Resumed


@command("!endless")
def _(d):
    while not interrupted.is_set:
        say("still going")
        time.sleep(0.01)
    interrupted.is_set = False


@command(r"\.lastevent")
def _(d):
    say(f"Last event: {'' if IS_KERNEL else '1f4.2bc: '}{d.event}\n  debugger time: {d.events}")


@command(r"\.exr -1")
def _(d):
    say(f"ExceptionAddress: {d.values[PC]:016x} ({place(d.values[PC])})")
    say("   ExceptionCode: c0000005 (Access violation)\n  ExceptionFlags: 00000000\nNumberParameters: 2")
    say("   Parameter[0]: 00000001\n   Parameter[1]: 00000008\nAttempt to write to address 00000008")


@command(r"\.bugcheck")
def _(d):
    say(f"Bugcheck code {d.bugcheck:08X}\nArguments {' '.join(map(address, (0x10, 2, 0, ADD)))}")


@command(r"!analyze -v")
def _(d):
    if IS_KERNEL:
        say(
            "*" * 79 + "\n\nDRIVER_IRQL_NOT_LESS_OR_EQUAL (d1)\nArguments:\nArg1: 00000010, memory referenced"
        )
    say(f"\nSYMBOL_NAME:  {APP}!add+4\n\nIMAGE_NAME:  toy.sys\n\nFAILURE_BUCKET_ID:  AV_toy!add\n")


@command("r")
def _(d):
    digits = 16 if WIDE else 8
    values = {**d.values, PC: d.stack()[0]}
    say(" ".join(f"{name:>3}={values[name]:0{digits}x}" for name in (ARGUMENT, PC, SP)))
    say(
        " psr=60000000 -ZC- EL0"
        if PROCESSOR == "arm64"
        else "iopl=0         nv up ei pl zr na po nc\ncs=0033  efl=00000246"
    )
    d.do(f"u {values[PC]:#x} L1")


@command(r"r (\w+)")
def _(d, name):
    if name not in d.values:
        raise Failure("Bad register")
    say(f"{name}={d.values[name]:0{16 if WIDE else 8}x}")


@command(r"kn? ?(\S*)")
def _(d, count):
    say(" # Child-SP          RetAddr               Call Site" if WIDE else " # ChildEBP RetAddr  ")
    say("*** WARNING: Unable to verify checksum for app.exe")
    stack = d.stack()
    for index, (at, back) in enumerate(
        list(zip(stack, [*stack[1:], 0], strict=True))[: int(count or "9", 0)]
    ):
        say(f"{index:02x} {address(STACK + 0x40 * index)} {address(back)}     {place(at)} ")


@command(r"u (\S+) L(\S+)")
def _(d, start, count):
    first = d.evaluate(start)
    if not place(first):
        say(f"{address(first)} ??              ???")
        raise Failure("Memory access")
    say(f"{place(first)}:")
    for at in range(first, first + 4 * int(count, 0), 4):
        say(f"{address(at)} d503201f        add     {ARGUMENT},4")


@command(r"db (\S+) L(\S+)")
def _(d, start, count):
    first = d.evaluate(start)
    for row in range(first, first + int(count, 0), 16):
        cells = []
        for at in range(row, min(row + 16, first + int(count, 0))):
            is_data = 0 <= at - COUNTER < len(d.memory)
            is_other = not 0 <= at - COUNTER < 0x100 and (place(at) or 0 <= at - STACK < 0x1000)
            cells.append(f"{d.memory[at - COUNTER]:02x}" if is_data else "90" if is_other else "??")
        shown = "-".join(filter(None, (" ".join(cells[:8]), " ".join(cells[8:]))))
        say(f"{address(row)}  {shown:47}  {'ab cd ef-12 34 5'[: len(cells)]}")


@command(r"eb (\S+) (.*)")
def _(d, start, data):
    at, values = int(start, 0) - COUNTER, [int(each, 0) for each in data.split()]
    if not 0 <= at < len(d.memory):
        raise Failure("Memory access")
    d.memory[at : at + len(values)] = values


@command("lm(f?)")
def _(d, with_files):
    say("start             end                 module name")
    files = {"app": "C:\\my app\\app.exe", "nt": "ntkrnlmp.exe", "plug": "C:\\app\\plug.dll"}
    for name, base in reversed(list(d.modules.items())[: 9 if d.has_reloaded or "-k" not in sys.argv else 1]):
        detail = files.get(name, f"C:\\Windows\\System32\\{name}.dll")
        state = "(export symbols)" if name == SYSTEM else "C (private pdb symbols)"
        say(f"{address(base)} {address(base + 0x4000)}   {name:8} {detail if with_files else state}")
    say("\nUnloaded modules:\n00100000 00101000   old.dll")


@command(r"x (\S+)!(\S+)")
def _(d, module, name):
    pattern = re.compile(f"{module}!{name}".replace("*", ".*").replace("?", "."), re.IGNORECASE)
    for at, (owner, called, more) in SYMBOLS.items():
        if owner in d.modules and pattern.fullmatch(f"{owner}!{called}"):
            say(f"{address(at)} {owner}!{called} {more}")


@command("~")
def _(d):
    for index, thread in enumerate([0x2BC, 0x999][: 1 + d.has_guest]):
        mark = "." if index == d.thread else " "
        teb = address(0x31E000 + 0x2000 * index)
        say(f"{mark}  {index}  Id: 1f4.{thread:x} Suspend: 1 Teb: {teb} Unfrozen")


@command(r"\? (.*)")
def _(d, text):
    if found := re.fullmatch(r"`(\w+)!(.+):(\d+)`", text):
        later = [(line, at) for at, line in LINES.items() if line >= int(found[3])]
        if found[1] != APP or not later or not found[2].endswith("machine.c"):
            raise Failure("Couldn't resolve")
        text = hex(min(later)[1])
    say(f"Evaluate expression: {d.evaluate(text)} = {address(d.evaluate(text))}")


@command("dv /t")
def _(d):
    for name, value in list(d.names().items())[:1]:
        say(f"int64 {name} = 0n{value}\nstruct Pair pair = struct Pair")


@command(r"dx -r(\d) (?:-c (\d+) )?(\((.*)\),[dx])")
def _(d, depth, skipped, asked, text):
    if found := re.fullmatch(r"items(\d+)", text):
        start, size = int(skipped or 0), int(found[1])
        rows = [f"{f'[{n}]':17}: {n} [Type: int]" for n in range(start, min(size, start + 100))]
        rows += [f"{'[...]':17}[Type: int [{size}]]"] * (size > start + 100)
        return say("\n    ".join([f"{asked:17}[Type: int [{size}]]", *rows * int(depth)]))
    if text == "pair":
        members = (
            "\n    [+0x000] left             : 1 [Type: int]\n    [+0x004] right            : 2 [Type: int]"
        )
        return say(f"{asked:17}[Type: Pair]{members * int(depth)}")
    if found := re.fullmatch(r"step = (.*)", text):
        d.values[ARGUMENT], text = d.evaluate(found[1]), "step"
    try:
        value = {"&(counter)": hex(COUNTER), "sizeof(counter)": 8}.get(text) or d.evaluate(text)
    except Failure:
        return say(f"Error: Unable to bind name '{text}'")
    return say(f"{asked:17}: {value} [Type: __int64]")


@command("!vadump")
def _(d):
    for base, size, state in ((0, STACK, "00010000  MEM_FREE\n"), (STACK, 0x1000, "00001000  MEM_COMMIT")):
        say(f"BaseAddress:       {base:016x}\nRegionSize:        {size:016x}\nState:             {state}")
    say("Protect:           00000004  PAGE_READWRITE\nType:              00020000  MEM_PRIVATE")


def main():
    if "-version" in sys.argv:
        return say("cdb version 10.0.26100.1")
    signal.signal(getattr(signal, "SIGBREAK", signal.SIGINT), lambda *_: setattr(interrupted, "is_set", True))
    log(argv=sys.argv[1:], symbols=os.environ.get("_NT_SYMBOL_PATH"), pid=os.getpid())
    say(f"Microsoft (R) Windows Debugger Version 10.0.26100.1\nCommandLine: {' '.join(sys.argv[1:])}")
    if failure := OPTIONS.get("failure"):
        return say(failure)
    debugger, lines, arrived = Debugger(), [], threading.Semaphore(0)

    def read():  # As kd does, it heeds Ctrl+B while the target runs.
        for data in sys.stdin.buffer:
            if data.startswith(b"\x02"):
                debugger.leave("ctrl-b")
            lines.append(data.decode(OPTIONS.get("encoding", "utf-8")).rstrip("\r\n"))
            arrived.release()
        debugger.leave("eof")

    threading.Thread(target=read, daemon=True).start()
    if OPTIONS.get("slow") == "start":
        say("Connected to Windows 10 26100 x64 target")
        debugger.do("start")
    while OPTIONS.get("never_connects"):
        debugger.is_running = True
        time.sleep(1)
    while True:
        say("0: kd> " if IS_KERNEL else f"0:00{debugger.thread}> ", end="")
        arrived.acquire()
        log(line=lines[0])
        debugger.run(lines.pop(0))


main()
