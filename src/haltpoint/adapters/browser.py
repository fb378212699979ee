"""A page in Chrome, Chromium or Edge, through js-debug."""

import functools
import shutil
import tempfile

from haltpoint.adapters import browsers, page_code, tabs
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.js_debug import JsDebug
from haltpoint.adapters.page_connection import PageConnection
from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Attach, Launch
from haltpoint.dap.client import Client
from haltpoint.dap.types import Body
from haltpoint.process.spawn import Process
from haltpoint.process.system import WINDOWS

_LONGEST_TEMPORARY_FOLDER = 55  # The browser makes a socket below it, and dies if that path is too long.


class Browser(JsDebug):
    name = "browser"
    stands_in_for = "js-debug"
    command_pattern = ""
    helper_script = ""
    breaks_on_source_of_functions = True

    async def command(self) -> list[str]:
        """js-debug's, however that is declared or installed."""
        return await JsDebug(JsDebug.name, self.target, self.language, self.host).command()

    def adapter_environment(self) -> dict[str, str]:
        return super().adapter_environment() | {page_code.ROOT_VARIABLE: str(self.target.cwd)}

    def with_overrides(self, arguments: Body) -> Body:
        return super().with_overrides(page_code.OPTIONS | arguments)

    def connection(
        self, client: Client, process: Process | None, request: str, arguments: Body
    ) -> Connection:
        connection = PageConnection(self.host, client, request, arguments, process)
        connection.only_launches = "__pendingTargetId" not in arguments
        connection.replaces_parent = not connection.only_launches and not self._has_program
        self._has_program |= connection.replaces_parent
        if connection.replaces_parent and isinstance(self.target, Launch) and not self.target.starts_blank:
            connection.opens = self.target, self.loaded
        if process and isinstance(self.target, Launch):
            for folder in {str(self.host.scratch()), self._temporary_folder}:
                process.remove_if_orphaned(folder)
        return connection

    @functools.cached_property
    def _temporary_folder(self) -> str:
        """One of its own, since a killed browser leaves its socket there."""
        folder = str(self.host.scratch())
        if len(folder) > _LONGEST_TEMPORARY_FOLDER and not WINDOWS:
            folder = tempfile.mkdtemp(prefix="haltpoint-", dir="/tmp")
            self.host.defer(lambda: shutil.rmtree(folder, ignore_errors=True))
        return folder

    async def launch_arguments(self, target: Launch) -> Body:
        return {
            "type": "pwa-chrome",
            "url": target.url,
            "skipNavigateForTest": True,  # We navigate, once we can hear how it goes.
            "webRoot": str(target.cwd),
            "cwd": str(target.cwd),
            "env": {"TMPDIR": self._temporary_folder, **target.env},
            "runtimeExecutable": str(browsers.executable(target)),
            "runtimeArgs": browsers.flags(target),
            "userDataDir": str(self.host.scratch() / "profile"),
        }

    async def attach_arguments(self, target: Attach) -> Body:
        if target.address is None:
            raise BadRequest(
                "A browser is joined through its debugging port. Pass connect, as 127.0.0.1:9222."
            )
        return {
            "type": "pwa-chrome",
            "address": target.address[0],
            "port": target.address[1],
            "url": await tabs.choose(target.address, target.url or ""),
            "webRoot": str(target.cwd),
        }
