"""Tools that run and step a target."""

import time

from haltpoint.core.errors import OverLimit, Unanswered, WrongState
from haltpoint.core.results import Json
from haltpoint.machine import running, views
from haltpoint.machine.captures import Captures
from haltpoint.machine.engine import Engine, engine_of
from haltpoint.session import snapshot
from haltpoint.session.session import Session
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Index
from haltpoint.tools.windbg.tool import Address, address_in, live, session_of, stopped, tool

MAX_TRACE = 10_000
_SHOWN_CAPTURES = 3


def _set_timeout(call: Call, timeout: int) -> None:
    call.seconds = timeout / 1000
    call.allow(4)


async def _stop_reason(session: Session, engine: Engine) -> Json:
    """Why the target has stopped or ended, with the output and notes that no reply has shown yet."""
    found = {
        "output": session.output.tail(1000, session.output.shown)[1],
        "notes": session.updates.take_notes(),
    }
    unseen = {key: value for key, value in found.items() if value}
    session.output.shown = session.output.end
    if session.run.ended:
        return {"status": "exited", "reason": session.outcome, "exit_code": session.run.exit_code, **unseen}
    stop = engine.debuggee.stop
    if stop is None:
        message = "It runs on. Call go to wait more."
        return {"status": "timeout", "reason": "timeout", "message": message, **unseen}
    why: Json = {"status": "break", "reason": stop.reason, **unseen}
    if point := await engine.call("take_stopper"):
        why |= {"reason": "breakpoint", "bp_id": point["id"]}
        if point["error"]:
            why["message"] = point["error"]
    elif stop.reason == "exception":
        why["exception"] = await snapshot.read_exception(engine.debuggee, stop)
    return why


@tool("Run until a breakpoint with action=break, an exception, the end or the timeout.", changes=True)
async def go(call: Call, timeout: Index = 30_000) -> Json:
    session, engine = session_of(call), live(call)
    _set_timeout(call, timeout)
    session.shown.input_wait = True
    await running.go(session, call.deadline)
    why = await _stop_reason(session, engine)
    where = await views.step(engine) if session.state == "stopped" else {}
    first, total = engine.captures.reported, engine.captures.count()
    engine.captures.reported = total
    captures = captures_page(call, engine.captures, first, _SHOWN_CAPTURES, total)
    place = {"rip": where.get("rip"), "symbol": where.get("symbol")}
    return {**why, **place, "new_captures": total - first, **captures}


def captures_page(call: Call, captures: Captures, start: int, count: int, total: int) -> Json:
    listed = [views.capture(each) for each in captures.page(start, count)]
    more = call.next_page("captures", start, len(listed), total, "get_captures")
    return {"captures": listed, **({"more": more} if more else {})}


async def _place_after_step(call: Call, engine: Engine) -> Json:
    session = session_of(call)
    if session.run.ended:
        raise WrongState(f"The target ended on the way ({session.outcome}).")
    if session.state != "stopped":
        raise Unanswered("The target has not got there yet, and runs on. Call go to wait more.")
    why = await _stop_reason(session, engine)
    expected = ("status", "reason") if why["reason"] == "step" else ("status",)
    return {**await views.step(engine), **{key: value for key, value in why.items() if key not in expected}}


async def _step(call: Call, command: str, count: int, timeout: int) -> Json:
    engine = await stopped(call)
    _set_timeout(call, timeout)
    await running.step(session_of(call), call.deadline, command, count)
    return await _place_after_step(call, engine)


@tool("Run one instruction, entering calls.", changes=True)
async def step_into(call: Call, count: Count = 1, timeout: Index = 30_000) -> Json:
    return await _step(call, "stepIn", count, timeout)


@tool("Run one instruction, passing over calls.", changes=True)
async def step_over(call: Call, count: Count = 1, timeout: Index = 30_000) -> Json:
    return await _step(call, "next", count, timeout)


@tool("Run until this function returns.", changes=True)
async def step_out(call: Call, timeout: Index = 30_000) -> Json:
    return await _step(call, "stepOut", 1, timeout)


@tool("Run until an address is reached.", changes=True)
async def goto(call: Call, expr: Address, timeout: Index = 30_000) -> Json:
    engine, address = await address_in(call, expr)
    _set_timeout(call, timeout)
    await running.run_to(session_of(call), engine, address, call.deadline)
    arrival = await _place_after_step(call, engine)
    if int(arrival["rip"], 16) == address:
        return {"rip": arrival["rip"], "symbol": arrival["symbol"]}
    return {**arrival, "message": f"It stopped before it reached {expr}."}


@tool("Step by instruction, and list each one as it was before it ran.", changes=True)
async def trace(call: Call, count: Count = 10, timeout: Index = 30_000) -> Json:
    if count > MAX_TRACE:
        raise OverLimit(f"A trace takes at most {MAX_TRACE} steps. Use bp with capture, or goto.")
    await stopped(call)
    session, taken = session_of(call), list[Json]()
    _set_timeout(call, timeout)
    while len(taken) < count and session.state == "stopped" and time.monotonic() < call.deadline:
        taken.append(await views.step(engine_of(session)))
        await running.step(session, call.deadline, "stepIn", 1)
        if session.focus and session.focus.stop and session.focus.stop.reason == "exception":
            break
    short = await _stop_reason(session, engine_of(session)) if len(taken) < count else {}
    call.rest["instructions"] = lambda shown: f"the last {len(taken) - shown} ran, but are not listed"
    return {"instructions": taken, "count": len(taken), **short}
