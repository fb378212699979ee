"""Starts Python child processes through our own entry point, so that they get the same amendments."""

from __future__ import annotations

import json
import os
from typing import Any

import pydevd
from _pydev_bundle import pydev_monkey
from _pydevd_bundle import pydevd_command_line_handling

from .. import boot
from .patching import config, wrap

_BOOT = os.path.join(boot.FOLDER, "boot.py")
_RUN_BOOT = f"exec(compile(open({_BOOT!r}, 'rb').read(), {_BOOT!r}, 'exec'), "


def install() -> None:
    wrap(pydev_monkey, "_is_managed_arg", lambda original, word: os.fsdecode(word) == _BOOT or original(word))
    wrap(pydev_monkey, "_get_apply_arg_patching", lambda original: _is_connected() and original())
    wrap(pydev_monkey, "_get_python_c_args", _code_for_child)
    wrap(pydevd_command_line_handling, "setup_to_argv", lambda *_, **__: [_BOOT, _child_config("script")])


def _is_connected() -> bool:
    return pydevd.get_global_debugger() is not None


def _child_config(kind: str) -> str:
    return json.dumps({**config, "child": True, "kind": kind})


def _code_for_child(_: Any, host: str, port: int, code: str | bytes, *rest: Any) -> str | bytes:
    text = os.fsdecode(code)
    # multiprocessing's resource tracker runs none of the user's code.
    if text.startswith((_RUN_BOOT, "from multiprocessing.resource_tracker")):
        return code
    names = {"__name__": "__main__", "__file__": _BOOT, "WORDS": [_child_config("code"), "--file", text]}
    wrapped = f"{_RUN_BOOT}{names!a})"
    return wrapped if isinstance(code, str) else os.fsencode(wrapped)
