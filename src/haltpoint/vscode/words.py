"""Turning JSON values from an entry into arguments and paths."""

import json
import os
import re
from pathlib import Path
from typing import Any

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.text import UNUSABLE
from haltpoint.process.system import WINDOWS

MAX_PATH_CHARS = 4096


def as_text(value: Any) -> str:
    """A JSON value as a command line or the environment takes it."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def word(value: Any, key: str) -> str:
    """The value as one argument. Raises for a list, an object or a NUL; `key` names the value in errors."""
    if isinstance(value, dict | list | None):
        raise BadRequest(f"{key} holds {as_text(value)[:50]} where text belongs. Correct it.")
    if found := UNUSABLE.search(text := as_text(value)):
        what = "a NUL character" if found[0] == "\0" else f"{found[0]!a}, which is half a character"
        raise BadRequest(f"{key} holds {what}. Remove it.")
    return text


def path_text(written: str) -> str:
    """The path with `~` expanded, after checking its length and characters."""
    if len(written) > MAX_PATH_CHARS:
        raise OverLimit(f"a path has over {MAX_PATH_CHARS:,} characters. Correct it.")
    return os.path.expanduser(word(written, "a path"))


def local_path(written: str, base: Path) -> Path:
    """An absolute path, also from one typed on Windows with single or double backslashes."""
    text = written.translate({8: "/b", 9: "/t", 10: "/n", 12: "/f", 13: "/r"})
    if not WINDOWS and not os.path.exists(base / path_text(text)):
        text = text.replace("\\", "/")
        if re.match(r"[A-Za-z]:/", text):
            raise BadRequest(f"{written[:200]} is a Windows path. Give the entry a block for this system.")
    return Path(os.path.abspath(base / path_text(text)))
