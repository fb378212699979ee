"""Maven and Gradle projects: where one begins, its modules and sources, and the command that builds it."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from haltpoint.core.errors import AdapterMissing
from haltpoint.process.system import WINDOWS, find_program, which

Tool = Literal["maven", "gradle"]

_GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts")
BUILD_FILES: Mapping[Tool, tuple[str, ...]] = {
    "maven": ("pom.xml",),
    "gradle": ("build.gradle", "build.gradle.kts", *_GRADLE_SETTINGS),
}
PROJECT_FILES = (*BUILD_FILES["maven"], *BUILD_FILES["gradle"])
_PROGRAMS: Mapping[Tool, str] = {"maven": "mvn", "gradle": "gradle"}
_NO_MODULES = frozenset({"src", "target", "build", "out", "bin", "node_modules", "buildSrc"})
_MODULE_DEPTH = 4


@dataclass(frozen=True)
class Project:
    tool: Tool
    root: Path
    """The folder of the whole build."""
    module: Path
    """The folder of the module that was asked about; `root` itself in a project with one."""

    def command(self, env: Mapping[str, str]) -> list[str]:
        """The project's wrapper, else the installed tool. It is to be run in `root`."""
        name = _PROGRAMS[self.tool]
        suffix = (".cmd" if self.tool == "maven" else ".bat") if WINDOWS else ""
        wrapper = self.root / f"{name}w{suffix}"
        if os.path.isfile(wrapper):
            return [str(wrapper)] if os.access(wrapper, os.X_OK) else ["sh", str(wrapper)]
        if found := which(name, env.get("PATH", "")) or find_program(name):
            return [str(found)]
        raise AdapterMissing(
            f"{self.root.name} has no {name}w, and {name} is not on PATH. Install {self.tool.title()}."
        )

    def modules(self) -> list[Path]:
        """The folders at and under `root` that have a build file or sources."""
        return list(_modules(self.root, BUILD_FILES[self.tool], _MODULE_DEPTH))


def find_project(path: Path, tool: Tool | None = None) -> Project | None:
    """The project around a file or a folder. Where both tools have a build file, Maven is the default."""
    for folder in [path, *path.parents] if os.path.isdir(path) else path.parents:
        tool = tool or next((each for each, names in BUILD_FILES.items() if path.name in names), None)
        for each in [tool] if tool else BUILD_FILES:
            if _has(folder, BUILD_FILES[each]):
                root = _maven_root(folder) if each == "maven" else _gradle_root(folder)
                return Project(each, root, folder)
    return None


def _has(folder: Path, names: tuple[str, ...]) -> bool:
    return any(os.path.isfile(folder / name) for name in names)


def _maven_root(module: Path) -> Path:
    """The outermost folder whose pom lists the module, directly or through other poms."""
    for folder in module.parents:
        if os.path.isfile(pom := folder / "pom.xml"):
            text = re.sub(r"(?s)<!--.*?-->", "", pom.read_text(encoding="utf-8", errors="replace"))
            listed = re.findall(r"<(?:module|subproject)>\s*([^<]*?)\s*</", text)
            if module in (Path(os.path.normpath(folder / each.removesuffix("pom.xml"))) for each in listed):
                module = folder
    return module


def _gradle_root(module: Path) -> Path:
    return next((each for each in (module, *module.parents) if _has(each, _GRADLE_SETTINGS)), module)


def _modules(folder: Path, names: tuple[str, ...], depth: int) -> Iterator[Path]:
    if _has(folder, names) or os.path.isdir(folder / "src" / "main"):
        yield folder
    inner = next(os.walk(folder), ("", [], []))[1] if depth else []
    for name in sorted(inner):
        if name not in _NO_MODULES and not name.startswith("."):
            yield from _modules(folder / name, names, depth - 1)
