"""What the traces share: code that is put into the program, and the object that it calls."""

from __future__ import annotations

import ast
import builtins
import itertools
import os
import sys
from _thread import get_ident
from types import CodeType
from typing import Any

from .. import frames
from .channel import busy
from .failures import headline
from .imports import codes_in

# The outer `try` is for the interpreter's last moments, and for a stack that is already full.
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
except Exception:
    pass
"""
_numbers = itertools.count()


class Site:
    """One place in the program. Its code reaches it under a name among the builtins."""

    def __init__(self, file: str, line: int) -> None:
        self.file, self.line = file, line
        self.key = f"__haltpoint_{next(_numbers)}__"
        vars(builtins)[self.key] = self
        self.reset()

    def reset(self) -> None:
        self.passes = self.hits = self.when_errors = 0
        self.when_error = ""

    def begin(self) -> bool:
        thread = get_ident()
        if thread in busy:
            return False
        busy.add(thread)
        self.passes += 1
        return True

    def end(self) -> None:
        busy.discard(get_ident())

    def when_failed(self) -> None:
        self.when_errors += 1
        self.when_error = self.when_error or current_error()

    def code(self, when: str | None, body: str, line: int, **expressions: str) -> Any:
        """The guarded statement. `body` may use SITE, and the keys of `expressions` in their place."""
        text = _GUARDED.replace("BODY", body.strip().replace("\n", "\n" + " " * 16))
        return self.parse(text, line, WHEN=when or "True", **expressions)

    def parse(self, text: str, line: int, **expressions: str) -> Any:
        replacements = {"SITE": self.key, **expressions}

        class Fill(ast.NodeTransformer):
            def visit_Name(self, node: ast.Name) -> Any:
                return (
                    ast.parse(replacements[node.id].strip(), mode="eval").body
                    if node.id in replacements
                    else node
                )

        statement = Fill().visit(ast.parse(text)).body[0]
        for node in ast.walk(statement):
            if "lineno" in node._attributes:
                vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
        return statement


def current_error() -> str:
    error = sys.exc_info()[1]
    return "" if error is None else headline(error)[:300]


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


def module_name(module: str, path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0] if module in ("__main__", "__mp_main__") else module


def rank(file: str) -> int:
    """Of functions with one name, the user's are meant before a package's, and those before Python's."""
    return 2 if frames.is_standard(file) else int(frames.is_installed(file))
