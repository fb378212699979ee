"""Decides whether a stop is one that the caller asked for, and moves the process on if it is not.

This supplies what an adapter lacks: hit conditions, logpoints, several breakpoints on one line, and steps
that stay in the user's code.
"""

from haltpoint.core.conditions import message_parts
from haltpoint.core.frames import StackFrame
from haltpoint.dap.client import Refused
from haltpoint.inside.masking import mask_value
from haltpoint.session.binding import Bound
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.stops import Position, Step, Stop

ALL_FRAMES = 2000
_MAX_DETOURS, _CAUGHT_FRAMES = 200, 30
_FALSE = ("false", "0", "none", "null", "nil", "undefined", "0x0", "")


async def triage(debuggee: Debuggee, stop: Stop) -> bool:
    """Whether to report the stop. Fills in its breakpoints."""
    frames, _ = await debuggee.stack(stop.thread_id)
    top = frames[0] if frames else None
    bounds = debuggee.binding.hit(stop, top)
    position = Position.of(frames)
    may_be_part = stop.reason != "data breakpoint" and not stop.is_new_pass
    is_same_pass = may_be_part and position.continues(debuggee.last_hit)
    if bounds:
        debuggee.last_hit = position
    for bound in () if is_same_pass else bounds:
        stop.breakpoints += [each for each in bound.members if await _fires(debuggee, bound, each, frames)]
    if stop.breakpoints:
        trap = next((each.trap for each in stop.breakpoints if each.trap), None)
        if trap and not any(each.id for each in stop.breakpoints):
            stop.reason = "entry" if trap == "entry" else "exception"
        elif any(each.data_id for each in stop.breakpoints):
            stop.reason = "data breakpoint"
        return True
    if debuggee.stop:
        return not bounds  # Another thread's stop holds the process already.
    if debuggee.pausing:
        stop.reason = "pause" if bounds else stop.reason
        return True
    if stop.reason == "exception" and await _is_passed_over(debuggee, stop):
        await debuggee.resume(debuggee.resume_command, {"threadId": stop.thread_id})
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
        await debuggee.resume(debuggee.resume_command, {"threadId": stop.thread_id})
    return not bounds


async def _is_passed_over(debuggee: Debuggee, stop: Stop) -> bool:
    if not debuggee.binding.stops_on_caught:
        return False
    # A test's own frame may lie far below the assertion's.
    return debuggee.binding.passes_over((await debuggee.stack(stop.thread_id, _CAUGHT_FRAMES)).frames)


async def _detour(
    debuggee: Debuggee, step: Step, stop: Stop, frames: list[StackFrame], interrupted: bool
) -> str | None:
    """The request that carries a step on to where it should end; None if it is there."""
    was_returning, step.returning = step.returning, True
    if (interrupted or was_returning) and step.depth is not None and step.command in ("next", "stepOut"):
        whole, _ = await debuggee.stack(step.arguments["threadId"], ALL_FRAMES)
        if len(whole) > step.depth - (step.command == "stepOut"):
            return "stepOut"
    if not step.into_libraries and debuggee.language.is_library(frames[0]):
        whole, _ = await debuggee.stack(stop.thread_id, ALL_FRAMES)
        return "continue" if all(map(debuggee.language.is_library, whole)) else "stepOut"
    step.returning = False
    position = Position.of(frames)
    is_unfinished = position.line == step.origin.line if was_returning else position.continues(step.origin)
    by_line = step.command in ("next", "stepIn") and step.arguments.get("granularity") != "instruction"
    is_entering = step.in_prologue or (by_line and step.command == "stepIn" and not is_unfinished)
    if is_entering and debuggee.language.calls().is_in_prologue(frames[0]):
        step.in_prologue, step.arguments = True, {**step.arguments, "granularity": "instruction"}
        return "next"
    return step.command if is_unfinished and by_line else None


def is_true(value: str) -> bool:
    """Whether a debugger's text for the value of a condition means true."""
    return value.strip().lower() not in _FALSE


async def _fires(debuggee: Debuggee, bound: Bound, breakpoint: Breakpoint, frames: list[StackFrame]) -> bool:
    if breakpoint.trap == "reload":
        await debuggee.binding.reload(frames[0].file or "" if frames else "")
        return False
    if breakpoint.trap == "entry":
        return not (frames and debuggee.language.is_generated(frames[0]))
    if breakpoint.trap:
        # A subtest's failure calls the function again, for each of its parents.
        is_repeat = len(frames) > 1 and frames[1].name == breakpoint.location.function
        return bool(debuggee.shared.breakpoints.filters) and not is_repeat
    frame = frames[0] if frames else None
    progress = breakpoint.progress
    progress.verified = True
    if not bound.emulated:
        progress.hits += not bound.tallied
        return True
    progress.reached = (progress.reached or 0) + 1
    if bound.emulates_condition and breakpoint.condition:
        try:
            if not is_true(
                await _value(debuggee, debuggee.language.as_condition(breakpoint.condition), frame)
            ):
                return False
        except Refused as refusal:
            debuggee.shared.updates.note(f"The condition `{breakpoint.condition}` failed: {refusal}")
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
            value = expression and await _value(debuggee, expression, frame)
            line += text + (
                mask_value(expression, value) if debuggee.shared.settings.redact_secrets else value
            )
        except Refused as refusal:
            line += f"{text}<{refusal}>"
    debuggee.shared.output.write(line + "\n")
    return False


async def _value(debuggee: Debuggee, expression: str, frame: StackFrame | None) -> str:
    body = await debuggee.request(
        "evaluate", expression=expression, frameId=frame and frame.id, context="watch"
    )
    return str(body.get("result", ""))
