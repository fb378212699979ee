"""Decides whether a stop is one that the caller asked for, and moves the process on if it is not.

This supplies what an adapter lacks: hit conditions, logpoints, several breakpoints on one line, and steps
that stay in the user's code.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from haltpoint.core.conditions import message_parts
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.session.binding import Bound
from haltpoint.session.breakpoints import Breakpoint

if TYPE_CHECKING:
    from haltpoint.session.debuggee import Debuggee, Stop

ALL_FRAMES = 2000
_MAX_DETOURS = 200
_LINE_BYTES = 512


class Spot(NamedTuple):
    """Where a thread stands."""

    line: tuple[object, ...]
    address: int

    @classmethod
    def of(cls, frames: Sequence[Body]) -> "Spot":
        top, caller = [*frames[:2], {}, {}][:2]
        counter = str(top.get("instructionPointerReference"))
        line = (
            top.get("threadId"),
            top.get("name"),
            top.get("line"),
            caller.get("instructionPointerReference"),
        )
        return cls(line, int(counter, 16) if re.fullmatch(r"0[xX][0-9a-fA-F]+", counter) else 0)

    def continues(self, earlier: "Spot | None") -> bool:
        """Whether this is a later part of the same line: compilers cut one into several."""
        return (
            earlier is not None
            and self.line == earlier.line
            and 0 < self.address - earlier.address < _LINE_BYTES
        )


@dataclass
class Step:
    """A step under way, and where it began."""

    command: str
    arguments: Body
    into_libraries: bool
    origin: Spot
    depth: int | None  # known only where an emulated breakpoint may interrupt
    detours: int = 0
    """How many extra requests the step has needed."""
    returning: bool = False


async def triage(debuggee: "Debuggee", stop: "Stop") -> bool:
    """Whether to report the stop. Fills in its breakpoints."""
    frames, _ = await debuggee.stack(stop.thread_id)
    top = frames[0] if frames else None
    bounds = debuggee.binding.hit(stop.event, top)
    spot = Spot.of(frames)
    is_same_pass = stop.reason != "data breakpoint" and spot.continues(debuggee.last_hit)
    if bounds:
        debuggee.last_hit = spot
    for bound in () if is_same_pass else bounds:
        stop.breakpoints += [each for each in bound.members if await _fires(debuggee, bound, each, top or {})]
    if stop.breakpoints:
        trap = next((each.trap for each in stop.breakpoints if each.trap), None)
        if trap and not any(each.id for each in stop.breakpoints):
            stop.reason = trap.reason
        elif any(each.data_id for each in stop.breakpoints):
            stop.reason = "data breakpoint"
        return True
    if debuggee.stop:
        return not bounds  # Another thread's stop holds the process already.
    if debuggee.pausing:
        stop.reason = "pause" if bounds else stop.reason
        return True
    if (
        stop.reason == "exception"
        and debuggee.connection.stops_on_caught
        and debuggee.adapter.is_noise(frames)
    ):
        await debuggee.resume(debuggee.onward, {"threadId": stop.thread_id})
        return False
    step = debuggee.step
    if step and top and (bounds or stop.reason == "step") and step.detours < _MAX_DETOURS:
        command = await _detour(debuggee, step, stop, frames, interrupted=bool(bounds))
        if command is None or debuggee.pausing:
            stop.reason = "pause" if command else "step"
            return True
        step.detours += 1
        await debuggee.resume(command, step.arguments, None if command == "continue" else step)
        return False
    if bounds:
        await debuggee.resume(debuggee.onward, {"threadId": stop.thread_id})
    return not bounds


async def _detour(
    debuggee: "Debuggee", step: Step, stop: "Stop", frames: list[Body], interrupted: bool
) -> str | None:
    """The request that carries a step on to where it should end; None if it is there."""
    was_returning, step.returning = step.returning, True
    if (interrupted or was_returning) and step.depth is not None and step.command in ("next", "stepOut"):
        whole, _ = await debuggee.stack(step.arguments["threadId"], ALL_FRAMES)
        if len(whole) > step.depth - (step.command == "stepOut"):
            return "stepOut"
    if not step.into_libraries and debuggee.adapter.is_library(frames[0]):
        whole, _ = await debuggee.stack(stop.thread_id, ALL_FRAMES)
        return "continue" if all(map(debuggee.adapter.is_library, whole)) else "stepOut"
    step.returning = False
    spot = Spot.of(frames)
    is_unfinished = spot.line == step.origin.line if was_returning else spot.continues(step.origin)
    by_line = step.command in ("next", "stepIn") and step.arguments.get("granularity") != "instruction"
    return step.command if is_unfinished and by_line else None


async def _fires(debuggee: "Debuggee", bound: Bound, breakpoint: Breakpoint, frame: Body) -> bool:
    if trap := breakpoint.trap:
        is_wanted = trap.reason != "exception" or bool(debuggee.run.session.breakpoints.filters)
        frames = (await debuggee.stack(frame["threadId"]))[0] if frame else [frame]
        return is_wanted and debuggee.adapter.is_trap_stop(trap, frames)
    progress = breakpoint.progress
    progress.verified = True
    if not bound.emulated:
        progress.hits += not bound.tallied
        return True
    progress.reached = (progress.reached or 0) + 1
    if bound.emulates_condition and breakpoint.condition:
        try:
            if not debuggee.adapter.is_true(
                await _value(debuggee, debuggee.adapter.as_condition(breakpoint.condition), frame)
            ):
                return False
        except Refused as refusal:
            debuggee.run.session.note(f"The condition `{breakpoint.condition}` failed: {refusal}")
            progress.hits += 1
            return True
    progress.matched += 1
    if breakpoint.hit_condition and not breakpoint.hit_condition.holds(progress.matched):
        return False
    progress.hits += 1
    if breakpoint.log_message is None:
        return True
    line = ""
    for text, expression in message_parts(breakpoint.log_message):
        try:
            line += text + (expression and await _value(debuggee, expression, frame))
        except Refused as refusal:
            line += f"{text}<{refusal}>"
    debuggee.run.session.output.write(line + "\n")
    return False


async def _value(debuggee: "Debuggee", expression: str, frame: Body) -> str:
    body = await debuggee.request("evaluate", expression=expression, frameId=frame.get("id"), context="watch")
    return str(body.get("result", ""))
