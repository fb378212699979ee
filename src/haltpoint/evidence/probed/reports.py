"""The failures and hangs that the probed processes reported, as findings."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.core.target import Launch
from haltpoint.evidence import failed_tests, hangs, printed, tested
from haltpoint.evidence.failed_tests import Cause
from haltpoint.evidence.findings import HANGS, Evidence, Finding
from haltpoint.evidence.probed import native, outcomes
from haltpoint.evidence.probed.messages import Failure, Hang, ProbedProcess, Waiting
from haltpoint.evidence.probed.run import ProbeRun
from haltpoint.evidence.results import Frame, Stack
from haltpoint.languages.registry import FOLLOWED
from haltpoint.languages.rules.waits import Wait
from haltpoint.process.system import describe_exit
from haltpoint.session import unwatched
from haltpoint.session.placing import Sources

_IDLE_SHARE = 0.02
_ENDS = ("main", "future")
"""Where a pool worker's exception may end up."""


async def evidence_of(run: ProbeRun, with_second_runs: bool = False) -> Evidence:
    """`with_second_runs` lets a test run again if it has failed in an unwatched runner under the command."""
    is_command, tree, program = run.plan.follows_command, run.resources.tree, run.resources.program
    entered = {each.process_id for each in run.processes}
    crashed = [(each.crash, each.where) for each in run.processes if each.crash]
    crashes = [Finding("crash", e.title + where, await native.with_lines(e.frames)) for e, where in crashed]
    # A worker cannot be started without its parent.
    is_alone = all(each.parent_id not in entered for each in run.processes if each.crash)
    if (
        crashed
        and with_second_runs
        and is_alone
        and (note := await native.add_values(run.inquiry, crashed[0][0], crashes[0]))
    ):
        run.notes.append(note)
    for message in (message for each in run.processes for message in each.messages if "captured" in message):
        run.output.reports.finish()
        run.output.reports.feed(message["captured"])
    root = next((each.crash for each in run.processes if each.crash and not each.is_child), None)
    exit_code = -root.signal if root and root.signal else run.exit_code
    dead = unwatched.crashed(tree, entered, program) if program and is_command else []
    if dead:
        crashes += [Finding("crash", unwatched.describe_crash(each)) for each in dead[::-1][:3]]
    elif exit_code is not None and not 0 <= exit_code < 1 << 30 and not (root and root.frames):
        crashes = [Finding("crash", root.title if root else describe_exit(exit_code), _last_stack(run))]
    text = run.output.tail(printed.READ_CHARS)[1]
    notes = [
        *run.notes,
        *(problem for e in run.processes for problem in (*e.problems, *e.trace.get("problems", ()))),
    ]
    evidence = Evidence(run.output, Sources(run.plan).show_path, exit_code, run.timed_out, notes=notes)
    evidence.tests, evidence.seconds, evidence.is_command = (
        outcomes.counts(run.processes),
        run.clock.seconds,
        is_command,
    )
    evidence.unseen.add(*run.resources.blind_spots, *(spot for e in run.processes for spot in e.unseen))
    evidence.growth = run.clock.growth.described() if run.timed_out else None
    outcomes.check_selection(run, evidence)
    serious, minor = _failures(outcomes.relevant(run, evidence), text)
    if exit_code == 0 and (is_command or evidence.tests):
        notes += [f"It went on after a crash: {each.title}" for each in crashes]
        crashes = []
    if run.unfinished:
        findings = [*crashes, *serious, run.unfinished]
    else:
        findings = [*crashes, *await _hangs(run), *serious]
    if unended := ", ".join(outcomes.unended(run.processes)[:3]):
        if findings or run.timed_out:
            notes.append(f"{unended} had not ended.")
        else:
            findings = [
                Finding("failed test", f"{unended}: the process ended during it, so no later test ran there")
            ]
    for each in run.processes:
        if each.owes_awaits:
            notes.append(f"Its pending awaits could not be read in time{each.where}.")
        elif each.awaits and each.hang:
            notes += each.awaits.notes
        elif each.awaits and exit_code is not None and not (findings or evidence.tests):
            findings += filter(None, [each.awaits.at_exit(exit_code)])
    if not findings and minor and minor[0].kind != "exit" and not run.timed_out:
        findings.append(Finding("exit", f"{describe_exit(exit_code or 0)}, with errors logged"))
    evidence.findings = [each for n, each in enumerate([*findings, *minor]) if each.kind != "exit" or not n]
    if (
        run.timed_out
        and not run.awaits_input
        and (evidence.tests or any(e.kind == "unfinished" for e in findings))
    ):
        notes += run.clock.advice(findings)
    if program and is_command:
        is_told = with_second_runs and await _add_unwatched_tests(run, evidence)
        notes += unwatched.missed_notes(tree, entered) + ([] if is_told else unwatched.runner_notes(tree))
        evidence.unseen.add(*unwatched.blind_spots(tree, entered))
        if not (entered or is_told):
            evidence.is_unwatched = True
            evidence.unseen.add(*unwatched.other_programs(tree, entered, run.plan.root))
    run.client.add_to(evidence)
    if any(
        each.kind not in HANGS and each.top for each in evidence.findings
    ):  # They have the same frames, with values.
        for language in FOLLOWED if is_command else [run.plan.language]:
            text = re.sub(language.failures.printed_stacks, "", text, flags=re.M)
        evidence.output = printed.as_output(text)
    return evidence


async def _add_unwatched_tests(run: ProbeRun, evidence: Evidence) -> bool:
    """Reads the output of the last test command that ran under this one, if it was of another language."""
    target, found = run.plan.target, unwatched.test_commands(run.resources.tree)
    if evidence.tests or not found or not isinstance(target, Launch):
        return False
    process, runner = found[-1]
    inner = Launch(cwd=Path(process.folder), command=tuple(process.words), env=target.env)
    runner = runner.for_run(inner, run.inquiry.began)
    results = runner.results(run.output.read(run.output.start, run.output.end))
    if not (results and (results.failed or results.passed)):
        return False
    await tested.add_results(run.inquiry, runner, inner, results, evidence)
    return True


async def _hangs(run: ProbeRun) -> list[Finding]:
    found = []
    for process in run.processes:
        if process.hang:
            found.append(await _hang(process.hang, run))
            if process.awaits:
                process.awaits.add_to(found[-1])
            found[-1].title += process.where
    found += _silent(run) if run.timed_out and not any(each.frames for each in found) else []
    if run.plan.follows_command:  # Those that only wait for their children say nothing.
        own = [each for each in found if any(run.inquiry.is_users(frame.file) for frame in each.frames)]
        found = own or _unwatched(run) or found[::-1][:1]
    if run.awaits_input and found and all(each.kind == "blocked" for each in found):
        found[0].kind = "waiting for input"
    if len(found) == 1:
        run.clock.weigh_output(found[0], run.output.tail(2000)[1])
    distinct: dict[object, Finding] = {}
    for each in found:
        each.title += hangs.input_advice(run.plan.target) if each.kind == "waiting for input" else ""
        distinct.setdefault(
            tuple((frame.file, frame.line) for frame in each.frames), each
        )  # as a pool's workers
    return sorted(distinct.values(), key=lambda each: (*HANGS, "unfinished").index(each.kind))


def _silent(run: ProbeRun) -> list[Finding]:
    silent = [each for each in run.processes if each.is_silent]
    if not silent and (run.plan.follows_command or any(each.hang for each in run.processes)):
        return []
    if run.awaits_input:
        return [Finding("waiting for input", "it reads its standard input", _last_stack(run))]
    shares = [each.cpu_share for each in silent if each.cpu_share is not None]
    if not shares:
        return [hangs.unexamined("time ran out before it could be examined", _last_stack(run))]
    if max(shares) > _IDLE_SHARE:
        used = f"it used {max(shares):.0%} of a core, and time ran out before it could be examined"
        return [hangs.unexamined(used, _last_stack(run))]
    held = "the event loop" if any(each.outlined for each in silent) else "the interpreter"
    title = f"it uses no CPU and does not answer, as when one synchronous call holds {held}"
    return [Finding("blocked", title, _last_stack(run))]


def _unwatched(run: ProbeRun) -> list[Finding]:
    """The command's newest process, if it is one that was not entered."""
    newest = run.resources.tree.alive[-1:]
    if not newest or any(
        each.process_id == newest[0].process_id and not each.is_launcher for each in run.processes
    ):
        return []
    title = f"`{newest[0].command}` was still running after {run.clock.seconds:g} s, and was not watched"
    if run.awaits_input:
        return [Finding("waiting for input", f"`{newest[0].command}` or its parent reads its standard input")]
    return [Finding("unfinished", f"{title}. For its stack, call {unwatched.call_for(newest[0])}")]


async def _hang(hang: Hang, run: ProbeRun) -> Finding:
    if hang.failure:
        return hangs.unexamined(hang.failure)
    if hang.problem:
        return Finding("blocked", hang.problem)
    waiters = [_waiter(each) for each in hang.waiters]
    for waiter, each in zip(waiters, hang.waiters, strict=True):
        waiter.awaits = None if each.awaits is None else waiters[each.awaits]
    finding = await hangs.explain(waiters, run.notes.append)
    finding.related[:0] = hang.related
    return finding


def _waiter(sent: Waiting) -> hangs.Waiter:
    async def read_frames(in_full: bool) -> list[Frame]:
        return sent.frames if in_full else sent.brief

    same = ("name", "place", "is_users", "statement", "call", "lock", "ended_holder", "held_since", "more")
    return hangs.Waiter(
        wait=Wait[sent.wait] if sent.wait else None,
        loop=Stack(sent.loop, sent.frames) if sent.loop else None,
        sampled=sent.sampled,
        reentry=sent.reentry,
        read_frames=read_frames,
        **{name: getattr(sent, name) for name in same},
    )


def _last_stack(run: ProbeRun) -> list[Frame]:
    found = run.collector.last_stack(run.dumped, run.output.tail(20_000)[1])
    return [Frame(each.name, each.file, each.line, locals=[]) for each in found[:6]]


def _failures(
    failures: Sequence[tuple[ProbedProcess, Failure]], output: str
) -> tuple[list[Finding], list[Finding]]:
    """Grouped by cause: those that ended something, then exits and those that were only logged.

    An exception in a child or a thread comes before what it led to in the parent.
    """
    groups: dict[str, list[Failure]] = {}
    wheres: dict[str, str] = {}
    reported = {each.title for _, each in failures if each.origin not in ("traceback", "printed")}
    for process, failure in failures:
        if failure.origin in ("traceback", "printed"):  # Formatting one is not yet reporting it.
            if failure.title in reported or failure.title.splitlines()[0][:100] not in output:
                continue
            failure = dataclasses.replace(
                failure, origin="log" if failure.origin == "traceback" else "handler"
            )
        groups.setdefault(failure.cause, []).append(failure)
        wheres.setdefault(failure.cause, process.where)
    tests = [group for group in groups.values() if group[0].origin == "test"]
    serious, minor = [_failed_tests(tests)] if tests else [], []
    for cause, (first, *repeats) in groups.items():
        origins = {group[0].origin for group in groups.values() if group[0].title == first.title}
        is_echo = origins.intersection(
            {"main": ["worker"], "future": ["worker", "main"]}.get(first.origin, [])
        )
        is_handled = first.origin == "worker" and origins.isdisjoint(_ENDS)
        if first.origin == "exit":
            minor.append(Finding("exit", first.title, first.frames, [*first.related]))
        elif first.origin != "test" and not is_echo and not is_handled:
            title = _title(first, wheres[cause]) + (f" ×{len(repeats) + 1}" if repeats else "")
            (minor if first.origin == "log" else serious).append(
                Finding("exception", title, first.frames, [*first.related])
            )
    return serious, minor


def _title(failure: Failure, where: str) -> str:
    if failure.origin in ("thread", "task", "process"):
        return f"{failure.title} (in {f'{failure.origin} {failure.name}'.rstrip()})"
    if failure.origin == "future":
        return f"{failure.title}{where} (in a future whose result was never asked for)"
    return f"{'logged ' if failure.origin == 'log' else ''}{failure.title}{where}"


def _failed_tests(groups: Sequence[Sequence[Failure]]) -> Finding:
    causes = [
        Cause([e.name for e in group], group[0].title, group[0].frames, group[0].related) for group in groups
    ]
    return failed_tests.finding(causes, "\n")
