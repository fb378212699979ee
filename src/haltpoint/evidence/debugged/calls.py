"""Counts the calls of a function, and follows the chosen one."""

import time

from haltpoint.evidence import functions
from haltpoint.evidence.debugged import hits
from haltpoint.evidence.debugged.following import Follower
from haltpoint.evidence.debugged.run import WatchedRun, watching
from haltpoint.evidence.debugged.scope import function_of
from haltpoint.evidence.debugged.stepping import LEVELS
from haltpoint.evidence.findings import CallTrace, Evidence
from haltpoint.evidence.questions import CallQuestion, Inquiry
from haltpoint.languages.registry import outline
from haltpoint.session import control

# Once the call has been shown, counting the others is worth this much.
_LATER_CALLS, _LATER_SECONDS = 200, 2.0


async def trace_call(inquiry: Inquiry, question: CallQuestion) -> Evidence:
    traces: dict[tuple[str | None, int | None], CallTrace] = {}
    nameless: list[CallTrace] = []
    followed: tuple[CallTrace, str] | None = None
    async with watching(inquiry) as run:
        session = run.session
        found = await functions.entries(session.sources, question.function)
        places = session.breakpoints.change(found.breakpoints, ())
        for each in found.definitions:
            name, file, line = each.name(found.definitions), str(each.file), each.function.first
            traces[file, line] = CallTrace(name or each.place, file, line)
            nameless += [] if name else [traces[file, line]]
        when = hits.Filter(question.when, places)
        await run.start()
        later, until = None, 0.0
        while hit := await run.next_hit():
            reader, stop = hit
            top = (await reader.debuggee.stack(stop.thread_id)).frames[0]
            function, errors = function_of(top), when.errors
            line = function.first if function else top.line
            trace = traces.setdefault((top.file, line), CallTrace(top.name, top.file, line))
            trace.calls += 1
            matches = await when.admits(reader, top)
            trace.matches += matches
            if when.errors > errors:
                trace.when_error = when.error
            if matches and trace.matches == question.call and later is None:
                followed = trace, top.name
                await session.change_breakpoints(remove=places)
                await Follower(
                    run, reader, (await reader.debuggee.stack(stop.thread_id, LEVELS)).frames, trace, question
                ).follow()
                if not run.is_over:
                    await session.change_breakpoints(add=places)
                later, until = 0, time.monotonic() + _LATER_SECONDS
            elif later is not None and ((later := later + 1) >= _LATER_CALLS or time.monotonic() > until):
                await session.change_breakpoints(remove=places)
                session.note("Later calls were not all counted.")
            elif reader.language.calls().entry_repeats(outline(top.file), top.line):
                await session.change_breakpoints(remove=places)
                await _step_out(run)
                await session.change_breakpoints(add=places)
    # Among several that were called, only its place tells a function from its namesakes.
    if followed and followed[0] in nameless and sum(bool(each.matches) for each in traces.values()) == 1:
        followed[0].name = followed[1]
    unbound = [each for each in places if not each.progress.verified]
    if unbound and not found.definitions and unbound[0].progress.message:
        run.evidence.notes.append(f"{inquiry.plan.adapter_name} says: {unbound[0].progress.message}")
    if not traces and not unbound:
        traces[None, None] = CallTrace(question.function, None, None)
    # A file that the program does not hold is only in the same folder.
    absent = {str(each.file) for each in unbound} - {str(e.file) for e in places if e.progress.verified}
    run.evidence.traces = [each for each in traces.values() if each.calls or each.file not in absent]
    run.evidence.why_unwatched = hits.why_unbound(places) if run.page else None
    return run.evidence


async def _step_out(run: WatchedRun) -> None:
    await run.move(control.step(run.session, run.deadline, "stepOut", into_libraries=True))
    debuggee = run.session.focus
    if debuggee and debuggee.stop and debuggee.stop.reason == "step":
        debuggee.stop.seen = True
