"""A program that is still running: whether it works or waits, pausing it, and its idle event loop."""

import asyncio
import contextlib
import time

import psutil

from haltpoint.core.errors import HaltpointError
from haltpoint.evidence import awaits
from haltpoint.evidence.debugged import frames
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.outlined import Reports
from haltpoint.languages.rules.waits import IdleLoop
from haltpoint.process.system import LINUX
from haltpoint.session import control
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session

PAUSE_SECONDS, CPU_SECONDS = 1.0, 0.25
# The share of a core that tells work from waiting. It is low, since the machine may be crowded.
_BUSY = 0.1
_TIMER_STEPS = 40
_AWAITS_SECONDS = 2.5


async def is_working(session: Session) -> bool | None:
    """None if that cannot be measured."""
    with contextlib.suppress(psutil.Error):
        if session.process_id and session.state == "running":
            process = psutil.Process(session.process_id)
            process.cpu_percent()
            was_running = process.status() == psutil.STATUS_RUNNING
            await session.next_change(CPU_SECONDS)
            # Only Linux tells a process that waits for a core from one that sleeps.
            is_starved = LINUX and was_running and process.status() == psutil.STATUS_RUNNING
            return is_starved or process.cpu_percent() / 100 > _BUSY
    return None


async def pause(session: Session, debuggee: Debuggee) -> Reader | None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(PAUSE_SECONDS):  # A runtime may not even answer while it is in a call.
            await control.pause(session, time.monotonic() + PAUSE_SECONDS, debuggee)
    return take_stop(session, debuggee)


def take_stop(session: Session, debuggee: Debuggee | None) -> Reader | None:
    """A reader of the process's stop, if it has one, which now counts as seen."""
    if debuggee is None or debuggee.stop is None:
        return None
    debuggee.stop.seen = True
    return Reader(session, debuggee)


def children(session: Session) -> str:
    """Words on the program's child processes, to go after a title."""
    with contextlib.suppress(psutil.Error):
        listed = psutil.Process(session.process_id).children() if session.process_id else []
        commands, helper = [" ".join(each.cmdline()) for each in listed], session.plan.adapter.helper_script
        if commands := [each[:80] for each in commands if not (helper and helper in each)]:
            return "; its children: " + ", ".join(commands[:3])
    return ""


async def idle_loop(debuggee: Debuggee, seconds: float) -> IdleLoop | None:
    """The state of the program's event loop. None if it has none, or is in a call that blocks.

    Ask only while it sleeps: an evaluation that interrupts compiled code can crash the runtime.
    """
    with contextlib.suppress(HaltpointError, TimeoutError, ValueError):
        if loop := debuggee.language.waits.event_loop:
            async with asyncio.timeout(seconds):
                return loop.read(
                    (await debuggee.request("evaluate", expression=loop.query, context="watch"))["result"]
                )
    return None


async def read_awaits(session: Session, debuggee: Debuggee, has_ended: bool) -> awaits.Awaits | None:
    with contextlib.suppress(HaltpointError, TimeoutError):
        async with asyncio.timeout(_AWAITS_SECONDS):
            sent = await debuggee.connection.read_awaits(has_ended)
            return awaits.read(sent, Reports(session.settings.redact_secrets)) if sent else None
    if not has_ended:
        session.note("Its pending awaits could not be read in time.")
    return None


async def describe_idle(session: Session, debuggee: Debuggee, idle: IdleLoop) -> Finding:
    pending = await read_awaits(session, debuggee, has_ended=False)
    finding = await _idle_finding(session, debuggee, idle)
    if pending:
        pending.add_to(finding)
        for note in pending.notes:
            session.note(note)
    return finding


async def _idle_finding(session: Session, debuggee: Debuggee, idle: IdleLoop) -> Finding:
    title = f"the event loop is idle, kept alive by {', '.join(idle.reasons) or 'an open handle'}"
    loop = debuggee.language.waits.event_loop
    # A repeating timer soon runs, and so shows where it is.
    reader = await pause(session, debuggee) if idle.has_timers else None
    for _ in range(_TIMER_STEPS):
        if reader is None or loop is None or debuggee.stop is None:
            break
        stack, _total = await debuggee.stack(debuggee.stop.thread_id)
        if stack and not debuggee.language.is_library(stack[0]):
            return Finding("blocked", f"{title}; this one keeps running", await frames.stack(reader, stack))
        command = loop.step_towards_timer(stack[0]) if stack else "stepOut"
        await control.step(session, time.monotonic() + PAUSE_SECONDS / 4, command, into_libraries=True)
        reader = take_stop(session, debuggee)
    return Finding("blocked", title)
