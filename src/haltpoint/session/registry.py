"""All the sessions of one server, each visible to its owner alone."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from haltpoint.core.errors import NoSession, OverLimit
from haltpoint.core.folders import ledger_folder
from haltpoint.core.locations import Location
from haltpoint.core.settings import Settings
from haltpoint.inside import remembered
from haltpoint.plan import Plan
from haltpoint.session.ledger import Ledger

if TYPE_CHECKING:
    from haltpoint.session.session import Session

ENDED_KEPT = 10
ENDED_SECONDS = 1800.0


class Registry:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.ledger = Ledger(ledger_folder(), redact=settings.redact_secrets)
        self._sessions: dict[str, Session] = {}
        self._latest: dict[str, str] = {}
        self._numbers = itertools.count(1)
        self._expiry: asyncio.Task[None] | None = None
        self._closed = False

    def owned_by(self, owner: str) -> list[Session]:
        return [session for session in self._sessions.values() if session.owner == owner]

    async def open(self, owner: str, plan: Plan, breakpoints: Sequence[Location] = ()) -> Session:
        """A new session, which has begun to start."""
        from haltpoint.session.session import Session  # An evidence command may need none.

        self.check_room(owner)
        session = Session(owner, plan, self.settings, self.ledger)
        remembered.switch_to(session.output.secrets)
        await session.add_first_breakpoints(breakpoints)
        self.check_room(owner)
        session.id = self._latest[owner] = f"s{next(self._numbers)}"
        self._sessions[session.id] = session
        session.start()
        for old in [each for each in self.owned_by(owner) if each.state == "terminated"][:-ENDED_KEPT]:
            self.forget(old)
        if self._expiry is None or self._expiry.done():
            self._expiry = asyncio.create_task(self._expire())
        return session

    def check_room(self, owner: str) -> None:
        live = [session.id for session in self.owned_by(owner) if session.state != "terminated"]
        if self._closed:
            raise OverLimit("The server is shutting down.")
        if len(live) >= self.settings.max_sessions_per_owner:
            raise OverLimit(
                f"You have {len(live)} live sessions ({', '.join(live[:20])}), which is the limit "
                "(max_sessions_per_owner). Call disconnect on one."
            )

    def get(self, owner: str, session_id: str | None) -> Session:
        """The named session, or the one that the owner last started or named. The call takes its secrets."""
        session = self._find(owner, session_id)
        remembered.switch_to(session.output.secrets)
        return session

    def _find(self, owner: str, session_id: str | None) -> Session:
        own = {session.id: session for session in self.owned_by(owner)}
        if session_id is None:
            if not own:
                raise NoSession("There is no session. Call launch or attach.")
            return own.get(self._latest.get(owner, "")) or list(own.values())[-1]
        session = own.get(session_id.partition(".")[0])
        if session is None:
            step = f"Yours are: {', '.join(own)}." if own else "Call launch or attach."
            raise NoSession(f"There is no session {session_id[:50]}. {step}")
        session.select(session_id)
        self._latest[owner] = session.id
        return session

    def forget(self, session: Session) -> None:
        self._sessions.pop(session.id, None)
        for close in list(session.on_close):
            close()

    async def close(self) -> None:
        """Ends launched programs, and lets attached ones go."""
        self._closed = True
        if self._expiry:
            self._expiry.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self._expiry
        await asyncio.gather(*(session.end("the server shut down") for session in self._sessions.values()))
        for close in [each for session in self._sessions.values() for each in session.on_close]:
            close()
        self.ledger.flush()

    async def _expire(self) -> None:
        while self._sessions:
            await asyncio.sleep(await self._expire_due())

    async def _expire_due(self) -> float:
        """The seconds until another session may be due."""
        idle = self.settings.session_idle_timeout_ms / 1000
        pause = min(idle or ENDED_SECONDS, ENDED_SECONDS)
        for session in list(self._sessions.values()):
            limit = ENDED_SECONDS if session.run.ended else idle
            left = session.last_used + limit - time.monotonic()
            if session.calls or not limit:
                continue
            if left > 0:
                pause = min(pause, left)
            elif session.run.ended:
                self.forget(session)
            else:
                await session.end(f"expired after {idle:g} s unused")
        return pause
