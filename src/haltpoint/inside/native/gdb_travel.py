"""Moves a recorded program in either direction, and tells how each move ended.

When gdb cannot record an instruction it may raise an error in the middle of a move and send no stop event.
So each move runs to its end in here, where that error can be caught.
"""

from __future__ import annotations

import os
import re
from typing import Any

import gdb
from gdb.dap import events
from gdb.dap.server import send_event

from .calls import offer

_EXIT = re.compile(r"make the program exit|inferior program stopped")
_UNRECORDABLE = re.compile(r"Process record.*")
_LIBRARY = re.compile(r"^/usr/(local/)?(include|lib|src)|/\.cargo/|/rustlib/|/include/c\+\+/")
_MAX_FRAMES = 200

_state: dict[str, Any] = {"after_main": None, "wall": None, "is_gdbs": False, "reason": None}


@offer
def begin_history(instructions: int | None) -> bool:
    """False until `main` is reached. With no number of instructions, the history is rr's."""
    if any(each.temporary and not each.hit_count for each in gdb.breakpoints()):
        return False
    with gdb.with_parameter("backtrace past-main", True):
        caller = gdb.newest_frame().older()
        _state["after_main"] = caller and caller.pc()
    gdb.events.stop.connect(_remember_reason)
    if instructions:
        gdb.execute(f"set record full insn-number-max {instructions:d}")
        gdb.execute("set record full stop-at-limit off")
        gdb.execute("record full")
        _state["is_gdbs"] = True
        gdb.execute("set may-call-functions off")  # A call would become part of the history.
    return True


@offer
def travel(command: str, thread: int) -> None:
    """Answers at once. A `haltpointMoved` event follows the move."""
    next(each for each in gdb.selected_inferior().threads() if each.global_num == thread).switch()
    gdb.post_event(lambda: _report(command))


def _report(command: str) -> None:
    outcome: dict[str, Any] = {}
    try:
        _move(command, outcome)
    except (Exception, KeyboardInterrupt) as error:
        outcome["error"] = str(error) or "interrupted"
    events.inferior_running = False
    send_event("haltpointMoved", outcome)


def _move(command: str, outcome: dict[str, Any]) -> None:
    gdb.newest_frame().select()
    if command.startswith("reverse"):
        _back(command, outcome)
        return
    if _state["wall"] and not _is_replaying():
        _run("record stop")
        _run("set may-call-functions on")
        _state["wall"], _state["is_gdbs"], outcome["dropped"] = None, False, True
    was_replaying = _is_replaying()
    if not _forward(command) and was_replaying and _has_no_reason() and not _is_replaying():
        if command == "continue" and not _state["wall"]:
            _forward(command)  # The history is replayed, and recording goes on.
        else:
            outcome["edge"] = "end"
    if _state["wall"] and not _is_replaying():
        outcome.update(_state["wall"])


def _forward(command: str) -> bool:
    """Whether it ran into something that gdb will not record."""
    try:
        said = _run(command)
    except gdb.error as error:
        said = str(error)
        if not _UNRECORDABLE.search(said):
            raise
    if not _UNRECORDABLE.search(said):
        return False
    _state["wall"] = {"is_exit": True} if _EXIT.search(said) else {"obstacle": _obstacle()}
    return True


def _back(command: str, outcome: dict[str, Any]) -> None:
    # gdb 18 crashes if it goes back with no history, and misapplies an instruction if it is at the start.
    if not _state["is_gdbs"] or _position()[0] > 0:
        if command != "reverse-next":
            _run(command)
        elif _line_back():
            outcome["is_step"] = True
            return
        if not _has_no_reason() or (_state["is_gdbs"] and _position()[0] > 1):
            return
        if _state["is_gdbs"] and _position()[0] == 1:
            _realign()
    outcome.update(edge="start", is_trimmed=_state["is_gdbs"] and _position()[1] > 1)


def _realign() -> None:
    """Having run into the start, gdb 18 is one instruction out, and would skip that one going forwards.

    Running into it again applies the instruction, which can then be undone in the ordinary way.
    """
    enabled = [each for each in gdb.breakpoints() if each.enabled]
    try:
        for each in enabled:
            each.enabled = False
        _run("reverse-continue")
        _run("reverse-stepi")
    finally:
        for each in enabled:
            each.enabled = True


def _position() -> tuple[int, int]:
    """How many instructions of gdb's history lie behind, and the number of the first."""
    said = _run("info record")
    numbers = {
        name: int(n) for name, n in re.findall(r"(\w+) (?:recorded )?instruction number is (\d+)", said)
    }
    if "Lowest" not in numbers:
        return 0, 1
    here = numbers.get("Current", 0) if "Replay mode" in said else numbers["Highest"] + 1
    return here - numbers["Lowest"], numbers["Lowest"]


def _is_replaying() -> bool:
    return bool(_state["is_gdbs"] and "Replay mode" in _run("info record"))


def _has_no_reason() -> bool:
    """That is all that gdb's DAP mode tells of reaching either end of the history."""
    return bool(gdb.selected_thread() and _state["reason"] in (None, "no-history"))


def _remember_reason(event: Any) -> None:
    _state["reason"] = getattr(event, "details", {}).get("reason")


def _run(command: str) -> str:
    return str(gdb.execute(command, to_string=True))


def _obstacle() -> str:
    frame = gdb.newest_frame()
    text = " ".join(frame.architecture().disassemble(frame.pc())[0]["asm"].split())
    what = f"the instruction `{text}`"
    if text == "syscall":
        what = f"system call {int(frame.read_register('rax'))}"
    return f"{what} in {frame.name() or hex(frame.pc())}"


def _is_own(frame: Any) -> bool:
    table = frame.find_sal().symtab
    return bool(table and os.path.isfile(table.fullname()) and not _LIBRARY.search(table.fullname()))


def _back_to(address: int) -> bool:
    """Whether it got there, with nothing to stop it on the way."""
    mark = gdb.Breakpoint(f"*{address:#x}", internal=True)
    try:
        _run("reverse-continue")
    finally:
        mark.delete()
    return bool(gdb.newest_frame().pc() == address)


def _line_back() -> bool:
    """Goes to the user's last line. True if it ended on the call that led into a library.

    `reverse-finish` would not do: it runs on past a function that has no symbol.
    """
    frame = newest = gdb.newest_frame()
    while frame is not None and not _is_own(frame):
        frame = frame.older() if frame.level() < _MAX_FRAMES else None
    if frame is not None and frame.pc() != newest.pc():
        returns_to = frame.pc()
        line_start = gdb.find_pc_line(returns_to - 1).pc
        return _back_to(frame.architecture().disassemble(line_start, returns_to - 1)[-1]["addr"])
    if frame is not None or not _state["after_main"]:
        _run("reverse-next")
    elif _back_to(_state["after_main"]):
        _run("reverse-step")
    return False
