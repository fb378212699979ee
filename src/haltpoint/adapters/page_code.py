"""What js-debug says of a page's scripts, frames and values, in the terms of the project's sources."""

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from haltpoint.adapters.js_connection import JsConnection
from haltpoint.core.errors import HaltpointError
from haltpoint.core.sources import same_file, source_lines
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body

ROOT_VARIABLE = "_HALTPOINT_PAGE_ROOT"
"""Tells `inside/node/page_maps.cjs` where the project's files are."""
OPTIONS: Body = {
    "outFiles": [],  # The page says what it loads, and a search of the project would hold up its start.
    "resolveSourceMapLocations": ["**", "!**/node_modules/**", "!**/@vite/**", "!**/@react-refresh"],
}
# What Vite, React Refresh, Vue, Svelte and webpack add to a module or a component.
_ADDED = re.compile(
    r"_[sc]\d*|\$Refresh\w+\$|RefreshRuntime|prevRefresh\w+|inWebWorker|_jsxFileName|__vite\w+|_hoisted_\d+"
    r"|_cache|_ctx|\$\$anchor|\$\$exports"
    r"|__(unused_)?webpack\w+|\w+__WEBPACK_IMPORTED_MODULE_\w+"
)
_DOUBTS = {
    "differs": "The page's source map has another text for {}, so its lines may be off. "
    "Rebuild, with source maps on in every compiler, and reload.",
    "minified": "This code is minified, so lines, names and the values shown for them may be off. Use the "
    "development server, or build without (Vite: --minify false; webpack: --mode development).",
}


class MappedConnection(JsConnection):
    _is_stepping = _has_stale_step = False
    _warned: frozenset[str] = frozenset()
    _doubts: Mapping[str, str | None] = {}
    _files: Mapping[object, str] = {}
    """The file that each breakpoint was asked for in, by its id."""

    async def evaluate_running(self, expression: str) -> Body:
        """There is no deadline: the answer does not come while the expression is at a breakpoint."""
        try:
            return await self.client.send("evaluate", {"expression": expression, "context": "repl"})
        except Refused as refusal:
            said = re.split(r"\n\s+at ", str(refusal))[0].removeprefix("Uncaught ").strip()
            raise Refused("evaluate", re.sub(r"^(\w+) (?=\1\b)", "", said)) from None

    async def step(self, command: str, arguments: Body, into_libraries: bool) -> None:
        self._is_stepping, self._has_stale_step = True, False
        await super().step(command, arguments, into_libraries)

    async def do_pause(self, arguments: Body) -> Body:
        self._has_stale_step = False
        return await self.client.request("pause", arguments)

    def _is_stale_step(self, stop: Body) -> bool:
        """A step that an exception has cut short still stops where that is caught, after a `continue`."""
        is_stale = self._has_stale_step and stop.get("reason") == "pause"
        self._has_stale_step, self._is_stepping = (
            self._is_stepping and stop.get("reason") == "exception",
            False,
        )
        return is_stale

    async def _go_on(self, stop: Body) -> None:
        """Passes over the stop, unless a `debugger` statement may have made it, which looks the same."""
        thread = {"threadId": stop.get("threadId")}
        with contextlib.suppress(HaltpointError, LookupError):
            top = (await self.client.request("stackTrace", {**thread, "levels": 1}))["stackFrames"][0]
            if "debugger" not in source_lines(top["source"]["path"])[top["line"] - 1]:
                await self.client.request("continue", thread)
                return
        super().on_event("stopped", stop)

    async def do_scopes(self, arguments: Body) -> Body:
        """At the top level of a script, the browser's thousand globals are not to pass for locals."""
        scopes = (await super().do_scopes(arguments))["scopes"]
        # Under `eval`, a module's own names are in a block around its functions.
        own = next((n for n, each in enumerate(scopes) if each["name"].startswith("Local")), len(scopes))
        for each in scopes[own + 1 :]:
            each["name"] = re.sub(r"^Block", "Closure", each["name"])
        is_bare = [each["name"] for each in scopes] == ["Global"]
        return {"scopes": [{"name": "Local", "variablesReference": 0}] * is_bare + scopes}

    async def do_variables(self, arguments: Body) -> Body:
        variables = (await super().do_variables(arguments))["variables"]
        if arguments["variablesReference"] in {*self._scope_frames, *self._module_scopes}:
            variables = [
                each
                for each in variables
                if not _ADDED.fullmatch(each["name"]) and (each["name"], each["value"]) != ("this", "Window")
            ]
        if any(each["name"] == "$$typeof" and "element)" in each["value"] for each in variables):
            # The other fields of a React element lead to React's whole tree.
            variables = [each for each in variables if each["name"] in ("type", "key", "props")]
        return {"variables": variables}

    async def do_stackTrace(self, arguments: Body) -> Body:
        body = await super().do_stackTrace(arguments)
        frames = body.get("stackFrames") or []
        # React goes on with where each element was made, under labels like <button>. Those are no callers.
        labels = (n for n, each in enumerate(frames) if each.get("presentationHint") == "label")
        if end := next((n for n in labels if frames[n]["name"].startswith("<")), 0):
            body = {"stackFrames": frames[:end], "totalFrames": (arguments.get("startFrame") or 0) + end}
        for frame in body.get("stackFrames") or ():
            frame["name"] = re.sub(r"^(Window|Module|DedicatedWorkerGlobalScope)\.", "", frame["name"])
            source = frame.get("source") or {}
            self._warn(source.get("path") or "")
            if source.get("sourceReference") and not os.path.isfile(source.get("path") or ""):
                name = str(source.get("name")).replace("\ua789", ":")  # js-debug's stand-in for a colon
                frame["source"] = {"name": name, "sourceReference": source["sourceReference"]}
        return body

    async def do_setBreakpoints(self, arguments: Body) -> Body:
        body, file = await super().do_setBreakpoints(arguments), arguments["source"].get("path")
        self._files = {**self._files, **{each.get("id"): file for each in body["breakpoints"]}}
        return {"breakpoints": [self._in_own_file(each) for each in body["breakpoints"]]}

    def _in_own_file(self, breakpoint: Body) -> Body:
        """A minifier may put another file's code in a line's place. That line's number means nothing here."""
        bound, asked = (breakpoint.get("source") or {}).get("path"), self._files.get(breakpoint.get("id"))
        return {**breakpoint, "line": None} if bound and asked and not same_file(bound, asked) else breakpoint

    def _warn(self, path: str) -> None:
        """Says once what is wrong with the source map of a file."""
        if doubt := self._doubts.get(path):
            text = _DOUBTS[doubt].format(Path(path).name)
            if text not in self._warned:
                self._warned |= {text}
                self.host.note(text)

    def on_event(self, event: str, body: Body) -> None:
        if event == "stopped" and self._is_stale_step(body):
            self.host.background(self._go_on(body))
            return
        if event == "loadedSource" and (path := body.get("source", {}).get("path")):
            if body.get("doubt") or path in self._doubts:
                self._doubts = {**self._doubts, path: body.get("doubt")}
            if path in self._files.values():
                self._warn(path)
        elif event == "breakpoint":
            body = {**body, "breakpoint": self._in_own_file(body.get("breakpoint") or {})}
        super().on_event(event, body)
