"""Where Java's source files are, and which classes they hold."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from haltpoint.core.folders import cache_folder
from haltpoint.core.sources import project_files, source_lines
from haltpoint.languages.java.projects import find_project

SUFFIXES = (".java", ".kt")
_PACKAGE = re.compile(r"\s*package\s+([\w.]+)\s*(;|$)")
_IN_MODULE = (
    "src/*/java",
    "src/*/kotlin",
    "target/generated-*sources/*",
    "build/generated/sources/*/java/*",
)


def published_folder() -> Path:
    """Where files from libraries' -sources.jar are kept."""
    return cache_folder() / "java-sources"


def package_of(file: Path) -> str:
    return next((found[1] for line in source_lines(file) if (found := _PACKAGE.match(line))), "")


def root_of(file: Path) -> Path:
    """The folder that a file's package is relative to, or its own if it lies elsewhere."""
    parts = tuple(filter(None, package_of(file).split(".")))
    return file.parents[len(parts)] if parts and file.parent.parts[-len(parts) :] == parts else file.parent


def files_under(folder: Path) -> list[Path]:
    # Under src, a folder such as `target` is a package.
    files = sorted(folder.rglob("*")) if folder.name == "src" else project_files(folder)
    return [each for each in files if each.suffix in SUFFIXES]


def source_paths(places: Iterable[Path]) -> list[Path]:
    """The usual source folders in and around the given files and folders."""
    found: list[Path] = []
    seen = set()
    for place in places:
        folder = place if os.path.isdir(place) else place.parent
        if place.suffix in SUFFIXES:
            found.append(root_of(place))
        modules = [folder]
        if (project := find_project(folder)) and project.root not in seen:
            seen.add(project.root)
            modules += [project.module, *project.modules()]
        for module in modules:
            found += [each for pattern in _IN_MODULE for each in sorted(module.glob(pattern))]
            found.append(module / "src")
        found.append(folder)
    return [each for each in dict.fromkeys(found) if os.path.isdir(each)]
