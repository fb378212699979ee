"""pytest: an id is a path, perhaps followed by `::NAME`."""

import dataclasses
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.python.interpreters import find_python
from haltpoint.process.system import program_name, which
from haltpoint.runners import python_projects
from haltpoint.runners.base import Disturbance, Outcome, files_in, split_id
from haltpoint.runners.unittest import Unittest

_USAGE_ERROR = 4
_IN_ORDER = {"pytest_randomly": "--randomly-dont-reorganize", "random_order": "--random-order-bucket=none"}
_STORES = ("lib/python*/site-packages", "Lib/site-packages")
_TAKE_VALUES = (
    r"-[ckmpoW]|--(ignore|deselect|rootdir|confcutdir|basetemp|cov|cov-config|junit-?xml|config-file)"
)
_IS_ABSENT = "import importlib.util, sys; sys.exit(0 if importlib.util.find_spec('pytest') else 3)"


class Pytest(python_projects.PythonRunner):
    name = "pytest"

    def claims(self, target: Launch) -> bool:
        path, _ = split_id(target)
        is_folder = os.path.isdir(target.cwd / path)
        tests = (
            files_in(target.cwd / path, "test*.py", "*_test.py", "conftest.py") if path and is_folder else []
        )
        return path.endswith(".py") or bool(tests)

    def refusal(self, output: str) -> str | None:
        if flags := re.search(r"(?m)^.{1,80}?: error: (.+)", output):
            return (
                f"{flags[1][:300]}. Correct its arguments or settings, or install the plugin that takes them"
            )
        other = re.search(r"(?m)^ERROR: (?!not found|file or directory not|found no collectors)(.+)", output)
        return other and f"{other[1][:300].rstrip('.')}. Correct that first"

    def is_unknown(self, target: Launch, exit_code: int, failed: Sequence[str], has_run: bool) -> bool:
        is_whole_file = os.path.exists(target.cwd / str(target.test))
        is_refused = exit_code == _USAGE_ERROR and not (failed or is_whole_file)
        return is_refused or Unittest().is_unknown(target, exit_code, failed, has_run)

    def known_tests(self, target: Launch) -> Iterable[str]:
        return ("::".join([path, *names]) for path, names in python_projects.defined_tests(target))

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        if target.module:  # `for_trials` has made it.
            return target
        if not is_remote:
            python = find_python(target)
            if (
                await host.build([str(python), "-c", _IS_ABSENT], target.cwd, target.environment())
            ).code == 3:
                host.note(f"pytest is not installed for {python}, so unittest runs this.")
                return await Unittest().command(target, host, is_remote)
        return dataclasses.replace(target, module="pytest", args=(str(target.test), *target.args))

    def as_test(self, target: Launch) -> Launch | None:
        first, *rest = target.command
        python = _python_of(first, target)
        if rest[:2] == ["-m", "pytest"] and program_name(first).startswith("python"):
            rest = rest[2:]
        elif program_name(first) != "pytest":
            return None
        places = _places(target, rest)
        flags = tuple(word for word in rest if word not in places[:1])
        test = places[0] if places else "."
        return (
            python
            and dataclasses.replace(
                target, command=(), test=test, args=flags, runtime=python, runner=self.name
            )
        ) or None

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        """Ids start from `cwd`, one process runs every test, and the project's cache is left alone."""
        ready = await self.command(target, host, False)
        if ready.module != "pytest":
            return ready
        given = target.environment().get("PYTEST_ADDOPTS", "")
        own = shlex.join([f"--rootdir={target.cwd}", "-o", f"cache_dir={host.scratch() / 'pytest'}"])
        settings = " ".join([given, *target.args, *python_projects.settings_lines(target.cwd)])
        serial = ["-n0"] if re.search(r"""[ "'=](-n ?(\d|auto|logical)|--numprocesses)""", settings) else []
        env = {**target.env, "PYTEST_ADDOPTS": f"{given} {own} --maxfail=0".strip()}
        args = (*(word for word in ready.args if word not in ("-x", "--exitfirst")), *serial)
        return dataclasses.replace(ready, env=env, args=args)

    def suite(self, target: Launch, test: Outcome) -> Launch:
        if target.module != "pytest":
            return Unittest().suite(target, test)
        places = _places(target, target.args)
        flags = [word for word in target.args if word not in places]
        if any((target.cwd / each).is_dir() for each in places):
            return target
        # With no path, pytest keeps to the project's `testpaths`, which may leave this test out.
        is_set = any("testpaths" in line for line in python_projects.settings_lines(target.cwd))
        top = Path(test.name.partition("::")[0]).parts[:1] if is_set else ()
        return dataclasses.replace(target, args=(*top, *flags))

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        if suite.module != "pytest":
            return Unittest().selecting(suite, tests)
        return _running(suite, *dict.fromkeys(each.partition("::")[0] for each in tests))

    def spelling(self, suite: Launch, tests: Sequence[str]) -> Launch:
        if suite.module != "pytest":
            return Unittest().selecting(suite, tests)
        loaded = [f"--deselect={each}" for each in tests if each.endswith("::")]
        in_order = [flag for plugin, flag in _IN_ORDER.items() if _has_plugin(suite, plugin)]
        return _running(suite, *(each.removesuffix("::") for each in tests), *loaded, *in_order)

    def disturbances(self, target: Launch, number: int) -> Iterator[Disturbance]:
        for each in super().disturbances(target, number):
            if "seed" in each.config and _has_plugin(target, "pytest_randomly"):  # It seeds each test.
                each = dataclasses.replace(each, config={}, args=(f"--randomly-seed={number}",))
            yield each


def _running(suite: Launch, *words: str) -> Launch:
    places = _places(suite, suite.args)
    return dataclasses.replace(suite, args=(*words, *(word for word in suite.args if word not in places)))


def _has_plugin(target: Launch, package: str) -> bool:
    environment = find_python(target).parent.parent
    return any(any(environment.glob(f"{store}/{package}")) for store in _STORES)


def _places(target: Launch, words: Sequence[str]) -> list[str]:
    """The words that name tests, rather than an option's value."""
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if word
        and not re.fullmatch(_TAKE_VALUES, before)
        and os.path.exists(target.cwd / word.partition("::")[0])
    ]


def _python_of(program: str, target: Launch) -> str | None:
    """The interpreter that a command's first word is, or that its script names."""
    local = target.cwd / program
    found = str(local) if os.path.dirname(program) else which(program, target.environment().get("PATH", ""))
    if found is None or program_name(found).startswith("python"):
        return found
    named = re.fullmatch(r"#!(/\S*python[\d.]*)", "".join(source_lines(found)[:1]).strip())
    return named[1] if named else None
