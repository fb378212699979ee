"""Sees the `SystemExit` that ends a program, which the interpreter gives to no hook."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable

from . import syntax
from .sites import fill, share

_GUARDED = """
try:
    pass
except SystemExit:
    REPORT()
    raise
"""


class Exits:
    def __init__(self, on_exit: Callable[[SystemExit], None]) -> None:
        self._on_exit = on_exit
        self._source = share(self._report)

    def guard(self, tree: ast.Module) -> None:
        """Puts a main module's statements in a `try`."""
        start = syntax.first_runnable(tree.body)
        if body := tree.body[start:]:
            first = min(each.lineno for each in (body[0], *getattr(body[0], "decorator_list", ())))
            guarded = fill(_GUARDED, first, REPORT=self._source)
            guarded.body, tree.body[start:] = body, [guarded]

    def _report(self) -> None:
        error = sys.exc_info()[1]
        if isinstance(error, SystemExit) and error.code not in (None, 0):
            self._on_exit(error)
