"""One run of a program or a command, with a collector in each of its processes."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import psutil

from haltpoint.core import lazy
from haltpoint.core.errors import AdapterFailed
from haltpoint.core.results import Json
from haltpoint.core.target import Attach, Launch, local_process
from haltpoint.core.waiting import first_of
from haltpoint.dap import transports
from haltpoint.evidence.clock import Clock
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.probed.receiving import Receiver
from haltpoint.evidence.questions import Inquiry
from haltpoint.evidence.serving import ClientRun
from haltpoint.languages.base import Collector, Language
from haltpoint.languages.registry import FOLLOWED, interpreter_of
from haltpoint.process.running import send_wakeup_signal
from haltpoint.process.spawn import Process
from haltpoint.session.output import Output
from haltpoint.session.resources import RunResources

if TYPE_CHECKING:
    from haltpoint.evidence.probed.messages import ProbedProcess

_EXAMINE_SECONDS, _WAKEUP_SECONDS, _DRAIN_SECONDS, _CHILDREN_SECONDS = 2.5, 1.0, 1.0, 2.0
# Nothing announces that a program has begun to read its input, or that a file has grown.
_POLL_SECONDS, _FILE_POLL_SECONDS = 0.3, 0.05


class ProbeRun:
    def __init__(self, inquiry: Inquiry) -> None:
        settings = inquiry.settings
        self.inquiry, self.plan = inquiry, inquiry.plan
        self.output = Output(settings.max_output_chars, settings.redact_secrets)
        self.notes: list[str] = []
        self.resources = resources = RunResources(
            settings,
            self.output,
            note=self.notes.append,
            progress=inquiry.progress,
            fail=lambda failure: self.notes.append(str(failure)),
        )
        self.client = ClientRun(
            inquiry, lambda: resources.program.pid if resources.program else local_process(self.plan.target)
        )
        self.clock = Clock(inquiry)
        self.processes: list[ProbedProcess] = []
        self.exit_code: int | None = None
        self.timed_out = self.awaits_input = False
        self.unfinished: Finding | None = None
        """Set if time ran out on a run that was making progress."""
        self.dumped = ""
        """The stacks that the runtime wrote: all there is from a process that the collector cannot run in."""

    async def __aenter__(self) -> Self:
        try:
            self.plan = await self.plan.prepare(self.resources, is_debugged=False)
            self._receiver = Receiver(self.resources.scratch(), self.inquiry.settings.redact_secrets)
        except BaseException:
            await self.resources.release(keep=False)
            raise
        self.processes = self._receiver.processes
        return self

    async def __aexit__(self, *raised: object) -> None:
        self._receiver.close()
        await asyncio.shield(self.resources.release(keep=False))

    @property
    def collector(self) -> Collector:
        return collector_of(self.plan.language)

    async def gather(self, question: Json, asked: type[Language] | None = None) -> None:
        """Runs the program to its end or its deadline, or examines the running one.

        Under a command, only the processes of the language `asked` get the question.
        """
        resources, receiver, target = self.resources, self._receiver, self.plan.target
        listener = await transports.listen(
            lambda channel: resources.background(receiver.read_socket(channel))
        )
        resources.defer(listener.close)
        folder = resources.scratch()
        config = {"port": listener.port, "token": receiver.token, "folder": str(folder)}
        config["redact"] = self.inquiry.settings.redact_secrets
        if isinstance(target, Attach):
            await self.collector.enter(resources, target, config | question)
            await self._until(lambda: bool(self.processes), _EXAMINE_SECONDS)
            self.timed_out = True
        elif isinstance(target, Launch):
            resources.input = target.stdin
            if self.plan.follows_command:
                hooks = {
                    each: collector_of(each).hook(resources, config | question if each is asked else config)
                    for each in FOLLOWED
                }
                argv, env = (
                    list(target.command),
                    await resources.hooked(target.environment(), [*hooks.values()]),
                )
                if own := interpreter_of(argv):
                    argv, env = collector_of(own).direct_start(target, env, hooks[own])
                await self._watch(await resources.start_program(argv, target.cwd, env))
            else:
                await self._watch(await self.collector.launch(resources, target, config | question))
        if self.timed_out:
            self.client.note_sockets()
            await self._examine()
        else:
            await self._until(self._has_all_reports, _DRAIN_SECONDS)
        with contextlib.suppress(OSError):
            self.dumped = (folder / "stacks").read_text(encoding="utf-8", errors="replace")
        if resources.program:
            await resources.program.end()
        await receiver.read_files()
        root = resources.program.pid if resources.program else local_process(target)
        for process in self.processes:
            process.finish(is_child=process.process_id != root)
        if self.plan.setup:
            await self.plan.setup.after(resources)
        if not (self.processes or self.plan.follows_command):
            said = self.output.tail(1000)[1].strip()
            raise AdapterFailed(
                f"The probe did not start in {self.plan.label}. {said or 'Allow more timeout_ms.'}"
            )

    def _has_all_reports(self) -> bool:
        has_begun = bool(self.processes) or self.plan.follows_command
        return has_begun and all(each.is_over or each.outlined for each in self.processes)

    async def _watch(self, program: Process) -> None:
        self.inquiry.progress(f"running {self.plan.label}")
        lazy.catch_up()  # While the program starts.
        self.clock = clock = Clock(self.inquiry)
        self.resources.background(self.client.run())
        blocked_polls, pause = 0, _FILE_POLL_SECONDS if self.plan.follows_command else _POLL_SECONDS
        while (
            program.returncode is None
            and (left := clock.deadline - time.monotonic()) > 0
            and blocked_polls < 2
        ):
            printed = self.output.end
            await first_of(program.wait(), seconds=min(left, pause))
            await self._note_progress(program, self.output.end > printed)
            is_blocked = pause >= _POLL_SECONDS and self.resources.input_is_awaited(None, anywhere=False)
            blocked_polls, pause = blocked_polls + 1 if is_blocked else 0, min(pause * 1.3, _POLL_SECONDS)
            if self.client.is_over():
                break
        # Its children may have the evidence.
        others = (each for each in self.processes if each.process_id != program.pid and not each.is_over)
        if program.returncode is not None and any(others):
            await first_of(
                program.wait_tree(), seconds=min(max(clock.deadline - time.monotonic(), 0), _CHILDREN_SECONDS)
            )
        self.exit_code, self.timed_out = program.returncode, program.returncode is None
        self.awaits_input = blocked_polls > 0
        self.unfinished = clock.unfinished() if self.timed_out and not self.awaits_input else None
        if self.timed_out and not (self.processes or self.plan.follows_command):
            await self._until(lambda: bool(self.processes), _EXAMINE_SECONDS)

    async def _note_progress(self, program: Process, has_printed: bool) -> None:
        await self._receiver.read_files()
        self.clock.growth.look(program.pid)
        if has_printed:
            self.clock.note_output()
        self.clock.note_tests(sum(len(each.tests) - each.is_in_a_test for each in self.processes))
        if self.plan.follows_command:
            tree = self.resources.tree
            known = len(tree.started)
            tree.look(program.pid)
            self.clock.note_building(any(each.is_build for each in tree.alive))
            if (has_printed or len(tree.started) > known) and not self.inquiry.client:
                self.clock.note_activity()

    async def _examine(self) -> None:
        def silent() -> list[ProbedProcess]:
            return [each for each in self.processes if not (each.is_over or each.hang or each.may_be_silent)]

        began, used = time.monotonic(), {each.process_id: _cpu_seconds(each) for each in silent()}
        self._receiver.ask_to_examine()
        await self._until(lambda: not silent(), _EXAMINE_SECONDS)
        if self.resources.program and (asleep := [each for each in silent() if not each.outlined]):
            for process in asleep:
                send_wakeup_signal(process.process_id)
            await self._until(lambda: not silent(), _WAKEUP_SECONDS)
        for process in silent():
            process.is_silent, before, after = True, used.get(process.process_id), _cpu_seconds(process)
            if before is not None and after is not None:
                process.cpu_share = (after - before) / (time.monotonic() - began)
        left = began + _EXAMINE_SECONDS + _WAKEUP_SECONDS - time.monotonic()
        await self._until(lambda: not any(each.owes_awaits for each in self.processes), left)

    async def _until(self, is_done: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        await self._receiver.read_files()
        while not is_done() and time.monotonic() < deadline:
            self._receiver.received.clear()
            await first_of(self._receiver.received.wait(), seconds=_FILE_POLL_SECONDS)
            await self._receiver.read_files()


def _cpu_seconds(process: ProbedProcess) -> float | None:
    with contextlib.suppress(psutil.Error):
        found = psutil.Process(process.process_id)
        with contextlib.suppress(psutil.AccessDenied):
            threads = found.threads()
            if len(theirs := [each for each in threads if not _is_ours(each.id)]) < len(threads):
                return float(sum(each.user_time + each.system_time for each in theirs))
        return float(sum(found.cpu_times()[:2]))
    return None


def _is_ours(thread_id: int) -> bool:
    """Whether it is a thread of the probe's, which spends time on asking for a turn."""
    with contextlib.suppress(psutil.Error, ValueError, OverflowError):
        return psutil.Process(thread_id).name() == "haltpoint-turns"
    return False


def collector_of(language: type[Language]) -> Collector:
    assert language.collector
    return language.collector
