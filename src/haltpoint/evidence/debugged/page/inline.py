"""The lines of scripts within HTML. A development server adds to a document, which moves them."""

import contextlib
import difflib
from collections.abc import Container, Iterable
from pathlib import Path

from haltpoint.core.errors import HaltpointError
from haltpoint.core.frames import StackFrame
from haltpoint.core.sources import source_lines
from haltpoint.core.urls import is_page_file
from haltpoint.dap.devtools import DevTools


async def correct(tools: DevTools, stack: Iterable[StackFrame], served_lines: Container[int]) -> None:
    """Gives frames in HTML the lines of their file. One that is not at a served line has been mapped."""
    inline = [e for e in stack if e.file and is_page_file(Path(e.file)) and e.line in served_lines]
    with contextlib.suppress(HaltpointError):
        if inline:
            top = (await tools.send("Page.getFrameTree"))["frameTree"]["frame"]
            sent = await tools.send("Page.getResourceContent", frameId=top["id"], url=top["url"])
            for frame in inline:
                frame.line = _line_in_file(sent["content"].splitlines(), Path(str(frame.file)), frame.line)


def _line_in_file(served: list[str], file: Path, line: int) -> int:
    matcher = difflib.SequenceMatcher(None, served, list(source_lines(file)), autojunk=False)
    for start, start_in_file, size in matcher.get_matching_blocks():
        if start < line <= start + size:
            return line - start + start_in_file
    return line
