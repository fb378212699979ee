"""Starts the program's Python children under the probe too. Their environment stays as it is."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..relaunch import through_boot


def install(config: dict[str, Any], before_exec: Callable[[], None]) -> None:
    settings = json.dumps(config)

    def probed(argv: Sequence[Any]) -> Any:
        return through_boot([os.fsdecode(word) for word in argv], settings) or argv

    def watched(execute: Callable[..., Any]) -> Any:
        def replace_process(path: Any, argv: Sequence[Any], *rest: Any, **options: Any) -> Any:
            before_exec()
            return execute(path, probed(argv), *rest, **options)

        return replace_process

    os.execv, os.execve = watched(os.execv), watched(os.execve)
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
