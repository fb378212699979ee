"""Printing a reply: as it is into a pipe, and in colour on a terminal. It imports almost nothing."""

import os
import re
import sys

_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN = "1", "2", "1;31", "1;32", "33", "36"
_FAULTS = ("exception", "crash", "failed test", "deadlock", "busy loop", "blocked", "waiting for input")
_RULES = (
    (r"^> +\d+ .*", _BOLD),
    (r"^  +\d+( .*)?$", _DIM),
    (r"^(-- |note: ).*", _YELLOW),
    (r"^ *… .*|^(can|ended): .*|^exit code .*", _DIM),
    (r"(?:(?<=: )|(?<=  )|(?<==> ))[\w.\[\]']+(?==[^=])", _CYAN),
    (r"(?<= )[^\s:]+:\d+$", _GREEN[2:]),
)


def show(text: str, is_error: bool, is_json: bool) -> None:
    stream = sys.stderr if is_error and not is_json else sys.stdout
    if stream.isatty() and not is_json and not os.environ.get("NO_COLOR"):
        text = paint(text, is_error)
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def paint(text: str, is_error: bool) -> str:
    # The program's own text must not drive the terminal.
    first, *rest = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", lambda found: repr(found[0])[1:-1], text).split("\n")
    return "\n".join([_coloured(first, _RED if is_error else _verdict_colour(first)), *map(_line, rest)])


def _verdict_colour(verdict: str) -> str:
    if verdict.startswith(_FAULTS) or re.match(r"exit code [1-9]|\d+ hit.*; expect failed", verdict):
        return _RED
    return _GREEN if verdict.startswith("exit code 0") else _BOLD


def _line(line: str) -> str:
    for pattern, colour in _RULES:
        painted, count = re.subn(pattern, _coloured(r"\g<0>", colour), line)
        if count:
            return painted
    return line


def _coloured(text: str, colour: str) -> str:
    return f"\x1b[{colour}m{text}\x1b[0m"
