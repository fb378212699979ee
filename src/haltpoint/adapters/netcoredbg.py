""".NET, through netcoredbg 3.1."""

import os
import platform
import re
import shlex
from pathlib import Path
from typing import ClassVar

from haltpoint.adapters import finding
from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.netcoredbg_connection import UNHANDLED, NetcoredbgConnection
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.target import Attach, Launch
from haltpoint.dap.types import Body
from haltpoint.process.system import MACOS


class Netcoredbg(Adapter):
    name = "netcoredbg"
    how_to_get = (
        "It has no release for Apple silicon. Build it from https://github.com/Samsung/netcoredbg, "
        "and put it on PATH or in adapters.netcoredbg.command."
        if MACOS and platform.machine() == "arm64"
        else "Call install_adapter with adapter=netcoredbg, or run `haltpoint install netcoredbg`."
    )
    command_pattern = r"\bnetcoredbg\b"
    exception_filters: ClassVar = {"all": ["all"], "uncaught": [UNHANDLED]}
    connection_type = NetcoredbgConnection

    @classmethod
    def find(cls) -> list[str] | None:
        places = (
            finding.installed("netcoredbg", "netcoredbg/netcoredbg"),
            finding.installed("netcoredbg", "libexec/netcoredbg/netcoredbg"),
            finding.on_path("netcoredbg", also=["/usr/local/netcoredbg", "/opt/netcoredbg"]),
        )
        return next(([str(path)] for place in places for path in place), None)

    async def command(self) -> list[str]:
        words = await super().command()
        is_complete = not words or any("--interpreter" in word for word in words)
        return words if is_complete else [*words, "--interpreter=vscode"]

    def port_arguments(self, port: int) -> list[str]:
        raise BadRequest(
            f"netcoredbg's --server listens on every interface. Leave out adapters.{self.name}.transport."
        )

    async def attach_arguments(self, target: Attach) -> Body:
        if target.address:
            raise NotSupported("netcoredbg attaches to a process, not to host:port. Pass process_id.")
        return {"type": "coreclr", "stopAtEntry": target.stop_on_entry, "processId": target.process_id}

    async def launch_arguments(self, target: Launch) -> Body:
        return {
            "type": "coreclr",
            "stopAtEntry": target.stop_on_entry,
            "program": self.there(target.program),
            "args": list(target.args),
            "cwd": self.there(target.cwd),
            "env": {name: value for name, value in target.env.items() if value is not None},
        }

    async def connect(self) -> Connection:
        target, arguments = self.target, self.with_overrides(await self.arguments())
        command = await self.command()
        if isinstance(target, Launch) and command and not self.is_remote and "--" not in command:
            # By itself it runs `dotnet PROGRAM` from PATH. A command after `--` takes the place of that.
            argv = [*filter(None, [target.runtime]), str(target.program), *target.args]
            command += ["--", *await self._with_input(argv)]
        elif isinstance(target, Launch) and not str(target.program).lower().endswith(".dll"):
            raise BadRequest(f"{self.name} runs elsewhere, so it needs a built .dll as program.")
        return self.connection(*await self.start(command), self.request, arguments)

    async def _with_input(self, argv: list[str]) -> list[str]:
        """A command that becomes `argv`, reading the session's input: netcoredbg's DAP gives it none.

        The words are in a script because netcoredbg joins a command's words and splits them again, badly.
        """
        console = await self.open_console()
        if console is None:
            return argv
        removed = [
            n for n, value in self.target.env.items() if value is None and re.fullmatch(r"[A-Za-z_]\w*", n)
        ]
        lines = [
            *(f"unset {name}" for name in removed),
            f"exec {shlex.join(argv)} <{shlex.quote(console.input_path)}",
        ]
        script = self.host.scratch() / "run.sh"
        script.write_bytes(os.fsencode("\n".join(lines) + "\n"))
        return ["/bin/sh", str(script)]

    def adapter_environment(self) -> dict[str, str]:
        """An app host finds a runtime outside the usual places only through DOTNET_ROOT."""
        found = None if "DOTNET_ROOT" in os.environ else next(finding.on_path("dotnet"), None)
        root = found and Path(os.path.realpath(found)).parent
        return {"DOTNET_ROOT": str(root)} if root and os.path.isdir(root / "shared") else {}
