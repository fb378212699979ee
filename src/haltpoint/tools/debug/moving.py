"""Actions that move a program, or wait for it."""

import asyncio
import contextlib
from typing import Literal

from haltpoint.core.errors import BadRequest, HaltpointError, WrongState
from haltpoint.core.locations import parse_location
from haltpoint.dap.types import Body
from haltpoint.session import control
from haltpoint.tools.debug.tool import DEBUG, as_bad_request
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Id, Index, Text
from haltpoint.tools.results import Facts
from haltpoint.tools.targets import only_one

_TASKS_SECONDS = 2.0
_NO_REVERSE = "run backwards here. Call launch with record=true, or restart with an earlier breakpoint."
_NO_GOTO = "jump to a line. Call continue with until, or restart."


@DEBUG.action("continue", until="app.py:30")
async def continue_(
    call: Call, thread_id: int | None = None, single_thread: bool = False, until: str | None = None
) -> None:
    """Run to the next stop, or to the location until."""
    call.moved = True
    goal = parse_location(until) if until else None
    await control.resume(call.session, call.deadline, "continue", thread_id, single_thread, goal)


def _add_step(name: str, command: str, help_line: str) -> None:
    async def step(
        call: Call,
        count: Count = 1,
        granularity: Literal["line", "instruction"] = "line",
        just_my_code: bool = True,
        thread_id: int | None = None,
        single_thread: bool = False,
    ) -> None:
        call.moved = True
        await control.step(
            call.session,
            call.deadline,
            command,
            count=count,
            thread_id=thread_id,
            single_thread=single_thread,
            by_instruction=granularity == "instruction",
            into_libraries=not just_my_code,
        )

    step.__doc__ = help_line
    DEBUG.action(name)(step)


_add_step(
    "step_in", "stepIn", "Step into the next call. Libraries are passed over, unless just_my_code is false."
)
_add_step("step_over", "next", "Run to the next line of this function, count times.")
_add_step("step_out", "stepOut", "Run until this function returns.")


@DEBUG.action()
async def step_back(
    call: Call, count: Count = 1, thread_id: int | None = None, single_thread: bool = False
) -> None:
    """Go back one line."""
    call.able("supportsStepBack", _NO_REVERSE)
    call.moved = True
    await control.step(
        call.session,
        call.deadline,
        "stepBack",
        count=count,
        thread_id=thread_id,
        single_thread=single_thread,
        into_libraries=True,
    )


@DEBUG.action()
async def reverse_continue(
    call: Call, thread_id: int | None = None, single_thread: bool = False, until: str | None = None
) -> None:
    """Run backwards to the last breakpoint."""
    call.able("supportsStepBack", _NO_REVERSE)
    call.session.halted("run backwards")
    call.moved = True
    goal = parse_location(until) if until else None
    await control.resume(call.session, call.deadline, "reverseContinue", thread_id, single_thread, goal)


@DEBUG.action()
async def pause(call: Call) -> None:
    """Stop a running program. If it is blocked in a call, show where every thread waits."""
    session = call.session
    call.moved = True
    if session.run.adapter.stop_recording():
        await session.wait(call.deadline)
    elif not session.run.ended:
        debuggee = session.live("pause")
        named = next(
            (each for each in reversed(session.run.debuggees) if each.id == call.session_id), debuggee
        )
        await control.pause(session, call.deadline, named)
        with contextlib.suppress(HaltpointError, TimeoutError):  # It may have ended, or be in native code.
            async with asyncio.timeout(_TASKS_SECONDS):
                for line in await named.connection.describe_tasks():
                    session.note(line)


@DEBUG.action()
async def wait(call: Call) -> None:
    """Wait for the next stop, or the end. A stopped session answers at once."""
    session = call.session
    call.moved = True
    if session.state != "stopped":
        await session.wait(call.deadline)


@DEBUG.action(text="yes\n")
async def send_input(call: Call, text: Text = "", eof: bool = False) -> None:
    """Write text to the program's input as it is, so end a line with a newline; eof closes the input. A
    running program is then waited for."""
    if not (text or eof):
        raise BadRequest("Pass text, eof=true, or both.")
    session = call.session
    control.send_input(session, text, eof)
    if not (eof or text.endswith("\n")):
        session.note("The text had no newline at its end, so a read of a line goes on waiting.")
    if session.state != "stopped":
        call.moved = True
        await session.wait(call.deadline)


async def _goto_targets(call: Call, line: int | None) -> list[Body]:
    debuggee = call.able("supportsGotoTargetsRequest", _NO_GOTO)
    reader = call.reader("jump")
    frame = await reader.frame()
    if not frame.has_source:
        raise WrongState("This frame has no source, so it has no line to jump to. Call step_out.")
    source = dict(debuggee.sources.get(frame.source_reference, {}))
    if frame.source_name:
        source["name"] = frame.source_name
    if frame.file:
        source["path"] = debuggee.paths.there(frame.file)
    body = await reader.request("gotoTargets", source=source, line=line or frame.line)
    found = list(body.get("targets") or ())
    for each in found:
        reader.note_id("target_id", each["id"])
    return found


@DEBUG.action(target_line=12)
async def goto_targets(call: Call, target_line: Count | None = None) -> Facts:
    """List the places on a line of the current file that goto can jump to."""
    found = await _goto_targets(call, target_line)
    listed = [{"id": each["id"], "line": each.get("line"), "name": each.get("label")} for each in found]
    return Facts({"targets": listed})


@DEBUG.action(target_line=12)
async def goto(
    call: Call, target_id: Id | None = None, target_line: Count | None = None, moment: Index | None = None
) -> None:
    """Make another line of this function the next to run, skipping or repeating the code between. On a
    recording, go to a moment."""
    if moment is not None:
        only_one({"moment": moment, "target_id": target_id, "target_line": target_line})
        call.able("supportsHistory", "go to a moment. Call launch with record=true, on Python.")
        call.moved = True
        with as_bad_request("go to that moment"):
            await control.jump(call.session, call.deadline, "gotoMoment", {"moment": moment})
        return
    debuggee = call.able("supportsGotoTargetsRequest", _NO_GOTO)
    if only_one({"target_id": target_id, "target_line": target_line}) == "target_line":
        target_id = next((each["id"] for each in await _goto_targets(call, target_line)), None)
        if target_id is None:
            raise BadRequest(
                f"Line {target_line} has no code to jump to. Choose another line of this function."
            )
    call.reader("jump").check_id("target_id", target_id, "goto_targets")
    call.moved = True
    await control.jump(
        call.session, call.deadline, "goto", {"threadId": debuggee.view.thread_id, "targetId": target_id}
    )


@DEBUG.action(spellings={"restart_frame_id": "frame_id"})
async def restart_frame(call: Call, frame_id: Index | None = None) -> None:
    """Run a frame's function again from its start."""
    call.able(
        "supportsRestartFrame", "restart a frame. Call goto with the function's first line, or restart."
    )
    frame = await call.reader("restart a frame").frame(frame_id)
    if not frame.can_restart:
        raise BadRequest(f"The frame of {frame.name} cannot be restarted. Choose another, or restart.")
    call.moved = True
    await control.jump(call.session, call.deadline, "restartFrame", {"frameId": frame.id})
