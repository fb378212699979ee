"""Go's values, panics, goroutines and calls."""

import contextlib
import dataclasses
import pathlib
import re
from collections.abc import Sequence
from typing import ClassVar

from haltpoint.adapters import dlv_panics
from haltpoint.adapters.dlv_values import contents_first, without_machinery
from haltpoint.core.frames import StackFrame, Thread, Thrown, Variable
from haltpoint.dap.client import Refused
from haltpoint.dap.types import read_variable
from haltpoint.languages.rules.calls import CallRules
from haltpoint.languages.rules.failures import FailureRules, IsLibrary, Severity
from haltpoint.languages.rules.reader import StopReader, read_number
from haltpoint.languages.rules.values import MAX_MEMBERS, Probe, ValueRules
from haltpoint.languages.rules.waits import Lock, Wait, WaitRules
from haltpoint.languages.syntax.outline import Function
from haltpoint.languages.syntax.tree import Path

_INSTRUCTIONS, _PANIC_CHARS = 4000, 300


class Values(ValueRules):
    dull_types = r"(?i)^\*testing\.|^\*?sync\.(rw)?(mutex|cond|waitgroup)"
    size = r"len (\d+) "

    def compile_probes(self, probes: Sequence[Probe], rows: pathlib.Path) -> dict[int, str]:
        from haltpoint.languages.go.probes import write_probes

        return write_probes(probes, rows)

    def tidy(self, text: str) -> str:
        text = re.sub(r"^(\d+) = 0x\w+$", r"\1", text)  # Delve repeats a number in hexadecimal.
        text = _folded(text) if text.startswith("context.") else text
        return re.sub(r"^\S+ len: (\d+), cap: \d+, ", r"len \1 ", text)

    async def completed(self, reader: StopReader, local: Variable) -> Variable:
        """Delve cuts a text before its types are dropped, so a long struct is read by its fields."""
        struct = re.match(r"((?!context\.)[\w./]+(?: \{\})?\([\w./*]+\) )?\*?[\w./]* ?\{", local.value)
        if struct and local.value.endswith("...") and local.reference:
            with contextlib.suppress(Refused):
                members, total = await reader.read_members(local, 0, MAX_MEMBERS)
                if struct[1] and total == 1:  # An interface's only member is what it holds.
                    members, total = await reader.read_members(members[0], 0, MAX_MEMBERS)
                if total == 1 and not members[0].name:  # A pointer's only member is its struct.
                    members, total = await reader.read_members(members[0], 0, MAX_MEMBERS)
                fields = [f"{each.name}: {_folded(each.value)}" for each in members] + ["…"] * (
                    total > len(members)
                )
                text = contents_first(f"{{{', '.join(fields)}}}")
                return dataclasses.replace(local, value=(struct[1] or "") + text)
        return local

    def is_variable(self, name: str) -> bool:
        return True

    def member_expression(self, path: Path, key: str, holder: Variable | None, is_exact: bool) -> str | None:
        return "".join(path) if holder or len(path) == 2 else None  # The first of two may be a package.


def _folded(text: str) -> str:
    """A lock or a context in short, without the dots of a cut that fell inside it."""
    return re.sub(r"^(\{…\}|context\.\w+\(…\))\.\.\.$", r"\1", without_machinery(text))


class Failures(FailureRules):
    printed_stacks = r"^\n?(?:goroutine \d+ .*:|runtime stack:)\n(?:.+\n)*"
    crash_types = (*FailureRules.crash_types, "fatal error", "runtime error")
    spreading_type = "panic"

    def severity(self, thrown: Thrown | None, stack: Sequence[StackFrame], is_library: IsLibrary) -> Severity:
        if thrown and thrown.type == "fatal error":
            return Severity.DEADLOCK if "all goroutines are asleep" in thrown.message else Severity.FATAL
        if any("fatalpanic" in each.name for each in stack[:3]):
            return Severity.FATAL
        return Severity.CAUGHT if stack and stack[0].name == dlv_panics.BEGINS else Severity.UNKNOWN


class Waits(WaitRules):
    functions: ClassVar = {
        Wait.GROUP: r"WaitGroup\)\.Wait",
        Wait.SEND: r"runtime\.chansend",
        Wait.RECEIVE: r"runtime\.chanrecv",
        Wait.SELECT: r"runtime\.(selectgo|block)$",
        Wait.CONDITION: r"Cond\)\.Wait",
        Wait.LOCK: r"Mutex\)\.R?[lL]ock",
        Wait.CHILD: r"pidfdWait|Process\.wait",
        Wait.EVENT: r"\bgopark$",
    }
    may_time_out = (Wait.SELECT, Wait.RECEIVE)

    def thread_name(self, thread: Thread, number: int) -> str:
        return thread.name

    def wait_in(self, called: Sequence[str]) -> Wait | None:
        # A goroutine that waits is parked.
        is_running = (
            called and called[0].startswith("runtime.") and not re.search(r"gopark|[sS]yscall", called[0])
        )
        return None if is_running else super().wait_in(called)

    async def identify(self, reader: StopReader, frame: StackFrame, name: str) -> Lock:
        if address := await read_number(reader, frame, f"uintptr(&*({name}))", f"uintptr(&({name}))"):
            return Lock(f"{name} ({address:#x})" if "." in name else name, address)  # Each may mean another.
        return await super().identify(reader, frame, name)


class Calls(CallRules):
    """Delve shows no result, so a call is stopped on its return instruction, where one can be read."""

    guesses_results = False
    inner_block = r"-range\d+$"

    def __init__(self) -> None:
        self._returns: dict[str, list[str]] = {}
        self._conditions: dict[StackFrame, str] = {}

    async def unwinding(self, reader: StopReader, inner: Sequence[StackFrame]) -> str | None:
        panic, text = next((each for each in inner if each.name == dlv_panics.BEGINS), None), ""
        if panic is None:
            return None
        for expression in ("p.arg", "e"):
            with contextlib.suppress(Refused):
                if "unreadable" not in (value := await reader.read_expression(expression, panic)).value:
                    text = Values().text_of(reader, value, _PANIC_CHARS)
                    break
        return f"panic: {dlv_panics.message(text, (each.name for each in inner))}".removesuffix(": ")

    async def stop_before_return(self, reader: StopReader, frame: StackFrame | None) -> bool:
        if frame and frame not in self._conditions:
            with contextlib.suppress(Refused):
                if frame.name not in self._returns:
                    self._returns[frame.name] = await _return_instructions(reader, frame)
                offset = (await reader.read_expression("runtime.frameoff", frame)).value.split()[0]
                self._conditions[frame] = (
                    f"runtime.frameoff == {offset} && runtime.curg.goid == {frame.thread_id}"
                )
        addresses = self._returns[frame.name] if frame in self._conditions and frame else ()
        wanted = [
            {"instructionReference": each, "condition": frame and self._conditions[frame]}
            for each in addresses
        ]
        await reader.request("setInstructionBreakpoints", breakpoints=wanted)
        return True

    async def read_result(self, reader: StopReader, frame: StackFrame, function: Function | None) -> str:
        # The connection hides the results that have no names.
        asked = {"variablesReference": (await reader.read_local_scopes(frame))[0].reference}
        listed = map(
            read_variable, (await reader.connection.client.request("variables", asked)).get("variables") or ()
        )
        named = function.named_results if function else ()
        results = [each for each in listed if each.name.startswith("~r") or each.name in named]
        return ", ".join(
            Values().text_of(reader, dataclasses.replace(each, name=frame.name)) for each in results
        )


async def _return_instructions(reader: StopReader, frame: StackFrame) -> list[str]:
    found: list[str] = []
    address = frame.address
    for _ in range(_INSTRUCTIONS // 200):
        body = await reader.request("disassemble", memoryReference=address, instructionCount=200)
        for each in body.get("instructions") or ():
            # The call that grows the stack comes after the function's own code.
            if "runtime.morestack" in each["instruction"] or each["instruction"].startswith("INT $0x3"):
                return found
            if each["instruction"].startswith("RET") and each["address"] not in found:
                found.append(each["address"])
            address = each["address"]
    return found
