"""A connection to js-debug about a page, or one of its workers."""

import asyncio
from collections.abc import Sequence

from haltpoint.adapters import page_load
from haltpoint.adapters.page_code import MappedConnection
from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Launch
from haltpoint.dap.client import Disconnected, Refused
from haltpoint.dap.devtools import DevTools
from haltpoint.dap.types import Body


class PageConnection(MappedConnection):
    opens: tuple[Launch, asyncio.Event] | None = None
    """For the page that we open: its target, and what to set once it has loaded."""
    _is_driven = False

    async def begin(self) -> Body:
        try:
            return await super().begin()
        except (Refused, Disconnected):  # js-debug has no more to say than that it failed, and may die of it.
            if not (self.only_launches and self.kind == "launch"):
                raise
            raise BadRequest(
                f"The browser {self.arguments.get('runtimeExecutable')} did not start. "
                "Run it by hand with the same args to see why, or pass another as runtime."
            ) from None

    async def open_devtools(self, events: Sequence[str]) -> DevTools | None:
        """Whoever listens from before the page loads also runs the script."""
        self._is_driven = True
        return await super().open_devtools(events)

    async def do_configurationDone(self, arguments: Body) -> Body:
        if self.opens and (tools := await super().open_devtools(page_load.EVENTS)):
            target, loaded = self.opens
            load = page_load.PageLoad(target, self.host, tools, self._is_driven)
            # The navigation is held until we are done, and so is whatever the page itself would answer.
            await tools.send("JsDebug.subscribe", events=[])

            async def follow() -> None:
                await load.follow()
                loaded.set()

            self.host.background(follow())
        return await super().do_configurationDone(arguments)
