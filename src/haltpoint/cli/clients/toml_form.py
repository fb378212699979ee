"""Codex's `config.toml`."""

import tomllib
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from haltpoint.cli.clients.entry import NAME, Command, misshapen, unparsable, unsafe
from haltpoint.core.errors import BadRequest

_KEY = "mcp_servers"


class TomlForm:
    def add(self, text: str, source: str, command: Command) -> str:
        expected = _read(text, source)
        servers = expected.setdefault(_KEY, {})
        is_new = NAME not in servers
        entry = servers.setdefault(NAME, {})
        if not isinstance(entry, dict):
            raise misshapen(source, f"{_KEY}.{NAME}", "a table")
        changes = command.changes(entry, source)
        if not changes:
            return text
        entry.update(changes)
        if is_new:
            gap = "" if not text else "\n" if text.endswith("\n") else "\n\n"
            appended = text + gap + tomlkit.dumps({_KEY: {NAME: changes}})
            if _holds(appended, expected):
                return appended
        document = _document(text, source)
        if is_new:
            table: InlineTable = tomlkit.inline_table()
            table.update(changes)
            document[_KEY][NAME] = table
        else:
            for key, value in changes.items():
                document[_KEY][NAME][key] = value
        return _checked(tomlkit.dumps(document), source, expected)

    def remove(self, text: str, source: str) -> str:
        expected = _read(text, source)
        if expected.get(_KEY, {}).pop(NAME, None) is None:
            return text
        document = _document(text, source)
        del document[_KEY][NAME]
        return _checked(_without_tables(text, expected) or tomlkit.dumps(document), source, expected)


def _without_tables(text: str, expected: dict[str, Any]) -> str | None:
    """The text less our tables; None if the entry is written another way.

    tomlkit counts the comments above the next table as ours, and would drop them.
    """
    kept: list[str] = []
    pending: list[str] = []
    ours = False
    for line in text.split("\n"):
        if not line.strip() or line.lstrip().startswith("#"):
            pending.append(line)
            continue
        if line.lstrip().startswith("[") and (header := _parsed(line + "\n")):
            was_ours, ours = ours, NAME in header.get(_KEY, {})
            if ours and not was_ours:
                kept += pending[:-1] if pending and not pending[-1].strip() else pending
        if not ours:
            kept += [*pending, line]
        pending = []
    result = "\n".join(kept + pending)
    return result if _holds(result, expected) else None


def _read(text: str, source: str) -> dict[str, Any]:
    try:
        data = tomllib.loads(text, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise unparsable(text, f"{source} is not valid TOML: {error}") from None
    if not isinstance(data.get(_KEY, {}), dict):
        raise misshapen(source, _KEY, f"a table of servers, each under [{_KEY}.NAME]")
    return data


def _document(text: str, source: str) -> Any:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise BadRequest(f"{source} cannot be edited: {error}. Use --print, and edit it by hand.") from None


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        # Floats stay text, since nan would equal nothing.
        return tomllib.loads(text, parse_float=str)
    except ValueError:
        return None


def _holds(text: str, expected: dict[str, Any]) -> bool:
    data = _parsed(text)
    return data is not None and {_KEY: {}} | data == {_KEY: {}} | expected


def _checked(text: str, source: str, expected: dict[str, Any]) -> str:
    if not _holds(text, expected):
        raise unsafe(source)
    return text
