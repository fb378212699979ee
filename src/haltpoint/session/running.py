"""Evaluates an expression in a program that is not stopped, where its debugger can."""

import asyncio
import time
from typing import Protocol, runtime_checkable

from haltpoint.core.frames import Variable
from haltpoint.core.waiting import first_of
from haltpoint.dap.types import Body, read_variable
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.session import Session


@runtime_checkable
class _AbleConnection(Protocol):
    async def evaluate_running(self, expression: str) -> Body: ...


def able_process(session: Session, named: str | None) -> Debuggee | None:
    """The process to evaluate in, if the one in focus is running and allows it: the first, unless `named`."""
    focus = session.focus
    if not (focus and isinstance(focus.connection, _AbleConnection)) or session.live("evaluate").stop:
        return None
    first = (e for e in session.run.debuggees if e.connection.replaces_parent and e.takes_breakpoints)
    chosen = focus if named == focus.id else next(first, focus)
    return None if chosen.stop else chosen


async def evaluate(session: Session, debuggee: Debuggee, expression: str, deadline: float) -> Variable | None:
    """The value, or None if a stop, the end or the deadline comes first. The expression then goes on."""
    assert isinstance(debuggee.connection, _AbleConnection)
    await debuggee.binding.reloaded()
    answer = asyncio.ensure_future(debuggee.connection.evaluate_running(expression))
    outcome = asyncio.ensure_future(session.wait(deadline, moved=debuggee))
    try:
        await first_of(asyncio.shield(answer), asyncio.shield(outcome))
        if answer.done():
            return read_variable(answer.result(), expression)
        if time.monotonic() >= deadline:
            session.note(
                "The expression has no value yet, and goes on in the page. Raise timeout_ms to wait."
            )
        elif session.state != "terminated":
            session.note("It stopped before the expression had a value. The expression goes on with it.")
        return None
    finally:
        answer.cancel()
        outcome.cancel()
