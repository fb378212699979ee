"""One run of some tests, or of a program: watched by a collector if its language has one, or else plain."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from haltpoint.core.results import Json
from haltpoint.core.target import Launch, relative
from haltpoint.core.waiting import first_of
from haltpoint.evidence.probed import outcomes, reports
from haltpoint.evidence.probed.messages import Failure, ProbedProcess
from haltpoint.evidence.probed.run import ProbeRun
from haltpoint.evidence.questions import Inquiry
from haltpoint.inside.testing import unnumbered
from haltpoint.languages.base import Language
from haltpoint.runners.base import Outcome
from haltpoint.session.output import COLOURS, Output
from haltpoint.session.resources import RunResources

FAILED = ("failed", "broken")
_REPORT_CHARS = 64_000_000


@dataclass
class Trial:
    target: Launch
    """As it was run."""
    exit_code: int | None
    """None if time ran out."""
    output: str
    seconds: float
    tests: dict[str, str] = field(default_factory=dict)
    """Each test's id and status, in the order run: passed, failed, skipped, running or broken."""
    failures: dict[str, Outcome] = field(default_factory=dict)
    """By test id. A failure outside any test is under the empty id."""
    processes: Sequence[ProbedProcess] = ()
    """Each has the collector's latest `trace`, and its other `messages`."""
    notes: Sequence[str] = ()

    @property
    def timed_out(self) -> bool:
        return self.exit_code is None

    @property
    def messages(self) -> list[Json]:
        return [message for each in self.processes for message in each.messages]

    @property
    def failed_tests(self) -> list[str]:
        return [test for test in self.tests if self.has_failed(test)]

    @property
    def ran(self) -> list[str]:
        """The tests that gave a result, in order."""
        return [
            e for e, status in self.tests.items() if status != "broken" and self.has_failed(e) is not None
        ]

    def failure_of(self, test: str | None) -> Outcome:
        """A test's failure or, for None, the first. Without a message if none was seen."""
        first = next(iter(self.failures.values()), None) if test is None else self.failures.get(test)
        return first or Outcome(test or "")

    def has_failed(self, test: str | None) -> bool | None:
        """Whether a test failed or, for None, the whole run. None if the run does not tell."""
        if test is None:
            return None if self.timed_out else bool(self.exit_code)
        status = self.tests.get(test)
        if status == "running" and not self.timed_out:
            return True  # The process ended during it.
        return True if status in FAILED else False if status == "passed" else None


async def watched(inquiry: Inquiry, question: Json, asked: type[Language] | None, is_first: bool) -> Trial:
    """The first run also raises BadRequest for an id that selects nothing."""
    began = time.monotonic()
    async with ProbeRun(inquiry) as run:
        await run.gather(question, asked)
    assert isinstance(run.plan.target, Launch)
    text = COLOURS.sub("", run.output.read(run.output.start, run.output.end))
    trial = Trial(run.plan.target, run.exit_code, text, time.monotonic() - began, processes=run.processes)
    cwd = inquiry.plan.root
    for process in outcomes.outermost(run.processes):
        for key, status in process.tests.items():
            if trial.tests.get(test := _id(process, key, cwd)) not in FAILED:
                trial.tests[test] = status
        for failure in process.failures:
            test = _id(process, failure.test_id or failure.name, cwd) if failure.origin == "test" else ""
            if test not in trial.tests:  # A subtest's name begins with its test's.
                test = next((each for each in trial.tests if test.startswith(f"{each} ")), test)
            trial.failures.setdefault(test, _outcome(inquiry, test, failure))
    if is_first:
        trial.notes = (await reports.evidence_of(run)).notes
    return trial


def _id(process: ProbedProcess, key: object, cwd: Path) -> str:
    if key in process.titles:
        file, *titles = process.titles[key]
        return " > ".join(filter(None, [file and Path(relative(file, cwd)).as_posix(), *titles]))
    return unnumbered(str(key))


def _outcome(inquiry: Inquiry, test: str, failure: Failure) -> Outcome:
    top = next((each for each in failure.frames if inquiry.is_users(each.file)), None)
    return Outcome(test, COLOURS.sub("", failure.title), top.file if top else None, top.line if top else None)


def resources_for(inquiry: Inquiry, output: Output, notes: list[str]) -> RunResources:
    return RunResources(
        inquiry.settings, output, note=notes.append, progress=inquiry.progress, fail=lambda error: None
    )


async def plain(inquiry: Inquiry, target: Launch) -> Trial:
    """Runs the target's command."""
    began, output, runner = time.monotonic(), Output(_REPORT_CHARS, redact=False), inquiry.plan.runner
    runner = runner and runner.for_run(target, time.time())
    resources = resources_for(inquiry, output, [])
    resources.input = target.stdin or ""
    try:
        program = await resources.start_program(target.command, target.cwd, target.environment())
        await first_of(program.wait(), seconds=inquiry.seconds)
        exit_code = program.returncode
    finally:
        await resources.release(keep=False)
    text = COLOURS.sub("", output.read(output.start, output.end))
    trial = Trial(target, exit_code, runner.readable(text) if runner else text, time.monotonic() - began)
    if runner:
        trial.tests = runner.statuses(text)
        if results := runner.results(text):
            trial.failures = {runner.id_of(each): each for each in results.failed}
            if results.problems:
                trial.failures[""] = Outcome("", results.problems[0])
    return trial
