"""pytest: an id is a path, perhaps followed by `::NAME`."""

import dataclasses
import os

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.languages.python import Python
from haltpoint.languages.python.interpreters import find_python
from haltpoint.runners.base import Runner, split_id
from haltpoint.runners.unittest import Unittest

_IS_ABSENT = "import importlib.util, sys; sys.exit(0 if importlib.util.find_spec('pytest') else 3)"


class Pytest(Runner):
    name = "pytest"
    language = Python

    def claims(self, target: Launch) -> bool:
        path, name = split_id(target)
        return bool(path and (name or path.endswith(".py") or os.path.exists(target.cwd / path)))

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        if not is_remote:
            python = find_python(target)
            if (
                await host.build([str(python), "-c", _IS_ABSENT], target.cwd, target.environment())
            ).code == 3:
                host.note(f"pytest is not installed for {python}, so unittest runs this.")
                return await Unittest().command(target, host, is_remote)
        return dataclasses.replace(target, module="pytest", args=(str(target.test), *target.args))
