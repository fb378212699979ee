"""The results that several modules return. The others are defined beside their actions."""

from collections.abc import Sequence

from haltpoint.core.results import Inline, Json, Partial, Record, Result
from haltpoint.session.results import BreakpointInfo, ErrorInfo, Status


class Failure(Result):
    error: ErrorInfo


class Message(Result):
    message: str
    installed: bool | None = None
    """Set by `install_adapter`."""


class Facts(Partial):
    """Named facts, for a reply that needs no text of its own. Each is written as `name: value`."""

    facts: Inline[Json]


class Breakpoints(Result):
    """Some of a session's breakpoints. A start also gives the adapter's capabilities."""

    breakpoints: list[BreakpointInfo] | None = None
    capabilities: list[str] | None = None


class ChildInfo(Record):
    status: Inline[Status]
    process_id: int | None


class SessionInfo(Record):
    id: str
    status: Inline[Status]
    target: str
    children: list[ChildInfo]


class NotStarted(Record):
    name: str
    reason: str


class Sessions(Result):
    sessions: list[SessionInfo]
    not_started: Sequence[NotStarted] = ()
    """The entries of a compound that could not start."""


class Config(Record, kw_only=True):
    """An entry of launch.json."""

    name: str
    type: str
    configurations: list[str] | None = None
    request: str | None = None
    runnable: bool
    reason: str | None = None
    """Why it cannot run, or why a compound leaves out some of its entries."""
    adapter: str | None = None
    target: str | None = None
    task: str | None = None


class Configs(Partial):
    configs: list[Config]
    total: int
    message: str | None = None
