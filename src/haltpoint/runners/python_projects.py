"""What Python's runners share: the tests that a project's source defines."""

import ast
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.python import Python
from haltpoint.runners.base import Disturbance, Runner, files_in, split_id

_MAX_FILES = 500
_SWITCH_SECONDS = (1e-6, 1.0)


def defined_tests(target: Launch) -> Iterator[tuple[str, list[str]]]:
    """Each test's file from `cwd`, and its class and function: in the id's file, or else in any."""
    named = files_in(target.cwd / split_id(target)[0], "*.py")
    for file in (named or files_in(target.cwd, "test*.py", "*_test.py"))[:_MAX_FILES]:
        path = Path(os.path.relpath(file, target.cwd)).as_posix()
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            for node in ast.parse("\n".join(source_lines(file))).body:
                owner, members = ([node.name], node.body) if isinstance(node, ast.ClassDef) else ([], [node])
                functions = (
                    each for each in members if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)
                )
                yield from ((path, [*owner, each.name]) for each in functions if each.name.startswith("test"))


def dotted_tests(target: Launch) -> Iterator[str]:
    """A file with no TestCase is pytest's, and its tests are spelt pytest's way."""
    for path, names in defined_tests(target):
        has_cases = any("TestCase" in line for line in source_lines(target.cwd / path))
        yield ".".join([path[:-3].replace("/", "."), *names]) if has_cases else "::".join([path, *names])


def dotted_id(target: Launch) -> str:
    """The id as unittest spells it, whichever way it was given."""
    path, *names = str(target.test).split("::")
    if not (names or path.endswith(".py") or os.path.exists(target.cwd / path)):
        return path.partition(" ")[0]  # A subtest cannot run alone.
    module = os.path.splitext(os.path.relpath(target.cwd / path, target.cwd))[0].replace(os.sep, ".")
    return ".".join([module, *names])


def settings_lines(folder: Path) -> list[str]:
    names = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
    return [line for name in names for line in source_lines(folder / name)]


def mentions(folder: Path, word: str) -> bool:
    """Whether a project's settings or requirements have the word."""
    files = [
        *(folder / name for name in ("pyproject.toml", "setup.cfg", "tox.ini")),
        *folder.glob("req*.txt"),
    ]
    return any(word in line for file in files for line in source_lines(file))


class PythonRunner(Runner):
    language = Python

    def disturbances(self, number: int) -> Iterator[Disturbance]:
        yield Disturbance("the hash seed", env={"PYTHONHASHSEED": str(number)})
        yield Disturbance("the seed of random", config={"seed": number})
        if number < len(_SWITCH_SECONDS):
            yield Disturbance("thread switching", config={"switch_interval": _SWITCH_SECONDS[number]})
