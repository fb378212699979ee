"""Django's `manage.py test`: an id is a dotted label, or a path."""

import dataclasses
import os
from collections.abc import Iterable, Sequence

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.runners import python_projects
from haltpoint.runners.base import Outcome, split_id
from haltpoint.runners.unittest import Unittest


class Django(python_projects.PythonRunner):
    name = "django"

    def claims(self, target: Launch) -> bool:
        cwd, path = target.cwd, split_id(target)[0]
        has_pytest = os.path.exists(cwd / "pytest.ini") or python_projects.mentions(cwd, "pytest")
        is_label = "/" not in path and not path.endswith(".py") and not os.path.exists(cwd / path)
        is_django = any("django" in line.lower() for line in source_lines(cwd / "manage.py"))
        return bool(path) and is_django and (is_label or not has_pytest)

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        if target.program:  # `for_trials` has made it.
            return target
        if not (is_remote or os.path.isfile(target.cwd / "manage.py")):
            raise BadRequest(f"There is no manage.py in {target.cwd}. Pass its folder as cwd.")
        is_folder = os.path.isdir(target.cwd / str(target.test))
        label = str(target.test) if is_folder else python_projects.dotted_id(target)
        return dataclasses.replace(
            target, program=target.cwd / "manage.py", args=("test", label, *target.args)
        )

    def is_unknown(self, target: Launch, exit_code: int, failed: Sequence[str], has_run: bool) -> bool:
        return Unittest().is_unknown(target, exit_code, failed, has_run)

    def known_tests(self, target: Launch) -> Iterable[str]:
        return python_projects.dotted_tests(target)

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        return await self.command(target, host, False)

    def suite(self, target: Launch, test: Outcome) -> Launch:
        return dataclasses.replace(target, args=("test", ".", *target.args[2:]))

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        return dataclasses.replace(suite, args=("test", *python_projects.by_name(tests), *suite.args[2:]))
