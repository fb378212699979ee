"""Our entry in a client's file, whatever the file's format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from haltpoint.core.errors import BadRequest

NAME = "haltpoint"
_ADDRESS_KEYS = ("url", "httpUrl", "serverUrl")
_PASTED = {"^```": "a Markdown code fence", "^<{7} ": "a merge conflict", "\xa0": "a no-break space"}


@dataclass(frozen=True)
class Command:
    """The command with which a client starts haltpoint."""

    program: str
    args: tuple[str, ...]
    """They end with `serve`."""

    def fields(self) -> dict[str, Any]:
        return {"command": self.program, "args": list(self.args)}

    def changes(self, entry: Mapping[str, Any], source: str) -> dict[str, Any]:
        """The fields to set in an existing entry. The user's flags after `serve` stay."""
        if any(entry.get(key) for key in _ADDRESS_KEYS):
            raise BadRequest(
                f"The {NAME} entry in {source} connects to a URL. To replace it, run with --remove first."
            )
        wanted, args = self.fields(), entry.get("args")
        if isinstance(args, list) and "serve" in args:
            wanted["args"] += args[args.index("serve") + 1 :]
        return {key: value for key, value in wanted.items() if entry.get(key) != value}


class ConfigFormat(Protocol):
    """A format of configuration file. Each method gives the new text; `source` names the file in errors."""

    def add(self, text: str, source: str, command: Command) -> str: ...

    def remove(self, text: str, source: str) -> str: ...


def wrong_shape(source: str, what: str, shape: str) -> BadRequest:
    return BadRequest(f"{source}: {what} must be {shape}. Correct the file.")


def unsafe_edit(source: str) -> BadRequest:
    """The error for an edit that did not read back as expected."""
    return BadRequest(f"An edit to {source} would change other settings. Use --print, and edit it by hand.")


def parse_error(text: str, complaint: str) -> BadRequest:
    """An error with the parser's complaint, and any pasting mistake, which parsers do not name."""
    for pattern, what in _PASTED.items():
        if found := re.search(pattern, text, re.MULTILINE):
            line = text.count("\n", 0, found.start()) + 1
            return BadRequest(f"{complaint} (line {line} has {what}). Correct the file.")
    return BadRequest(f"{complaint}. Correct the file.")
