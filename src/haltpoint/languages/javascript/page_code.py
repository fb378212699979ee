"""Tells the project's code from the rest of a page's, and says why a file is not among it."""

import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.core.frames import StackFrame
from haltpoint.languages.base import Unbound
from haltpoint.languages.javascript import JavaScript

_TOOLING = re.compile(
    r"node_modules|[\\/]\.vite[\\/]|@vite[\\/]|@react-refresh|@id[\\/]|webpack[\\/](runtime|bootstrap)|<eval>|^VM\d"
)
_CATCHERS = (
    "executeDispatch|invokeGuardedCallback|react.stack.bottom.frame|renderWithHooks|callWithErrorHandling"
)


class PageCode(JavaScript):
    def is_library(self, frame: StackFrame) -> bool:
        return super().is_library(frame) or bool(_TOOLING.search(frame.file or ""))

    def caught_by_runtime(self) -> str | None:
        """React and Vue catch what a handler or a component throws, to report it later."""
        return f"error instanceof Error && /{_CATCHERS}/.test(error.stack)"

    def is_harmless(self, stack: Sequence[StackFrame], wants_caught: bool) -> bool:
        own = [each for each in stack if not self.is_library(each)]
        if own:
            return not wants_caught and any(self.outline(str(e.file)).is_guarded(e.line) for e in own)
        # What is left is a script without a source map, unless `evaluate` or a library has thrown.
        names = [each.file or each.source_name or "" for each in stack]
        return all(name == "repl" or _TOOLING.search(name) for name in names)

    def why_unbound(self, asked: Unbound) -> str | None:
        if asked.file is None or not asked.loaded:
            return None
        own = [Path(each) for each in asked.loaded if not _TOOLING.search(each)]
        # A bundle may be a file of the project too, but not beside its sources.
        sources = next((each for each in asked.file.parents if each.parent == self.root), self.root)
        if any(each.is_relative_to(sources) and each.suffix != ".html" and each.is_file() for each in own):
            return (
                "the page has not loaded this file. It binds when the page imports it or starts its worker: "
                "go to the route that uses it, or check url"
            )
        names = sorted({each.name.partition("?")[0] for each in own if ".js" in each.name})
        seen = f" ({', '.join(names[:3])})" if names else ""
        return (
            f"no script that the page has loaded{seen} has a source map for this file. Build with them "
            "(Vite: build.sourcemap; webpack: devtool 'source-map'), and check that cwd is the page's project"
        )
