"""The ways in which a page ends by itself. It has no exit code, and its debugger announces no crash."""

import contextlib
from collections.abc import Callable

from haltpoint.adapters.connection import Connection
from haltpoint.core.errors import HaltpointError

CLOSED = "the page was closed, or its browser has ended"
CRASHED = "the page crashed: its process in the browser died"
SILENT = (
    "The page gives no answer. It may have crashed, or be busy or showing a dialog. Reload it, then attach."
)


async def notice_crash(connection: Connection, on_crash: Callable[[], None]) -> None:
    with contextlib.suppress(HaltpointError):
        if tools := await connection.open_devtools(["Inspector.targetCrashed"]):
            tools.on_event = lambda event, body: on_crash()
            await tools.send("Inspector.enable")  # It also announces a crash that came before.
