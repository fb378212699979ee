"""What each thread of a stopped process waits for, and which locks it wants and holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from haltpoint.core.frames import StackFrame
from haltpoint.dap.client import Refused
from haltpoint.evidence import hangs
from haltpoint.evidence.debugged import awaits, frames
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import Frame, Stack
from haltpoint.languages.registry import of_file, outline
from haltpoint.languages.rules.waits import FOR_A_THREAD, Lock, ThreadState, Wait
from haltpoint.session.reading import Reader

_MAX_THREADS, _LEVELS, _LOCKING_FRAMES = 300, 64, 8


@dataclass(eq=False, kw_only=True)
class Thread(hangs.Waiter):
    id: int
    stack: list[StackFrame]
    own: int | None
    """The index of its innermost frame of the user's code."""
    state: ThreadState | None = None

    @property
    def frame(self) -> StackFrame:
        return self.stack[self.own or 0]


async def survey(reader: Reader) -> list[Thread]:
    """The threads that run any of the user's code; all of them, if none does."""
    found = []
    listed = sorted(await reader.debuggee.threads(), key=lambda each: each.id)
    if len(listed) > _MAX_THREADS:
        reader.session.note(f"Only {_MAX_THREADS} of the {len(listed)} threads were examined.")
    for number, each in enumerate(listed[:_MAX_THREADS], 1):
        try:
            stack, _ = await reader.debuggee.stack(each.id, _LEVELS)
        except Refused:
            continue  # It has just ended.
        if stack:
            found.append(_thread(reader, each.id, reader.language.waits.thread_name(each, number), stack))
    by_id = {each.id: each for each in found}
    states = await reader.language.waits.states(reader, {each.id: each.stack for each in found})
    for thread in found:
        if state := states.get(thread.id):
            _take_state(thread, state, by_id.get(state.awaits or -1))
    involved = set(hangs.involved(found))
    return [each for each in found if each in involved]


def _take_state(thread: Thread, state: ThreadState, awaited: Thread | None) -> None:
    thread.state, thread.wait, thread.lock, thread.awaits = state, state.wait, state.lock, awaited
    thread.needs_thread, thread.ended_holder = state.needs_thread, "" if state.has_ended_holder else None
    thread.stack[0].line = state.line or thread.stack[0].line
    thread.place = (thread.frame.file, thread.frame.line, state.wait)


async def others(reader: Reader, thread_id: int) -> list[Stack]:
    """Where the user's other threads are, and what they wait for."""
    found = [each for each in await survey(reader) if each.is_users and each.id != thread_id]
    return await hangs.stacks_of(found, (), reader.session.note, leads=False)


def _thread(reader: Reader, thread_id: int, name: str, stack: list[StackFrame]) -> Thread:
    async def read_frames(in_full: bool) -> list[Frame]:
        shown = await frames.stack(reader, stack, 3 if in_full else 2, others=in_full)
        return shown if in_full else shown[:3]

    own = next((n for n, frame in enumerate(stack) if not reader.language.is_library(frame)), None)
    rules, frame = (
        (of_file(stack[own or 0].file or "") if own is not None else None) or reader.language,
        stack[own or 0],
    )
    wait = rules.waits.wait_in([re.sub(r"@.*", "", each.name) for each in stack[:own]])
    return Thread(
        id=thread_id,
        name=name,
        stack=stack,
        own=own,
        wait=wait,
        place=(frame.file, frame.line, wait),
        read_frames=read_frames,
        is_users=own is not None,
        call=stack[own - 1].name if own else None,
        needs_thread=own is not None and wait in FOR_A_THREAD and wait not in rules.waits.may_time_out,
    )


async def explain(reader: Reader, threads: Sequence[Thread], is_deadlock: bool = False) -> Finding:
    """The verdict on threads of which none is busy."""
    system_ids = await reader.connection.system_ids([each.id for each in threads])
    by_system_id = {system_ids[each.id]: each for each in threads if each.id in system_ids}
    held: dict[Thread, list[Lock]] = {}
    wanted: dict[Thread, Lock] = {}
    for thread in [each for each in threads if each.state is None][: 8 * hangs.MAX_GROUPS]:
        held[thread] = await _held(reader, thread)
        thread.holds = [each.name for each in held[thread]]
        rules = (of_file(thread.frame.file or "") or reader.language).waits
        if thread.wait is Wait.JOIN:
            thread.awaits = by_system_id.get(await reader.language.waits.joined(reader, thread.stack[0]) or 0)
        elif (
            thread.wait is Wait.LOCK
            and thread.own is not None
            and (lock := await rules.wanted(reader, thread.stack, thread.own, outline(thread.frame.file)))
        ):
            wanted[thread], thread.lock = lock, lock.name
    for thread, lock in wanted.items():
        if lock.owner and (owner := by_system_id.get(lock.owner)):
            thread.awaits = owner
            if all(lock.key != each.key for each in held.setdefault(owner, [])):
                held[owner].append(lock)
                owner.holds.append(lock.shared_name or lock.name)
        elif lock.owner:
            thread.ended_holder = ""
        else:
            holders = [each for each, locks in held.items() if any(lock.key == other.key for other in locks)]
            holders += [
                each for each, locks in held.items() if each is not thread and any(map(lock.resembles, locks))
            ]
            thread.awaits = next(iter(holders), None)
    waiters = await _with_futures(reader, threads)
    finding = await hangs.explain(waiters, reader.session.note, is_deadlock)
    if finding.kind == "blocked" and any(isinstance(each, awaits.Future) for each in waiters):
        # What keeps one future waiting is, as a rule, held by another.
        finding.title = "; ".join([finding.title, *(each.title for each in finding.related[:2])])
    return finding


async def _with_futures(reader: Reader, threads: Sequence[Thread]) -> list[hangs.Waiter]:
    """The threads, with the futures of an idle async runtime in place of the thread that waits for it."""
    waiters: list[hangs.Waiter] = []
    seen: set[int] = set()
    for thread in threads:
        pending = await reader.language.waits.pending(reader, thread.stack[: thread.own])
        if pending is None:
            waiters.append(thread)
            continue
        thread.needs_thread = False  # A timer, a socket or a task may wake it.
        if pending.gap:
            reader.session.note(pending.gap)
        futures = awaits.as_waiters(reader, [each for each in pending.found if each.key not in seen])
        seen |= {each.key for each in pending.found if each.key}
        is_replaced = futures and not thread.holds and any(not each.key for each in pending.found)
        waiters += futures if is_replaced else [thread, *futures]
    return waiters


async def _held(reader: Reader, thread: Thread) -> list[Lock]:
    """The locks that a thread's functions have taken above their current lines, and not released."""
    language, found = reader.language, []
    own = [each for each in thread.stack if not (language.is_library(each) or language.is_generated(each))]
    for frame in own[:_LOCKING_FRAMES]:
        rules = (of_file(frame.file or "") or language).waits
        names = rules.held(outline(frame.file), frame.line, thread.wait is Wait.LOCK and frame is own[0])
        found += [await rules.identify(reader, frame, name) for name in names]
    return found
