"""The launch entries in reach of a folder: its own, and those of `.code-workspace` files."""

import dataclasses
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from haltpoint.core.errors import BadRequest, HaltpointError, OverLimit, did_you_mean
from haltpoint.vscode.project import Entry, Project, Workspace, folded, table

MAX_FOLDERS = 200


class Launches:
    def __init__(self, own: Path | None, files: list[Path]) -> None:
        """`own` is the folder that has a launch.json, and `files` are the workspace files."""
        self._own, self._workspaces = own, [Workspace(each) for each in files]
        self.folder = own or files[0].parent

    @classmethod
    def around(cls, start: Path) -> "Launches | None":
        """Those in `start`, or above it in the same repository."""
        folders = [start, *start.parents]
        top = next((at for at, folder in enumerate(folders) if os.path.exists(folder / ".git")), 0)
        folders = folders[: top + 1]
        own = next((each for each in folders if os.path.isfile(each / ".vscode" / "launch.json")), None)
        files = next(filter(None, map(_workspace_files, folders)), [])
        return cls(own, files) if own or files else None

    @cached_property
    def entries(self) -> list[Entry]:
        """The folder's own come first. A name that is taken gets its folder's after it."""
        found: dict[str, Entry] = {}
        for entry in self._all():
            name = f"{entry.name} ({entry.project.name})" if entry.name in found else entry.name
            while name in found:
                name += f" #{len(found) + 1}"
            found[name] = dataclasses.replace(entry, name=name)
        return list(found.values())

    def _all(self) -> Iterator[Entry]:
        projects: list[Project] = []
        broken: list[Entry] = []
        for workspace in self._workspaces:
            try:
                projects += _projects(workspace)
            except HaltpointError as error:
                if not self._own:
                    raise
                broken.append(Entry(workspace.file.name, {}, False, Project(self.folder), error))
        if self._own:
            inside = (each for each in projects if each.folder == self._own and not each.is_workspace)
            yield from (next(inside, None) or Project(self._own)).entries
        seen = {self._own}
        for project in projects:
            if project.is_workspace or project.folder not in seen:
                seen |= set() if project.is_workspace else {project.folder}
                try:
                    yield from project.entries
                except HaltpointError as error:
                    broken.append(Entry(project.name, {}, False, project, error))
        yield from broken

    def member(self, compound: Entry, written: Any) -> Entry:
        """The configuration that a compound refers to: by name, or by name and folder."""
        name, folder = str(table(written).get("name", written)), table(written).get("folder")
        own = compound.project
        if (not folder or not own.workspace) and (found := own.configuration(name)):
            return found
        projects = _projects(own.workspace) if own.workspace else []
        named = [each for each in projects if not folder or (each.name == folder and not each.is_workspace)]
        match [entry for each in named if (entry := each.configuration(name))]:
            case [only]:
                return only
            case []:
                raise BadRequest(f"{str(folder or 'launch.json')[:100]} has no configuration of that name.")
        raise BadRequest('several folders have that name. Write {"name": …, "folder": …} in the compound.')

    def entry(self, name: str | None) -> Entry:
        """The entry of that name, or the first."""
        if not self.entries:
            file = self._own / ".vscode" / "launch.json" if self._own else self._workspaces[0].file
            raise BadRequest(f"{file} has no configurations. Pass program instead.")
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


def _workspace_files(folder: Path) -> list[Path]:
    found = (*sorted(folder.glob("*.code-workspace")), *sorted(folder.glob(".vscode/*.code-workspace")))
    return [each for each in found if os.path.isfile(each)]


def _projects(workspace: Workspace) -> list[Project]:
    """The workspace file's own entries and tasks, which start from its first folder, and then each folder."""
    if len(workspace.folders) > MAX_FOLDERS:
        raise OverLimit(f"{workspace.file} has over {MAX_FOLDERS} folders. Remove some.")
    members = [Project(path, workspace, name) for name, path in workspace.folders]
    return [Project(workspace.first_folder, workspace, is_workspace=True), *members]
