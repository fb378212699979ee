"""What Python's runners share: the tests that a project's source defines."""

import ast
import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.python import Python
from haltpoint.process.system import program_name
from haltpoint.runners.base import Disturbance, Runner, files_in, split_id

_MAX_FILES = 500
_SWITCH_SECONDS, _SINGLE_ROUNDS = (1e-6, 1.0), 6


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

    def loading(self, test: str) -> str | None:
        """`FILE::`, or `MODULE.`: the probe loads what an id lies in, and finds no such test."""
        if "::" in test:
            return test.partition("::")[0] + "::"
        return test if test.endswith(".") else f"{test.rsplit('.', 2)[0]}." if test.count(".") > 1 else None

    def disturbances(self, target: Launch, number: int) -> Iterator[Disturbance]:
        env, config = {"PYTHONHASHSEED": str(number)}, {"seed": number}
        yield Disturbance("the hash seed", env=env, is_seed=True)
        yield Disturbance("the seed of random", config=config, is_seed=True)
        if number < len(_SWITCH_SECONDS):
            yield Disturbance("thread switching", config={"switch_interval": _SWITCH_SECONDS[number]})
        elif number >= _SINGLE_ROUNDS:
            yield Disturbance("the hash seed and the seed of random", env=env, config=config, is_seed=True)

    def configured(self, command: Sequence[str], under: Disturbance) -> Sequence[str]:
        python, first, *rest = *command, ""
        if not program_name(python).startswith("python") or (first != "-m" and not first.endswith(".py")):
            return ()
        if "seed" in under.config:
            setting = f"import random,runpy,sys; random.seed({under.config['seed']})"
        else:
            setting = f"import runpy,sys; sys.setswitchinterval({under.config['switch_interval']})"
        if first == "-m":
            start = f'runpy.run_module({json.dumps(rest.pop(0))}, run_name="__main__", alter_sys=True)'
        else:
            folder = json.dumps(os.path.dirname(first))
            start = f'sys.path[0]={folder}; runpy.run_path({json.dumps(first)}, run_name="__main__")'
        return (python, "-c", f"{setting}; {start}", *rest[:-1])


def by_name(tests: Sequence[str]) -> list[str]:
    """The arguments for unittest's dotted ids, of which some may only load a module."""
    named = [each for each in tests if not each.endswith(".")]
    only = [word for each in named for word in ("-k", f"*{each}")] if len(named) < len(tests) else []
    return [*(each.rstrip(".") for each in tests), *only]
