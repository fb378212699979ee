"""A program that is still running: its process, whether it works or waits, and pausing it."""

import asyncio
import contextlib
import time

import psutil

from haltpoint.process.system import LINUX
from haltpoint.session import control
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session

PAUSE_SECONDS, CPU_SECONDS = 1.0, 0.25
# The share of a core that tells work from waiting. It is low, since the machine may be crowded.
_BUSY = 0.1


def process_id_of(session: Session) -> int | None:
    """None for a program on another machine."""
    run = session.run
    pid = session.target.process_id or (run.main and run.main.process_id) or (run.program and run.program.pid)
    return pid if pid and not (run.adapter.is_remote or session.target.connect) else None


def _process_of(session: Session) -> psutil.Process | None:
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid) if (pid := process_id_of(session)) else None
    return None


async def is_working(session: Session) -> bool | None:
    """None if that cannot be measured."""
    with contextlib.suppress(psutil.Error):
        if (process := _process_of(session)) and session.state == "running":
            process.cpu_percent()
            was_running = process.status() == psutil.STATUS_RUNNING
            await session.next_change(CPU_SECONDS)
            # Only Linux tells a process that waits for a core from one that sleeps.
            is_starved = LINUX and was_running and process.status() == psutil.STATUS_RUNNING
            return is_starved or process.cpu_percent() / 100 > _BUSY
    return None


async def pause(session: Session, debuggee: Debuggee) -> Reader | None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(PAUSE_SECONDS):  # Node does not even answer while it is in a call.
            await control.pause(session, time.monotonic() + PAUSE_SECONDS, debuggee)
    if debuggee.stop is None:
        return None
    debuggee.stop.seen = True
    return Reader(session, debuggee)


def input_title(session: Session) -> str:
    return "it reads its standard input" + ("" if session.target.attaching else ". Pass stdin")


def children(session: Session) -> str:
    with contextlib.suppress(psutil.Error):
        process = _process_of(session)
        commands = [" ".join(each.cmdline()) for each in process.children()] if process else []
        if commands := [each[:80] for each in commands if "watchdog.js" not in each]:  # That is js-debug's.
            return "; its children: " + ", ".join(commands[:3])
    return ""
