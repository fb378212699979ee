"""Node's errors, event loop and calls."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from haltpoint.core.frames import StackFrame
from haltpoint.core.locations import Location
from haltpoint.languages.rules.calls import CallRules
from haltpoint.languages.rules.failures import FailureRules, IsLibrary, PrintedError
from haltpoint.languages.rules.waits import EventLoop, IdleLoop, WaitRules
from haltpoint.languages.syntax.outline import Function, Outline

_DIED = re.compile(r"^(\S.*):(\d+)\n.*\n *\^*\n+((?:(?!\S.*:\d+\n.*\n *\^).*\n){1,300}?)\nNode\.js v", re.M)
_FRAME = re.compile(r"(?m)^ +at (?:async )?(?:(.*) \()?(?:file://)?(.+?):(\d+):\d+\)?(?: \{|,)?$")
_CAUSE = re.compile(r"(?m)^ +(?:\[cause\]: |(?=\w*Error\b.*\n +at ))")
_HANDLES = """JSON.stringify([process.getActiveResourcesInfo(), process._getActiveHandles().flatMap(h =>
    h.fd === 0 ? (h._handle?.reading ? ['stdin'] : []) : h.fd > 0 ? [] :
    h.spawnargs ? ['the child ' + h.spawnargs.join(' ').slice(0, 80)] :
    h.listening ? ['a server on ' + (h.address().port ?? h.address())] :
    h.remotePort ? ['a connection to ' + h.remoteAddress + ':' + h.remotePort] : [])])"""


class Failures(FailureRules):
    printed_stacks = (
        r"^ +(?:at )?.*\bnode:\S+:\d+:\d+\)?(?: \{)?\n|^ +at .*:\d+:\d+\)?(?: \{)?\n|^\n?Node\.js v[\d.]+\n"
        r"|^node:\S+:\d+\n.*\n *\^\n\n"
    )

    def without_noise(self, stack: list[StackFrame], is_library: IsLibrary) -> list[StackFrame]:
        return [each for each in stack if each.file] or stack

    def printed_error(self, output: str) -> list[PrintedError]:
        """V8 does not stop for an overflow or a syntax error."""
        found = _DIED.search(output[-30_000:])
        if found is None:
            return []
        errors = [_read_error(each) for each in _CAUSE.split(found[3])[:6]]
        if not errors[0].frames and not found[1].startswith("node:"):
            errors[0].frames.append(_frame("<module>", found[1].removeprefix("file://"), found[2]))
        return errors

    def debugger_fault(self, output: str) -> str | None:
        has_crashed = "V8_Fatal" in output and "v8_inspector::" in output
        return (
            "Node crashed in its own debugger, through no fault of the program. Call again."
            if has_crashed
            else None
        )


def _read_error(text: str) -> PrintedError:
    frames = [_frame(*each) for each in _FRAME.findall(text) if not each[1].startswith("node:")]
    return PrintedError(re.split(r"\n +at ", text)[0].strip(), frames)


def _frame(name: str, file: str, line: str) -> StackFrame:
    return StackFrame(id=0, thread_id=0, name=name or "<anonymous>", file=unquote(file), line=int(line))


class _Loop(EventLoop):
    query = _HANDLES

    def read(self, value: str) -> IdleLoop:
        kinds, handles = json.loads(value[1:-1])
        others = Counter(kind for kind in kinds if kind not in ("PipeWrap", "TTYWrap"))
        counted = [
            f"{count} {'timer' if kind == 'Timeout' else kind}{'s' if count > 1 else ''}"
            for kind, count in others.items()
            if not (handles and kind.startswith(("TCP", "Process")))
        ]
        return IdleLoop([*handles[:8], *counted], handles == ["stdin"] and not others, "Timeout" in others)

    def step_towards_timer(self, top: StackFrame) -> str:
        leads_on = "timers" in str(top.source_name) and re.search("processTimers|listOnTimeout", top.name)
        return "stepIn" if leads_on else "stepOut"


class Waits(WaitRules):
    event_loop = _Loop()


def first_stop(function: Function, code: Outline) -> tuple[int, int] | None:
    """The line and the column of a script's first code, if that may be in this function.

    js-debug reads the script's source map while it pauses there. It then stays only for a breakpoint that
    has the very same column.
    """
    may_be_first = not code.is_module() and function.first <= (code.first_statement() or code.length)
    return function.first_stop if may_be_first else None


class Calls(CallRules):
    is_interpreted = can_stop_on_raise = stops_on_header = shows_result_before_return = True
    guesses_results = False

    def entry(self, file: Path, function: Function, code: Outline) -> tuple[Location, int | None]:
        line, column = first_stop(function, code) or function.body
        return Location(file=str(file), line=line), column

    def breakpoint_name(self, name: str) -> str | None:
        return None

    def library_folders(self, root: Path, qualifiers: Iterable[str]) -> Iterable[Path]:
        for modules in (folder / "node_modules" for folder in (root, *root.parents)):
            yield from [modules / each for each in qualifiers if os.path.isdir(modules / each)] or [modules]

    def entry_repeats(self, code: Outline, line: int) -> bool:
        return any(not code.lines(first).has("let") for first, _ in code.loops_around(line))

    def suspends(self, function: Function) -> bool:
        return function.is_async or function.is_generator

    def describe_result(self, result: str, guessed: str | None) -> str:
        """V8 stops before it fulfils an async function's promise."""
        return f"a Promise of {guessed}" if result == "Promise" and guessed else result
