"""A connection to js-debug about a page, or one of its workers."""

import asyncio
import contextlib

from haltpoint.adapters import page_load, tabs
from haltpoint.adapters.page_code import MappedConnection
from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Launch
from haltpoint.dap.client import Disconnected, Refused
from haltpoint.dap.devtools import DevTools
from haltpoint.dap.types import Body


class PageConnection(MappedConnection):
    opens: tuple[Launch, asyncio.Event] | None = None
    """For the page that we open: its target, and what to set once it has loaded."""

    async def begin(self) -> Body:
        try:
            answer = await super().begin()
        except (Refused, Disconnected):  # js-debug has no more to say than that it failed, and may die of it.
            if not (self.only_launches and self.kind == "launch"):
                raise
            raise BadRequest(
                f"The browser {self.arguments.get('runtimeExecutable')} did not start. "
                "Run it by hand with the same args to see why, or pass another as runtime."
            ) from None
        if self.opens:
            self.host.background(self._load(*self.opens))
        return answer

    async def open_tab(self) -> DevTools | None:
        address = str(self.arguments.get("address")), int(self.arguments["port"])
        return await tabs.connect(address, str(self.arguments.get("url")))

    async def _load(self, target: Launch, loaded: asyncio.Event) -> None:
        with contextlib.suppress(Disconnected):  # The session says how the browser went away.
            if tools := await self.open_devtools(page_load.EVENTS):
                await page_load.PageLoad(target, self.host, tools).follow()
                loaded.set()
