"""mocha: an id is `FILE > GROUP > TITLE`, or a part of that."""

from haltpoint.languages.javascript import node
from haltpoint.runners.node_projects import NodeRunner, Package


class Mocha(NodeRunner):
    name = "mocha"

    def arguments(
        self, package: Package, flags: list[str], paths: list[str], pattern: str | None
    ) -> list[str]:
        is_set_up = flags or any(package.folder.glob(".mocharc*"))
        found = [] if is_set_up else node.typescript_loader(package.place)
        loader = ["--require", "tsx"] if "--import" in found else found
        return [*loader, *flags, *paths, *(["--grep", pattern] if pattern else [])]

    def loading(self, test: str) -> str:
        """All its files share one process."""
        return test.partition(" > ")[0]
