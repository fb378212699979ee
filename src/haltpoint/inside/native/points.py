"""Breakpoints that count, capture and carry on inside the engine, with no word to the server.

Captures go to a file as lines of JSON, so that they outlast the program and the engine.
"""

from __future__ import annotations

import fnmatch
import json
import os
import re
import time
from collections.abc import Callable
from typing import Any

from .calls import offer

MAX_CAPTURES = 50_000

engine: Any = None
"""The module that knows the debugger: `gdb_machine` or `lldb_machine`."""


class Point:
    def __init__(self, wanted: dict[str, Any]) -> None:
        self.wanted = wanted
        self.native: Any = None
        self.enabled = True
        self.passes = self.hits = 0
        self.error = ""

    def stops(self, frame: Any) -> bool:
        """Called on each pass."""
        wanted = self.wanted
        if not self.enabled:
            return False
        try:
            if wanted.get("condition") and not engine.holds(wanted["condition"], frame):
                return False
        except Exception as error:
            self.error = f"the condition failed: {error}"
            return _store.fired(self, stops=True)
        self.passes += 1
        if self.passes < (wanted.get("passcount") or 1):
            return False
        self.hits += 1
        if wanted.get("capture"):
            _store.file.add(wanted, lambda: _store.state(frame))
        if wanted.get("oneshot"):
            self.enabled = False
            _points.pop(wanted["id"], None)
            engine.retire(self.native)
        return _store.fired(self, stops=wanted["action"] == "break")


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

    def add(self, wanted: dict[str, Any], state: Callable[[], dict[str, Any]]) -> None:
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


class _Store:
    def __init__(self) -> None:
        self.file = CaptureFile()
        self.stopper: Point | None = None
        self.symbols: dict[int, dict[str, Any]] = {}
        self.instructions: dict[int, str] = {}

    def state(self, frame: Any) -> dict[str, Any]:
        stack = engine.frames_from(frame, 10)
        pc, sp = stack[0][:2]
        if pc not in self.instructions:
            self.instructions[pc] = next((each["text"] for each in engine.disassemble(pc, 1)), "?")
        return {
            "timestamp": time.time(),
            "registers": engine.general_registers(frame),
            "instruction": self.instructions[pc],
            "stack": [{"pc": at, "sp": top, **self.symbol(at)} for at, top in stack],
            "stack_bytes": _readable(sp, 64),
            "code_bytes": _readable(pc, 32),
        }

    def symbol(self, address: int) -> dict[str, Any]:
        if address not in self.symbols:
            self.symbols[address] = engine.symbol_at(address)
        return self.symbols[address]

    def fired(self, point: Point, stops: bool) -> bool:
        self.stopper = point if stops else self.stopper
        return stops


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
def stack(count: int) -> list[dict[str, Any]]:
    listed = []
    for index, (pc, sp) in enumerate(engine.frames_from(engine.top_frame(), count)):
        call = engine.symbol_at(pc - 1) if index and pc else {}  # A return address is past its call.
        line = {key: call[key] for key in ("file", "line") if key in call}
        listed.append({"pc": pc, "sp": sp, **engine.symbol_at(pc), **line})
    return listed


def _readable(address: int, count: int) -> str:
    try:
        return str(engine.read(address, count))
    except Exception:
        return ""


_store = _Store()
_points: dict[int, Point] = {}


@offer
def open_captures(captures: str, dropped: str) -> None:
    """Begins the files anew."""
    _store.file.open(captures, dropped)


@offer
def capture_now() -> dict[str, Any]:
    _store.symbols.clear()
    _store.instructions.clear()
    return _store.state(engine.top_frame())


@offer
def add_point(wanted: dict[str, Any]) -> None:
    """`access` is None for a software breakpoint, or else e, w or r."""
    point = Point(wanted)
    point.native = engine.make_point(point, wanted["address"], wanted.get("access"), wanted.get("size", 1))
    _points[wanted["id"]] = point
    _store.symbols.clear()
    _store.instructions.clear()


@offer
def change_point(number: int, enabled: bool | None) -> None:
    """None removes it."""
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
    point, _store.stopper = _store.stopper, None
    return point and {"id": point.wanted["id"], "error": point.error}  # type: ignore[return-value]
