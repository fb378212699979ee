"""Starts the program's Python children under the probe too. Their environment stays as it is."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from .. import boot

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?w?(\.exe)?", re.IGNORECASE)
_FLAGS = re.compile(r"-([bBdEIOPqsSuv]*)([cmWX]?)(.*)", re.DOTALL)


def install(config: dict[str, Any]) -> None:
    def probed(argv: Sequence[Any]) -> Any:
        return under_probe([os.fsdecode(word) for word in argv], config) or argv

    if sys.platform == "win32":
        import _winapi
        import subprocess

        create = _winapi.CreateProcess

        def create_process(program: Any, line: Any, *rest: Any) -> Any:
            # multiprocessing writes its own command line, with every word in quotes.
            if isinstance(line, str) and line.endswith(' "--multiprocessing-fork"'):
                line = subprocess.list2cmdline(probed(re.findall(r'"([^"]*)"', line)))
            return create(program, line, *rest)

        _winapi.CreateProcess = create_process
        execute = subprocess.Popen._execute_child  # type: ignore[attr-defined]

        def execute_child(self: Any, argv: Any, *rest: Any) -> Any:
            return execute(self, argv if isinstance(argv, (str, bytes, os.PathLike)) else probed(argv), *rest)

        subprocess.Popen._execute_child = execute_child  # type: ignore[attr-defined]
        return
    import _posixsubprocess

    fork_exec, posix_spawn = _posixsubprocess.fork_exec, os.posix_spawn
    _posixsubprocess.fork_exec = lambda argv, *rest: fork_exec(probed(argv), *rest)
    os.posix_spawn = lambda path, argv, *rest, **options: posix_spawn(path, probed(argv), *rest, **options)


def under_probe(argv: list[str], config: dict[str, Any]) -> list[str] | None:
    """The command line that runs the same Python program through `boot.py`; None if it runs none."""
    if not argv or not _PYTHON.fullmatch(os.path.basename(argv[0])) or "python2" in argv[0]:
        return None
    options, rest, kind = argv[:1], argv[1:], "script"
    while rest and rest[0].startswith("-") and kind == "script":
        flags = _FLAGS.fullmatch(rest.pop(0))
        if not flags or not (flags[2] or (flags[1] and not flags[3])):
            return None
        options += ["-" + flags[1]] if flags[1] else []
        rest[:0] = [flags[3]] if flags[3] else []
        if flags[2] in ("W", "X") and rest:
            options += ["-" + flags[2], rest.pop(0)]
        kind = {"c": "code", "m": "module"}.get(flags[2], kind)
    if not rest or boot.SCRIPT in argv or rest[0].startswith(boot.RESOURCE_TRACKER):
        return None
    return [*options, boot.SCRIPT, json.dumps({**config, "child": True, "kind": kind}), "--file", *rest]
