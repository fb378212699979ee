"""C, C++ and Rust, through lldb-dap 18 or newer."""

import functools
from typing import ClassVar

from haltpoint.adapters import finding
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.lldb import (
    LldbConnection,
    before_starting,
    can_fix_addresses,
    connecting,
    length_of,
    once_started,
    our_script,
    quoted,
    redirections,
)
from haltpoint.adapters.native import Native, assignment, one_line, rust_scripts
from haltpoint.adapters.postmortem import OnDump
from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Attach, Dump, Launch
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body


class _Connection(LldbConnection):
    records_passes = True
    capability_overrides: ClassVar[Body] = {
        "supportsRestartRequest": False,  # It would not build again.
        "supportsLogPoints": False,  # Their output cannot be told from lldb's own.
        "supportsSetExpression": True,
        "supportsReadMemoryRequest": True,
        "supportsWriteMemoryRequest": True,
        "supportsDataBreakpointBytes": True,
        "pagesVariables": True,
    }

    @functools.cached_property
    def _conditions(self) -> dict[str, dict[int, str | None]]:
        return {}

    def as_command(self, text: str) -> Body:
        return {"expression": f"`{text}", "context": "repl"}

    async def run_command(self, text: str, frame_id: int | None = None) -> str:
        asked = {**self.as_command(text), "frameId": frame_id}
        printed = str((await self.client.request("evaluate", asked)).get("result", ""))
        return printed.partition("\n")[2] if printed.startswith("(lldb) ") else printed

    async def do_setBreakpoints(self, arguments: Body) -> Body:
        """lldb 21 goes on using a condition that has been replaced."""
        path = arguments["source"]["path"]
        before = self._conditions.get(path, {})
        now = self._conditions[path] = {
            each["line"]: each.get("condition") for each in arguments["breakpoints"]
        }
        kept = [
            each for each in arguments["breakpoints"] if before.get(each["line"]) in (None, now[each["line"]])
        ]
        if len(kept) < len(now):
            await super().do_setBreakpoints({**arguments, "breakpoints": kept})
        return await super().do_setBreakpoints(arguments)

    async def evaluate(self, arguments: Body) -> Body:
        if arguments["expression"].lstrip().startswith("`"):
            raise Refused("evaluate", "it is a command, not an expression. Call command.")
        try:
            body = await self.client.request("evaluate", {**arguments, "context": "watch"})
        except Refused as refusal:
            raise Refused("evaluate", one_line(str(refusal))) from None
        return {**body, "indexedVariables": length_of(body)}

    async def do_setExpression(self, arguments: Body) -> Body:
        body = await self.do_evaluate(assignment(arguments))
        return {**body, "value": body["result"]}

    async def do_readMemory(self, arguments: Body) -> Body:
        address = int(arguments["memoryReference"], 0) + arguments.get("offset", 0)
        data = await self.call("read_memory", address=address, count=arguments["count"])
        return {"address": hex(address), "data": data}

    async def do_writeMemory(self, arguments: Body) -> Body:
        address = int(arguments["memoryReference"], 0) + arguments.get("offset", 0)
        return {"bytesWritten": await self.call("write_memory", address=address, data=arguments["data"])}

    async def do_dataBreakpointInfo(self, arguments: Body) -> Body:
        if arguments.get("asAddress"):
            return {
                "dataId": f"{int(arguments['name'], 0):x}/{arguments['bytes']}",
                "description": "an address",
            }
        if not arguments.get("variablesReference"):  # It then watches what the expression points to.
            arguments = {**arguments, "name": f"&({arguments['name']})"}
        return await self.client.request("dataBreakpointInfo", arguments)

    async def do_completions(self, arguments: Body) -> Body:
        body = await self.client.request("completions", arguments)
        return {
            "targets": [
                {**each, "label": each["label"].partition(" -- ")[0]} for each in body.get("targets", ())
            ]
        }


class _DumpConnection(OnDump, _Connection):
    async def load(self) -> int:
        await self.client.send(self.kind, self.arguments)
        known = [each["id"] for each in (await self.client.request("threads")).get("threads") or ()]
        if not known:
            raise BadRequest("lldb finds no thread in the dump: it is damaged, or of an unknown processor.")
        return int(self.postmortem.thread if self.postmortem.thread in known else known[0])


class LldbDap(Native):
    name = "lldb-dap"
    how_to_get = "Install LLDB 18 or newer (apt install lldb-19, brew install llvm), or gdb 14 or newer."
    command_pattern = r"lldb-(dap|vscode)"
    exception_filters: ClassVar = {"all": ["cpp_throw"], "uncaught": []}
    connection_type = _Connection

    @classmethod
    def find(cls) -> list[str] | None:
        found = next(finding.on_path("lldb-dap", also=["/usr/lib/llvm-*/bin"]), None)
        return [str(found)] if found else None

    async def connect(self) -> Connection:
        if not (isinstance(self.target, Dump) and (dump := self.target.postmortem)):
            return await super().connect()
        arguments = {
            "program": self.there(self.target.program),
            "stopOnEntry": True,
            "coreFile": str(dump.file),
            "initCommands": [f"?settings set target.exec-search-paths {quoted(str(dump.folder / 'images'))}"],
            "postRunCommands": [f"?target symbols add {quoted(str(each))}" for each in dump.symbol_files],
        }
        return await _DumpConnection.open(self, dump, await self.command(), arguments)

    def adapter_environment(self) -> dict[str, str]:
        # Before 21, lldb reads a PDB without Microsoft's library only if told to.
        return {"DEBUGINFOD_URLS": "", "LLDB_USE_NATIVE_PDB_READER": "1"}

    def with_overrides(self, arguments: Body) -> Body:
        arguments = super().with_overrides(arguments)
        scripts = rust_scripts() if self.is_rust and not self.is_remote else None
        ours = [our_script(), *before_starting()]
        if scripts:
            ours[:0] = [
                f"command script import {quoted(str(scripts / 'lldb_lookup.py'))}",
                f"command source -s 1 {quoted(str(scripts / 'lldb_commands'))}",
            ]
        return {
            "enableAutoVariableSummaries": True,
            **arguments,
            "initCommands": [*(f"?{command}" for command in ours), *arguments.get("initCommands", ())],
            "postRunCommands": [
                *(f"?{each}" for each in once_started(self)),
                *arguments.get("postRunCommands", ()),
            ],
        }

    async def launch_arguments(self, target: Launch) -> Body:
        console = await self.open_console()
        arguments = self.what_to_launch(target)
        arguments["env"] = [f"{name}={value}" for name, value in self.variables(target).items()]
        if not (self.is_remote or can_fix_addresses()):
            # lldb 19 goes by the setting, and 21 by the argument.
            arguments |= {"disableASLR": False, "initCommands": ["?settings set target.disable-aslr false"]}
        if console:
            arguments["preRunCommands"] = ["?settings set target.inherit-env false", *redirections(console)]
        elif not self.is_remote:
            arguments["runInTerminal"] = True
        return arguments

    async def attach_arguments(self, target: Attach) -> Body:
        arguments = self.what_to_attach_to(target)
        if target.address:
            arguments["attachCommands"] = [
                # With gdbserver's list, lldb finds none of the libraries that are already loaded.
                "?settings set plugin.process.gdb-remote.use-libraries-svr4 false",
                # ! makes a failure fatal. An lldb without Python can still connect.
                *(("?" if each.startswith("script") else "!") + each for each in connecting(target)),
            ]
        return arguments
