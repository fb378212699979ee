"""JavaScript and TypeScript on Node, through js-debug."""

import asyncio
import dataclasses
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from haltpoint.adapters import finding
from haltpoint.adapters.base import Adapter
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.js_connection import JsConnection
from haltpoint.adapters.js_expressions import ONLY_NODE
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Attach, Launch
from haltpoint.dap.client import Client
from haltpoint.dap.types import Body
from haltpoint.inside.boot import FOLDER as INSIDE
from haltpoint.process.hooks import Hook, with_hooks
from haltpoint.process.spawn import Process
from haltpoint.process.system import find_program, program_name

_NODE_SAYS = re.compile(
    r"(?:Debugger attached\.|Waiting for the debugger to disconnect\.\.\.|Debugger (?:listening|ending) on ws://\S+"
    r"|For help, see: https://nodejs\.org/\S+)\r?\n"
)
_LONGEST_SOCKET_FOLDER = 71  # With the socket's name, its path may have 104 bytes.
_SETTINGS = "VSCODE_INSPECTOR_OPTIONS"
_AWAITS = "_HALTPOINT_AWAITS"
_OPTIONS = {
    "type": "pwa-node",
    "name": "haltpoint",
    "skipFiles": [],  # js-debug would step through them line by line, and lose its way
    "resolveSourceMapLocations": ["**", "!**/node_modules/**"],
    "showAsyncStacks": True,
    "sourceMaps": True,
    "smartStep": False,
    "experimentalNetworking": "off",  # It would add a flag to `process.execArgv`.
    # Its own descriptions call `toString`. This also holds where `in_js_debug.cjs` cannot be loaded.
    "customDescriptionGenerator": "function () { return ''; }",
    "enableContentValidation": False,  # Where its hashing fails, no breakpoint of an attached program binds.
}


class JsDebug(Adapter):
    name = "js-debug"
    how_to_get = "Call install_adapter with adapter=js-debug. It needs Node."
    command_pattern = r"(dap|vs)DebugServer|js-debug"
    version_flag = ""
    transport = "tcp"
    helper_script = "watchdog.js"
    program_output = "merged"  # On a terminal, Node would add colours and wrap lines.
    exception_filters: ClassVar = {"all": ["all", "uncaught"], "uncaught": ["uncaught"]}

    _has_program = False
    _hooks: "asyncio.Future[list[Hook]] | None" = None
    _server_id = 0
    _awaits_file: Path | None = None

    @classmethod
    def find(cls) -> list[str] | None:
        script, runtime = (
            next(finding.installed("js-debug", "js-debug/src/dapDebugServer.js"), None),
            find_program("node"),
        )
        if script and runtime:
            return [str(runtime), str(script)]
        return next(
            ([str(path)] for path in finding.on_path("js-debug-adapter", "js-debug-dap", "js-debug")), None
        )

    def connection(
        self, client: Client, process: Process | None, request: str, arguments: Body
    ) -> Connection:
        connection = JsConnection(self.host, client, request, arguments, process)
        connection.only_launches = "__pendingTargetId" not in arguments
        connection.replaces_parent = not connection.only_launches and not self._has_program
        connection.is_local = isinstance(self.target, Launch) and not self.is_remote
        self._has_program |= connection.replaces_parent
        if connection.replaces_parent:
            connection.awaits_file = self._awaits_file
            self.host.defer(connection.load_awaits)  # The file goes with the run.
        return connection

    async def follow(self) -> list[Hook]:
        """Begins a launch, and takes the variables that js-debug asks to have the program started with."""
        self._hooks = asyncio.get_running_loop().create_future()
        target = dataclasses.replace(self.target, runtime=str(find_program("node") or "node"))
        assert isinstance(target, Launch)
        client, server = await self.start(await self.command())
        self._server_id = server.pid if server else 0
        offers = {"supportsRunInTerminalRequest": True, "supportsStartDebuggingRequest": True}
        await client.request("initialize", {"adapterID": self.name, "pathFormat": "path", **offers})
        await client.request("configurationDone")
        await client.request(
            "launch", self.with_overrides({**await self.launch_arguments(target), "env": {}})
        )
        return await self._hooks

    async def start_program(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> int:
        loader = re.search(
            r'--require ("[^"]*"|\S*)(?<=bootloader\.js|ootloader\.js")', env.get("NODE_OPTIONS", "")
        )
        own = f"{loader[0]} --inspect-publish-uid=http" if loader else ""
        hooks = [Hook("node", "NODE_OPTIONS", " ", f"{own} {_requiring('debugged.cjs')}")] if own else []
        if self._hooks and self._server_id:
            self._hooks.set_result([*hooks, Hook("node", _SETTINGS, ":::", env[_SETTINGS])])
            return self._server_id  # It waits for this process to end, and ends it with the session.
        if loader:
            rest = env["NODE_OPTIONS"].replace(loader[0], "").replace("--inspect-publish-uid=http", "")
            env = {**env, "NODE_OPTIONS": rest.strip()}
        if not program_name(argv[0]).startswith("node"):  # A script of npm's may replace the variable.
            env = await self.host.hooked(env, hooks)
        elif hooks:
            is_test = isinstance(self.target, Launch) and self.target.test
            self._awaits_file = None if is_test else self.host.scratch() / "awaits.json"
            for_program = {ONLY_NODE: "1", _AWAITS: str(self._awaits_file)}
            env = with_hooks(env if is_test else {**env, **for_program}, hooks)
        return await super().start_program(argv, cwd, env)

    def adapter_environment(self) -> dict[str, str]:
        if self.is_remote:
            return {}
        options = f"{_requiring('in_js_debug.cjs')} {os.environ.get('NODE_OPTIONS', '')}".strip()
        folder = str(self.host.scratch())  # js-debug leaves its socket behind in the temporary folder.
        return {"NODE_OPTIONS": options} | (
            {} if len(folder) > _LONGEST_SOCKET_FOLDER else {"TMPDIR": folder}
        )

    def with_overrides(self, arguments: Body) -> Body:
        # js-debug goes by `request`, not by the command.
        merged = super().with_overrides({**_OPTIONS, "__workspaceFolder": str(self.target.cwd), **arguments})
        return {**merged, "request": self.request}

    async def launch_arguments(self, target: Launch) -> Body:
        compiled = _compiled_files(target.program) if target.program else []
        return {
            "program": self.there(target.program),
            "args": list(target.args),
            "cwd": self.there(target.cwd),
            "env": dict(target.env),
            "runtimeExecutable": target.runtime,
            "runtimeArgs": list(target.runtime_args),
            "console": "internalConsole" if self.is_remote else "integratedTerminal",
            # By default only `console` calls are captured, and not what is written to `process.stdout`.
            "outputCapture": "std" if self.is_remote else "console",
            "stopOnEntry": target.stop_on_entry and not target.entry,
            "outFiles": compiled,
            # The pause works for ES modules only, and turns off the search of `outFiles`.
            "pauseForSourceMap": not compiled,
        }

    async def attach_arguments(self, target: Attach) -> Body:
        host, port = target.address or (None, None)
        return {
            "address": host,
            "port": port,
            "cwd": str(target.cwd),
            "continueOnAttach": True,
            "timeout": 3000,
            "autoAttachChildProcesses": False,
        }

    def clean_output(self, text: str) -> str:
        return _NODE_SAYS.sub("", text)


def _requiring(name: str) -> str:
    return f"--require {json.dumps(os.path.join(INSIDE, 'node', name), ensure_ascii=False)}"


def _compiled_files(program: Path) -> list[str]:
    """Patterns for the compiled files of a project, if the program is one; searching for them takes time."""
    if not any("sourceMappingURL=" in line for line in source_lines(program)[-5:]):
        return []
    marks = ("tsconfig.json", "package.json")
    roots = (each for each in program.parents if any(os.path.isfile(each / name) for name in marks))
    return [f"{next(roots, program.parent).as_posix()}/**/*.(m|c|)js", "!**/node_modules/**"]
