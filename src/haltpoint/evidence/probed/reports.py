"""The failures and hangs that the probed processes reported, as findings."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Sequence

from haltpoint.evidence import hangs, printed
from haltpoint.evidence.findings import HANGS, Evidence, Finding
from haltpoint.evidence.probed.messages import Crash, Failure, Hang, ProbedProcess, Waiting
from haltpoint.evidence.probed.run import ProbeRun
from haltpoint.evidence.results import Frame, Stack
from haltpoint.languages.rules.waits import Wait
from haltpoint.process.run import run as run_command
from haltpoint.process.system import describe_exit, find_program
from haltpoint.session.placing import Sources

_ENDS = ("main", "future")
"""Where a pool worker's exception may end up."""


async def evidence_of(run: ProbeRun) -> Evidence:
    crashes = [await _crash(each.crash, each.where) for each in run.processes if each.crash]
    root = next((each.crash for each in run.processes if each.crash and not each.is_child), None)
    exit_code = -root.signal if root else run.exit_code
    if exit_code is not None and not 0 <= exit_code < 1 << 30 and not (root and root.frames):
        crashes = [Finding("crash", root.title if root else describe_exit(exit_code), _last_stack(run))]
    text = run.output.tail(printed.READ_CHARS)[1]
    serious, minor = _failures(run.processes, text)
    findings = [*crashes, *await _hangs(run), *serious]
    if not findings and minor and minor[0].kind != "exit" and not run.timed_out:
        findings.append(Finding("exit", f"{describe_exit(exit_code or 0)}, with errors logged"))
    findings = [each for n, each in enumerate([*findings, *minor]) if each.kind != "exit" or not n]
    notes = [*run.notes, *(problem for each in run.processes for problem in each.trace.get("problems", ()))]
    evidence = Evidence(
        run.output, Sources(run.plan).show_path, exit_code, run.timed_out, findings, notes=notes
    )
    run.client.add_to(evidence)
    if any(each.kind not in HANGS for each in evidence.findings):  # They have the same frames, with values.
        evidence.output = printed.as_output(
            re.sub(run.plan.language.failures.printed_stacks, "", text, flags=re.M)
        )
    return evidence


async def _hangs(run: ProbeRun) -> list[Finding]:
    found = []
    for process in run.processes:
        if process.hang:
            found.append(await _hang(process.hang, run))
            found[-1].title += process.where
    if run.timed_out and not found:
        title = "one call into native code does not return, and holds the interpreter"
        found = [Finding("blocked", title, _last_stack(run))]
    if run.awaits_input and found and all(each.kind == "blocked" for each in found):
        found[0].kind = "waiting for input"
    distinct: dict[object, Finding] = {}
    for each in found:
        each.title += hangs.input_advice(run.plan.target) if each.kind == "waiting for input" else ""
        distinct.setdefault(
            tuple((frame.file, frame.line) for frame in each.frames), each
        )  # as a pool's workers
    return sorted(distinct.values(), key=lambda each: HANGS.index(each.kind))


async def _hang(hang: Hang, run: ProbeRun) -> Finding:
    if hang.problem:
        return Finding("blocked", hang.problem)
    waiters = [_waiter(each) for each in hang.waiters]
    for waiter, each in zip(waiters, hang.waiters, strict=True):
        waiter.awaits = None if each.awaits is None else waiters[each.awaits]
    return await hangs.explain(waiters, run.notes.append)


def _waiter(sent: Waiting) -> hangs.Waiter:
    async def read_frames(in_full: bool) -> list[Frame]:
        return sent.frames if in_full else sent.brief

    same = ("name", "place", "is_users", "statement", "call", "lock", "ended_holder", "held_since")
    return hangs.Waiter(
        wait=Wait[sent.wait] if sent.wait else None,
        loop=Stack(sent.loop, sent.frames) if sent.loop else None,
        read_frames=read_frames,
        **{name: getattr(sent, name) for name in same},
    )


def _last_stack(run: ProbeRun) -> list[Frame]:
    found = run.collector.last_stack(run.dumped, run.output.tail(20_000)[1])
    return [Frame(each.name, each.file, each.line, locals=[]) for each in found[:6]]


async def _crash(crash: Crash, where: str) -> Finding:
    resolver = find_program("addr2line", "llvm-addr2line")
    for frame in [each for each in crash.frames if each.library]:
        library, frame.library = str(frame.library), None
        if resolver:
            with contextlib.suppress(OSError):
                said = await run_command([str(resolver), "-f", "-C", "-e", library, str(frame.address)])
                if found := re.match(r"(.+)\n([^?].*):(\d+)", said.stdout):
                    frame.name, frame.file, frame.line, frame.locals = found[1], found[2], int(found[3]), []
        frame.address = f"{os.path.basename(library)}+{frame.address}"
    return Finding("crash", crash.title + where, crash.frames)


def _failures(processes: Sequence[ProbedProcess], output: str) -> tuple[list[Finding], list[Finding]]:
    """Grouped by cause: those that ended something, then exits and those that were only logged.

    An exception in a child or a thread comes before what it led to in the parent.
    """
    groups: dict[str, list[Failure]] = {}
    wheres: dict[str, str] = {}
    reported = {
        each.title for process in processes for each in process.failures if each.origin != "traceback"
    }
    for process in processes:
        for failure in process.failures:
            if failure.origin == "traceback":  # Formatting one is not yet reporting it.
                if failure.title in reported or failure.title.splitlines()[0][:100] not in output:
                    continue
                failure = dataclasses.replace(failure, origin="log")
            if not (process.is_child and failure.origin == "exit"):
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
    def title(group: Sequence[Failure]) -> str:
        names = list(dict.fromkeys(each.name for each in group))
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        return f"{', '.join(names[:3])}{more}\n{group[0].title}"

    first, *others = sorted(groups, key=len, reverse=True)
    count = len({each.name for group in groups for each in group})
    tally = f"{count} failures, {len(groups)} cause{'s' if others else ''}: " if count > 1 else ""
    related = [*first[0].related, *(Stack(title(each), each[0].frames[:2]) for each in others)]
    return Finding("failed test", tally + title(first), first[0].frames, related)
