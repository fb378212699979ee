"""Reads the snapshot: the state of a session, which every reply carries."""

import asyncio
import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Sequence

from haltpoint.core.errors import HaltpointError
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.sources import source_lines
from haltpoint.dap import types
from haltpoint.dap.client import Refused
from haltpoint.session import texts
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.excerpts import excerpt, shorten_message
from haltpoint.session.reading import Reader
from haltpoint.session.results import (
    ErrorInfo,
    ExceptionInfo,
    FrameInfo,
    SkippedOutput,
    Snapshot,
    Status,
    StopDetails,
    WatchInfo,
)
from haltpoint.session.session import Session
from haltpoint.session.stacks import describe_threads, folded_stack
from haltpoint.session.stops import Stop

SECONDS = 4.0
"""How long the details of a stop may take to read."""
_LEAST_SECONDS = 0.3
OUTPUT_CHARS = 1500
SHOWN_LOCALS = 30
_PRINTED_CHARS = 8000
_WATCH_SECONDS, _WATCH_CHARS = 1.0, 400
_MOVES = ("step", "goto")

CAPABILITIES = {
    "supportsConditionalBreakpoints": "conditions",
    "supportsFunctionBreakpoints": "function_breakpoints",
    "supportsDataBreakpoints": "data_breakpoints",
    "supportsStepBack": "step_back",
    "supportsHistory": "history",
    "supportsSteppingGranularity": "instruction_steps",
    "supportsSingleThreadExecutionRequests": "single_thread",
    "supportsGotoTargetsRequest": "goto",
    "supportsRestartFrame": "restart_frame",
    "supportsSetVariable": "set_variable",
    "supportsSetExpression": "set_expression",
    "supportsExceptionInfoRequest": "exception_info",
    "supportsLoadedSourcesRequest": "loaded_sources",
    "supportsModulesRequest": "modules",
    "supportsReadMemoryRequest": "read_memory",
    "supportsWriteMemoryRequest": "write_memory",
    "supportsDisassembleRequest": "disassemble",
    "supportsCompletionsRequest": "completions",
}


def read_status(session: Session, debuggee: Debuggee | None) -> Status:
    """The state of one process, from what is already known."""
    run = session.run
    stop = debuggee.stop if debuggee else None
    state = "stopped" if stop else "running" if session.state == "stopped" else session.state
    asked = debuggee or run.main
    status = Status(
        session_id=debuggee.id if debuggee else session.id,
        adapter=debuggee.adapter.name if debuggee else run.adapter_name,
        state=state,
        stop_reason=stop.reason if stop else None,
        location=None,
        thread_id=None,
        exit_code=run.exit_code if run.ended else None,
        capabilities=[name for key, name in CAPABILITIES.items() if asked and asked.connection.offers(key)],
    )
    if debuggee and stop:
        view = debuggee.view
        status.thread_id, status.moment = view.thread_id, stop.moment
        if frame := view.shown or view.top(view.thread_id):
            status.location = Reader(session, debuggee).place_of(frame)
    elif state == "terminated":
        status.detail = session.outcome
    elif state == "starting":
        status.detail = run.activity
    elif session.waits_for_input():
        status.detail = "waiting for input: call send_input"
    return status


async def read_snapshot(session: Session, full: bool, deadline: float, retries: int = 3) -> Snapshot:
    """The session's state. With `full`, or at a stop not yet reported, it has source, locals and so on."""
    if (unseen := session.unseen_stop()) and session.state != "stopped":
        session.focus_on(unseen)
    debuggee = session.focus
    stop = debuggee.stop if debuggee else None
    details = StopDetails()
    is_wanted = bool(debuggee and ((stop and (full or not stop.seen)) or (full and debuggee.pausing)))
    if debuggee and (is_wanted or stop):
        reader, problem = Reader(session, debuggee), ""
        thread_id = debuggee.view.thread_id
        seconds = min(SECONDS, session.settings.request_timeout_ms / 1000 + 0.5, deadline - time.monotonic())
        try:
            async with asyncio.timeout(max(seconds, _LEAST_SECONDS)):
                if is_wanted and stop:
                    await _describe_stop(reader, stop, details)
                elif is_wanted:
                    await _describe_blocked(reader, details)
                # An expression that has just run may have stopped again, or made what was read invalid.
                if stop and await debuggee.has_stopped() and debuggee.view.shown is None:
                    await _locate(reader, await reader.thread())
        except TimeoutError:
            problem = f"{debuggee.adapter.name} is slow to answer, so some details are missing."
        except HaltpointError as error:
            problem = f"Some details are missing: {error}"
        if debuggee.stop is not stop or (stop and debuggee.view.thread_id != thread_id):
            # Another call has moved the process meanwhile, so the details are out of date.
            if retries:
                return await read_snapshot(session, full, deadline, retries - 1)
            details, debuggee = StopDetails(), session.focus
        else:
            session.note(problem)
            if stop and is_wanted:
                stop.seen = True
    snapshot = Snapshot(read_status(session, debuggee), details)
    if session.state == "terminated" and (full or not session.shown.end):
        session.shown.end = True
        _describe_end(session, snapshot)
    snapshot.also_stopped = [each.id for each in session.run.debuggees if each.stop and each is not debuggee]
    _take_output_and_notes(session, snapshot)
    return snapshot


def _take_output_and_notes(session: Session, snapshot: Snapshot) -> None:
    """Adds those that no reply has shown yet."""
    output = session.output
    output.shown = min(output.shown, output.current_end)
    start, snapshot.output = output.tail(OUTPUT_CHARS, output.shown)
    if start > output.shown:
        snapshot.output_skipped = SkippedOutput(start - output.shown, max(output.shown, output.start))
    output.shown = output.current_end
    snapshot.notes = session.updates.take_notes()


def _describe_end(session: Session, snapshot: Snapshot) -> None:
    if session.run.failure:
        snapshot.error = ErrorInfo(session.run.failure.code, str(session.run.failure))
    elif not session.ending:
        listed = session.describe((each for each in session.breakpoints if not each.trap), ended=True)
        snapshot.never_fired = [each for each in listed if each.hits == 0]
        for each in snapshot.never_fired:
            each.id = each.id or "until"
        snapshot.unseen = session.claims().spots


async def _describe_blocked(reader: Reader, details: StopDetails) -> None:
    details.detail = "the pause is pending"
    if reader.connection.inspects_running:
        details.detail = "blocked in a call, and will pause when it returns; its frames can be read now"
        await reader.thread()
        threads = await reader.debuggee.threads()
        details.threads, details.thread_count = await describe_threads(reader, threads, 20, 6), len(threads)


async def _locate(reader: Reader, thread_id: int) -> tuple[list[StackFrame], int]:
    """`Reader.top_frames`, which also become the location of the stop."""
    frames, index = await reader.top_frames(thread_id)
    if frames and reader.view.thread_id == thread_id:
        reader.view.shown = frames[index]
    return frames, index


async def _describe_stop(reader: Reader, stop: Stop, details: StopDetails) -> None:
    """Fills in `details`, the most useful first, since time may run out."""
    session, debuggee = reader.session, reader.debuggee
    thread_id = await reader.thread()
    details.breakpoint_ids = [each.id for each in stop.breakpoints if each.id]
    if stop.reason in ("exception", "signal") and thread_id == stop.thread_id:
        details.exception = await read_exception(debuggee, stop)
    elif stop.reason == "data breakpoint":
        details.detail = stop.description or stop.text or None
    frames, index = await _locate(reader, thread_id)
    if not frames:
        return
    frame = frames[index]
    _, total = await reader.stack(thread_id)
    # A recursive call can look just like its caller, unless the depth is known.
    is_known = total is not None or all(frame.name != each.name for each in frames[index + 1 :])
    callers = [(each.name, each.line) for each in frames[index + 1 : index + 6]]
    identity = (debuggee.id, thread_id, frame.name, total, callers)
    same_frame = is_known and not stop.seen and stop.reason in _MOVES and identity == session.shown.frame
    lines = await source_of(reader, frame)
    before, after = (1, 0) if same_frame else (2, 1)
    has_line = 0 < frame.line <= len(lines)
    details.source = excerpt(lines, frame.line - before, frame.line + after, frame.line) if has_line else []
    await _describe_locals(reader, frame, identity, same_frame, details)
    details.watches = await read_watches(session)
    if details.exception or index:
        details.frames, _ = await folded_stack(reader, thread_id, 0, 8)
    elif not same_frame:
        details.called_from = await _callers(reader, thread_id, frames)
    if stop.reason not in (*_MOVES, "entry") and len(threads := await reader.debuggee.threads()) > 1:
        details.threads, details.thread_count = await describe_threads(reader, threads, 8), len(threads)


async def _describe_locals(
    reader: Reader, frame: StackFrame, identity: object, same_frame: bool, details: StopDetails
) -> None:
    session = reader.session
    try:
        variables, total = await reader.read_locals(
            frame, 0, max(session.settings.max_variables, SHOWN_LOCALS)
        )
    except Refused as refusal:
        session.note(f"The locals cannot be read: {refusal}")
        return
    unlisted = total - len(variables)
    before = session.shown.values if same_frame else {}
    if not unlisted:  # Debuggers add names of their own, such as that of a returned value.
        listed = {each.name for each in variables}
        gone = (name for name in before if name not in listed and name.isidentifier())
        details.no_longer_listed = tuple(name for name in gone if not name.startswith("__"))[:SHOWN_LOCALS]
    variables = [each for each in variables if reader.language.is_assigned(each.name, frame)]
    values = {each.name: hash(each.value) for each in variables}
    session.shown.frame, session.shown.values = identity, values
    wanted = [each for each in variables if before.get(each.name) != values[each.name]]
    shown = wanted[: min(SHOWN_LOCALS, session.settings.max_variables)]
    if len(shown) < len(wanted):
        # Those that the current line uses matter most.
        line = next((each.text for each in details.source or () if each.current), "")
        words = set(re.findall(r"\w+", line))
        shown = sorted(wanted, key=lambda each: each.name not in words)[: len(shown)]
    details.locals = reader.describe_all(shown)
    details.changed_only = same_frame
    details.more_locals = len(wanted) - len(shown) + unlisted


async def _callers(reader: Reader, thread_id: int, frames: Sequence[StackFrame]) -> list[FrameInfo]:
    """The nearest callers, and the nearest in the user's code if none of those is."""
    is_library = reader.language.is_library
    if all(map(is_library, frames[:4])):
        frames, _ = await reader.stack(thread_id, 200)
    callers = range(1, len(frames))
    own = [index for index in callers if not is_library(frames[index])]
    if not is_library(frames[0]):
        chosen = own[:3]
    elif own and own[0] > 3:
        chosen = [1, 2, own[0]]
    else:
        chosen = list(callers[:3])
    return [reader.describe_frame(frames[index], index) for index in chosen]


async def read_thrown(debuggee: Debuggee, stop: Stop, limit: int = 600) -> Thrown:
    """The exception that caused a stop, with up to `limit` characters of its message."""
    output, thrown = (
        debuggee.shared.output,
        Thrown(stop.text or "exception", (stop.description or "").strip()),
    )
    if trap := stop.failure_trap:
        thrown = Thrown(
            trap.type, ["", *re.findall(trap.message, output.tail(_PRINTED_CHARS)[1])][-1].strip()
        )
    elif debuggee.capabilities.get("supportsExceptionInfoRequest"):
        with contextlib.suppress(Refused):
            if body := await debuggee.request("exceptionInfo", threadId=stop.thread_id):
                thrown = types.read_thrown(body)
    thrown = debuggee.language.describe_exception(thrown, output.tail(_PRINTED_CHARS)[1])
    message = shorten_message(thrown.message, limit, debuggee.shared.settings.redact_secrets)
    return dataclasses.replace(thrown, message=message)


async def read_exception(debuggee: Debuggee, stop: Stop, limit: int = 600) -> ExceptionInfo:
    thrown = await read_thrown(debuggee, stop, limit)
    return ExceptionInfo(
        thrown.type, thrown.message or ("uncaught" if thrown.is_terminating else ""), thrown.causes
    )


async def read_watches(session: Session) -> list[WatchInfo]:
    """Each watch, with its value if the program is stopped."""
    debuggee = session.focus
    listed = [WatchInfo(key, text) for key, text in session.watches.items()]
    if debuggee is None or debuggee.stop is None or not listed:
        return listed
    reader = Reader(session, debuggee)
    frame = await reader.frame()
    for watch in listed:
        try:
            async with asyncio.timeout(_WATCH_SECONDS):
                variable = await reader.read_expression(watch.expression, frame)
                watch.shown = reader.describe_value(variable, _WATCH_CHARS)
        except TimeoutError:
            watch.error = f"no value within {_WATCH_SECONDS:g} s"
        except HaltpointError as error:
            watch.error = str(error).strip().rpartition("\n")[2][:200]
    return listed


async def source_of(reader: Reader, frame: StackFrame) -> Sequence[str]:
    """The lines of a frame's source: the adapter's if it has a reference, else those on disk."""
    if frame.source_reference > 0:
        with contextlib.suppress(Refused):
            return await reader.debuggee.source_lines(frame.source_reference)
    session, path = reader.session, frame.file
    if path and (lines := source_lines(path)):
        with contextlib.suppress(OSError):
            if (
                session.run.began < os.path.getmtime(path) <= time.time()
                and path not in session.shown.edited_files
                and not texts.is_reloaded(session.breakpoints, path)
            ):
                session.shown.edited_files.add(path)
                session.note(
                    f"{session.show_path(path)} has changed since the start, so its lines may be off."
                )
        return lines
    return ()
