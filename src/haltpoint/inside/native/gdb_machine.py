"""The machine-level operations, in gdb."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
from typing import Any

import gdb

from . import in_gdb, points
from .calls import offer
from .in_gdb import run
from .points import Module, Region, Symbol

points.engine = sys.modules[__name__]
top_frame, write_register = gdb.newest_frame, in_gdb.write_register
_DEBUG_REGISTERS = 4
_MINIMAL_SYMBOL = re.compile(r"(?m)^\[ *\d+\] (\w) (0x\w+) (\S+) section \S+(?:  (.+))?")
_general_registers: dict[str, list[Any]] = {}
_hardware_points: list[Any] = []


run("set backtrace past-main on")  # or main would have no return address


def _unsigned(value: Any) -> int:
    return int(value) & ((1 << 8 * int(value.type.sizeof)) - 1)


@offer
def select_thread(thread: int) -> None:
    for each in gdb.selected_inferior().threads():
        if each.global_num == thread and each is not gdb.selected_thread():
            each.switch()


@offer
def info() -> dict[str, Any]:
    inferior = gdb.selected_inferior()
    name = inferior.architecture().name()
    entry = re.search(r"Entry point: (0x\w+)", run("info files"))
    bits = 64 if "64" in name else 8 * gdb.lookup_type("void").pointer().sizeof
    return {"bits": bits, "pid": inferior.pid, "entry": int(entry[1], 16) if entry else None}


def general_registers(frame: Any) -> dict[str, int]:
    architecture = frame.architecture()
    if architecture.name() not in _general_registers:
        listed = architecture.registers("general")
        _general_registers[architecture.name()] = [each for each in listed if _is_scalar(frame, each)]
    return {
        each.name: _unsigned(frame.read_register(each)) for each in _general_registers[architecture.name()]
    }


def _is_scalar(frame: Any, register: Any) -> bool:
    try:
        return _unsigned(frame.read_register(register)) >= 0 and not re.fullmatch(r"k\d|pkru", register.name)
    except (gdb.error, ValueError):
        return False


def _register(name: str) -> Any:
    try:
        return top_frame().read_register(name)
    except ValueError:
        raise LookupError(f"there is no register {name}") from None


@offer
def register(name: str) -> int:
    value = _register(name)
    return int.from_bytes(value.bytes, "little") if value.type.sizeof > 8 else _unsigned(value)


def register_size(name: str) -> int:
    return int(_register(name).type.sizeof)


@offer
def read(address: int, count: int) -> str:
    """The bytes at an address, in hexadecimal, as far as they can be read."""
    inferior = gdb.selected_inferior()
    try:
        return bytes(inferior.read_memory(address, count)).hex()
    except gdb.MemoryError as error:
        fails_at = re.search(r"0x\w+", str(error))
        page = (address + count - 1) & ~0xFFF
        end = int(fails_at[0], 16) if fails_at and int(fails_at[0], 16) > address else page
        if not address < end < address + count:
            raise
        return read(address, end - address)


@offer
def write(address: int, data: str) -> None:
    gdb.selected_inferior().write_memory(address, bytes.fromhex(data))


@offer
def disassemble(address: int, count: int) -> list[dict[str, Any]]:
    with gdb.with_parameter("disassembly-flavor", "intel") if _is_x86() else contextlib.nullcontext():
        found = top_frame().architecture().disassemble(address, count=count)
    return [
        {"address": each["addr"], "size": each["length"], "text": " ".join(each["asm"].split())}
        for each in found
    ]


def _is_x86() -> bool:
    return str(gdb.selected_inferior().architecture().name()).startswith("i386")


@offer
def symbol_at(address: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    named = re.match(r"(.+?)(?: \+ (\d+))? in section \S+(?: of (.+))?", run(f"info symbol {address:#x}"))
    owner = next((each for each in _cached_modules() if 0 <= address - each.base < each.size), None)
    if named:
        found.update(name=named[1], offset=int(named[2] or 0))
    if owner:
        found.update(module=owner.name, offset=found.get("offset", address - owner.base))
    line = gdb.find_pc_line(address)
    if line.symtab and line.line:
        found.update(file=line.symtab.fullname(), line=line.line)
    return found


@functools.cache
def _cached_modules() -> list[Module]:
    # The addresses at which each file's sections and mappings start and end.
    edges: dict[str, list[int]] = {}
    main = gdb.current_progspace().filename
    for start, end, path in re.findall(r"(?m)^\s+(0x\w+) - (0x\w+) is \S+(?: in (.+))?$", run("info files")):
        if path or main:
            edges.setdefault(path or main, []).extend((int(start, 16), int(end, 16)))
    connection = gdb.selected_inferior().connection
    if main and connection and connection.type == "core":
        edges.pop(main, None)  # Its sections are listed among the core's own.
        edges = {main: [], **edges}
    mapped, listed = _mappings(), []
    for path, own in edges.items():
        names = (path, os.path.realpath(path))
        own += [edge for each in mapped if each.name in names for edge in (each.base, each.base + each.size)]
        if own:
            base = min(own) & ~0xFFF
            if path.lower().endswith((".exe", ".dll")):
                base -= 0x1000  # A PE file's headers are in no section.
            name = "[vdso]" if path.startswith("system-supplied") else re.split(r"[\\/]", path)[-1]
            listed.append(Module(name, path, base, max(own) - base))
    return listed


@offer
def modules() -> list[Module]:
    _cached_modules.cache_clear()
    return _cached_modules()


def _mappings() -> list[Region]:
    try:
        text = run("info proc mappings")
    except gdb.error:
        return []
    rows = re.findall(r"(?m)^\s*(0x\w+) +(0x\w+) +0x\w+ +0x\w+ *([-rwxps]{4})? *(.*?) *$", text)
    return [Region(int(a, 16), int(b, 16) - int(a, 16), access[:3], name) for a, b, access, name in rows]


@offer
def regions() -> list[Region]:
    known = {each.base: each for each in _mappings()}
    in_core = re.findall(r"(0x\w+)->(0x\w+) at 0x\w+: load\w+ (.*)", run("maint info sections"))
    for start, end, flags in in_core:
        protection = f"r{'-' if 'READONLY' in flags else 'w'}{'x' if 'CODE' in flags else '-'}"
        base = int(start, 16)
        known[base] = known.get(base, Region(base, int(end, 16) - base, "", ""))._replace(
            protection=protection
        )
    return sorted(known.values())


@functools.cache
def _symbol_table() -> list[tuple[Symbol, str]]:
    """Every symbol, with its mangled name. gdb's own searches leave out aliases, such as malloc."""
    owners = {each.filename: (each.owner or each).filename for each in gdb.objfiles()}
    loaded = {os.path.realpath(each.path): each for each in _cached_modules()}
    table = []
    for part in run("maint print msymbols").split("Object file ")[1:]:
        path = part.partition(":\n")[0]
        module = loaded.get(os.path.realpath(owners.get(path, path)))
        for kind, digits, name, demangled in _MINIMAL_SYMBOL.findall(part):
            if module and kind in "TtDdBbG" and "@" not in name.replace("@@", ""):
                address = int(digits, 16)
                if not 0 <= address - module.base < module.size:
                    address += module.base
                plain = demangled.partition("  ")[0] if name.startswith(("_Z", "_R")) and demangled else name
                table.append((Symbol(plain.partition("@@")[0], address, module.name), name))
    return table


gdb.events.new_objfile.connect(lambda event: _cached_modules.cache_clear())
gdb.events.new_objfile.connect(lambda event: _symbol_table.cache_clear())


def find_symbols(pattern: str, within: list[str] | None) -> list[Symbol]:
    matches = points.matcher(pattern)
    return [symbol for symbol, mangled in _symbol_table() if matches(symbol.name) or mangled == pattern]


@offer
def threads() -> list[dict[str, Any]]:
    selected, listed = gdb.selected_thread(), []
    for thread in sorted(gdb.selected_inferior().threads(), key=lambda each: each.global_num):
        thread.switch()
        listed.append(
            {"id": thread.global_num, "sysid": thread.ptid[1] or thread.ptid[2], "pc": top_frame().pc()}
        )
    selected.switch()
    return listed


def frames_from(frame: Any, count: int) -> list[tuple[int, int]]:
    """The pc and sp of a frame and its callers, without the inlined ones."""
    found: list[tuple[int, int]] = []
    with contextlib.suppress(gdb.error):
        while frame is not None and len(found) < count:
            if frame.type() != gdb.INLINE_FRAME:
                found.append((frame.pc(), _unsigned(frame.read_register("sp"))))
            frame = frame.older()
    return found


def is_true(condition: str, frame: Any) -> bool:
    return bool(gdb.parse_and_eval(points.with_dollars(condition)))


class _Point(gdb.Breakpoint):  # type: ignore[misc]
    owner: points.Point

    def stop(self) -> bool:
        return self.owner.should_stop(gdb.newest_frame())


def make_point(owner: points.Point, address: int, access: str | None, size: int) -> Any:
    _hardware_points[:] = [each for each in _hardware_points if each.is_valid()]
    is_native = gdb.selected_inferior().connection.type == "native"
    # gdb would accept one too many, and then refuse to run.
    if access and is_native and _is_x86() and len(_hardware_points) >= _DEBUG_REGISTERS:
        raise ValueError(f"all {_DEBUG_REGISTERS} hardware breakpoints are in use")
    with gdb.with_parameter("language", "c"):
        if access in ("w", "r"):
            kind = gdb.WP_WRITE if access == "w" else gdb.WP_ACCESS
            made = _Point(in_gdb.memory_expression(address, size), gdb.BP_WATCHPOINT, kind)
        else:
            made = _Point(f"*{address:#x}", gdb.BP_HARDWARE_BREAKPOINT if access else gdb.BP_BREAKPOINT)
    made.owner = owner
    if access:
        _hardware_points.append(made)
    return made


def change_point(native: Any, enabled: bool | None) -> None:
    if enabled is None:
        native.delete()
    else:
        native.enabled = enabled


def remove_from_callback(native: Any) -> None:
    """Deletes a breakpoint later, since gdb forbids that within its own `stop`."""
    gdb.post_event(lambda: native.is_valid() and native.delete())
