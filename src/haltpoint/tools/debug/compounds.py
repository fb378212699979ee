"""A compound of launch.json: several sessions that start together, and perhaps end together."""

import asyncio
import time
import weakref
from collections.abc import Sequence

from haltpoint.core.errors import HaltpointError, OverLimit
from haltpoint.core.locations import Location
from haltpoint.core.target import Launch
from haltpoint.core.waiting import first_of
from haltpoint.languages.registry import of_file, served_by
from haltpoint.plan import Plan
from haltpoint.session.session import Session
from haltpoint.session.snapshot import read_status
from haltpoint.tools.definition import Call
from haltpoint.tools.results import ChildInfo, Message, NotStarted, SessionInfo, Sessions
from haltpoint.vscode.selection import Selection

_STOP_TOGETHER = weakref.WeakKeyDictionary[Session, object]()


async def start(call: Call, chosen: Selection, locations: Sequence[Location]) -> Sessions:
    """Starts every session and waits for a stop. The reply's snapshot is of the one with most to tell."""
    _check_room(call, chosen)
    sessions: list[Session] = []
    try:
        for plan in chosen.plans:
            own = [each for each in locations if plan in _plans_for(each, chosen.plans)]
            sessions.append(await call.registry.open(call.owner, plan, own))
    except HaltpointError:
        await asyncio.gather(*(each.end("its compound could not start") for each in sessions))
        for each in sessions:
            call.registry.forget(each)
        raise
    if chosen.stop_all:
        _STOP_TOGETHER.update(dict.fromkeys(sessions, object()))
    while not _have_settled(sessions, bool(locations)) and (left := call.deadline - time.monotonic()) > 0:
        await first_of(*(each.next_change(left) for each in sessions))
    order = ("stopped", "running", "starting", "terminated")
    shown = min(sessions, key=lambda each: (order.index(each.state), each.run.failure is not None))
    call.use(call.registry.get(call.owner, shown.id))
    call.moved = True
    listed = [SessionInfo(each.id, read_status(each, each.focus), each.plan.label, []) for each in sessions]
    for info in listed:
        info.status.capabilities = []
    failures = chosen.left_out | {each.plan.label: each.run.failure for each in sessions if each.run.failure}
    return Sessions(listed, [NotStarted(name, str(error)) for name, error in failures.items()])


def describe(session: Session) -> SessionInfo:
    """A session with its child processes."""
    debuggees, main = session.run.debuggees, session.run.main
    children = [
        ChildInfo(read_status(session, each), each.process_id) for each in debuggees if each.id != session.id
    ]
    for child in children:
        child.status.capabilities = None
    return SessionInfo(
        session.id, read_status(session, main if main in debuggees else None), session.plan.label, children
    )


async def stop_others(call: Call) -> Message | None:
    """Ends the sessions that `stopAll` ties to the call's."""
    session = call.session
    tie = _STOP_TOGETHER.get(session)
    others = [
        each
        for each in call.registry.owned_by(call.owner)
        if tie and _STOP_TOGETHER.get(each) is tie and each is not session and not each.run.ended
    ]
    await asyncio.gather(*(each.end(f"ended with {session.id} (stopAll)") for each in others))
    return Message(f"stopAll also ended {', '.join(each.id for each in others)}.") if others else None


def _check_room(call: Call, chosen: Selection) -> None:
    live = sum(each.state != "terminated" for each in call.registry.owned_by(call.owner))
    limit, needed = call.settings.max_sessions_per_owner, len(chosen.plans)
    if live + needed > limit:
        step = (
            "Call disconnect on some"
            if needed <= limit
            else "Raise that setting, or launch its entries singly"
        )
        raise OverLimit(
            f'"{chosen.compound}" needs {needed} sessions and you have {live}, '
            f"but the limit is {limit} (max_sessions_per_owner). {step}."
        )


def _plans_for(location: Location, plans: Sequence[Plan]) -> Sequence[Plan]:
    """The plans in the language of a breakpoint's file, or all of them."""
    return [each for each in plans if of_file(location.file or "") in served_by(each.adapter)] or plans


def _have_settled(sessions: Sequence[Session], has_breakpoints: bool) -> bool:
    if any(each.state == "starting" for each in sessions):
        return False
    running = [each for each in sessions if each.state == "running"]
    if any(each.target.stop_on_entry for each in running):
        return False
    awaited = [each for each in running if has_breakpoints or isinstance(each.target, Launch)]
    return not awaited or any(each.state == "stopped" or each.run.failure for each in sessions)
