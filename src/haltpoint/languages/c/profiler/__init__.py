"""Profiles native programs on Linux: time by sampling stacks, memory by LeakSanitizer and resident size."""

import asyncio
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core import binaries, sanitizers
from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.profiles import Profile, TimeSpent
from haltpoint.core.target import Attach, Launch
from haltpoint.languages.c.profiler import leaks
from haltpoint.languages.c.profiler.names import Names
from haltpoint.languages.c.profiler.stacks import Sampled, read
from haltpoint.languages.c.profiler.stopping import PROCESSOR
from haltpoint.languages.c.profiler.watching import MARK, Watcher
from haltpoint.languages.profiling import Profiler, ProfileRequest
from haltpoint.process.hooks import Hook
from haltpoint.process.spawn import Process

_TOOLS = re.compile(r"/(node_modules|site-packages|\.?venv|CMakeFiles)/|/build[-_]script[-_]build[^/]*$")
_GO_IDLE = re.compile(r"runtime\.(futex|usleep|osyield)\b")
_TRACING = "Detach any debugger; if /proc/sys/kernel/yama/ptrace_scope is not 0, pass what starts it."


class NativeProfiler(Profiler):
    def __init__(self, host: Host, request: ProfileRequest) -> None:
        super().__init__(host, request)
        if PROCESSOR is None:
            raise NotSupported(
                "Native programs can be profiled only on Linux, on x86-64 or ARM64. Use Instruments or "
                "Windows Performance Recorder, or call diagnose to see where it is after timeout_ms."
            )
        self._processor, self._for_time = PROCESSOR, request.what == "time"
        self._watcher: Watcher | None = None
        self._library: str | None = None
        self._launched: tuple[int, str] | None = None
        self._is_entered = False

    async def launch(self, target: Launch) -> Process:
        assert target.program
        env = target.environment()
        if not self._for_time:
            self._library = await leaks.library_for(target.program)
            env = leaks.with_options(env, self.request.folder, self._library)
        watcher = self._watch("")
        argv = [str(target.program), *target.args]
        process = await self.host.start_program(argv, target.cwd, env, "terminal")
        self._launched = process.pid, str(target.program)
        watcher.start(process.pid)
        return process

    async def hooks(self, target: Launch) -> Sequence[Hook]:
        self._watch(str(self.request.folder)).start()
        return [Hook("none", MARK, " ", str(self.request.folder))]

    async def enter(self, target: Attach) -> None:
        assert target.process_id
        try:
            os.readlink(f"/proc/{target.process_id}/exe")
            if self._for_time:
                read(f"/proc/{target.process_id}/syscall")  # This takes the same right as tracing.
        except OSError as error:
            raise BadRequest(
                f"Process {target.process_id} cannot be read: {error.strerror}. {_TRACING}"
            ) from error
        self._is_entered = True
        self._watch("").start(target.process_id, is_new=False)

    async def finish(self, running: Sequence[int]) -> list[Profile]:
        if (watcher := self._watcher) is None:
            return []
        await asyncio.to_thread(watcher.stop, 1)
        sampled, names = list(watcher.sampled), Names()
        if self._launched and not any(each.process_id == self._launched[0] for each in sampled):
            sampled.append(Sampled(*self._launched, self._processor, True))  # It was too quick to be seen.
        await names.look_up([key[0] for each in sampled for key in list(each.seconds)])
        profiles = await asyncio.gather(*(self._profile(each, names, running) for each in sampled))
        for profile in profiles[:1]:
            profile.notes += names.notes
            if watcher.failure:
                profile.blind_spots.append(BlindSpot("end", f"sampling ended early: {watcher.failure!r}"))
            if watcher.left_out:
                profile.blind_spots.append(BlindSpot("process", f"{watcher.left_out} more processes ran"))
        return profiles

    def _watch(self, mark: str) -> Watcher:
        self._watcher = Watcher(self._processor, mark, functools.cache(self._is_users), self._for_time)
        self.host.defer(self._watcher.stop)
        return self._watcher

    def _is_users(self, program: str) -> bool:
        """Whether a process that the run has started is of the project's own executables."""
        path, root = Path(program), self.request.root
        if self._launched and program == os.path.realpath(self._launched[1]):
            return True
        if _TOOLS.search(program) or program.startswith(("/usr/", "/bin/")) or len(root.parts) < 2:
            return False
        is_here = path.is_relative_to(root) or binaries.holds(path, os.fsencode(root) + b"/")
        return is_here and (not _is_go(path) or (self._for_time and can_unwind_go(path)))

    async def _profile(self, sampled: Sampled, names: Names, running: Sequence[int]) -> Profile:
        program = Path(sampled.program)
        profile = Profile(sampled.process_id, sampled.latest - sampled.began, program.name, sampled.samples)
        profile.time = [
            TimeSpent(names.calls(stack, sampled.program), seconds, is_waiting, thread)
            for (stack, is_waiting, thread), seconds in list(sampled.seconds.items())
        ]
        if is_go := _is_go(program):
            # A goroutine that waits is on no thread, and the scheduler's stacks have no callers.
            profile.time = [
                each
                for each in profile.time
                if not (each.is_waiting or (each.calls and _GO_IDLE.match(each.calls[-1].function)))
            ]
            text = f"the waits of {program.name}'s goroutines are left out (for them, pass its source)"
            profile.blind_spots.append(BlindSpot("process", text))
        if sampled.refused > sampled.samples / 20:
            profile.blind_spots.append(BlindSpot("tracer", f"the system refused samples of {program.name}"))
            profile.notes.append(f"Sampling needs the right to trace it. {_TRACING}")
        if sampled.cut_writes:
            profile.notes.append(
                f"{sampled.cut_writes} of the writes of {program.name} returned a short count as a sample "
                "met them. Unless it writes the rest, its output lacks bytes."
            )
        if sampled.cut_short > sampled.samples / 20 and not is_go:
            share = sampled.cut_short / sampled.samples
            profile.notes.append(f"{share:.0%} of the stacks of {program.name} lack their outer frames.")
        if not self._for_time:
            await self._add_memory(profile, sampled, sampled.process_id in running)
        stacks = [each.calls for each in profile.time] + [each.calls for each in profile.kept]
        if stacks and not any(site.line and os.path.isfile(site.file) for calls in stacks for site in calls):
            profile.notes += _without_lines(program)
        return profile

    async def _add_memory(self, profile: Profile, sampled: Sampled, is_running: bool) -> None:
        profile.is_resident = True
        if binaries.holds(Path(sampled.program), b"__asan_init"):
            profile.notes.append("Its size is left out, as AddressSanitizer holds freed memory back.")
        else:
            profile.in_use, profile.peak_bytes = list(sampled.sizes), sampled.peak or None
        if self._is_entered or not self._launched:
            profile.notes.append(
                f"Only the resident size of {profile.label} was measured. For leaks, pass it as program."
            )
            return
        is_launched = os.path.realpath(sampled.program) == os.path.realpath(self._launched[1])
        can_check = (is_launched and bool(self._library)) or sanitizers.checks_leaks(Path(sampled.program))
        await leaks.add_to(profile, sampled.program, self.request.folder, can_check, is_running)


def can_unwind_go(program: Path) -> bool:
    """`go run`, `go test` and `-w` leave the tables out."""
    return binaries.holds(program, b".debug_frame\0")


def _is_go(program: Path) -> bool:
    return binaries.holds(program, b"\xff Go buildinf:")


def _without_lines(program: Path) -> list[str]:
    if _is_go(program):
        return [f"No source line of {program.name} was found. Build it here, without -trimpath."]
    if binaries.holds(program, b"/rustc/"):
        how = "Build it with CARGO_PROFILE_RELEASE_DEBUG=true in env, or with rustc -g."
        return [f"No line of {program.name}'s own source was found. {how}"]
    if binaries.lacks_debug_information(program):
        return [
            f"{program.name} has no debug information, so no lines. Add -g to its build, and do not strip it."
        ]
    return []
