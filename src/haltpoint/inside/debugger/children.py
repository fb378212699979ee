"""Debugs the program's children: those that fork, and those that `inside/children.py` leads to us."""

from __future__ import annotations

import os
import sys
from typing import Any

import pydevd
from _pydev_bundle import pydev_monkey

from .. import frames, hidden
from .patching import around

_is_following = False


@around(pydev_monkey, "patch_new_process_functions")
def _follow_forks_only(_: Any) -> None:
    global _is_following
    _is_following = True


def _after_fork() -> None:
    """Connects the child anew, or else turns off the debugger, whose threads the child does not have."""
    debugger = pydevd.get_global_debugger()
    if debugger is None:
        return
    debugger.pydb_disposed = True
    is_about_to_exec = any(
        each.f_code.co_name == "_execute_child" for each in frames.callers(sys._getframe())
    )
    try:
        pydev_monkey._on_forked_process(setup_tracing=_is_following and not is_about_to_exec)
    except OSError:  # The server has gone.
        pydevd.set_global_debugger(None)


def watch_forks() -> None:
    """Unlike a wrapper of `os.fork`, it sees `forkpty` too, and adds no frame to a warning."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=hidden.silence_fork_warning, after_in_child=_after_fork)


def before_exec() -> None:
    pydev_monkey.send_process_about_to_be_replaced()
