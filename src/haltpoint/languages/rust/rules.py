"""Rust's values, panics, locks and calls."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

from haltpoint.core.frames import StackFrame, Thrown, Variable
from haltpoint.languages.c import rules as c
from haltpoint.languages.rules.failures import IsLibrary, Severity
from haltpoint.languages.rules.reader import StopReader
from haltpoint.languages.rules.waits import Lock, PendingAwaits, Suspended, Wait
from haltpoint.languages.rust import awaits
from haltpoint.languages.syntax.code import Code
from haltpoint.languages.syntax.outline import Function, Outline
from haltpoint.languages.syntax.tree import Path


class Values(c.Values):
    runs_operators = False

    def is_set(self, variable: Variable, code: Outline, line: int) -> bool:
        # The compiler adds some locals of its own.
        return not code.length or variable.name in code.lines(line - 500, line).names

    def is_variable(self, name: str) -> bool:
        return name.isupper()

    def member_expression(self, path: Path, key: str, holder: Variable | None, is_exact: bool) -> str | None:
        return None


class Failures(c.Failures):
    printed_stacks = (
        r"^stack backtrace:\n(?: +.*\n)*|^note: (?:Some details are|run with `RUST_BACKTRACE).*\n"
    )
    caught_exit_code = 101
    spreading_type = "panic"

    def severity(self, thrown: Thrown | None, stack: Sequence[StackFrame], is_library: IsLibrary) -> Severity:
        if any("catch_unwind" in frame.name and not is_library(caller) for frame, caller in pairwise(stack)):
            return Severity.CAUGHT
        return Severity.ENDS_THREAD if thrown and thrown.type == "panic" else Severity.UNKNOWN

    def without_noise(self, stack: list[StackFrame], is_library: IsLibrary) -> list[StackFrame]:
        """A test is run from a closure that bears its name."""
        own = [each for each in stack if not is_library(each)]
        is_wrapped = len(own) > 1 and own[-1].name == own[-2].name + "::{{closure}}"
        return [each for each in stack if each is not own[-1]] if is_wrapped else stack


class Waits(c.Waits):
    functions: ClassVar = {
        Wait.TIMED: r"recv_timeout",
        Wait.SEND: r"mp[sm]c::.*::send$",
        Wait.RECEIVE: r"mp[sm]c::.*::recv$",
        Wait.CONDITION: r"[Cc]ondvar.*wait",
        Wait.JOIN: r"Join(Handle|Inner).*join|thread::scope",
        Wait.LOCK: r"(lock|read|write)_contended",
    }

    async def pending(self, reader: StopReader, library: Sequence[StackFrame]) -> PendingAwaits | None:
        return await awaits.pending(reader, library)

    def awaited_at(self, code: Outline, line: int) -> str | None:
        return awaits.awaited_at(code, line)

    def kept(self, code: Outline, call: Suspended) -> list[tuple[str, str, str]]:
        if not call.line:
            return []
        named = code.lines(call.start or 1, call.line).names  # Macros and loops add variables of their own.
        return [
            (name, kind, text)
            for name, kind, text in call.variables
            if name in named and not awaits.may_be_moved(code, call.line, name, kind)
        ]

    def is_worth_holding(self, type_name: str) -> bool:
        return awaits.is_worth_holding(type_name)

    async def identify(self, reader: StopReader, frame: StackFrame, name: str) -> Lock:
        return Lock(name, name) if name.isupper() else await super().identify(reader, frame, name)


class Calls(c.Calls):
    can_stop_on_raise = False  # A panic stops anyway.
    has_plain_results = False  # The debuggers go by C's conventions, which Rust follows only for scalars.

    def unstepped_result(self, function: Function) -> Code | None:
        return function.final_values[0] if len(function.final_values) == 1 else None
