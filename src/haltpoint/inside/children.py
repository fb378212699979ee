"""Leads the program's Python children to haltpoint, and keeps our variables out of the program's sight.

Under a command every child gets the variables, since any may start an interpreter. Otherwise only one that
plainly runs Python does, and the rest are reported as blind spots.
"""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import boot, commandline
from .commandline import CommandLine, with_hook

_HOOKS = "_HALTPOINT_HOOKS"
_WHOLE_VARIABLES = (_HOOKS, "_HALTPOINT_STARTS")
_MENTIONS_PYTHON = r"\b(?:python[\d.]*|pytest)\b|\.py\b"
_SHELLS = ("sh", "bash", "dash", "zsh")
# They run none of the project's code.
_UTILITIES = """cat cc chmod cp cut date diff echo false file gcc git grep head hostname ld ldconfig ls mkdir
mv objdump printenv printf ps pwd rm sed sleep sort stty tail touch tr true uname wc which""".split()  # noqa: SIM905

Start = tuple[list[str], dict[str, str]]
"""A command line and an environment."""


class Children:
    def __init__(self, config: dict[str, Any]) -> None:
        self._config = config
        fields = os.environ.get(_HOOKS, "").split("\x1f")
        self._hooks = list(zip(fields[1::4], fields[2::4], fields[3::4]))
        """Under a command: each variable, its separator, and the text that leads it."""
        self._hooks += [(name, "", os.environ[name]) for name in _WHOLE_VARIABLES if name in os.environ]
        for variable, separator, text in self._hooks or [("PYTHONPATH", os.pathsep, config["hook"])]:
            self._hide(variable, separator, text)

    def _hide(self, variable: str, separator: str, text: str) -> None:
        held = os.environ.get(variable, "")
        if text not in held:
            return
        if rest := held.replace(text + separator, "", 1).replace(separator + text, "").replace(text, ""):
            os.environ[variable] = rest
        else:
            del os.environ[variable]
        if self._hooks:  # Native code may start a process too.
            os.putenv(variable, held)

    def follow(self, before_exec: Callable[[], None], unseen: Callable[[str, str], None]) -> None:
        """`unseen` gets the kind and the text of a blind spot."""
        self._before_exec, self._on_unseen, self._execve = before_exec, unseen, os.execve
        _wrap(os, "execv", self._exec)
        _wrap(os, "execve", self._exec)
        _wrap(os, "system", self._system)
        if sys.platform == "win32":
            _wrap(__import__("_winapi"), "CreateProcess", self._create_process)
        else:
            _wrap(__import__("_posixsubprocess"), "fork_exec", self._fork_exec)
            _wrap(sys.modules.get("subprocess"), "_fork_exec", self._fork_exec)
            _wrap(os, "posix_spawn", self._posix_spawn)
            _wrap(os, "posix_spawnp", self._posix_spawn)

    def _unseen(self, command: str, what: str) -> None:
        self._on_unseen("process", f"`{command[:80]}` was started, and {what}")

    def _watched(self, argv: Sequence[Any], env: Mapping[Any, Any] | None) -> Start | None:
        """None leaves the start as it is, also for arguments that the real function will refuse."""
        with contextlib.suppress(Exception):
            if type(argv) in (list, tuple) and (env is None or type(env) is dict or env is os.environ):
                given = os.environ if env is None else env
                texts = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
                return self._changed(list(map(os.fsdecode, argv)), texts)
        return None

    def _changed(self, words: list[str], env: dict[str, str]) -> Start | None:
        name, line = os.path.basename(words[0]), CommandLine(words)
        is_python = commandline.is_python(name)
        if name in _UTILITIES or [name, *words[1:]] == ["env"] or (is_python and line.runs_no_program):
            return (words, env) if self._hooks else None
        for hook in self._hooks:
            env = with_hook(env, *hook)
        if is_python and boot.SCRIPT not in words and not (line.is_isolated and line.kind == "other"):
            return commandline.watched(words, env, self._config)
        if self._hooks:
            return words, env
        is_one_command = name in _SHELLS and words[1:2] == ["-c"] and not re.search(r"[;&|`(\n]", words[2])
        first = words[2].split()[0] if is_one_command else words[0]
        if os.path.basename(first) in _UTILITIES:
            return None
        is_entered = commandline.is_python(first) and not re.search(r" -\w*[IES]", " ".join(words[2:]))
        if not (is_entered or _is_python_script(first, env)):
            command = " ".join([name, *words[1:]])
            if not re.search(_MENTIONS_PYTHON, command):
                self._unseen(command, "not entered")
                return None
            self._unseen(command, "not all that it starts can be entered")
        return words, with_hook(env, "PYTHONPATH", os.pathsep, self._config["hook"])

    def _exec(self, original: Any, path: Any, argv: Any, *env: Any, **options: Any) -> Any:
        self._before_exec()
        start = None if options else self._watched(argv, env[0] if env else None)
        return self._execve(path, *start) if start else original(path, argv, *env, **options)

    def _posix_spawn(self, original: Any, path: Any, argv: Any, env: Any, /, **options: Any) -> Any:
        return original(path, *(self._watched(argv, env) or (argv, env)), **options)

    def _fork_exec(self, original: Any, *given: Any) -> Any:
        arguments = list(given)
        with contextlib.suppress(Exception):
            env = given[5] and dict(each.split(b"=", 1) for each in given[5])
            if start := self._watched(given[0], None if env is None else dict(env)):
                arguments[0] = start[0]
                arguments[5] = [os.fsencode(f"{name}={value}") for name, value in start[1].items()]
        return original(*arguments)

    def _create_process(self, original: Any, *given: Any) -> Any:
        """Windows has one text for a command line. It stays as it is, so only the environment changes."""
        words = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', given[1] or "")]
        start = self._watched(words, given[6])
        if start is None:
            return original(*given)
        if boot.SCRIPT in start[0]:
            self._unseen(given[1], "not entered")
        start[1].pop(commandline.SCRIPT, None)
        return original(*given[:6], start[1], *given[7:])

    def _system(self, original: Any, command: Any) -> Any:
        start = None if self._hooks else self._watched(["sh", "-c", command], None)
        if start is None:
            return original(command)
        os.putenv("PYTHONPATH", start[1]["PYTHONPATH"])
        try:
            return original(command)
        finally:
            own = os.environ.get("PYTHONPATH")
            os.unsetenv("PYTHONPATH") if own is None else os.putenv("PYTHONPATH", own)


def _wrap(module: Any, name: str, wrapper: Callable[..., Any]) -> None:
    if original := getattr(module, name, None):
        wrapped = functools.update_wrapper(functools.partial(wrapper, original), original)
        setattr(module, name, wrapped)
        if original in os.supports_fd:
            os.supports_fd.add(wrapped)


def _is_python_script(program: str, env: Mapping[str, str]) -> bool:
    folders = [""] if os.path.dirname(program) else env.get("PATH", os.defpath).split(os.pathsep)
    for path in filter(os.path.isfile, (os.path.join(folder, program) for folder in folders)):
        with open(path, "rb") as file:
            return re.match(rb"#!.*python[\d.]*\s*\n", file.read(300)) is not None
    return False
