"""Follows one frame from its first line to its end, with a trace function."""

from __future__ import annotations

import ast
import contextlib
import gc
from _thread import get_ident
from collections.abc import Callable, Iterable, Iterator
from time import monotonic
from types import FrameType
from typing import Any

from .. import bulk, frames, tracing
from ..forms import unmangled
from ..guarded import attributes, type_name
from ..preview import passing_exception_text
from . import callees, stacks
from .captured import SCALARS, SEQUENCES, capture, text_of
from .changes import fingerprint, is_same, is_same_value
from .channel import busy
from .peeking import Unreadable, peek
from .rounds import Rounds
from .stacks import Data
from .syntax import Outline
from .timing import LineTimes

_MAX_CHANGES, _MAX_ATTRIBUTES, _RESULT_CHARS = 8, 40, 300
_TIME_SHARE = 0.4
_UNSET = object()


class Follower:
    """Records the steps of a frame that has just begun. It follows lines for a share of the time only."""

    def __init__(
        self,
        frame: FrameType,
        outline: Outline,
        question: Data,
        send_now: Callable[[], None],
        on_displaced: Callable[[], None],
    ) -> None:
        self._frame: FrameType | None = frame
        self._outline = outline
        self._send_now, self._on_displaced = send_now, on_displaced
        self._follows_lines = True
        self._deadline = monotonic() + question["seconds"] * _TIME_SHARE
        values = dict(frames.read_locals(frame))
        self._identities = dict(zip(values, _identities(values.values())))
        inputs = callees.arguments(frame)
        # A closure's variables are as much its input as its arguments are.
        shared = [(name, values.get(name, _UNSET)) for name in frame.f_code.co_freevars[:_MAX_CHANGES]]
        inputs += [pair for pair in shared if pair[1] is not _UNSET and not frames.is_definition(pair[1])]
        arguments = [{"name": name, "value": _text(value, name, 120)} for name, value in inputs]
        self._report: Data = {"arguments": arguments}
        for place in stacks.live(frame.f_back)[:1]:
            self._report["caller"] = stacks.named(place)
        self._rounds = Rounds(outline.loop_ends)
        self._watched: dict[str, list[Any]] = {}
        self._callees = callees.Callees(frame, question["depth"], question["packages"])
        self._error = ""
        self._is_unwinding = False
        self._step: Data = {}
        self._times, self._step_began = LineTimes(), 0.0
        self._begin_step(frame, values, outline.first_line)
        tracing.install(self._on_call, self._displaced, self._local_tracer)
        if self._frame is not None:
            tracing.trace_frame(frame, self._on_event)
        self._send_now()

    def _local_tracer(self, frame: FrameType) -> Any:
        if frame is self._frame:
            return self._on_event
        return self._callees.on_event if frame in self._callees.running else None

    def _displaced(self) -> None:
        if self._frame is not None:
            self._let_go()
            self._on_displaced()

    def _let_go(self) -> None:
        self._frame, self._callees.running = None, {}  # or they would outlive the call

    @property
    def progress(self) -> int:
        return self._rounds.count + len(self._report)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self._frame is None:
            tracing.uninstall()
        elif frame is self._frame:  # resumed
            return self._on_event
        elif frame in self._callees.running:
            return self._callees.on_event
        elif self._follows_lines and get_ident() not in busy:
            local = self._callees.begin(frame, self._frame, self._step)
            if local and monotonic() > self._deadline:
                self._give_up(self._frame)
            return local
        return None

    def _give_up(self, frame: FrameType) -> None:
        self._follows_lines = False
        tracing.skip_lines(frame)
        self._callees.give_up()
        self._report["unfollowed"] = True

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self._frame is None or get_ident() in busy:
            return self._on_event
        if event == "line":
            self._is_unwinding = False
            if self._follows_lines:
                self._on_line(frame)
        elif event == "exception":
            # The end of a loop or of an await is a StopIteration to the interpreter.
            is_loop_end = argument[0] in (StopIteration, StopAsyncIteration) and not self._error
            if argument[2] is not None and not is_loop_end:
                self._error, self._is_unwinding = passing_exception_text(argument[1]), True
                self._step["raised"] = self._error[:_RESULT_CHARS]
        elif event == "return":
            self._on_return(frame, argument)
            return tracing.after_return(frame, self._on_event)
        return self._on_event

    def _on_line(self, frame: FrameType) -> None:
        outline, last = self._outline, self._step["line"]
        line = outline.starts.get(frame.f_lineno, frame.f_lineno)
        leaves_with = line < last <= outline.with_ends.get(line, 0)
        if line == last or line == outline.head_line or leaves_with:
            return
        self._time_step()
        values = dict(frames.read_locals(frame))
        self._end_step(frame, values)
        self._begin_step(frame, values, line)
        self._callees.recount(self._rounds.steps)
        if self._rounds.count % 256 == 0 and monotonic() > self._deadline:
            self._give_up(frame)
        elif self._rounds.count < 20:  # What is not sent is lost if the program is killed.
            self._send_now()

    def _on_return(self, frame: FrameType, value: Any) -> None:
        outcome = callees.outcome(frame, self._is_unwinding)
        self._is_unwinding = False
        if outcome == "yielded":
            self._step.setdefault("yielded", capture(_unwrapped(value)))
            self._report["suspended"] = True
            self._time_step()
        elif outcome != "awaits":
            self._time_step()
            self._end_step(frame, dict(frames.read_locals(frame)))
            self._report.pop("suspended", None)
            if outcome == "returned":
                self._report["returned"] = _text(value, "", _RESULT_CHARS)
            else:
                self._report["raised"] = (self._error or "?")[: 2 * _RESULT_CHARS]
            self._let_go()
            tracing.uninstall()
            self._send_now()

    def _begin_step(self, frame: FrameType, values: dict[str, Any], line: int) -> None:
        self._step = {"line": line}
        self._rounds.add(self._step)
        named = self._mutable_values(frame, values, line)
        self._watched = {name: _fingerprint(value) for name, value in named}
        self._step_began = monotonic()

    def _time_step(self) -> None:
        """Only once for a step: after a `yield`, the time is the caller's."""
        if self._step_began and self._follows_lines:
            self._times.add(self._step["line"], monotonic() - self._step_began)
        self._step_began = 0.0

    def _mutable_values(
        self, frame: FrameType, values: dict[str, Any], line: int
    ) -> Iterator[tuple[str, Any]]:
        """What a line could change in place: the values that it names, an object's by attribute."""
        for name in self._outline.names.get(line, ()):
            value = values[name] if name in values else frame.f_globals.get(name, _UNSET)
            kind = type(value)
            if kind in SCALARS or kind in SEQUENCES or kind is dict:
                if kind not in SCALARS or name not in values:
                    yield name, value
            elif value is not _UNSET and not frames.is_definition(value):
                held = [] if bulk.kind_of(value) else attributes(value, _MAX_ATTRIBUTES)
                named = [(f"{name}.{unmangled(kind, key)}", each) for key, each in held]
                yield from named or [(name, value)]

    def _end_step(self, frame: FrameType, now: dict[str, Any]) -> None:
        before, line = self._identities, self._step["line"]
        after = self._identities = dict(zip(now, _identities(now.values())))
        changed = {
            name: now[name] for name in now if not is_same_value(before.get(name, _UNSET), after[name])
        }
        scopes = (now, frame.f_globals)
        for item in self._outline.assigned_items.get(line, ()):
            with contextlib.suppress(Unreadable):
                container, key, value = ast.unparse(item.value), peek(item.slice, scopes), peek(item, scopes)
                if type(key) in SCALARS:
                    changed[f"{container}[{key!r:.40}]"] = value
                self._watched[container] = _fingerprint(peek(item.value, scopes))
        for name, value in self._mutable_values(frame, now, line):
            if name.partition(".")[0] in changed:
                continue
            if name not in self._watched or not is_same(self._watched[name], _fingerprint(value)):
                changed[name] = value
        # pytest keeps `@py_assert1`, and comprehensions `.0`.
        shown = [(name, capture(each, name)) for name, each in changed.items() if name[:1] not in "@."]
        if shown:
            self._step["changed"] = shown[:_MAX_CHANGES]

    def report(self) -> Data:
        steps = [_step_report(step) for step in self._rounds.steps()]
        counts = {"lines_run": self._rounds.count, "slow_lines": self._times.slowest()}
        return {**self._report, "steps": steps, **counts}


def _identities(values: Iterable[Any]) -> list[Any]:
    """Scalars, and the ids of other values: holding one while a line runs would put off its finalizer."""
    return [each if type(each) in SCALARS else id(each) for each in values]


def _fingerprint(value: Any) -> list[Any]:
    return _identities(fingerprint(value))


def _unwrapped(yielded: Any) -> Any:
    is_wrapped = type_name(type(yielded)) == "async_generator_wrapped_value"
    return gc.get_referents(yielded)[0] if is_wrapped else yielded


def _text(value: object, name: str, limit: int) -> str:
    return text_of(capture(value, name, limit), name, limit)


def _step_report(step: Data) -> Data:
    """The step with its captured values turned into text."""
    report = dict(step)
    if "changed" in step:
        report["changed"] = [{"name": name, "value": text_of(each, name)} for name, each in step["changed"]]
    if "yielded" in step:
        report["yielded"] = text_of(step["yielded"])
    if "calls" in step:
        report["calls"] = [callees.report(call) for call in step["calls"]]
    return report
