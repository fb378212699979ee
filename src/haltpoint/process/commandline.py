"""Quoting arguments into the one string that Windows passes to a program."""

import ntpath
import os
import re
import subprocess
from collections.abc import Sequence

from haltpoint.core.errors import BadRequest, OverLimit

MAX_CHARS, MAX_SHELL_CHARS = 32_766, 8_191

# Quotes hide every other character from cmd.exe.
_UNQUOTABLE = re.compile(r'["%\r\n]')
_PLAIN = re.compile(r"[A-Za-z0-9_\-.:\\/@+]+")


def command_line(argv: Sequence[str]) -> str:
    """The line from which the program reads `argv` back. `argv[0]` is its whole path."""
    name = ntpath.basename(argv[0]).rstrip(". ").lower()  # Windows ignores a name's last dots and spaces.
    if name.endswith((".bat", ".cmd")):
        words = " ".join(_quote_for_batch(word, name) for word in argv)
        shell = ntpath.join(system_folder(), "cmd.exe")
        return _limited(MAX_SHELL_CHARS, f'"{shell}" /d /v:off /s /c "{words}"')
    if name == "cmd.exe" and len(argv) > 2 and argv[-2].lower() == "/c":
        # That word is a line for the shell, which takes off the outer quotes and knows no \" escape.
        return _limited(MAX_SHELL_CHARS, f'{subprocess.list2cmdline(argv[:-1])} "{argv[-1]}"')
    return _limited(MAX_CHARS, subprocess.list2cmdline(argv))


def system_folder() -> str:
    return ntpath.join(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32")


def _quote_for_batch(word: str, script: str) -> str:
    if found := _UNQUOTABLE.search(word):
        raise BadRequest(
            f"{script} runs in cmd.exe, which would act on the {found[0]!r} in {word[:100]!r}. "
            "Leave that out, or run the program that the script starts."
        )
    if _PLAIN.fullmatch(word):
        return word
    # The script passes the word on to a program, for which a backslash would escape the closing quote.
    return '"' + word + "\\" * (len(word) - len(word.rstrip("\\"))) + '"'


def _limited(limit: int, line: str) -> str:
    if (length := len(line.encode("utf-16-le", "surrogatepass")) // 2) > limit:
        raise OverLimit(
            f"Windows takes {limit:,} characters in this command line; it has {length:,}. Pass less in args."
        )
    return line
