"""JSON files, with or without comments, that hold servers by name under one key."""

from dataclasses import dataclass, field
from typing import Any

from haltpoint.cli.clients import brackets
from haltpoint.cli.clients.entry import NAME, Command, misshapen
from haltpoint.cli.clients.saved import MAX_BYTES
from haltpoint.core import jsonc


@dataclass(frozen=True)
class JsonForm:
    key: str = "mcpServers"
    extra: dict[str, str] = field(default_factory=dict)
    """What a new entry holds beside its command."""

    def add(self, text: str, source: str, command: Command) -> str:
        root, servers, entry = self._find(text, source)
        new = self.extra | command.fields()
        if root is None:
            return self.add(text.rstrip() + "\n{}\n" if text.strip() else "{}\n", source, command)
        if servers is None or servers.value in (None, []):
            text = _put(text, root, self.key, {NAME: new})
        elif entry is None or not isinstance(entry.value, dict):
            text = _put(text, servers, NAME, new)
        elif changes := command.changes(entry.value, source):
            text = _put(text, entry, *next(iter(changes.items())))
        else:
            return text
        # The next round reads the result back, and makes any further change.
        return self.add(text, source, command)

    def remove(self, text: str, source: str) -> str:
        while True:
            _, servers, entry = self._find(text, source)
            if servers is None or entry is None:
                return text
            text = brackets.delete(text, servers, entry, brackets.JSON_COMMENT)

    def _find(self, text: str, source: str) -> tuple[jsonc.Node | None, ...]:
        root = jsonc.parse(text, source, MAX_BYTES)
        if root and not isinstance(root.value, dict):
            raise misshapen(source, "the top level", "an object")
        servers = root and root.member(self.key)
        if servers and not isinstance(servers.value, dict) and servers.value not in (None, []):
            raise misshapen(source, self.key, "an object that holds servers by name")
        return root, servers, servers and servers.member(NAME)


def _put(text: str, parent: jsonc.Node, key: str, value: Any) -> str:
    if old := parent.member(key):
        return text[: old.start] + brackets.inline(value) + text[old.end :]
    return brackets.insert(text, parent, key, value, brackets.JSON_COMMENT)
