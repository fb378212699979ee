"""A compound of launch.json: several sessions that start together, and perhaps end together."""

import asyncio
import time
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path

from haltpoint.adapters import catalog
from haltpoint.core.errors import HaltpointError, OverLimit
from haltpoint.core.locations import Location
from haltpoint.core.target import Target
from haltpoint.core.waiting import first_of
from haltpoint.session.session import Session
from haltpoint.session.snapshot import status
from haltpoint.tools.definition import Call, Result
from haltpoint.tools.text import Data, section
from haltpoint.vscode.launch import Launch

_STOP_TOGETHER = weakref.WeakKeyDictionary[Session, object]()


async def start(call: Call, launch: Launch, locations: Sequence[Location]) -> Result:
    """Starts every session and waits for a stop. The reply's snapshot is of the one with most to tell."""
    _check_room(call, launch)
    sessions: list[Session] = []
    try:
        for target in launch.targets:
            own = [each for each in locations if target in _takers(each, launch.targets)]
            sessions.append(await call.registry.open(call.owner, target, own))
    except HaltpointError:
        await asyncio.gather(*(each.end("its compound could not start") for each in sessions))
        for each in sessions:
            call.registry.forget(each)
        raise
    if launch.stop_all:
        _STOP_TOGETHER.update(dict.fromkeys(sessions, object()))
    while not _have_news(sessions, bool(locations)) and (left := call.deadline - time.monotonic()) > 0:
        await first_of(*(each.next_change(left) for each in sessions))
    order = ("stopped", "running", "starting", "terminated")
    shown = min(sessions, key=lambda each: (order.index(each.state), each.run.failure is not None))
    call.use(call.registry.get(call.owner, shown.id))
    call.moved = True
    listed = [
        {
            "id": each.id,
            **status(each, each.focus),
            "capabilities": [],
            "target": each.target.label,
            "children": [],
        }
        for each in sessions
    ]
    failures = launch.left_out | {
        each.target.label: each.run.failure for each in sessions if each.run.failure
    }
    missing = [{"name": name, "reason": str(error)} for name, error in failures.items()]
    return {"sessions": listed, **({"not_started": missing} if missing else {})}


async def stop_others(call: Call) -> Result:
    """Ends the sessions that `stopAll` ties to the call's."""
    session = call.session
    tie = _STOP_TOGETHER.get(session)
    others = [
        each
        for each in call.registry.owned_by(call.owner)
        if tie and _STOP_TOGETHER.get(each) is tie and each is not session and not each.run.ended
    ]
    await asyncio.gather(*(each.end(f"ended with {session.id} (stopAll)") for each in others))
    return {"message": f"stopAll also ended {', '.join(each.id for each in others)}."} if others else {}


def _check_room(call: Call, launch: Launch) -> None:
    live = sum(each.state != "terminated" for each in call.registry.owned_by(call.owner))
    limit, needed = call.settings.max_sessions_per_owner, len(launch.targets)
    if live + needed > limit:
        step = (
            "Call disconnect on some"
            if needed <= limit
            else "Raise that setting, or launch its entries singly"
        )
        raise OverLimit(
            f'"{launch.compound}" needs {needed} sessions and you have {live}, '
            f"but the limit is {limit} (max_sessions_per_owner). {step}."
        )


def _takers(location: Location, targets: Sequence[Target]) -> Sequence[Target]:
    """The targets in the language of a breakpoint's file, or all of them."""
    language = location.file and catalog.language_for(Target(cwd=Path(), program=Path(location.file)))
    return [each for each in targets if each.adapter in catalog.LANGUAGES.get(language or "", ())] or targets


def _have_news(sessions: Sequence[Session], has_breakpoints: bool) -> bool:
    if any(each.state == "starting" for each in sessions):
        return False
    running = [each for each in sessions if each.state == "running"]
    if any(each.target.stop_on_entry for each in running):
        return False
    awaited = [each for each in running if has_breakpoints or not each.target.attaching]
    return not awaited or any(each.state == "stopped" or each.run.failure for each in sessions)


@section("not_started")
def _not_started(failures: list[Data], holder: Data) -> Iterator[str]:
    for each in failures:
        yield f"not started: {each['name']}: {each['reason']}"
