"""The results that several modules return. The others are defined beside their actions."""

from collections.abc import Iterator, Sequence

from haltpoint.core.results import Inline, Json, Partial, Record, Result
from haltpoint.session.results import BreakpointInfo, ErrorInfo, Status
from haltpoint.tools.text import breakpoint_lines, heading, plain, titled


class Failure(Result):
    error: ErrorInfo


class Message(Result):
    message: str
    installed: bool | None = None
    """Set by `install_adapter`."""

    def lines(self) -> Iterator[str]:
        yield self.message
        if self.installed is not None:
            yield f"installed: {plain(self.installed)}"


class Facts(Partial):
    """Named facts, for a reply that needs no text of its own. Each is written as `name: value`."""

    facts: Inline[Json]

    def lines(self) -> Iterator[str]:
        for name, value in self.facts.items():
            title = name.replace("_", " ")
            if isinstance(value, list):
                yield from titled(title, [plain(item) for item in value])
            elif value is not None and name != "total":  # `more` says how many are left.
                yield f"{title}: {plain(value)}"


class Breakpoints(Result):
    """Some of a session's breakpoints. A start also gives the adapter's capabilities."""

    breakpoints: list[BreakpointInfo] | None = None
    capabilities: list[str] | None = None

    def lines(self) -> Iterator[str]:
        if self.breakpoints is not None:
            yield from breakpoint_lines("breakpoints", self.breakpoints)
        if self.capabilities:
            yield f"can: {' '.join(self.capabilities)}"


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

    def lines(self) -> Iterator[str]:
        for session in self.sessions:
            yield f"{heading(session.status)} - {session.target}"
            for child in session.children:
                yield f"  {heading(child.status)}" + (
                    f" - pid {child.process_id}" if child.process_id else ""
                )
            if session.status.capabilities:
                yield f"  can: {' '.join(session.status.capabilities)}"
        if not self.sessions:
            yield "no sessions"
        yield from (f"not started: {each.name}: {each.reason}" for each in self.not_started)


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

    def lines(self) -> Iterator[str]:
        first_with: dict[str, str] = {}
        for each in self.configs:
            line = f'"{each.name}" ({" ".join(filter(None, [each.type, each.request]))}): '
            if each.runnable:
                what = " + ".join(each.configurations or ()) or each.target
                line += f"ready: {what}" if what else "ready"
                line += f" on {each.adapter}" if each.adapter else ""
                line += f', after task "{each.task}"' if each.task else ""
                yield line + (f". Left out: {each.reason}" if each.reason else "")
            else:
                reason = each.reason or ""
                same = first_with.setdefault(reason, each.name)
                is_repeat = same != each.name and len(reason) > 2 * len(same) + 20
                yield line + "cannot run: " + (f'as for "{same}"' if is_repeat else reason)
        if not self.configs:
            yield self.message or "no entries"
