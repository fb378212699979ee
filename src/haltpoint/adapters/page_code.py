"""What js-debug says of a page's scripts, frames and values, in the terms of the project's sources."""

import os
import re
from pathlib import Path

from haltpoint.adapters.js_connection import JsConnection
from haltpoint.dap.client import Refused
from haltpoint.dap.types import Body

ROOT_VARIABLE = "_HALTPOINT_PAGE_ROOT"
"""Tells `inside/node/page_maps.cjs` where the project's files are."""
OPTIONS: Body = {
    "outFiles": [],  # The page says what it loads, and a search of the project would hold up its start.
    "resolveSourceMapLocations": ["**", "!**/node_modules/**", "!**/@vite/**", "!**/@react-refresh"],
}
# What Vite, React Refresh and webpack add to a module or a component.
_ADDED = re.compile(
    r"_[sc]\d*|\$Refresh\w+\$|RefreshRuntime|prevRefresh\w+|inWebWorker|_jsxFileName|__vite\w+|_hoisted_\d+"
    r"|__(unused_)?webpack\w+|\w+__WEBPACK_IMPORTED_MODULE_\w+"
)


class MappedConnection(JsConnection):
    _warned: frozenset[str] = frozenset()

    async def evaluate_running(self, expression: str) -> Body:
        """There is no deadline: the answer does not come while the expression is at a breakpoint."""
        try:
            return await self.client.send("evaluate", {"expression": expression, "context": "repl"})
        except Refused as refusal:
            said = re.split(r"\n\s+at ", str(refusal))[0].removeprefix("Uncaught ").strip()
            raise Refused("evaluate", re.sub(r"^(\w+) (?=\1\b)", "", said)) from None

    async def do_scopes(self, arguments: Body) -> Body:
        """At the top level of a script, the browser's thousand globals are not to pass for locals."""
        scopes = (await super().do_scopes(arguments))["scopes"]
        is_bare = [each["name"] for each in scopes] == ["Global"]
        return {"scopes": [{"name": "Local", "variablesReference": 0}] * is_bare + scopes}

    async def do_variables(self, arguments: Body) -> Body:
        variables = (await super().do_variables(arguments))["variables"]
        if arguments["variablesReference"] in self._scope_frames:
            variables = [
                each
                for each in variables
                if not _ADDED.fullmatch(each["name"]) and (each["name"], each["value"]) != ("this", "Window")
            ]
        return {"variables": variables}

    async def do_stackTrace(self, arguments: Body) -> Body:
        body = await super().do_stackTrace(arguments)
        for frame in body.get("stackFrames") or ():
            frame["name"] = re.sub(r"^(Window|Module|DedicatedWorkerGlobalScope)\.", "", frame["name"])
            source = frame.get("source") or {}
            if source.get("sourceReference") and not os.path.isfile(source.get("path") or ""):
                name = str(source.get("name")).replace("\ua789", ":")  # js-debug's stand-in for a colon
                frame["source"] = {"name": name, "sourceReference": source["sourceReference"]}
        return body

    def on_event(self, event: str, body: Body) -> None:
        if event == "loadedSource" and body.get("differs"):
            path = str(body["source"]["path"])
            if path not in self._warned:
                self._warned |= {path}
                self.host.note(
                    f"The page's source map has another text for {Path(path).name}, so "
                    "its lines may be off. Rebuild, with source maps on in every compiler, and reload."
                )
        super().on_event(event, body)
