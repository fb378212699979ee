"""How a language's threads look when they wait, and which locks they want and hold."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import ClassVar, NamedTuple

from haltpoint.core.frames import StackFrame, Thread, Variable
from haltpoint.languages.rules.reader import StopReader
from haltpoint.languages.syntax.outline import Outline


class Wait(Enum):
    """What a thread waits for. Where its stack shows several of these, the first counts."""

    SLEEP = "a sleep to end"
    TIMED = "an event or a timeout"
    GROUP = "a WaitGroup"
    SEND = "a send on a channel"
    RECEIVE = "a receive from a channel"
    SELECT = "a select"
    CONDITION = "a condition"
    JOIN = "a thread to end"
    LOCK = "a lock"
    CONNECTION = "a connection"
    CHILD = "a child process"
    READ = "a read"
    WRITE = "a write"
    EVENT = "an event"
    EXIT = "the other threads to end"
    INPUT = "its standard input"
    CALL = "a call to return"


FOR_A_THREAD = frozenset(
    {Wait.GROUP, Wait.SEND, Wait.RECEIVE, Wait.SELECT, Wait.CONDITION, Wait.JOIN, Wait.LOCK}
)
"""The waits that only another thread can end."""

_SYSTEM_CALLS = {
    Wait.SLEEP: r"(?i)(\b|_|nano|\bu)sleep(_for|_until)?$(?<!notesleep)(?<!futexsleep)",
    Wait.TIMED: r"timed(wait|lock|join)|clock(wait|lock)|wait_(for|until|timeout)$",
    Wait.CONDITION: r"cond_wait|sem_wait|psynch_cvwait|[Bb]arrier.*wait|futex_wait_until|__atomic_wait",
    Wait.JOIN: r"pthread_(clock)?join|[Tt]hread(::|#|\.)(join|value|Join)|^join$",
    Wait.LOCK: r"mutex_lock|lll_lock_wait|rwlock_(rd|wr)lock|psynch_mutexwait|^lock$"
    r"|psynch_rw_(rd|wr)lock|os_unfair_lock_lock",
    Wait.CONNECTION: r"(?i)(\b|_)(accept4?|connect)$",
    Wait.CHILD: r"(?i)(\b|_)wait(4|id|pid2?)$",
    Wait.READ: r"(?i)(\b|_)(readv?|recv(from|msg)?|gets|readline|readpartial)$",
    Wait.WRITE: r"(?i)(\b|_)(writev?|send(to|msg)?)$",
    Wait.EVENT: r"(?i)(\b|_)(p?poll|p?select|epoll_p?wait|kevent|pause|sigsuspend|sigwait|flock|open(64)?"
    r"|futex_wait\w*|park|kevent(64|_qos|_id)|mach_msg2?_trap|workq_kernreturn|ulock_wait2?"
    r"|semwait_signal|semaphore_wait_trap)$",
}
_VARIANT = re.compile(r"(_nocancel|\$(NOCANCEL|UNIX2003|DARWIN_EXTSN|1050))+$")
"""How the C library marks a variant of a call, as in macOS's `__read_nocancel` and `select$DARWIN_EXTSN`."""


class Lock(NamedTuple):
    name: str
    key: object
    """Its address; or else, as a tuple, where it was named."""
    owner: int | None = None
    """The system's id of the thread that holds it, if the lock records one."""
    shared_name: str | None = None
    """What to call it in another thread, where `name` would mean something else."""

    def resembles(self, other: "Lock") -> bool:
        """Whether they have one name, where no address can tell."""
        return self.name == other.name and tuple in (type(self.key), type(other.key))


class ThreadState(NamedTuple):
    """What a runtime itself knows of a thread's wait."""

    wait: Wait | None
    lock: str | None = None
    awaits: int | None = None
    """The id of the lock's holder, or of the thread whose end it waits for."""
    needs_thread: bool = False
    has_ended_holder: bool = False
    line: int | None = None
    """Where its top frame waits, if the stack is inexact."""


class IdleLoop(NamedTuple):
    """An event loop that has nothing to run."""

    reasons: list[str]
    """What keeps it alive, in words."""
    only_reads: bool
    """Nothing does but its standard input."""
    has_timers: bool


class Suspended(NamedTuple):
    """A call of an async function that is at an `await`."""

    name: str
    file: str | None
    line: int | None
    start: int | None
    """The function's first line."""
    wait: Wait
    variables: list[tuple[str, str, str]]
    """The name, type and text of each."""


class Awaiting(NamedTuple):
    """A line of suspended calls, the outermost first. A task that awaits several futures has several."""

    key: int
    """Its task's address; 0 for the future that the thread itself runs."""
    calls: list[Suspended]
    joins: int | None
    """The key of the task whose end it awaits."""


class PendingAwaits(NamedTuple):
    found: list[Awaiting]
    gap: str | None
    """What could not be seen."""


class TaskFrame(NamedTuple):
    name: str
    file: str | None
    line: int
    values: list[Variable]


class Task(NamedTuple):
    title: str
    frames: list[TaskFrame]


class Tasks(NamedTuple):
    """The tasks that are on no thread's stack."""

    pending: list[Task]
    """The one that says most comes first."""
    dead: list[Task]
    notes: list[str]
    """What the runtime or the debugger hides."""


class EventLoop:
    """For a runtime that has no stack to show while it is idle."""

    query = ""
    """An expression whose value `read` takes."""

    def read(self, value: str) -> IdleLoop:
        raise NotImplementedError

    def step_towards_timer(self, top: StackFrame) -> str:
        """The DAP request that leads from the runtime's own code to a timer's callback."""
        raise NotImplementedError


class WaitRules:
    functions: ClassVar[Mapping[Wait, str]] = {}
    """Patterns for the runtime's functions that wait, besides the system's."""
    may_time_out: tuple[Wait, ...] = ()
    """Waits for another thread that a timer may end too."""
    event_loop: EventLoop | None = None

    def thread_name(self, thread: Thread, number: int) -> str:
        return f"thread {number}"

    def wait_in(self, called: Sequence[str]) -> Wait | None:
        """What a thread waits for, given the names of the library's frames on top of its stack."""
        called = [_VARIANT.sub("", name) for name in called]
        for wait in Wait:
            patterns = filter(None, (_SYSTEM_CALLS.get(wait), self.functions.get(wait)))
            if any(re.search(pattern, name) for pattern in patterns for name in called):
                return wait
        return None

    async def states(
        self, reader: StopReader, stacks: Mapping[int, Sequence[StackFrame]]
    ) -> Mapping[int, ThreadState]:
        """By thread id, where the runtime can tell. Otherwise waits are read from stacks and source."""
        return {}

    async def pending(self, reader: StopReader, library: Sequence[StackFrame]) -> PendingAwaits | None:
        """None unless the library's frames on top of a thread's stack are an idle async runtime's."""
        return None

    def awaited_at(self, code: Outline, line: int) -> str | None:
        """The source of what a line awaits."""
        return None

    def kept(self, code: Outline, call: Suspended) -> list[tuple[str, str, str]]:
        """The variables that a suspended call still has."""
        return call.variables

    def is_worth_holding(self, type_name: str) -> bool:
        """Whether others may wait for a value of this type to be dropped."""
        return False

    async def tasks(self, reader: StopReader, root: Path, frame: StackFrame) -> Tasks | None:
        """`root` is the project's folder, and `frame` any frame of the stop."""
        return None

    async def joined(self, reader: StopReader, top: StackFrame) -> int | None:
        """The system's id of the thread whose end this one waits for."""
        return None

    async def wanted(
        self, reader: StopReader, stack: Sequence[StackFrame], own: int, code: Outline
    ) -> Lock | None:
        """The lock that a thread waits for in the frame at index `own`."""
        taken = code.statement(stack[own].line).locks
        return await self.identify(reader, stack[own], "".join(taken[-1].path)) if taken else None

    def held(self, code: Outline, line: int, is_locking: bool) -> list[str]:
        """The names of the locks that a frame holds. `is_locking` says that it waits for one."""
        return code.held_locks(line)

    async def identify(self, reader: StopReader, frame: StackFrame, name: str) -> Lock:
        """The lock that a frame's source calls by that name."""
        return Lock(name, (frame.thread_id, frame.name, name))
