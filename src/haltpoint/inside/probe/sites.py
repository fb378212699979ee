"""What `trace_values` and `trace_call` share: the code inserted into the program, and the object it calls."""

from __future__ import annotations

import ast
import gc
import itertools
import os
import sys
from _thread import get_ident
from collections.abc import Callable
from types import CodeType
from typing import Any, Generic, TypeVar

from .. import frames, interruptions
from ..guarded import exception_text
from . import syntax
from .channel import busy
from .imports import MARK, Rewriter, codes_in
from .stacks import Data

# The outer `try` is for the interpreter's last moments, and for a stack that is already full.
# It lets through what a signal handler raises, which is the program's.
_GUARDED = """
try:
    if SITE.begin():
        try:
            if WHEN:
                BODY
        except Exception:
            SITE.when_failed()
        finally:
            SITE.end()
except BaseException:
    try:
        SITE.confirm_interruption()
    except Exception:
        pass
    else:
        raise
"""
_numbers = itertools.count()
# Unlike the builtins, which the program can see and replace, this outlasts the last finalizer.
_shared = gc.get_referents(vars(type(...)))[0]


def share(value: object) -> str:
    """An expression that gives the value in any of the program's code."""
    key = f"{MARK}{next(_numbers)}__"
    _shared[key] = value
    return f"(...).{key}"


def fill(text: str, line: int, **expressions: str) -> Any:
    """The statement in `text`, placed on `line`, with each key of `expressions` replaced by its value."""

    class Fill(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> Any:
            source = expressions.get(node.id)
            return node if source is None else ast.parse(source.strip(), mode="eval").body

    statement = Fill().visit(ast.parse(text)).body[0]
    for node in syntax.walk(statement):
        if "lineno" in node._attributes:
            vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    return statement


class Site:
    """One traced place in the program. The inserted code gets it by the expression `key`."""

    def __init__(self, file: str, line: int) -> None:
        self.file, self.line = file, line
        self.key = share(self)
        self.reset()

    def reset(self) -> None:
        self.passes = self.hits = self.when_errors = 0
        self.when_error = ""

    @property
    def progress(self) -> int:
        return self.passes

    def begin(self) -> bool:
        """Counts a pass. Returns False, and counts nothing, if the thread is already in the probe's code."""
        thread = get_ident()
        if thread in busy:
            return False
        busy.add(thread)
        self.passes += 1
        return True

    def end(self) -> None:
        busy.discard(get_ident())

    def confirm_interruption(self) -> None:
        """Returns if the error being handled is the program's to get. Fails if not, or if it cannot run."""
        if not interruptions.is_interruption() and isinstance(sys.exc_info()[1], Exception):
            raise LookupError
        busy.discard(get_ident())  # The handler may have run within `begin` or `end`.

    def when_failed(self) -> None:
        interruptions.pass_on()
        self.when_errors += 1
        self.when_error = self.when_error or current_error()

    def guarded(self, when: str | None, body: str, line: int, **expressions: str) -> Any:
        """A statement that runs `body` if `when` holds, and hides its errors. See `parse` for the rest."""
        text = _GUARDED.replace("BODY", body.strip().replace("\n", "\n" + " " * 16))
        return self.parse(text, line, WHEN=when or "True", **expressions)

    def parse(self, text: str, line: int, **expressions: str) -> Any:
        """As `fill`, with SITE standing for this site."""
        return fill(text, line, SITE=self.key, **expressions)


_Site = TypeVar("_Site", bound=Site)


class Trace(Rewriter, Generic[_Site]):
    """Puts sites into the program, and reports what they saw. `send_now` sends the report to the server."""

    def __init__(self, when: str | None, send_now: Callable[[], None]) -> None:
        self.when, self.send_now = when, send_now
        self.sites: dict[tuple[object, ...], _Site] = {}

    def reset(self) -> None:
        for site in self.sites.values():
            site.reset()

    def send_each_pass(self) -> None:
        """For the interpreter's last moments, when finalizers still run and our thread does not."""

        def end() -> None:
            self.send_now()
            busy.discard(get_ident())

        for site in list(self.sites.values()):
            site.end = end  # type: ignore[method-assign]

    @property
    def progress(self) -> int:
        """A number that changes whenever the report does."""
        return sum(1 + site.progress for site in list(self.sites.values()))

    def report(self) -> Data:
        raise NotImplementedError


def current_error() -> str:
    error = sys.exc_info()[1]
    return "" if error is None else exception_text(error)[:300]


def defines(code: CodeType | None, path: str, function: str) -> bool:
    """Whether a file may define a function of that name."""
    name = function.replace(":", ".").rpartition(".")[2]
    if code is not None:
        return any(each.co_name == name for each in codes_in(code))
    try:
        with open(path, "rb") as file:
            return f"def {name}".encode() in file.read()
    except OSError:
        return False


def functions_named(wanted: str, tree: ast.Module, path: str, module: str) -> list[tuple[str, Any]]:
    """The functions of a module that go by a name, each with its qualified name."""
    if module in ("__main__", "__mp_main__"):
        module = os.path.splitext(os.path.basename(path))[0]
    return [(name, node) for name, node in syntax.functions(tree, module) if syntax.is_named(name, wanted)]


def most_likely_meant(sites: list[_Site]) -> list[_Site]:
    """The sites in the user's code; failing those, the ones in packages; failing those, Python's own."""
    ranks = [2 if frames.is_standard(site.file) else int(frames.is_installed(site.file)) for site in sites]
    best = min(ranks, default=0)
    return [site for site, rank in zip(sites, ranks) if rank == best]
