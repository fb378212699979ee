"""Finds where an expression's value changed, by evaluating it only where a record that it reads changes."""

import ast
import contextlib
import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from haltpoint.bridges.replay.expressions import Scopes
from haltpoint.bridges.replay.following import Reading, Trail, may_be_same, read
from haltpoint.recording.index import FRAME_END, FRAME_START, Recording
from haltpoint.recording.records import Described, Reference
from haltpoint.recording.state import GLOBAL, Frame, State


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
    file: str | None = None
    """For a global, its module's file: any frame of that module can tell its value."""

    def _read(self, state: State) -> tuple[Reading, dict[str, Any]]:
        """Its value at a moment, and the names that were bound to read it."""
        if self.file is None:
            bound = self._while_suspended(state)
        elif not (bound := self._global(state)):
            return Reading(None, self._last_record(state) is not None), {}
        return read(state, self.node, self.scopes, bound), bound

    @property
    def _global_name(self) -> str:
        return f"{GLOBAL}{root_name(self.node)}"

    def _global(self, state: State) -> dict[str, Any]:
        """The global as a live frame of its module has it."""
        name = self._global_name
        for frame in itertools.chain([self.scopes[0][0]], state.latest_frames_with(name)):
            with contextlib.suppress(KeyError):
                value = state.variable(frame, name)
                is_known = not (isinstance(value, Described) and not value.type)
                if is_known and state.code_of(frame).file == self.file:
                    return {name.removeprefix(GLOBAL): value}
        return {}

    def _last_record(self, state: State) -> int | None:
        return state.recording.nearest({f" {self._global_name} ".encode()}, state.number, forwards=False)

    def _unchanged_since(self, state: State, consulted: set[bytes], is_known: bool) -> int:
        """The earliest moment up to which a reading holds, going back."""
        recording = state.recording
        # A chunk begins with the whole state, so the value is read again on the other side of its start.
        floor = recording.chunk(state.number).first if is_known else recording.start
        if self.file:
            # Every call records the globals that it uses afresh, which changes nothing.
            consulted = {each for each in consulted if each[1:2] in b"#."}
            last = state.same_since(self._global_name) if is_known else (self._last_record(state) or 0) + 1
            floor = max(floor, min(last, state.number))
        found = recording.nearest(consulted, state.number, forwards=False)
        if found is not None and floor <= found < recording.chunk(state.number).first:
            # What ended in an earlier chunk has left no sign in this one, so that chunk is read from its end.
            earlier = recording.chunk(found)
            found = earlier.first + len(earlier.ends)
        return max(found or floor, floor)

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
        state = State(recording, number)
        old, is_exact = self._read(state)[0].text, True
        records = {f" {self._global_name} ".encode()} if self.file else set()
        while (found := recording.nearest(state.consulted | records, state.number, True)) is not None:
            state = State(recording, found)
            new, exists = self._read(state)[0]
            if new is not None and not may_be_same(old, new):
                yield Change(found, old, new, is_exact)
            old, is_exact = (old, not exists) if new is None else (new, True)

    def backwards(self, recording: Recording, number: int, follows_objects: bool = False) -> Iterator[Change]:
        """With `follows_objects`, it goes on through the path's objects wherever the name is not in scope."""
        trail = Trail(recording, self.node, self.scopes)
        if follows_objects and self.file:
            number = self._pick_up_global(trail, number)
        newer: str | None = None
        since, is_exact, was_named = number, True, False
        while number >= recording.start:
            state = State(recording, number)
            (text, exists), bound = self._read(state)
            is_named = text is not None
            if is_named and follows_objects:
                trail.pick_up(state, self.scopes, bound)
            elif trail:
                if newer and was_named and not exists and self._is_first_assignment(recording, since):
                    yield Change(since, None, newer, is_exact)
                    newer = None
                text, is_held = trail.read(state)
                exists |= is_held
            if newer is not None and not may_be_same(text, newer) and (text is not None or not exists):
                yield Change(since, text, newer, is_exact)
                newer = None
            number = self._unchanged_since(state, state.consulted | trail.prefixes(), text is not None)
            newer, since, is_exact = (newer, since, False) if text is None else (text, number, True)
            trail.pass_back(number)
            number, was_named = number - 1, is_named
        if newer is not None:
            is_start = since == recording.start > 0
            yield Change(since, None, newer, not is_start)

    def _is_first_assignment(self, recording: Recording, number: int) -> bool:
        """Whether a bare name got its value from a line of its own frame, and not as an argument."""
        is_local = isinstance(self.node, ast.Name) and self.file is None
        return is_local and State(recording, number).moment.kind != "c"

    def _pick_up_global(self, trail: Trail, before: int) -> int:
        """Follows a global's objects on from where it was last in scope. Returns how far that holds."""
        recording, number = trail.recording, before
        while number >= recording.start:
            state = State(recording, number)
            reading, bound = self._read(state)
            if reading.text is not None:
                trail.pick_up(state, self.scopes, bound)
                return trail.lasts_until(number, before)
            number = min(self._last_record(state) or -1, number - 1)
        return before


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
    if owner is None:
        return None
    return Watched(node, scopes_for(stack, owner), None if shared is None else stack[owner].code.file)


def changes_in_every_call(recording: Recording, node: ast.expr, before: int) -> Iterator[Change]:
    """The changes in each frame or module that ever had the name, the latest first."""
    name = root_name(node) or ""
    seen: set[int | str] = set()
    listed: set[Change] = set()
    order = itertools.count()
    waiting: list[tuple[int, int, Change, Iterator[Change]]] = []

    def queue(changes: Iterator[Change]) -> None:
        # Frames that share an object share its earlier changes too.
        if (change := next(changes, None)) and change not in listed:
            listed.add(change)
            heapq.heappush(waiting, (-change.moment, next(order), change, changes))

    def since(number: int) -> Iterator[Change]:
        while waiting and -waiting[0][0] >= number:
            _, _, change, changes = heapq.heappop(waiting)
            yield change
            queue(changes)

    for number, frame in recording.find_assignments(name, before):
        yield from since(number + 1)
        if frame in seen:
            continue
        seen.add(frame)
        state = State(recording, number)
        if not state.is_live(frame):
            continue
        if GLOBAL + name not in state.variables(frame):
            ends = recording.nearest({FRAME_END % frame}, number, forwards=True) or before
            queue(_within_call(recording, Watched(node, own_scopes(frame)), min(ends, before)))
        elif (file := state.code_of(frame).file) not in seen:
            seen.add(file)
            queue(Watched(node, own_scopes(frame), file).backwards(recording, before, follows_objects=True))
    yield from since(0)


def _within_call(recording: Recording, watched: Watched, number: int) -> Iterator[Change]:
    """The changes back to the first value, so that the search ends with the call or with its object."""
    for change in watched.backwards(recording, number, follows_objects=True):
        yield change
        if change.old is None:
            return


def writing_stack(recording: Recording, number: int) -> list[Frame]:
    """The frame and line that ran just before a moment, and so made its changes; then its callers."""
    now = recording.moment(number)
    previous = recording.moment(max(number - 1, recording.start))
    stack = State(recording, previous.number).stack(now.thread, 3) or State(recording, number).stack(None, 3)
    # After a return, it is the caller's line that goes on.
    has_returned = previous.kind == "r" and previous.thread == now.thread
    return stack[1:] if has_returned and len(stack) > 1 else stack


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
            if thread != state.moment.thread and (stack := state.stack(thread, 1)):
                return state.threads()[thread].name, stack[0]
    return None
