"""What each thread of a stopped process waits for, and whether they wait for each other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import frames, locks
from haltpoint.evidence.shapes import Finding, Kind, Stack
from haltpoint.session.reading import Reader

LOCK, JOIN, SLEEP, READ, RUNNING = "a lock", "a thread to end", "a sleep to end", "a read", ""

# The first that matches any of the library frames on top of a stack says what the thread waits for.
_WAITS = {
    SLEEP: r"(?i)(\b|_|nano|\bu)sleep(_for|_until)?$(?<!notesleep)(?<!futexsleep)",
    "an event or a timeout": r"timed(wait|lock|join)|clock(wait|lock)|wait_(for|until|timeout)$|recv_timeout",
    "a WaitGroup": r"WaitGroup\)\.Wait",
    "a send on a channel": r"runtime\.chansend|mp[sm]c::.*::send$|SizedQueue#(push|<<)",
    "a receive from a channel": r"runtime\.chanrecv|mp[sm]c::.*::recv$|Queue#(pop|shift|deq)|^pop$",
    "a select": r"runtime\.(selectgo|block)$",
    "a condition": r"cond_wait|Cond\)\.Wait|[Cc]ondvar.*wait|ConditionVariable#wait|Monitor\.Wait|sem_wait"
    r"|[Bb]arrier.*wait|futex_wait_until|__atomic_wait",
    JOIN: r"pthread_(clock)?join|[Tt]hread(::|#|\.)(join|value|Join)|Join(Handle|Inner).*join|thread::scope"
    r"|^join$",
    LOCK: r"mutex_lock|lll_lock_wait|rwlock_(rd|wr)lock|Mutex\)\.R?[lL]ock|(lock|read|write)_contended"
    r"|(Mutex|Monitor)#(lock|synchronize|enter)$|Monitor\.Enter|psynch_mutexwait|^(synchronize|lock)$",
    "a connection": r"(?i)(\b|_)(accept4?|connect)$",
    "a child process": r"(?i)(\b|_)wait(4|id|pid2?)$|pidfdWait|Process\.wait|Kernel#(system|`)",
    READ: r"(?i)(\b|_)(readv?|recv(from|msg)?|gets|readline|readpartial)$",
    "a write": r"(?i)(\b|_)(writev?|send(to|msg)?)$",
    "an event": r"(?i)(\b|_)(p?poll|p?select|epoll_p?wait|kevent|pause|sigsuspend|sigwait|flock|open(64)?"
    r"|futex_wait\w*|gopark|park)$",
}
FOR_A_THREAD = frozenset(list(_WAITS)[2:9])
_MAX_THREADS, _MAX_GROUPS, _LEVELS = 300, 6, 64


@dataclass(eq=False)
class Thread:
    id: int
    name: str
    stack: list[Body]
    own: int | None
    """The index of its innermost frame of the user's code."""
    waits_for: str
    lock: locks.Lock | None = None
    holds: list[locks.Lock] = field(default_factory=list)
    awaits: "Thread | None" = None

    @property
    def place(self) -> tuple[object, ...]:
        frame = self.stack[self.own or 0]
        return frames.file_of(frame), frame.get("line"), self.waits_for


async def survey(reader: Reader) -> list[Thread]:
    """The threads that run any of the user's code; all of them, if none does."""
    debuggee, found = reader.debuggee, []
    listed = sorted(await debuggee.threads(), key=lambda each: each["id"])
    if len(listed) > _MAX_THREADS:
        reader.session.note(f"Only {_MAX_THREADS} of the {len(listed)} threads were examined.")
    for number, each in enumerate(listed[:_MAX_THREADS], 1):
        try:
            stack, _ = await debuggee.stack(each["id"], _LEVELS)
        except Refused:
            continue  # It has just ended.
        own = next((n for n, frame in enumerate(stack) if not debuggee.adapter.is_library(frame)), None)
        called = [re.sub(r"@.*", "", str(frame["name"])) for frame in stack[:own]]
        if called and called[0].startswith("runtime.") and not re.search(r"gopark|[sS]yscall", called[0]):
            called = []  # A goroutine that waits is parked.
        waits = (what for what, pattern in _WAITS.items() if any(re.search(pattern, name) for name in called))
        name = str(each.get("name"))
        name = name if name.startswith("goroutine") else f"thread {number}"
        if stack:
            found.append(Thread(each["id"], name, stack, own, next(waits, RUNNING)))
    return [each for each in found if each.own is not None] or found


async def _connect(reader: Reader, threads: Sequence[Thread]) -> None:
    """Fills in who holds what, and who waits for whom."""
    system_ids = await reader.debuggee.connection.system_ids([each.id for each in threads])
    by_system_id = {system_ids[each.id]: each for each in threads if each.id in system_ids}
    for thread in threads[: 8 * _MAX_GROUPS]:
        thread.holds = await locks.held(reader, thread.stack, thread.waits_for == LOCK)
        if thread.waits_for == LOCK and thread.own is not None:
            thread.lock = await locks.wanted(reader, thread.stack, thread.own)
        elif thread.waits_for == JOIN:
            thread.awaits = by_system_id.get(await locks.joined(reader, thread.stack) or 0)
    for thread in threads:
        if lock := thread.lock:
            holders = [each for each in threads if any(lock.key == held.key for held in each.holds)]
            holders += [e for e in threads if e is not thread and any(map(lock.resembles, e.holds))]
            thread.awaits = by_system_id.get(lock.owner) if lock.owner else next(iter(holders), None)
            if lock.owner and thread.awaits and all(lock.key != held.key for held in thread.awaits.holds):
                # What the waiter calls it means something else to the holder.
                thread.awaits.holds.append(
                    lock._replace(name=re.sub(r".* at 0x", "the mutex at 0x", lock.name))
                )


def _cycle(threads: Sequence[Thread]) -> list[Thread]:
    for start in threads:
        path = [start]
        while (following := path[-1].awaits) and following not in path:
            path.append(following)
        if following:
            return path[path.index(following) :]
    return []


def _doing(thread: Thread) -> str:
    held = ", ".join(dict.fromkeys(lock.name for lock in thread.holds))
    start = f"holds {held} and " if held else ""
    if thread.waits_for == RUNNING:
        return f"{start}runs"
    if thread.lock and thread.awaits is thread:
        return f"waits for {thread.lock.name}, which it holds itself"
    if thread.lock:
        gone = ", whose holder ended without releasing it" if thread.lock.owner else ""
        return f"{start}waits for {thread.lock.name}" + (
            f", held by {thread.awaits.name}" if thread.awaits else gone
        )
    if thread.awaits:
        return f"{start}waits for {thread.awaits.name} to end"
    call = f" in {thread.stack[thread.own - 1]['name']}" if thread.own else ""
    is_plain = thread.waits_for in FOR_A_THREAD
    return f"{start}waits for {thread.waits_for}{'' if is_plain else ',' * bool(call) + call}"


async def describe(
    reader: Reader, threads: Sequence[Thread], apart: Sequence[Thread] = (), leads: bool = False
) -> list[Stack]:
    """One stack for each place. With `leads`, the first is given in full."""
    groups: dict[object, list[Thread]] = {}
    for thread in threads:
        groups.setdefault(thread if thread in apart else thread.place, []).append(thread)
    stacks: list[Stack] = []
    for first, *alike in list(groups.values())[:_MAX_GROUPS]:
        who = first.name + (f" (and {len(alike)} more)" if alike else "")
        is_first = leads and not stacks
        shown = await frames.stack(reader, first.stack, 3 if is_first else 2, others=is_first)
        stacks.append({"title": f"{who} {_doing(first)}", "frames": shown[: None if is_first else 3]})
    if len(groups) > _MAX_GROUPS:
        reader.session.note(f"Threads at {len(groups) - _MAX_GROUPS} more places are left out.")
    return stacks


async def explain(reader: Reader, threads: Sequence[Thread], is_deadlock: bool = False) -> Finding:
    """A deadlock, or else the most telling of the waits. The other threads are related to it."""
    if not threads:
        return {"kind": "blocked", "title": "no thread has a stack that can be read", "frames": []}
    await _connect(reader, threads)
    cycle = _cycle(threads) or [each for each in threads if each.lock and each.lock.owner and not each.awaits]
    # A select may have a timer among its cases, and so may a receive. Only Go's runtime can tell.
    is_stuck = all(each.waits_for in FOR_A_THREAD and not _may_time_out(each) for each in threads)
    kind: Kind = "deadlock" if cycle or is_deadlock or is_stuck else "blocked"
    ordered = sorted(
        threads,
        key=lambda each: (
            each not in cycle,
            each.waits_for in (JOIN, "a WaitGroup"),
            each.waits_for == SLEEP
            and threads[0].waits_for in FOR_A_THREAD
            and threads[0].awaits is not each,
            kind == "blocked" and each.waits_for in FOR_A_THREAD,
            each.waits_for not in (LOCK, READ),
        ),
    )
    stacks = await describe(reader, ordered, cycle, leads=True)
    title = "; ".join(each["title"] for each in stacks[: len(cycle) or (3 if kind == "deadlock" else 1)])
    if kind == "deadlock" and not cycle and len(threads) == 1:
        title += ", and there is no other to wake it"
    return {"kind": kind, "title": title, "frames": stacks[0]["frames"], "related": stacks[1:]}


def _may_time_out(thread: Thread) -> bool:
    frame = thread.stack[thread.own or 0]
    is_go = frames.language(frame) == "go"
    return thread.own is None or (is_go and thread.waits_for in ("a select", "a receive from a channel"))
