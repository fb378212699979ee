"""unittest: an id is a dotted name. A path is taken too, for a project that has no pytest."""

import dataclasses
import os

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.languages.python import Python
from haltpoint.runners.base import Runner


class Unittest(Runner):
    name = "unittest"
    language = Python

    def claims(self, target: Launch) -> bool:
        return target.test is not None

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        path, *names = str(target.test).split("::")
        if os.path.isdir(target.cwd / path):
            selection = ["discover", "-s", path]
        elif names or path.endswith(".py") or os.path.exists(target.cwd / path):
            module = os.path.splitext(os.path.relpath(target.cwd / path, target.cwd))[0].replace(os.sep, ".")
            selection = [".".join([module, *names])]
        else:
            selection = [path]
        return dataclasses.replace(target, module="unittest", args=(*selection, *target.args))
