"""The YAML files of Continue and dsh."""

from typing import Any

from haltpoint.cli.clients import variables
from haltpoint.cli.clients.entry import NAME, Command, wrong_shape
from haltpoint.cli.clients.yaml_text import Document
from haltpoint.core.errors import BadRequest
from haltpoint.core.jsonc import Node

_KEY = "mcpServers"
_DSH_PLUGIN = "@deepseek-ai/dsh-mcp-client"
_DSH_ID = f"mcp-{NAME}"


class ContinueConfig:
    """A mapping, whose `mcpServers` is a list of servers that each have a `name`."""

    def add(self, text: str, source: str, command: Command) -> str:
        document = Document(text, source, dict, "a mapping")
        env = {"env": folders} if (folders := variables.folders()) else {}
        new = {"name": NAME} | command.fields() | env
        if document.root is None or document.root.value is None:
            return document.start({"name": "Local Config", "version": "1.0.0", "schema": "v1", _KEY: [new]})
        servers, entry = self._find(document)
        if entry:
            changes = command.changes(entry.value, source)
            return document.update(entry, changes if "env" in entry.value else changes | env)
        return document.append(servers, new) if servers else document.update(document.root, {_KEY: [new]})

    def remove(self, text: str, source: str) -> str:
        document = Document(text, source, dict, "a mapping")
        servers, entry = self._find(document)
        return self.remove(document.delete(servers, entry), source) if servers and entry else text

    def _find(self, document: Document) -> tuple[Node | None, Node | None]:
        """The list of servers, and our entry in it."""
        servers = document.root and document.root.member(_KEY)
        if servers and not isinstance(servers.value, list | None):
            raise wrong_shape(document.source, _KEY, "a list of servers, written in place")
        return servers, next((each for each in _items(servers) if _get(each, "name") == NAME), None)


class DshConfig:
    """A list of patches. Each may `insert` rows, and a row's `config` may be that of an MCP server."""

    def add(self, text: str, source: str, command: Command) -> str:
        document = Document(text, source, list, "a list of patches")
        rows = [row for patch in _items(document.root) for row in _items(patch.member("insert"))]
        if config := next(filter(None, map(_our_config, rows)), None):
            return document.update(config, command.changes(config.value, source))
        if any(_get(row, "id") == _DSH_ID for row in rows):
            raise BadRequest(f"{source}: another row has the id {_DSH_ID}. Rename that row.")
        fields = {"serverName": NAME, "transport": "stdio"} | command.fields()
        new = {"insert": [{"id": _DSH_ID, "name": _DSH_PLUGIN, "config": fields}]}
        return document.append(document.root, new) if document.root else document.start([new])

    def remove(self, text: str, source: str) -> str:
        document = Document(text, source, list, "a list of patches")
        for patch in _items(document.root):
            rows = patch.member("insert")
            if document.root and rows and (row := next(filter(_our_config, rows.children), None)):
                items, item = (document.root, patch) if len(rows.children) == 1 else (rows, row)
                return self.remove(document.delete(items, item), source)
        return text


def _our_config(row: Node) -> Node | None:
    config = row.member("config")
    return config if _get(row, "name") == _DSH_PLUGIN and _get(config, "serverName") == NAME else None


def _items(node: Node | None) -> list[Node]:
    return node.children if node else []


def _get(node: Node | None, key: str) -> Any:
    return node.value.get(key) if node and isinstance(node.value, dict) else None
