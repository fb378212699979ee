"""What a collector sends from one process. Each message is a line of JSON, with one of these as its key."""

from collections.abc import Sequence
from dataclasses import field
from typing import TYPE_CHECKING

from haltpoint.core.blind_spots import BlindSpot, BlindSpots
from haltpoint.core.data import dataclass
from haltpoint.core.results import Json, Record, from_json
from haltpoint.evidence import awaits
from haltpoint.evidence.awaits import Awaits
from haltpoint.evidence.progress import SampledFrame
from haltpoint.evidence.results import Frame, Stack

if TYPE_CHECKING:
    from haltpoint.evidence.outlined import Reports

_MAX_FAILURES, _MAX_MESSAGES = 2000, 100_000
_KNOWN = {"test", "problem", "unseen", "end", "trace", "crash", "hang", "failure", "coverage"}


class Failure(Record):
    origin: str
    """main, exit, test, thread, task, future, process, worker, log or traceback; or handler, for an uncaught
    error that the program's own last handler has taken; or printed, for one that came just before an exit."""
    name: str
    """Of the test, thread, task or process."""
    cause: str
    """Equal for failures of one type at one place."""
    title: str
    frames: list[Frame]
    related: Sequence[Stack] = ()
    test_id: int | None = None
    """Its key in `ProbedProcess.tests`, if that is not its name."""


class Crash(Record):
    title: str
    frames: list[Frame]
    signal: int
    """0 if a sanitizer has ended it."""
    command: Sequence[str] = ()
    folder: str | None = None
    """With `command`, what starts the process again."""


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
    reentry: str | None = None
    loop: str | None = None
    """Set if it is busy, to what it does."""
    sampled: Sequence[SampledFrame] = ()
    more: int = 0


class Hang(Record):
    waiters: Sequence[Waiting] = ()
    related: Sequence[Stack] = ()
    """Tasks that have died, and those whose loop is doing something else."""
    problem: str | None = None
    """Why there are none."""
    failure: str | None = None
    """Why they could not be read."""
    has_more: bool = False
    """The pending awaits follow."""


@dataclass
class ProbedProcess:
    process_id: int
    parent_id: int
    is_thread: bool = False
    is_launcher: bool = False
    """It only starts others, and has been left alone."""
    outlined: "Reports | None" = None
    """Set if its collector cannot read source."""
    is_child: bool = False
    tests: dict[object, str] = field(default_factory=dict)
    """Each test's latest status: running, passed, failed or skipped; or broken, for a file or group."""
    cancelled: set[object] = field(default_factory=set)
    """The failed tests that their runner counts as cancelled."""
    titles: dict[object, list[str]] = field(default_factory=dict)
    """For a test whose key is only a number: its file, its groups and its own title."""
    messages: list[Json] = field(default_factory=list)
    """Those that have no field here, for whoever asked for them."""
    problems: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    crash: Crash | None = None
    hang: Hang | None = None
    awaits: Awaits | None = None
    """Those pending in its hang, or else when its event loop emptied."""
    trace: Json = field(default_factory=dict)
    """The latest report on the question, which `merging` reads."""
    coverage: list[Json] = field(default_factory=list)
    """Its reports of block coverage, in order."""
    unseen: BlindSpots = field(default_factory=BlindSpots)
    has_said_end: bool = False
    """It has sent its last report, before an orderly exit or an exec."""
    is_over: bool = False
    is_silent: bool = False
    """It has not said what it is doing."""
    cpu_share: float | None = None
    """How much of a core it used while it was silent."""

    @property
    def owes_awaits(self) -> bool:
        return bool(self.hang and self.hang.has_more and self.awaits is None)

    @property
    def may_be_silent(self) -> bool:
        return self.is_thread or self.is_launcher

    @property
    def is_in_a_test(self) -> bool:
        return next(reversed(self.tests.values()), None) == "running"

    def finish(self, is_child: bool) -> None:
        self.is_child = is_child
        self.trace = self.outlined.trace() if self.outlined else self.trace

    def receive(self, message: Json) -> None:
        if self.outlined:
            self.outlined.receive(message)
            if "awaits" in message:
                self.awaits = awaits.read(message["awaits"], self.outlined)
            failure = message.get("failure", {})
            for stack in filter(
                None, (failure, *failure.get("related", ()), *message.get("hang", {}).get("waiters", ()))
            ):
                stack |= {
                    key: self.outlined.frames(stack[key]) for key in ("frames", "brief") if key in stack
                }
        if test := message.get("test"):
            self.tests[test["id"]] = test["status"]
            if test.get("cancelled"):
                self.cancelled.add(test["id"])
            if "titles" in test:
                self.titles[test["id"]] = test["titles"]
        if not self.outlined and _KNOWN.isdisjoint(message) and len(self.messages) < _MAX_MESSAGES:
            self.messages.append(message)
        if "coverage" in message:
            self.coverage.append(message["coverage"])
        if "problem" in message:
            self.problems.append(message["problem"])
        if "unseen" in message:
            self.unseen.add(BlindSpot.read(message["unseen"]))
        self.has_said_end = bool(message.get("end", self.has_said_end))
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
