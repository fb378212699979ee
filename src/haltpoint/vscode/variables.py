"""VS Code's `${…}` variables. What would need an editor comes from the caller's inputs."""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.target import Target
from haltpoint.languages.python.interpreters import find_python
from haltpoint.process.system import split_arguments
from haltpoint.vscode.project import Project, as_list, table
from haltpoint.vscode.words import as_text, path_text, word

MAX_CHARS = 1_000_000
"""The limit on all the text that is read and inserted for one entry. Text counts each time it is used."""
MAX_DEPTH = 10
MAX_LOOKUPS = 10_000
_MAX_REPORTED = 20

_VARIABLE = re.compile(r"\$\{([^{}$]*+)\}")
_WINDOWS_SPECIAL = re.compile("[\"'`$%!^&|<>(){};#\r\n\u2018-\u201e]")
_SHELL_PIECE = re.compile(rf"{_VARIABLE.pattern}|\\[\\\"']|[\"']")
_PROCESS_PICKER = re.compile(r"pick\w*Process", re.IGNORECASE)
_INTERPRETERS = (
    "command:python.interpreterPath",
    "config:python.pythonPath",
    "config:python.interpreterPath",
)
_INTERPRETER_SETTING = "config:python.defaultInterpreterPath"
_EDITOR_SAMPLES = {
    "lineNumber": "1",
    "columnNumber": "1",
    "selectedText": "TEXT",
    "execPath": "PATH",
    "execInstallFolder": "PATH",
}
_FILE_VARIABLES: dict[str, Callable[[Path, Path], object]] = {
    "file": lambda file, root: file,
    "fileBasename": lambda file, root: file.name,
    "fileBasenameNoExtension": lambda file, root: file.stem,
    "fileExtname": lambda file, root: file.suffix,
    "fileDirname": lambda file, root: file.parent,
    "fileDirnameBasename": lambda file, root: file.parent.name,
    "fileWorkspaceFolder": lambda file, root: root,
    "fileWorkspaceFolderBasename": lambda file, root: root.name,
    "relativeFile": lambda file, root: _relative(file, root),
    "relativeFileDirname": lambda file, root: _relative(file.parent, root),
}


class Variables:
    """Expands text for one entry. It collects what is missing, so that one error can ask for it all."""

    def __init__(self, project: Project, inputs: Mapping[str, str], cwd: Path) -> None:
        self.project = project
        self.used: set[str] = set()
        self.in_tasks = False
        """The text comes from tasks.json, which has inputs of its own."""
        self._inputs = inputs
        self._cwd = cwd
        self._missing: dict[str, tuple[str, str]] = {}
        self._expanding: list[str] = []
        self._cache: dict[tuple[str, bool], object] = {}
        self._lookups = self._chars = 0

    def check(self) -> None:
        """Raises if anything expanded so far lacked a value."""
        if self._missing:
            first = list(self._missing.items())[:_MAX_REPORTED]
            causes = "; ".join(cause[:400] for _, (cause, _) in first)
            if more := len(self._missing) - len(first):
                causes += f"; and {more:,} more"
            example = {key[:200]: sample for key, (_, sample) in first}
            raise BadRequest(f"{causes}. Pass inputs={json.dumps(example, ensure_ascii=False)}.")

    def expand(self, value: Any) -> Any:
        """The value, with the variables in all its strings and keys replaced. Unknown ones stay."""
        self._count_chars(value)
        if isinstance(value, str):
            return _VARIABLE.sub(self._replace, value)
        if isinstance(value, dict):
            return {self.expand(key): self.expand(item) for key, item in value.items()}
        return [self.expand(item) for item in value] if isinstance(value, list) else value

    def expand_line(self, line: str) -> str:
        """An expanded POSIX command line, with paths and inputs quoted so that no shell acts on them."""
        quote = ""
        self._count_chars(line)

        def replace(found: re.Match[str]) -> str:
            nonlocal quote
            if found[1] is None:
                mark = found[0][-1] if quote == "'" else found[0]
                if mark in ("'", '"') and quote in ("", mark):
                    quote = "" if quote else mark
                return found[0]
            kind, _, name = found[1].partition(":")
            value = self._replace(found)
            is_given = kind in ("input", "command") and not self._inputs.keys().isdisjoint((name, found[1]))
            is_from_project = kind in ("env", "config", "input") and found[1] not in _INTERPRETERS
            if value == found[0] or (is_from_project and not is_given):
                return value
            if quote:
                return value.replace("'", "'\\''") if quote == "'" else re.sub(r'([\\"$`])', r"\\\1", value)
            try:
                return shlex.join(split_arguments(value, posix=True) if is_given or not value else [value])
            except BadRequest:
                return shlex.quote(value)

        return _SHELL_PIECE.sub(replace, line)

    def windows_words(self, line: str) -> list[str]:
        """The words of a Windows command line, in which a path stays whole, whatever it holds."""
        paths: dict[str, str] = {}
        self._count_chars(line)

        def replace(found: re.Match[str]) -> str:
            value = self._replace(found)
            is_words = found[1].startswith(("env:", "config:", "input:", "command:"))
            if not value or (is_words and found[1] not in _INTERPRETERS):
                return value
            paths[mark := f"\0{len(paths)}\0"] = value
            return mark

        words = split_arguments(_VARIABLE.sub(replace, line))
        return [re.sub("\0[0-9]+\0", lambda mark: paths.get(mark[0], mark[0]), each) for each in words]

    def expand_windows_line(self, text: str) -> str:
        """An expanded line for cmd.exe or PowerShell. No quoting is safe there, so inputs are checked."""
        self._count_chars(text)

        def replace(found: re.Match[str]) -> str:
            value = self._replace(found)
            if value in self._inputs.values() and (special := _WINDOWS_SPECIAL.search(value)):
                raise BadRequest(
                    f"The shell would act on the {special[0]!r} in the input for {found[0]}. "
                    'Leave it out, or give the task the type "process".'
                )
            return value

        return _VARIABLE.sub(replace, text)

    def process(self, cause: str) -> str:
        """The id or name that stands in for the process picker."""
        return self._require_input(("process_id",), cause, "PID")

    def _replace(self, found: re.Match[str]) -> str:
        key = (word(found[1], "a variable's name"), self.in_tasks)
        if key not in self._cache:
            self._cache[key] = self._value(found[1])
        text = found[0] if self._cache[key] is None else str(self._cache[key])
        self._lookups += 1
        if self._lookups > MAX_LOOKUPS:
            raise OverLimit(f"it expands over {MAX_LOOKUPS:,} variables. Simplify it.")
        self._count_chars(text)
        return text

    def _count_chars(self, value: object) -> None:
        self._chars += len(value) if value and isinstance(value, str) else 1
        if self._chars > MAX_CHARS:
            raise OverLimit(f"it expands to over {MAX_CHARS:,} characters. Simplify it.")

    def _value(self, variable: str) -> object:
        kind, _, name = variable.partition(":")
        if kind in _FILE_VARIABLES:
            file = self._require_input(("file",), f"${{{kind}}} needs the editor's open file", "PATH")
            root = self._folder(variable, name if kind.startswith("relative") else "")
            return _FILE_VARIABLES[kind](Path(os.path.abspath(self._cwd / path_text(file))), Path(root))
        if kind in ("workspaceFolder", "workspaceRoot", "cwd"):
            return self._folder(variable, name)
        if kind in ("workspaceFolderBasename", "workspaceRootFolderName"):
            return os.path.basename(self._folder(variable, name))
        if kind == "env" or (variable.startswith("env.") and not name):
            if not (name := variable[4:]):
                raise BadRequest(f"${{{variable}}} names no variable. Write ${{env:NAME}}.")
            return "" if name.startswith("HALTPOINT_TOKEN") else os.environ.get(name, "")
        if kind in _EDITOR_SAMPLES:
            return self._require_input((kind,), f"${{{kind}}} needs an editor", _EDITOR_SAMPLES[kind])
        if kind == "input" and name:
            return self._input(name)
        if kind in ("config", "dbgconfig", "command", "extensionInstallFolder") and name:
            return self._from_editor(variable, kind, name)
        return {"userHome": os.path.expanduser("~"), "pathSeparator": os.sep, "/": os.sep}.get(variable)

    def _folder(self, variable: str, name: str) -> str:
        root = self.project.folder
        if name not in self._inputs and (named := self.project.folder_named(name)):
            return str(named)
        if name in ("", root.name):
            return str(root)
        near = next((each for each in (root / name, root.parent / name) if os.path.isdir(each)), None)
        if near and name not in self._inputs:
            return str(near)
        cause = f"${{{variable}}} is another folder of the workspace"
        return os.path.abspath(self._cwd / self._require_input((name, variable), cause, "PATH"))

    def _from_editor(self, variable: str, kind: str, name: str) -> str:
        keys = (name, variable)
        if self._inputs.keys().isdisjoint(keys):
            if kind == "command" and _PROCESS_PICKER.search(name):
                return self.process(f"${{{variable}}} needs a process")
            if kind in ("config", "dbgconfig"):
                value = self.project.setting(name if kind == "config" else f"lldb.dbgconfig.{name}")
                if isinstance(value, dict):
                    return self._require_input(keys, f"${{{variable}}} is an object, not text", "VALUE")
                if value is not None:  # VS Code prints a list as JavaScript does.
                    return self._expand_definition(variable, ",".join(map(as_text, as_list(value))))
            if variable in (*_INTERPRETERS, _INTERPRETER_SETTING):
                return str(find_python(Target(cwd=self.project.folder)))
        cause = "is not set in .vscode/settings.json" if "config" in kind else "needs an editor"
        return self._require_input(keys, f"${{{variable}}} {cause}", "VALUE")

    def _input(self, name: str) -> str:
        declared = self.project.input(name, in_tasks=self.in_tasks)
        options = {
            as_text(table(each).get("label", each)): as_text(table(each).get("value", each))
            for each in as_list(declared.get("options"))
        }
        if name in self._inputs:
            self.used.add(name)
            given = self._inputs[name]
            return given if given in options.values() else options.get(given, given)
        if declared.get("default") is not None:
            return self._expand_definition(f"input:{name}", as_text(declared["default"]))
        if _PROCESS_PICKER.search(str(declared.get("command"))):
            return self.process(f"${{input:{name}}} needs a process")
        about = ", ".join(list(options.values())[:8]) or str(declared.get("description") or "")
        cause = "has no default" if declared else "is not declared under inputs"
        cause = "needs an editor" if declared.get("type") == "command" else cause
        cause += f" ({about[:200]})" if about else ""
        return self._require_input((name,), f"${{input:{name}}} {cause}", "VALUE")

    def _expand_definition(self, variable: str, text: str) -> str:
        if variable in self._expanding:
            raise BadRequest(f"${{{variable}}} is defined by itself. Give it a plain value.")
        if len(self._expanding) >= MAX_DEPTH:
            raise OverLimit(f"variables are defined by others over {MAX_DEPTH} deep. Give one a plain value.")
        self._expanding.append(variable)
        try:
            return str(self.expand(text))
        finally:
            self._expanding.pop()

    def _require_input(self, keys: tuple[str, ...], cause: str, sample: str) -> str:
        """The caller's input under one of the keys. If there is none, notes that and gives `sample`."""
        for key in keys:
            if key in self._inputs:
                self.used.add(key)
                return self._inputs[key]
        self._missing.setdefault(keys[0], (cause, sample))
        return sample


def _relative(path: Path, root: Path) -> str:
    """The path relative to the root; absolute on another drive, as in VS Code."""
    return os.path.relpath(path, root) if path.drive.lower() == root.drive.lower() else str(path)
