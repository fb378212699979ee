"""The machine-level operations that are the same in gdb and lldb, above all breakpoints.

A breakpoint counts, captures and continues inside the debugger, without a message to the server. Captures go
to a file as lines of JSON, so that they outlast the program and the debugger.
"""

from __future__ import annotations

import fnmatch
import functools
import json
import os
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .calls import offer

MAX_CAPTURES = 50_000

engine: Any = None
"""The module that knows the debugger: `gdb_machine` or `lldb_machine`."""


class Module(NamedTuple):
    name: str
    path: str
    base: int
    size: int


class Region(NamedTuple):
    base: int
    size: int
    protection: str
    name: str


class Symbol(NamedTuple):
    name: str
    address: int
    module: str


class Point:
    """A breakpoint or watchpoint. `wanted` is the JSON with which the server asked for it."""

    def __init__(self, wanted: dict[str, Any]) -> None:
        self.wanted = wanted
        self.native: Any = None
        self.enabled = True
        self.passes = self.hits = 0
        self.error = ""

    def should_stop(self, frame: Any) -> bool:
        """Counts and captures one pass, and tells whether the program must stop for it."""
        global _stopper
        wanted = self.wanted
        if not self.enabled:
            return False
        try:
            if wanted.get("condition") and not engine.is_true(wanted["condition"], frame):
                return False
        except Exception as error:
            self.error, _stopper = f"the condition failed: {error}", self
            return True
        self.passes += 1
        if self.passes < (wanted.get("passcount") or 1):
            return False
        self.hits += 1
        if wanted.get("capture"):
            _captures.add(wanted, lambda: _capture(frame))
        if wanted.get("oneshot"):
            self.enabled = False
            _points.pop(wanted["id"], None)
            engine.remove_from_callback(self.native)
        if wanted["action"] != "break":
            return False
        _stopper = self
        return True


class CaptureFile:
    """The captures, and a second file with the number that were dropped."""

    def __init__(self) -> None:
        self._captures = self._tally = -1
        self._count = self._dropped = 0

    def open(self, captures: str, dropped: str) -> None:
        for each in (self._captures, self._tally):
            if each >= 0:
                os.close(each)
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0)
        self._captures, self._tally = os.open(captures, flags, 0o600), os.open(dropped, flags, 0o600)
        self._count = self._dropped = 0

    def add(self, wanted: Mapping[str, Any], state: Callable[[], Mapping[str, Any]]) -> None:
        if self._count >= MAX_CAPTURES:
            self.drop()
            return
        capture = {"bp_id": wanted["id"], "expr": wanted["expr"], **state()}
        os.write(self._captures, json.dumps(capture).encode() + b"\n")
        self._count += 1

    def drop(self) -> None:
        self._dropped += 1
        os.lseek(self._tally, 0, os.SEEK_SET)
        os.write(self._tally, b"%20d" % self._dropped)


_points: dict[int, Point] = {}
_captures = CaptureFile()
_stopper: Point | None = None


def with_dollars(condition: str) -> str:
    """WinDbg's `@rax` as gdb and lldb spell it."""
    return re.sub(r"(?<![\w)\]])@(?=[a-z]\w+)", "$", condition)


def matcher(pattern: str) -> Callable[[str], bool]:
    """Tests a name against * and ?, also without its parameters, result type and template arguments."""
    is_match = re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match

    def matches(name: str) -> bool:
        plain = name.partition("(")[0]
        if is_match(name) or is_match(plain):
            return True
        if not plain.endswith(">"):
            return False
        start = plain.partition("<")[0].rfind(" ") + 1
        return any(map(is_match, (name[start:], plain[start:], re.sub(r"<.*>", "", plain[start:]))))

    return matches


@offer
def symbols(pattern: str, within: list[str] | None = None) -> list[Symbol]:
    """The symbols that match a pattern. Those of other modules than `within` may be among them."""
    return list(dict.fromkeys(engine.find_symbols(pattern, within)))


@offer
def registers() -> Any:
    return engine.general_registers(engine.top_frame())


@offer
def set_register(name: str, value: int) -> None:
    bits = 8 * engine.register_size(name)
    if bits > 64 or not -(1 << bits - 1) <= value < 1 << bits:
        raise ValueError(f"{name} holds {bits} bits" + (", and cannot be set whole" if bits > 64 else ""))
    engine.write_register(name, value & ((1 << bits) - 1))


@offer
def stack(count: int) -> list[dict[str, Any]]:
    listed = []
    for index, (pc, sp) in enumerate(engine.frames_from(engine.top_frame(), count)):
        call = engine.symbol_at(pc - 1) if index and pc else {}  # A return address is past its call.
        line = {key: call[key] for key in ("file", "line") if key in call}
        listed.append({"pc": pc, "sp": sp, **engine.symbol_at(pc), **line})
    return listed


def _capture(frame: Any) -> dict[str, Any]:
    frames = engine.frames_from(frame, 10)
    pc, sp = frames[0]
    return {
        "timestamp": time.time(),
        "registers": engine.general_registers(frame),
        "instruction": _cached_instruction(pc),
        "stack": [{"pc": at, "sp": top, **_cached_symbol(at)} for at, top in frames],
        "stack_bytes": _read_or_nothing(sp, 64),
        "code_bytes": _read_or_nothing(pc, 32),
    }


@functools.cache
def _cached_instruction(address: int) -> str:
    return next((each["text"] for each in engine.disassemble(address, 1)), "?")


@functools.cache
def _cached_symbol(address: int) -> Any:
    return engine.symbol_at(address)


def _clear_caches() -> None:
    _cached_instruction.cache_clear()
    _cached_symbol.cache_clear()


def _read_or_nothing(address: int, count: int) -> str:
    try:
        return str(engine.read(address, count))
    except Exception:
        return ""


@offer
def open_captures(captures: str, dropped: str) -> None:
    """Starts both files empty."""
    _captures.open(captures, dropped)


@offer
def capture_now() -> dict[str, Any]:
    _clear_caches()
    return _capture(engine.top_frame())


@offer
def add_point(wanted: dict[str, Any]) -> None:
    """Sets a breakpoint. `access` is None for a software one, or else e, w or r."""
    point = Point(wanted)
    point.native = engine.make_point(point, wanted["address"], wanted.get("access"), wanted.get("size", 1))
    _points[wanted["id"]] = point
    _clear_caches()


@offer
def change_point(number: int, enabled: bool | None) -> None:
    """Enables or disables a breakpoint, or with None removes it."""
    if number not in _points:
        raise ValueError(f"there is no breakpoint {number}")
    point = _points[number]
    engine.change_point(point.native, enabled)
    point.enabled = bool(enabled)
    if enabled is None:
        del _points[number]


@offer
def remove_points() -> None:
    for number in list(_points):
        change_point(number, None)


@offer
def list_points() -> list[dict[str, Any]]:
    return [{**p.wanted, "enabled": p.enabled, "hits": p.hits, "error": p.error} for p in _points.values()]


@offer
def take_stopper() -> dict[str, Any] | None:
    """The breakpoint that has stopped the program since this was last asked."""
    global _stopper
    point, _stopper = _stopper, None
    return {"id": point.wanted["id"], "error": point.error} if point else None
