"""Rewrites code as it is loaded. No `.pyc` file is changed."""

from __future__ import annotations

import ast
import contextlib
import gc
import os
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

from ..frames import is_library, is_ours
from ..hidden import without_warnings
from ..importing import after_import, rewrite_with

MARK = "__haltpoint_"
"""How the names begin that rewritten code uses."""


class Rewriter:
    def wants(self, path: str, code: CodeType | None) -> bool:
        """Whether a file needs rewriting. Without `code`, the answer may be yes when in doubt."""
        raise NotImplementedError

    def rewrite(self, tree: ast.Module, path: str, module: str) -> None:
        raise NotImplementedError


_rewriter = Rewriter()
problems: list[str] = []
_compiled: set[str] = set()
_offered: list[CodeType | None] = [None]
is_main: Callable[[str], bool] = lambda module: False  # noqa: E731
guard_main: Callable[[ast.Module], None] | None = None
"""Rewrites the module for which `is_main` holds, after the rewriter has."""
on_unseen: Callable[[str], None] = problems.append


def install(rewriter: Rewriter) -> None:
    """Has `rewriter` see all the code that is loaded from now on."""
    global _rewriter
    _rewriter = rewriter
    rewrite_with(rewritten)
    after_import("_pytest.assertion.rewrite", _hook_pytest)
    after_import("runpy", _hook_runpy)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from codes_in(constant)


def rewritten(code: CodeType, module: str) -> CodeType:
    """The file's code as the rewriter makes it, or `code` itself if it is not wanted."""
    path = code.co_filename
    is_wanted = not is_ours(path) and _rewriter.wants(path, code)
    guard = guard_main if is_main(module) and not is_library(path) else None
    if is_wanted or guard:
        code = _compile(path, module, is_wanted, guard) or code
    _offered[0] = code
    return code


def _compile(
    path: str, module: str, is_wanted: bool = True, guard: Callable[[ast.Module], None] | None = None
) -> CodeType | None:
    _compiled.add(path)
    try:
        with open(path, "rb") as file, without_warnings():  # The first compilation has given them.
            tree = ast.parse(file.read(), path)
            if is_wanted:
                _rewriter.rewrite(tree, path, module)
            if guard:
                guard(tree)
            return compile(tree, path, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError, RecursionError) as error:
        on_unseen(f"{path} could not be traced ({error})")
        return None


def watch_other_loaders(files: set[str], unseen: Callable[[str], None]) -> None:
    """Tells `unseen` of wanted code that runs as it is: from an archive, `exec` or another import hook."""
    global on_unseen
    on_unseen = unseen
    names = {os.path.basename(each) for each in files}

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "exec" and (event != "open" or not names):
            return
        with contextlib.suppress(Exception):
            if event == "exec":
                _check_code(arguments[0])
            elif os.path.basename(arguments[0]) in names:
                _check_reading(os.fspath(arguments[0]), sys._getframe(1))

    sys.addaudithook(audit)


def _check_code(code: CodeType) -> None:
    path = code.co_filename
    if code is _offered[0] or is_ours(path) or not code.co_names or not _rewriter.wants(path, code):
        return
    if not any(name.startswith(MARK) for each in codes_in(code) for name in each.co_names):
        on_unseen(f"code of {path} was run by exec or a loader of its own, which cannot be traced")


def _check_reading(path: str, reader: FrameType) -> None:
    """Text that is given to `exec` has no file's name."""
    if "exec" in reader.f_code.co_names and path not in _compiled and _rewriter.wants(path, None):
        on_unseen(f"{path} was read as text, and what exec runs cannot be traced")


def rewrite_loaded(is_wanted: Callable[[str], bool]) -> None:
    """Gives the functions of modules that were loaded before the probe their rewritten code."""
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__file__", None)
        if not (isinstance(path, str) and path.endswith(".py") and not is_ours(path) and is_wanted(path)):
            continue
        code = _compile(path, name)
        on_unseen(f"{path} was loaded as Python started, before it could be traced")
        fresh = {(each.co_name, each.co_firstlineno): each for each in (codes_in(code) if code else ())}
        for function in gc.get_objects():
            if type(function) is FunctionType and function.__globals__ is vars(module):
                old = function.__code__
                new = fresh.get((old.co_name, old.co_firstlineno))
                if new and new.co_freevars == old.co_freevars:
                    function.__code__ = new


def _hook_runpy(runpy: Any) -> None:
    """Rewrites what runpy loads, such as the main script of a child that multiprocessing spawns."""
    read = runpy._get_code_from_file

    def get_code_from_file(*arguments: Any) -> Any:
        found = read(*arguments)
        if type(found) is tuple:
            return (rewritten(found[0], "__main__"), *found[1:])
        return rewritten(found, "__main__")

    runpy._get_code_from_file = get_code_from_file


def _hook_pytest(pytest: Any) -> None:
    """Rewrites test modules, which pytest loads and caches itself."""
    rewrite_asserts, read, write = pytest.rewrite_asserts, pytest._read_pyc, pytest._write_pyc
    probed: set[str] = set()

    def read_pyc(source: Any, *arguments: Any) -> Any:
        code = read(source, *arguments)
        return None if _rewriter.wants(os.fspath(source), code) else code

    def rewrite(tree: ast.Module, source: bytes, path: str | None = None, *arguments: Any) -> None:
        if path and _rewriter.wants(path, None):
            probed.add(path)
            _rewriter.rewrite(tree, path, os.path.splitext(os.path.basename(path))[0])
        rewrite_asserts(tree, source, path, *arguments)

    def write_pyc(state: Any, code: CodeType, *arguments: Any) -> Any:
        return code.co_filename not in probed and write(state, code, *arguments)

    pytest.rewrite_asserts, pytest._read_pyc, pytest._write_pyc = rewrite, read_pyc, write_pyc
