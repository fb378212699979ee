"""Moving through a recording, in either direction, to whatever should stop there."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from haltpoint.bridges.replay import history
from haltpoint.bridges.replay.budget import TooCostly
from haltpoint.bridges.replay.expressions import Evaluator
from haltpoint.recording.errors import NotRecorded, Raised, Refusal
from haltpoint.recording.index import Moment, Recording
from haltpoint.recording.state import State


class Arrival(NamedTuple):
    moment: int
    reason: str
    breakpoint: int | None = None
    remark: str = ""


@dataclass
class Point:
    number: int
    condition: ast.expr | None
    codes: list[int] = field(default_factory=list)
    line: int | None = None
    """None for a function's start."""
    watched: history.Watched | None = None


def _below(bound: int) -> bytes:
    """A pattern for the smaller numbers: those with fewer digits, or a lower one after the same start."""
    digits = str(bound)
    shorter = rf"\d{{0,{len(digits) - 1}}}"
    lower = (
        rf"{digits[:at]}[0-{int(digit) - 1}]\d{{{len(digits) - at - 1}}}"
        for at, digit in enumerate(digits)
        if digit != "0"
    )
    return "|".join([shorter, *lower]).encode()


class Travel:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.points: dict[str, list[Point]] = {}
        self.filters: list[str] = ["uncaught"]
        failure = recording.about.get("failure") or {}
        at = failure.get("moment")
        is_known = isinstance(at, int) and recording.start <= at <= recording.end
        self.failure: int | None = (at if is_known else recording.end) if failure else None

    def run(self, start: int, forwards: bool, limit: Arrival | None = None) -> Arrival:
        """The nearest stop past `start`, and no further than `limit` or the recording's edge."""
        best = limit or (
            Arrival(self.recording.end, "end") if forwards else Arrival(self.recording.start, "entry")
        )
        sources = [self._hits(point, start, forwards) for points in self.points.values() for point in points]
        for source in (self._exceptions(start, forwards), *sources):
            for arrival, holds in source:
                if arrival.moment > best.moment if forwards else arrival.moment < best.moment:
                    break
                if found := holds():
                    best = found
                    break
        return best

    def step(self, start: int, command: str) -> Arrival:
        here, forwards = self.recording.moment(start), command != "stepBack"
        deepest = {"stepIn": None, "stepOut": here.depth - 1}.get(command, here.depth)
        goal = next(
            (each for each in self._lines(here, forwards) if deepest is None or each.depth <= deepest), None
        )
        if goal is not None and abs(goal.number - start) == 1:
            return Arrival(goal.number, "step")
        limit = goal and Arrival(goal.number, "step")
        return self.run(start, forwards, limit or None) if forwards or not limit else limit

    def _lines(self, here: Moment, forwards: bool) -> Iterator[Moment]:
        """The thread's lines. After a few, those in deeper calls are passed over natively."""
        recording, sign = self.recording, 1 if forwards else -1
        near = [
            n
            for n in range(here.number + sign, here.number + 200 * sign, sign)
            if recording.start <= n <= recording.end
        ]
        moments = map(recording.moment, near)
        yield from (each for each in moments if each.thread == here.thread and each.kind in "cl")
        pattern = re.compile(rb"\n@\d+ \d+ \d+ %d (?:%b) [cl]" % (here.thread, _below(here.depth + 2)))
        yield from map(recording.moment, recording.find(pattern, near[-1], forwards) if near else ())

    def _exceptions(self, start: int, forwards: bool) -> Iterator[tuple[Arrival, Any]]:
        numbers: Any = [self.failure] if self.filters and self.failure is not None else []
        if "raised" in self.filters:
            numbers = self.recording.find(re.compile(rb' \(exception\) \["t","raised"'), start, forwards)
        for number in numbers:
            if number > start if forwards else number < start:
                yield (arrival := Arrival(number, "exception")), lambda arrival=arrival: arrival

    def _hits(self, point: Point, start: int, forwards: bool) -> Iterator[tuple[Arrival, Any]]:
        """Each pass, with a function that gives the stop if its condition holds."""
        recording = self.recording
        if point.watched:
            changes = (point.watched.forwards if forwards else point.watched.backwards)(recording, start)
            for change in changes:
                # Going backwards, it stops where the write is about to happen.
                number = change.moment if forwards else max(change.moment - 1, recording.start)
                said = f"{change.old or '(unset)'}"[:100] + f" -> {change.new[:100]}"
                arrival = Arrival(number, "data breakpoint", point.number, said)
                if number != start:
                    yield arrival, lambda a=arrival, at=change.moment: self._checked(point, a, at)
        elif point.codes:
            codes = b"|".join(b"%d" % code for code in point.codes)
            line, kinds = (rb"\d+", b"c") if point.line is None else (b"%d" % point.line, b"cl")
            for number in recording.find(
                re.compile(rb"\n@(?:%b) %b \d+ \d+ \d+ [%b]" % (codes, line, kinds)), start, forwards
            ):
                arrival = Arrival(number, "breakpoint", point.number)
                yield arrival, lambda a=arrival: self._checked(point, a, a.moment)

    def _checked(self, point: Point, arrival: Arrival, number: int) -> Arrival | None:
        if point.condition is None:
            return arrival
        state = State(self.recording, number)
        scopes = (
            point.watched.scopes if point.watched else [(state.moment.frame, ""), (state.moment.frame, "g:")]
        )
        try:
            try:
                return arrival if Evaluator(state, scopes).holds(point.condition) else None
            except NotRecorded:
                return (
                    arrival
                    if Evaluator(state, history.scopes_for(state.stack(), 0)).holds(point.condition)
                    else None
                )
        except (NotRecorded, Refusal, Raised, TooCostly) as error:
            return arrival._replace(remark=f"The condition `{ast.unparse(point.condition)}` failed: {error}")
