"""What lldb can do but does not offer over DAP."""

from __future__ import annotations

import base64
import re
import sys
from collections.abc import Callable
from typing import Any

import lldb

from . import digests, lldb_values
from .calls import answer, offer
from .throws import describe

_SHOWN_ITEMS, _DESCRIBED_CHARS = 12, 300
_DEEP_STACK = 2000
_STANDARD = r"^std::(__[a-z0-9]+::)?"
_RUST = r"^(alloc|std|core)::([a-z_]+::)+"
# lldb's own summary of each of these is only its size.
_CONTAINERS = (
    _STANDARD + r"(vector|array|list|forward_list|deque|span|(unordered_)?(multi)?(set|map))<.+>( ?&)?$",
    _RUST + r"(Vec|VecDeque|(Hash|BTree)(Map|Set))<.+>$",
    r"^&(mut )?\[.+\]$",
)

debugger: Any = None
context: Any = None
"""The thread and frame of the call in progress."""


def run(command: str, may_fail: bool = False) -> None:
    result = lldb.SBCommandReturnObject()
    debugger.GetCommandInterpreter().HandleCommand(command, result)
    if not (may_fail or result.Succeeded()):
        raise RuntimeError(result.GetError().strip().removeprefix("error: "))


def import_as(name: str, module: str) -> Any:
    """One of our modules, under a name by which lldb can find the callbacks in it."""
    sys.modules[name] = sys.modules[module]
    run(f"script import {name}", may_fail=True)
    return sys.modules[module]


def install(owner: Any) -> None:
    global debugger
    debugger = owner
    import_as("haltpoint_lldb", __name__)
    run("command script add -f haltpoint_lldb.command haltpoint", may_fail=True)
    # Otherwise a call that never returns hides its line.
    run("settings set stop-disassembly-display never", may_fail=True)
    run("settings set target.process.stop-on-exec false", may_fail=True)
    if sys.platform == "linux":
        run("settings set symbols.enable-external-lookup false", may_fail=True)
    category = debugger.CreateCategory("haltpoint")
    summary = lldb.SBTypeSummary.CreateWithFunctionName(
        "haltpoint_lldb.container_summary", lldb.eTypeOptionCascade
    )
    for pattern in _CONTAINERS:
        category.AddTypeSummary(lldb.SBTypeNameSpecifier(pattern, True), summary)
    variant = lldb.SBTypeSummary.CreateWithFunctionName("haltpoint_lldb.variant", lldb.eTypeOptionCascade)
    category.AddTypeSummary(lldb.SBTypeNameSpecifier(_RUST + "(Option|Result)<.+>$", True), variant)
    import_as("haltpoint_values", lldb_values.__name__)
    string = lldb.SBTypeSummary.CreateWithFunctionName(
        "haltpoint_values.string_summary", lldb.eTypeOptionCascade | lldb.eTypeOptionHideChildren
    )
    for pattern in lldb_values.STRINGS:
        category.AddTypeSummary(lldb.SBTypeNameSpecifier(pattern, True), string)
    nodes = lldb.SBTypeSynthetic.CreateWithClassName("haltpoint_values.HashNodes", lldb.eTypeOptionCascade)
    category.AddTypeSynthetic(
        lldb.SBTypeNameSpecifier(r"^std::unordered_(multi)?(map|set)<.+>$", True), nodes
    )
    category.SetEnabled(True)


def command(owner: Any, argument: str, where: Any, result: Any, names: Any) -> None:
    global context
    context = where
    result.AppendMessage(answer(argument))


def container_summary(value: Any, names: Any) -> str:
    if value.GetType().IsPointerType():
        value = value.GetNonSyntheticValue().Dereference()
    value.SetPreferSyntheticValue(True)
    if not value.IsSynthetic():
        value = value.GetChildMemberWithName("_M_elems")  # std::array
        if not value.IsValid():
            return "{…}"
    count = value.GetNumChildren(_SHOWN_ITEMS + 1)
    shown = ", ".join(brief(value.GetChildAtIndex(index)) for index in range(min(count, _SHOWN_ITEMS)))
    return f"[{shown}]" if count <= _SHOWN_ITEMS else f"size={_size(value)} [{shown}, …]"


def _size(value: Any) -> str:
    is_walked = re.search("list|BTree", (value.GetTypeName() or "").partition("<")[0])
    limit = 1000 if is_walked else 1 << 31
    count = value.GetNumChildren(limit)
    return f"{count}+" if count == limit else str(count)


def variant(value: Any, names: Any) -> str:
    """The summary of a Rust Option or Result."""
    case = lldb_values.present_case(value)
    if case is None:
        return "{…}"
    name, held = case
    return f"{name}({brief(held.GetChildAtIndex(0))})" if held.GetNumChildren() else str(name)


def brief(value: Any, depth: int = 2) -> str:
    value.SetPreferSyntheticValue(True)
    text = value.GetSummary() or value.GetValue()
    if text or not depth:
        return f"{text[:80]}…" if text and len(text) > 80 else str(text or "…")
    members = children(value, 5)
    if [member.GetName() for member in members] in (["first", "second"], ["0", "1"], ["__0", "__1"]):
        return f"({brief(members[0], depth)}, {brief(members[1], depth)})"
    parts = [f"{member.GetName()}:{brief(member, depth - 1)}" for member in members[:4]]
    return "{" + ", ".join([*parts, "…"] if len(members) > 4 else parts) + "}"


def describe_value(value: Any) -> list[str]:
    """The type and text of a value that was asked for by name. lldb-dap's text ends after 32 characters."""
    kind = value.GetType().GetDisplayTypeName() or ""
    text = " ".join(filter(None, (value.GetValue(), value.GetSummary() or _members(value))))
    return [kind, text or f"{kind} @ {value.GetLoadAddress():#x}"]


def _members(value: Any) -> str:
    if value.GetType().IsPointerType() or value.GetType().IsReferenceType():
        value = value.Dereference() if value.GetValueAsUnsigned() else lldb.SBValue()
        if text := value.GetSummary() or value.GetValue():
            return str(text) if value.GetNumChildren(1) else ""
    parts: list[str] = []
    for member in children(value, _DESCRIBED_CHARS):
        if len(", ".join(parts)) >= _DESCRIBED_CHARS:
            parts.append("...")
            break
        if name := member.GetName():
            parts.append(brief(member, 1) if name.startswith("[") else f"{name}:{brief(member, 1)}")
    return "{" + ", ".join(parts) + "}" if parts else ""


def children(value: Any, most: int) -> list[Any]:
    return [value.GetChildAtIndex(index) for index in range(value.GetNumChildren(most))]


def process() -> Any:
    return debugger.GetSelectedTarget().GetProcess()


def check(error: Any) -> None:
    if error.Fail():
        raise RuntimeError(error.GetCString())


def checked(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result of one of lldb's functions that take an SBError last. A failure is raised."""
    error = lldb.SBError()
    result = function(*arguments, error)
    check(error)
    return result


@offer
def digest_locals(names: list[str]) -> dict[str, tuple[str, bool]]:
    found = {name: context.GetFrame().FindVariable(name) for name in names}
    return {name: digests.digest(each, lldb_values.split) for name, each in found.items() if each.IsValid()}


@offer
def read_memory(address: int, count: int) -> str:
    error = lldb.SBError()
    data = process().ReadMemory(address, count, error)
    if not data:
        check(error)
    return base64.b64encode(data or b"").decode()


@offer
def write_memory(address: int, data: str) -> int:
    return int(checked(process().WriteMemory, address, base64.b64decode(data)))


@offer
def returned_value() -> str | None:
    """An expression for the result of the function that has just returned to this frame."""
    value = context.GetThread().GetStopReturnValue()
    return value.Persist().GetName() if value.IsValid() and not context.GetFrame().GetFrameID() else None


@offer
def deep_stack(thread: int, start: int, count: int) -> list[dict[str, Any]]:
    """A page of a very deep stack, as DAP frames with lldb-dap's ids. Empty for a stack of ordinary depth."""
    owner = process().GetThreadByID(thread)
    listed: list[dict[str, Any]] = []
    for index in range(start, start + count) if owner.GetFrameAtIndex(_DEEP_STACK).IsValid() else ():
        frame = owner.GetFrameAtIndex(index)
        if not frame.IsValid():
            break
        place, name = frame.GetLineEntry(), frame.GetDisplayFunctionName() or "??"
        shown = {"id": owner.GetIndexID() << 19 | index, "name": name, "line": 0, "column": 0}
        if place.IsValid() and place.GetLine():
            source = {"name": place.GetFileSpec().GetFilename(), "path": place.GetFileSpec().fullpath}
            shown.update(source=source, line=place.GetLine(), column=place.GetColumn())
        listed.append({**shown, "instructionPointerReference": f"0x{frame.GetPC():X}"})
    return listed


@offer
def complete_variable(text: str) -> list[str]:
    parent, joint, start = re.findall(r"(?:([\w.\[\]>-]+)(\.|->))?(\w*)$", text)[0]
    frame = context.GetFrame()
    if parent:
        value = frame.GetValueForVariablePath(parent).GetNonSyntheticValue()
        found = children(value, 500)
    else:
        found = list(frame.GetVariables(True, True, True, True))
    return [parent + joint + each.GetName() for each in found if (each.GetName() or "?").startswith(start)]


@offer
def thrown(thread: int) -> dict[str, str] | None:
    """The C++ exception that a thread is throwing, if it is."""
    frame, error = process().GetThreadByID(thread).GetFrameAtIndex(0), lldb.SBError()
    if "__cxa_throw" not in (frame.GetFunctionName() or ""):
        return None

    def word(address: int, index: int) -> int:
        return int(process().ReadPointerFromMemory(address + index * process().GetAddressByteSize(), error))

    def text(address: int) -> str:
        return str(process().ReadCStringFromMemory(address, 2000, error))

    def symbol(address: int) -> str:
        return process().GetTarget().ResolveLoadAddress(address).GetSymbol().GetName() or ""

    value, kind = (frame.FindRegister(name).GetValueAsUnsigned() for name in ("arg1", "arg2"))
    return describe(value, kind, word, text, symbol)
