"""What a thread, task or greenlet waits for, and who holds it."""

from __future__ import annotations

import ast
import contextlib
import functools
import os
import re
from typing import Any

from .. import frames
from . import locks, stacks, syntax
from .peeking import Unreadable, attribute
from .stacks import Data, Place

GREEN_LIBRARY = re.compile(r"-packages[\\/](gevent|eventlet)[\\/]")
_FOR_TASKS = re.compile(r"gather\(|joinall\(|waitall\(|wait\(\[|TaskGroup")
_INPUT = re.compile(r"\b(input|getpass)\(|\bstdin\b|\bfileinput\b")


class Waiter:
    """A thread, an asyncio task or a greenlet."""

    def __init__(self, name: str, places: list[Place], own: Any = None, ident: int | None = None) -> None:
        self.name, self.places, self.own, self.ident = name, places, own, ident
        self.facts: Data = {"name": name, "wait": "CALL"}
        """Its part of the message. `evidence/probed/messages.py` has the keys."""
        self.awaits: Waiter | None = None
        self.between: list[Place] = []
        """If it waits for a lock of its own: its frames, out to where it took that."""
        self.depth = next(
            (n for n, (f, _) in enumerate(places) if not only_waits(f.f_code.co_filename)), None
        )

    def stack(self, limit: int) -> list[Data]:
        if self.between and limit > 1:
            return stacks.describe(self.between, len(self.between) if len(self.between) < 12 else 9)
        return stacks.describe(self.places[self.depth or 0 :], limit)


@functools.lru_cache(maxsize=512)
def only_waits(file: str) -> bool:
    """Whether a file's frames only say how something waits."""
    return frames.is_standard(file) or bool(GREEN_LIBRARY.search(file))


def _reentry(waiter: Waiter, hold: locks.Hold | None) -> None:
    """Notes the frames from a thread's wait out to the one in which it took the same lock."""
    holder = next(
        (
            index
            for index, place in enumerate(waiter.places)
            for each in locks.held([place], guess=True)
            if hold and (each.file, each.line) == (hold.file, hold.line)
        ),
        None,
    )
    start = waiter.depth or 0
    if holder is None or holder <= start:
        return
    waiter.between = waiter.places[start : holder + 2]
    for place, caller in zip(waiter.places[:holder], waiter.places[1:]):
        if kind := locks.interruption(place[0]):
            where = (
                f"{stacks.name_of(caller[0])} at {os.path.basename(caller[0].f_code.co_filename)}:{caller[1]}"
            )
            waiter.facts["reentry"] = f"the {kind} {stacks.name_of(place[0])}, which ran inside {where}"


class Others:
    """Finds a thread or a task by its object, or by a lock that it holds, in constant time."""

    def __init__(self, everyone: list[Waiter], acquisitions: locks.Acquisitions | None) -> None:
        self._everyone, self.acquisitions = everyone, acquisitions
        self.by_object = {id(each.own): each for each in everyone if each.own is not None}
        self.by_ident = {each.ident: each for each in everyone}
        self._holds: dict[bool, dict[int, tuple[Waiter, locks.Hold]]] = {}

    def holding(self, lock: Any, guess: bool) -> tuple[Waiter, locks.Hold] | None:
        if guess not in self._holds:
            holds = self._holds[guess] = {}
            for other in self._everyone:
                for hold in locks.held(other.places, guess):
                    if not _has_let_go(other, hold.lock):
                        holds.setdefault(id(hold.lock), (other, hold))
        return self._holds[guess].get(id(lock))


def find_wait(waiter: Waiter, others: Others) -> None:
    if wanted := locks.awaited(waiter.places, waiter.depth):
        waiter.facts.update(wait="LOCK", lock=wanted.name)
        _find_holder(waiter, wanted.lock, others)
        return
    inner = waiter.places[: waiter.depth]
    joined = [frames.read_locals(frame).get("self") for frame, _ in inner if frame.f_code.co_name == "join"]
    for each in (*joined, getattr(waiter.own, "_fut_waiter", None)):
        if other := others.by_object.get(id(each)):
            waiter.facts["wait"], waiter.awaits = "JOIN", other
            return
    if waiter.depth is None:
        is_leaving = not waiter.places or any(
            frame.f_code.co_name == "_shutdown" for frame, _ in waiter.places
        )
        waiter.facts["wait"] = "EXIT" if is_leaving else "CALL"
        return
    statement = locks.statement_at(waiter.places[waiter.depth])
    text, reads_input = _waiting_call(statement, inner[-1][0].f_code.co_name if inner else None)
    if reads_input and not inner:
        waiter.facts["wait"] = "INPUT"
    elif text:
        waiter.facts.update(statement=text, call=stacks.name_of(inner[-1][0]) if inner else None)
        waiter.facts["wait"] = "JOIN" if _FOR_TASKS.search(text) else "CALL"


@functools.lru_cache(maxsize=512)
def _waiting_call(statement: Any, callee: str | None) -> tuple[str, bool]:
    """The text of the call that a line waits in, and whether the line reads standard input."""
    if statement is None:
        return "", False
    parts = [node for node in syntax.header(statement) if isinstance(node, (ast.Await, ast.Call))]
    texts = [ast.unparse(node.value if isinstance(node, ast.Await) else node) for node in parts]
    head = ast.unparse(statement).partition("\n")[0]
    fallback = texts[0] if texts else head.rstrip(":") if isinstance(statement, ast.With) else ""
    text = next((each for each in texts if callee and f"{callee}(" in each), fallback)
    return text[:100], any(map(_INPUT.search, (head, *texts)))


def _find_holder(waiter: Waiter, lock: Any, others: Others) -> None:
    def found(holder: Waiter | None, name: str, hold: locks.Hold | None) -> None:
        waiter.awaits = holder
        waiter.facts["held_since"] = hold and f"{os.path.basename(hold.file)}:{hold.line}"
        waiter.facts["ended_holder"] = None if holder else name
        if holder is waiter:
            _reentry(waiter, hold)

    recorded = None
    with contextlib.suppress(TypeError):
        recorded = others.acquisitions and others.acquisitions.owners.get(lock)
    for guess in (False, True):
        if holding := others.holding(lock, guess):
            return found(holding[0], holding[0].name, holding[1])
        if recorded:
            thread, hold = recorded
            holder = others.by_object.get(id(thread)) if thread else waiter
            return found(holder, thread.name if thread else waiter.name, hold)
    if ident := locks.owner_id(lock):
        holder = others.by_ident.get(ident)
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
