"""Runs a program as the interpreter would, where its flags leave no way in but a script of ours."""

from __future__ import annotations

import ast
import builtins
import os
import runpy
import sys
from importlib.machinery import BuiltinImporter, SourceFileLoader
from types import ModuleType

from .commandline import CommandLine, own_words
from .starting import compile_script, install_host, put_first_on_path

_launcher = sys.modules["__main__"]  # Its globals must outlive its replacement.


def run(config: str, words: list[str], modules_at_start: set[str]) -> None:
    line, code = CommandLine(["python", *words]), None
    path = os.path.join(os.getcwd(), line.target)
    if line.kind == "script" and not (os.path.isdir(path) or _is_archive(path)):
        try:
            code = compile_script(line.target)
        except Exception:  # The interpreter says best what is wrong.
            os.execv(sys.executable, [sys.executable, *CommandLine(own_words()).options[1:], *words])
    sys.argv[:] = [{"code": "-c", "module": "-m"}.get(line.kind, line.target), *line.args]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[-len(words) - 2 :] = words
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__loader__=BuiltinImporter, __builtins__=builtins)
    if "__annotations__" in vars(_launcher):
        main.__annotations__ = {}
    program = install_host(ast.literal_eval(config), line, modules_at_start)
    run_module = runpy._run_module_as_main  # type: ignore[attr-defined]
    if line.kind == "code":
        put_first_on_path("")
        exec(compile(line.target, "<string>", "exec", dont_inherit=True), vars(main))
    elif line.kind == "module":
        put_first_on_path(os.getcwd())
        run_module(line.target, True)
    elif code is None:
        sys.path.insert(0, path)
        run_module("__main__", False)
    else:
        put_first_on_path(os.path.dirname(os.path.realpath(path)))
        vars(main).update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
        exec(program.rewrite(code, "__main__"), vars(main))


def _is_archive(path: str) -> bool:
    if path.endswith(".py"):
        return False
    import zipfile

    return zipfile.is_zipfile(path)
