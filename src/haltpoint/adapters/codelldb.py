"""Rust, C and C++, through CodeLLDB 1.11."""

import re
from typing import ClassVar

from haltpoint.adapters import finding
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.lldb_dap import LldbConnection, quoted, redirections
from haltpoint.adapters.native import Native, assignment, loader
from haltpoint.dap.client import Client, Refused
from haltpoint.dap.types import Body
from haltpoint.process.spawn import Process


class _Connection(LldbConnection):
    amended: ClassVar[Body] = {
        "supportsRestartRequest": False,  # It would not build again.
        "supportsLogPoints": False,  # Their output cannot be told from lldb's own.
        "supportsSetExpression": True,
    }

    async def run_command(self, text: str, frame_id: int | None = None) -> str:
        asked = {"expression": text, "context": "_command", "frameId": frame_id}
        return str((await self.client.request("evaluate", asked)).get("result", ""))

    async def do_evaluate(self, arguments: Body) -> Body:
        asked = {**arguments, "context": "watch"}
        try:
            return _plain(await self.client.request("evaluate", asked))
        except Refused as refusal:
            if asked["expression"].startswith("/") or "Syntax error" not in str(refusal):
                raise
        # Its simple evaluator, which understands Rust's containers, has no calls, casts or addresses.
        return await self.client.request("evaluate", {**asked, "expression": f"/nat {asked['expression']}"})

    async def do_variables(self, arguments: Body) -> Body:
        body = await self.client.request("variables", arguments)
        return {
            "variables": [_plain(each) for each in body.get("variables") or () if each["name"] != "[raw]"]
        }

    async def do_setExpression(self, arguments: Body) -> Body:
        asked = assignment(arguments)
        body = await self.client.request("evaluate", {**asked, "expression": f"/nat {asked['expression']}"})
        return {**body, "value": body["result"]}

    async def do_completions(self, arguments: Body) -> Body:
        text = arguments["text"][: arguments["column"] - 1]
        return {"targets": [{"label": name} for name in await self.call("complete_variable", text=text)]}


def _plain(variable: Body) -> Body:
    """Rust's printers make even a number look as if it had members."""
    is_scalar = re.fullmatch(
        r"-?[\d.]+(e[-+]?\d+)?|true|false|'.'", str(variable.get("value", variable.get("result")))
    )
    return {**variable, "variablesReference": 0} if is_scalar else variable


class CodeLldb(Native):
    name = "codelldb"
    languages = "Rust, C, C++"
    how_to_get = "Call install_adapter with adapter=codelldb, or install lldb-dap or gdb 14 or newer."
    command_pattern = r"codelldb"
    version_flag = ""
    exception_filters: ClassVar = {"all": ["cpp_throw"], "uncaught": []}

    @classmethod
    def find(cls) -> list[str] | None:
        places = (
            finding.installed("codelldb", "extension/adapter/codelldb"),
            finding.on_path("codelldb"),
            finding.in_extensions("vadimcn.vscode-lldb", "adapter/codelldb"),
        )
        return next(([str(path)] for place in places for path in place), None)

    def conversation(self, client: Client, kind: str, arguments: Body, process: Process | None) -> Connection:
        return _Connection(client, kind, arguments, process)

    def adapter_environment(self) -> dict[str, str]:
        return {"DEBUGINFOD_URLS": ""}

    def port_arguments(self, port: int) -> list[str]:
        return ["--port", str(port)]

    def finish(self, arguments: Body) -> Body:
        arguments = super().finish(arguments)
        ours = f"script {loader(['calls', 'in_lldb'], 'module.install(lldb.debugger)')}"
        return {
            "sourceLanguages": ["rust" if self.is_rust else "cpp"],
            "expressions": "simple" if self.is_rust else "native",
            **arguments,
            "postRunCommands": [ours, *arguments.get("postRunCommands", ())],
        }

    async def launch_arguments(self) -> Body:
        target = await self.built()
        console = await self.host.open_console()
        return {
            "program": self.there(target.program),
            "args": list(target.args),
            "cwd": self.there(target.cwd),
            "env": {name: value for name, value in target.env.items() if value is not None},
            "terminal": "console" if console or self.is_remote else "integrated",
            "preRunCommands": redirections(console) if console else [],
        }

    async def attach_arguments(self) -> Body:
        target = await self.built()
        arguments: Body = {
            "program": self.there(target.program),
            "pid": target.process_id,
            "stopOnEntry": target.stop_on_entry,
        }
        if target.connect:
            arguments["targetCreateCommands"] = [f"target create {quoted(str(target.program or ''))}"]
            arguments["processCreateCommands"] = ["gdb-remote " + quoted("{}:{}".format(*target.connect))]
        return arguments
