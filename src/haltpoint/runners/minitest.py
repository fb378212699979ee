"""minitest and test-unit: an id is a folder, `FILE`, `FILE::NAME` or `Class#name`."""

import dataclasses
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.errors import BadRequest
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
    unknown_test,
    with_command,
)
from haltpoint.runners.ruby_projects import as_ruby_command, unbundled

_FILES = ("*_test.rb", "test_*.rb")
_COUNTS = re.compile(r"(?m)^(\d+) runs, \d+ assertions, (\d+) failures, (\d+) errors, (\d+) skips")
_FAILURE = re.compile(
    r"(?ms)^ +\d+\) (?:Failure|Error):\n([^\n]+?)(?: \[([^\n]+):(\d+)\])?:\n(.*?)(?=^ +\d+\) \w+:|^\d+ runs)"
)


class Minitest(Runner):
    name = "minitest"
    language = Ruby
    catches_failures = True
    finished = r"^[.FES]+$"

    def claims(self, target: Launch) -> bool:
        path = split_id(target)[0]
        place = target.cwd / ("test" if "#test_" in (target.test or "") else path)
        return bool(re.search(r"\.rb(:\d+)?$", path) or (path and files_in(place, *_FILES)))

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        path, name = split_id(target)
        if re.search(r"\.rb:\d+$", path):
            raise BadRequest(
                f"Name the test in place of its line, as in {path.rpartition(':')[0]}::test_total."
            )
        if not (path.endswith(".rb") or os.path.isdir(target.cwd / path)):
            path, name = "test", str(target.test)
        files = [target.cwd / path] if path.endswith(".rb") else files_in(target.cwd / path, *_FILES)
        if not files:
            raise unknown_test(str(target.test), self.known_tests(target))
        return _running(target, files, [*(["-n", name] if name else []), *target.args])

    def known_tests(self, target: Launch) -> Iterable[str]:
        for file in files_in(target.cwd, *_FILES):
            for name in re.findall(r"\bdef (test_\w+)", "\n".join(source_lines(file))):
                yield f"{relative(file, target.cwd)}::{name}"

    def understands(self, command: Sequence[str]) -> bool:
        tool, *args = unbundled(command)
        is_test = any(Path(word).match(pattern) for word in args if word for pattern in _FILES)
        return (tool == "ruby" and is_test) or (tool == "rake" and args[:1] == ["test"])

    async def programs(self, target: Launch, host: Host) -> list[Launch]:
        tool, *args = unbundled(target.command)
        plain = dataclasses.replace(target, command=())
        if tool == "ruby":
            at = next(n for n, word in enumerate(args) if word.endswith(".rb"))
            flags, rest = tuple(args[:at]), tuple(args[at + 1 :])
            return [dataclasses.replace(plain, program=target.cwd / args[at], runtime_args=flags, args=rest)]
        host.note("The debugger loads the files under test/ itself, without rake.")
        named = [word.removeprefix("TEST=") for word in args if word.startswith("TEST=")]
        files = [file for path in named or ["test"] for file in files_in(target.cwd / path, *_FILES)]
        return [_running(plain, files, [])] if files else []

    def alone(self, target: Launch, test: Outcome) -> Launch:
        if unbundled(target.command)[0] == "ruby":
            return dataclasses.replace(target, command=(*target.command, "-n", test.name))
        return dataclasses.replace(target, command=(), test=f"test::{test.name}")

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        found = (
            await self.programs(target, host) if target.command else [await self.command(target, host, False)]
        )
        ready = await as_ruby_command(target, found[0], host) if found else target
        return with_command(ready, *ready.command, "-v") if found else ready

    def suite(self, target: Launch, test: Outcome) -> Launch:
        start = target.command[: 3 if target.command[1:2] == ("exec",) else 1]
        files = sorted(files_in(target.cwd, *_FILES)) or [Path(str(target.program))]
        loads = (f"-r./{relative(each, target.cwd)}" for each in files[:-1])
        return with_command(target, *start, "-Ilib", "-Itest", *loads, str(files[-1]), "-v")

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        return with_command(suite, *suite.command, "-n", f"/^({'|'.join(map(re.escape, tests))})$/")

    def steady(self, suite: Launch) -> Disturbance:
        """Its order is always random."""
        return Disturbance(args=("--seed=100",))

    def shuffled(self, seed: int) -> Disturbance:
        return shuffle(f"--seed={seed}")

    def disturbances(self, target: Launch, number: int) -> Iterable[Disturbance]:
        return [Disturbance("minitest's seed", args=(f"--seed={number}",), is_seed=True)]

    def statuses(self, output: str) -> dict[str, str]:
        words = {".": "passed", "F": "failed", "E": "failed", "S": "skipped"}
        ended = re.findall(r"(?m)^(.+?#.+?) = (?s:.*?)[\d.]+ s = ([.FES])$", output)
        return {name: words[mark] for name, mark in ended}

    def results(self, output: str) -> Results | None:
        if (counts := _COUNTS.search(output)) is None:
            return None
        runs, failures, errors, skips = map(int, counts.groups())
        results = Results(runs - failures - errors - skips, skips)
        for name, file, line, text in _FAILURE.findall(output):
            places = re.findall(r"(?m)^ +(.+?):(\d+):in ", text)
            file, line = (file, line) if file or not places else places[0]
            said = re.sub(r"(?m)^ +.+:\d+:in .*", "", text)
            results.failed.append(Outcome(name, one_line(said), file or None, int(line) if line else None))
        return results


def _running(target: Launch, files: Sequence[Path], args: Sequence[str]) -> Launch:
    flags = ("-Ilib", "-Itest", *(f"-r{each}" for each in files[:-1]))
    return dataclasses.replace(target, program=files[-1], runtime_args=flags, args=tuple(args))
