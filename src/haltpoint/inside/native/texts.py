"""Strings within a debugger's text for a value."""

from __future__ import annotations

import re
from collections.abc import Callable

# A character, or a string whose end may have been cut off.
_QUOTED = re.compile(r"""('(?:\\.|")'|"(?:\\.|[^"\\])*"?)""", re.DOTALL)
_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\0": r"\0", '"': r"\"", "\\": r"\\"}


def outside_strings(rewrite: Callable[[str], str], text: str) -> str:
    """The text, with all but its quoted strings rewritten."""
    return "".join(part if n % 2 else rewrite(part) for n, part in enumerate(_QUOTED.split(text)))


def quote(data: bytes) -> str:
    """UTF-8 as a literal on one line. What cannot be seen or decoded is escaped."""
    return '"' + "".join(map(_escaped, data.decode("utf-8", "surrogateescape"))) + '"'


def _escaped(character: str) -> str:
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    code = ord(character)
    return f"\\x{code & 0xFF:02x}" if code < 0x80 or 0xDC80 <= code <= 0xDCFF else f"\\u{{{code:x}}}"
