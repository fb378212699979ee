"""When an expression's value changed. Only the moments that touch what it depends on are looked at."""

import ast
import heapq
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from haltpoint.bridges.replay.expressions import Evaluator
from haltpoint.recording.errors import NotRecorded, Raised
from haltpoint.recording.index import Recording
from haltpoint.recording.records import Described, Reference
from haltpoint.recording.state import Frame, State, render

_COMPARED_CHARS = 4000


class Change(NamedTuple):
    moment: int
    """The first at which the new value holds."""
    old: str | None
    new: str
    is_exact: bool = True
    """False if it changed at some time while it was not recorded."""


def scopes_for(stack: list[Frame], index: int) -> list[tuple[int, str]]:
    """A frame's locals, its globals, and the globals that the other frames of its module use."""
    frame = stack[index]
    kin = [each.number for each in stack[:8] + stack[-1:] if each.code.file == frame.code.file]
    return [(frame.number, ""), *((number, "g:") for number in dict.fromkeys([frame.number, *kin]))]


@dataclass(frozen=True)
class Watched:
    """An expression, bound to the frame that holds its first name."""

    node: ast.expr
    scopes: list[tuple[int, str]]

    def look(self, recording: Recording, number: int) -> tuple[str | None, set[bytes], bool]:
        """Its text, if it has a recorded value; what could change that; and whether the name exists."""
        state = State(recording, number)
        try:
            value = Evaluator(state, self.scopes, self._while_suspended(state)).value(self.node)
            is_unknown = isinstance(value, Described) and value.text is None
            text = None if is_unknown else render(state, value, _COMPARED_CHARS)
            return (
                None if text == f"<{getattr(value, 'type', '')}: not recorded>" else text,
                state.consulted,
                True,
            )
        except NotRecorded as absence:
            return (
                None,
                state.consulted,
                "is not set" not in str(absence) and "own attributes" not in str(absence),
            )
        except Raised:
            return None, state.consulted, False

    def _while_suspended(self, state: State) -> dict[str, Any]:
        """A waiting generator or coroutine still holds its objects, which others may change meanwhile."""
        frame, name, recording = self.scopes[0][0], root_of(self.node) or "", state.recording
        if (
            state.is_live(frame)
            or recording.nearest({b"\nF%d " % frame}, state.number, forwards=True) is None
        ):
            return {}
        left = recording.nearest({b"\nX%d\n" % frame}, state.number, forwards=False) or 0
        held = State(recording, left - 1).variables(frame) if left > recording.start else {}
        state.consulted.add(b"\nX%d\n" % frame)
        return {name: held[name]} if name in held else {}

    def forwards(self, recording: Recording, number: int) -> Iterator[Change]:
        old, consulted, _ = self.look(recording, number)
        is_exact = True
        while (found := recording.nearest(consulted, number, forwards=True)) is not None:
            number = found
            new, consulted, is_there = self.look(recording, number)
            if new is not None and new != old:
                yield Change(number, old, new, is_exact)
            old, is_exact = (old, not is_there) if new is None else (new, True)

    def backwards(self, recording: Recording, number: int) -> Iterator[Change]:
        newer: str | None = None
        since, is_exact = number, True
        while number >= recording.start:
            text, consulted, is_there = self.look(recording, number)
            if newer is not None and text != newer and (text is not None or not is_there):
                yield Change(since, text, newer, is_exact)
                newer = None
            # A chunk begins with the whole state, so nothing holds across its start unexamined.
            floor = recording.chunk(number).first if text else recording.start
            number = max(recording.nearest(consulted, number, forwards=False) or floor, floor)
            newer, since, is_exact = (newer, since, False) if text is None else (text, number, True)
            number -= 1
        if newer is not None:
            yield Change(since, None, newer, since == 0 or since > recording.start)


def root_of(node: ast.expr) -> str | None:
    return next((each.id for each in ast.walk(node) if isinstance(each, ast.Name)), None)


def bind(state: State, stack: list[Frame], index: int, node: ast.expr) -> Watched | None:
    """To the nearest frame that has the name; for a global, to the outermost, which lives longest."""
    name = root_of(node) or ""

    def having(variable: str, places: range) -> int | None:
        likely = state.frames_that_had(variable)
        found = (at for at in places if stack[at].number in likely)
        return next((at for at in found if variable in state.variables(stack[at].number)), None)

    outwards = range(index, len(stack))
    own = having(name, outwards)
    shared = None if own == index else having(f"g:{name}", outwards[::-1])
    holder = own if shared is None else shared
    return None if holder is None else Watched(node, scopes_for(stack, holder))


def in_every_call(recording: Recording, node: ast.expr, before: int) -> Iterator[Change]:
    """The changes in each frame that ever had the name, the latest first."""
    name = re.escape((root_of(node) or "").encode())
    pattern, seen = re.compile(rb"\n=(\d{1,12}) (?:g:)?%b " % name), set()
    waiting: list[tuple[int, int, Change, Iterator[Change]]] = []

    def queue(frame: int, changes: Iterator[Change]) -> None:
        if change := next(changes, None):
            heapq.heappush(waiting, (-change.moment, frame, change, changes))

    def since(number: int) -> Iterator[Change]:
        while waiting and -waiting[0][0] >= number:
            _, frame, change, changes = heapq.heappop(waiting)
            yield change
            queue(frame, changes)

    for number in recording.find(pattern, before + 1, forwards=False):
        yield from since(number + 1)
        chunk = recording.chunk(number)
        start = chunk.ends[number - chunk.first - 1] if number > chunk.first else 0
        for frame in map(int, pattern.findall(chunk.text, start, chunk.ends[number - chunk.first])):
            if frame not in seen:
                seen.add(frame)
                ends = recording.nearest({b"\nX%d\n" % frame}, number, forwards=True) or before
                watched = Watched(node, [(frame, ""), (frame, "g:")])
                queue(frame, _within_call(recording, watched, min(ends, before)))
    yield from since(0)


def _within_call(recording: Recording, watched: Watched, number: int) -> Iterator[Change]:
    """Up to the name's first value, so that the rest of the recording is not searched for each call."""
    for change in watched.backwards(recording, number):
        yield change
        if change.old is None:
            return


def cause(recording: Recording, number: int) -> Frame:
    """The line that ran just before a moment, and so made its changes."""
    now = recording.moment(number)
    previous = recording.moment(max(number - 1, recording.start))
    stack = State(recording, previous.number).stack(now.thread) or State(recording, number).stack()
    # After a return, it is the caller's line that goes on.
    has_returned = previous.kind == "r" and previous.thread == now.thread
    return stack[1] if has_returned and len(stack) > 1 else stack[0]


def rival(recording: Recording, node: ast.expr, number: int) -> tuple[str, Frame] | None:
    """The name and line of another thread that ran next to a moment, and so may have made its changes.

    A change is seen by whichever thread reaches a line first, which need not be the one that made it.
    """
    state = State(recording, number)
    own = state.variables(state.moment.frame)
    if isinstance(node, ast.Name) and node.id in own and not isinstance(own[node.id], Reference):
        return None
    for near in (number - 1, number + 1):
        if recording.start <= near <= recording.end:
            thread = recording.moment(near).thread
            if thread != state.moment.thread and (stack := state.stack(thread)):
                return state.threads()[thread][2], stack[0]
    return None
