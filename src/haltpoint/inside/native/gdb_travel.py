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
from .in_gdb import last_stop, run

_EXIT = re.compile(r"make the program exit|inferior program stopped")
_UNRECORDABLE = re.compile(r"Process record.*")
_LIBRARY = re.compile(r"^/usr/(local/)?(include|lib|src)|/\.cargo/|/rustlib/|/include/c\+\+/")
_MAX_FRAMES = 200


class _History:
    is_in_gdb = False
    """gdb's own recording is on, as opposed to rr's or none."""
    after_main: int | None = None
    """The address to which `main` returns."""
    blocked: dict[str, Any] | None = None
    """What gdb cannot record at the history's end, as the `haltpointMoved` event reports it."""


@offer
def begin_history(instructions: int | None) -> bool:
    """Starts recording, or returns False before `main`. Without `instructions`, rr has the history."""
    if any(each.temporary and not each.hit_count for each in gdb.breakpoints()):
        return False
    with gdb.with_parameter("backtrace past-main", True):
        caller = gdb.newest_frame().older()
        _History.after_main = caller and caller.pc()
    if instructions:
        gdb.execute(f"set record full insn-number-max {instructions:d}")
        gdb.execute("set record full stop-at-limit off")
        gdb.execute("record full")
        _History.is_in_gdb = True
        gdb.execute("set may-call-functions off")  # A call would become part of the history.
    return True


@offer
def travel(command: str, thread: int) -> None:
    """Starts a move and returns at once. A `haltpointMoved` event follows the move."""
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
    if _History.blocked and not _is_replaying():
        run("record stop")
        run("set may-call-functions on")
        _History.blocked, _History.is_in_gdb, outcome["dropped"] = None, False, True
    was_replaying = _is_replaying()
    if not _forward(command) and was_replaying and _stopped_at_edge() and not _is_replaying():
        if command == "continue" and not _History.blocked:
            _forward(command)  # The history is replayed, and recording goes on.
        else:
            outcome["edge"] = "end"
    if _History.blocked and not _is_replaying():
        outcome.update(_History.blocked)


def _forward(command: str) -> bool:
    """Runs a command, and tells whether it met something that gdb cannot record."""
    try:
        output = run(command)
    except gdb.error as error:
        output = str(error)
        if not _UNRECORDABLE.search(output):
            raise
    if not _UNRECORDABLE.search(output):
        return False
    _History.blocked = {"is_exit": True} if _EXIT.search(output) else {"obstacle": _obstacle()}
    return True


def _back(command: str, outcome: dict[str, Any]) -> None:
    # gdb 18 crashes if it goes back with no history, and misapplies an instruction if it is at the start.
    if not _History.is_in_gdb or _position()[0] > 0:
        if command != "reverse-next":
            run(command)
        elif _line_back():
            outcome["is_step"] = True
            return
        if not _stopped_at_edge() or (_History.is_in_gdb and _position()[0] > 1):
            return
        if _History.is_in_gdb and _position()[0] == 1:
            _realign()
    outcome.update(edge="start", is_trimmed=_History.is_in_gdb and _position()[1] > 1)


def _realign() -> None:
    """Corrects gdb 18, which is one instruction out after running into the start, and would skip that one.

    Running into the start again applies the instruction, which can then be undone in the ordinary way.
    """
    enabled = [each for each in gdb.breakpoints() if each.enabled]
    try:
        for each in enabled:
            each.enabled = False
        run("reverse-continue")
        run("reverse-stepi")
    finally:
        for each in enabled:
            each.enabled = True


def _position() -> tuple[int, int]:
    """How many instructions of gdb's history lie behind, and the number of the first."""
    output = run("info record")
    numbers = {
        name: int(n) for name, n in re.findall(r"(\w+) (?:recorded )?instruction number is (\d+)", output)
    }
    if "Lowest" not in numbers:
        return 0, 1
    here = numbers.get("Current", 0) if "Replay mode" in output else numbers["Highest"] + 1
    return here - numbers["Lowest"], numbers["Lowest"]


def _is_replaying() -> bool:
    return _History.is_in_gdb and "Replay mode" in run("info record")


def _stopped_at_edge() -> bool:
    """Whether the last stop may be at an end of the history, for which gdb's DAP mode gives no reason."""
    return bool(gdb.selected_thread() and last_stop.get("reason") in (None, "no-history"))


def _obstacle() -> str:
    """The instruction that gdb cannot record, in words."""
    frame = gdb.newest_frame()
    text = " ".join(frame.architecture().disassemble(frame.pc())[0]["asm"].split())
    what = f"the instruction `{text}`"
    if text == "syscall":
        what = f"system call {int(frame.read_register('rax'))}"
    return f"{what} in {frame.name() or hex(frame.pc())}"


def _is_user_code(frame: Any) -> bool:
    table = frame.find_sal().symtab
    return bool(table and os.path.isfile(table.fullname()) and not _LIBRARY.search(table.fullname()))


def _back_to(address: int) -> bool:
    """Runs backwards to an address. False if something stopped it on the way."""
    mark = gdb.Breakpoint(f"*{address:#x}", internal=True)
    try:
        run("reverse-continue")
    finally:
        mark.delete()
    return bool(gdb.newest_frame().pc() == address)


def _line_back() -> bool:
    """Goes to the user's last line. True if it ended on the call that led into a library.

    `reverse-finish` would not do: it runs on past a function that has no symbol.
    """
    frame = newest = gdb.newest_frame()
    while frame is not None and not _is_user_code(frame):
        frame = frame.older() if frame.level() < _MAX_FRAMES else None
    if frame is not None and frame.pc() != newest.pc():
        returns_to = frame.pc()
        line_start = gdb.find_pc_line(returns_to - 1).pc
        return _back_to(frame.architecture().disassemble(line_start, returns_to - 1)[-1]["addr"])
    if frame is not None or not _History.after_main:
        run("reverse-next")
    elif _back_to(_History.after_main):
        run("reverse-step")
    return False
