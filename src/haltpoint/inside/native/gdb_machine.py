"""The machine-level operations, in gdb."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import Any

import gdb

from . import points
from .calls import offer

points.engine = sys.modules[__name__]
_DEBUG_REGISTERS = 4
_general: dict[str, list[Any]] = {}
_hardware: list[Any] = []


def _run(command: str) -> str:
    return str(gdb.execute(command, to_string=True))


_run("set backtrace past-main on")  # or main would have no return address


def _unsigned(value: Any) -> int:
    return int(value) & ((1 << 8 * int(value.type.sizeof)) - 1)


def top_frame() -> Any:
    return gdb.newest_frame()


@offer
def select_thread(thread: int) -> None:
    for each in gdb.selected_inferior().threads():
        if each.global_num == thread and each is not gdb.selected_thread():
            each.switch()


@offer
def info() -> dict[str, Any]:
    inferior = gdb.selected_inferior()
    name = inferior.architecture().name()
    entry = re.search(r"Entry point: (0x\w+)", _run("info files"))
    bits = 64 if "64" in name else 8 * gdb.lookup_type("void").pointer().sizeof
    return {"bits": bits, "pid": inferior.pid, "entry": int(entry[1], 16) if entry else None}


def general_registers(frame: Any) -> dict[str, int]:
    architecture = frame.architecture()
    if architecture.name() not in _general:
        listed = architecture.registers("general")
        _general[architecture.name()] = [each for each in listed if _is_scalar(frame, each)]
    return {each.name: _unsigned(frame.read_register(each)) for each in _general[architecture.name()]}


def _is_scalar(frame: Any, register: Any) -> bool:
    try:
        return _unsigned(frame.read_register(register)) >= 0 and not re.fullmatch(r"k\d|pkru", register.name)
    except (gdb.error, ValueError):
        return False


@offer
def registers() -> dict[str, int]:
    return general_registers(top_frame())


def _register(name: str) -> Any:
    try:
        return top_frame().read_register(name)
    except ValueError:
        raise LookupError(f"there is no register {name}") from None


@offer
def register(name: str) -> int:
    value = _register(name)
    return int.from_bytes(value.bytes, "little") if value.type.sizeof > 8 else _unsigned(value)


@offer
def set_register(name: str, value: int) -> None:
    size = _register(name).type.sizeof
    if size > 8 or not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
        raise ValueError(f"{name} holds {8 * size} bits" + (", and cannot be set whole" if size > 8 else ""))
    top_frame().select()
    with gdb.with_parameter("language", "c"):
        _run(
            f"set var ${name} = {value & ((1 << 8 * size) - 1):#x}"
        )  # The name has proved to be a register's.


@offer
def read(address: int, count: int) -> str:
    """As much as can be read from the address on."""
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
    named = re.match(r"(.+?)(?: \+ (\d+))? in section \S+(?: of (.+))?", _run(f"info symbol {address:#x}"))
    owner = next((each for each in _modules() if each["base"] <= address < each["base"] + each["size"]), None)
    if named:
        found.update(name=named[1], offset=int(named[2] or 0))
    if owner:
        found.update(module=owner["name"], offset=found.get("offset", address - owner["base"]))
    line = gdb.find_pc_line(address)
    return (
        {**found, "file": line.symtab.fullname(), "line": line.line} if line.symtab and line.line else found
    )


_known_modules: list[dict[str, Any]] = []
gdb.events.new_objfile.connect(lambda event: _known_modules.clear())


def _modules() -> list[dict[str, Any]]:
    return _known_modules or modules()


@offer
def modules() -> list[dict[str, Any]]:
    spans: dict[str, list[int]] = {}
    main = gdb.current_progspace().filename
    for start, end, path in re.findall(r"(?m)^\s+(0x\w+) - (0x\w+) is \S+(?: in (.+))?$", _run("info files")):
        if path or main:
            spans.setdefault(path or main, []).extend((int(start, 16), int(end, 16)))
    if gdb.selected_inferior().connection and gdb.selected_inferior().connection.type == "core":
        spans.pop(main, None)  # Its sections are listed among the core's own.
        spans = {main: [], **spans} if main else spans
    mapped = _mappings()
    listed = []
    for path, edges in spans.items():
        real = os.path.realpath(path)
        edges = [
            edge
            for each in mapped
            if each["name"] in (path, real)
            for edge in (each["base"], each["base"] + each["size"])
        ] + edges
        if edges:
            base = min(edges) & ~0xFFF
            base -= 0x1000 * path.lower().endswith((".exe", ".dll"))  # A PE file's headers are in no section.
            name = "[vdso]" if path.startswith("system-supplied") else re.split(r"[\\/]", path)[-1]
            listed.append({"name": name, "path": path, "base": base, "size": max(edges) - base})
    _known_modules[:] = listed
    return listed


def _mappings() -> list[dict[str, Any]]:
    try:
        text = _run("info proc mappings")
    except gdb.error:
        return []
    rows = re.findall(r"(?m)^\s*(0x\w+) +(0x\w+) +0x\w+ +0x\w+ *([-rwxps]{4})? *(.*?) *$", text)
    return [
        {"base": int(a, 16), "size": int(b, 16) - int(a, 16), "protection": how[:3], "name": name}
        for a, b, how, name in rows
    ]


@offer
def regions() -> list[dict[str, Any]]:
    found = _mappings()
    loads = re.findall(r"(0x\w+)->(0x\w+) at 0x\w+: load\w+ (.*)", _run("maint info sections"))
    known = {each["base"]: each for each in found}
    for start, end, flags in loads:  # of a core
        protection = f"r{'-' if 'READONLY' in flags else 'w'}{'x' if 'CODE' in flags else '-'}"
        region = {"base": int(start, 16), "size": int(end, 16) - int(start, 16), "name": ""}
        known.setdefault(int(start, 16), region)["protection"] = protection
    return sorted(known.values(), key=lambda each: each["base"])


_table: list[tuple[str, int, str, str]] = []
gdb.events.new_objfile.connect(lambda event: _table.clear())


def _symbol_table() -> list[tuple[str, int, str, str]]:
    """Every name, address, module and mangled name. gdb's own searches leave out aliases, such as malloc."""
    if _table:
        return _table
    owners = {each.filename: (each.owner or each).filename for each in gdb.objfiles()}
    loaded = {os.path.realpath(each["path"]): each for each in _modules()}
    for part in _run("maint print msymbols").split("Object file ")[1:]:
        path = part.partition(":\n")[0]
        module = loaded.get(os.path.realpath(owners.get(path, path)))
        for kind, digits, name, demangled in re.findall(
            r"(?m)^\[ *\d+\] (\w) (0x\w+) (\S+) section \S+(?:  (.+))?", part
        ):
            if module and kind in "TtDdBbG" and "@" not in name.replace("@@", ""):
                address = int(digits, 16)
                address += (
                    0 if module["base"] <= address < module["base"] + module["size"] else module["base"]
                )
                plain = demangled.partition("  ")[0] if name.startswith(("_Z", "_R")) and demangled else name
                _table.append((plain.partition("@@")[0], address, module["name"], name))
    return _table


@offer
def symbols(pattern: str, within: list[str] | None = None) -> list[dict[str, Any]]:
    """Those whose name matches a pattern with * and ?, with or without its parameters.

    The caller wants only those of the modules `within`, but may be given more.
    """
    matches = points.matcher(pattern)
    found = [each[:3] for each in _symbol_table() if matches(each[0]) or each[3] == pattern]
    return [dict(zip(("name", "address", "module"), each)) for each in dict.fromkeys(found)]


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
    found: list[tuple[int, int]] = []
    with contextlib.suppress(gdb.error):
        while frame is not None and len(found) < count:
            if frame.type() != gdb.INLINE_FRAME:
                found.append((frame.pc(), _unsigned(frame.read_register("sp"))))
            frame = frame.older()
    return found


def holds(condition: str, frame: Any) -> bool:
    return bool(gdb.parse_and_eval(points.with_dollars(condition)))


class _Point(gdb.Breakpoint):  # type: ignore[misc]
    owner: points.Point

    def stop(self) -> bool:
        return self.owner.stops(gdb.newest_frame())


def make_point(owner: points.Point, address: int, access: str | None, size: int) -> Any:
    _hardware[:] = [each for each in _hardware if each.is_valid()]
    is_native = gdb.selected_inferior().connection.type == "native"
    # gdb would accept one too many, and then refuse to run.
    if access and is_native and _is_x86() and len(_hardware) >= _DEBUG_REGISTERS:
        raise ValueError(f"all {_DEBUG_REGISTERS} hardware breakpoints are in use")
    with gdb.with_parameter("language", "c"):
        if access in ("w", "r"):
            kind = {1: "char", 2: "short", 4: "int", 8: "long long"}[size]
            made = _Point(
                f"{{{kind}}} {address:#x}",
                gdb.BP_WATCHPOINT,
                gdb.WP_WRITE if access == "w" else gdb.WP_ACCESS,
            )
        else:
            made = _Point(f"*{address:#x}", gdb.BP_HARDWARE_BREAKPOINT if access else gdb.BP_BREAKPOINT)
    made.owner = owner
    _hardware.extend([made] if access else [])
    return made


def change_point(native: Any, enabled: bool | None) -> None:
    if enabled is None:
        native.delete()
    else:
        native.enabled = enabled


def retire(native: Any) -> None:
    """A breakpoint may not be deleted from its own `stop`."""
    gdb.post_event(lambda: native.is_valid() and native.delete())
