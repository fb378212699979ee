"""Finds the next stop in a recording, in either direction: a step, a breakpoint or an exception."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from haltpoint.bridges.replay import history
from haltpoint.bridges.replay.budget import TooCostly
from haltpoint.bridges.replay.expressions import Evaluator, ExpressionFailed
from haltpoint.core.errors import NotSupported
from haltpoint.recording.errors import NotRecorded
from haltpoint.recording.index import Moment, Recording
from haltpoint.recording.state import State

_NEAR_MOMENTS = 200


class Stop(NamedTuple):
    moment: int
    reason: str
    breakpoint: int | None = None
    description: str = ""
    warning: str = ""


class Breakpoint(NamedTuple):
    id: int
    condition: ast.expr | None
    codes: Sequence[int] = ()
    line: int | None = None
    """None for a function's start."""
    watched: history.Watched | None = None


class Navigator:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.breakpoints: dict[str, list[Breakpoint]] = {}
        self.exception_filters = ["uncaught"]

    def run(self, start: int, forwards: bool, limit: Stop | None = None, exceptions: bool = True) -> Stop:
        """The nearest stop past `start`, and no further than `limit` or the recording's edge."""
        best = limit or (Stop(self.recording.end, "end") if forwards else Stop(self.recording.start, "entry"))

        def is_in_reach(moment: int) -> bool:
            return start < moment <= best.moment if forwards else best.moment <= moment < start

        raised = self._next_exception(start, forwards) if exceptions else None
        if raised is not None and is_in_reach(raised):
            best = Stop(raised, "exception")
        for breakpoint in (each for group in self.breakpoints.values() for each in group):
            for stop, tested_at in self._passes(breakpoint, start, forwards):
                if not is_in_reach(stop.moment):
                    break
                if found := self._test(breakpoint, stop, tested_at):
                    best = found
                    break
        return best

    def step(self, start: int, command: str) -> Stop:
        here, forwards = self.recording.moment(start), command != "stepBack"
        deepest = {"stepIn": None, "stepOut": here.depth - 1}.get(command, here.depth)
        lines = (each for each in self._lines(here, forwards) if deepest is None or each.depth <= deepest)
        goal = next((Stop(each.number, "step") for each in lines), None)
        if goal and (not forwards or goal.moment == start + 1):
            return goal
        return self.run(start, forwards, goal)

    def _lines(self, here: Moment, forwards: bool) -> Iterator[Moment]:
        """The thread's next lines. Past the nearest ones, a faster search skips those in deeper calls."""
        recording, sign = self.recording, 1 if forwards else -1
        around = range(here.number + sign, here.number + _NEAR_MOMENTS * sign, sign)
        near = [each for each in around if recording.start <= each <= recording.end]
        moments = map(recording.moment, near)
        yield from (each for each in moments if each.thread == here.thread and each.kind in "cl")
        if near:
            far = recording.find_in_thread(near[-1], forwards, here.thread, max_depth=here.depth + 1)
            yield from map(recording.moment, far)

    def _next_exception(self, start: int, forwards: bool) -> int | None:
        if "raised" in self.exception_filters:
            return next(self.recording.find_raises(start, forwards), None)
        return self.recording.failure_moment if self.exception_filters else None

    def _passes(self, breakpoint: Breakpoint, start: int, forwards: bool) -> Iterator[tuple[Stop, int]]:
        """Each stop that a breakpoint may cause, with the moment at which to test its condition."""
        recording, watched = self.recording, breakpoint.watched
        if watched:
            for change in (watched.forwards if forwards else watched.backwards)(recording, start):
                # Going backwards, it stops where the write is about to happen.
                number = change.moment if forwards else max(change.moment - 1, recording.start)
                description = f"{(change.old or '(unset)')[:100]} -> {change.new[:100]}"
                if number != start:
                    yield Stop(number, "data breakpoint", breakpoint.id, description), change.moment
        elif breakpoint.codes:
            for number in recording.find_in_code(start, forwards, breakpoint.codes, breakpoint.line):
                yield Stop(number, "breakpoint", breakpoint.id), number

    def _test(self, breakpoint: Breakpoint, stop: Stop, number: int) -> Stop | None:
        """The stop, unless the condition is false at a moment. One that fails stops with a warning."""
        if (condition := breakpoint.condition) is None:
            return stop
        state = State(self.recording, number)
        scopes = breakpoint.watched.scopes if breakpoint.watched else history.own_scopes(state.moment.frame)
        try:
            try:
                holds = Evaluator(state, scopes).holds(condition)
            except NotRecorded:
                holds = Evaluator(state, history.scopes_for(state.stack(), 0)).holds(condition)
        except (NotRecorded, NotSupported, ExpressionFailed, TooCostly) as error:
            warning = f"The condition `{ast.unparse(condition)}` failed: {error}"
            return stop._replace(description="", warning=warning)
        return stop if holds else None
