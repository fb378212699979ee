"""`node:test`: an id is `FILE > GROUP > TITLE`, or a part of that."""

import dataclasses
import re
from collections.abc import Sequence

from haltpoint.adapters.host import Host
from haltpoint.core.errors import NotSupported
from haltpoint.core.target import Launch
from haltpoint.languages.javascript import JavaScript, node
from haltpoint.runners.base import files_in
from haltpoint.runners.node_projects import OTHER_RUNNERS, NodeRunner, Package, name_pattern, parts_of

_TALLY = re.compile(
    r"(?m)^(?:1\.\.\d+\n)?(?:[#\u2139] (?:tests|suites|pass|fail|cancelled|skipped|todo) \d+\n){6,7}"
    r"[#\u2139] duration_ms .*\n?"
)
_DETAILS = re.compile(
    r"(?m)^( +)---\n\1duration_ms: .*\n(?:(?:\1(?!---\n).*)?\n)*?\1\.\.\.\n"
    r"|^ *(?:# Subtest: .*|ok \d+ - .*|TAP version \d+)\n"
    r"|^\u2716 failing tests:\n(?:(?:test at .*|[\u2716 ].*)?\n)*"
)


class NodeTest(NodeRunner):
    name = "node:test"

    def claims(self, target: Launch) -> bool:
        return Package(target).runner() in (self.name, *OTHER_RUNNERS)

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        if not target.runner and (other := Package(target).runner()) in OTHER_RUNNERS:
            raise NotSupported(
                f"This project tests with {other}, for which there is no runner. Pass its test command."
            )
        path, titles = parts_of(target)
        place = target.cwd / path
        flags = (f"--test-name-pattern={name_pattern(titles)}",) if titles else ()
        if is_remote or place.is_file():
            return dataclasses.replace(target, program=place, runtime_args=flags)
        sources = files_in(place, *(f"*{suffix}" for suffix in JavaScript.suffixes))
        named = [each for each in sources if re.search(r"(^|[._-])(test|spec)[._-]", each.name)]
        files = named or [each for each in sources if "test" in each.parts]
        loader = node.typescript_loader(files[0]) if files else []
        command = (str(node.find_runtime(target)), *loader, "--test", *flags, *target.args, *map(str, files))
        return dataclasses.replace(target, command=command, args=(), runtime=None)

    def without_report(self, output: str) -> str:
        rest, tallies = _TALLY.subn("", output)
        return _DETAILS.sub("", rest) if tallies else output

    def _running(self, target: Launch, places: Sequence[str], pattern: str | None, is_remote: bool) -> Launch:
        flags = (f"--test-name-pattern={pattern}",) if pattern else ()
        serial = ("--test-concurrency=1",) if len(places) > 1 else ()
        loader = node.typescript_loader(target.cwd / places[0])
        runtime = str(node.find_runtime(target))
        command = (runtime, *loader, "--test", *serial, *flags, *target.args, *places)
        return dataclasses.replace(target, command=command, args=(), runtime=None)
