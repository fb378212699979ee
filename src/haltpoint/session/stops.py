"""A process's stop, what has been read at it, and the step that leads to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from haltpoint.core.frames import Scope, StackFrame, Variable
from haltpoint.dap.types import Body
from haltpoint.languages.base import FailureTrap
from haltpoint.session.breakpoints import Breakpoint

_LINE_BYTES = 512


@dataclass
class Stop:
    reason: str
    thread_id: int
    text: str | None = None
    description: str | None = None
    hit_ids: Sequence[int] = ()
    """The adapter's ids of the breakpoints behind it."""
    moment: int | None = None
    output_end: int | None = None
    """On a recording: where it is, and how much had been printed by then."""
    is_new_pass: bool = False
    """The debugger has made sure that this is not a later part of a line that has already stopped."""
    breakpoints: list[Breakpoint] = field(default_factory=list)
    seen: bool = False
    """The caller has been shown it."""
    is_edited: bool = False
    """An editor may have changed values at it."""

    @classmethod
    def of_event(cls, body: Body) -> "Stop":
        """Its `thread_id` is -1 if the event names no thread."""
        thread_id = body.get("threadId")
        return cls(
            str(body.get("reason") or "pause"),
            -1 if thread_id is None else thread_id,
            body.get("text"),
            body.get("description"),
            body.get("hitBreakpointIds") or (),
            body.get("moment"),
            body.get("outputEnd"),
            bool(body.get("isNewPass")),
        )

    @property
    def failure_trap(self) -> FailureTrap | None:
        return next((each.trap for each in self.breakpoints if isinstance(each.trap, FailureTrap)), None)


class Stack(NamedTuple):
    frames: list[StackFrame]
    total: int | None
    """The number of all its frames, if that is known."""


@dataclass
class View:
    """What has been read from a process since it last moved."""

    thread_id: int | None = None
    shown: StackFrame | None = None
    """The frame that the snapshot shows the thread to be in."""
    stacks: dict[int, Stack] = field(default_factory=dict)
    scopes: dict[int, list[Scope]] = field(default_factory=dict)
    handles: dict[int, tuple[str, StackFrame | Variable]] = field(default_factory=dict)
    """The frames and values that the caller has been given numbers for, each with the name of its kind."""
    numbers: dict[tuple[str, object], int] = field(default_factory=dict)

    def top(self, thread_id: int | None) -> StackFrame | None:
        """A thread's innermost frame, if it has been read."""
        return next(iter(self.stacks[thread_id].frames), None) if thread_id in self.stacks else None

    def forget_reads(self) -> None:
        self.stacks.clear()
        self.scopes.clear()
        self.shown = None


class Position(NamedTuple):
    """Where a thread stands."""

    line: tuple[object, ...]
    """Tells one line of one call from any other."""
    address: int

    @classmethod
    def of(cls, frames: Sequence[StackFrame]) -> "Position":
        if not frames:
            return cls((), 0)
        top, caller = frames[0], frames[1].address if len(frames) > 1 else None
        address = (
            int(top.address, 16) if top.address and re.fullmatch(r"0[xX][0-9a-fA-F]+", top.address) else 0
        )
        return cls((top.thread_id, top.name, top.line, caller), address)

    def continues(self, earlier: "Position | None") -> bool:
        """Whether this is a later part of the same line: compilers cut one into several."""
        return bool(
            earlier and self.line == earlier.line and 0 < self.address - earlier.address < _LINE_BYTES
        )


@dataclass
class Step:
    """A step under way, and where it began."""

    command: str
    arguments: Body
    into_libraries: bool
    origin: Position
    depth: int | None
    """Known only where an emulated breakpoint may interrupt."""
    detours: int = 0
    """How many extra requests the step has needed."""
    returning: bool = False
    in_prologue: bool = False
    """It goes on by instruction, until the function that it entered has stored its arguments."""
