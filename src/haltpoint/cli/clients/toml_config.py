"""Codex's `config.toml`. Every edit is read back with tomllib, and compared with what it should give."""

import tomllib
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from haltpoint.cli.clients import variables
from haltpoint.cli.clients.entry import NAME, Command, parse_error, unsafe_edit, wrong_shape
from haltpoint.core.errors import BadRequest

_KEY = "mcp_servers"


class TomlConfig:
    def add(self, text: str, source: str, command: Command) -> str:
        expected = _read(text, source)
        is_new = NAME not in expected[_KEY]
        entry = expected[_KEY].setdefault(NAME, {})
        if not isinstance(entry, dict):
            raise wrong_shape(source, f"{_KEY}.{NAME}", "a table")
        changes = command.changes(entry, source) | _forwarding(entry, source)
        if not changes:
            return text
        entry.update(changes)
        # A new table goes at the end: tomlkit would put it between the next table and that one's comments.
        gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
        appended = text + gap + tomlkit.dumps({_KEY: {NAME: changes}})
        if is_new and _load(appended) == expected:
            return appended
        document = _document(text, source)
        if is_new:  # The servers are an inline table, which nothing outside it may add to.
            table = tomlkit.inline_table()
            table.update(changes)
            document[_KEY][NAME] = table
        else:
            document[_KEY][NAME].update(changes)
        return _checked(document, source, expected)

    def remove(self, text: str, source: str) -> str:
        expected = _read(text, source)
        if expected[_KEY].pop(NAME, None) is None:
            return text
        if _load(shortened := _without_our_tables(text)) == expected:
            return shortened
        document = _document(text, source)
        del document[_KEY][NAME]
        return _checked(document, source, expected)


def _forwarding(entry: dict[str, Any], source: str) -> dict[str, Any]:
    """The change to `env_vars`, the names of the variables that Codex passes on. The user's stay."""
    listed = entry.get("env_vars", [])
    if not isinstance(listed, list):
        raise wrong_shape(source, f"{_KEY}.{NAME}.env_vars", "a list of names")
    known = [each.get("name") if isinstance(each, dict) else each for each in listed]
    missing = [name for name in variables.names() if name not in known]
    return {"env_vars": listed + missing} if missing else {}


def _without_our_tables(text: str) -> str:
    """The text less our `[tables]`. tomlkit would delete the comments above the next table with them."""
    kept: list[str] = []
    pending: list[str] = []
    ours = False
    for line in text.split("\n"):
        if not line.strip() or line.lstrip().startswith("#"):
            pending.append(line)
            continue
        if line.lstrip().startswith("[") and (header := _load(line + "\n")):
            was_ours, ours = ours, NAME in header[_KEY]
            if ours and not was_ours:
                kept += pending[:-1] if pending and not pending[-1].strip() else pending
        if not ours:
            kept += [*pending, line]
        pending = []
    return "\n".join(kept + pending)


def _read(text: str, source: str) -> dict[str, Any]:
    """The file's values, with a table of servers even if it has none."""
    try:
        # Floats stay text, since nan would equal nothing.
        data = tomllib.loads(text, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise parse_error(text, f"{source} is not valid TOML: {error}") from None
    if not isinstance(data.setdefault(_KEY, {}), dict):
        raise wrong_shape(source, _KEY, f"a table of servers, each under [{_KEY}.NAME]")
    return data


def _load(text: str) -> dict[str, Any] | None:
    """What `_read` gives; None where it would refuse."""
    try:
        return _read(text, "")
    except BadRequest:
        return None


def _document(text: str, source: str) -> Any:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise BadRequest(f"{source} cannot be edited: {error}. Use --print, and edit it by hand.") from None


def _checked(document: tomlkit.TOMLDocument, source: str, expected: dict[str, Any]) -> str:
    if _load(text := tomlkit.dumps(document)) != expected:
        raise unsafe_edit(source)
    return text
