"""unittest: an id is a dotted name. A path is taken too, for a project that has no pytest."""

import dataclasses
import os
from collections.abc import Iterable, Sequence

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.languages.python import Python
from haltpoint.runners import python_projects
from haltpoint.runners.base import Runner, files_in


class Unittest(Runner):
    name = "unittest"
    language = Python

    def claims(self, target: Launch) -> bool:
        return bool(target.test and not target.program and files_in(target.cwd, "*.py")) or bool(
            target.test and target.runtime
        )

    def is_unknown(self, target: Launch, exit_code: int, failed: Sequence[str], has_run: bool) -> bool:
        return any("_FailedTest" in each for each in failed) and not (target.cwd / str(target.test)).exists()

    def known_tests(self, target: Launch) -> Iterable[str]:
        return python_projects.dotted_tests(target)

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        is_folder = os.path.isdir(target.cwd / str(target.test))
        selection = ["discover", "-s", str(target.test)] if is_folder else [python_projects.dotted_id(target)]
        return dataclasses.replace(target, module="unittest", args=(*selection, *target.args))
