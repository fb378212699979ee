"""Catch2: an id is a test case's name or a `[tag]`, in the executable that is the program."""

import dataclasses
import html
import re
from collections.abc import Iterable, Iterator, Sequence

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

_XML = "--reporter=xml"
_CASE = re.compile(r"(?m)^-{40,}\n((?:[^-\n].*\n)+)-{40,}\n")
_FAILURE = re.compile(r"(?m)^(.+?)[:(](\d+)\)?: FAILED:\n((?:.+\n)*)")
_COUNTS = re.compile(r"(?m)^All tests passed \(.* in (\d+) test case|^test cases:(.*)")


class Catch2(Runner):
    name = "catch2"
    language = C
    takes_program = True
    passed = r"^(?:[-.~=]{40,}|.* is a Catch2? v.*|Run with -\? .*|Randomness seeded .*)\n"

    def claims(self, target: Launch) -> bool:
        return bool(target.program and binaries.holds(target.program, b"5Catch16AssertionHandler"))

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        selection = []
        if test := target.test:
            selection = [test if test[0] in "[~" else _escaped(test)]
            if target.program and not (is_remote or re.search(r"^[\[~]|\*", test)):
                listing = [str(target.program), "--list-tests", "--reporter", "xml"]
                printed = (await host.build(listing, target.cwd, target.environment())).stdout
                known = re.findall(r"<Name>(.*)</Name>", printed) or re.findall(r"(?m)^  (\S.*)", printed)
                if not re.search("[<>&]", test) and test.lower() not in map(str.lower, known):
                    raise unknown_test(test, known)
        traps = [] if {"-b", "--break"} & set(target.args) else ["--break"]
        return dataclasses.replace(target, args=(*selection, *target.args, *traps))

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        ready = as_command(await self.command(target, host, False))
        return with_command(ready, *(e for e in ready.command if e not in ("-b", "--break")), _XML)

    def suite(self, target: Launch, test: Outcome) -> Launch:
        program, *words = target.command
        return with_command(target, program, *words[bool(target.test) :])

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        return with_command(suite, *suite.command, ",".join(map(_escaped, tests)))

    def for_people(self, command: Sequence[str]) -> Sequence[str]:
        return [word for word in command if word != _XML]

    def steady(self, suite: Launch) -> Disturbance:
        return Disturbance(args=("--order=decl",))

    def shuffled(self, seed: int) -> Disturbance:
        return shuffle("--order=rand", f"--rng-seed={seed}")

    def disturbances(self, target: Launch, number: int) -> Iterable[Disturbance]:
        return [Disturbance("Catch2's seed", args=(f"--rng-seed={number + 1}",), is_seed=True)]

    def statuses(self, output: str) -> dict[str, str]:
        return {name: status for name, status, _ in _reported(output)}

    def results(self, output: str) -> Results | None:
        if cases := list(_reported(output)):
            ends = [status for _, status, _ in cases]
            failed = [_outcome(name, text) for name, status, text in cases if status == "failed"]
            return Results(ends.count("passed"), ends.count("skipped"), failed)
        _, *parts = _CASE.split(output)
        counts = _COUNTS.search(output)
        results = Results()
        for header, text in zip(parts[::2], parts[1::2], strict=True):
            name, found = header.partition("\n")[0], _FAILURE.search(text)
            if found and all(each.name != name for each in results.failed):
                results.failed.append(Outcome(name, one_line(found[3]), found[1], int(found[2])))
        if counts:
            tally = {
                word: int(count) for count, word in re.findall(r"(\d+) (passed|skipped)", counts[2] or "")
            }
            results.passed, results.skipped = (
                int(counts[1] or tally.get("passed", 0)),
                tally.get("skipped", 0),
            )
        return results if counts or results.failed else None

    def failed_test(
        self, thrown: Thrown, stack: Sequence[StackFrame], language: Language, output: str
    ) -> FailedTest | None:
        own = [
            n for n, each in enumerate(stack) if not language.is_library(each) and "Catch::" not in each.name
        ]
        if thrown.type != "SIGTRAP" or not own or not any("Catch::" in each.name for each in stack):
            return None
        end = next((n for n, each in enumerate(stack) if n > own[0] and "Catch::" in each.name), None)
        name = next(reversed(_CASE.findall(output)), stack[own[0]].name).partition("\n")[0]
        message = next((one_line(each[2]) for each in reversed(_FAILURE.findall(output))), "")
        return FailedTest(name, message, slice(own[0], end))


def _escaped(name: str) -> str:
    return re.sub(r"[,\[\]\\]", r"\\\g<0>", name)


def _reported(output: str) -> Iterator[tuple[str, str, str]]:
    """Each case's name, status and report. A crash leaves the XML unfinished, so no parser would take it."""
    _, *parts = re.split(r'<TestCase name="([^"]*)"', output)
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        end = re.search(r'<OverallResult success="(\w+)"(?: skips="(\d+)")?', text)
        status = "running" if not end else "failed" if end[1] != "true" else "passed"
        yield html.unescape(name), "skipped" if end and int(end[2] or 0) else status, text


def _outcome(name: str, report: str) -> Outcome:
    found = re.search(
        r'(?s)<(Expression(?= success="false")|Exception|FatalErrorCondition|Failure)\b[^>]*?'
        r'filename="([^"]*)" line="(\d+)">(.*?)</\1>',
        report,
    )
    if found is None:
        return Outcome(name)
    said = re.sub(r"<[^>]*>", "", found[4].replace("<Expanded>", "with expansion:"))
    return Outcome(name, one_line(html.unescape(said)), html.unescape(found[2]), int(found[3]))
