"""JSON files, with or without comments, that hold servers by name under one key."""

from dataclasses import dataclass, field

from haltpoint.cli.clients.config_file import MAX_BYTES
from haltpoint.cli.clients.entry import NAME, Command, wrong_shape
from haltpoint.core import jsonc


@dataclass(frozen=True)
class JsonConfig:
    key: str = "mcpServers"
    extra: dict[str, str] = field(default_factory=dict)
    """What a new entry holds beside its command."""

    def add(self, text: str, source: str, command: Command) -> str:
        root, servers, entry = self._find(text, source)
        new = self.extra | command.fields()
        if root is None:
            text = text.rstrip() + "\n{}\n" if text.strip() else "{}\n"
        elif servers is None or servers.value in (None, []):
            text = jsonc.put(text, root, self.key, {NAME: new})
        elif entry is None or not isinstance(entry.value, dict):
            text = jsonc.put(text, servers, NAME, new)
        elif changes := command.changes(entry.value, source):
            text = jsonc.put(text, entry, *next(iter(changes.items())))
        else:
            return text
        # An edit moves every offset after it, so any further one starts from a new parse.
        return self.add(text, source, command)

    def remove(self, text: str, source: str) -> str:
        while True:  # JSON lets a key repeat.
            _, servers, entry = self._find(text, source)
            if servers is None or entry is None:
                return text
            text = jsonc.delete(text, servers, entry)

    def _find(self, text: str, source: str) -> tuple[jsonc.Node | None, ...]:
        """The top level, the servers in it, and our entry among them; None for each that is absent."""
        root = jsonc.parse(text, source, MAX_BYTES)
        if root and not isinstance(root.value, dict):
            raise wrong_shape(source, "the top level", "an object")
        servers = root and root.member(self.key)
        if servers and not isinstance(servers.value, dict) and servers.value not in (None, []):
            raise wrong_shape(source, self.key, "an object that holds servers by name")
        return root, servers, servers and servers.member(NAME)
