"""A conversation about a dump, which has one stop and never moves."""

import asyncio
import contextlib
import functools
import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Self

from haltpoint.adapters.native import Native, NativeConnection
from haltpoint.core.errors import WrongState
from haltpoint.core.postmortem import Postmortem
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body

_TRIED_FRAMES = 40
_NO_NAME = re.compile(r"\?+|(0x)?[0-9a-fA-F]{8,}|<unknown>")
_NEED_A_PROCESS = (
    "supportsConditionalBreakpoints",
    "supportsFunctionBreakpoints",
    "supportsDataBreakpoints",
    "supportsSteppingGranularity",
    "supportsSingleThreadExecutionRequests",
    "supportsGotoTargetsRequest",
    "supportsTerminateRequest",
    "supportsSetVariable",
    "supportsSetExpression",
    "supportsWriteMemoryRequest",
)


class OnDump(NativeConnection):
    """Goes before a debugger's own connection among the bases of a class."""

    postmortem: Postmortem

    @classmethod
    async def open(cls, adapter: Native, dump: Postmortem, argv: Sequence[str], arguments: Body) -> Self:
        """Starts the debugger, and gives the conversation with it."""
        client, process = await adapter.start(argv)
        connection = cls(adapter.host, client, "attach", adapter.with_overrides(arguments), process)
        connection.postmortem, connection.is_rust = dump, adapter.is_rust
        return connection

    @functools.cached_property
    def _configured(self) -> asyncio.Event:
        return asyncio.Event()

    @abstractmethod
    async def load(self) -> int:
        """Opens the dump. The result is the id of the thread to show."""

    async def begin(self) -> Body:
        """Debuggers call a dump's stop an entry, or report one for each thread, so ours replaces theirs."""
        thread = await self.load()
        await self._configured.wait()
        # Symbols are read when first needed, and if they crash the debugger, it had better be now.
        with contextlib.suppress(Refused):
            stack = await self.request("stackTrace", {"threadId": thread, "levels": _TRIED_FRAMES})
            frames = stack.get("stackFrames") or ()
            addresses = [int(each.get("instructionPointerReference") or "0", 16) for each in frames]
            if doubt := self.postmortem.doubt(addresses):
                self.emit("output", {"category": "important", "output": doubt})
            for frame in [each for each in frames if "source" in each][:3]:
                await self.request("scopes", {"frameId": frame["id"]})
        name, words = self.postmortem.exception or (None, None)
        reason = "exception" if name else "pause"
        self.emit("stopped", {"reason": reason, "threadId": thread, "text": name, "description": words})
        if not name:
            self.emit("output", {"category": "important", "output": "The dump records no exception."})
        return {}

    async def request(self, command: str, arguments: Body | None = None) -> Body:
        if command.endswith("Breakpoints"):
            if (arguments or {}).get("breakpoints"):
                raise WrongState("A dump cannot run, so it takes no breakpoints.")
            return {"breakpoints": []}
        body = await super().request(command, arguments)
        if command == "configurationDone":
            self._configured.set()
        return body

    async def do_exceptionInfo(self, arguments: Body) -> Body:
        if self.postmortem.exception is None:
            raise WrongState("The dump records no exception. Call threads.")
        return dict(zip(("exceptionId", "description"), self.postmortem.exception, strict=True))

    async def do_stackTrace(self, arguments: Body) -> Body:
        """A frame without a symbol is named by its module and offset, which outlast the process."""
        body = await super().do_stackTrace(arguments)
        for frame in body.get("stackFrames") or ():
            address = int(frame.get("instructionPointerReference") or "0", 16)
            module = self.postmortem.module_at(address)
            if module and (frame["name"] == module.name or _NO_NAME.fullmatch(frame["name"])):
                frame["name"] = f"{module.name}+{address - module.base:#x}"
        return body

    def on_event(self, event: str, body: Body) -> None:
        if event not in ("stopped", "continued", "output"):
            super().on_event(event, body)

    def add_capabilities(self, capabilities: Body) -> None:
        super().add_capabilities(capabilities)
        self.capabilities.update(dict.fromkeys(_NEED_A_PROCESS, False))

    def detach_requests(self) -> list[tuple[str, Body]]:
        return []
