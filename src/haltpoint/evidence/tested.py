"""Why a test command fails, in a language that has no collector.

The command runs as it is, at full speed. Then a test of each cause runs again alone, under a debugger.
"""

import contextlib
import dataclasses
import math
import re
import time
from pathlib import Path

from haltpoint.core.errors import HaltpointError
from haltpoint.core.target import Attach, Launch
from haltpoint.core.waiting import first_of
from haltpoint.evidence import debugged, failed_tests, printed, sanitized
from haltpoint.evidence.clock import Clock
from haltpoint.evidence.failed_tests import Cause
from haltpoint.evidence.findings import HANGS, Evidence, Finding
from haltpoint.evidence.questions import Inquiry
from haltpoint.plan import resolve
from haltpoint.process.system import describe_exit
from haltpoint.process.tree import Started
from haltpoint.runners.base import Outcome, Results, Runner, unknown_test
from haltpoint.session import unwatched
from haltpoint.session.output import Output
from haltpoint.session.placing import Sources
from haltpoint.session.resources import RunResources

_REPORT_CHARS = 64_000_000
_POLL_SECONDS = 0.3
_RERUNS = 3
_NO_TIME = "time ran out. Pass it as test, or raise timeout_ms"
_LEAST_RERUN_SECONDS, _HANG_SECONDS, _ATTACH_SECONDS = 3.0, 2.0, 10.0


async def diagnose(inquiry: Inquiry) -> Evidence:
    plan, target, runner = inquiry.plan, inquiry.plan.target, inquiry.plan.runner
    assert runner and isinstance(target, Launch)
    runner = runner.for_run(target, time.time())
    output, clock = Output(_REPORT_CHARS, redact=False), Clock(inquiry)
    evidence = Evidence(output, Sources(plan).show_path, is_command=True)
    resources = RunResources(
        inquiry.settings,
        output,
        note=evidence.notes.append,
        progress=inquiry.progress,
        fail=lambda error: None,
    )
    resources.input, evidence.unseen = target.stdin or "", resources.blind_spots
    try:
        program = await resources.start_program(
            runner.reporting(target.command), target.cwd, target.environment()
        )
        inquiry.progress(f"running {plan.label}")
        finished, built = 0, -math.inf
        while program.returncode is None and (left := clock.deadline - time.monotonic()) > 0:
            seen = output.end
            await first_of(program.wait(), seconds=min(left, _POLL_SECONDS))
            resources.tree.look(program.pid)
            clock.growth.look(program.pid)
            is_compiling = any(each.is_build for each in resources.tree.alive)
            is_compiling |= runner.is_between_tests(target, [each.words for each in resources.tree.alive])
            if is_compiling := is_compiling or runner.is_building(output.tail(printed.READ_CHARS)[1]):
                built = time.monotonic()
            clock.note_building(is_compiling)
            finished += len(re.findall(runner.finished, output.read(seen, output.end), re.MULTILINE))
            clock.note_tests(finished)
            if output.end > seen:
                clock.note_activity()
        evidence.exit_code, evidence.timed_out = program.returncode, program.returncode is None
        ending = clock.unfinished() if evidence.timed_out else None
        if evidence.timed_out and not ending and time.monotonic() - built < inquiry.seconds / 2:
            ending = Finding("unfinished", f"time ran out after {clock.seconds:g} s, soon after the build")
        results = runner.results(text := output.read(output.start, output.end))
        if evidence.timed_out and not (ending or (results and results.running)):
            ending = await _examine(inquiry, resources.tree.alive[-1:])
    finally:
        await resources.release(keep=False)
    if not evidence.timed_out:  # The last of its output may have come since.
        results = runner.results(text := output.read(output.start, output.end))
    evidence.seconds = clock.seconds
    if target.test and results == Results() and not evidence.timed_out:
        raise unknown_test(target.test, runner.known_tests(target))
    if results:
        await add_results(inquiry, runner, target, results, evidence)
    if evidence.timed_out:
        running = results.running if results else []
        evidence.findings += [ending or await _hang(inquiry, runner, running, resources, evidence)]
        evidence.notes += clock.advice(evidence.findings)
        evidence.growth = None if ending and ending.kind == "unfinished" else clock.growth.described()
    elif evidence.exit_code and not evidence.findings:
        why = "no test failed" if results and results.passed else "no test result was printed"
        evidence.findings = [Finding("exit", f"{describe_exit(evidence.exit_code)}: {why}; see the output")]
        evidence.notes += map(unwatched.describe_crash, unwatched.crashed(resources.tree, (), program))
    if (readable := runner.readable(text)) != text:
        evidence.reports.finish()
        evidence.reports.feed(readable)
    shown = printed.shortened(readable[-printed.READ_CHARS :], plan.language, inquiry.is_users)
    evidence.output = Output(printed.READ_CHARS, inquiry.settings.redact_secrets)
    evidence.output.write(shown)
    return evidence


async def add_results(
    inquiry: Inquiry, runner: Runner, target: Launch, results: Results, evidence: Evidence
) -> None:
    """Adds what a runner has reported of `target`, with the values of second runs."""
    evidence.tests = failed_tests.counts_of(results)
    await sanitized.read_reports(inquiry, evidence)
    causes = failed_tests.causes_of(results.failed, target.cwd)
    first = causes[:_RERUNS]
    if first[1:] and (together := runner.together(target, [each.tests[0] for each in first])):
        repeated = await _add_values_at_once(inquiry, together, first, evidence)
    else:
        repeated = [each for each in first if await _add_values(inquiry, runner, target, each, evidence)]
    if repeated:
        names = ", ".join(each.names[0] for each in repeated)
        evidence.notes.append(f"The values are from a second run of {names}, alone and under a debugger.")
    if causes:
        evidence.findings.insert(0, failed_tests.finding(causes))
    evidence.findings += [Finding("exit", each) for each in results.problems]


async def _again(inquiry: Inquiry, alone: Launch, root: Path, seconds: float) -> Evidence:
    plan = dataclasses.replace(resolve(alone, inquiry.settings), project=root)
    return await debugged.diagnose(
        dataclasses.replace(inquiry, plan=plan, seconds=seconds, waits_for_progress=False), is_second_run=True
    )


async def _add_values(
    inquiry: Inquiry, runner: Runner, target: Launch, cause: Cause, evidence: Evidence
) -> bool:
    name, alone = cause.names[0], runner.alone(target, cause.tests[0])
    if alone is None:
        return False
    inquiry.progress(f"running {name} again")
    why = _NO_TIME
    try:
        if inquiry.latest - time.monotonic() > _LEAST_RERUN_SECONDS:
            again = await _again(inquiry, alone, inquiry.plan.root, inquiry.seconds)
            found = next(
                (each for each in again.findings if each.kind not in ("exit", "unfinished", *HANGS)), None
            )
            evidence.report_stops += again.report_stops
            if found:
                said = found.title.removeprefix(name).removeprefix(": ")
                cause.message = said if found.kind == "crash" else cause.message or said
                has_values = any(each.locals for each in found.frames)
                cause.frames = found.frames if has_values or not cause.frames else cause.frames
                cause.related = found.related
                return has_values
            if again.exit_code == 0 and again.tests and again.tests.passed:
                why = "it passed when it ran again alone, so it is flaky or depends on other tests"
            elif again.exit_code is not None:
                return False
    except HaltpointError as error:
        why = _reason(error)
    evidence.notes.append(f"{name} has no values: {why}.")
    return False


async def _add_values_at_once(
    inquiry: Inquiry, together: Launch, causes: list[Cause], evidence: Evidence
) -> list[Cause]:
    """Those that have got values from one run of them all. A failure is known again by its place."""
    inquiry.progress("running the failed tests again")
    why, repeated = _NO_TIME, []
    try:
        if inquiry.latest - time.monotonic() > _LEAST_RERUN_SECONDS:
            again = await _again(inquiry, together, inquiry.plan.root, inquiry.seconds)
            for cause in causes:
                frames, first = again.failed.get(cause.names[0], []), cause.tests[0]
                is_there = any((each.file, each.line) == (first.file, first.line) for each in frames)
                if is_there and any(each.locals for each in frames):
                    cause.frames = frames
                    repeated.append(cause)
            if again.exit_code is not None:
                why = "it did not fail when it ran again, so it is flaky or depends on other tests"
                causes = [e for e in causes if again.tests and e.names[0] not in again.failed]
    except HaltpointError as error:
        why = _reason(error)
    evidence.notes += [f"{each.names[0]} has no values: {why}." for each in causes if each not in repeated]
    return repeated


def _reason(error: HaltpointError) -> str:
    return str(error).partition("\n")[0][:300].rstrip(".")


async def _examine(inquiry: Inquiry, newest: list[Started]) -> Finding | None:
    """Attaches to the command's newest process, where the runner has not said which test it is in."""
    with contextlib.suppress(HaltpointError):
        for process in newest:
            running = Attach(cwd=inquiry.plan.root, process_id=process.process_id)
            latest = min(inquiry.latest, time.monotonic() + _ATTACH_SECONDS)
            seen = await debugged.diagnose(
                dataclasses.replace(inquiry, plan=resolve(running, inquiry.settings), latest=latest)
            )
            return next((each for each in seen.findings if each.kind in HANGS), None)
    return None


async def _hang(
    inquiry: Inquiry, runner: Runner, running: list[Outcome], resources: RunResources, evidence: Evidence
) -> Finding:
    names = ", ".join(each.name for each in running[:3])
    last = names or (f"`{resources.tree.alive[-1].command}`" if resources.tree.alive else "it")
    plain = Finding("unfinished", f"{last} had not ended after {evidence.seconds:g} s")
    target = inquiry.plan.target
    alone = runner.alone(target, running[0]) if running and isinstance(target, Launch) else None
    if alone is None or inquiry.latest - time.monotonic() < _LEAST_RERUN_SECONDS + _HANG_SECONDS:
        return plain
    try:
        again = await _again(inquiry, alone, inquiry.plan.root, _HANG_SECONDS)
    except HaltpointError:
        return plain
    found = next((each for each in again.findings if each.kind in HANGS), None)
    if found:
        evidence.notes.append(
            f"{plain.title}. The stacks are from a second run of {running[0].name}, of {_HANG_SECONDS:g} s."
        )
    return found or plain
