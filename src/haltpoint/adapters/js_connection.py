"""A connection to js-debug, which amends its requests, answers and events."""

import asyncio
import contextlib
import json
import re
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from haltpoint.adapters.connection import Connection
from haltpoint.adapters.js_expressions import RECORDER, unrenamed, without_await
from haltpoint.core.frames import Scope
from haltpoint.dap.client import Refused
from haltpoint.dap.devtools import DevTools
from haltpoint.dap.types import Body
from haltpoint.process.sockets import send_without_delay

_UNSEEN = "haltpoint unseen: "
_NOISE = frozenset({"this", "exports", "require", "module", "__filename", "__dirname", "[[Prototype]]"})
_WRITE_AWAITS = (
    "(process.getBuiltinModule?.('inspector') ?? process.mainModule.require('inspector'))"
    "[Symbol.for('haltpoint')]?.({})"
)
_RETURNED = "Return value"
_THROWN = "'<<haltpoint thrown>>'"  # `inside/node/in_js_debug.cjs` answers it.


class JsConnection(Connection):
    pipelines = True
    stops_on_attach = False
    counts_hits = False  # It cannot have a hit condition together with a condition.
    capability_overrides: ClassVar[Body] = {
        "supportsRestartRequest": False,  # It would keep the old process's input and output.
        "supportsTerminateRequest": False,
        "supportsLogPoints": False,  # They would go to the program's console, which it may have replaced.
        "supportsExceptionInfoRequest": True,
    }
    _module_scopes: frozenset[int] = frozenset()
    _changed = _is_recording = False
    _scope_frames: dict[int, int] = {}  # noqa: RUF012 (it is replaced, never changed)
    _frame_files: dict[int, str] = {}  # noqa: RUF012 (likewise)
    _awaits: Body | None = None
    awaits_file: Path | None = None
    """Where `inside/node/debugged.cjs` writes the pending awaits, if it does in this process."""
    is_local = False
    """We started the program, and so have its output."""

    async def do_configurationDone(self, arguments: Body) -> Body:
        if self.is_local and (named := re.search(r"\[(\d+)\]$", str(self.arguments.get("name")))):
            self.emit("process", {"systemProcessId": int(named[1])})
            # Node's inspector holds back each reply for 40 ms. None of the program's code has run yet.
            send_without_delay(int(named[1]))
        return await self.client.request("configurationDone")

    async def do_setBreakpoints(self, arguments: Body) -> Body:
        conditions = (str(each.get("condition")) for each in arguments.get("breakpoints") or ())
        if not self._is_recording and any(RECORDER in each for each in conditions):
            self._is_recording = True
            await self.do_setExceptionBreakpoints({})
        file = arguments["source"].get("path")
        asked = [
            {**each, "condition": unrenamed(each["condition"], file)}
            if each.get("condition") and RECORDER not in each["condition"]
            else each
            for each in arguments.get("breakpoints") or ()
        ]
        body = await self.client.request("setBreakpoints", {**arguments, "breakpoints": asked})
        return {"breakpoints": [_explained(each) for each in body.get("breakpoints") or ()]}

    async def do_setExceptionBreakpoints(self, arguments: Body) -> Body:
        """To stop for a throw, V8 evaluates that statement's conditions again, which would record a hit."""
        asked = {"filters": []} if self._is_recording else arguments
        return await self.client.request("setExceptionBreakpoints", asked)

    async def do_scopes(self, arguments: Body) -> Body:
        body = await self.client.request("scopes", arguments)
        in_function = any(each["name"].startswith("Local") for each in body["scopes"])
        for each in body["scopes"]:
            if each["name"] == "Module":
                self._module_scopes |= {each["variablesReference"]}
                each["name"] = "Module" if in_function else "Local: module"
        local = [each for each in body["scopes"] if not each.get("expensive")]
        self._scope_frames = self._scope_frames | {
            each["variablesReference"]: arguments["frameId"] for each in local
        }
        return body

    async def do_setVariable(self, arguments: Body) -> Body:
        self._changed = True
        return await self.client.request("setVariable", arguments)

    async def do_setExpression(self, arguments: Body) -> Body:
        self._changed = True
        return await self.client.request("setExpression", arguments)

    async def _afresh(self, variable: Body, frame_id: int) -> Body:
        """V8's scopes are copies, made at the stop."""
        with contextlib.suppress(Refused):
            asked = {"expression": variable["name"], "frameId": frame_id, "context": "watch"}
            body = await self.client.request("evaluate", asked)
            return {**variable, **body, "value": body["result"]}
        return variable

    async def do_variables(self, arguments: Body) -> Body:
        variables = (await self.client.request("variables", arguments)).get("variables") or []
        if (
            self._changed
            and (frame_id := self._scope_frames.get(arguments["variablesReference"])) is not None
        ):
            variables = list(await asyncio.gather(*(self._afresh(each, frame_id) for each in variables)))
        is_module = {"require", "__filename"} <= {each["name"] for each in variables}
        is_module |= arguments["variablesReference"] in self._module_scopes

        def is_noise(variable: Body) -> bool:
            name, value = variable["name"], variable["value"]
            if name == "this":
                return is_module or value in ("undefined", "global")
            if name.startswith("__") and _is_function(variable):  # a compiler's helper
                return True
            if name.startswith("__vite_ssr_"):  # a module, whose names evaluate as the source has them
                return True
            if name == _RETURNED:
                return bool(value == "undefined")
            return name == "[[Prototype]]" or (is_module and (name in _NOISE or _is_function(variable)))

        kept = [_tidy(each, "value") for each in variables if not is_noise(each)]
        return {"variables": [{**v, "name": "(return)"} if v["name"] == _RETURNED else v for v in kept]}

    async def do_evaluate(self, arguments: Body) -> Body:
        self._changed |= bool(re.search(r"[^=!<>]=[^=>]|\+\+|--|\w\(", arguments["expression"]))
        file = self._frame_files.get(arguments.get("frameId", -1))
        plain = without_await(arguments["expression"])
        spelled = unrenamed(arguments["expression"], file)
        try:
            return await self._evaluate(arguments, spelled)
        except Refused as refusal:
            if spelled != plain and str(refusal).startswith("ReferenceError"):
                with contextlib.suppress(Refused):  # In a minified bundle, js-debug's own renaming is right.
                    return await self._evaluate(arguments, plain)
            raise

    async def _evaluate(self, arguments: Body, expression: str) -> Body:
        try:
            asked = {**arguments, "expression": expression, "context": "watch"}
            return _tidy(await self.client.request("evaluate", asked), "result")
        except Refused as refusal:
            raise Refused(
                "evaluate", str(refusal).partition("\n    at ")[0].removeprefix("Uncaught ")
            ) from None

    async def do_exceptionInfo(self, arguments: Body) -> Body:
        body = await self.client.request("exceptionInfo", arguments)
        kind, _, message = str(body.get("exceptionId")).partition(": ")
        if not message and (text := await self._thrown_text(arguments["threadId"])):
            is_error = re.match(r"[\w$]+: ", text)
            kind, _, message = text.partition(": ") if is_error else (kind, "", "" if text == kind else text)
        return {"exceptionId": kind, "description": message or body.get("description")}

    async def _thrown_text(self, thread_id: int) -> str | None:
        """V8 gives only the class of a thrown object that is no native error, as chai 4's are not."""
        with contextlib.suppress(Refused, LookupError):
            stack = await self.client.request("stackTrace", {"threadId": thread_id, "levels": 1})
            asked = {"expression": _THROWN, "frameId": stack["stackFrames"][0]["id"], "context": "watch"}
            if found := re.fullmatch(
                r"'thrown=(.*)'", (await self.client.request("evaluate", asked))["result"]
            ):
                return urllib.parse.unquote(found[1])
        return None

    async def do_stackTrace(self, arguments: Body) -> Body:
        body = await self.client.request("stackTrace", arguments)
        for frame in body.get("stackFrames") or ():
            frame["name"] = re.sub(r"^(global|Object|.* \{|\{.*[}…])\.", "", frame["name"])
            source = frame.get("source") or {}
            if str(source.get("path")).startswith("<node_internals>"):
                frame["source"] = {
                    "name": source["path"].replace("<node_internals>/", "node:"),
                    "presentationHint": "deemphasize",
                }
            elif source.get("path"):
                self._frame_files = self._frame_files | {frame["id"]: source["path"]}
        return body

    async def read_awaits(self, has_ended: bool) -> Body | None:
        if not self.awaits_file:
            return None
        if not has_ended:
            expression = _WRITE_AWAITS.format(json.dumps(str(self.awaits_file)))
            await self.client.request("evaluate", {"expression": expression, "context": "watch"})
        self.load_awaits()
        return self._awaits

    def load_awaits(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            if self.awaits_file:
                self._awaits = json.loads(self.awaits_file.read_text(encoding="utf-8"))

    async def open_devtools(self, events: Sequence[str]) -> DevTools | None:
        if self.only_launches:
            return None
        proxy = await self.client.request("requestCDPProxy")
        tools = await DevTools.connect(proxy["host"], proxy["port"], proxy["path"])
        self.host.defer(tools.close)
        self.host.background(tools.read())
        tools.send("JsDebug.subscribe", events=events)
        return tools

    async def original_place(self, url: str, line: int, column: int) -> tuple[str, int] | None:
        with contextlib.suppress(Refused, KeyError):
            asked = {"originalUrl": url, "line": line, "column": column}
            found = await self.client.request("getPreferredUILocation", asked)
            if not found["source"].get("sourceReference"):
                return found["source"]["path"], found["line"] + 1
        return None

    def is_local_scope(self, scope: Scope) -> bool:
        return scope.name.startswith(("Local", "Block", "Catch", "With"))

    def detach_requests(self) -> list[tuple[str, Body]]:
        # The launcher takes seconds to answer, and has nothing in the program.
        return [] if self.only_launches else super().detach_requests()

    def on_event(self, event: str, body: Body) -> None:
        if event == "stopped":
            self._changed, self._scope_frames, self._module_scopes = False, {}, frozenset()
            self._frame_files = {}
        elif event == "breakpoint":
            body = {**body, "breakpoint": _explained(body.get("breakpoint") or {})}
        if event == "output":
            text = str(body.get("output"))
            if text.startswith("Breakpoint condition error"):
                self.emit(event, {"category": "important", "output": text})
            elif text.startswith(_UNSEEN):
                self.emit("unseen", {"kind": "process", "text": text.removeprefix(_UNSEEN)})
            elif not self.is_local and body.get("category") in ("stdout", "stderr"):
                self.emit(event, body)
        else:
            self.emit(event, body)


def _explained(breakpoint: Body) -> Body:
    """Its message says only that it is unbound, at times as an untranslated key."""
    is_empty = breakpoint.get("message") in ("breakpoint.provisionalBreakpoint", "Unbound breakpoint")
    return {**breakpoint, "message": None} if is_empty else breakpoint


def _is_function(variable: Body) -> bool:
    return bool(re.fullmatch(r"(Async)?(Generator)?[Ff]unction", str(variable.get("type"))))


def _tidy(variable: Body, key: str) -> Body:
    """A function's text is its whole source."""
    text = str(variable.get(key))
    if _is_function(variable) or text.startswith(("ƒ ", "class ")):
        return {**variable, key: re.split(r"\s\{", text)[0].strip()[:80], "variablesReference": 0}
    return variable
