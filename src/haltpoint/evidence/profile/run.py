"""One run of a program or a command under its runtime's profiler."""

import asyncio
import contextlib
import dataclasses
import functools
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import psutil

from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.profiles import Measure, Profile
from haltpoint.core.target import Attach, Launch, command_of, local_process
from haltpoint.core.waiting import first_of
from haltpoint.evidence.clock import Clock
from haltpoint.evidence.findings import Evidence
from haltpoint.evidence.profile import toolchains
from haltpoint.evidence.questions import Inquiry
from haltpoint.evidence.serving import ClientRun
from haltpoint.languages import registry as languages
from haltpoint.languages.base import Language
from haltpoint.languages.profiling import Profiler, ProfileRequest
from haltpoint.plan import Plan, resolve
from haltpoint.process.hooks import Hook
from haltpoint.process.spawn import Process
from haltpoint.session import unwatched
from haltpoint.session.output import Output
from haltpoint.session.placing import Sources
from haltpoint.session.resources import RunResources

# Nothing announces that a program has begun to read its input, or that a command has started a compiler.
_POLL_SECONDS = 0.3
_FINISH_SECONDS, _CHILDREN_SECONDS = 8.0, 2.0


class Profiled(NamedTuple):
    language: Language
    profile: Profile


class ProfileRun:
    def __init__(self, inquiry: Inquiry, what: Measure, packages: Sequence[str]) -> None:
        settings = inquiry.settings
        self.inquiry, self.plan, self.what, self.packages = inquiry, inquiry.plan, what, packages
        output = Output(settings.max_output_chars, settings.redact_secrets)
        self.evidence = evidence = Evidence(output, Sources(self.plan).show_path)
        self.profiled: list[Profiled] = []
        self.seconds = 0.0
        """How long the program ran."""
        self.awaits_input = False
        self.has_missed_toolchain = False
        """A note has the call that would see what a command under this one ran."""
        self._resources = RunResources(
            settings,
            output,
            note=evidence.notes.append,
            progress=inquiry.progress,
            fail=lambda failure: evidence.notes.append(str(failure)),
        )
        evidence.unseen = self._resources.blind_spots
        self._first: Profiler | None = None
        """The one that has instrumented the target."""
        self._program: Process | None = None
        self._client = ClientRun(inquiry, lambda: self._program.pid if self._program else None)

    async def run(self) -> None:
        """Runs the program to its end or its deadline, or watches the running one. Leaves nothing behind."""
        resources = self._resources
        try:
            await self._prepare()
            target = self.plan.target
            if isinstance(target, Attach):
                await self._enter(target)
            elif isinstance(target, Launch):
                await (self._follow(target) if self.plan.follows_command else self._launch_each(target))
                self._client.add_to(self.evidence)
            if self.plan.setup:
                await self.plan.setup.after(resources)
        finally:
            await asyncio.shield(resources.release(keep=False))

    async def _prepare(self) -> None:
        plan = self.plan
        if setup := plan.setup:  # Only after an editor's tasks is the target known.
            made = resolve(await setup.before(self._resources), self.inquiry.settings)
            plan = dataclasses.replace(made, name=plan.name, project=plan.root)
        plan = _in_own_language(plan)
        if isinstance(plan.target, Launch) and not plan.follows_command:
            self._first = self._profiler(plan.language)
            plan = dataclasses.replace(plan, target=await self._first.instrumented(plan.target))
        if not isinstance(plan.target, Attach):  # Preparing one would open it to a debugger.
            plan = await plan.prepare(self._resources, is_debugged=False)
        self.plan = dataclasses.replace(plan, setup=setup)

    def _profiler(self, language: type[Language]) -> Profiler:
        kind = language.profiler()
        if kind is None:
            raise NotSupported(
                f"profile cannot watch {language.title or 'such'} programs. To see where one is later, "
                "call diagnose with that timeout_ms; or run the runtime's own profiler."
            )
        folder = Path(tempfile.mkdtemp(prefix="profile", dir=self._resources.scratch()))
        request = ProfileRequest(self.what, folder, self.plan.root, self.packages, self.inquiry.seconds)
        return kind(self._resources, request)

    async def _enter(self, target: Attach) -> None:
        process_id = local_process(target)
        if process_id is None:
            raise BadRequest("profile needs a process of this machine. Pass process_id, or what starts it.")
        profiler = self._profiler(self.plan.language)
        await profiler.enter(target)
        self.inquiry.progress(f"profiling {self.plan.label}")
        began, clock = time.monotonic(), Clock(self.inquiry)
        try:
            while _is_alive(process_id) and (left := clock.deadline - time.monotonic()) > 0:
                await asyncio.sleep(min(left, _POLL_SECONDS))
        finally:  # Even if the call is cancelled, the process must not keep its profiler.
            self.seconds, self.evidence.timed_out = time.monotonic() - began, _is_alive(process_id)
            running = [process_id] if self.evidence.timed_out else []
            await asyncio.shield(self._finish({self.plan.language: profiler}, running))

    async def _launch_each(self, first: Launch) -> None:
        """A toolchain's command may run several executables, which share the time."""
        targets, clock = [first, *self.plan.later], Clock(self.inquiry)
        for index, target in enumerate(targets):
            profiler = (None if index else self._first) or self._profiler(self.plan.language)
            self._resources.program, self._resources.input = None, target.stdin
            failure, began = self.evidence.exit_code, time.monotonic()
            program = await profiler.launch(target)
            if not index:
                clock = Clock(self.inquiry)
            await self._watch(program, clock, {self.plan.language: profiler})
            self.evidence.exit_code = failure or self.evidence.exit_code
            is_over = self.evidence.timed_out or began > clock.deadline
            if is_over or (self.evidence.exit_code and self.plan.ends_at_failure):
                if left := len(targets) - index - 1:
                    self.evidence.notes.append(f"{left} of its {len(targets)} executables did not run.")
                return

    async def _follow(self, target: Launch) -> None:
        resources, tree = self._resources, self._resources.tree
        # Only on a sign of them, since a build tool's own processes would be profiled too.
        profilers = {each: self._profiler(each) for each in self.plan.followed(()) if each.profiler()}
        with contextlib.suppress(NotSupported):
            profilers |= {each: self._profiler(each) for each in languages.SAMPLED}
        hooks: list[Hook] = []
        for language, profiler in profilers.items():
            own, runner = await profiler.hooks(target), self.plan.runner
            is_runners = own and language is self.plan.language
            if is_runners and runner and (narrowed := runner.hooked(target, own[0].text)):
                target, own = narrowed, ()
            hooks += own

        def clean(text: str) -> str:
            return functools.reduce(lambda rest, each: each.clean_output(rest), profilers.values(), text)

        resources.input = target.stdin
        env = await resources.hooked(target.environment(), hooks)
        program = await resources.start_program(target.command, target.cwd, env, clean=clean)
        await self._watch(program, Clock(self.inquiry), profilers)
        entered = {each.profile.process_id for each in self.profiled} | unwatched.tools(tree, profilers)
        self.evidence.notes += map(unwatched.describe_crash, unwatched.crashed(tree, (), program)[:1])
        self.evidence.notes += unwatched.missed_notes(tree, entered)
        calls = toolchains.missed_notes(tree, entered, self.what)
        self.has_missed_toolchain = bool(calls)
        self.evidence.notes += calls
        others = [
            each
            for each in tree.started.values()
            if each.process_id not in entered and not unwatched.language_of(each)
            if self.inquiry.is_users(each.executable) and languages.of_contents(Path(each.executable))
        ]
        self.evidence.notes += [
            f"`{command}` was not profiled. Pass it as program."
            for command in list(dict.fromkeys(each.command for each in others))[:3]
        ]

    async def _watch(self, program: Process, clock: Clock, profilers: dict[type[Language], Profiler]) -> None:
        resources, tree = self._resources, self._resources.tree
        self.inquiry.progress(f"profiling {self.plan.label}")
        if self._program is None:
            resources.background(self._client.run())
        self._program, began, blocked_polls = program, time.monotonic(), 0
        while program.returncode is None and (left := clock.deadline - time.monotonic()) > 0:
            await first_of(program.wait(), seconds=min(left, _POLL_SECONDS))
            if self.plan.follows_command:
                tree.look(program.pid)
                clock.note_building(any(each.is_build for each in tree.alive))
            blocked_polls = blocked_polls + 1 if resources.input_is_awaited(None, anywhere=False) else 0
            if blocked_polls > 2 or self._client.is_over():
                break
        self.seconds += time.monotonic() - began
        if program.returncode is not None:  # Its children may still be writing their profiles.
            left = max(clock.deadline - time.monotonic(), 0)
            await first_of(program.wait_tree(), seconds=min(left, _CHILDREN_SECONDS))
        self.evidence.exit_code, self.evidence.timed_out = program.returncode, program.returncode is None
        self.awaits_input = blocked_polls > 2
        if self.evidence.timed_out:
            self._client.note_sockets()
        tree.look(program.pid)
        # A process whose parent has ended is no longer in the tree.
        running = [each for each in dict.fromkeys([program.pid, *tree.started]) if _is_alive(each)]
        await self._finish(profilers, running)
        await program.end()

    async def _finish(self, profilers: dict[type[Language], Profiler], running: Sequence[int]) -> None:
        async def finish(language: type[Language], profiler: Profiler) -> None:
            try:
                async with asyncio.timeout(_FINISH_SECONDS):
                    profiles = await profiler.finish(running)
            except TimeoutError:
                self.evidence.notes.append(f"The profiler for {language.title} did not report in time.")
                return
            own = language(self.plan.target, self.plan.root, False)
            for profile in profiles:
                self.profiled.append(Profiled(own, profile))
                self.evidence.unseen.add(*profile.blind_spots)
                self.evidence.notes += profile.notes

        await asyncio.gather(*(finish(*each) for each in profilers.items()))


def _in_own_language(plan: Plan) -> Plan:
    """A built program whose own debugger is missing is planned as any native one. None is needed here."""
    own = None if plan.target.adapter or command_of(plan.target) else languages.of_target(plan.target)
    return (
        dataclasses.replace(plan, language=own) if own and plan.adapter_name in own.spare_adapters else plan
    )


def _is_alive(process_id: int) -> bool:
    try:
        return bool(psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
