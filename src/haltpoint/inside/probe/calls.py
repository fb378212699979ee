"""`trace_call`: counts the calls of a function, and follows the one that is asked for."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from . import syntax
from .following import Follower
from .imports import Rewriter
from .sites import Site, defines, module_name, rank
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
        if self.hits == self.trace.call:
            self.follower = Follower(sys._getframe(1), self.outline, self.trace.seconds, self.trace.on_news)

    def report(self) -> Data:
        report = {
            "name": self.name,
            "file": self.file,
            "line": self.line,
            "calls": self.passes,
            "matches": self.hits,
        }
        if self.when_error:
            report["when_error"] = self.when_error
        return {**report, **(self.follower.report() if self.follower else {})}


class CallTrace(Rewriter):
    def __init__(self, question: Data, on_news: Callable[[], None]) -> None:
        self.function: str = question["function"]
        self.when: str | None = question["when"]
        self.call: int = question["call"]
        self.seconds: float = question["seconds"]
        self.on_news = on_news
        self._sites: dict[tuple[str, int], CallSite] = {}

    def wants(self, path: str, code: CodeType | None) -> bool:
        return defines(code, path, self.function)

    def rewrite(self, tree: ast.Module, path: str, module: str) -> None:
        for name, function in list(syntax.functions(tree, module_name(module, path))):
            if syntax.is_named(name, self.function):
                key = (path, function.lineno)
                site = self._sites[key] = self._sites.get(key) or CallSite(self, name, path, function)
                start = site.code(self.when, "SITE.matched()", function.lineno)
                function.body.insert(syntax.first_runnable(function.body), start)

    def reset(self) -> None:
        for site in self._sites.values():
            site.reset()

    @property
    def progress(self) -> int:
        sites = list(self._sites.values())
        return sum(1 + site.passes + (site.follower.progress if site.follower else 0) for site in sites)

    def report(self) -> Data:
        sites = list(self._sites.values())
        best = min((rank(site.file) for site in sites), default=0)
        return {"lives": [site.report() for site in sites if rank(site.file) == best][:200]}
