"""Reads the reports of sanitizers and of Go's race detector out of a program's output.

The time is linear in the output, and what is kept is bounded, so output can be fed as it comes.
"""

import re
from dataclasses import field
from pathlib import Path

from haltpoint.core import binaries
from haltpoint.core.data import dataclass

MAX_REPORTS, MAX_FRAMES = 20, 64
NO_LEAK_CHECK = "Leaks are not checked: LeakSanitizer does not work under a debugger."
LEAK_OPTIONS = ("ASAN_OPTIONS", "LSAN_OPTIONS")
"""The second overrides the first."""
_HOOKS = {
    b"__asan_init": "__asan_on_error",
    b"__ubsan_handle_": "__ubsan_on_report",
    b"__tsan_init": "__tsan_on_report",
}
_MAX_LINE, _MAX_STACKS, _MAX_FACTS, _MAX_STRAY_LINES = 4000, 200, 6, 30
_SIGNS = ("Sanitizer", "runtime error: ", "WARNING: DATA RACE")
# Most runs print no report, so these are compiled only when they are used.
_COLOUR = r"\x1b\[[0-9;]{0,20}m"
_PREFIX = r"^\d{1,5}: "  # ctest -V
_HEADER = r"(?:ERROR|WARNING): (\w{1,20}Sanitizer): (.+)"
_POSITION = r"(.+?):(\d{1,9})(?::\d+)?"
_FRAME = r"#\d+ +(?:0x[0-9a-f]+ +)?(?:in )?(.*)"
_MODULE = r"\(([^()]+)\+(0x[0-9a-f]+)\)$"
_GO_PLACE = r"(.+\.\w+):(\d{1,9})(?: \+0x[0-9a-f]+)?"
_ACCESS = r"(?i)(previous )?((?:atomic )?(?:read|write)) (?:of size (\d{1,18}) )?at 0x"
_LEAK = r"(Direct|Indirect) leak of (\d{1,18}) byte\(s\) in (\d{1,18}) object"
_LEAKED = r"(\d{1,18}) byte\(s\) leaked in (\d{1,18}) allocation"
_FACT = (
    r"is located (\d+ bytes .{1,200}?)(?: \[0x| \(0x| defined in|$)|Location is (global '[^<']{1,200}')"
    r"|^\[\d+, \d+\) ('.{1,200}) <== Memory access at offset \d+ ([\w ]{1,30}) this variable"
    r"|Hint: (address points to the zero page)"
    r"|The signal is caused by (a \w+ memory access)"
)
_UNDEFINED = "UndefinedBehaviorSanitizer"
# Go's panics have the same words, but no such place before them.
_UNDEFINED_PLACE = r"\.(?!go:)[A-Za-z+]{1,4}:\d{1,9}(:\d{1,9})?$|\+0x[0-9a-f]+\)$|^<unknown>$"
_TRAPPINGS = r"^\s*(?:#\d+ 0x|={18,}$|==\d+==|SUMMARY: \w+Sanitizer|\w+Sanitizer:)|:\d+: runtime error: "
_LABELS = (
    ("freed by thread", "freed"),
    ("allocated by thread", "allocated"),
    ("Location is heap block", "allocated"),
    ("is located in stack of", "declared"),
    (" acquired here while holding", "locked"),
    (" created by ", "started"),
    (") created at:", "started"),
)


@dataclass(frozen=True)
class ReportedFrame:
    name: str = ""
    file: str | None = None
    line: int | None = None
    module: str | None = None
    offset: str | None = None


@dataclass
class ReportedStack:
    label: str
    """used, freed, allocated, declared, locked, started, leaked, or an access such as "earlier write"."""
    thread: str = ""
    size: int = 0
    """The bytes that were accessed or leaked."""
    objects: int = 0
    is_indirect: bool = False
    """The leaked objects are pointed to by other leaked objects."""
    frames: list[ReportedFrame] = field(default_factory=list)
    """The innermost first."""


@dataclass
class Report:
    tool: str
    problem: str
    stacks: list[ReportedStack] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    """What it says of the address."""
    leaked: tuple[int, int] | None = None
    """The bytes and the objects in all."""

    @property
    def is_leak(self) -> bool:
        return self.tool == "LeakSanitizer" and "leak" in self.problem

    @property
    def key(self) -> object:
        """Alike for the same fault in another thread or process."""
        places = tuple((e.file, e.line, e.offset) for stack in self.stacks[:2] for e in stack.frames[:12])
        return self.tool, re.sub(r"\d\w*", "", self.problem), places


class ReportReader:
    def __init__(self) -> None:
        self.reports: list[Report] = []
        self._keys: set[object] = set()
        self._open: Report | None = None
        self._stack: ReportedStack | None = None
        self._partial = self._previous = ""
        self._stray_lines = 0

    @property
    def is_in_block(self) -> bool:
        """Whether the next line is a report's. UndefinedBehaviorSanitizer's may have no last line."""
        return bool(self._open and self._open.tool != _UNDEFINED)

    def feed(self, text: str) -> None:
        whole, _, rest = (self._partial + text.replace("\r", "\n")).rpartition("\n")
        self._partial = rest[-_MAX_LINE:]
        if self._open or any(sign in whole for sign in _SIGNS):
            for line in whole.split("\n"):
                if self._open or any(sign in line for sign in _SIGNS):
                    self._read(re.sub(_PREFIX, "", re.sub(_COLOUR, "", line[-_MAX_LINE:]).strip()).strip())

    def finish(self) -> list[Report]:
        """The distinct reports so far, with one that was cut short."""
        self.feed("\n")
        self._close()
        return self.reports

    def _read(self, line: str) -> None:
        if line.startswith('{"'):
            return  # A runner's event, which only that runner can read.
        if begun := _beginning(line):
            self._close()
            self._open, self._stack = begun, begun.stacks[0] if begun.stacks else None
        elif self._open is None or not line:
            return
        elif line.startswith("SUMMARY: ") or line == "=" * 18:
            if leaked := re.search(_LEAKED, line):
                self._open.leaked = int(leaked[1]), int(leaked[2])
            self._close()
        elif frame := self._frame(line):
            self._stray_lines = 0
            if self._stack and len(self._stack.frames) < MAX_FRAMES:
                self._stack.frames.append(frame)
        else:
            self._read_heading(self._open, line)
        self._previous = line

    def _frame(self, line: str) -> ReportedFrame | None:
        if found := re.match(_FRAME, line):
            return _native_frame(found[1])
        if self._previous.endswith("()") and (found := re.fullmatch(_GO_PLACE, line)):
            name = self._previous.removesuffix("()").rpartition("/")[2]
            return ReportedFrame(name.partition(".")[2] or name, found[1], int(found[2]))
        return None

    def _read_heading(self, report: Report, line: str) -> None:
        if (fact := re.search(_FACT, line)) and len(report.facts) < _MAX_FACTS:
            said = f"it {fact[4]} {fact[3]}" if fact[3] else next(filter(None, fact.groups()))
            report.facts.append(said[:200])
        if stack := _heading(line):
            report.stacks = [each for each in report.stacks[:1] if each.frames] + report.stacks[1:]
            self._stack = stack
            if len(report.stacks) < _MAX_STACKS:
                report.stacks.append(stack)
        elif line.endswith((" at:", " here:")):
            self._stack = None  # It is of a kind that tells little.
        elif not line.startswith("["):  # A frame's variables are listed one to a line.
            self._stray_lines += 1
            if self._stray_lines > _MAX_STRAY_LINES:
                self._close()

    def _close(self) -> None:
        report, self._open, self._stack, self._stray_lines = self._open, None, None, 0
        if report is None:
            return
        if report.tool == _UNDEFINED and len(frames := report.stacks[0].frames) > 1:
            # Its first line's place is repeated by the stack, if that has lines.
            del frames[: 1 if frames[1].line or not frames[0].line else 0]
        key = report.key
        if key in self._keys:
            return
        if len(self.reports) < MAX_REPORTS:
            self._keys.add(key)
            self.reports.append(report)
        elif report.tool == "AddressSanitizer":  # It ends the program, so it must not be crowded out.
            self.reports[-1] = report


def read_reports(text: str) -> list[Report]:
    reader = ReportReader()
    reader.feed(text)
    return reader.finish()


def without_reports(text: str) -> str:
    """The output less its reports, and less the end of one whose beginning has been cut off."""
    reader, kept, is_in_legend = ReportReader(), [], False
    for line in text.splitlines(keepends=True):
        was_open = reader.is_in_block
        reader.feed(line)
        is_in_legend = line.startswith("Shadow byte") or (is_in_legend and line.startswith(("  ", "=>")))
        if not (was_open or reader.is_in_block or is_in_legend or re.search(_TRAPPINGS, line)):
            kept.append(line)
    return "".join(kept)


def report_hooks(program: Path) -> list[str]:
    """The empty functions that a program's sanitizers call with each report."""
    return [hook for sign, hook in _HOOKS.items() if binaries.holds(program, sign)]


def checks_leaks(program: Path) -> bool:
    return any(binaries.holds(program, sign) for sign in (b"__asan_init", b"__lsan_init", b"liblsan.so"))


def _beginning(line: str) -> Report | None:
    if line.endswith("WARNING: DATA RACE"):
        return Report("Go's race detector", "data race")
    if found := re.search(_HEADER, line):
        if found[2].startswith(("failed to allocate", "unexpected", "memory layout")):
            return None  # The sanitizer speaks of itself.
        problem = re.split(r" on (?:address )?0x| \(pc | at pc | \(pid=|:? \(?\[?0x| in thread ", found[2])[0]
        problem = re.sub(r"\b0x0+(?=\w)", "0x", problem)
        return Report(found[1], problem[:200], [ReportedStack("used")])
    place, _, problem = line.partition(": runtime error: ")
    if problem and re.search(_UNDEFINED_PLACE, place):
        position = re.fullmatch(_POSITION, place)
        frame = ReportedFrame("", position[1], int(position[2])) if position else _native_frame(place)
        return Report(_UNDEFINED, problem[:300], [ReportedStack("used", frames=[frame])])
    return None


def _heading(line: str) -> ReportedStack | None:
    named = re.search(r"(?i)\b(?:thread T\d+|goroutine \d+|main (?:thread|goroutine))", line)
    thread = named[0][0].lower() + named[0][1:] if named else ""
    if found := re.match(_ACCESS, line):
        return ReportedStack(("earlier " if found[1] else "") + found[2].lower(), thread, int(found[3] or 0))
    if found := re.match(_LEAK, line):
        return ReportedStack("leaked", "", int(found[2]), int(found[3]), found[1] == "Indirect")
    if line.startswith("Mutex") and "created" in line:
        return None
    return next((ReportedStack(label, thread) for words, label in _LABELS if words in line), None)


def _native_frame(text: str) -> ReportedFrame:
    """From `NAME FILE:LINE:COLUMN (MODULE+OFFSET) (BuildId: …)`, of which any part may be absent."""
    text, module, offset = text.partition(" (BuildId: ")[0].strip(), None, None
    if found := re.search(_MODULE, text):
        text, module, offset = text[: found.start()].strip(), found[1], found[2]
    text = text.replace("<null>", "").strip()
    position = re.fullmatch(_POSITION, text)
    if position is None:
        return ReportedFrame(text.partition(" /")[0], module=module, offset=offset)
    # Both a C++ name and a path may hold spaces.
    start = re.search(r" (?:\.{0,2}/|[A-Za-z]:\\)", position[1])
    cut = start.start() if start else position[1].rfind(" ")
    return ReportedFrame(position[1][: max(cut, 0)], position[1][cut + 1 :], int(position[2]), module, offset)
