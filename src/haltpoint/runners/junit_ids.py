"""A project's classes and test methods, as far as their source shows, and the ids that select them."""

import functools
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from haltpoint.core.sources import source_lines
from haltpoint.languages.java import sources
from haltpoint.languages.java.projects import Project
from haltpoint.runners.base import files_in, unknown_test

PATTERNS = ("*.java", "*.kt")
_NO_CODE = re.compile(r'(?s)""".*?"""|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\])\'|//[^\n]*|/\*.*?\*/')
_PARTS = re.compile(
    r"(?<![.:\w])(?:class|interface|enum|record)\s+(?P<type>\w+)"
    r"|@(?:[\w.]+\.)?(?P<mark>\w+)\s*(?P<values>\((?:[^()]|\([^()]*\))*\))?"
    r"|(?P<method>\w+|`[^`]+`)\s*\(|[{};]"
)
_REPEATED = frozenset({"ParameterizedTest", "RepeatedTest", "TestFactory", "TestTemplate"})


class Method(NamedTuple):
    owner: str
    """The class's binary name, such as `shop.CartTest$Empty`."""
    name: str
    title: str
    """Its display name, if it has one."""
    is_repeated: bool


class Selection(NamedTuple):
    tests: list[str]
    """Each is `CLASS` or `CLASS#method`, with the binary name. Empty for all of the module's."""
    module: Path


def without_case(test: str) -> str:
    """`Class#method`, less the parameters and the number of one case."""
    return re.sub(r"[\[(].*", "", test)


class Classes:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._methods = functools.cache(lambda file: list(_test_methods(file)))
        self.file_of = functools.cache(self._file_of)

    @functools.cached_property
    def _roots(self) -> list[Path]:
        return sources.source_paths([self._project.root])

    def _file_of(self, name: str) -> Path | None:
        stem = name.partition("$")[0].replace(".", "/")
        files = (root / f"{stem}{each[1:]}" for root in self._roots for each in PATTERNS)
        return next(filter(os.path.isfile, files), None)

    def _of(self, owner: str) -> list[Method]:
        file = self.file_of(owner)
        return [each for each in self._methods(file) if each.owner == owner] if file else []

    def is_test(self, owner: str, method: str) -> bool:
        return any(each.name == method for each in self._of(owner))

    def short(self, owner: str) -> str:
        """A class without its package, if that still tells it from all others."""
        simple = owner.rpartition(".")[2]
        return simple if simple[:1].isupper() and self._stems[simple.partition("$")[0]] == 1 else owner

    @functools.cached_property
    def _stems(self) -> Counter[str]:
        return Counter(each.stem for each in self._files(self._project.root))

    def named(self, reported: str) -> str:
        """The class behind the name in a report, which may be its display name."""
        if self.file_of(reported):
            return reported
        return self._by_title.get(reported, reported)

    @functools.cached_property
    def _by_title(self) -> dict[str, str]:
        found = {}
        for file in self._files(self._project.root):
            text = "\n".join(source_lines(file))
            for title, name in re.findall(r'@DisplayName\("(.*)"\)[^{;]*?\bclass (\w+)', text):
                owners = (e.owner for e in self._methods(file) if re.split(r"[.$]", e.owner)[-1] == name)
                found[title] = next(owners, title)
        return found

    def method_titled(self, owner: str, title: str) -> str:
        """The method behind a case's name in a report. Empty if that cannot be told."""
        methods, bare = self._of(owner), without_case(title)
        fitting = [each for each in methods if each.name == bare] or [e for e in methods if e.title == title]
        if fitting:
            return fitting[0].name
        if re.fullmatch(r"[^\W\d]\w*", bare) and (bare != title or not any(e.is_repeated for e in methods)):
            return "" if bare in ("initializationError", "classMethod", "executionError") else bare
        repeated = [each.name for each in methods if each.is_repeated]
        return repeated[0] if len(repeated) == 1 and title else ""

    def _files(self, place: Path) -> list[Path]:
        return [each for each in files_in(place, *PATTERNS) if "/src/main/" not in each.as_posix()]

    def known(self) -> Iterator[str]:
        for file in self._files(self._project.root):
            for each in self._methods(file):
                simple = each.owner.rpartition(".")[2]
                yield from (simple, f"{simple}#{each.name}")

    def select(self, test: str, cwd: Path) -> Selection:
        """Raises BadRequest, with the nearest ids, if the source shows that there is no such test."""
        head, _, method = without_case(test).replace("::", "#").partition("#")
        place, modules = Path(os.path.normpath(cwd / head)), self._project.modules()
        if place in modules and not method:
            return Selection([], place)
        if os.path.exists(place):
            files = self._files(place) or files_in(place, *PATTERNS)
            found = {_class_of(e): e for e in files if e == place or self._may_have_tests(e)}
        elif not (found := self._matching(head)) and not method:
            head, _, method = head.rpartition(".")
            found = self._matching(head)
        tests = {each: file for owner, file in found.items() for each in self._selecting(owner, file, method)}
        if not tests:
            raise unknown_test(test, self.known())
        around = [each for each in modules if all(file.is_relative_to(each) for file in tests.values())]
        return Selection(list(tests), max(around, key=lambda e: len(e.parts), default=self._project.root))

    def _may_have_tests(self, file: Path) -> bool:
        return bool(self._methods(file) or re.search(r"^Test|(Tests?|TestCase)$", file.stem))

    def _matching(self, name: str) -> dict[str, Path]:
        """The classes whose names end so, with `.` or `$` before an inner one."""
        parts, found = re.split(r"[.$]", name), {}
        for file in (each for each in self._files(self._project.root) if each.stem in parts):
            for owner in (_class_of(file), *(each.owner for each in self._methods(file))):
                if re.split(r"[.$]", owner)[-len(parts) :] == parts:
                    found[owner] = file
        return found

    def _selecting(self, owner: str, file: Path, method: str) -> list[str]:
        if not method:
            return [owner]
        own = [
            e.owner for e in self._methods(file) if e.name == method and f"{e.owner}$".startswith(f"{owner}$")
        ]
        # An inherited test, or one with an annotation of the project's own, is left for the runner to find.
        is_possible = re.search(
            rf"\b(extends|implements|{re.escape(method)} *\()|\bclass \w+.*:", _code(file)
        )
        return [f"{each}#{method}" for each in dict.fromkeys(own or ([owner] if is_possible else []))]


def _class_of(file: Path) -> str:
    return f"{sources.package_of(file)}.{file.stem}".lstrip(".")


def _code(file: Path) -> str:
    """The source with its comments and texts blanked, at the same length."""
    return _NO_CODE.sub(lambda found: " " * len(found[0]), "\n".join(source_lines(file)))


def _test_methods(file: Path) -> Iterator[Method]:
    text, package = "\n".join(source_lines(file)), sources.package_of(file)
    owners: list[str] = []
    marks: dict[str, str] = {}
    opening = ""
    for part in _PARTS.finditer(_code(file)):
        if part["mark"]:
            marks[part["mark"]] = text[part.start() : part.end()]
            continue
        if part["type"]:
            opening = part["type"]
        elif part[0] == "{":
            owners, opening = [*owners, opening], ""
        elif part[0] == "}":
            owners = owners[:-1]
        elif part["method"] and marks.keys() & {"Test", *_REPEATED}:
            owner = f"{package}.{'$'.join(filter(None, owners))}".lstrip(".")
            title = marks.get("DisplayName", "").partition('"')[2].rpartition('"')[0]
            yield Method(owner, part["method"].strip("`"), title, bool(marks.keys() & _REPEATED))
        marks = {}
