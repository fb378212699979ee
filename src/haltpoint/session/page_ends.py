"""The ways in which a page ends by itself. It has no exit code, and its debugger announces no crash."""

import contextlib
from collections.abc import Callable

from haltpoint.adapters.connection import Connection
from haltpoint.core.errors import HaltpointError
from haltpoint.dap.client import Disconnected

CLOSED = "the page was closed, or its browser has ended"
CRASHED = "the page crashed: its process in the browser died"
SILENT = (
    "The page gives no answer. It may have crashed, or be busy or showing a dialog. Reload it, then attach."
)


async def notice_end(connection: Connection, on_end: Callable[[str], None]) -> None:
    """While a debugger joins a page it reports neither, and waits for answers that never come."""
    with contextlib.suppress(Disconnected):
        if not (tools := await connection.open_tab()):
            return
        tools.on_event = lambda event, body: on_end(CRASHED) if event == "Inspector.targetCrashed" else None
        tools.send("Inspector.enable")
        await tools.read()
    on_end(CLOSED)


async def notice_crash(connection: Connection, on_crash: Callable[[], None]) -> None:
    with contextlib.suppress(HaltpointError):
        if tools := await connection.open_devtools(["Inspector.targetCrashed"]):
            tools.on_event = lambda event, body: on_crash()
            await tools.send("Inspector.enable")  # It also announces a crash that came before.
