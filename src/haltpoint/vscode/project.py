"""The files in a project's .vscode folder, and the workspace file that it may belong to."""

import os
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from haltpoint.core import jsonc
from haltpoint.core.errors import BadRequest, HaltpointError
from haltpoint.process.system import MACOS, WINDOWS
from haltpoint.vscode.words import local_path

Data = dict[str, Any]

PLATFORM = "windows" if WINDOWS else "osx" if MACOS else "linux"
PLATFORMS = ("windows", "osx", "linux")


@dataclass(frozen=True)
class Entry:
    """A configuration or a compound as written, with its name made unique."""

    name: str
    written: Any
    is_compound: bool
    project: "Project"
    problem: HaltpointError | None = None
    """Set if it stands for a file that cannot be read."""


class Workspace:
    """A `.code-workspace` file."""

    def __init__(self, file: Path) -> None:
        self.file = file

    @cached_property
    def _written(self) -> Data:
        return read_object(self.file)

    def part(self, key: str) -> Data:
        return table(self._written.get(key))

    @cached_property
    def folders(self) -> list[tuple[str, Path]]:
        """Each with its name. One on another machine, given as `uri`, is left out."""
        found = []
        for each in map(table, as_list(self._written.get("folders"))):
            if isinstance(written := each.get("path"), str):
                path = local_path(written, self.file.parent)
                found.append((str(each.get("name") or path.name), path))
        return found

    @property
    def first_folder(self) -> Path:
        return self.folders[0][1] if self.folders else self.file.parent


class Project:
    """One folder's entries, tasks and settings; or with `is_workspace`, those in the workspace file."""

    def __init__(
        self, folder: Path, workspace: Workspace | None = None, name: str = "", is_workspace: bool = False
    ) -> None:
        self.folder, self.workspace, self.is_workspace = folder, workspace, is_workspace
        self.name = "workspace" if is_workspace else name or folder.name

    def _read(self, key: str) -> Data:
        if self.workspace and self.is_workspace:
            return self.workspace.part(key)
        return read_object(self.folder / ".vscode" / f"{key}.json")

    def folder_named(self, name: str) -> Path | None:
        return (
            next((path for each, path in self.workspace.folders if each == name), None)
            if self.workspace
            else None
        )

    @cached_property
    def launch(self) -> Data:
        return self._read("launch")

    @cached_property
    def tasks(self) -> Data:
        """A workspace's tasks start from its first folder, so the two share theirs."""
        own = self._read("tasks")
        if not self.workspace or self.folder != self.workspace.first_folder:
            return own
        other = Project(self.folder, self.workspace, is_workspace=not self.is_workspace)._read("tasks")
        lists = {key: [*as_list(own.get(key)), *as_list(other.get(key))] for key in ("tasks", "inputs")}
        return own | lists if own else other

    @cached_property
    def _settings(self) -> "_SettingTree":
        shared = self.workspace.part("settings") if self.workspace else {}
        return _SettingTree().add(shared).add(self._read("settings"))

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
                found[name] = Entry(name, written, key == "compounds", self)
        return list(found.values())

    def configuration(self, name: str) -> Entry | None:
        """The configuration that a compound refers to by this name, if any."""
        return self._configurations.get(name) or self._configurations.get(folded(name))

    @cached_property
    def _configurations(self) -> dict[str, Entry]:
        singles = [each for each in reversed(self.entries) if not each.is_compound]
        return {folded(each.name): each for each in singles} | {each.name: each for each in singles}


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
