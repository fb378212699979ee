"""unittest: an id is a dotted name. A path is taken too, for a project that has no pytest."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from itertools import pairwise

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.process.system import program_name
from haltpoint.runners import python_projects
from haltpoint.runners.base import Outcome, files_in


class Unittest(python_projects.PythonRunner):
    name = "unittest"

    def claims(self, target: Launch) -> bool:
        return bool(target.test and not target.program and files_in(target.cwd, "*.py")) or bool(
            target.test and target.runtime
        )

    def is_unknown(self, target: Launch, exit_code: int, failed: Sequence[str], has_run: bool) -> bool:
        return any("_FailedTest" in each for each in failed) and not (target.cwd / str(target.test)).exists()

    def known_tests(self, target: Launch) -> Iterable[str]:
        return python_projects.dotted_tests(target)

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        if target.module:  # `for_trials` has made it.
            return target
        is_folder = os.path.isdir(target.cwd / str(target.test))
        selection = ["discover", "-s", str(target.test)] if is_folder else [python_projects.dotted_id(target)]
        return dataclasses.replace(target, module="unittest", args=(*selection, *target.args))

    def as_test(self, target: Launch) -> Launch | None:
        first, *rest = target.command
        if rest[:2] != ["-m", "unittest"] or not program_name(first).startswith("python"):
            return None
        return dataclasses.replace(
            target, command=(), test=".", module="unittest", args=tuple(rest[2:]), runtime=first
        )

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        return await self.command(target, host, False)

    def suite(self, target: Launch, test: Outcome) -> Launch:
        if not _names(target):
            return target
        files = sorted(files_in(target.cwd, "test*.py"))
        modules = [python_projects.dotted_id(dataclasses.replace(target, test=str(each))) for each in files]
        is_found = any(test.name.startswith(f"{each}.") for each in modules)
        return self.selecting(target, [*modules, *([] if is_found else [test.name.rsplit(".", 2)[0]])])

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        tests = python_projects.by_name(tests)
        if names := _names(suite):
            return dataclasses.replace(suite, args=(*tests, *(e for e in suite.args if e not in names)))
        # Discovery has put its top folder on the path, and the ids start from there.
        given = dict(pairwise(suite.args))
        bare = given.get("discover", "-")
        top = given.get("-t") or given.get("-s") or ("." if bare.startswith("-") else bare)
        path = os.pathsep.join(filter(None, [top, suite.environment().get("PYTHONPATH")]))
        env = suite.env if top == "." else {**suite.env, "PYTHONPATH": path}
        return dataclasses.replace(suite, args=tuple(tests), env=env)


def _names(target: Launch) -> list[str]:
    """The tests that its arguments name. None do under discovery."""
    pairs = pairwise(["", *target.args])
    names = [word for before, word in pairs if not word.startswith("-") and before != "-k"]
    return [] if "discover" in names else names
