"""Answers `compare`'s two questions about a test or a program.

A survey gives the statements that the failing test runs, and those of related tests that pass. A study, which
is told the likeliest statements, gives their values and the experiments on them.
"""

from __future__ import annotations

import atexit
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

from ... import preview
from ...program import Program
from ...testing import Tests
from .. import ordering
from ..channel import Channel
from . import forking, suites
from .experiments import Experiments
from .scope import Scope
from .statements import source_of
from .suites import Suite
from .watching import Sampler, Steps, Watcher

Data = dict[str, Any]
_MAX_PASSING, _MAX_LINES, _RUN_AFRESH = 300, 100_000, 8
_GRACE_SECONDS = 1.0


def main(config: Data, program: Program) -> None:
    preview.redact, preview.run_reprs = config["redact"], False
    question, folder, channel = config["spectrum"], config["folder"], Channel(config, lambda request: None)
    program.children.follow(lambda: None, channel.unseen)
    program.shared_modules = ("runpy", "threading")
    if any(config.get(key) is not None for key in ("seed", "switch_interval")):
        Tests(lambda error, test: None).install()
        ordering.install(config)

    def send(report: Data) -> None:
        channel.send(trace=report)

    asked = _Study(question, folder, send) if "suspects" in question else _Survey(question, folder, send)
    if question["test"]:
        taken = os.path.join(folder, "taken")

        def use(suite: Suite) -> None:
            os.makedirs(taken, exist_ok=True)
            asked.of_tests(suite)

        if not os.path.exists(taken):  # or else a test has started this process
            suites.take_over(question["files"], question["loading_seconds"], folder, use)
        return
    __import__("threading")  # so that the threads which the program starts are watched
    watcher, process = asked.watcher(question["name"]), os.getpid()

    def end() -> None:
        if os.getpid() == process:
            watcher.stop()
            asked.of_program(watcher)

    atexit.register(end)
    watcher.start()


class _Question:
    def __init__(self, question: Data, folder: str, send: Callable[[Data], None]) -> None:
        self.question, self.folder, self.send = question, folder, send
        self.latest = time.monotonic() + question["latest_seconds"]

    def deadline(self) -> float:
        """When the optional work that starts now must end."""
        return min(time.monotonic() + float(self.question["seconds"]), self.latest - _GRACE_SECONDS)


def _watched(suite: Suite, watcher: Watcher, name: str, following: str | None = None) -> bool | None:
    watcher.skips_imports = True
    watcher.start()
    try:
        return suite.run(name, following)
    finally:
        watcher.stop()


class _Survey(_Question):
    def __init__(self, question: Data, folder: str, send: Callable[[Data], None]) -> None:
        super().__init__(question, folder, send)
        self._scope = Scope(question["root"], question["packages"])

    def watcher(self, name: str) -> Watcher:
        return Watcher(self._scope.may_hold, self._scope.note_call)

    def of_program(self, watcher: Watcher) -> None:
        self.send(self._report(self.question["name"], self._in_scope(watcher), watcher.was_displaced))

    def of_tests(self, suite: Suite) -> None:
        self._scope.test_files = set(suite.files.values())
        candidates = suite.named(self.question["test"])

        def first_as_expected() -> Iterator[Any]:
            for name in candidates:
                watcher = self.watcher(name)
                if _watched(suite, watcher, name) is self.question["passes"]:
                    yield name, self._in_scope(watcher), watcher.was_displaced
                    return
                yield None

        results = forking.results_of(first_as_expected, self.latest)
        if not any(results):
            self.send({"count": len(results)})
            return
        name, steps, was_displaced = results[-1]
        report = {**self._report(name, steps, was_displaced), "count": len(results)}
        self.send({**report, "files": {name: suite.files[name]}})
        if not self.question["seconds"]:
            return
        others = self._related(suite, name)
        deadline = self.deadline()
        results = forking.results_of(
            self._passing(suite, others, set(steps), deadline), deadline + _GRACE_SECONDS
        )
        count = report["count"] + bool(others)
        passing = [(other, ran) for other, passed, ran in results if passed and ran]
        lines = _lines(steps)
        passing.sort(key=lambda each: -len(lines & (ran := _lines(each[1]))) / len(lines | ran))
        # In one process, only the first test fills a cache. The nearest must start as the failing one did.
        for index, (other, _) in enumerate(passing[:_RUN_AFRESH] if forking.can_fork() else ()):
            if other != others[0] and time.monotonic() < deadline + _GRACE_SECONDS:
                count += 1
                again = forking.results_of(self._passing(suite, [other], set(steps), deadline), self.latest)
                passing[index] = next(((other, ran) for _, passed, ran in again if passed), passing[index])
        kept = max(_RUN_AFRESH, min(_MAX_PASSING, _MAX_LINES // (len(lines) or 1)))
        report["runs"] += [self._run(other, ran) for other, ran in passing[:kept]]
        self.send(
            {
                **report,
                "count": count,
                "files": {each["name"]: suite.files[each["name"]] for each in report["runs"]},
                "not_passing": [other for other, passed, _ in results if not passed],
                "unknown": [each for each in self.question["passing"] if not suite.named(each)],
                "unreached": len(others) - len(results),
            }
        )

    def _related(self, suite: Suite, failing: str) -> list[str]:
        """The tests that were named; or else the failing one's neighbours, and then the other files'."""
        if self.question["passing"]:
            named = (name for each in self.question["passing"] for name in suite.named(each))
            return [each for each in dict.fromkeys(named) if each != failing]
        place = {name: index for index, name in enumerate(suite.files)}
        siblings = [each for each in place if suite.files[each] == suite.files[failing]]
        siblings.sort(key=lambda each: abs(place[each] - place[failing]))
        return siblings[1:] + [each for each in place if suite.files[each] != suite.files[failing]]

    def _passing(
        self, suite: Suite, names: list[str], files: set[str], deadline: float
    ) -> Callable[[], Iterator[Any]]:
        def work() -> Iterator[Any]:
            watcher = Watcher(files.__contains__)
            for index, name in enumerate(names):
                # The last to run has no follower, so that every fixture is torn down.
                is_last = index + 1 == len(names) or time.monotonic() >= deadline
                passed = _watched(suite, watcher, name, None if is_last else names[index + 1])
                yield name, passed, watcher.steps
                if is_last:
                    return

        return work

    def _in_scope(self, watcher: Watcher) -> dict[str, Steps]:
        return {file: watcher.steps[file] for file in self._scope.chosen(list(watcher.steps))}

    def _run(self, name: str, steps: dict[str, Steps]) -> Data:
        return {"name": name, "ran": {file: source_of(file).fold(each) for file, each in steps.items()}}

    def _report(self, name: str, steps: dict[str, Steps], was_displaced: bool) -> Data:
        run, statements = self._run(name, steps), []
        for file, rows in run["ran"].items():
            source, is_test = source_of(file), bool(self.question["test"]) and self._scope.is_test(file)
            reads = {row[0]: source.constants_of(source.at[row[0]]) for row in rows}
            for line in {*reads, *(each for lines in reads.values() for each in lines)}:
                found = source.at[line]
                place = {"file": file, "line": line, "end_line": found.last, "function": found.function}
                links = {"parent": found.parent, "constants": reads.get(line, [])}
                statements.append({**place, **links, "is_test": is_test})
        return {"runs": [run], "statements": statements, "was_displaced": was_displaced}


def _lines(steps: dict[str, Steps]) -> set[tuple[str, int]]:
    return {(file, line) for file, each in steps.items() for _, line in each}


class _Study(_Question):
    def watcher(self, name: str) -> Watcher:
        samplers: dict[str, dict[int, Sampler]] = {}
        for file, line, passes in self.question["watched"][name]:
            if statement := source_of(file).at.get(line):
                lines = range(statement.first, statement.last + 1)
                samplers.setdefault(file, {}).update(dict.fromkeys(lines, Sampler(statement.node, passes)))
        watcher = Watcher(samplers.__contains__)
        watcher.samplers = samplers
        return watcher

    def of_program(self, watcher: Watcher) -> None:
        self.send({"values": {self.question["name"]: _values(watcher)}})

    def of_tests(self, suite: Suite) -> None:
        failing, watched, deadline = self.question["test"], self.question["watched"], self.deadline()
        values: Data = {}
        count, halfway = 0, (time.monotonic() + deadline) / 2
        for name in filter(suite.files.__contains__, watched):
            if name == failing or time.monotonic() < halfway:
                count += 1
                for passed, seen in forking.results_of(self._sampling(suite, name), self.latest):
                    values.update(
                        {name: seen} if passed is (name != failing or self.question["passes"]) else {}
                    )
                self.send({"values": values, "count": count})
        if failing not in values or not self.question["suspects"]:
            return
        experiments = Experiments(suite, failing, self.folder, deadline)
        passing = {n: {(file, line) for file, line, _ in watched[n]} for n in values if n != failing}
        experiments.run(self.question["suspects"], passing)
        done = {"cures": experiments.cures, "tried": experiments.tried, "skipped": experiments.skipped}
        self.send({"values": values, "count": count + experiments.runs, **done})

    def _sampling(self, suite: Suite, name: str) -> Callable[[], Iterator[Any]]:
        watcher = self.watcher(name)

        def work() -> Iterator[Any]:
            yield _watched(suite, watcher, name), _values(watcher)

        return work


def _values(watcher: Watcher) -> list[Any]:
    return [
        [file, line, sampler.seen]
        for file, samplers in watcher.samplers.items()
        for line, sampler in samplers.items()
        if line == sampler.first and sampler.seen
    ]
