"""What a collector sends from one process. Each message is a line of JSON, with one of these as its key."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from haltpoint.core.results import Json, Record, from_json
from haltpoint.evidence.results import Frame, Stack

_MAX_FAILURES = 2000


class Failure(Record):
    origin: str
    """main, exit, test, thread, task, future, process, worker, log or traceback."""
    name: str
    """Of the test, thread, task or process."""
    cause: str
    """Equal for failures of one type at one place."""
    title: str
    frames: list[Frame]
    related: Sequence[Stack] = ()


class Crash(Record):
    title: str
    frames: list[Frame]
    signal: int


class Waiting(Record):
    """A thread or a task of a process that has not ended. The fields are those of `hangs.Waiter`."""

    name: str
    wait: str | None
    """The name of a `Wait`."""
    place: int
    frames: list[Frame]
    brief: list[Frame]
    is_users: bool = True
    statement: str | None = None
    call: str | None = None
    lock: str | None = None
    awaits: int | None = None
    """An index among the process's threads and tasks."""
    ended_holder: str | None = None
    held_since: str | None = None
    loop: str | None = None
    """Set if it is busy, to what it does."""


class Hang(Record):
    waiters: Sequence[Waiting] = ()
    problem: str | None = None
    """Why there are none."""


@dataclass
class ProbedProcess:
    process_id: int
    is_child: bool
    writer: asyncio.StreamWriter
    failures: list[Failure] = field(default_factory=list)
    crash: Crash | None = None
    hang: Hang | None = None
    trace: Json = field(default_factory=dict)
    """The latest report on the question, which `merging` reads."""
    is_over: bool = False

    def receive(self, message: Json) -> None:
        self.trace = message.get("trace", self.trace)
        if "crash" in message:
            self.crash = from_json(Crash, message["crash"])
        if "hang" in message:
            self.hang = from_json(Hang, message["hang"])
        if "failure" in message and len(self.failures) < _MAX_FAILURES:
            self.failures.append(from_json(Failure, message["failure"]))

    @property
    def where(self) -> str:
        """Words to go after a title."""
        return f" (in child process {self.process_id})" if self.is_child else ""
