"""The files in a project's .vscode folder."""

import os
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from haltpoint.core import jsonc
from haltpoint.core.errors import BadRequest, did_you_mean
from haltpoint.process.system import MACOS, WINDOWS

Data = dict[str, Any]

PLATFORM = "windows" if WINDOWS else "osx" if MACOS else "linux"
PLATFORMS = ("windows", "osx", "linux")


@dataclass(frozen=True)
class Entry:
    """A configuration or a compound as written, with its name made unique."""

    name: str
    written: Any
    is_compound: bool


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def around(cls, start: Path) -> "Project | None":
        """The project in `start`, or above it in the same repository."""
        folders = [start, *start.parents]
        top = next((at for at, folder in enumerate(folders) if os.path.exists(folder / ".git")), 0)
        found = (each for each in folders[: top + 1] if os.path.isfile(each / ".vscode" / "launch.json"))
        return next(map(cls, found), None)

    @cached_property
    def launch(self) -> Data:
        return read_object(self.folder / ".vscode" / "launch.json")

    @cached_property
    def tasks(self) -> Data:
        return read_object(self.folder / ".vscode" / "tasks.json")

    @cached_property
    def _settings(self) -> "_SettingTree":
        return _SettingTree().add(read_object(self.folder / ".vscode" / "settings.json"))

    def setting(self, name: str) -> Any:
        """A value in settings.json, whose dotted name may be spread over nested objects."""
        found = self._settings
        for part in name.split("."):
            if part not in found:
                return None
            found = found[part]
        return found.value

    def input(self, name: str, *, in_tasks: bool) -> Data:
        """An input's declaration; empty if there is none. A task looks in its own file first."""
        return (self._task_inputs.get(name) if in_tasks else None) or self._launch_inputs.get(name, {})

    @cached_property
    def _launch_inputs(self) -> dict[str, Data]:
        return _inputs(self.launch)

    @cached_property
    def _task_inputs(self) -> dict[str, Data]:
        return _inputs(self.tasks)

    @cached_property
    def entries(self) -> list[Entry]:
        """The configurations, then the compounds."""
        found: dict[str, Entry] = {}
        for key in ("configurations", "compounds"):
            for written in as_list(self.launch.get(key)):
                given = written.get("name") if isinstance(written, dict) else None
                name = f"#{len(found) + 1}" if given in (None, "") else str(given)
                while name in found:
                    name += f" #{len(found) + 1}"
                found[name] = Entry(name, written, key == "compounds")
        return list(found.values())

    def configuration(self, name: str) -> Entry | None:
        """The configuration that a compound refers to by this name, if any."""
        return self._configurations.get(name) or self._configurations.get(folded(name))

    @cached_property
    def _configurations(self) -> dict[str, Entry]:
        singles = [each for each in reversed(self.entries) if not each.is_compound]
        return {folded(each.name): each for each in singles} | {each.name: each for each in singles}

    def entry(self, name: str | None) -> Entry:
        """The entry of that name, or the first."""
        if not self.entries:
            raise BadRequest(
                f"{self.folder / '.vscode' / 'launch.json'} has no configurations. Pass program instead."
            )
        if name is None:
            return self.entries[0]
        wanted = folded(name)
        found = [each for each in self.entries if each.name == name] or [
            each for each in self.entries if folded(each.name) == wanted
        ]
        if len(found) != 1:
            names = [each.name for each in self.entries]
            known = ", ".join(names[:12])[:600] + (", … (call configs)" if len(names) > 12 else "")
            raise BadRequest(
                f'launch.json has no entry "{name[:100]}".{did_you_mean(name, names[:500])} It has: {known}.'
            )
        return found[0]


def read_object(path: Path) -> Data:
    """The object in a JSONC file; empty if there is no such file."""
    try:
        value = jsonc.load(path) if os.path.isfile(path) else None
    except OSError as error:
        raise BadRequest(f"Cannot read {path}: {error.strerror}.") from None
    if not isinstance(value, dict | None):
        raise BadRequest(f"{path}:1: expected an object, in braces. Correct the file.")
    return value or {}


def folded(name: str) -> str:
    """A name normalised for comparison, ignoring case, spacing and the Unicode form of accents."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def as_list(value: Any) -> list[Any]:
    """The value as a list: None gives an empty one, and a single value a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def table(value: Any) -> Data:
    """The value if it is an object, else an empty one."""
    return value if isinstance(value, dict) else {}


def _inputs(file: Data) -> dict[str, Data]:
    declared = map(table, reversed(as_list(file.get("inputs"))))
    return {each["id"]: each for each in declared if isinstance(each.get("id"), str)}


class _SettingTree(dict[str, "_SettingTree"]):
    """A tree of settings, keyed by the parts of their dotted names."""

    value: Any = None

    def add(self, written: Data) -> "_SettingTree":
        for key, value in written.items():
            found = self
            for part in key.split("."):
                found = found.setdefault(part, _SettingTree())
            found.add(table(value)).value = value
        return self
