"""minitest and test-unit: an id is `FILE` or `FILE::NAME`."""

import dataclasses
import re

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.target import Launch
from haltpoint.languages.ruby import Ruby
from haltpoint.runners.base import Runner, split_id


class Minitest(Runner):
    name = "minitest"
    language = Ruby
    catches_failures = True

    def claims(self, target: Launch) -> bool:
        return bool(re.search(r"\.rb(:\d+)?$", split_id(target)[0]))

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        file, name = split_id(target)
        program = target.cwd / re.sub(r":\d+$", "", file)
        if not file.endswith(".rb"):
            raise BadRequest(f"Name the test in place of its line, as in {program.name}::test_total.")
        args = (*(["-n", name] if name else []), *target.args)
        return dataclasses.replace(target, program=program, runtime_args=("-Ilib", "-Itest"), args=args)
