"""`.env` files. python-dotenv is not used: it reads the `\\t` and `\\b` of "C:\\tools\\bin" as escapes."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.text import read_text

MAX_BYTES = 1_000_000
MAX_EXPANDED_CHARS = 2_000_000

_NAME = re.compile(r"(?!//|;)(?:(?:export|set|SET)[^\S\n]++|\$env:)?([^\s=:#'\"\0]++)[^\S\n]*+(?:=|:(?=\s))")
_BLANK = re.compile(r"[\s\ufeff\u200b\x1a]*+")
_GAP = re.compile(r"[^\S\n]*+")
_QUOTED = {
    quote: re.compile(rf"{quote}({body}){quote}[^\S\n]*+;?[^\S\n]*+(?:#[^\n]*+)?$", re.MULTILINE)
    for quote, body in (('"', r'(?:[^"\\]++|\\[\s\S])*+'), ("'", r"[^']*+"), ("`", r"[^`]*+"))
}
_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\(?!\\)|\\\\\w|\.\.?\\\w")
_REFERENCE = re.compile(r"\\(\$)|\$\{(\w++)(?::?-([^{}]*+))?\}")
_ESCAPES = {"n": "\n", "r": "\r", '"': '"', "\\": "\\"}


def read(path: Path, known: Mapping[str, str] | None, note: Callable[[str], None]) -> dict[str, str]:
    """The file's variables. `${NAME}` expands to an earlier one, or from `known`; not if that is None."""
    if not os.path.isfile(path):
        note(f"The envFile {path} is no file, so nothing was read from it.")
        return {}
    try:
        text = read_text(path, MAX_BYTES)
    except OSError as error:
        raise BadRequest(f"Cannot read the envFile {path}: {error.strerror}.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadRequest(f"{path}:{line}: there is a NUL character. Save the file as UTF-8.")
    values: dict[str, str] = {}
    skipped: list[int] = []
    unclosed: list[int] = []
    chars_left = MAX_EXPANDED_CHARS

    def substitute(found: re.Match[str]) -> str:
        nonlocal chars_left
        value = found[1] or values.get(found[2], (known or {}).get(found[2])) or found[3] or ""
        if (chars_left := chars_left - len(value)) < 0:
            raise OverLimit(f"{path} expands to over {MAX_EXPANDED_CHARS:,} characters. Shorten it.")
        return value

    at, line, counted = 0, 1, 0
    while (at := _skip(_BLANK, text, at)) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        name = _NAME.match(text, at)
        if name is None:
            skipped += [] if text.startswith(("#", "//", ";"), at) else [line]
            at = _line_end(text, at)
            continue
        value, quote, at = _read_value(text, name.end())
        if quote is None:
            unclosed.append(line)
        is_plain = known is None or quote in ("'", "`")
        values[name[1]] = value if is_plain else _REFERENCE.sub(substitute, value)
    if unclosed:
        note(f"{path}:{_line_list(unclosed)}: the quote is never closed, so it is part of the value.")
    if skipped:
        note(f"{path}: skipped line {_line_list(skipped)}, which is not NAME=value.")
    return values


def _line_list(lines: list[int]) -> str:
    return ", ".join(map(str, lines[:10])) + (f" and {len(lines) - 10:,} more" if len(lines) > 10 else "")


def _read_value(text: str, at: int) -> tuple[str, str | None, int]:
    """The value at an offset, the quote around it (None for an unclosed one), and where it ends."""
    start, end = _skip(_GAP, text, at), _line_end(text, at)
    rest, quote = text[start:end].rstrip(), text[start : start + 1]
    if quote not in _QUOTED:
        return re.split(r"\s#", text[at:end], maxsplit=1)[0].strip(), "", end
    is_path = _WINDOWS_PATH.match(rest, 1)
    if is_path and (close := rest.find(quote, 1)) > 0:
        return rest[1:close], quote, end
    if found := _QUOTED[quote].match(text, start):
        value, end = found[1], found.end()
    elif len(rest) > 1 and rest.endswith(quote):  # Quotes inside, as in "{"a": 1}".
        value = rest[1:-1]
    else:
        return rest, "" if quote in rest[1:] else None, end
    if quote == '"':
        value = re.sub(r'\\([nr"\\])', lambda escape: _ESCAPES[escape[1]], value)
    return value, quote, end


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _line_end(text: str, at: int) -> int:
    end = text.find("\n", at)
    return len(text) if end < 0 else end
