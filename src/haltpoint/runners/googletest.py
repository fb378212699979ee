"""GoogleTest: an id is `Suite.Name` or a filter, in the executable that is the program."""

import dataclasses
import re
from collections.abc import Sequence

from haltpoint.adapters.host import Host
from haltpoint.core import binaries
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.target import Launch
from haltpoint.languages.base import Language
from haltpoint.languages.c import C
from haltpoint.runners.base import (
    Disturbance,
    FailedTest,
    Outcome,
    Results,
    Runner,
    as_command,
    one_line,
    shuffle,
    unknown_test,
    with_command,
)

_FAILURE = re.compile(r"(?m)^.*(?::\d+: Failure\r?\n|\(\d+\): error: )")
_RUNNING = re.compile(r"(?m)^\[ RUN +\] (\S+)")


class GoogleTest(Runner):
    name = "googletest"
    language = C
    takes_program = True
    finished = r"^\[ +(OK|FAILED|SKIPPED) +\] .* ms\)$"
    passed = r"^\[ RUN +\] \S+\n\[ +OK \] .*\n|^\[-{10}\] .*\n"

    def claims(self, target: Launch) -> bool:
        return bool(target.program and binaries.holds(target.program, b"7testing8internal12AssertHelper"))

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        """Its failures are neither exceptions nor crashes until it is asked to trap on them."""
        test, known = target.test, []
        if test and target.program and not (is_remote or re.search(r"[*?:]|^-", test)):
            listing = await host.build(
                [str(target.program), "--gtest_list_tests"], target.cwd, target.environment()
            )
            for suite, names in re.findall(r"(?m)^(\S+\.).*\n((?:  .*\n)*)", listing.stdout):
                known += [suite + name for name in re.findall(r"(?m)^  (\S+)", names)]
            if test not in known and not any(each.startswith(f"{test}.") for each in known):
                raise unknown_test(test, known)
            test = test if test in known else f"{test}.*"
        args = (*([f"--gtest_filter={test}"] if test else []), *target.args)
        return dataclasses.replace(target, args=args, env={"GTEST_BREAK_ON_FAILURE": "1", **target.env})

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        return as_command(dataclasses.replace(await self.command(target, host, False), env=target.env))

    def suite(self, target: Launch, test: Outcome) -> Launch:
        return with_command(target, *(e for e in target.command if not e.startswith("--gtest_filter")))

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        return with_command(suite, *suite.command, f"--gtest_filter={':'.join(tests)}")

    def steady(self, suite: Launch) -> Disturbance:
        is_shuffled = "--gtest_shuffle" in suite.command or "GTEST_SHUFFLE" in suite.environment()
        return Disturbance(args=("--gtest_shuffle=0",) if is_shuffled else ())

    def shuffled(self, seed: int) -> Disturbance:
        return shuffle("--gtest_shuffle", f"--gtest_random_seed={seed}")

    def statuses(self, output: str) -> dict[str, str]:
        words = {"RUN": "running", "OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
        said = re.findall(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([\w/]+\.[\w/]+)", output)
        return {name: words[word] for word, name in said}

    def results(self, output: str) -> Results | None:
        _, *parts = _RUNNING.split(output)
        results = Results()
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            ending = re.search(r"\[ +(OK|FAILED|SKIPPED) +\] ", text)
            place = re.search(r"(?m)^(.*?)(?::(\d+): Failure|\((\d+)\): error: |unknown file: Failure)", text)
            if ending is None:
                results.running.append(Outcome(name))
            elif ending[1] != "FAILED":
                results.passed += ending[1] == "OK"
                results.skipped += ending[1] == "SKIPPED"
            elif place:
                message, line = _FAILURE.split(text[place.end() : ending.start()])[0], place[2] or place[3]
                results.failed.append(
                    Outcome(name, one_line(message), place[1] or None, int(line) if line else None)
                )
            else:
                results.failed.append(Outcome(name))
        return results if parts else None

    def failed_test(
        self, thrown: Thrown, stack: Sequence[StackFrame], language: Language, output: str
    ) -> FailedTest | None:
        first = next(
            (n for n, each in enumerate(stack[:-1], 1) if "AssertHelper::operator=" in each.name), None
        )
        if first is None or thrown.type != "SIGTRAP":
            return None
        end = next((n for n, each in enumerate(stack) if n > first and "testing::" in each.name), None)
        _, *messages = _FAILURE.split(output)
        name = next(reversed(_RUNNING.findall(output)), stack[first].name)
        return FailedTest(name, one_line("".join(messages[-1:])), slice(first, end))
