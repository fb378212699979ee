"""Where an exception was first thrown, since a `finally` or a wrapper unwinds that before it is uncaught."""

import time

from haltpoint.core.frames import Thrown
from haltpoint.evidence.debugged import failures, frames
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import Frame
from haltpoint.session import snapshot
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session
from haltpoint.session.stops import Stop

_MAX_THROWS, _MAX_SECONDS = 100, 2.0
_KEY_CHARS = 200
_CAUSE_FRAMES = 3


class Origins:
    """Stops at a run's first caught exceptions, and keeps their frames."""

    def __init__(self, session: Session) -> None:
        self._session, self._usual = session, session.breakpoints.filters
        self._throws, self._seconds = 0, 0.0
        self._frames: dict[str, list[Frame]] = {}
        session.breakpoints.filters = {"all": None, "uncaught": None}

    async def keep(self, reader: Reader, stop: Stop) -> bool:
        """False for an exception that nothing catches."""
        began = time.monotonic()
        thrown = await snapshot.read_thrown(reader.debuggee, stop, failures.MESSAGE_CHARS)
        if thrown.is_unhandled:
            return False
        self._throws += 1
        if self._throws <= _MAX_THROWS and self._seconds < _MAX_SECONDS:
            stack, _ = await reader.debuggee.stack(stop.thread_id, frames.DEEPEST)
            start = failures.first_shown(reader, thrown, stack, False)
            self._frames[_key(thrown)] = await frames.stack(reader, stack, start=start)
            self._seconds += time.monotonic() - began
        else:
            self._frames.clear()  # A later throw with the same words would not be seen.
            await self._session.change_filters(self._usual)
        return True

    def add_to(self, finding: Finding, thrown: Thrown) -> None:
        """Gives an uncaught exception and its causes the frames that they were thrown from."""
        finding.frames = self._frames.get(_key(thrown)) or finding.frames
        for related, cause in zip(finding.related, thrown.causes, strict=False):
            related.frames = self._frames.get(_key(cause), [])[:_CAUSE_FRAMES]


def _key(thrown: Thrown | str) -> str:
    return str(thrown)[:_KEY_CHARS].strip()
