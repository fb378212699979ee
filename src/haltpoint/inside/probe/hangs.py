"""What each thread and asyncio task of a program is doing. The server makes the verdict from that."""

from __future__ import annotations

import ast
import contextlib
import os
import re
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .. import frames
from . import locks, stacks, syntax
from .channel import busy
from .peeking import Unreadable, attribute
from .sampling import sample
from .stacks import Data, Place

_MAX_WAITERS = 200
_DESCRIBED_ALIKE = 3
_FOR_TASKS = re.compile(r"gather\(|wait\(\[|TaskGroup")
_INPUT = re.compile(r"\b(input|getpass)\(|\bstdin\b|\bfileinput\b")


class Waiter:
    """A thread or an asyncio task."""

    def __init__(self, name: str, places: list[Place], own: Any = None, ident: int | None = None) -> None:
        self.name, self.places, self.own, self.ident = name, places, own, ident
        self.facts: Data = {"name": name, "wait": "CALL"}
        """Its part of the message. `evidence/probed/messages.py` has the keys."""
        self.awaits: Waiter | None = None
        # The standard library's frames only say how it waits.
        self.depth = next(
            (n for n, (f, _) in enumerate(places) if not frames.is_standard(f.f_code.co_filename)), None
        )

    def stack(self, limit: int) -> list[Data]:
        return stacks.describe(self.places[self.depth or 0 :], limit)


def examine(acquisitions: locks.Acquisitions | None) -> Data:
    samples = sample()
    threads = _threads()
    spinning = [each for each in threads if each.ident in samples and samples[each.ident].is_busy]
    tasks = [task for thread in threads if thread not in spinning for task in _tasks(thread)][:_MAX_WAITERS]
    # A thread that waits in its event loop says nothing: its tasks do.
    everyone = [
        *tasks,
        *(each for each in threads if each in spinning or not (tasks and _is_idle_loop(each))),
    ]
    if not everyone:
        return {"problem": "no Python code is running"}
    alike: dict[object, list[Waiter]] = {}
    for waiter in everyone:
        facts = waiter.facts
        if waiter not in spinning:
            _find_wait(waiter, [*threads, *tasks], acquisitions)
        key = (facts.get("lock"), waiter.awaits, *((frame.f_code, line) for frame, line in waiter.places))
        group = alike.setdefault(key, [])
        group.append(waiter)
        facts.update(place=everyone.index(group[0]), is_users=waiter.depth is not None)
        if waiter.awaits in everyone:
            facts["awaits"] = everyone.index(waiter.awaits)
        if len(group) > _DESCRIBED_ALIKE:
            facts.update(frames=group[0].facts["frames"], brief=group[0].facts["brief"])
        else:
            facts.update(frames=waiter.stack(3 if waiter.awaits else 4), brief=waiter.stack(1))
        if waiter.ident in samples and (waiter in spinning or "sleep" in facts.get("statement", "")):
            loop, facts["frames"] = samples[waiter.ident].describe(waiter.name, waiter.places)
            facts.update({"wait": None, "loop": loop} if waiter in spinning else {})
    return {"waiters": [each.facts for each in everyone]}


def stuck_in_one_call(frame: FrameType | None) -> Data:
    """The message for a main thread that never lets another run."""
    loop = "MainThread has been inside one call into native code, such as a regular expression, all the time"
    return {"waiters": [{"name": "MainThread", "loop": loop, "frames": stacks.describe(stacks.live(frame))}]}


def _threads() -> list[Waiter]:
    threading = sys.modules.get("threading")
    known = dict(threading._active) if threading else {}
    waiters = []
    for ident, frame in sys._current_frames().items():
        places, own = stacks.live(frame), known.get(ident)
        is_shutdown = frame.f_code.co_name == "_shutdown"
        # A thread of the program's is also among the busy while it passes a site.
        is_theirs = own or any(not frames.is_standard(each.f_code.co_filename) for each, _ in places)
        if (places or is_shutdown) and (ident not in busy or is_theirs):
            waiters.append(
                Waiter(
                    own.name if own else "MainThread" if not known else f"thread {ident}", places, own, ident
                )
            )
    return sorted(waiters, key=lambda waiter: waiter.name != "MainThread")[:_MAX_WAITERS]


def _is_idle_loop(thread: Waiter) -> bool:
    names = [frame.f_code.co_name for frame, _ in thread.places[:3]]
    return "_run_once" in names and ("select" in names[0] or names[:2] == ["_poll", "select"])


def _tasks(thread: Waiter) -> Iterator[Waiter]:
    if not _is_idle_loop(thread):
        return
    loop = next(
        frames.read_locals(frame)["self"] for frame, _ in thread.places if frame.f_code.co_name == "_run_once"
    )
    tasks = sys.modules["asyncio"].all_tasks(loop)
    for task in sorted(tasks, key=lambda task: (len(task.get_name()), task.get_name())):
        places: list[Place] = []
        step = task.get_coro()
        # `Task.get_stack` gives only the outermost frame.
        while (frame := getattr(step, "cr_frame", None) or getattr(step, "gi_frame", None)) is not None:
            places.insert(0, (frame, frame.f_lineno))
            step = getattr(step, "cr_await", None) or getattr(step, "gi_yieldfrom", None)
        yield Waiter(f"task {task.get_name()}", places, task)


def _find_wait(waiter: Waiter, everyone: list[Waiter], acquisitions: locks.Acquisitions | None) -> None:
    if wanted := locks.awaited(waiter.places):
        waiter.facts.update(wait="LOCK", lock=wanted.name)
        _find_holder(waiter, wanted.lock, everyone, acquisitions)
        return
    inner = waiter.places[: waiter.depth]
    joined = [frames.read_locals(frame).get("self") for frame, _ in inner if frame.f_code.co_name == "join"]
    for other in everyone:
        if other.own is not None and any(
            other.own is each for each in (*joined, getattr(waiter.own, "_fut_waiter", None))
        ):
            waiter.facts["wait"], waiter.awaits = "JOIN", other
            return
    if waiter.depth is None:
        is_leaving = not waiter.places or any(
            frame.f_code.co_name == "_shutdown" for frame, _ in waiter.places
        )
        waiter.facts["wait"] = "EXIT" if is_leaving else "CALL"
        return
    statement = stacks.statement_at(waiter.places[waiter.depth])
    parts = (
        [node for node in syntax.header(statement) if isinstance(node, (ast.Await, ast.Call))]
        if statement
        else []
    )
    callee = inner[-1][0].f_code.co_name if inner else None
    texts = [ast.unparse(node.value if isinstance(node, ast.Await) else node) for node in parts]
    text = next((each for each in texts if callee and f"{callee}(" in each), texts[0] if texts else "")[:100]
    head = ast.unparse(statement).partition("\n")[0] if statement else ""
    if any(map(_INPUT.search, (head, *texts))) and not inner:
        waiter.facts["wait"] = "INPUT"
    elif text:
        waiter.facts.update(statement=text, call=stacks.name_of(inner[-1][0]) if inner else None)
        waiter.facts["wait"] = "JOIN" if _FOR_TASKS.search(text) else "CALL"


def _find_holder(
    waiter: Waiter, lock: Any, everyone: list[Waiter], acquisitions: locks.Acquisitions | None
) -> None:
    def found(holder: Waiter | None, name: str, hold: locks.Hold | None) -> None:
        waiter.awaits = holder
        waiter.facts["held_since"] = hold and f"{os.path.basename(hold.file)}:{hold.line}"
        waiter.facts["ended_holder"] = None if holder else name

    recorded = None
    with contextlib.suppress(TypeError):
        recorded = acquisitions and acquisitions.owners.get(lock)
    for guess in (False, True):
        for other in everyone:
            for hold in locks.held(other.places, guess):
                if hold.lock is lock and not _has_let_go(other, lock):
                    return found(other, other.name, hold)
        if recorded:
            thread, hold = recorded
            holder = next((each for each in everyone if each.own is thread), None) if thread else waiter
            return found(holder, thread.name if thread else waiter.name, hold)
    if ident := locks.owner_id(lock):
        holder = next((each for each in everyone if each.ident == ident), None)
        return found(holder, holder.name if holder else "a thread", None)
    return None


def _has_let_go(waiter: Waiter, lock: Any) -> bool:
    """Waiting on a condition releases its lock."""
    for frame, _ in waiter.places[: waiter.depth]:
        with contextlib.suppress(Unreadable):
            if (
                frame.f_code.co_name == "wait"
                and attribute(frames.read_locals(frame).get("self"), "_lock") is lock
            ):
                return True
    return False
