""".NET, through netcoredbg 3.1. Written from its source; not yet run against it."""

import os
import re
import shlex
from pathlib import Path
from typing import ClassVar

from haltpoint.adapters import dotnet, finding
from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.dap.client import Client, Refused
from haltpoint.dap.types import Body
from haltpoint.process.spawn import Process

_UNHANDLED = "unhandled"
"""Our name for the stop that netcoredbg always makes, and has no filter for."""


class _Connection(Connection):
    amended: ClassVar[Body] = {
        "exceptionBreakpointFilters": [{"filter": name} for name in ("all", "user-unhandled", _UNHANDLED)]
    }
    _wants_exceptions = True

    def learn(self, capabilities: Body) -> None:
        # It refuses to detach from a program that it has launched.
        super().learn({**capabilities, "supportTerminateDebuggee": self.kind == "attach"})

    async def do_setExceptionBreakpoints(self, arguments: Body) -> Body:
        options = arguments.get("filterOptions") or []
        if any(each["filterId"] == _UNHANDLED for each in options):
            raise NotSupported("netcoredbg stops on every uncaught exception. Put the condition on `all`.")
        self._wants_exceptions = bool(arguments["filters"] or options)
        filters = [name for name in arguments["filters"] if name != _UNHANDLED]
        return await self.client.request("setExceptionBreakpoints", {**arguments, "filters": filters})

    async def do_configurationDone(self, arguments: Body) -> Body:
        try:
            await self.client.request("configurationDone")  # Only now does it launch or attach.
        except Refused as refusal:
            step = (
                "Check that it is a .NET process of yours, with no other debugger and the same TMPDIR."
                if self.kind == "attach"
                else "Check that the program runs by itself, and is built for netcoredbg's architecture."
            )
            raise Refused(refusal.command, f"netcoredbg cannot {self.kind}: {refusal}. {step}") from None
        if self.kind == "attach" and self.arguments.get("stopAtEntry"):
            threads = (await self.client.request("threads")).get("threads") or [{"id": 0}]
            await self.client.request("pause", {"threadId": threads[0]["id"]})
        return {}

    async def do_exceptionInfo(self, arguments: Body) -> Body:
        """Its id is `CLR/TYPE`, and its description a sentence around the type and the message."""
        body = await self.client.request("exceptionInfo", arguments)
        details, causes = body.get("details") or {}, []
        cause = details
        while cause := next(iter(cause.get("innerException") or ()), None):
            causes.append({"typeName": cause.get("fullTypeName"), "message": cause.get("message")})
        return {
            "exceptionId": details.get("fullTypeName") or str(body.get("exceptionId")).removeprefix("CLR/"),
            "description": details.get("message") or body.get("description"),
            "details": {"innerException": causes},
        }

    def hear(self, event: str, body: Body) -> None:
        if event == "stopped" and body.get("reason") == "exception" and not self._wants_exceptions:
            self.client.send("continue", {"threadId": body.get("threadId")})
        else:
            self.emit(event, body)


class Netcoredbg(Adapter):
    name = "netcoredbg"
    languages = ".NET"
    how_to_get = "Call install_adapter with adapter=netcoredbg, or run `haltpoint install netcoredbg`."
    command_pattern = r"\bnetcoredbg\b"
    exception_filters: ClassVar = {"all": ["all"], "uncaught": [_UNHANDLED]}
    reads_input_anywhere = True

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

    def conversation(self, client: Client, kind: str, arguments: Body, process: Process | None) -> Connection:
        return _Connection(client, kind, arguments, process)

    async def connect(self) -> Connection:
        target = self.target
        if target.connect:
            raise NotSupported("netcoredbg attaches to a process, not to host:port. Pass process_id.")
        if target.test:
            raise NotSupported("netcoredbg cannot run a test id. Attach to the test host by process_id.")
        command = await self.command()
        arguments: Body = {"type": "coreclr", "stopAtEntry": target.stop_on_entry}
        if target.attaching:
            arguments["processId"] = target.process_id
        elif target.program is None:
            raise BadRequest("Pass program: a .NET project, its folder, a .dll or an app host.")
        else:
            env = {name: value for name, value in target.env.items() if value is not None}
            arguments |= {"args": list(target.args), "cwd": self.there(target.cwd), "env": env}
            if command and not self.is_remote and "--" not in command:
                runner = await dotnet.command_for(self.host, target, target.program)
                arguments["program"] = runner[-1]
                # By itself it runs `dotnet PROGRAM` from PATH. A command after `--` takes the place of that.
                command += ["--", *await self._with_input([*runner, *target.args])]
            elif target.program.suffix.lower() == ".dll":
                arguments["program"] = self.there(target.program)
            else:
                raise BadRequest(f"{self.name} runs elsewhere, so it needs a built .dll as program.")
        client, process = await self.start(command)
        return self.conversation(
            client, "attach" if target.attaching else "launch", self.finish(arguments), process
        )

    async def _with_input(self, argv: list[str]) -> list[str]:
        """A command that becomes `argv`, reading the session's input: netcoredbg's DAP gives it none.

        The words are in a script because netcoredbg joins a command's words and splits them again, badly.
        """
        console = await self.host.open_console()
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

    def is_machinery(self, frame: Body) -> bool:
        return not frame.get("source")

    def is_opaque(self, value: str) -> bool:
        return value.startswith("{")  # It shows an object as its type in braces.
