"""One DAP conversation with a debugger, seen through the amendments that it needs."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar

from haltpoint.dap.client import Client
from haltpoint.dap.types import Body
from haltpoint.process.spawn import Process


class Connection:
    """One DAP conversation, and how to begin it.

    A subclass amends a request by defining `do_COMMAND`, and the events by overriding `hear`.
    """

    in_program = False
    """The debugger lives in the program, so the conversation's end is no failure of the adapter."""
    stands_in = False
    """This child session is the program itself, and its parent only a launcher."""
    only_launches = False
    """The program will appear as a child session."""
    stops_on_attach = True
    """The adapter honours `stopOnEntry` when it attaches."""
    stops_on_caught = False
    """Exceptions stop even inside the runtime, where `Adapter.is_noise` must sort them."""
    pipelines = False
    """Requests sent together are answered sooner than in turn."""
    amended: ClassVar[Body] = {}
    """Corrections to the capabilities that the adapter advertises."""

    def __init__(self, client: Client, kind: str, arguments: Body, process: Process | None = None) -> None:
        self.client = client
        self.kind = kind  # launch or attach
        self.arguments = arguments
        self.process = process
        self.emit: Callable[[str, Body], None] = lambda event, body: None
        self.capabilities: Body = {}

    async def request(self, command: str, arguments: Body | None = None) -> Body:
        amend: Callable[[Body], Awaitable[Body]] | None = getattr(self, f"do_{command}", None)
        return await (amend(arguments or {}) if amend else self.client.request(command, arguments))

    def begin(self) -> Awaitable[Body]:
        """The answer to launch or attach, which a build may hold up for any length of time."""
        return self.client.send(self.kind, self.arguments)

    async def step(self, command: str, arguments: Body, into_libraries: bool) -> None:
        await self.request(command, arguments)

    async def variables_of(self, scopes: Sequence[Body], value_format: Body | None) -> list[list[Body]]:
        """The variables of each scope."""
        asked = [
            {"variablesReference": scope["variablesReference"], "format": value_format} for scope in scopes
        ]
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

    def is_bound(self, breakpoint: Body) -> bool:
        return bool(breakpoint.get("verified"))

    def hear(self, event: str, body: Body) -> None:
        self.emit(event, body)

    def detach_requests(self) -> list[tuple[str, Body]]:
        """The requests that leave an attached program running, with nothing of ours in it."""
        leave: list[tuple[str, Body]] = [("disconnect", {"terminateDebuggee": False})]
        if self.capabilities.get("supportsDataBreakpoints"):
            leave.insert(
                0, ("setDataBreakpoints", {"breakpoints": []})
            )  # or the program dies of the next trap
        return leave

    def offers(self, capability: str) -> bool:
        """Whether the caller is told of it."""
        return bool(self.capabilities.get(capability))

    def learn(self, capabilities: Body) -> None:
        self.capabilities.update({**capabilities, **self.amended})
