"""What the parts that serve one editor have in common, and how the agent learns what editors did."""

from dataclasses import dataclass
from typing import TypeVar

from haltpoint.core.errors import BadRequest, Denied, WrongState
from haltpoint.dap.types import Body
from haltpoint.inside.masking import mask_all
from haltpoint.session.debuggee import INT32, Debuggee
from haltpoint.session.session import Session
from haltpoint.sharing.wire import Wire

READ_ONLY = "This session is shared read-only. Ask the agent to call share with control=true."
_LISTED_DEEDS = 8

_T = TypeVar("_T")


class Deeds:
    """Keeps one note for the agent's next reply, which lists what was done since the last."""

    def __init__(self, session: Session) -> None:
        self._updates = session.updates
        self._note = ""
        self._done: list[tuple[str, str, int]] = []
        self._earlier = 0

    def add(self, deed: str, place: str = "") -> None:
        """`deed` completes "The editor …". A run of the same deed keeps the place of the first."""
        if self._note in self._updates.notes:
            self._updates.notes.remove(self._note)
        else:
            self._done, self._earlier = [], 0
        if self._done and self._done[-1][0] == deed:
            self._done[-1] = (deed, self._done[-1][1], self._done[-1][2] + 1)
        else:
            self._done.append((deed, place, 1))
        if len(self._done) > _LISTED_DEEDS:
            self._earlier += self._done.pop(0)[2]
        parts = [f"did {self._earlier} earlier things"] if self._earlier else []
        for what, where, times in self._done:
            parts.append(what + (f" {times} times" if times > 1 else "") + (where and f" from {where}"))
        self._updates.note(f"The editor {', then '.join(parts)}.")
        self._note = self._updates.notes[-1]


@dataclass
class Seat:
    session: Session
    wire: Wire
    deeds: Deeds
    client: Body
    """The arguments of its `initialize`."""
    control: bool

    @property
    def line_shift(self) -> int:
        """Our line number less the editor's."""
        return int(self.client.get("linesStartAt1") is False)

    @property
    def stopped(self) -> Debuggee | None:
        """The stopped process that the editor is shown: the agent's, if that one is stopped."""
        session = self.session
        return next((each for each in (session.focus, *session.run.debuggees) if each and each.stop), None)

    def halted(self) -> Debuggee:
        if debuggee := self.stopped:
            return debuggee
        raise WrongState(f"The program is not stopped: it is {self.session.state}.")

    def require_control(self) -> None:
        if not self.control:
            raise Denied(READ_ONLY)

    def masked(self, data: _T) -> _T:
        return mask_all(data) if self.session.settings.redact_secrets else data


def number(arguments: Body, name: str, default: int | None = None) -> int:
    value = default if arguments.get(name) is None else arguments[name]
    if not isinstance(value, int) or isinstance(value, bool) or not 0 <= value <= INT32**2:
        raise BadRequest(f"{name} must be a whole number, 0 or more.")
    return value


def text(arguments: Body, name: str, default: str | None = None) -> str:
    value = default if arguments.get(name) is None else arguments[name]
    if not isinstance(value, str):
        raise BadRequest(f"{name} must be a string.")
    return value
