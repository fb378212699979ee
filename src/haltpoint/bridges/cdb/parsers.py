"""Parses the output of each command that the bridge uses. Unknown output raises `Unrecognised`."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

from haltpoint.bridges.cdb.lines import (
    ADDRESS,
    Unrecognised,
    error_in,
    number,
    rows,
    without_noise,
    without_summaries,
)
from haltpoint.bridges.cdb.results import Event, Frame, Instruction, Module, Place, Symbol, Thread, Value
from haltpoint.core import pages
from haltpoint.dap.types import Body

Lines = Sequence[str]

REGISTER_ALIASES = {"pc": ("rip", "eip", "pc"), "sp": ("rsp", "esp", "sp")}

_REGISTER = re.compile(r"([a-z][a-z0-9]{0,9})=([0-9a-f]{1,16})")
_PARTIAL_REGISTERS = {  # By their width in bits. These are printed without leading zeros.
    1: re.compile(r"[odistzapc]f|vi[pf]"),
    2: re.compile(r"iopl"),
    8: re.compile(r"[a-d][lh]|(?:[sd]i|[sb]p)l|r\d+b"),
    16: re.compile(r"[a-d]x|[sd]i|[bi]p|fl|r\d+w"),
    32: re.compile(r"e(?:[a-d]x|[sd]i|[sbi]p|fl)|r\d+d|w\d+"),
}
_REGISTER_NOTE = re.compile(r"[a-z]{2,3}|[-NZCVQ]{4,5}|EL\d|Thumb|ARM")
_INSTRUCTION = re.compile(rf"({ADDRESS}) +([0-9a-f]+|\?+) +(.+)|(.+):")
_FRAME = re.compile(
    r"([0-9a-f]{1,8}) +(?:(?:ARM|AMD|CHPE|[xX]86)\w* +)?"  # On ARM64, a stack may mix processors.
    rf"(?:({ADDRESS}) ({ADDRESS})|\(Inline(?: Function)?\) [-`]+) +(.+)|# +(?:Arch +)?Child.+"
)
_BYTES = re.compile(rf"{ADDRESS}  ((?:[0-9a-f?]{{2}}(?:[- ]|$)){{1,16}}).*")  # Spaces leave no text column.
_MODULE = re.compile(rf"({ADDRESS}) ({ADDRESS}) +(\S+)(?: ++(?:[CTM#] )?+(.*))?|start +end +module name")
_SYMBOL = re.compile(rf"({ADDRESS}) +([^!\s]+)!(.+)")
_THREAD = re.compile(
    rf"([.#]?) *(\d{{1,9}}) +Id: ([0-9a-f]{{1,16}})\.([0-9a-f]{{1,16}})"
    rf" Suspend: -?\d+ Teb: ({ADDRESS}) \w+(?: \"(.*)\")?"
)
_FIELD = re.compile(r"(\w+(?:\[\d+\])?): +([0-9a-f`]{1,17})(?: .*)?")
_EXCEPTION_EVENT = re.compile(r" - code ([0-9a-f]{8}) \((?:first|!!! second|first/second) chance")
_FINDINGS = {
    "FAILURE_BUCKET_ID": "bucket",
    "IMAGE_NAME": "image",
    "SYMBOL_NAME": "symbol",
    "PROCESS_NAME": "process",
    "FAULTING_SOURCE_FILE": "file",
    "FAULTING_SOURCE_LINE_NUMBER": "line",
}


def place(text: str) -> Place:
    """Reads `module!name+0x2a [file @ 12]`, of which any part may be absent."""
    file, line, offset = None, None, 0
    start, at, end = text.rpartition(" @ ")
    if at and re.fullmatch(r"\d{1,9}\]", end) and " [" in start:
        cuts = [each.start() for each in re.finditer(r" \[(?=[A-Za-z]:|[\\/])", start)]
        cut = cuts[-1] if cuts else start.rindex(" [")
        text, file, line = start[:cut], start[cut + 2 :], int(end[:-1])
    if "[inlined in " in text:
        text = text.partition("[inlined in ")[2].removesuffix("]")
    text = text.partition(" (Inline Function @ ")[0].removesuffix(" (TrapFrame)")
    start, plus, digits = text.rpartition("+0x")
    if plus and re.fullmatch(r"[0-9a-f`]{0,16}[0-9a-f]", digits):
        text, offset = start, number(digits)
    if re.fullmatch(r"0x[0-9a-f`]+", text):
        return Place()
    module, _, name = text.partition("!")
    return Place(module, name or None, offset, file, line)


def registers(lines: Lines) -> dict[str, int]:
    """Reads `r`, which may go on to show the next instruction."""
    found: dict[str, int] = {}
    for line in without_noise(lines):
        words = line.split()
        if not _REGISTER.fullmatch(words[0]) and found:
            break
        for word in words:
            if pair := _REGISTER.fullmatch(word):
                found[pair[1]] = int(pair[2], 16)
            elif not _REGISTER_NOTE.fullmatch(word):
                raise Unrecognised("list of registers", lines)
    if not all(found.keys() & names for names in REGISTER_ALIASES.values()):
        raise Unrecognised("list of registers", lines)
    found.pop("iopl", None)  # It is a part of the flags.
    return found


def register_name(values: dict[str, int], which: str) -> str:
    """This processor's name for pc or sp."""
    return next(name for name in REGISTER_ALIASES[which] if name in values)


def register(lines: Lines) -> tuple[int, int]:
    """Reads `r NAME`: the value, and its width in bits."""
    found = list(rows("register", _REGISTER, lines))
    if len(found) != 1:
        raise Unrecognised("register", lines)
    name, digits = found[0].groups()
    return int(digits, 16), next(
        (n for n, part in _PARTIAL_REGISTERS.items() if part.fullmatch(name)), 4 * len(digits)
    )


def instructions(lines: Lines) -> tuple[Place, list[Instruction]]:
    """Reads `u`: the place of the first instruction, and as many as are readable."""
    where = Place()
    found: list[Instruction] = []
    for row in rows("disassembly", _INSTRUCTION, [line for line in lines if not error_in([line])]):
        if row[4]:
            where = where if found else place(row[4])
        elif row[2][0] == "?":
            return where, found
        else:
            found.append(Instruction(number(row[1]), len(row[2]) // 2, " ".join(row[3].split())))
    if not found and not error_in(lines):
        raise Unrecognised("disassembly", lines)
    return where, found


def stack(lines: Lines, pc: int) -> list[Frame]:
    """Reads `kn`, which lists each frame's return address, so the first's program counter must be given."""
    found, is_doubtful = [], False
    for line in without_summaries(lines):
        is_doubtful = is_doubtful or line.startswith(("WARNING: Stack unwind", "WARNING: Frame IP"))
        for row in rows("stack", _FRAME, [line]):
            if row[1]:
                sp = number(row[2]) if row[2] else None
                found.append(Frame(int(row[1], 16), pc, sp, place(row[4]), is_doubtful))
                pc = number(row[3]) if row[3] else pc
    if not found:
        raise Unrecognised("stack", lines)
    return found


def memory(lines: Lines) -> bytes:
    """Reads `db`: the bytes before the first that cannot be read."""
    pairs = [pair for row in rows("memory", _BYTES, lines) for pair in re.findall(r"[^- ]{2}", row[1])]
    if not pairs:
        raise Unrecognised("memory", lines)
    digits = "".join(pairs).partition("?")[0]
    return bytes.fromhex(digits[: len(digits) // 2 * 2])


def _module_rows(lines: Lines) -> list[re.Match[str]]:
    end = next((n for n, line in enumerate(lines) if line.startswith("Unloaded modules")), len(lines))
    listed = [line for line in lines[:end] if not line.startswith("Unable to enumerate")]
    return [row for row in rows("list of modules", _MODULE, listed) if row[1]]


def modules(lines: Lines) -> list[Module]:
    """Reads `lmf`. A module is named after its file, unless the debugger has renamed it, like the kernel."""
    found = []
    for start, end, known_as, path in (row.groups("") for row in _module_rows(lines)):
        file = PureWindowsPath(path)
        name = file.name if re.sub(r"\W", "_", file.stem).lower() == known_as.lower() else known_as
        found.append(Module(known_as, name, path, number(start), number(end) - number(start)))
    return found


def modules_without_symbols(lines: Lines) -> list[str]:
    """Reads `lm`."""
    return [
        e[3] for e in _module_rows(lines) if (e[4] or "").startswith(("(no symbols)", "(export symbols)"))
    ]


def symbols(lines: Lines) -> list[Symbol]:
    """Reads `x`. A function's name has its parameters, where they are known."""
    found = []
    for row in rows("list of symbols", _SYMBOL, lines):
        name, _, value = row[3].partition(" = ")
        if value.lstrip().startswith("(inline caller)"):
            continue
        plain, bracket, parameters = name.partition(" (")
        if bracket:
            is_known = parameters != "<no parameter info>)" and plain not in parameters[: len(plain) + 8]
            name = f"{plain}({parameters}" if is_known else plain
        is_data = bool(value) and value.strip() != "<no type information>"
        found.append(Symbol(name, number(row[1]), row[2], is_data))
    return found


def threads(lines: Lines) -> list[Thread]:
    """Reads `~`."""
    found = [
        Thread(int(row[4], 16), row[6], row[1] == ".", int(row[2]), pid=int(row[3], 16), teb=number(row[5]))
        for row in rows("list of threads", _THREAD, lines)
    ]
    if not found:
        raise Unrecognised("list of threads", lines)
    return found


def value(lines: Lines) -> int:
    """Reads `?`."""
    found = list(rows("result", re.compile(rf"Evaluate expression: -?\d+ = ({ADDRESS})"), lines))
    if len(found) != 1:
        raise Unrecognised("result", lines)
    return number(found[0][1])


def line_addresses(lines: Lines) -> list[int]:
    """Reads `?` with a source line, whose code may be in several places, or in none."""
    matched = [
        re.search(rf"\(({ADDRESS})\)$", line) for line in without_noise(lines) if line.startswith("Matched: ")
    ]
    return [number(each[1]) for each in matched if each] if matched or error_in(lines) else [value(lines)]


def event(lines: Lines) -> Event:
    """Reads `.lastevent`."""
    first, *rest = without_noise(lines) or [""]
    if not (found := re.fullmatch(r"Last event: (?:[0-9a-f]+\.[0-9a-f]+: )?(.+)", first)):
        raise Unrecognised("last event", lines)
    text, time = found[1], " ".join(rest[:1])
    if exited := re.fullmatch(r"Exit process \d+:[0-9a-f]+, code ([0-9a-f]{1,8})", text):
        return Event("exit", int(exited[1], 16), text, time)
    if hit := re.fullmatch(r"Hit breakpoint (\d{1,10})", text):
        return Event("breakpoint", int(hit[1]), text, time)
    if raised := _EXCEPTION_EVENT.search(text):
        return Event("exception", int(raised[1], 16), text, time)
    if text == "<no event>":
        return Event("none", 0, text, time)
    return Event("load" if text.startswith("Load module ") else "other", 0, text, time)


def exception(lines: Lines) -> tuple[int, int, list[int]]:
    """Reads `.exr -1`: the code, the address and the parameters."""
    matches = (_FIELD.fullmatch(line.strip()) for line in lines)  # The others put these in words.
    fields = {each[1]: number(each[2]) for each in matches if each and each[2].strip("`")}
    if not {"ExceptionCode", "ExceptionAddress"} <= fields.keys():
        raise Unrecognised("exception record", lines)
    parameters = [each for name, each in fields.items() if name.startswith("Parameter[")]
    return fields["ExceptionCode"], fields["ExceptionAddress"], parameters


def bugcheck(lines: Lines) -> tuple[int, list[int]]:
    """Reads `.bugcheck`: the code, which is 0 if there has been none, and the parameters."""
    text = " ".join(" ".join(without_noise(lines)).split())
    found = re.fullmatch(rf"Bugcheck code ([0-9a-fA-F]{{1,8}}) Arguments((?: {ADDRESS}){{4}})", text)
    if not found:
        raise Unrecognised("bugcheck", lines)
    return int(found[1], 16), [number(each) for each in found[2].split()]


def regions(lines: Lines) -> list[Body]:
    """Reads `!vadump`: the regions that are not free, as the engine's JSON."""
    blocks: list[dict[str, int]] = []
    for row in rows("memory map", re.compile(rf"(\w+): +({ADDRESS})(?: .*)?"), lines):
        if row[1] == "BaseAddress" or not blocks:
            blocks.append({})
        blocks[-1][row[1]] = number(row[2])
    if not all({"BaseAddress", "RegionSize"} <= e.keys() and e.get("State") in pages.STATES for e in blocks):
        raise Unrecognised("memory map", lines)
    return [
        {
            "base": each["BaseAddress"],
            "size": each["RegionSize"],
            "protection": pages.protection(each.get("Protect", 0)),
            "state": pages.STATES[each["State"]],
            "type": pages.TYPES.get(each.get("Type", 0)),
        }
        for each in blocks
        if pages.STATES[each["State"]] != "free"
    ]


def handles(lines: Lines) -> list[Body]:
    """Reads `!handle 0 5`, which ends with a count of each type."""
    end = next((n for n, line in enumerate(lines) if re.fullmatch(r"\d+ Handles\s*", line)), None)
    pattern = re.compile(r"Handle ([0-9a-f]{1,16})|(Type|Name)\s*+(.*)|(?:unable|Unable) to query.*")
    found: list[Body] = []
    for row in rows("list of handles", pattern, lines[:end]):
        if row[1]:
            found.append({"handle": hex(int(row[1], 16)), "type": "", "name": ""})
        elif found and row[2]:
            found[-1][row[2].lower()] = "" if row[3] == "<none>" else row[3]
    if end is None and not found:
        raise Unrecognised("list of handles", lines)
    return found


def analysis(lines: Lines) -> Body:
    """The findings of `!analyze -v`, a long report of which most is left out."""
    found: Body = {}
    for line in lines:
        key, _, text = (each.strip()[:300] for each in line.partition(": "))
        if key in _FINDINGS and text:
            found.setdefault(_FINDINGS[key], text)
        elif re.fullmatch(r"Arg[1-4]", key) and len(found.setdefault("arguments", [])) < 4:
            found["arguments"].append(text)
        elif not found and re.fullmatch(r"[A-Z][A-Z0-9_]+ \([0-9a-f]+\)", key):
            found["bugcheck"] = key
    if not found:
        raise Unrecognised("analysis", lines)
    return found


def local_variables(lines: Lines) -> list[Value]:
    """Reads `dv /t`. A frame without private symbols has none."""
    if any(line.startswith(("Unable to enumerate locals", "Private symbols")) for line in lines):
        return []
    found = []
    for line in without_noise(lines):
        declaration, equals, text = line.strip().partition(" = ")
        kind, _, name = declaration.rpartition(" ")
        if not (equals and kind):
            raise Unrecognised("list of locals", lines)
        found.append(Value(name, _readable(text, kind), kind))
    return found


def _readable(text: str, kind: str) -> str:
    """A value with its number as a programmer writes it."""
    if text == kind:
        return "{...}"
    if found := re.match(r"0n(-?\d+)", text):
        return found[1] + text[found.end() :]
    if found := re.match(r"0x([0-9a-f][0-9a-f`]{0,16})", text):
        is_number = kind.startswith("unsigned") and not kind.endswith(("*", "]"))
        return (str if is_number else hex)(number(found[1])) + text[found.end() :]
    return text


def displayed(lines: Lines, asked: str) -> tuple[Value, list[Value]]:
    """Reads `dx`, which repeats what it was asked: the value, and its members."""
    first, *others = without_noise(lines) or [""]
    if not first.startswith(asked) or not all(line.startswith("    ") for line in others):
        raise Unrecognised("value", lines)
    members = []
    for line in others:
        text = re.sub(r"^\[[+=]0x[0-9a-f]+(?: \([ \d]+:[ \d]+\))?\] ", "", line.strip())
        if (name := re.match(r"\[[^\]]*\]|\S+", text)) and name[0] not in ("[<Raw View>]", "[...]"):
            members.append(_dx_value(name[0], text[name.end() :]))
    return _dx_value(asked, first[len(asked) :]), members


def has_more_items(lines: Lines) -> bool:
    """Whether `dx` has cut a container short, as it does after 100 items."""
    return any(line.lstrip().startswith("[...]") for line in lines)


def _dx_value(name: str, text: str) -> Value:
    shown, mark, kind = text.rpartition("[Type: ")
    shown, kind = (shown, kind.removesuffix("]")) if mark else (text, "")
    return Value(name, shown.strip().removeprefix(":").strip() or "{...}", kind)
