"""jest: an id is `FILE > GROUP > TITLE`, or a part of that. jest's own separator is taken too."""

import re

from haltpoint.runners.node_projects import NodeRunner, Package


class Jest(NodeRunner):
    name = "jest"

    def arguments(
        self, package: Package, flags: list[str], paths: list[str], pattern: str | None
    ) -> list[str]:
        # A path is a pattern to jest.
        return [*map(re.escape, paths), *flags, *(["-t", pattern] if pattern else [])]
