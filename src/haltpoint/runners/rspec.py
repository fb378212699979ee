"""RSpec: an id is a folder, `FILE`, `FILE:LINE`, `FILE[1:2]` or `FILE::NAME`."""

import dataclasses
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from haltpoint.adapters.host import Host
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch, relative
from haltpoint.languages.ruby import Ruby
from haltpoint.runners.base import (
    Disturbance,
    Outcome,
    Results,
    Runner,
    files_in,
    one_line,
    shuffle,
    split_id,
    with_command,
)
from haltpoint.runners.ruby_projects import as_ruby_command, unbundled

_REPORT = ("--format=json", "--no-fail-fast")
_JSON = re.compile(r'\{"version":.*"summary_line":"[^"]*"\}')
_WITHIN = re.compile(r"(:\d+)+$|\[[\d:,]+\]$")
_COUNTS = re.compile(r"(?m)^(\d+) examples?, (\d+) failures?(?:, (\d+) pending)?")
_FAILURE = re.compile(r"(?ms)^  \d+\) ([^\n]+)\n(.*?)(?=^  \d+\) |^\S)")


class RSpec(Runner):
    name = "rspec"
    language = Ruby
    catches_failures = True
    finished = r"^[.F*]+$"

    def claims(self, target: Launch) -> bool:
        path = _WITHIN.sub("", split_id(target)[0])
        return path.endswith("_spec.rb") or bool(path and files_in(target.cwd / path, "*_spec.rb"))

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        place, name = split_id(target)
        return _running(target, [place, *(["-e", name] if name else []), *target.args])

    def known_tests(self, target: Launch) -> Iterable[str]:
        for file in files_in(target.cwd, "*_spec.rb"):
            for _, title in re.findall(r"""\bit (['"])(.+?)\1""", "\n".join(source_lines(file))):
                yield f"{relative(file, target.cwd)}::{title}"

    def understands(self, command: Sequence[str]) -> bool:
        return unbundled(command)[0] == "rspec" or unbundled(command) == ["rake", "spec"]

    async def programs(self, target: Launch, host: Host) -> list[Launch]:
        tool, *args = unbundled(target.command)
        return [_running(dataclasses.replace(target, command=()), args if tool == "rspec" else [])]

    def alone(self, target: Launch, test: Outcome) -> Launch | None:
        return dataclasses.replace(target, command=(), test=test.suite) if test.suite else None

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        found = (
            await self.programs(target, host) if target.command else [await self.command(target, host, False)]
        )
        ready = await as_ruby_command(target, found[0], host)
        return with_command(ready, *(e for e in ready.command if e != str(ready.program)), *_REPORT)

    def suite(self, target: Launch, test: Outcome) -> Launch:
        start = target.command[: target.command.index("rspec") + 1]
        top = Path(relative(target.cwd / _WITHIN.sub("", test.suite or test.name), target.cwd)).parts[0]
        return with_command(target, *start, *_REPORT, "." if top.endswith(".rb") else top)

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        return with_command(suite, *suite.command[:-1], *tests)

    def for_people(self, command: Sequence[str]) -> Sequence[str]:
        return [word for word in command if word not in _REPORT]

    def steady(self, suite: Launch) -> Disturbance:
        return Disturbance(args=("--order=defined",))

    def shuffled(self, seed: int) -> Disturbance:
        return shuffle(f"--order=rand:{seed}")

    def disturbances(self, target: Launch, number: int) -> Iterable[Disturbance]:
        return [Disturbance("RSpec's seed", args=(f"--seed={number}",), is_seed=True)]

    def statuses(self, output: str) -> dict[str, str]:
        return {each["id"]: each["status"].replace("pending", "skipped") for each in _examples(output)}

    def id_of(self, test: Outcome) -> str:
        return test.suite

    def readable(self, output: str) -> str:
        return _JSON.sub("", output)

    def results(self, output: str) -> Results | None:
        if examples := _examples(output):
            ends = [each["status"] for each in examples]
            failed = [
                Outcome(e["full_description"], _message(e), suite=e["id"])
                for e in examples
                if e["status"] == "failed"
            ]
            return Results(ends.count("passed"), ends.count("pending"), failed)
        if (counts := _COUNTS.search(output)) is None:
            return None
        total, failures, pending = (int(each or 0) for each in counts.groups())
        results = Results(total - failures - pending, pending)
        ids = re.findall(r"(?m)^rspec '?(\S+?)'? # ", output)
        for n, (name, text) in enumerate(_FAILURE.findall(output.partition("\nFailures:\n")[2])):
            place = re.search(r"(?m)^ +# \./(.+?):(\d+):in ", text)
            said = re.sub(r"(?m)^ +(# .*|Failure/Error: .*|\(compared using .*)$", "", text)
            file, line = (place[1], int(place[2])) if place else (None, None)
            results.failed.append(Outcome(name, one_line(said), file, line, "".join(ids[n : n + 1])))
        return results


def _running(target: Launch, args: list[str]) -> Launch:
    """The debugger needs a file as the program. One that is named twice is loaded once."""
    places = [target.cwd / _WITHIN.sub("", word) for word in args if not word.startswith("-")]
    named = [file for place in places for file in files_in(place, "*_spec.rb")]
    files = named or files_in(target.cwd / "spec", "*_spec.rb") or places or [target.cwd / "spec"]
    return dataclasses.replace(
        target, program=files[0], runtime_args=("-S", "rspec"), args=tuple(args if named else [*args, "spec"])
    )


def _examples(output: str) -> list[dict[str, Any]]:
    found = _JSON.search(output)
    return json.loads(found[0])["examples"] if found else []


def _message(example: dict[str, Any]) -> str:
    return one_line(re.sub(r"\(compared using .*", "", example["exception"]["message"]))
