"""Counts the calls of a function, and follows the chosen one."""

import time

from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import frames, functions, hits
from haltpoint.evidence.debugged.following import Follower
from haltpoint.evidence.debugged.source import outline
from haltpoint.evidence.debugged.watch import Watch, watching
from haltpoint.evidence.shapes import CallQuestion, CallTrace, Evidence, Inquiry
from haltpoint.session import control

# Once the call has been shown, counting the others is worth this much.
_LATER_CALLS, _LATER_SECONDS = 200, 2.0


async def trace_call(inquiry: Inquiry, question: CallQuestion) -> Evidence:
    traces: dict[tuple[str | None, int | None], CallTrace] = {}
    async with watching(inquiry) as watch:
        session = watch.session
        found = await functions.entries(session.run.adapter, question.function)
        places = session.breakpoints.change(found.breakpoints, ())
        for each in found.definitions:
            file, line = str(each.file), each.function.first
            name = each.name(found.definitions)
            traces[file, line] = {"name": name, "file": file, "line": line, "calls": 0, "matches": 0}
        when = hits.Filter(question.when, places)
        await watch.start()
        later, until = None, 0.0
        while hit := await watch.next_hit():
            reader, stop = hit
            stack, _ = await reader.debuggee.stack(stop.thread_id)
            trace, errors = _trace_of(stack[0], traces), when.errors
            trace["calls"] += 1
            matches = await when.admits(reader, stack[0])
            trace["matches"] += matches
            if when.errors > errors:
                trace["when_error"] = when.error
            if matches and trace["matches"] == question.call and later is None:
                if trace["name"].endswith(f":{trace['line']}"):  # Only its place told it from its namesakes.
                    trace["name"] = stack[0]["name"]
                await session.change_breakpoints(remove=places)
                await Follower(watch, reader, stop.thread_id, trace).follow()
                if not watch.is_over:
                    await session.change_breakpoints(add=places)
                later, until = 0, time.monotonic() + _LATER_SECONDS
            elif later is not None and ((later := later + 1) >= _LATER_CALLS or time.monotonic() > until):
                await session.change_breakpoints(remove=places)
                session.note("Later calls were not all counted.")
            elif _begins_with_loop(stack[0]):
                await session.change_breakpoints(remove=places)
                await _leave(watch)
                await session.change_breakpoints(add=places)
    unbound = [each for each in places if not each.progress.verified]
    if unbound and not found.definitions and unbound[0].progress.message:
        watch.evidence.notes.append(f"{session.run.adapter.name} says: {unbound[0].progress.message}")
    if not traces and not unbound:
        traces[None, None] = {"name": question.function, "file": None, "line": None, "calls": 0, "matches": 0}
    # A file that the program does not hold is only in the same folder.
    absent = {str(each.file) for each in unbound} - {str(e.file) for e in places if e.progress.verified}
    watch.evidence.traces = [each for each in traces.values() if each["calls"] or each["file"] not in absent]
    return watch.evidence


def _trace_of(frame: Body, traces: dict[tuple[str | None, int | None], CallTrace]) -> CallTrace:
    file = frames.file_of(frame)
    function = frames.function_of(frame)
    line = function.first if function else frame.get("line")
    blank: CallTrace = {"name": frame["name"], "file": file, "line": line, "calls": 0, "matches": 0}
    return traces.setdefault((file, line), blank)


def _begins_with_loop(frame: Body) -> bool:
    """Whether the breakpoint at its start would be hit again in each round."""
    code = outline(frames.file_of(frame))
    starts = [first for first, _ in code.loops_around(frame.get("line") or 0)]
    return frames.language(frame) == "js" and any(not code.lines(first).has("let") for first in starts)


async def _leave(watch: Watch) -> None:
    await control.step(watch.session, watch.deadline, "stepOut", into_libraries=True)
    debuggee = watch.session.focus
    if debuggee and debuggee.stop and debuggee.stop.reason == "step":
        debuggee.stop.seen = True
