"""Why a program has not ended: a deadlock, a busy loop, a wait for input, or another blocked call."""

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

_MAX_ACTORS = 200
_INPUT = re.compile(r"\b(input|getpass)\(|\bstdin\b|\bfileinput\b")


class Actor:
    """A thread or an asyncio task."""

    def __init__(self, name: str, places: list[Place], own: Any = None, ident: int | None = None) -> None:
        self.name, self.places, self.own, self.ident = name, places, own, ident
        self.waits = "is blocked"
        self.waits_for: Actor | None = None
        self.is_hopeless = False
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
    idle = [each for each in threads if each not in spinning]
    tasks = [task for thread in idle for task in _tasks(thread)][:_MAX_ACTORS]
    # A thread that waits in its event loop is not the story: its tasks are.
    waiting = [*tasks, *(each for each in idle if not (tasks and _is_idle_loop(each)))]
    for actor in waiting:
        _explain(actor, [*threads, *tasks], acquisitions)
    if cycle := _cycle(waiting):
        title = "; ".join(f"{each.name} {each.waits}" for each in cycle)
        return _finding("deadlock", title, cycle[0].stack(3), [*cycle[1:], *waiting], cycle[0])
    if spinning:
        actor = spinning[0]
        title, described = samples[actor.ident or 0].describe(actor.name, actor.places)
        return _finding("busy loop", title, described, waiting, actor)
    if not waiting:
        return {"kind": "blocked", "title": "no Python code is running", "frames": []}
    actor = _most_telling(waiting)
    kind = "waiting for input" if actor.waits == "reads its standard input" else "blocked"
    described = actor.stack(4)
    if actor.ident in samples and "sleep" in actor.waits:
        described = samples[actor.ident].describe(actor.name, actor.places)[1]
    return _finding(kind, f"{actor.name} {actor.waits}", described, waiting, actor)


def stuck_in_one_call(frame: FrameType | None) -> Data:
    """For a main thread that never lets another run."""
    title = "MainThread has been inside one call into native code, such as a regular expression, all the time"
    return {"kind": "busy loop", "title": title, "frames": stacks.describe(stacks.live(frame))}


def _finding(kind: str, title: str, described: list[Data], others: list[Actor], shown: Actor) -> Data:
    alike: dict[object, list[Actor]] = {}
    for actor in dict.fromkeys(others):
        if actor is not shown and actor.depth is not None:
            alike.setdefault((actor.waits, *((f.f_code, line) for f, line in actor.places)), []).append(actor)
    related = []
    for first, *rest in alike.values():
        said = f"{first.name} {first.waits}"
        more = f" (and {len(rest)} more like it)" if rest else ""
        related.append({"title": (first.name if said in title else said) + more, "frames": first.stack(1)})
    return {"kind": kind, "title": title, "frames": described, "related": related}


def _threads() -> list[Actor]:
    threading = sys.modules.get("threading")
    known = dict(threading._active) if threading else {}
    actors = []
    for ident, frame in sys._current_frames().items():
        places, own = stacks.live(frame), known.get(ident)
        is_shutdown = frame.f_code.co_name == "_shutdown"
        # A thread of the program's is also among the busy while it passes a site.
        is_theirs = own or any(not frames.is_standard(each.f_code.co_filename) for each, _ in places)
        if (places or is_shutdown) and (ident not in busy or is_theirs):
            actors.append(
                Actor(
                    own.name if own else "MainThread" if not known else f"thread {ident}", places, own, ident
                )
            )
    return sorted(actors, key=lambda actor: actor.name != "MainThread")[:_MAX_ACTORS]


def _is_idle_loop(thread: Actor) -> bool:
    names = [frame.f_code.co_name for frame, _ in thread.places[:3]]
    return "_run_once" in names and ("select" in names[0] or names[:2] == ["_poll", "select"])


def _tasks(thread: Actor) -> Iterator[Actor]:
    if not _is_idle_loop(thread):
        return
    loop = next(frame.f_locals["self"] for frame, _ in thread.places if frame.f_code.co_name == "_run_once")
    tasks = sys.modules["asyncio"].all_tasks(loop)
    for task in sorted(tasks, key=lambda task: (len(task.get_name()), task.get_name())):
        places: list[Place] = []
        step = task.get_coro()
        # `Task.get_stack` gives only the outermost frame.
        while (frame := getattr(step, "cr_frame", None) or getattr(step, "gi_frame", None)) is not None:
            places.insert(0, (frame, frame.f_lineno))
            step = getattr(step, "cr_await", None) or getattr(step, "gi_yieldfrom", None)
        yield Actor(f"task {task.get_name()}", places, task)


def _explain(actor: Actor, everyone: list[Actor], acquisitions: locks.Acquisitions | None) -> None:
    if wanted := locks.awaited(actor.places):
        actor.waits = f"waits for {wanted.name}, {_holder(actor, wanted.lock, everyone, acquisitions)}"
        return
    inner = actor.places[: actor.depth]
    joined = [frame.f_locals.get("self") for frame, _ in inner if frame.f_code.co_name == "join"]
    for other in everyone:
        if other.own is not None and any(
            other.own is each for each in (*joined, getattr(actor.own, "_fut_waiter", None))
        ):
            actor.waits, actor.waits_for = f"waits for {other.name} to end", other
            return
    if actor.depth is None:
        is_leaving = not actor.places or any(frame.f_code.co_name == "_shutdown" for frame, _ in actor.places)
        actor.waits = "waits for the other threads to end" if is_leaving else "is idle"
        return
    statement = stacks.statement_at(actor.places[actor.depth])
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
        actor.waits = "reads its standard input"
    elif text:
        actor.waits = f"waits in {text}" + (f" ({stacks.name_of(inner[-1][0])})" if inner else "")


def _holder(actor: Actor, lock: Any, everyone: list[Actor], acquisitions: locks.Acquisitions | None) -> str:
    """Who holds a lock, in words. It becomes what the actor waits for."""

    def say(holder: Actor | None, name: str, hold: locks.Hold | None) -> str:
        actor.waits_for, actor.is_hopeless = holder, holder is None
        since = f" since {os.path.basename(hold.file)}:{hold.line}" if hold else ""
        if holder is actor:
            return f"which it holds itself{since}"
        return f"held by {name}{since}" + ("" if holder else ", which has ended")

    recorded = None
    with contextlib.suppress(TypeError):
        recorded = acquisitions and acquisitions.owners.get(lock)
    for guess in (False, True):
        for other in everyone:
            for hold in locks.held(other.places, guess):
                if hold.lock is lock and not _has_let_go(other, lock):
                    return say(other, other.name, hold)
        if recorded:
            thread, hold = recorded
            holder = next((each for each in everyone if each.own is thread), None) if thread else actor
            return say(holder, thread.name if thread else actor.name, hold)
    if ident := locks.owner_id(lock):
        holder = next((each for each in everyone if each.ident == ident), None)
        return say(holder, holder.name if holder else "a thread", None)
    return "whose holder is not known"


def _has_let_go(actor: Actor, lock: Any) -> bool:
    """Waiting on a condition releases its lock."""
    for frame, _ in actor.places[: actor.depth]:
        with contextlib.suppress(Unreadable):
            if frame.f_code.co_name == "wait" and attribute(frame.f_locals.get("self"), "_lock") is lock:
                return True
    return False


def _cycle(actors: list[Actor]) -> list[Actor]:
    for start in actors:
        chain: list[Actor] = []
        actor: Actor | None = start
        while actor and actor not in chain:
            chain.append(actor)
            actor = actor.waits_for
        if actor:
            return chain[chain.index(actor) :]
    return [each for each in actors if each.is_hopeless][:1]


def _most_telling(actors: list[Actor]) -> Actor:
    """The first that runs the program's code and waits for more than other threads or tasks."""
    own = [each for each in actors if each.depth is not None] or actors
    actor = next((each for each in own if not re.search(r"gather\(|wait\(\[|TaskGroup", each.waits)), own[0])
    while actor.waits_for and actor.waits_for.depth is not None and "to end" in actor.waits:
        actor = actor.waits_for
    return actor
