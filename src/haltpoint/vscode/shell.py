"""The command that runs a shell task, quoted by VS Code's rules."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Any

from haltpoint.process.system import WINDOWS, find_program
from haltpoint.vscode.fields import Fields
from haltpoint.vscode.project import as_list, table
from haltpoint.vscode.variables import Variables
from haltpoint.vscode.words import word

_SINGLE_QUOTE = re.compile("['\u2018-\u201b]")  # PowerShell takes curly ones too.
_ESCAPES = {"posix": ("\\", " \"'"), "pwsh": ("`", " \"'()"), "cmd": ("^", " ")}
"""Each shell's escape character, and what `"quoting": "escape"` puts it before."""


def default_shell() -> str:
    if WINDOWS:
        return str(find_program("pwsh", "powershell") or "cmd.exe")
    own = os.environ.get("SHELL", "")
    preferred = [own] if os.path.basename(own) in ("bash", "zsh") else []
    return str(find_program(*preferred, "bash", "sh") or "/bin/sh")


def command(written: Any, args: Sequence[Any], shell: Fields) -> list[str]:
    """The shell's argv for a task's `command` and `args` as written. `shell` is its `options.shell`."""
    executable = shell.text("executable") or default_shell()
    kind = PureWindowsPath(executable).stem.lower()
    kind = "pwsh" if kind == "powershell" else kind if kind in ("pwsh", "cmd") else "posix"
    flags, needed = shell.texts("args"), {"posix": "-c", "pwsh": "-Command", "cmd": "/c"}[kind]
    if needed.lower() not in map(str.lower, flags) and not any(
        re.fullmatch("-[a-z]{0,3}c", f) for f in flags
    ):
        flags.append(needed)
    variables = shell.variables
    if isinstance(written, list):
        written = " ".join(word(each, "command") for each in written)
    is_line = isinstance(written, str) and (not args or _is_several_words(written, variables))
    if is_line and kind != "posix" and not _has_unquoted_space(written):
        is_line = not _has_unquoted_space(variables.expand(written))  # One path, in a folder with a space.
    first = _expand_unquoted(written, kind, variables) if is_line else _argument(written, kind, variables)
    if kind == "pwsh" and not is_line and first.startswith(("'", '"')):
        first = f"& {first}"
    line = " ".join([first, *(_argument(each, kind, variables) for each in args)])
    return [executable, *flags, word(line, "command")]


def _is_several_words(written: str, variables: Variables) -> bool:
    """Whether a command with spaces is several words, such as `npm run`, and no file's name."""
    return _has_unquoted_space(written) and not os.path.isfile(
        variables.project.folder / variables.expand(written)
    )


def _expand_unquoted(text: str, kind: str, variables: Variables) -> str:
    return variables.expand_line(text) if kind == "posix" else variables.expand_windows_line(text)


def _argument(written: Any, kind: str, variables: Variables) -> str:
    """One argument: left to the shell unless it holds a space or asks to be quoted."""
    style = table(written).get("quoting", "strong") if isinstance(written, dict) else None
    text = " ".join(word(each, "args") for each in as_list(table(written).get("value", written)))
    value = str(variables.expand(text))
    if style is None and not _has_unquoted_space(value):
        return _expand_unquoted(text, kind, variables)
    if style is None and kind == "posix" and not _has_unquoted_space(text) and os.path.isabs(value):
        return _expand_unquoted(text, kind, variables)  # "${workspaceFolder}/*.c" stays a pattern.
    if style == "escape":
        mark, special = _ESCAPES[kind]
        escaped = re.sub(f"[{special}]", lambda found: mark + found[0], text)
        return _expand_unquoted(escaped, kind, variables)
    if style == "weak" or kind == "cmd":
        return _expand_unquoted(f'"{text}"', kind, variables)
    return shlex.quote(value) if kind == "posix" else "'" + _SINGLE_QUOTE.sub(r"\g<0>\g<0>", value) + "'"


def _has_unquoted_space(text: str) -> bool:
    return " " in re.sub(r"""\\ |"[^"]*+"|'[^']*+'""", "", text)
