"""The output of each command that the bridge uses, as data. Nothing here does I/O, or guesses."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Any, Literal, NamedTuple

from haltpoint.bridges.cdb.lines import (
    ADDRESS,
    Unrecognised,
    error_in,
    number,
    rows,
    telling,
    without_summaries,
)
from haltpoint.core import pages

Data = dict[str, Any]
Lines = Sequence[str]

COUNTERS = {"pc": ("rip", "eip", "pc"), "sp": ("rsp", "esp", "sp")}

_REGISTER = re.compile(r"([a-z][a-z0-9]{0,9})=([0-9a-f]{1,16})")
_PARTS = {  # These are printed without leading zeros.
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
_BYTES = re.compile(rf"{ADDRESS}  ((?:[0-9a-f?]{{2}}[- ]){{1,16}}).*")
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


class Event(NamedTuple):
    kind: Literal["none", "exit", "breakpoint", "exception", "load", "other"]
    code: int
    """The exit code, the breakpoint's number or the exception's code."""
    text: str
    time: str


def place(text: str) -> Data:
    """`module!name+0x2a [file @ 12]`, of which any part may be absent."""
    found: Data = {}
    start, at, end = text.rpartition(" @ ")
    if at and re.fullmatch(r"\d{1,9}\]", end) and " [" in start:
        cuts = [each.start() for each in re.finditer(r" \[(?=[A-Za-z]:|[\\/])", start)]
        cut = cuts[-1] if cuts else start.rindex(" [")
        text, found = start[:cut], {"file": start[cut + 2 :], "line": int(end[:-1])}
    if "[inlined in " in text:
        text = text.partition("[inlined in ")[2].removesuffix("]")
    text = text.partition(" (Inline Function @ ")[0].removesuffix(" (TrapFrame)")
    start, plus, digits = text.rpartition("+0x")
    if plus and re.fullmatch(r"[0-9a-f`]{0,16}[0-9a-f]", digits):
        text, found["offset"] = start, number(digits)
    if re.fullmatch(r"0x[0-9a-f`]+", text):
        return {}
    module, _, name = text.partition("!")
    return {"module": module, "offset": 0, **({"name": name} if name else {}), **found}


def registers(lines: Lines) -> dict[str, int]:
    """Of `r`, which may go on to show the next instruction."""
    found: dict[str, int] = {}
    for line in telling(lines):
        words = line.split()
        if not _REGISTER.fullmatch(words[0]) and found:
            break
        for word in words:
            if pair := _REGISTER.fullmatch(word):
                found[pair[1]] = int(pair[2], 16)
            elif not _REGISTER_NOTE.fullmatch(word):
                raise Unrecognised("list of registers", lines)
    if not all(found.keys() & names for names in COUNTERS.values()):
        raise Unrecognised("list of registers", lines)
    found.pop("iopl", None)  # It is a part of the flags.
    return found


def counter(values: dict[str, int], which: str) -> str:
    """This processor's name for pc or sp."""
    return next(name for name in COUNTERS[which] if name in values)


def register(lines: Lines) -> tuple[int, int]:
    """Of `r NAME`: the value, and its width in bits."""
    found = list(rows("register", _REGISTER, lines))
    if len(found) != 1:
        raise Unrecognised("register", lines)
    name, digits = found[0].groups()
    return int(digits, 16), next((n for n, part in _PARTS.items() if part.fullmatch(name)), 4 * len(digits))


def instructions(lines: Lines) -> tuple[Data, list[Data]]:
    """Of `u`: where the first is, and as many as are readable."""
    where: Data = {}
    found: list[Data] = []
    for row in rows("disassembly", _INSTRUCTION, [line for line in lines if not error_in([line])]):
        if row[4]:
            where = where if found else place(row[4])
        elif row[2][0] == "?":
            return where, found
        else:
            found.append(
                {"address": number(row[1]), "size": len(row[2]) // 2, "text": " ".join(row[3].split())}
            )
    if not found and not error_in(lines):
        raise Unrecognised("disassembly", lines)
    return where, found


def stack(lines: Lines, pc: int) -> list[Data]:
    """Of `kn`, which lists each frame's return address, so the first's program counter must be given.

    An inlined frame has no `sp`. One that the debugger had to guess has `is_doubtful`.
    """
    found, is_doubtful = [], False
    for line in without_summaries(lines):
        is_doubtful = is_doubtful or line.startswith(("WARNING: Stack unwind", "WARNING: Frame IP"))
        for row in rows("stack", _FRAME, [line]):
            if row[1]:
                frame = {"index": int(row[1], 16), "pc": pc, **place(row[4])}
                frame |= {"is_doubtful": True} if is_doubtful else {}
                if row[2]:
                    frame["sp"], pc = number(row[2]), number(row[3])
                found.append(frame)
    if not found:
        raise Unrecognised("stack", lines)
    return found


def memory(lines: Lines) -> bytes:
    """Of `db`: the bytes before the first that cannot be read."""
    pairs = [pair for row in rows("memory", _BYTES, lines) for pair in re.findall(r"[^- ]{2}", row[1])]
    if not pairs:
        raise Unrecognised("memory", lines)
    digits = "".join(pairs).partition("?")[0]
    return bytes.fromhex(digits[: len(digits) // 2 * 2])


def modules(lines: Lines) -> list[Data]:
    """Of `lm` and `lmf`. The `detail` is the state of the symbols, or the file."""
    end = next((n for n, line in enumerate(lines) if line.startswith("Unloaded modules")), len(lines))
    listed = [line for line in lines[:end] if not line.startswith("Unable to enumerate")]
    return [
        {
            "id": row[3],
            "base": number(row[1]),
            "size": number(row[2]) - number(row[1]),
            "detail": row[4] or "",
        }
        for row in rows("list of modules", _MODULE, listed)
        if row[1]
    ]


def file_name(module: Data) -> str:
    """A module's file name, unless the debugger knows it by another, as it does the kernel."""
    path = PureWindowsPath(module["detail"])
    return path.name if re.sub(r"\W", "_", path.stem).lower() == module["id"].lower() else str(module["id"])


def symbols(lines: Lines) -> list[Data]:
    """Of `x`. A function's name has its parameters, where they are known."""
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
        found.append({"name": name, "address": number(row[1]), "module": row[2], "is_data": is_data})
    return found


def threads(lines: Lines) -> list[Data]:
    """Of `~`."""
    found = [
        {
            "index": int(row[2]),
            "pid": int(row[3], 16),
            "id": int(row[4], 16),
            "teb": number(row[5]),
            "name": row[6],
            "is_current": row[1] == ".",
        }
        for row in rows("list of threads", _THREAD, lines)
    ]
    if not found:
        raise Unrecognised("list of threads", lines)
    return found


def value(lines: Lines) -> int:
    """Of `?`."""
    found = list(rows("result", re.compile(rf"Evaluate expression: -?\d+ = ({ADDRESS})"), lines))
    if len(found) != 1:
        raise Unrecognised("result", lines)
    return number(found[0][1])


def line_addresses(lines: Lines) -> list[int]:
    """Of `?` with a source line, whose code may be in several places, or in none."""
    matched = [
        re.search(rf"\(({ADDRESS})\)$", line) for line in telling(lines) if line.startswith("Matched: ")
    ]
    return [number(each[1]) for each in matched if each] if matched or error_in(lines) else [value(lines)]


def event(lines: Lines) -> Event:
    """Of `.lastevent`."""
    first, *rest = telling(lines) or [""]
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
    """Of `.exr -1`: the code, the address and the parameters."""
    matches = (_FIELD.fullmatch(line.strip()) for line in lines)  # The others put these in words.
    fields = {each[1]: number(each[2]) for each in matches if each and each[2].strip("`")}
    if not {"ExceptionCode", "ExceptionAddress"} <= fields.keys():
        raise Unrecognised("exception record", lines)
    parameters = [each for name, each in fields.items() if name.startswith("Parameter[")]
    return fields["ExceptionCode"], fields["ExceptionAddress"], parameters


def bugcheck(lines: Lines) -> tuple[int, list[int]]:
    """Of `.bugcheck`: the code, which is 0 if there has been none, and the parameters."""
    text = " ".join(" ".join(telling(lines)).split())
    if not (
        found := re.fullmatch(rf"Bugcheck code ([0-9a-fA-F]{{1,8}}) Arguments((?: {ADDRESS}){{4}})", text)
    ):
        raise Unrecognised("bugcheck", lines)
    return int(found[1], 16), [number(each) for each in found[2].split()]


def regions(lines: Lines) -> list[Data]:
    """Of `!vadump`, less the free ones."""
    blocks: list[dict[str, int]] = []
    for row in rows("memory map", re.compile(rf"(\w+): +({ADDRESS})(?: .*)?"), lines):
        if row[1] == "BaseAddress" or not blocks:
            blocks.append({})
        blocks[-1][row[1]] = number(row[2])
    if any(
        not {"BaseAddress", "RegionSize"} <= e.keys() or e.get("State") not in pages.STATES for e in blocks
    ):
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


def handles(lines: Lines) -> list[Data]:
    """Of `!handle 0 5`, which ends with a count of each type."""
    end = next((n for n, line in enumerate(lines) if re.fullmatch(r"\d+ Handles\s*", line)), None)
    pattern = re.compile(r"Handle ([0-9a-f]{1,16})|(Type|Name)\s*+(.*)|(?:unable|Unable) to query.*")
    found: list[Data] = []
    for row in rows("list of handles", pattern, lines[:end]):
        if row[1]:
            found.append({"handle": hex(int(row[1], 16)), "type": "", "name": ""})
        elif found and row[2]:
            found[-1][row[2].lower()] = "" if row[3] == "<none>" else row[3]
    if end is None and not found:
        raise Unrecognised("list of handles", lines)
    return found


def analysis(lines: Lines) -> Data:
    """The findings of `!analyze -v`, a long report of which most is left out."""
    found: Data = {}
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


def local_variables(lines: Lines) -> list[Data]:
    """Of `dv /t`. A frame without private symbols has none."""
    if any(line.startswith(("Unable to enumerate locals", "Private symbols")) for line in lines):
        return []
    found = []
    for line in telling(lines):
        declaration, equals, text = line.strip().partition(" = ")
        kind, _, name = declaration.rpartition(" ")
        if not (equals and kind):
            raise Unrecognised("list of locals", lines)
        found.append({"name": name, "type": kind, "value": _plain(text, kind)})
    return found


def _plain(text: str, kind: str) -> str:
    """A value with its number as a programmer writes it."""
    if text == kind:
        return "{...}"
    if found := re.match(r"0n(-?\d+)", text):
        return found[1] + text[found.end() :]
    if found := re.match(r"0x([0-9a-f][0-9a-f`]{0,16})", text):
        is_number = kind.startswith("unsigned") and not kind.endswith(("*", "]"))
        return (str if is_number else hex)(number(found[1])) + text[found.end() :]
    return text


def displayed(lines: Lines, asked: str) -> tuple[Data, list[Data]]:
    """Of `dx`, which repeats what it was asked: the value, and its members."""
    first, *others = telling(lines) or [""]
    if not first.startswith(asked) or not all(line.startswith("    ") for line in others):
        raise Unrecognised("value", lines)
    members = []
    for line in others:
        text = re.sub(r"^\[[+=]0x[0-9a-f]+(?: \([ \d]+:[ \d]+\))?\] ", "", line.strip())
        if name := re.match(r"\[[^\]]*\]|\S+", text):
            members.append({"name": name[0], **_typed(text[name.end() :])})
    return _typed(first[len(asked) :]), [each for each in members if each["name"] != "[<Raw View>]"]


def _typed(text: str) -> Data:
    shown, mark, kind = text.rpartition("[Type: ")
    shown, kind = (shown, kind.removesuffix("]")) if mark else (text, "")
    return {"value": shown.strip().removeprefix(":").strip() or "{...}", "type": kind}
