"""What each thread and asyncio task of a program is doing. The server makes the verdict from that."""

from __future__ import annotations

import gc
import sys
from _thread import get_ident
from time import monotonic, process_time
from types import FrameType
from typing import Any

from .. import frames
from .. import tasks as asyncio_tasks
from ..guarded import type_name
from ..turns import Turns, seconds_spent
from . import locks, stacks
from .channel import busy
from .sampling import sample, seconds_used
from .stacks import Data
from .waits import GREEN_LIBRARY, Others, Waiter, find_wait, only_waits

_DESCRIBED_ALIKE, _MAX_DESCRIBED, _MAX_OTHER_TASKS = 3, 60, 4
_LONG_CALL_SECONDS = 1.0


class LastTurn:
    """When the probe's thread last got to run. Make it on the main thread."""

    def __init__(self) -> None:
        self._main = get_ident()
        self._then = self._clocks()
        self._gap = (self._then, self._then)

    def _clocks(self) -> tuple[float, float | None, float]:
        return monotonic(), seconds_used(self._main), process_time() - seconds_spent()

    def note(self) -> None:
        then, self._then = self._then, self._clocks()
        if self._then[0] - then[0] > _LONG_CALL_SECONDS:
            self._gap = (then, self._then)

    def stuck_in_one_call(self, frame: FrameType | None) -> Data | None:
        """The message for a main thread that has computed all the time since, and let no other run."""
        # The probe's thread may have had turns since the signal's handler, which calls this, began.
        self.note()
        (then, own_then, all_then), (now, own_now, all_now) = self._gap
        if own_then is None or own_now is None or monotonic() - now > _LONG_CALL_SECONDS:
            return None
        seconds, used = now - then, own_now - own_then
        if seconds < _LONG_CALL_SECONDS or used < 0.1 * seconds or used < 0.9 * (all_now - all_then):
            return None
        loop = (
            f"MainThread has computed for {seconds:.1f} s and let no other thread run, "
            "so it is inside one call into native code, such as a regular expression"
        )
        shown = stacks.describe(stacks.live(frame))
        waiter = {"name": "MainThread", "wait": None, "place": 0, "loop": loop}
        return {"waiters": [{**waiter, "frames": shown, "brief": shown[:1]}]}


def examine(acquisitions: locks.Acquisitions | None, turns: Turns | None) -> Data:
    samples = sample([each.ident for each in _threads() if each.ident], turns)
    threads = _threads()
    spinning = {each for each in threads if each.ident in samples and samples[each.ident].is_busy}
    every_task = asyncio_tasks.every_task()
    idle = _idle_loops([each for each in threads if each not in spinning])
    pending = [
        Waiter(f"task {each.get_name()}", asyncio_tasks.awaits(each), each)
        for each in asyncio_tasks.suspended(every_task)
    ]
    tasks = [each for each in pending if id(each.own.get_loop()) in idle]
    related = _other_tasks(every_task, [each for each in pending if id(each.own.get_loop()) not in idle])
    greenlets = [] if spinning else _greenlets()
    # A thread that waits in its event loop says nothing: its tasks or greenlets do.
    everyone = [
        *tasks,
        *greenlets,
        *(
            e
            for e in threads
            if e in spinning or not ((tasks and _is_idle_loop(e)) or (greenlets and _is_hub(e)))
        ),
    ]
    if not everyone:
        return {"problem": "no Python code is running"}
    others = Others([*threads, *tasks, *greenlets], acquisitions)
    for waiter in everyone:
        if waiter not in spinning:
            find_wait(waiter, others)
    sent = _without_repeats(everyone, spinning)
    numbers = {waiter: number for number, waiter in enumerate(sent)}
    for number, waiter in enumerate(sent):
        facts = waiter.facts
        facts.update(awaits=numbers.get(waiter.awaits) if waiter.awaits else None)
        if number < _MAX_DESCRIBED or waiter in spinning:
            # A task's callers are pending awaits too, and no other stack has them.
            brief = waiter.stack(3 if waiter.between or waiter.name.startswith("task ") else 1)
            facts.update(frames=waiter.stack(3 if waiter.awaits else 4), brief=brief)
        else:
            facts["frames"] = facts["brief"] = list(map(stacks.named, waiter.places[waiter.depth or 0 :][:1]))
        if waiter.ident in samples and (waiter in spinning or "sleep" in facts.get("statement", "")):
            loop, facts["frames"] = samples[waiter.ident].describe(waiter.name, waiter.places)
            facts["sampled"] = samples[waiter.ident].frames_in_loops()
            facts.update({"wait": None, "loop": loop} if waiter in spinning else {})
    return {"waiters": [each.facts for each in sent], "related": related}


def _without_repeats(everyone: list[Waiter], spinning: set[Waiter]) -> list[Waiter]:
    """Of those that wait alike, the first few and any that is waited for. The first counts the rest."""
    needed = {*spinning, *(each.awaits for each in everyone)}
    alike: dict[object, list[Waiter]] = {}
    kept: list[Waiter] = []
    for waiter in everyone:
        key = (waiter.facts.get("lock"), waiter.awaits, *((f.f_code, line) for f, line in waiter.places))
        group = alike.setdefault(key, [])
        if len(group) >= _DESCRIBED_ALIKE and waiter not in needed:
            group[0].facts["more"] = group[0].facts.get("more", 0) + 1
            continue
        waiter.facts.update(
            place=group[0].facts["place"] if group else len(kept), is_users=waiter.depth is not None
        )
        group.append(waiter)
        kept.append(waiter)
    return kept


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
            is_main = not known or (places and places[-1][0].f_globals.get("__name__") == "__main__")
            name = own.name if own else "MainThread" if is_main else f"thread {ident}"
            waiters.append(Waiter(name, places, own, ident))
    return sorted(waiters, key=lambda waiter: waiter.name != "MainThread")


def _is_hub(thread: Waiter) -> bool:
    return thread.depth is None and any(GREEN_LIBRARY.search(f.f_code.co_filename) for f, _ in thread.places)


def _greenlets() -> list[Waiter]:
    """Those that are suspended in the program's code. Nothing lists them but the garbage collector."""
    kind = getattr(sys.modules.get("greenlet"), "greenlet", None)
    if not isinstance(kind, type):
        return []
    frame_of, parent_of = (vars(kind)[name].__get__ for name in ("gr_frame", "parent"))
    waiters = []
    for each in [each for each in gc.get_objects() if issubclass(type(each), kind)]:
        waiter = Waiter("the main greenlet", stacks.live(frame_of(each)), each)
        if waiter.depth is not None:
            if parent_of(each) is not None:
                started = next(f for f, _ in reversed(waiter.places) if not only_waits(f.f_code.co_filename))
                waiter.name = waiter.facts["name"] = f"greenlet {stacks.name_of(started)}"
            waiters.append(waiter)
    return sorted(waiters, key=lambda waiter: parent_of(waiter.own) is not None)


def _is_idle_loop(thread: Waiter) -> bool:
    names = [frame.f_code.co_name for frame, _ in thread.places[:3]]
    if names[:1] == ["run"]:  # uvloop turns in native code.
        return thread.places[0][0].f_globals.get("__name__") in ("asyncio.runners", "uvloop")
    return "_run_once" in names and ("select" in names[0] or names[:2] == ["_poll", "select"])


def _idle_loops(threads: list[Waiter]) -> set[int]:
    """The ids of the event loops that these threads wait in."""
    scopes = [frames.read_locals(f) for each in threads if _is_idle_loop(each) for f, _ in each.places[:3]]
    owners = [scope.get(name) for scope in scopes for name in ("self", "loop")]
    runners = [each._loop for each in owners if type_name(type(each)) == "Runner"]
    return set(map(id, (*owners, *runners)))


def _other_tasks(everyone: list[Any], held_up: list[Waiter]) -> list[Data]:
    """Stacks for the tasks that have died, and for those whose loop is doing something else."""
    related = [
        {"title": each.title, "frames": stacks.describe(stacks.visible(each.places), 3, each.error)}
        for each in asyncio_tasks.deaths(everyone)[:_MAX_OTHER_TASKS]
    ]
    places: dict[object, Waiter] = {}
    for each in held_up:
        if each.depth is not None:
            places.setdefault(tuple((f.f_code, line) for f, line in each.places), each)
    shown = list(places.values())[:_MAX_OTHER_TASKS]
    return related + [{"title": f"{each.name} is suspended", "frames": each.stack(1)} for each in shown]
