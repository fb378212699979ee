"""The lines of scripts within HTML. A development server adds to a document, which moves them."""

import contextlib
from collections.abc import Container, Iterable
from pathlib import Path

from haltpoint.core.errors import HaltpointError
from haltpoint.core.frames import StackFrame
from haltpoint.core.sources import source_lines
from haltpoint.core.urls import is_page_file
from haltpoint.dap.devtools import DevTools
from haltpoint.dap.types import Body

EVENTS = ("Debugger.scriptParsed", "Debugger.scriptFailedToParse")


class InlineScripts:
    def __init__(self) -> None:
        self._scripts: list[Body] = []

    def note(self, script: Body) -> None:
        if script.get("startLine") or script.get("startColumn"):
            self._scripts.append(script)

    def address(self, url: str, line: int, column: int) -> str:
        """What the debugger calls the script at a place in a document. It has its own, if it was mapped."""
        for each in reversed(self._scripts):
            start, end = (each["startLine"], each["startColumn"]), (each["endLine"], each["endColumn"])
            if each["url"].endswith(f"/{url}") and start <= (line, column) <= end:
                return str(each["url"])
        return url

    async def correct(self, tools: DevTools, stack: Iterable[StackFrame], served: Container[int]) -> None:
        """Gives frames in HTML the lines of their file. One that is at no `served` line has been mapped."""
        for frame in stack:
            if frame.file and is_page_file(Path(frame.file)) and frame.line in served:
                with contextlib.suppress(HaltpointError):
                    frame.line = await self._line_in_file(tools, frame.file, frame.line)

    async def _line_in_file(self, tools: DevTools, file: str, line: int) -> int:
        text = "\n".join(source_lines(file))
        for script in [e for e in reversed(self._scripts) if e["startLine"] < line <= e["endLine"] + 1]:
            sent = await tools.send("Debugger.getScriptSource", scriptId=script["scriptId"])
            if (start := text.find(sent["scriptSource"])) >= 0:
                return line - int(script["startLine"]) + text.count("\n", 0, start)
        return line
