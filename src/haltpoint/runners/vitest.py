"""vitest: an id is `FILE > GROUP > TITLE`, or a part of that."""

import dataclasses

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.runners.base import Disturbance, shuffle
from haltpoint.runners.node_projects import NodeRunner, Package


class Vitest(NodeRunner):
    name = "vitest"

    def arguments(
        self, package: Package, flags: list[str], paths: list[str], pattern: str | None
    ) -> list[str]:
        return ["run", *paths, *flags, *(["-t", pattern] if pattern else [])]

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        """With `CI` set, no snapshot is written."""
        return dataclasses.replace(target, env={"CI": "1", **target.env})

    def steady(self, suite: Launch) -> Disturbance:
        return Disturbance(args=("--no-file-parallelism", "--sequence.seed=0"))

    def shuffled(self, seed: int) -> Disturbance:
        return shuffle("--sequence.shuffle.tests", f"--sequence.seed={seed}")
