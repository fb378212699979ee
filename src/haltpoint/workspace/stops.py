"""A request to a program that is being debugged, which may stop before it answers."""

import asyncio
import time
from collections.abc import Sequence

from haltpoint.core.errors import OverLimit
from haltpoint.core.waiting import first_of
from haltpoint.inside import masking
from haltpoint.session.session import Session
from haltpoint.workspace.web import Exchange

MAX_WAITING = 20
BACKGROUND_SECONDS = 1800.0
_NOTED_CHARS = 600

_waiting: dict[asyncio.Task[None], Session] = {}


async def send(exchange: Exchange, sessions: list[Session], deadline: float) -> tuple[bool, Session | None]:
    """Sends a request. Returns whether it finished and, if not, the stopped session that it waits for."""
    if sum(each in sessions for each in _waiting.values()) >= MAX_WAITING:
        raise OverLimit(f"{MAX_WAITING} requests are waiting for your sessions. Call continue or disconnect.")
    earlier = [debuggee.stop for session in sessions for debuggee in session.run.debuggees if debuggee.stop]
    request, stopped = asyncio.create_task(exchange.run()), None
    try:
        while not request.done() and not (stopped := _newly_stopped(sessions, earlier)):
            if (left := deadline - time.monotonic()) <= 0:
                stopped = next((each for each in sessions if each.state == "stopped"), None)
                break
            await first_of(
                asyncio.wait([request]), *(each.next_change(left) for each in sessions), seconds=left
            )
        if request.done():
            request.result()
            return True, None
        if stopped:
            task = asyncio.create_task(_finish_in_background(request, exchange, stopped))
            _waiting[task] = stopped
            task.add_done_callback(_waiting.pop)
        return False, stopped
    finally:
        if not stopped:
            request.cancel()


def _newly_stopped(sessions: list[Session], earlier: Sequence[object]) -> Session | None:
    for session in sessions:
        for debuggee in session.run.debuggees:
            if debuggee.stop and not any(debuggee.stop is each for each in earlier):
                session.focus_on(debuggee)
                return session
    return None


async def _finish_in_background(request: asyncio.Task[None], exchange: Exchange, session: Session) -> None:
    """Keeps the request open while the program lives, and leaves its outcome in the session's notes."""

    async def ended() -> None:
        while not session.run.ended:
            await session.next_change(BACKGROUND_SECONDS)
        await asyncio.sleep(1)  # The response may still be on its way.

    try:
        await first_of(asyncio.wait([request]), ended(), seconds=BACKGROUND_SECONDS)
        label = f"{exchange.request.method} {exchange.url[:200]}"
        if not request.done():
            session.note(f"{label} was given up, unanswered.")
        elif error := request.exception():
            session.note(str(error))
        elif exchange.response:
            body = exchange.text()[: _NOTED_CHARS * 20]
            body = masking.mask(body) if session.settings.redact_secrets else body
            cut = f"… ({len(exchange.body):,} bytes)" if len(body) > _NOTED_CHARS else ""
            session.note(f"{label} answered {exchange.response.status_code}: {body[:_NOTED_CHARS]}{cut}")
    finally:
        request.cancel()
