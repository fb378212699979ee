"""Hosts pydevd, debugpy's engine, in the debugged program, and connects it straight to the server.

Leaving out debugpy's adapter and launcher saves two interpreter starts and a relay. The modules here each
amend one part of pydevd. One that does not apply, because pydevd has changed, is left out, and the server
then treats that part as it does for a stock debugpy that it attaches to.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from typing import Any

from ..program import Program

AMENDMENTS = ("speed", "children", "stepping", "turns", "breakpoints", "exceptions", "values", "lifetime")
_ENVIRONMENT = {"PYDEVD_DISABLE_FILE_VALIDATION": "1", "PYDEVD_USE_FRAME_EVAL": "NO"}


def main(config: dict[str, Any], program: Program) -> None:
    """Runs the program under the debugger."""
    try:
        connect(config)
    except OSError:
        if not config.get("child"):  # a child outlives a session that has let its parent go
            raise
    from .exceptions import stop_at_failure

    program.run(stop_at_failure)


def attach(config: dict[str, Any]) -> None:
    """Connects a process that is already running, and lets it go on."""
    connect(config, wait=False)


def connect(config: dict[str, Any], wait: bool = True) -> None:
    """Connects this process to the server, and by default waits until its breakpoints are set."""
    pydevd = _import_pydevd(config["pydevd"])
    from . import patching

    is_first = not patching.config
    patching.config.update(config)
    if is_first:
        for name in AMENDMENTS:
            with contextlib.suppress(ImportError, AttributeError):
                importlib.import_module(f"{__name__}.{name}").install()
                patching.applied.append(name)
    earlier = pydevd.get_global_debugger()
    if earlier is not None:
        earlier.dispose_and_kill_all_pydevd_threads()
    pydevd.SetupHolder.setup = None
    pydevd.settrace(
        host="127.0.0.1",
        port=config["port"],
        client_access_token=config["token"],
        protocol="dap",
        suspend=False,
        wait_for_ready_to_run=wait,
        patch_multiprocessing=config.get("children", True),
        notify_stdin=False,
        dont_trace_start_patterns=(os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep,),
    )


def _import_pydevd(folder: str) -> Any:
    """Leaves the environment and `sys.path` as they were."""
    added = {name: value for name, value in _ENVIRONMENT.items() if name not in os.environ}
    path, no_bytecode = sys.path[:], sys.dont_write_bytecode
    sys.dont_write_bytecode = False  # compiling pydevd anew would cost a second on every launch
    os.environ.update(added)
    sys.path.insert(0, folder)
    try:
        import pydevd
    finally:
        sys.path[:], sys.dont_write_bytecode = path, no_bytecode
        for name in added:
            del os.environ[name]
    pydevd.config("http_json", "debugpy-dap")
    return pydevd
