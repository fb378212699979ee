"""Reading the keys of an entry or a task. Only a key that is read has its variables expanded."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from haltpoint.core.errors import BadRequest
from haltpoint.process.system import WINDOWS, split_arguments
from haltpoint.vscode.project import Data, as_list
from haltpoint.vscode.variables import Variables
from haltpoint.vscode.words import as_text, local_path, word


class Fields:
    """The keys of an entry or task. Reading one removes it, so `left` ends up with the unknown ones."""

    def __init__(self, written: Mapping[str, Any], variables: Variables) -> None:
        self.left = {key: value for key, value in written.items() if value is not None}
        self.variables = variables
        self.root = variables.project.folder

    def drop(self, *keys: str) -> None:
        for key in keys:
            self.left.pop(key, None)

    def take(self, *keys: str) -> Any:
        """Removes the keys, which are spellings of one, and gives the expanded value of the first present."""
        value = next((self.left[key] for key in keys if key in self.left), None)
        self.drop(*keys)
        return self.variables.expand(value)

    def text(self, *keys: str) -> str:
        """The value as text; empty if the key is absent."""
        value = self.take(*keys)
        return "" if value is None else word(value, keys[0])

    def flag(self, *keys: str) -> bool | None:
        value = self.text(*keys).lower()
        if value not in ("", "true", "false", "1", "0"):
            raise BadRequest(f"{keys[0]} is {value[:50]}. Make it true or false.")
        return value in ("true", "1") if value else None

    def path(self, *keys: str, base: Path | None = None) -> Path | None:
        written = self.text(*keys)
        return local_path(written, base or self.root) if written else None

    def texts(self, key: str) -> list[str]:
        return [word(each, key) for each in as_list(self.take(key))]

    def words(self, key: str) -> list[str]:
        """Arguments: a list, or one string that is split as a shell would."""
        if not isinstance(self.left.get(key), str):
            return self.texts(key)
        line = self.left.pop(key)
        if WINDOWS:
            return [word(each, key) for each in self.variables.windows_words(line)]
        return split_arguments(word(self.variables.expand_line(line), key))

    def table(self, key: str) -> Data:
        value = self.take(key)
        if value and not isinstance(value, dict):
            raise BadRequest(f"{key} is not an object. Write it in braces.")
        return value or {}

    def tables(self, key: str) -> list[Data]:
        items = as_list(self.take(key))
        if not all(isinstance(each, dict) for each in items):
            raise BadRequest(f"{key} is not a list of objects. Write each item in braces.")
        return items

    def environment(self, key: str) -> dict[str, str | None]:
        """Variables, from an object or a list of `NAME=value` or `{name, value}`. None unsets one."""
        pairs: list[tuple[Any, Any]] = []
        for item in as_list(self.take(key)):
            if isinstance(item, str):
                pairs.append(item.partition("=")[::2])
            elif not isinstance(item, dict):
                raise BadRequest(f"{key} is not an object. Write it in braces.")
            elif (named := {name.lower(): value for name, value in item.items()}).keys() == {"name", "value"}:
                pairs.append((named["name"], named["value"]))
            else:
                pairs += item.items()
        env = {word(name, key): None if value is None else word(as_text(value), key) for name, value in pairs}
        if any(not name or "=" in name for name in env):
            raise BadRequest(f"{key} has a name that is empty or holds '='. Correct it.")
        return env
