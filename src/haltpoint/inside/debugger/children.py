"""Debugs the program's children: those that fork, and those that `inside/children.py` leads to us."""

from __future__ import annotations

import os
from typing import Any

import pydevd
from _pydev_bundle import pydev_monkey

from .patching import around, send_event


@around(pydev_monkey, "patch_new_process_functions")
def _follow_forks_only(_: Any) -> None:
    if hasattr(os, "fork"):
        pydev_monkey.monkey_patch_os("fork", pydev_monkey.create_fork)


@around(pydev_monkey, "_get_apply_arg_patching")
def _only_while_connected(original: Any) -> Any:
    return pydevd.get_global_debugger() is not None and original()


def send_unseen(kind: str, text: str) -> None:
    if (debugger := pydevd.get_global_debugger()) is not None:
        send_event(debugger, "unseen", {"kind": kind, "text": text})


def before_exec() -> None:
    pydev_monkey.send_process_about_to_be_replaced()
