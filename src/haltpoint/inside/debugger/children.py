"""Starts Python child processes through our own entry point, so that they get the same amendments."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

import pydevd
from _pydev_bundle import pydev_monkey
from _pydevd_bundle import pydevd_command_line_handling

from .. import boot
from .patching import around

_RUN_BOOT = f"exec(compile(open({boot.SCRIPT!r}, 'rb').read(), {boot.SCRIPT!r}, 'exec'), "

inherited_config: Mapping[str, object] = {}


@around(pydev_monkey, "_is_managed_arg")
def _is_already_debugged(original: Any, word: str | bytes) -> Any:
    return os.fsdecode(word) == boot.SCRIPT or original(word)


@around(pydev_monkey, "_get_apply_arg_patching")
def _only_while_connected(original: Any) -> Any:
    return pydevd.get_global_debugger() is not None and original()


@around(pydevd_command_line_handling, "setup_to_argv")
def _arguments_for_child(*_: object, **__: object) -> list[str]:
    return [boot.SCRIPT, _child_config("script")]


def _child_config(kind: str) -> str:
    return json.dumps({**inherited_config, "child": True, "kind": kind})


@around(pydev_monkey, "_get_python_c_args")
def _code_for_child(_: Any, host: str, port: int, code: str | bytes, *rest: Any) -> str | bytes:
    text = os.fsdecode(code)
    if text.startswith((_RUN_BOOT, boot.RESOURCE_TRACKER)):
        return code
    words = [_child_config("code"), "--file", text]
    names = {"__name__": "__main__", "__file__": boot.SCRIPT, "WORDS": words}
    wrapped = f"{_RUN_BOOT}{names!a})"
    return wrapped if isinstance(code, str) else os.fsencode(wrapped)
