"""Reads a Python command line, and changes it and its environment so that the process is watched."""

from __future__ import annotations

import os
import sys

from . import boot

TYPE_CHECKING = False  # A process under a command may load this twice, so it imports little.
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

FIRST = "_HALTPOINT_FIRST"
"""Set for the process that the server starts."""
SCRIPT = "_HALTPOINT_SCRIPT"
"""The script whose place on the command line a `.pyc` file has taken. Empty if none may."""

_SWITCHES = "bBdEiIOPqRsSuv"


class CommandLine:
    """`kind` says what `target` is: a `script`, `module` or `code`. It is `other` for standard input."""

    def __init__(self, argv: Sequence[str]) -> None:
        self.options, rest, self.kind = list(argv[:1]), list(argv[1:]), "script"
        self.is_isolated = False
        while rest and rest[0].startswith("-") and self.kind == "script":
            tail = rest[0][1:].lstrip(_SWITCHES)
            letter, value = tail[:1], tail[1:]
            if rest[0] == "-" or letter not in ("", "c", "m", "W", "X"):
                self.kind = "other"
                break
            switches = rest.pop(0).removesuffix(tail)
            self.options += [switches] if switches != "-" else []
            self.is_isolated |= any(each in switches for each in "IES")
            rest[:0] = [value] if value else []
            if letter in ("W", "X") and rest:
                self.options += ["-" + letter, rest.pop(0)]
            self.kind = {"c": "code", "m": "module"}.get(letter, self.kind)
        self.kind = self.kind if rest else "other"
        self.target, self.args = rest[0] if rest else "", rest[1:]

    @property
    def runs_no_program(self) -> bool:
        is_tracker = self.kind == "code" and self.target.startswith("from multiprocessing.resource_tracker")
        return is_tracker or (self.kind == "other" and self.target in ("-V", "-VV", "--version", "-h"))


def is_python(executable: str) -> bool:
    name = os.path.basename(executable).lower()
    is_named = name.removesuffix(".exe").rstrip("wt").rstrip("0123456789.") in ("python", "pypy")
    return is_named and not name.startswith("python2")


def own_words() -> list[str]:
    """This process's command line."""
    if hasattr(sys, "orig_argv"):
        return list(sys.orig_argv)
    import ctypes

    count, words = ctypes.c_int(), ctypes.POINTER(ctypes.c_wchar_p)()
    ctypes.pythonapi.Py_GetArgcArgv(ctypes.byref(count), ctypes.byref(words))
    return list(words[: count.value])


def with_hook(env: Mapping[str, str], variable: str, separator: str, text: str) -> dict[str, str]:
    """The environment with a text at the front of a variable."""
    held = env.get(variable, "")
    return {**env, variable: held if held.startswith(text) else separator.join(filter(None, (text, held)))}


def watched(
    argv: Sequence[str], env: Mapping[str, str], config: Mapping[str, Any]
) -> tuple[list[str], dict[str, str]]:
    """The command line and environment that run the same Python program, watched as `config` says."""
    line = CommandLine(argv)
    if line.is_isolated and line.kind != "other":
        flag = {"module": ["-m"], "code": ["-c"]}.get(line.kind, [])
        return [*line.options, boot.SCRIPT, ascii(dict(config)), *flag, line.target, *line.args], dict(env)
    hooked = with_hook(env, "PYTHONPATH", os.pathsep, config["hook"])
    if not needs_compiling(line, config):
        return list(argv), hooked
    # No hook sees a script's code. So the process compiles it into this file, which the interpreter runs.
    compiled = os.path.join(config["hook"], f"{os.urandom(4).hex()}-{os.path.basename(line.target)}.pyc")
    return [*line.options, compiled, *line.args], {**hooked, SCRIPT: line.target}


def needs_compiling(line: CommandLine, config: Mapping[str, Any]) -> bool:
    is_file = line.kind == "script" and not line.target.endswith((".pyc", ".pyz", ".zip"))
    return bool(config.get("rewrites") and is_file and not line.target.startswith(("/dev/", "/proc/")))
