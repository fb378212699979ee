"""The state of a session, as every reply carries it."""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Iterator, Sequence

from haltpoint.core.errors import HaltpointError
from haltpoint.core.sources import source_lines
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body
from haltpoint.inside.masking import mask
from haltpoint.session.debuggee import Debuggee, Stop
from haltpoint.session.reading import Data, Reader
from haltpoint.session.session import Session
from haltpoint.session.stacks import describe_threads, folded_stack

SECONDS = 4.0
"""How long the details of a stop may take to read."""
_LEAST_SECONDS = 0.3
OUTPUT_CHARS = 1500
SHOWN_LOCALS = 30
_WATCH_SECONDS = 1.0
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


def status(session: Session, debuggee: Debuggee | None) -> Data:
    """The state of one process, from what is already known."""
    run = session.run
    stop = debuggee.stop if debuggee else None
    state = "stopped" if stop else "running" if session.state == "stopped" else session.state
    able = debuggee or run.main
    described: Data = {
        "session_id": debuggee.id if debuggee else session.id,
        "adapter": run.adapter.name,
        "state": state,
        "stop_reason": stop and stop.reason,
        "location": None,
        "thread_id": debuggee.view.thread_id if debuggee and stop else None,
        "exit_code": run.exit_code if run.ended else None,
        "capabilities": [name for key, name in CAPABILITIES.items() if able and able.connection.offers(key)],
    }
    if debuggee and stop:
        described |= {"moment": stop.event["moment"]} if "moment" in stop.event else {}
        frames = debuggee.view.stacks.get(debuggee.view.thread_id or 0, {}).get("frames")
        described["location"] = debuggee.view.location or (
            Reader(session, debuggee).location(frames[0]) if frames else None
        )
    elif state == "terminated":
        described["detail"] = session.outcome
    elif state == "starting":
        described["detail"] = run.activity
    elif session.waits_for_input():
        described["detail"] = "waiting for input: call send_input"
    return described


async def snapshot(session: Session, full: bool, deadline: float, chances: int = 3) -> Data:
    """With `full`, or for a stop that the caller has yet to see, it has the source, locals and so on."""
    if (unseen := session.unseen_stop()) and session.state != "stopped":
        session.focus_on(unseen)
    debuggee = session.focus
    stop = debuggee.stop if debuggee else None
    details: Data = {}
    is_wanted = bool(debuggee and ((stop and (full or not stop.seen)) or (full and debuggee.pausing)))
    if debuggee and (is_wanted or stop):
        reader, problem = Reader(session, debuggee), ""
        thread_id = debuggee.view.thread_id
        seconds = min(SECONDS, session.settings.request_timeout_ms / 1000 + 0.5, deadline - time.monotonic())
        try:
            async with asyncio.timeout(max(seconds, _LEAST_SECONDS)):
                if is_wanted:
                    await (
                        _describe_stop(reader, stop, details) if stop else _describe_blocked(reader, details)
                    )
                # An expression that has just run may have stopped again, or made what was read invalid.
                if stop and await debuggee.has_stopped() and debuggee.view.location is None:
                    await _locate(reader, await reader.thread())
        except TimeoutError:
            problem = f"{debuggee.adapter.name} is slow to answer, so some details are missing."
        except HaltpointError as error:
            problem = f"Some details are missing: {error}"
        if debuggee.stop is not stop or (stop and debuggee.view.thread_id != thread_id):
            # Another call has overtaken this one, and the details are of something that is over.
            if chances:
                return await snapshot(session, full, deadline, chances - 1)
            details, debuggee = {}, session.focus
        else:
            session.note(problem)
            if stop and is_wanted:
                stop.seen = True
    described = status(session, debuggee) | details
    if session.state == "terminated" and (full or not session.end_seen):
        session.end_seen = True
        described |= _describe_end(session)
    if others := [each.id for each in session.run.debuggees if each.stop and each is not debuggee]:
        described["also_stopped"] = others
    return described | _news(session)


def _news(session: Session) -> Data:
    output = session.output
    output.shown = min(output.shown, output.present)
    start, text = output.tail(OUTPUT_CHARS, output.shown)
    news: Data = {"output": text}
    if start > output.shown:
        news["output_skipped"] = {"chars": start - output.shown, "offset": max(output.shown, output.start)}
    if session.notes:
        news["notes"] = session.notes
    output.shown, session.notes = output.present, []
    return news


def _describe_end(session: Session) -> Data:
    if session.run.failure:
        return {"error": {"code": session.run.failure.code, "message": str(session.run.failure)}}
    if session.ending:
        return {}
    listed = [each.describe(session.show_path, ended=True) for each in session.breakpoints if not each.trap]
    unfired = [{**each, "id": each["id"] or "until"} for each in listed if each.get("hits") == 0]
    return {"never_fired": unfired} if unfired else {}


async def _describe_blocked(reader: Reader, details: Data) -> None:
    details["detail"] = "the pause is pending"
    if reader.debuggee.adapter.inspects_running:
        details["detail"] = "blocked in a call, and will pause when it returns; its frames can be read now"
        await reader.thread()
        threads = await reader.debuggee.threads()
        details["threads"], details["thread_count"] = (
            await describe_threads(reader, threads, 20, 6),
            len(threads),
        )


async def _locate(reader: Reader, thread_id: int) -> tuple[list[Body], int]:
    frames, index = await reader.place(thread_id)
    if frames and reader.view.thread_id == thread_id:
        reader.view.location = reader.location(frames[index])
    return frames, index


async def _describe_stop(reader: Reader, stop: Stop, details: Data) -> None:
    """Fills in `details`, the most useful first, since time may run out."""
    session, debuggee = reader.session, reader.debuggee
    thread_id = await reader.thread()
    is_own_thread = thread_id == stop.thread_id
    if ids := [each.id for each in stop.breakpoints if each.id]:
        details["breakpoint_ids"] = ids
    if stop.reason in ("exception", "signal") and is_own_thread:
        details["exception"] = await exception(debuggee, stop)
    elif stop.reason == "data breakpoint" and (
        text := stop.event.get("description") or stop.event.get("text")
    ):
        details["detail"] = text
    frames, index = await _locate(reader, thread_id)
    if not frames:
        return
    frame = frames[index]
    _, total = await reader.stack(thread_id)
    # A recursive call can look just like its caller, unless the depth is known.
    is_known = total is not None or all(frame.get("name") != each.get("name") for each in frames[index + 1 :])
    identity = (
        debuggee.id,
        thread_id,
        frame.get("name"),
        total,
        [(f.get("name"), f.get("line")) for f in frames[index + 1 : index + 6]],
    )
    same_frame = is_known and not stop.seen and stop.reason in _MOVES and identity == session.last_locals[0]
    details["source"] = await source_around(
        reader, frame, before=1 if same_frame else 2, after=0 if same_frame else 1
    )
    await _describe_locals(reader, frame, identity, same_frame, details)
    details["watches"] = await watches(session)
    if "exception" in details or index:
        details["frames"], _ = await folded_stack(reader, thread_id, 0, 8)
    elif not same_frame:
        details["called_from"] = await _callers(reader, thread_id, frames)
    if stop.reason not in (*_MOVES, "entry") and len(threads := await debuggee.threads()) > 1:
        details["threads"], details["thread_count"] = await describe_threads(reader, threads, 8), len(threads)


async def _describe_locals(
    reader: Reader, frame: Body, identity: object, same_frame: bool, details: Data
) -> None:
    session = reader.session
    try:
        variables, total = await reader.locals(frame, 0, max(session.settings.max_variables, SHOWN_LOCALS))
    except Refused as refusal:
        session.note(f"The locals cannot be read: {refusal}")
        return
    listed, variables = (
        len(variables),
        [each for each in variables if reader.debuggee.adapter.is_assigned(each["name"], frame)],
    )
    before = session.last_locals[1] if same_frame else {}
    values = {each["name"]: hash(str(each.get("value"))) for each in variables}
    session.last_locals = identity, values
    wanted = [each for each in variables if before.get(each["name"]) != values[each["name"]]]
    shown = wanted[: min(SHOWN_LOCALS, session.settings.max_variables)]
    if len(shown) < len(wanted):
        # Those that the current line uses matter most.
        line = next((each["text"] for each in details["source"] if each.get("current")), "")
        words = set(re.findall(r"\w+", line))
        shown = sorted(wanted, key=lambda each: each["name"] not in words)[: len(shown)]
    details["locals"] = reader.describe_all(shown)
    if same_frame:
        details["changed_only"] = True
    if left_out := len(wanted) - len(shown) + total - listed:
        details["more_locals"] = left_out


async def _callers(reader: Reader, thread_id: int, frames: Sequence[Body]) -> list[Data]:
    """The nearest callers, and the nearest in the user's code if none of those is."""
    is_library = reader.debuggee.adapter.is_library
    callers = list(frames[1:4])
    if is_library(frames[0]) and all(map(is_library, callers)):
        frames, _ = await reader.stack(thread_id, 200)
        callers = list(frames[1:4])
        callers[2:] = [frame for frame in frames[3:] if not is_library(frame)][:1] or callers[2:]
    elif not is_library(frames[0]):
        callers = [frame for frame in frames[1:] if not is_library(frame)][:3]
    return [{**reader.describe_frame(frame), "index": frames.index(frame)} for frame in callers]


async def exception(debuggee: Debuggee, stop: Stop, limit: int = 600) -> Data:
    event = stop.event
    body: Body = {"exceptionId": event.get("text"), "description": event.get("description")}
    if any(each.trap for each in stop.breakpoints):
        kind, message = debuggee.adapter.explain_trap(debuggee.run.session.output.tail(4000)[1])
        body = {"exceptionId": kind, "description": message}
    elif debuggee.capabilities.get("supportsExceptionInfoRequest"):
        with contextlib.suppress(Refused):
            body = await debuggee.request("exceptionInfo", threadId=stop.thread_id) or body
    body = debuggee.adapter.explain_exception(body, debuggee.run.session.output.tail(4000)[1])
    more = body.get("details") or {}
    described: Data = {
        "type": body.get("exceptionId") or more.get("typeName") or "exception",
        "message": str(body.get("description") or more.get("message") or "").strip(),
    }
    if len(message := described["message"]) > limit:
        masked = mask(message[: limit + 2000]) if debuggee.run.settings.redact_secrets else message
        described["message"] = f"{masked[:limit]}… ({len(message)} chars)"
    causes = list(_causes(more))
    if causes:
        described["causes"] = causes[:5]
    return described


def _causes(details: Body) -> Iterator[str]:
    for inner in details.get("innerException") or ():
        yield ": ".join(filter(None, map(inner.get, ("typeName", "message"))))
        yield from _causes(inner)


async def watches(session: Session) -> list[Data]:
    """Each watch, with its value if the program is stopped."""
    debuggee = session.focus
    listed: list[Data] = [{"id": key, "expression": text} for key, text in session.watches.items()]
    if debuggee is None or debuggee.stop is None or not listed:
        return listed
    reader = Reader(session, debuggee)
    frame = await reader.frame()
    for watch in listed:
        try:
            async with asyncio.timeout(_WATCH_SECONDS):
                value = reader.describe(await reader.evaluate(watch["expression"], frame))
            watch |= {key: item for key, item in value.items() if key != "name"}
        except TimeoutError:
            watch["error"] = f"no value within {_WATCH_SECONDS:g} s"
        except HaltpointError as error:
            watch["error"] = str(error).strip().rpartition("\n")[2][:200]
    return listed


async def source_around(reader: Reader, frame: Body, before: int, after: int) -> list[Data]:
    lines = await source_of(reader.session, reader.debuggee, frame.get("source") or {})
    line = frame.get("line") or 0
    return excerpt(lines, line - before, line + after, line) if 0 < line <= len(lines) else []


async def source_of(session: Session, debuggee: Debuggee, source: Body) -> Sequence[str]:
    """The lines of a DAP source: the adapter's if it has a reference, else those on disk."""
    if (reference := source.get("sourceReference") or 0) > 0:
        with contextlib.suppress(Refused):
            return await debuggee.source_lines(reference)
    path = source.get("path")
    if path and (lines := source_lines(path)):
        with contextlib.suppress(OSError):
            if session.run.began < os.path.getmtime(path) <= time.time() and path not in session.run.edited:
                session.run.edited.add(path)
                session.note(
                    f"{session.show_path(path)} has changed since the start, so its lines may be off."
                )
        return lines
    return ()


def excerpt(lines: Sequence[str], first: int, last: int, current: int | None) -> list[Data]:
    """Numbered lines, less blank ones at either end."""
    numbers = list(range(max(first, 1), min(last, len(lines)) + 1))
    for end in (0, -1):
        while numbers and numbers[end] != current and not lines[numbers[end] - 1].strip():
            del numbers[end]
    return [
        {
            "line": number,
            "text": lines[number - 1].rstrip(),
            **({"current": True} if number == current else {}),
        }
        for number in numbers
    ]
