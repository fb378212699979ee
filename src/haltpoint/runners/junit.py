"""What Maven and Gradle share as runners of JUnit. An id is `Class#method`, a class, a file or a folder."""

import dataclasses
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from haltpoint.core.errors import BadRequest
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.target import Launch
from haltpoint.languages import registry as languages
from haltpoint.languages.base import Language
from haltpoint.languages.java import Java
from haltpoint.languages.java.projects import Project, Tool, find_project
from haltpoint.runners import junit_report
from haltpoint.runners.base import FailedTest, Outcome, Results, Runner, files_in
from haltpoint.runners.junit_ids import PATTERNS, Classes, Selection, without_case

_PROBLEM_LINES = 12
_COLOURS = re.compile(r"\x1b\[[\d;]*m")


class JUnit(Runner):
    """The registry's instance has seen no run. `for_run` gives one that can read reports."""

    language = Java
    tool: Tool
    launcher: str
    """A pattern for the word of a command after which the tool's own arguments come."""
    folder_flags: tuple[str, ...]
    """Those that name the project, in place of `cwd`."""
    valued_flags: tuple[str, ...]
    """Those whose value is the next word."""

    def __init__(self, project: Project | None = None, began: float = 0) -> None:
        self._project, self._began = project, began

    # What a tool defines

    def command_for(self, project: Project, selection: Selection) -> list[str]:
        """The arguments that run the selection, from any folder of the project."""
        raise NotImplementedError

    def report_folders(self, module: Path) -> Iterable[Path]:
        raise NotImplementedError

    def problem(self, output: str) -> list[str]:
        """The lines that say why the build failed, unless that was for its tests."""
        raise NotImplementedError

    # Ids

    def claims(self, target: Launch) -> bool:
        if not target.test:
            return False
        place = self._place(target)
        project = find_project(place)
        if project is None or project.tool != self.tool:
            return False
        if os.path.isdir(place) and self._names_path(target):
            return languages.of_path(place) in (None, Java) and bool(files_in(place, *PATTERNS))
        if os.path.isfile(place) or target.test.endswith(".java"):
            return any(map(place.match, PATTERNS)) or not self._names_path(target)
        is_class = re.fullmatch(r"([a-z_]\w*\.)*[A-Z][\w.$]*(#.+|\(.*)?", target.test.replace("::", "#"))
        if is_class and languages.of_path(target.cwd) not in (None, Java):  # Another's ids may look alike.
            return any(each.stem in re.split(r"\W", target.test) for each in files_in(place, *PATTERNS))
        return bool(is_class)

    def _names_path(self, target: Launch) -> bool:
        return os.path.exists(target.cwd / re.split("#|::", target.test or "")[0])

    def _place(self, target: Launch) -> Path:
        head = re.split("#|::", target.test or "")[0] if self._names_path(target) else "."
        return Path(os.path.normpath(target.cwd / head))

    def project_of(self, target: Launch) -> Project | None:
        words = self.split(target.command)[1]
        named = [
            value or "".join(words[n + 1 : n + 2])
            for n, (flag, _, value) in enumerate(each.partition("=") for each in words)
            if flag in self.folder_flags
        ]
        place = Path(os.path.normpath(target.cwd / named[-1])) if named else self._place(target)
        return find_project(place, self.tool)

    def as_command(self, target: Launch) -> tuple[str, ...]:
        project = self.project_of(target)
        if project is None:
            raise BadRequest(f"{target.cwd} is in no {self.tool.title()} project. Check cwd and runner.")
        selection = Classes(project).select(target.test or ".", target.cwd)
        return (*project.command(target.environment()), *self.command_for(project, selection))

    def as_own_command(self, target: Launch) -> Launch:
        command = target.command or (*self.as_command(target), *target.args)
        return dataclasses.replace(target, command=command, args=())

    def known_tests(self, target: Launch) -> Iterable[str]:
        project = self.project_of(target)
        return Classes(project).known() if project else ()

    # Commands

    def split(self, command: Sequence[str]) -> tuple[list[str], list[str]]:
        """What starts the tool, and its arguments. Both are empty for any other command."""
        is_jvm = bool(command) and os.path.basename(command[0]).startswith("java")
        is_shell = bool(command) and os.path.basename(command[0]) in ("sh", "bash")
        for n, word in enumerate(command[: None if is_jvm else 1 + is_shell]):
            is_path = n and command[n - 1] in ("-cp", "-classpath")
            if re.fullmatch(self.launcher, os.path.basename(word)) and not is_path:
                return list(command[: n + 1]), list(command[n + 1 :])
        return [], []

    def grouped(self, command: Sequence[str]) -> list[tuple[str, ...]]:
        """The tool's arguments: each goal alone, and each flag with its value."""
        words = iter(self.split(command)[1])
        return [(each, next(words, "")) if each in self.valued_flags else (each,) for each in words]

    def goals(self, command: Sequence[str]) -> list[str]:
        return [first for first, *_ in self.grouped(command) if not first.startswith("-")]

    def alone(self, target: Launch, test: Outcome) -> Launch | None:
        return self.together(target, [test])

    def id_of(self, test: Outcome) -> str:
        return without_case(test.name)

    # Results

    def for_run(self, target: Launch, began: float) -> Self:
        return type(self)(self.project_of(target), began)

    def _cases(self) -> list[junit_report.Case]:
        if self._project is None:
            return []
        folders = (each for module in self._project.modules() for each in self.report_folders(module))
        return junit_report.cases(dict.fromkeys(folders), self._began, Classes(self._project))

    def results(self, output: str) -> Results | None:
        if self._project is None:
            return None
        found, output = junit_report.results(self._cases()), _COLOURS.sub("", output)
        if lines := self.problem(output):
            said = "\n".join(dict.fromkeys(lines[:_PROBLEM_LINES]))
            found.problems = [f"the build failed: {said.replace(f'{self._project.root}{os.sep}', '')}"]
        return found if found != Results() or "BUILD SUCCESS" in output else None

    def statuses(self, output: str) -> dict[str, str]:
        """A test with parameters has failed if any of its cases has."""
        found: dict[str, str] = {}
        for status, outcome in self._cases():
            if status == "failed" or found.get(self.id_of(outcome), "skipped") == "skipped":
                found[self.id_of(outcome)] = status
        return found

    def failed_test(
        self, thrown: Thrown, stack: Sequence[StackFrame], language: Language, output: str
    ) -> FailedTest | None:
        own = [n for n, frame in enumerate(stack) if not language.is_library(frame)]
        if not own:
            return None
        owner, _, method = stack[own[-1]].name.partition("(")[0].rpartition(".")
        is_tested = any(re.search(r"junit|FrameworkMethod|ReflectionUtils", e.name) for e in stack[own[-1] :])
        return (
            FailedTest(f"{owner.rpartition('.')[2]}#{method}", frames=slice(own[-1] + 1))
            if is_tested
            else None
        )
