"""The YAML files of Continue and dsh. Every edit is read back and compared with what it should give."""

from typing import Any

from haltpoint.cli.clients import yaml_text
from haltpoint.cli.clients.entry import NAME, Command, misshapen, unsafe
from haltpoint.core.errors import BadRequest
from haltpoint.core.jsonc import Node

_KEY = "mcpServers"
_DSH_PLUGIN = "@deepseek-ai/dsh-mcp-client"
_DSH_ID = f"mcp-{NAME}"


class ContinueForm:
    def add(self, text: str, source: str, command: Command) -> str:
        root, servers, entry = self._find(text, source)
        new = {"name": NAME} | command.fields()
        if root is None or root.value is None:
            whole = {"name": "Local Config", "version": "1.0.0", "schema": "v1", _KEY: [new]}
            return _started(text, source, whole)
        if entry:
            changes = command.changes(entry.value, source)
            return self.add(_put(text, source, root, entry, changes), source, command) if changes else text
        edited = (
            yaml_text.append(text, servers, new, root) if servers else yaml_text.put(text, root, _KEY, [new])
        )
        root.value[_KEY] = [*(root.value.get(_KEY) or []), new]
        return _checked(edited, source, root.value)

    def remove(self, text: str, source: str) -> str:
        root, servers, entry = self._find(text, source)
        if root is None or servers is None or entry is None:
            return text
        return self.remove(_delete(text, source, root, servers, entry), source)

    def _find(self, text: str, source: str) -> tuple[Node | None, ...]:
        root = yaml_text.parse(text, source)
        if root and not isinstance(root.value, dict | None):
            raise misshapen(source, "the top level", "a mapping")
        servers = root and root.member(_KEY)
        if servers and not isinstance(servers.value, list | None):
            raise misshapen(source, _KEY, "a list of servers, written in place")
        ours = (each for each in (servers.children if servers else []) if _get(each, "name") == NAME)
        return root, servers, next(ours, None)


class DshForm:
    def add(self, text: str, source: str, command: Command) -> str:
        root = self._root(text, source)
        config = {"serverName": NAME, "transport": "stdio"} | command.fields()
        new = {"insert": [{"id": _DSH_ID, "name": _DSH_PLUGIN, "config": config}]}
        if root is None:
            return _started(text, source, [new])
        if found := self._find(root):
            entry = found[2].member("config")
            assert entry
            changes = command.changes(entry.value, source)
            return self.add(_put(text, source, root, entry, changes), source, command) if changes else text
        if any(_get(row, "id") == _DSH_ID for _, _, row in self._rows(root)):
            raise BadRequest(f"{source}: another row has the id {_DSH_ID}. Rename that row.")
        return _checked(yaml_text.append(text, root, new, None), source, [*(root.value or []), new])

    def remove(self, text: str, source: str) -> str:
        root = self._root(text, source)
        found = self._find(root) if root else None
        if root is None or found is None:
            return text
        patch, rows, row = found
        items, item = (root, patch) if len(rows.children) == 1 else (rows, row)
        return self.remove(_delete(text, source, root, items, item), source)

    def _root(self, text: str, source: str) -> Node | None:
        root = yaml_text.parse(text, source)
        if root and not isinstance(root.value, list | None):
            raise misshapen(source, "the top level", "a list of patches")
        return root

    def _rows(self, root: Node) -> list[tuple[Node, Node, Node]]:
        inserts = ((patch, patch.member("insert")) for patch in root.children)
        return [(patch, rows, row) for patch, rows in inserts if rows for row in rows.children]

    def _find(self, root: Node) -> tuple[Node, Node, Node] | None:
        for patch, rows, row in self._rows(root):
            if _get(row, "name") == _DSH_PLUGIN and _get(row.member("config"), "serverName") == NAME:
                return patch, rows, row
        return None


def _get(node: Node | None, key: str) -> Any:
    return node.value.get(key) if node and isinstance(node.value, dict) else None


def _started(text: str, source: str, whole: Any) -> str:
    gap = "\n" if text and not text.endswith("\n") else ""
    return _checked(f"{text}{gap}{yaml_text.block(whole)}\n", source, whole)


def _put(text: str, source: str, root: Node, entry: Node, changes: dict[str, Any]) -> str:
    """Makes the first of the changes, which moves the places of the others."""
    key, value = next(iter(changes.items()))
    entry.value[key] = value
    return _checked(yaml_text.put(text, entry, key, value), source, root.value)


def _delete(text: str, source: str, root: Node, items: Node, item: Node) -> str:
    items.value.remove(item.value)
    return _checked(yaml_text.delete(text, items, item), source, root.value)


def _checked(text: str, source: str, expected: Any) -> str:
    try:
        root = yaml_text.parse(text, source)
    except BadRequest:
        root = None
    if root is None or root.value != expected:
        raise unsafe(source)
    return text
