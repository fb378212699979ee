"""Hosts pydevd, debugpy's engine, in the debugged program, and connects it straight to the server.

Leaving out debugpy's adapter and launcher saves two interpreter starts and a relay. The modules here each
amend one part of the pydevd in the debugpy release that haltpoint pins.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any, TypedDict

from .. import boot, collecting, frames, preview
from ..program import Program
from . import isolation, threads, unused

_ENVIRONMENT = {
    "PYDEVD_DISABLE_FILE_VALIDATION": "1",
    "PYDEVD_USE_FRAME_EVAL": "NO",
    "PYDEVD_APPLY_PATCHING_TO_HIDE_PYDEVD_THREADS": "0",
    "GEVENT_SUPPORT": "0",
    # Its compiled form cannot be amended, and leaves a caller's exception in a generator's `sys.exc_info()`.
    "PYDEVD_USE_CYTHON": "NO",
}


class Config(TypedDict, total=False):
    pydevd: str  # the folder to import it from
    hook: str  # the folder of our sitecustomize.py
    crashes: str  # the folder to describe a native crash in
    port: int
    token: str
    redact: bool
    children: bool  # whether to debug child processes
    child: bool  # whether this process is one


class WrongPydevd(Exception):
    """The process has a pydevd that our amendments do not fit."""


def main(config: Config, program: Program) -> None:
    """Connects a program that is about to start."""
    try:
        with collecting.Paused():
            pydevd = _load_pydevd(config, is_starting=True)
            for name in ("testing", "probe.crashes"):  # Importing is slower once the thread is traced.
                boot.load(name)
        _connect(pydevd, config, wait=True)
    except WrongPydevd as error:
        sys.exit(str(error))
    except OSError as error:
        if not config.get("child"):  # A child may outlive a session that has detached from its parent.
            sys.exit(f"Cannot reach the debugger: {error}")
    from ..probe import comprehensions
    from ..testing import Tests
    from . import children
    from .exceptions import send_note, stop_at_failure
    from .patching import send_unseen

    Tests(stop_at_failure, on_tracer_taken=send_note).install()
    comprehensions.install()
    if "crashes" in config:
        _note_crashes(config["crashes"])
    program.on_uncaught(stop_at_failure)
    program.shared_modules = ("pydev", "_pydev", "threading")
    if config.get("children", True):
        program.children.follow(children.before_exec, send_unseen)
    else:
        send_unseen("process", "child processes are not debugged, since `subProcess` is false")


def _note_crashes(folder: str) -> None:
    """pydevd dies with the process, so the place of a crash is left in a file."""
    from json import dumps

    from ..probe import crashes

    def write(crash: dict[str, Any]) -> None:
        path = os.path.join(folder, f"{os.getpid()}.json")
        with contextlib.suppress(OSError), open(path, "w", encoding="utf-8") as file:
            file.write(dumps(crash))

    crashes.install(write, lambda: None)


def attach(config: Config) -> None:
    """Connects a process that is already running, and lets it go on."""
    is_first = "pydevd" not in sys.modules
    _connect(_load_pydevd(config), config, wait=False)
    if is_first:
        from . import leaving, uncaught

        uncaught.watch_running_program()
        leaving.report_earlier_hooks()


def _connect(pydevd: Any, config: Config, wait: bool) -> None:
    """Connects this process to the server. With `wait`, returns once its breakpoints are set."""
    pydevd.config("http_json", "debugpy-dap")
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
        dont_trace_start_patterns=(boot.FOLDER + os.sep, config.get("hook", boot.FOLDER) + os.sep),
    )


def _load_pydevd(config: Config, is_starting: bool = False) -> Any:
    """An amended pydevd. One that the program has imported cannot be isolated, and keeps its own tracing."""
    is_first = "pydevd" not in sys.modules
    with _keeping_bytecode(), contextlib.ExitStack() as stack:
        if is_first:
            stack.enter_context(isolation.isolating())
            frames.import_standard = isolation.import_privately
        with unused.left_out():
            if is_first:
                stack.enter_context(threads.installed(is_starting))
            pydevd = _import_pydevd(config["pydevd"])
        _amend(pydevd, config, is_first)
    return pydevd


@contextlib.contextmanager
def _keeping_bytecode() -> Iterator[None]:
    """Compiling pydevd and the amendments anew would cost a second on every launch."""
    no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        yield
    finally:
        sys.dont_write_bytecode = no_bytecode


def _amend(pydevd: Any, config: Config, is_isolated: bool) -> None:
    """Applies every amendment, or raises `WrongPydevd` and applies none. Importing one registers it."""
    try:
        from . import (  # noqa: F401
            ahead,
            breakpoints,
            children,
            exceptions,
            lifetime,
            patching,
            speed,
            stepping,
            values,
        )

        if is_isolated:
            from . import crowds, footprint, leaving, signals, skipped, uncaught  # noqa: F401

            boot.load("debugger.monitors" if sys.version_info >= (3, 12) else "debugger.tracers")
    except (ImportError, AttributeError) as error:
        folder = os.path.dirname(pydevd.__file__)
        remedy = (
            "Install haltpoint again."
            if os.path.samefile(folder, config["pydevd"])
            else "The program imported it first. Start it without that, or attach to its debugpy by connect."
        )
        problem = f"{folder} is not from the debugpy release that haltpoint pins ({error})."
        raise WrongPydevd(f"Cannot debug this process: {problem} {remedy}") from None
    if patching.apply():
        children.watch_forks()
    breakpoints.count_every_pass()
    pydevd.install_breakpointhook(lifetime.breakpoint_hook)
    preview.redact = config.get("redact", True)


def _import_pydevd(folder: str) -> Any:
    """The process's pydevd if it has one, else the folder's. Restores the environment and `sys.path`."""
    own = {name: os.environ[name] for name in _ENVIRONMENT if name in os.environ}
    path = sys.path[:]
    os.environ.update(_ENVIRONMENT)
    sys.path.insert(0, folder)
    try:
        import pydevd
    finally:
        sys.path[:] = path
        for name in _ENVIRONMENT:
            del os.environ[name]
        os.environ.update(own)
    return pydevd
