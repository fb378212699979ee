"""doctest: an id is a text file, or a module that has examples and no other tests."""

import dataclasses

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.runners import python_projects
from haltpoint.runners.base import Outcome, split_id


class Doctest(python_projects.PythonRunner):
    name = "doctest"

    def claims(self, target: Launch) -> bool:
        path, name = split_id(target)
        has_examples = any(line.lstrip().startswith(">>> ") for line in source_lines(target.cwd / path))
        return (
            has_examples
            and not name
            and not (path.endswith(".py") and any(python_projects.defined_tests(target)))
        )

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        path, name = split_id(target)
        if name or (target.cwd / path).is_dir():
            raise BadRequest("doctest runs one whole file. Pass only its path as test.")
        if python_projects.mentions(target.cwd, "--doctest-"):  # Its examples may need pytest's options.
            return dataclasses.replace(target, module="pytest", args=(path, *target.args))
        return dataclasses.replace(target, module="doctest", args=(*target.args, path))

    def suite(self, target: Launch, test: Outcome) -> Launch:
        """Each file has a process to itself."""
        return target
