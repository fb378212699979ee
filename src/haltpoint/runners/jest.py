"""jest: an id is `FILE > GROUP > TITLE`, or a part of that. jest's own separator is taken too."""

import re

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.runners.base import Disturbance, shuffle, with_args
from haltpoint.runners.node_projects import NodeRunner, Package


class Jest(NodeRunner):
    name = "jest"

    def arguments(
        self, package: Package, flags: list[str], paths: list[str], pattern: str | None
    ) -> list[str]:
        # A path is a pattern to jest.
        return [*map(re.escape, paths), *flags, *(["-t", pattern] if pattern else [])]

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        """With `--ci`, no snapshot is written."""
        return with_args(target, "--ci")

    def steady(self, suite: Launch) -> Disturbance:
        has_workers = any(word.startswith(("-w", "--maxWorkers")) for word in suite.command)
        return Disturbance(args=() if has_workers else ("--runInBand",))

    def shuffled(self, seed: int) -> Disturbance:
        return shuffle("--randomize", f"--seed={seed}")
