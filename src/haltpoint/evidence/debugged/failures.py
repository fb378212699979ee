"""Crashes, panics and exceptions: what a stopped process died of, and which of them ended a run."""

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.evidence.debugged import frames, threads
from haltpoint.evidence.debugged.scope import function_of
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import Frame, Stack
from haltpoint.languages.base import Language
from haltpoint.languages.rules.failures import Severity
from haltpoint.languages.rules.values import short_addresses
from haltpoint.runners.base import FailedTest, Outcome
from haltpoint.runners.registry import runners_of
from haltpoint.session import snapshot
from haltpoint.session.reading import Reader
from haltpoint.session.stops import Stop

_OUTPUT_CHARS, MESSAGE_CHARS = 8000, 2000
_RECURSION = 40
_FAULTS = ("SIGSEGV", "SIGBUS", "EXC_BAD_ACCESS")
_GAVE_UP = re.compile(r"(?i)time[d _]*out|time\.after|dead(line|lock)|\b(blocked|hangs?|hung|stuck)\b")
"""How a test that has tired of waiting reads. Its cause is then in another thread."""


@dataclass(eq=False)
class Incident:
    """A failure that the program may yet survive."""

    finding: Finding
    thrown: Thrown
    place: tuple[object, ...]
    severity: Severity
    test: str | None = None
    is_overflow: bool = False
    count: int = 1

    @property
    def is_fatal(self) -> bool:
        return self.severity in (Severity.FATAL, Severity.DEADLOCK)

    @property
    def ends_run(self) -> bool:
        return self.is_fatal and not self.test

    def is_in(self, printed: str) -> bool:
        """Whether the program has printed it."""
        return (
            next((line.strip()[:60] for line in self.thrown.message.splitlines()), self.thrown.type)
            in printed
        )

    def is_repeated_by(self, reader: Reader, stack: Sequence[StackFrame]) -> bool:
        """Whether another failure at its place, with that stack, can have nothing to add."""
        if self.is_fatal:
            return bool(self.test)
        language = reader.language
        return (
            self.severity is Severity.CAUGHT is language.failures.severity(None, stack, language.is_library)
        )

    def counted(self) -> Finding:
        times = f" ({self.count} times here)" if self.count > 1 and self.test else ""
        return dataclasses.replace(self.finding, title=self.finding.title + times)

    def logged(self) -> Finding:
        times = f" ×{self.count}" if self.count > 1 else ""
        return dataclasses.replace(
            self.finding, kind="exception", title=f"logged {self.finding.title}{times}"
        )

    def as_note(self, show_path: Callable[[str], str]) -> str:
        top = self.finding.top
        where = f" at {show_path(top.file or '')}:{top.line}" if top else ""
        times = f", {self.count} times" if self.count > 1 else ""
        return f"It went on after {self.finding.title.splitlines()[0][:200]}{where}{times}."


def place_of(reader: Reader, stack: Sequence[StackFrame]) -> tuple[object, ...]:
    return tuple((frame.file, frame.line) for frame in stack if not reader.language.is_library(frame))[:3]


async def examine(reader: Reader, stop: Stop) -> Incident:
    """What a process that has stopped on a signal, a panic or an exception has to tell."""
    language = reader.language
    stack, _ = await reader.debuggee.stack(stop.thread_id, frames.DEEPEST)
    thrown = await snapshot.read_thrown(reader.debuggee, stop, MESSAGE_CHARS)
    severity, place = language.failures.severity(thrown, stack, language.is_library), place_of(reader, stack)
    if severity is Severity.DEADLOCK:
        return Incident(
            await threads.explain(reader, await threads.survey(reader), True), thrown, place, severity
        )
    test = _failed_test(reader, stop, thrown, stack)
    if test and test.message is not None:
        shown = await frames.stack(reader, stack[test.frames])
        finding = Finding("failed test", f"{test.name}: {test.message}".rstrip(": "), shown)
        return Incident(finding, Thrown(thrown.type, test.message), place, Severity.FATAL, test.name)
    own = stack[: test.frames.stop] if test else stack
    shown = await frames.stack(reader, own, start=first_shown(reader, thrown, stack, bool(test)))
    if stop.failure_trap:  # Its output has had time to arrive.
        thrown = await snapshot.read_thrown(reader.debuggee, stop, MESSAGE_CHARS)
    finding = Finding(
        "exception", str(thrown), shown, [Stack(f"caused by {each}", []) for each in thrown.causes]
    )
    incident = Incident(finding, thrown, place, severity, test.name if test else None)
    if thrown.type.startswith(language.failures.crash_types):
        _describe_crash(reader, incident, stack)
    elif thrown.is_terminating:
        finding.title = f"uncaught {thrown}"
    if severity is Severity.ENDS_THREAD and language.failures.threads_die_alone and not test:
        names = (each.name for each in await reader.debuggee.threads() if each.id == stop.thread_id)
        if (name := next(names, "main")) != "main":
            finding.title = f"in thread {name}: {finding.title}"
    runner = reader.session.run.plan.runner
    if runner and runner.failure_trap and runner.failure_trap is stop.failure_trap:
        incident.severity, finding.title = Severity.FATAL, thrown.message
    if test:
        finding.kind, finding.title = "failed test", f"{test.name}: {finding.title}".rstrip(": ")
        if _GAVE_UP.search(" ".join([thrown.message, *_lines_before(finding.top)])):
            finding.related += await threads.others(reader, stop.thread_id)
    return incident


def _lines_before(frame: Frame | None) -> Sequence[str]:
    """A failed check's line and the one above, which tends to hold its condition."""
    if not (frame and frame.file and frame.line):
        return ()
    return source_lines(Path(frame.file))[max(frame.line - 2, 0) : frame.line]


def first_shown(reader: Reader, thrown: Thrown, stack: Sequence[StackFrame], is_test: bool) -> int:
    """The index of the frame to begin with; 0 leaves the choice to `frames.stack`."""
    own = next((n for n, frame in enumerate(stack) if not reader.language.is_library(frame)), 0)
    if len(stack) < frames.DEEPEST or all(each.name != stack[own].name for each in stack[own + 1 : own + 9]):
        return own if is_test and "ssert" in thrown.type else 0
    # A stack overflows before the new frame has its arguments.
    function = function_of(stack[own])
    is_at_start = function and stack[own].line <= function.body[0]
    return own + 1 if "overflow" in thrown.message or (thrown.type in _FAULTS and is_at_start) else own


def _describe_crash(reader: Reader, incident: Incident, stack: Sequence[StackFrame]) -> None:
    thrown = dataclasses.replace(incident.thrown, message=short_addresses(incident.thrown.message))
    title = str(thrown)
    if thrown.type in _FAULTS and len(stack) >= frames.DEEPEST:
        address = re.search(r"address[:=] ?(0x\w+)", thrown.message)
        is_null = address and int(address[1], 16) < 1 << 16
        if max(Counter(frame.name for frame in stack).values()) > _RECURSION and not is_null:
            incident.is_overflow, title = True, f"stack overflow ({title})"
    own = frames.first_own(reader, stack)
    if own and thrown.type.startswith("SIG") and "assert" not in thrown.message.lower():
        title += f", in {stack[own - 1].name}"
    incident.finding.kind, incident.finding.title = "crash", title


def _failed_test(
    reader: Reader, stop: Stop, thrown: Thrown, stack: Sequence[StackFrame]
) -> FailedTest | None:
    """The test that has failed, if the stop is in one. An executable may hold tests that nobody named."""
    language, target, runner = reader.language, reader.session.target, reader.session.run.plan.runner
    printed = reader.session.output.tail(_OUTPUT_CHARS)[1]
    for each in runners_of(type(language)):
        if failed := each.failed_test(thrown, stack, language, printed):
            return failed
    if not (isinstance(target, Launch) and (target.test or (runner and runner.catches_failures))):
        return FailedTest(thrown.type) if runner and runner.failure_trap and stop.failure_trap else None
    for frame in reversed(stack):
        function = None if language.is_library(frame) else function_of(frame)
        if function and (function.test_title or function.name.startswith("test_")):
            return FailedTest(function.test_title or function.name)
    return FailedTest(target.test or target.label)


def behind(test: Outcome, incidents: Sequence[Incident], is_only: bool) -> Incident | None:
    """The incident that a runner has reported as a failed test: by its place, or else by its name."""

    def is_there(incident: Incident) -> bool:
        places = ((each.file or "", each.line) for each in incident.finding.frames)
        return any(
            line == test.line and file.endswith(os.path.basename(test.file or "?")) for file, line in places
        )

    named = [
        each
        for each in incidents
        if each.test and re.search(rf"(^|\W){re.escape(each.test)}($|/)", test.name)
    ]
    placed = list(filter(is_there, incidents))
    only = [each for each in incidents if is_only and each.test and each.is_fatal]
    return next(iter([each for each in named if each in placed] or placed or named[::-1] or only), None)


def not_survived(
    incidents: Sequence[Incident], language: type[Language], exit_code: int | None, printed: str
) -> list[Incident]:
    """Those that the program did not survive, the most important first. `exit_code` is None if it runs on."""

    def ended_it(incident: Incident) -> bool:
        is_last, ends_thread = incident is incidents[-1], incident.severity is Severity.ENDS_THREAD
        if ends_thread and exit_code == 0 and language.failures.threads_die_alone:
            return not incident.test
        if incident.is_fatal or not exit_code:
            return incident.is_fatal
        if incident.finding.kind == "crash" or exit_code < 0:
            return is_last or ends_thread
        for runner in runners_of(language) if incident.test else ():
            if (has_failed := runner.has_failed(incident.test or "", printed)) is not None:
                return has_failed
        if incident.severity is Severity.CAUGHT:
            return is_last and exit_code == language.failures.caught_exit_code
        return ends_thread or incident.is_in(printed)

    # A runtime's handler may turn the fault of an overflow into an abort.
    if exit_code and (overflows := [each for each in incidents if each.is_overflow]):
        return overflows[-1:]
    fatal = [each for each in incidents if ended_it(each)]
    spreading = language.failures.spreading_type
    is_in_order = all(each.test or each.thrown.type == fatal[0].thrown.type == spreading for each in fatal)
    return fatal if is_in_order else fatal[::-1]
