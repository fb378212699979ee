"""Turns the command line of a Python program into one that runs it through `boot.py`."""

from __future__ import annotations

import os
import sys

from . import boot

TYPE_CHECKING = False  # Every Python process under a command loads this twice, so it imports little.
if TYPE_CHECKING:
    from typing import Any

_SWITCHES = "bBdEIOPqsSuv"


def through_boot(argv: list[str], config: str) -> list[str] | None:
    """None if `argv` runs no Python program, or runs it so already. `config` is a JSON object."""
    name = os.path.basename(argv[0]).lower() if argv else ""
    is_python = name.removesuffix(".exe").rstrip("wt").rstrip("0123456789.") in ("python", "pypy")
    if not is_python or name.startswith("python2") or any(boot.SCRIPT in word for word in argv):
        return None
    options, rest, kind = argv[:1], argv[1:], "script"
    while rest and rest[0].startswith("-") and kind == "script":
        word = rest.pop(0)
        tail = word[1:].lstrip(_SWITCHES)
        switches, letter, value = word[: len(word) - len(tail)], tail[:1], tail[1:]
        if word == "-" or letter not in ("", "c", "m", "W", "X"):
            return None
        options += [switches] if switches != "-" else []
        rest[:0] = [value] if value else []
        if letter in ("W", "X") and rest:
            options += ["-" + letter, rest.pop(0)]
        kind = {"c": "code", "m": "module"}.get(letter, kind)
    if not rest or rest[0].startswith(boot.RESOURCE_TRACKER):
        return None
    return [*options, boot.SCRIPT, f'{config[:-1]}, "child": true, "kind": "{kind}"}}', "--file", *rest]


def enter(config: str) -> None:
    """Replaces this process, which has yet to run its program, with one that runs it through `boot.py`."""
    given = _original_arguments()
    argv = through_boot(given, config)
    if argv is None:
        _keep_hooks_under_tox()
    elif sys.platform == "win32":  # Its exec would not keep the parent waiting.
        import subprocess

        os._exit(subprocess.call([sys.executable, *argv[1:]]))
    else:
        os.execv(sys.executable, [sys.executable, *argv[1:]])


def _original_arguments() -> list[str]:
    if hasattr(sys, "orig_argv"):
        return list(sys.orig_argv)
    import ctypes

    count, words = ctypes.c_int(), ctypes.POINTER(ctypes.c_wchar_p)()
    ctypes.pythonapi.Py_GetArgcArgv(ctypes.byref(count), ctypes.byref(words))
    return list(words[: count.value])


def _keep_hooks_under_tox() -> None:
    """tox gives its commands only the variables that its settings list."""
    fields = os.environ.get("_HALTPOINT_HOOKS", "").split("\x1f")
    names = ("_HALTPOINT_HOOKS", "_HALTPOINT_STARTS", "LD_PRELOAD", "VSCODE_INSPECTOR_OPTIONS")
    kept = {name: os.environ[name] for name in names if name in os.environ}

    def watch(api: Any) -> None:
        request_init = api.ExecuteRequest.__init__

        def with_hooks(request: Any, *args: Any, **options: Any) -> None:
            request_init(request, *args, **options)
            env = request.env = {**kept, **request.env}
            for variable, separator, text in zip(fields[1::4], fields[2::4], fields[3::4]):
                env[variable] = separator.join(filter(None, (text, env.get(variable))))

        api.ExecuteRequest.__init__ = with_hooks

    boot.load("importing").after_import("tox.execute.request", watch)
