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
    """Whether the request finished and, if not, the stopped session for which it goes on waiting."""
    if sum(each in sessions for each in _waiting.values()) >= MAX_WAITING:
        raise OverLimit(f"{MAX_WAITING} requests are waiting for your sessions. Call continue or disconnect.")
    earlier = [debuggee.stop for session in sessions for debuggee in session.run.debuggees if debuggee.stop]
    request, held = asyncio.create_task(exchange.run()), None
    try:
        while not request.done() and not (held := _newly_stopped(sessions, earlier)):
            if (left := deadline - time.monotonic()) <= 0:
                held = next((each for each in sessions if each.state == "stopped"), None)
                break
            await first_of(
                asyncio.wait([request]), *(each.next_change(left) for each in sessions), seconds=left
            )
        if request.done():
            request.result()
            return True, None
        if held:
            task = asyncio.create_task(_see_through(request, exchange, held))
            _waiting[task] = held
            task.add_done_callback(_waiting.pop)
        return False, held
    finally:
        if not held:
            request.cancel()


def _newly_stopped(sessions: list[Session], earlier: Sequence[object]) -> Session | None:
    for session in sessions:
        for debuggee in session.run.debuggees:
            if debuggee.stop and not any(debuggee.stop is each for each in earlier):
                session.focus_on(debuggee)
                return session
    return None


async def _see_through(request: asyncio.Task[None], exchange: Exchange, session: Session) -> None:
    """Keeps the request open while the program lives, and leaves its outcome in the session's notes."""

    async def ended() -> None:
        while not session.run.ended:
            await session.next_change(BACKGROUND_SECONDS)
        await asyncio.sleep(1)  # Its last words may still be on their way.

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
