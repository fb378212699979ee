"""Finds where an expression's value changed, by evaluating it only where a record that it reads changes."""

import ast
import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from haltpoint.bridges.replay.expressions import Evaluator, ExpressionFailed, Scopes, Undefined
from haltpoint.recording.errors import NotRecorded
from haltpoint.recording.index import FRAME_END, FRAME_START, Recording
from haltpoint.recording.records import Described, Reference
from haltpoint.recording.state import GLOBAL, Frame, State, render

_COMPARED_CHARS = 4000


class Change(NamedTuple):
    moment: int
    """The first moment at which the new value holds."""
    old: str | None
    new: str
    is_exact: bool = True
    """False if it changed at some time while it was not recorded."""


def own_scopes(frame: int) -> Scopes:
    return [(frame, ""), (frame, GLOBAL)]


def scopes_for(stack: list[Frame], index: int) -> Scopes:
    """A frame's locals, its globals, and the globals that the other frames of its module use."""
    frame = stack[index]
    same_module = [each.number for each in stack[:8] + stack[-1:] if each.code.file == frame.code.file]
    return [(frame.number, ""), *((number, GLOBAL) for number in dict.fromkeys([frame.number, *same_module]))]


@dataclass(frozen=True)
class Watched:
    """An expression, bound to the frame that holds its first name."""

    node: ast.expr
    scopes: Scopes

    def _read(self, recording: Recording, number: int) -> tuple[str | None, set[bytes], bool]:
        """Its text at a moment, if recorded; the records that it depends on; and whether it exists then."""
        state = State(recording, number)
        try:
            value = Evaluator(state, self.scopes, self._while_suspended(state)).value(self.node)
        except (Undefined, ExpressionFailed):
            return None, state.consulted, False
        except NotRecorded:
            return None, state.consulted, True
        is_unknown = isinstance(value, Described) and value.text is None
        is_unknown |= isinstance(value, Reference) and state.find_contents(value) is None
        return None if is_unknown else render(state, value, _COMPARED_CHARS), state.consulted, True

    def _while_suspended(self, state: State) -> dict[str, Any]:
        """The variable as a suspended generator or coroutine last had it. Others may change its object."""
        frame, name, recording = self.scopes[0][0], root_name(self.node) or "", state.recording
        if state.is_live(frame) or not recording.nearest({FRAME_START % frame}, state.number, forwards=True):
            return {}
        left = recording.nearest({FRAME_END % frame}, state.number, forwards=False) or 0
        held = State(recording, left - 1).variables(frame) if left > recording.start else {}
        state.consulted.add(FRAME_END % frame)
        return {name: held[name]} if name in held else {}

    def forwards(self, recording: Recording, number: int) -> Iterator[Change]:
        old, consulted, _ = self._read(recording, number)
        is_exact = True
        while (found := recording.nearest(consulted, number, forwards=True)) is not None:
            number = found
            new, consulted, exists = self._read(recording, number)
            if new is not None and new != old:
                yield Change(number, old, new, is_exact)
            old, is_exact = (old, not exists) if new is None else (new, True)

    def backwards(self, recording: Recording, number: int) -> Iterator[Change]:
        newer: str | None = None
        since, is_exact = number, True
        while number >= recording.start:
            text, consulted, exists = self._read(recording, number)
            if newer is not None and text != newer and (text is not None or not exists):
                yield Change(since, text, newer, is_exact)
                newer = None
            # A chunk begins with the whole state, so the value is read again on the other side of its start.
            floor = recording.chunk(number).first if text else recording.start
            number = max(recording.nearest(consulted, number, forwards=False) or floor, floor)
            newer, since, is_exact = (newer, since, False) if text is None else (text, number, True)
            number -= 1
        if newer is not None:
            yield Change(since, None, newer, since == 0 or since > recording.start)


def root_name(node: ast.expr) -> str | None:
    return next((each.id for each in ast.walk(node) if isinstance(each, ast.Name)), None)


def bind(state: State, stack: list[Frame], index: int, node: ast.expr) -> Watched | None:
    """Binds an expression to the nearest frame with its name; a global to the outermost, which lasts."""
    name = root_name(node) or ""

    def having(variable: str, places: range) -> int | None:
        likely = state.frames_that_had(variable)
        found = (at for at in places if stack[at].number in likely)
        return next((at for at in found if variable in state.variables(stack[at].number)), None)

    outwards = range(index, len(stack))
    own = having(name, outwards)
    shared = None if own == index else having(GLOBAL + name, outwards[::-1])
    owner = own if shared is None else shared
    return None if owner is None else Watched(node, scopes_for(stack, owner))


def changes_in_every_call(recording: Recording, node: ast.expr, before: int) -> Iterator[Change]:
    """The changes in each frame that ever had the name, the latest first."""
    seen: set[int] = set()
    waiting: list[tuple[int, int, Change, Iterator[Change]]] = []

    def queue(frame: int, changes: Iterator[Change]) -> None:
        if change := next(changes, None):
            heapq.heappush(waiting, (-change.moment, frame, change, changes))

    def since(number: int) -> Iterator[Change]:
        while waiting and -waiting[0][0] >= number:
            _, frame, change, changes = heapq.heappop(waiting)
            yield change
            queue(frame, changes)

    for number, frame in recording.find_assignments(root_name(node) or "", before):
        yield from since(number + 1)
        if frame not in seen:
            seen.add(frame)
            ends = recording.nearest({FRAME_END % frame}, number, forwards=True) or before
            queue(frame, _within_call(recording, Watched(node, own_scopes(frame)), min(ends, before)))
    yield from since(0)


def _within_call(recording: Recording, watched: Watched, number: int) -> Iterator[Change]:
    """The changes back to the name's first value, so that the search ends with the call."""
    for change in watched.backwards(recording, number):
        yield change
        if change.old is None:
            return


def writing_frame(recording: Recording, number: int) -> Frame:
    """The frame and line that ran just before a moment, and so made its changes."""
    now = recording.moment(number)
    previous = recording.moment(max(number - 1, recording.start))
    stack = State(recording, previous.number).stack(now.thread) or State(recording, number).stack()
    # After a return, it is the caller's line that goes on.
    has_returned = previous.kind == "r" and previous.thread == now.thread
    return stack[1] if has_returned and len(stack) > 1 else stack[0]


def concurrent_thread(recording: Recording, node: ast.expr, number: int) -> tuple[str, Frame] | None:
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
                return state.threads()[thread].name, stack[0]
    return None
