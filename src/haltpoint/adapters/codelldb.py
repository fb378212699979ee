"""Rust, C and C++, through CodeLLDB 1.11."""

import contextlib
import functools
import re
from typing import Any, ClassVar

from haltpoint.adapters import finding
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
from haltpoint.adapters.native import Native, assignment
from haltpoint.core.target import Attach, Launch
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body

_LONG = 200
# Its simple evaluator has Python's arithmetic, and its own text for a value with members.
_COMPARISONS = re.compile(r"(?:[\w.\s()]|(?<![<>])[<>]|[<>=!]=|&&|\|\||(?<=[<>=] )-)*")
_SCALAR = re.compile(r"-?\d[\d.e+-]*(?: '.*')?|true|false")


class _Connection(LldbConnection):
    records_passes = True
    capability_overrides: ClassVar[Body] = {
        "supportsRestartRequest": False,  # It would not build again.
        "supportsLogPoints": False,  # Their output cannot be told from lldb's own.
        "supportsSetExpression": True,
    }

    def register_expression(self, name: str) -> str:
        return f"/nat ${name}"

    def as_command(self, text: str) -> Body:
        return {"expression": text, "context": "_command"}

    async def run_command(self, text: str, frame_id: int | None = None) -> str:
        asked = {**self.as_command(text), "frameId": frame_id}
        return str((await self.client.request("evaluate", asked)).get("result", ""))

    async def record_passes(self, frame_id: int, **site: Any) -> None:
        """Only for what our script is sure to read as CodeLLDB does."""
        codes = [site["when"] or "", site["expect"] or "", *(code for code, _ in site["shown"])]
        are_scalars = all(seen and _SCALAR.fullmatch(seen[1]) for _, seen in site["shown"])
        if are_scalars and all(map(_COMPARISONS.fullmatch, codes)):
            await super().record_passes(frame_id, **site)

    @functools.cached_property
    def _frames(self) -> dict[int, int | None]:
        """The frame that each reference belongs to."""
        return {}

    @functools.cached_property
    def _long(self) -> dict[int, tuple[str, int]]:
        """The expression and length of each long container."""
        return {}

    def _noted(self, variable: Body, expression: str | None, frame_id: int | None) -> Body:
        variable = _plain(variable)
        reference, length = variable.get("variablesReference", 0), length_of(variable)
        self._frames[reference] = frame_id
        self._long.pop(reference, None)
        if length <= _LONG or not expression:
            return variable
        self._long[reference] = re.sub(r"^/\w+ ", "", expression), length
        return {**variable, "indexedVariables": length}

    def is_bound(self, breakpoint: Body) -> bool:
        return super().is_bound(breakpoint) and "locations: 0" not in str(breakpoint.get("message"))

    async def evaluate(self, arguments: Body) -> Body:
        asked, text = {**arguments, "context": "watch"}, arguments["expression"]
        if not text.startswith("/") and re.search(
            "[/%]", text
        ):  # The simple evaluator divides as Python does.
            asked["expression"] = f"/nat {text}"
        try:
            body = await self.client.request("evaluate", asked)
        except Refused as refusal:
            if text.startswith("/") or not ("." in text or "Syntax error" in str(refusal)):
                raise
            # Its simple evaluator, which understands Rust's containers, has no calls, casts or addresses.
            body = await self.client.request("evaluate", {**asked, "expression": f"/nat {text}"})
        return self._noted(body, text, arguments.get("frameId"))

    async def do_scopes(self, arguments: Body) -> Body:
        body = await self.client.request("scopes", arguments)
        for scope in body["scopes"]:
            self._noted(scope, None, arguments["frameId"])
        return body

    async def do_variables(self, arguments: Body) -> Body:
        """CodeLLDB ignores paging, and would spend five seconds on a long container."""
        reference = arguments["variablesReference"]
        frame_id = self._frames.get(reference)
        if reference in self._long:
            (holder, length), start = self._long[reference], arguments.get("start", 0)
            page = []
            with contextlib.suppress(Refused):
                for index in range(start, min(length, start + (arguments.get("count") or _LONG))):
                    asked = {"expression": f"/se {holder}[{index}]", "frameId": frame_id}
                    item = await self.evaluate({**asked, "format": arguments.get("format")})
                    page.append({**item, "name": f"[{index}]", "value": item["result"]})
                return {"variables": page}
        listed = (await self.client.request("variables", arguments)).get("variables") or ()
        return {
            "variables": [
                self._noted(each, each.get("evaluateName"), frame_id)
                for each in listed
                if each["name"] != "[raw]"
            ]
        }

    async def do_threads(self, arguments: Body) -> Body:
        threads = (await self.client.request("threads")).get("threads") or ()
        return {"threads": [{**each, "name": re.sub(r'.*?"(.*)"$', r"\1", each["name"])} for each in threads]}

    async def do_setExpression(self, arguments: Body) -> Body:
        asked = assignment(arguments)
        body = await self.client.request("evaluate", {**asked, "expression": f"/nat {asked['expression']}"})
        return {**body, "value": body["result"]}

    async def do_completions(self, arguments: Body) -> Body:
        text = arguments["text"][: arguments["column"] - 1]
        names = await self.call("complete_variable", arguments.get("frameId"), text=text)
        return {"targets": [{"label": name} for name in names]}


class _StubConnection(_Connection):
    """A stub begins stopped, and CodeLLDB leaves it so."""

    _is_connecting = True
    _first_stop: Body | None = None

    async def begin(self) -> Body:
        body = await super().begin()
        self._is_connecting = False
        stop = self._first_stop
        if stop and (self.arguments.get("stopOnEntry") or stop.get("hitBreakpointIds")):
            self.on_event("stopped", stop)
        elif stop:
            await self.client.request("continue", {"threadId": stop.get("threadId")})
        return body

    def on_event(self, event: str, body: Body) -> None:
        if event == "stopped" and self._is_connecting:
            self._first_stop = body
        else:
            super().on_event(event, body)


def _plain(variable: Body) -> Body:
    """Rust's printers make even a number look as if it had members."""
    is_scalar = re.fullmatch(
        r"-?[\d.]+(e[-+]?\d+)?|true|false|'.'", str(variable.get("value", variable.get("result")))
    )
    return {**variable, "variablesReference": 0} if is_scalar else variable


class CodeLldb(Native):
    name = "codelldb"
    how_to_get = "Call install_adapter with adapter=codelldb, or install lldb-dap or gdb 14 or newer."
    command_pattern = r"codelldb"
    version_flag = ""
    exception_filters: ClassVar = {"all": ["cpp_throw"], "uncaught": []}
    connection_type = _Connection

    @classmethod
    def find(cls) -> list[str] | None:
        places = (
            finding.installed("codelldb", "extension/adapter/codelldb"),
            finding.on_path("codelldb"),
            finding.in_extensions("vadimcn.vscode-lldb", "adapter/codelldb"),
        )
        return next(([str(path)] for place in places for path in place), None)

    def adapter_environment(self) -> dict[str, str]:
        # lldb leaves the text of each expression behind in the temporary folder.
        return {"DEBUGINFOD_URLS": ""} | ({} if self.is_remote else {"TMPDIR": str(self.host.scratch())})

    def port_arguments(self, port: int) -> list[str]:
        return ["--port", str(port)]

    def with_overrides(self, arguments: Body) -> Body:
        arguments = super().with_overrides(arguments)
        return {
            "sourceLanguages": ["rust" if self.is_rust else "cpp"],
            "expressions": "simple" if self.is_rust else "native",
            **arguments,
            "initCommands": [our_script(), *before_starting(), *arguments.get("initCommands", ())],
            "postRunCommands": [
                "type category enable haltpoint",
                *once_started(self),
                *arguments.get("postRunCommands", ()),
            ],
        }

    async def launch_arguments(self, target: Launch) -> Body:
        console = await self.open_console()
        settings = [] if self.is_remote else ["inherit-env", *["disable-aslr"] * (not can_fix_addresses())]
        return {
            **self.what_to_launch(target),
            "env": self.variables(target),
            "initCommands": [f"settings set target.{name} false" for name in settings],
            "terminal": "console" if console or self.is_remote else "integrated",
            "preRunCommands": redirections(console) if console else [],
        }

    async def attach_arguments(self, target: Attach) -> Body:
        arguments = self.what_to_attach_to(target)
        if target.address:
            self.connection_type = _StubConnection
            arguments["targetCreateCommands"] = [f"target create {quoted(str(target.program or ''))}"]
            arguments["processCreateCommands"] = connecting(target)
        return arguments
