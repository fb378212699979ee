"""Tells the project's code from the rest of a page's, and says why a file is not among it."""

import re

from haltpoint.core.frames import StackFrame
from haltpoint.languages.base import Unbound
from haltpoint.languages.javascript import JavaScript

_TOOLING = re.compile(
    r"node_modules|[\\/]\.vite[\\/]|@vite[\\/]|@react-refresh|@id[\\/]|webpack[\\/](runtime|bootstrap)|<eval>|^VM\d"
)


class PageCode(JavaScript):
    def is_library(self, frame: StackFrame) -> bool:
        return super().is_library(frame) or bool(_TOOLING.search(frame.file or ""))

    def is_runtime(self, frame: StackFrame) -> bool:
        return self.is_library(frame)

    def why_unbound(self, asked: Unbound) -> str | None:
        if asked.file is None:
            return None
        return "the page has not loaded this file, nor a script with a source map for it"
