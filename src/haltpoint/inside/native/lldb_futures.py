"""What `futures` needs of lldb."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Iterator
from typing import Any

import lldb

from . import futures, in_lldb
from .calls import offer
from .lldb_expressions import LldbValue
from .objects import Value


def block_on_variables() -> Iterator[Value]:
    """Those of this thread's frames in `block_on`, the innermost first."""
    for frame in in_lldb.context.GetThread():
        if "block_on" in (frame.GetFunctionName() or ""):
            yield from map(LldbValue, reversed(list(frame.GetVariables(True, True, False, True))))


def _locals_of(block: Any) -> Iterator[Any]:
    """The variables of a block and those within it, less the ones of inlined calls."""
    yield from block.GetVariables(in_lldb.debugger.GetSelectedTarget(), True, True, False)
    inner = block.GetFirstChild()
    while inner.IsValid():
        if not inner.IsInlined():
            yield from _locals_of(inner)
        inner = inner.GetSibling()


@functools.cache
def body_of(function: str, future: str) -> futures.Body | None:
    """lldb knows the function by its last name only, so its argument must tell it from its namesakes."""
    own_name = function.partition("<")[0].rpartition("::")[2]
    target = in_lldb.debugger.GetSelectedTarget()
    if "<" in function:  # lldb spells the type's arguments as C would, and the function's as Rust does.
        namesakes = target.FindGlobalFunctions(f"^{re.escape(own_name)}<", 0, lldb.eMatchTypeRegex)
    else:
        namesakes = target.FindFunctions(own_name, lldb.eFunctionNameTypeBase)
    for found in namesakes:
        code = found.GetFunction()
        arguments = code.GetType().GetFunctionArgumentTypes()
        if arguments.GetSize() and arguments.GetTypeAtIndex(0).GetName() == f"core::pin::Pin<{future} *>":
            awaits = [
                (each.GetDeclaration().GetLine(), LldbValue(each).type_name)
                for each in _locals_of(code.GetBlock())
                if each.GetName() == "__awaitee"
            ]
            start = code.GetStartAddress().GetLineEntry()
            return futures.Body(start.GetFileSpec().fullpath, start.GetLine(), awaits)
    return None


def as_type_of_local(value: Value, function: int, name: str) -> Value:
    """The value's memory, as the type of a local of the function at an address."""
    code = value.native.GetTarget().ResolveLoadAddress(function).GetFunction()
    kind = next(each.GetType() for each in _locals_of(code.GetBlock()) if each.GetName() == name)
    return LldbValue(value.native.CreateValueFromAddress(name, value.native.GetLoadAddress(), kind))


@offer
def pending_futures() -> dict[str, Any]:
    return futures.pending(sys.modules[__name__])
