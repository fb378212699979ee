"""`node:test`: an id is `FILE` or `FILE::NAME`."""

import dataclasses
import re

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.javascript import JavaScript
from haltpoint.runners.base import Runner, split_id


class NodeTest(Runner):
    name = "node:test"
    language = JavaScript

    def claims(self, target: Launch) -> bool:
        return split_id(target)[0].lower().endswith(JavaScript.suffixes)

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        file, name = split_id(target)
        program, parts = target.cwd / file, re.split(r"::| > ", name)
        if not is_remote and not program.is_file():
            raise BadRequest(f"There is no file {program}. A test id is FILE or FILE::NAME.")
        if not is_remote and not any(parts[-1] in line for line in source_lines(program)):
            host.note(f"{file} does not mention `{parts[-1][:100]}`, so perhaps no test will run.")
        pattern = re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", " ".join(parts))
        flags = (f"--test-name-pattern=^{pattern}$",) if name else ()
        return dataclasses.replace(target, program=program, runtime_args=flags)
