"""Tools, actions and calls. An action is a function, whose signature gives its parameters."""

from __future__ import annotations

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, get_type_hints

from haltpoint.core.data import dataclass
from haltpoint.core.results import Json
from haltpoint.core.settings import Settings
from haltpoint.session.registry import Registry
from haltpoint.session.results import WatchInfo
from haltpoint.tools.parameters import Bundle, Parameter

if TYPE_CHECKING:  # An evidence command may need no session.
    from haltpoint.session.debuggee import Debuggee
    from haltpoint.session.reading import Reader
    from haltpoint.session.session import Session

Rest = Callable[[int], Json | str | None]
"""Says how to get the rest of a list or text, given how much of it is shown.

It returns the text of `more`, or else the JSON keys to replace.
"""

_Handler = TypeVar("_Handler", bound=Callable[..., Awaitable[Any]])


@dataclass
class Call:
    """One call of a tool: who made it, how long it may take, and what it has touched."""

    registry: Registry
    owner: str
    session_id: str | None = None
    given_id: str | None = None
    """`session_id` as the caller wrote it, which may be an alias."""
    seconds: float = 0.0
    has_own_timeout: bool = False
    """The caller has set `seconds`."""
    began: float = field(default_factory=time.monotonic)
    used: Session | None = None
    """The session whose snapshot goes with the reply."""
    moved: bool = False
    """The program may have moved, so the snapshot is to be a full one."""
    watches: list[WatchInfo] | None = None
    """If the action has read them, the snapshot takes these."""
    rest: dict[str, Rest] = field(default_factory=dict)
    """For each JSON key that has pages, what to say if the reply has to cut it."""
    limit: asyncio.Timeout | None = None
    activity: str = "working"
    remarks: list[str] = field(default_factory=list)
    """What has become of arguments that did not do the usual."""

    def unused(self, where: str, **arguments: object) -> None:
        """Has the reply name those of the arguments that were given. `where` completes "no effect …"."""
        given = [name for name, value in arguments.items() if value or (value == 0 and value is not False)]
        if given:
            self.remarks.append(f"{', '.join(given)} had no effect {where}.")

    def capped(self, name: str, value: int, most: int) -> int:
        if value > most:
            self.remarks.append(f"{name} is at most {most}.")
        return min(value, most)

    def report(self, activity: str) -> None:
        """Sets the progress message of a call without a session."""
        self.activity = activity

    def allow(self, overtime: float) -> None:
        """Lets the handler run this long past the deadline before it is cancelled."""
        if self.limit:
            left = self.deadline - time.monotonic()
            self.limit.reschedule(asyncio.get_running_loop().time() + left + overtime)

    @property
    def settings(self) -> Settings:
        return self.registry.settings

    @property
    def deadline(self) -> float:
        return self.began + self.seconds

    @property
    def session(self) -> Session:
        return self.used or self.use(self.registry.get(self.owner, self.session_id))

    def use(self, session: Session) -> Session:
        self.used = session
        session.calls += 1
        return session

    def next_page(
        self, key: str, start: int, shown: int, total: int, action: str = "", **arguments: object
    ) -> str | None:
        """The `more` of one page of the list `key`, which the reply renews if it cuts the page.

        `action` is the one to call again with `arguments`, if its name is not `key`.
        """
        given = "".join(f" {name}={value}" for name, value in arguments.items() if value is not None)

        def more(count: int) -> str:
            return f"{total - start - count} more: call {action or key}{given} start={start + count}"

        self.rest[key] = more
        return more(shown) if start + shown < total else None

    def reader(self, doing: str) -> Reader:
        from haltpoint.session.reading import Reader

        return Reader(self.session, self.session.readable(doing))

    def able(self, capability: str, lack: str) -> Debuggee:
        """The process in focus, if its adapter has the capability. `lack` completes "ADAPTER cannot …"."""
        doing = lack.partition(".")[0]
        debuggee = self.session.live(doing)
        if not debuggee.capabilities.get(capability):
            self.session.require_process(doing)
            if debuggee.capabilities.get("supportsHistory"):
                lack = f"{doing}: a recording only shows what happened. Launch without record."
        debuggee.require(capability, lack)
        return debuggee


@dataclass
class Action:
    name: str
    handler: Callable[..., Awaitable[Any]]
    example: Mapping[str, Any]
    wait_ms: int | None
    """The default of `timeout_ms`, if that is not the setting `step_timeout_ms`."""
    spellings: Mapping[str, str]
    """Other names that its parameters go by."""

    @property
    def help(self) -> str:
        return " ".join((self.handler.__doc__ or "").split())

    @cached_property
    def bundles(self) -> dict[str, type[Bundle]]:
        hints = get_type_hints(self.handler).items()
        return {name: kind for name, kind in hints if inspect.isclass(kind) and issubclass(kind, Bundle)}

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        found: dict[str, Parameter] = {}
        for name, parameter in list(Parameter.all_of(self.handler).items())[1:]:
            found |= Parameter.all_of(self.bundles[name]) if name in self.bundles else {name: parameter}
        return found

    async def run(self, call: Call, values: Mapping[str, Any]) -> Any:
        loose = dict(values)
        for name, bundle in self.bundles.items():
            loose[name] = bundle(
                **{key: loose.pop(key) for key in bundle.__dataclass_fields__ if key in loose}
            )
        return await self.handler(call, **loose)


@dataclass
class Tool:
    """Several actions chosen by `action`, or a single one."""

    name: str
    description: str
    glossary: Mapping[str, str] = field(default_factory=dict)
    """What the parameters mean, where their names do not say it all."""
    common: Mapping[str, Parameter] = field(default_factory=dict)
    """The parameters that every action takes."""
    read_only: bool = False
    has_snapshots: bool = True
    actions: dict[str, Action] = field(default_factory=dict)

    def action(
        self, name: str = "", /, wait_ms: int | None = None, spellings: Mapping[str, str] = {}, **example: Any
    ) -> Callable[[_Handler], _Handler]:
        """Adds the decorated function as an action. Further keywords are the arguments of its example."""

        def add(handler: _Handler) -> _Handler:
            key = name or handler.__name__
            self.actions[key] = Action(key, handler, example, wait_ms, spellings)
            return handler

        return add

    @property
    def only_action(self) -> Action | None:
        return next(iter(self.actions.values())) if len(self.actions) == 1 else None

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The parameters of all the actions together."""
        merged: dict[str, Parameter] = {}
        for action in self.actions.values():
            merged |= {name: each for name, each in action.parameters.items() if name not in merged}
        return merged | dict(self.common)

    def schema(self) -> Json:
        """The JSON schema. It is flat, with one type for each property: clients refuse anything richer."""
        properties = {name: each.schema(self.glossary.get(name)) for name, each in self.parameters.items()}
        if action := self.only_action:
            required = [name for name, each in action.parameters.items() if each.required]
        else:
            required = ["action"]
            properties = {"action": {"type": "string", "enum": list(self.actions)}, **properties}
        return {"type": "object", "properties": properties, **({"required": required} if required else {})}
