"""`trace_call`: counts the calls of a function, and follows the one that is asked for."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from .. import frames, tracing
from . import syntax
from .following import Follower
from .sites import Site, Trace, defines, functions_named, most_likely_meant
from .stacks import Data


class CallSite(Site):
    def __init__(self, trace: CallTrace, name: str, file: str, function: Any) -> None:
        self.trace, self.name = trace, name
        self.outline = syntax.Outline(function)
        super().__init__(file, function.lineno)

    def reset(self) -> None:
        super().reset()
        self.follower: Follower | None = None

    def matched(self) -> None:
        self.hits += 1
        if self.hits == self.trace.call and not self._is_under_users():
            trace, frame = self.trace, sys._getframe(1)
            self.follower = Follower(frame, self.outline, trace.question, trace.send_now, self._on_displaced)

    def _is_under_users(self) -> bool:
        """Whether this is a library's namesake of a user's function, whose follower it would displace."""
        followed = (each for each in self.trace.sites.values() if each.follower)
        return frames.is_library(self.file) and any(not frames.is_library(each.file) for each in followed)

    def _on_displaced(self) -> None:
        text = f"{tracing.DISPLACED}, so the rest of the call of {self.name} was not followed"
        self.trace.send_now()
        self.trace.unseen("tracer", text)

    @property
    def progress(self) -> int:
        return self.passes + (self.follower.progress if self.follower else 0)

    def report(self) -> Data:
        report = {"name": self.name, "file": self.file, "line": self.line}
        report |= {"calls": self.passes, "matches": self.hits}
        if self.when_error:
            report["when_error"] = self.when_error
        return report | (self.follower.report() if self.follower else {})


class CallTrace(Trace[CallSite]):
    def __init__(
        self, question: Data, send_now: Callable[[], None], unseen: Callable[[str, str], None]
    ) -> None:
        super().__init__(question["when"], send_now)
        self.function: str = question["function"]
        self.call: int = question["call"]
        self.question = question
        self.unseen = unseen
        tracing.stand_in()  # before the program can bind `sys.settrace` to a name

    def wants(self, path: str, code: CodeType | None) -> bool:
        return defines(code, path, self.function)

    def rewrite(self, tree: ast.Module, path: str, module: str) -> None:
        for name, function in functions_named(self.function, tree, path, module):
            key = (path, function.lineno)
            site = self.sites[key] = self.sites.get(key) or CallSite(self, name, path, function)
            syntax.insert_first(function, site.guarded(self.when, "SITE.matched()", function.lineno))

    def report(self) -> Data:
        return {"lives": [site.report() for site in most_likely_meant(list(self.sites.values()))[:200]]}
