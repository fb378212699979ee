"""Rewrites code as it is loaded. No `.pyc` file is changed."""

from __future__ import annotations

import ast
import gc
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

from ..frames import is_ours
from ..importing import after_import, rewrite_with


class Rewriter:
    def wants(self, path: str, code: CodeType | None) -> bool:
        """Whether a file needs rewriting. Without `code`, the answer may be yes when in doubt."""
        raise NotImplementedError

    def rewrite(self, tree: ast.Module, path: str, module: str) -> None:
        raise NotImplementedError


_rewriter = Rewriter()
problems: list[str] = []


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
    if is_ours(path) or not _rewriter.wants(path, code):
        return code
    return _compile(path, module) or code


def _compile(path: str, module: str) -> CodeType | None:
    try:
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The first compilation has given them.
            tree = ast.parse(file.read(), path)
            _rewriter.rewrite(tree, path, module)
            return compile(tree, path, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError, RecursionError) as error:
        problems.append(f"{path} could not be probed: {error}")
        return None


def rewrite_loaded(is_wanted: Callable[[str], bool]) -> None:
    """Gives the functions of modules that were loaded before the probe their rewritten code."""
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__file__", None)
        if not (isinstance(path, str) and path.endswith(".py") and not is_ours(path) and is_wanted(path)):
            continue
        code = _compile(path, name)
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
