"""The machine-level operations, in lldb."""

from __future__ import annotations

import re
from typing import Any

import lldb

from . import in_lldb, points
from .calls import offer
from .in_lldb import check, checked, process, run
from .points import Module, Region, Symbol

points.engine = in_lldb.import_as("haltpoint_machine", __name__)
_NO_ADDRESS = lldb.LLDB_INVALID_ADDRESS
_NARROW = re.compile(r"[re]?flags|[c-gs]s|cpsr")
_breakpoints: dict[int, points.Point] = {}
_watchpoints: dict[int, points.Point] = {}
_general_names: list[str] = []


def _target() -> Any:
    return in_lldb.debugger.GetSelectedTarget()


def top_frame() -> Any:
    return process().GetSelectedThread().GetFrameAtIndex(0)


@offer
def select_thread(thread: int) -> None:
    process().SetSelectedThreadByID(thread)


@offer
def info() -> dict[str, Any]:
    target = _target()
    entry = target.GetModuleAtIndex(0).GetObjectFileEntryPointAddress().GetLoadAddress(target)
    return {
        "bits": 8 * target.GetAddressByteSize(),
        "pid": process().GetProcessID(),
        "entry": None if entry == _NO_ADDRESS else entry,
    }


def general_registers(frame: Any) -> dict[str, int]:
    if not _general_names:
        listed = [each for each in frame.GetRegisters().GetValueAtIndex(0) if each.GetValue()]
        for each in listed:  # The other narrow registers are parts of wide ones.
            if each.GetByteSize() == _target().GetAddressByteSize() or _NARROW.fullmatch(each.GetName()):
                _general_names.append(each.GetName())
    return {name: frame.FindRegister(name).GetValueAsUnsigned() for name in _general_names}


def _register(name: str) -> Any:
    frame = top_frame()
    found = frame.FindRegister(name)
    if not found.IsValid():
        found = frame.FindRegister({"eflags": "rflags"}.get(name, name))
    if not found.IsValid():
        raise LookupError(f"there is no register {name}")
    return found


@offer
def register(name: str) -> int:
    found, error = _register(name), lldb.SBError()
    data = found.GetData().ReadRawData(error, 0, found.GetByteSize())
    check(error)
    return int.from_bytes(data, "little")


def register_size(name: str) -> int:
    return int(_register(name).GetByteSize())


def write_register(name: str, value: int) -> None:
    found = _register(name)
    if name == "pc" and found.GetValueAsUnsigned() != value:
        top_frame().SetPC(value)
    else:
        checked(found.SetValueFromCString, hex(value))


@offer
def read(address: int, count: int) -> str:
    """The bytes at an address, in hexadecimal, as far as they can be read."""
    error = lldb.SBError()
    data = process().ReadMemory(address, count, error)
    if not data:  # A dump leaves out what its modules' files hold.
        data = _target().ReadMemory(_target().ResolveLoadAddress(address), count, lldb.SBError())
    if not data:
        check(error)
    return bytes(data or b"").hex()


@offer
def write(address: int, data: str) -> None:
    checked(process().WriteMemory, address, bytes.fromhex(data))


@offer
def disassemble(address: int, count: int) -> list[dict[str, Any]]:
    target = _target()
    flavour = ["intel"] if re.match(r"x86|i\d86", target.GetTriple() or "") else []
    listed = []
    for each in target.ReadInstructions(target.ResolveLoadAddress(address), count, *flavour):
        text = f"{each.GetMnemonic(target)} {each.GetOperands(target)}".strip()
        if comment := each.GetComment(target):
            text += f" <{comment}>"
        listed.append({"address": address, "size": each.GetByteSize(), "text": text})
        address += each.GetByteSize()
    return listed


@offer
def symbol_at(address: int) -> dict[str, Any]:
    target = _target()
    place = target.ResolveLoadAddress(address)
    module, line = place.GetModule(), place.GetLineEntry()
    found: dict[str, Any] = {}
    if module.IsValid():
        found.update(module=module.GetFileSpec().GetFilename(), offset=address - _span(module)[0])
    for owner in (place.GetSymbol(), place.GetFunction()):
        if owner.IsValid() and owner.GetName() and not owner.GetName().startswith("___lldb_unnamed"):
            start = owner.GetStartAddress().GetLoadAddress(target)
            found.update(name=owner.GetName(), offset=address - start)
    if line.IsValid() and line.GetLine():
        found.update(file=line.GetFileSpec().fullpath, line=line.GetLine())
    return found


def _span(module: Any) -> tuple[int, int]:
    """A module's base address and size."""
    target = _target()
    loaded = [(each.GetLoadAddress(target), each.GetByteSize()) for each in module.section_iter()]
    loaded = [pair for pair in loaded if pair[0] != _NO_ADDRESS and pair[1]]
    header = module.GetObjectFileHeaderAddress().GetLoadAddress(target)
    base = header if header != _NO_ADDRESS else min((start for start, _ in loaded), default=0)
    return base, max((start + size for start, size in loaded if start - base < 1 << 32), default=base) - base


@offer
def modules() -> list[Module]:
    listed = []
    for module in _target().module_iter():
        base, size = _span(module)
        file = module.GetFileSpec()
        if size:
            listed.append(Module(file.GetFilename(), file.fullpath, base, size))
    return listed


@offer
def regions() -> list[Region]:
    found, region, listed = process().GetMemoryRegions(), lldb.SBMemoryRegionInfo(), []
    for index in range(found.GetSize()):
        found.GetMemoryRegionAtIndex(index, region)
        allowed = (region.IsReadable(), region.IsWritable(), region.IsExecutable())
        protection = "".join(letter if can else "-" for letter, can in zip("rwx", allowed))
        base = region.GetRegionBase()
        listed.append(Region(base, region.GetRegionEnd() - base, protection, region.GetName() or ""))
    return listed


def find_symbols(pattern: str, within: list[str] | None) -> list[Symbol]:
    target, is_match = _target(), points.matcher(pattern)
    is_plain = not set(pattern) & set("*?(") and "::" not in pattern
    listed = []
    for module in target.module_iter():
        module_name = module.GetFileSpec().GetFilename()
        if within is not None and module_name not in within:
            continue
        owners = list(module) if not is_plain else [each.GetSymbol() for each in module.FindSymbols(pattern)]
        owners = [each for each in owners if each.GetType() != lldb.eSymbolTypeTrampoline]
        named = [(each.GetName(), each.GetStartAddress()) for each in owners]
        if not set(pattern) & set("*?"):  # A PDB's function is not in the symbol table.
            functions = [each.GetFunction() for each in module.FindFunctions(pattern)]
            named += [(pattern, each.GetStartAddress()) for each in functions if each.IsValid()]
            named += [(pattern, each.GetAddress()) for each in module.FindGlobalVariables(target, pattern, 4)]
        for name, place in named:
            if name and is_match(name) and place.GetLoadAddress(target) != _NO_ADDRESS:
                listed.append(Symbol(name, place.GetLoadAddress(target), module_name))
    return listed


@offer
def threads() -> list[dict[str, Any]]:
    return [
        {"id": each.GetThreadID(), "sysid": each.GetThreadID(), "pc": each.GetFrameAtIndex(0).GetPC()}
        for each in process()
    ]


def frames_from(frame: Any, count: int) -> list[tuple[int, int]]:
    """The pc and sp of a frame and its callers, without the inlined ones."""
    found: list[tuple[int, int]] = []
    thread, index = frame.GetThread(), 0
    while frame.IsValid() and len(found) < count:
        if not frame.IsInlined():
            found.append((frame.GetPC(), frame.GetSP()))
        index += 1
        frame = thread.GetFrameAtIndex(index)
    return found


def is_true(condition: str, frame: Any) -> bool:
    # Compiling an expression takes many times as long as a capture, so a register's comparison is done here.
    simple = re.fullmatch(r"\s*[@$](\w+)\s*([=!]=)\s*(0x[0-9a-fA-F]+|[1-9]\d*|0)\s*", condition)
    if simple and (found := frame.FindRegister(simple[1])).IsValid():
        return bool(found.GetValueAsUnsigned() == int(simple[3], 0)) == (simple[2] == "==")
    value = frame.EvaluateExpression(f"(bool)({points.with_dollars(condition)})")
    check(value.GetError())
    return bool(value.GetValueAsUnsigned())


def on_breakpoint(frame: Any, location: Any, names: Any) -> bool:
    return _breakpoints[location.GetBreakpoint().GetID()].should_stop(frame)


def on_watchpoint(frame: Any, watchpoint: Any, names: Any) -> bool:
    return _watchpoints[watchpoint.GetID()].should_stop(frame)


def make_point(owner: points.Point, address: int, access: str | None, size: int) -> Any:
    target, error = _target(), lldb.SBError()
    if access in ("w", "r"):
        made = target.WatchAddress(address, size, access == "r", True, error)
        if error.Fail():
            raise ValueError(f"all hardware breakpoints may be in use ({error.GetCString()})")
        run(f"watchpoint command add -F haltpoint_machine.on_watchpoint {made.GetID()}")
        _watchpoints[made.GetID()] = owner
    else:
        run(f"breakpoint set {'-H' if access else ''} -a {address:#x}")
        made = target.GetBreakpointAtIndex(target.GetNumBreakpoints() - 1)
        if not made.GetNumResolvedLocations():
            target.BreakpointDelete(made.GetID())
            if not access:
                raise ValueError("the memory cannot be written")
            owner.error = "lldb has no hardware breakpoint for this, so it is a software one; gdb may have"
            return make_point(owner, address, None, size)
        made.SetScriptCallbackFunction("haltpoint_machine.on_breakpoint")
        _breakpoints[made.GetID()] = owner
    return made


def change_point(native: Any, enabled: bool | None) -> None:
    if enabled is not None:
        native.SetEnabled(enabled)
    elif isinstance(native, lldb.SBWatchpoint):
        _target().DeleteWatchpoint(native.GetID())
    else:
        _target().BreakpointDelete(native.GetID())


def remove_from_callback(native: Any) -> None:
    native.SetEnabled(False)
