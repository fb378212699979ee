"""vitest: an id is `FILE > GROUP > TITLE`, or a part of that."""

from haltpoint.runners.node_projects import NodeRunner, Package


class Vitest(NodeRunner):
    name = "vitest"

    def arguments(
        self, package: Package, flags: list[str], paths: list[str], pattern: str | None
    ) -> list[str]:
        return ["run", *paths, *flags, *(["-t", pattern] if pattern else [])]
