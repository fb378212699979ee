"""What a debugger adds to a sanitizer's report, and the check for leaks that it rules out."""

import asyncio
import re
import time

from haltpoint.core import sanitizers
from haltpoint.core.locations import Location
from haltpoint.core.target import Launch
from haltpoint.evidence.debugged import frames
from haltpoint.evidence.debugged.run import WatchedRun
from haltpoint.evidence.findings import Evidence
from haltpoint.evidence.questions import Inquiry
from haltpoint.plan import Plan
from haltpoint.process.run import run as run_command
from haltpoint.session.breakpoints import Breakpoint
from haltpoint.session.reading import Reader
from haltpoint.session.stops import Stop

_MAX_STOPS = 4


class ReportStops:
    """Reads the stack at each of the first reports, since a program may go on after one."""

    def __init__(self, run: WatchedRun) -> None:
        self._run, plan = run, run.session.plan
        program = plan.target.program if isinstance(plan.target, Launch) else None
        hooks = sanitizers.report_hooks(program) if program and plan.language.failures.has_sanitizers else ()
        wanted = [Breakpoint(location=Location(function=name)) for name in hooks]
        self._places = run.session.breakpoints.change(wanted, ()) if wanted else []
        run.idle_breakpoints, self.saw_memory_error = self._places, False

    async def note(self, reader: Reader, stop: Stop) -> None:
        stack, _ = await reader.debuggee.stack(stop.thread_id, frames.DEEPEST)
        self.saw_memory_error |= any("asan" in each.name for each in stack[:1])
        own = next((n for n, each in enumerate(stack) if not reader.language.is_library(each)), 0)
        stops = self._run.evidence.report_stops
        stops.append(await frames.stack(reader, stack, start=own))
        if len(stops) == _MAX_STOPS:
            await self._run.session.change_breakpoints(remove=self._places)


async def check_leaks(inquiry: Inquiry, prepared: Plan, evidence: Evidence) -> None:
    """Runs a program that has LeakSanitizer once more, with no debugger, if it has ended in order."""
    target, asked = prepared.target, inquiry.plan.target
    if not (isinstance(target, Launch) and target.program and sanitizers.checks_leaks(target.program)):
        return
    env = target.environment() | {name: asked.environment().get(name, "") for name in sanitizers.LEAK_OPTIONS}
    choices = re.findall(r"detect_leaks=(\w+)", " ".join(env[name] for name in sanitizers.LEAK_OPTIONS))
    has_crashed = any(each.tool == "AddressSanitizer" for each in evidence.reports.finish())
    if choices[-1:] in (["0"], ["false"], ["no"]) or has_crashed or (evidence.exit_code or 0) < 0:
        return
    if evidence.exit_code is None or inquiry.client or prepared.is_remote:
        evidence.notes.append(sanitizers.NO_LEAK_CHECK)
        return
    inquiry.progress("checking for leaks")
    try:
        async with asyncio.timeout(max(inquiry.latest - time.monotonic(), 1)):
            argv = [str(target.program), *target.args]
            ran = await run_command(argv, cwd=target.cwd, env=env, merge=True, stdin=target.stdin)
    except TimeoutError:
        evidence.notes.append("Leaks were not checked: time ran out in a second run. Raise timeout_ms.")
        return
    evidence.reports.feed(ran.stdout)
    evidence.exit_code = ran.code
    evidence.notes.append("It ran a second time, with no debugger, for LeakSanitizer's check.")
