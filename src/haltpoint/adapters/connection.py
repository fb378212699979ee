"""One DAP conversation with a debugger, with the corrections that this debugger needs."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from haltpoint.adapters.host import Host
from haltpoint.core.errors import NotSupported
from haltpoint.core.frames import Scope
from haltpoint.dap.client import Client
from haltpoint.dap.devtools import DevTools
from haltpoint.dap.types import Body
from haltpoint.process.spawn import Process


class Connection:
    """One DAP conversation, and how to begin it.

    A subclass amends a request by defining `do_COMMAND`, and the events by overriding `on_event`.
    """

    in_program = False
    """The debugger lives in the program, so the conversation's end is no failure of the adapter."""
    replaces_parent = False
    """This child session is the program itself, and its parent only a launcher."""
    only_launches = False
    """The program will appear as a child session."""
    stops_on_attach = True
    """The adapter honours `stopOnEntry` when it attaches."""
    inspects_running = False
    """Stacks and values can be read while a pause has yet to land."""
    counts_hits = True
    """Its hit conditions mean what ours do. Otherwise the session counts for it."""
    records_passes = False
    """It has `record_passes`."""
    pipelines = False
    """Requests sent together are answered sooner than in turn."""
    lists_locals_with_scopes = False
    """Given a page as `locals`, `scopes` adds the `variables` of its first scope, the only local one."""
    capability_overrides: ClassVar[Body] = {}
    """Corrections to the capabilities that the adapter advertises."""

    def __init__(
        self, host: Host, client: Client, kind: str, arguments: Body, process: Process | None = None
    ) -> None:
        self.host = host
        self.client = client
        self.kind = kind  # launch or attach
        self.arguments = arguments
        self.process = process
        self.emit: Callable[[str, Body], None] = lambda event, body: None
        self.capabilities: Body = {}
        self.stack_warning: str | None = None
        """Set once the debugger has given a stack that it doubts."""

    async def request(self, command: str, arguments: Body | None = None) -> Body:
        amend: Callable[[Body], Awaitable[Body]] | None = getattr(self, f"do_{command}", None)
        return await (amend(arguments or {}) if amend else self.client.request(command, arguments))

    def begin(self) -> Awaitable[Body]:
        """The answer to launch or attach, which a build may hold up for any length of time."""
        return self.client.send(self.kind, self.arguments)

    async def step(self, command: str, arguments: Body, into_libraries: bool) -> None:
        await self.request(command, arguments)

    async def variables_of(self, scopes: Sequence[Scope], value_format: Body | None) -> list[list[Body]]:
        """The variables of each scope."""
        asked = [{"variablesReference": scope.reference, "format": value_format} for scope in scopes]
        if self.pipelines:
            bodies = await asyncio.gather(*(self.request("variables", each) for each in asked))
        else:
            bodies = [await self.request("variables", each) for each in asked]
        return [body.get("variables") or [] for body in bodies]

    async def set_by_either_name(self, arguments: Body) -> Body:
        """`setBreakpoints`, for a debugger that compares paths as text and so misses a symbolic link."""
        body = await self.client.request("setBreakpoints", arguments)
        path = arguments["source"]["path"]
        real = os.path.realpath(path) if os.path.isabs(path) and os.path.exists(path) else path
        if real == path or any(map(self.is_bound, body.get("breakpoints") or ())):
            return body
        await self.client.request("setBreakpoints", {**arguments, "breakpoints": []})
        return await self.client.request("setBreakpoints", {**arguments, "source": {"path": real}})

    async def ask_process_id(self) -> int | None:
        """For a debugger that sends no `process` event."""
        return None

    async def system_ids(self, thread_ids: Sequence[int]) -> dict[int, int]:
        """The system's id of each thread, which is what a mutex records."""
        return {each: each for each in thread_ids}

    async def record_passes(self, frame_id: int, **site: object) -> None:
        """Has the debugger itself write the passes of the breakpoint at a frame to a file."""
        raise NotSupported("This debugger cannot record a breakpoint's passes.")

    async def describe_tasks(self) -> list[str]:
        """A line for each pending or dead task that no thread's stack shows."""
        return []

    async def read_awaits(self, has_ended: bool) -> Body | None:
        """The awaits that are pending in an idle event loop, or were when it emptied."""
        return None

    async def open_devtools(self, events: Sequence[str]) -> DevTools | None:
        """The browser's own protocol for this page or worker, on which those events will arrive."""
        return None

    async def open_tab(self) -> DevTools | None:
        """The same, past the debugger, for a tab being joined. Raises Disconnected if it has gone."""
        return None

    async def original_place(self, url: str, line: int, column: int) -> tuple[str, int] | None:
        """The file and line behind a place in a page's script, whose line and column count from 0."""
        return None

    def is_bound(self, breakpoint: Body) -> bool:
        return bool(breakpoint.get("verified"))

    def is_local_scope(self, scope: Scope) -> bool:
        """Whether a scope holds a frame's arguments or locals."""
        return scope.hint in ("arguments", "locals") or scope.name.lower().startswith(("local", "argument"))

    def is_opaque(self, value: str) -> bool:
        """Whether the text of a value with members leaves some of them out."""
        return "…" in value or "..." in value or not re.search(r"[{\[(].*[}\])]|^['\"]", value, re.DOTALL)

    def on_event(self, event: str, body: Body) -> None:
        self.emit(event, body)

    def detach_requests(self) -> list[tuple[str, Body]]:
        """The requests that leave an attached program running, with nothing of ours in it."""
        leave: list[tuple[str, Body]] = [("disconnect", {"terminateDebuggee": False})]
        if self.capabilities.get("supportsDataBreakpoints"):  # One that is left would kill the program.
            return [("setDataBreakpoints", {"breakpoints": []}), *leave]
        return leave

    def offers(self, capability: str) -> bool:
        """Whether replies list the capability."""
        return bool(self.capabilities.get(capability))

    def add_capabilities(self, capabilities: Body) -> None:
        self.capabilities.update({**capabilities, **self.capability_overrides})
