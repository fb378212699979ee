"""Breakpoints that live in the engine, and running to them."""

import contextlib
import time
from collections.abc import AsyncIterator
from typing import Any

from haltpoint.core.errors import HaltpointError, NotSupported, WrongState
from haltpoint.core.target import Dump, is_kernel
from haltpoint.machine import views
from haltpoint.machine.engine import Engine
from haltpoint.session import control
from haltpoint.session.session import Session

_PAUSE_SECONDS = 3.0


async def add_point(engine: Engine, address: int, expr: str, **options: Any) -> int:
    """The new breakpoint's number. The options are those of `inside/native/points.py`."""
    debuggee = engine.debuggee
    if isinstance(debuggee.adapter.target, Dump):
        raise WrongState("A dump cannot run, so it takes no breakpoints.")
    if options.get("capture") and not engine.captures.is_open:
        if debuggee.adapter.is_remote:
            raise NotSupported("A debugger on another machine cannot capture. Pass capture=false.")
        await engine.call("open_captures", **engine.captures.reset())
    if not options.get("access") and not is_kernel(debuggee.adapter.target):
        await views.read(engine, address, 1)  # gdb would accept it, and then refuse to run.
    number = next(engine.point_numbers)
    wanted = {"id": number, "expr": expr, "address": address, **options}
    await engine.call("add_point", f"set a breakpoint at {expr}", wanted=wanted)
    return number


@contextlib.asynccontextmanager
async def held(session: Session) -> AsyncIterator[None]:
    """Stops a running target for a moment."""
    debuggee = session.live("do that")
    if debuggee.stop is not None:
        yield
        return
    await control.pause(session, time.monotonic() + _PAUSE_SECONDS, debuggee)
    stop = session.halted("do that").stop
    try:
        yield
    finally:
        if stop and stop.reason == "pause" and debuggee.stop is stop:
            await debuggee.resume("continue", {"threadId": stop.thread_id})


async def go(session: Session, deadline: float) -> None:
    """Resumes, or goes on waiting. A stop that came since the last call counts as the outcome."""
    debuggee = session.live("go")
    if debuggee.stop is None or debuggee.stop.seen:
        await control.resume(session, deadline)
    if debuggee.stop:
        debuggee.stop.seen = True


async def run_to(session: Session, engine: Engine, address: int, deadline: float) -> None:
    number = await add_point(engine, address, hex(address), action="break", oneshot=True, is_hidden=True)
    try:
        await go(session, deadline)
    finally:
        with contextlib.suppress(HaltpointError):
            if engine.debuggee.stop:
                await engine.call("take_stopper")
                await engine.call("change_point", number=number, enabled=None)


async def step(session: Session, deadline: float, command: str, count: int) -> None:
    """Steps by instruction, or out of the function."""
    debuggee = session.halted("step")
    if debuggee.stop:
        debuggee.stop.seen = True
    by_instruction = command != "stepOut"
    await control.step(
        session, deadline, command, count=count, by_instruction=by_instruction, into_libraries=True
    )
    if debuggee.stop:
        debuggee.stop.seen = True
