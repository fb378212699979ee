"""RSpec: an id is `FILE`, `FILE:LINE` or `FILE::NAME`."""

import dataclasses
import re

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.languages.ruby import Ruby
from haltpoint.runners.base import Runner, split_id


class RSpec(Runner):
    name = "rspec"
    language = Ruby
    catches_failures = True

    def claims(self, target: Launch) -> bool:
        return bool(re.search(r"_spec\.rb(:\d+)?$", split_id(target)[0]))

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        place, name = split_id(target)
        file = re.sub(r":\d+$", "", place)
        # A file that is named twice is loaded once, and runs only the line's example.
        selection = ["-e", name] if name else [] if file == place else [place]
        args = (*selection, *target.args)
        return dataclasses.replace(target, program=target.cwd / file, runtime_args=("-S", "rspec"), args=args)
