"""pytest: an id is a path, perhaps followed by `::NAME`."""

import dataclasses
import os
from collections.abc import Iterable, Sequence

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.languages.python import Python
from haltpoint.languages.python.interpreters import find_python
from haltpoint.runners import python_projects
from haltpoint.runners.base import Runner, files_in, split_id
from haltpoint.runners.unittest import Unittest

_USAGE_ERROR = 4
_IS_ABSENT = "import importlib.util, sys; sys.exit(0 if importlib.util.find_spec('pytest') else 3)"


class Pytest(Runner):
    name = "pytest"
    language = Python

    def claims(self, target: Launch) -> bool:
        path, _ = split_id(target)
        is_folder = os.path.isdir(target.cwd / path)
        tests = (
            files_in(target.cwd / path, "test*.py", "*_test.py", "conftest.py") if path and is_folder else []
        )
        return path.endswith(".py") or bool(tests)

    def is_unknown(self, target: Launch, exit_code: int, failed: Sequence[str], has_run: bool) -> bool:
        is_whole_file = os.path.exists(target.cwd / str(target.test))
        is_refused = exit_code == _USAGE_ERROR and not (failed or is_whole_file)
        return is_refused or Unittest().is_unknown(target, exit_code, failed, has_run)

    def known_tests(self, target: Launch) -> Iterable[str]:
        return ("::".join([path, *names]) for path, names in python_projects.defined_tests(target))

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        if not is_remote:
            python = find_python(target)
            if (
                await host.build([str(python), "-c", _IS_ABSENT], target.cwd, target.environment())
            ).code == 3:
                host.note(f"pytest is not installed for {python}, so unittest runs this.")
                return await Unittest().command(target, host, is_remote)
        return dataclasses.replace(target, module="pytest", args=(str(target.test), *target.args))
