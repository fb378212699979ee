"""The values, crashes, mutexes and calls of C and C++."""

import base64
import contextlib
import dataclasses
import re
import struct
from collections.abc import Sequence

from haltpoint.adapters.native import NativeConnection
from haltpoint.core.errors import HaltpointError, NotSupported
from haltpoint.core.frames import StackFrame, Variable
from haltpoint.core.sources import source_lines
from haltpoint.dap.client import Refused
from haltpoint.languages.rules.calls import CallRules
from haltpoint.languages.rules.digests import Digest
from haltpoint.languages.rules.failures import FailureRules
from haltpoint.languages.rules.reader import StopReader, read_number
from haltpoint.languages.rules.values import MAX_MEMBERS, MEMBER_CHARS, VALUE_CHARS, ValueRules
from haltpoint.languages.rules.waits import Lock, WaitRules
from haltpoint.languages.syntax.code import Code
from haltpoint.languages.syntax.outline import Outline
from haltpoint.languages.syntax.tree import Path

# The first and third arguments of the futex call, on x86-64 and on ARM64.
_ADDRESS, _EXPECTED = ("rdi", "x0"), ("rdx", "x2")
_MUTEX = struct.Struct("<iIi")  # the start of glibc's pthread_mutex_t: lock, count, owner


class Values(ValueRules):
    not_a_value = ValueRules.not_a_value + r"|\{.*\(.*\)\} 0x|0x\w+ \(\S+`.* at "
    dull_types = r"(?i)^\*?(pthread_|std::|thread::)(mutex|cond|barrier)"
    size = r"size=(\d+)|std::\w+ of length (\d+)|\((\d+)\) \["
    lists_members = True

    def is_worth_showing(self, variable: Variable) -> bool:
        return variable.name != "gtest_ar" and super().is_worth_showing(variable)  # An EXPECT declares it.

    def tidy(self, text: str) -> str:
        return re.sub(r"^0x0 \{.*", "0x0", text)  # lldb shows the members behind a null pointer.

    def is_variable(self, name: str) -> bool:
        return True

    def member_expression(self, path: Path, key: str, holder: Variable | None, is_exact: bool) -> str | None:
        is_built_in = holder and (path[-1][0] == "." or re.search(r"[*\]]\s*(const)?\s*$", holder.type))
        return "".join(path) if is_built_in and is_exact else None

    def pointer_in(self, holder: Variable, members: Sequence[Variable]) -> Variable | None:
        if not re.match(r"(const )?std::(__\w+::)?(unique|shared)_ptr<", holder.type):
            return None
        return next((each for each in members if each.name in ("pointer", "object", "get()")), None)

    async def completed(self, reader: StopReader, local: Variable) -> Variable:
        """A reference is shown as an address."""
        if not local.type.endswith("&"):
            return local
        text = re.sub(r"^@?0x\w+:? (?=\S)", "", local.value)
        if re.fullmatch(r"0x\w+", text):
            with contextlib.suppress(Refused, ValueError):
                (referent,), _ = await reader.read_members(local, 0, 2)
                text = referent.value
        return dataclasses.replace(local, value=text)

    async def digests(
        self, reader: StopReader, frame: StackFrame, variables: Sequence[Variable]
    ) -> dict[str, Digest]:
        names = [each.name for each in variables if each.reference or re.search(r"[\"']", each.value)]
        if names and isinstance(reader.connection, NativeConnection):
            with contextlib.suppress(NotSupported, Refused):
                found = await reader.connection.call("digest_locals", frame.id, names=names)
                return {name: Digest(*each) for name, each in found.items()}
        return await super().digests(reader, frame, variables)

    async def expanded(self, reader: StopReader, variable: Variable) -> str | None:
        """lldb sums up a struct by its first two or three members, which are often mere addresses."""
        try:
            listed, total = await reader.read_members(variable, 0, MAX_MEMBERS)
        except Refused:
            return None
        texts = [(e.name, self.text_of(reader, e, MEMBER_CHARS)) for e in listed if self.is_worth_showing(e)]
        plain = [
            f"{name}:{text}" for name, text in texts if not re.match(r'0x(?!0$)(?!\w+ ")|\S+ @ 0x', text)
        ]
        shown = [each for n, each in enumerate(plain) if len(", ".join(plain[: n + 1])) < 2 * VALUE_CHARS]
        if not shown or listed[0].name.startswith("["):
            return None
        inner = ", ".join([*shown, "…"] if total > len(shown) else shown)
        return f"{self.text_of(reader, variable).partition('{')[0]}{{{inner}}}"


class Failures(FailureRules):
    printed_stacks = r"^Shadow bytes around(?:.*\n)+?==\d+==ABORTING\n"  # AddressSanitizer's
    throws_often = has_sanitizers = True


class Waits(WaitRules):
    """glibc records the owner of a mutex."""

    async def joined(self, reader: StopReader, top: StackFrame) -> int | None:
        return await _register(reader, top, _EXPECTED)

    async def wanted(
        self, reader: StopReader, stack: Sequence[StackFrame], own: int, code: Outline
    ) -> Lock | None:
        if code.grammar.lock_methods:
            return await super().wanted(reader, stack, own, code)
        is_mutex = any("mutex_lock" in each.name for each in stack[:own])
        address = await _register(reader, stack[0], _ADDRESS) if is_mutex else None
        if not address:
            return None
        owner = symbol = None
        with contextlib.suppress(HaltpointError, struct.error):
            body = await reader.request("readMemory", memoryReference=hex(address), count=_MUTEX.size)
            state, _, holder = _MUTEX.unpack(base64.b64decode(body.get("data") or ""))
            owner = holder if state and holder > 0 else None
            # Both debuggers name the symbol that a function pointer points into.
            shown = (await reader.read_expression(f"(void(*)()){address:#x}", stack[own])).value
            symbol = re.search(r"[<`]([^<>`]+)[>)]$", shown)
        if symbol:
            return Lock(symbol[1], address, owner)
        paths, neutral = code.statement(stack[own].line).used, f"the mutex at {address:#x}"
        return Lock(
            f"{''.join(paths[0])} at {address:#x}" if len(paths) == 1 else neutral, address, owner, neutral
        )


async def _register(reader: StopReader, frame: StackFrame, spellings: Sequence[str]) -> int | None:
    connection = reader.connection
    if not isinstance(connection, NativeConnection):
        return None
    return await read_number(reader, frame, *map(connection.register_expression, spellings))


class Calls(CallRules):
    can_stop_on_raise = shows_result_after_step_out = True
    can_step_through_unwinding = False

    def breakpoint_name(self, name: str) -> str | None:
        return name.replace(".", "::")

    def is_in_prologue(self, frame: StackFrame) -> bool:
        """lldb finds no end to the prologue of a function that gcc has built from one line."""
        line = "".join(source_lines(frame.file or "")[frame.line - 1 : frame.line]).encode()
        return (frame.column or 0) > 1 and line.find(b"{") + 1 == frame.column

    def skips_steps(self, statement: Code) -> bool:
        return statement.has("throw")  # A step that lands on lldb's breakpoint for throws runs past it.

    def raised_by(self, stack: Sequence[StackFrame], statement: Code) -> str | None:
        if not any("__cxa_throw" in each.name for each in stack[:2]):
            return None
        return statement.thrown.text if statement.thrown else "a C++ exception"
