"""Profiles Go programs with the runtime's own samplers, which `inside/go` reads."""

import asyncio
import time
from collections.abc import Sequence
from pathlib import Path

from haltpoint.core import binaries
from haltpoint.core.errors import NotSupported
from haltpoint.core.frames import StackFrame
from haltpoint.core.profiles import Profile, Site
from haltpoint.core.target import Attach, Launch
from haltpoint.languages.go import Go, profile_build, profile_report
from haltpoint.languages.profiling import Profiler
from haltpoint.process.spawn import Process

_VARIABLE = "_HALTPOINT_GO"
_ANSWER_SECONDS = 4.0
_INSTEAD = "Pass its package's folder as program, or `go run` or `go test` as command"


class GoProfiler(Profiler):
    _native: Profiler | None = None
    """What samples an executable that was built without the profiler."""

    async def instrumented(self, target: Launch) -> Launch:
        return await profile_build.instrumented(self.host, target, self.request.folder)

    async def launch(self, target: Launch) -> Process:
        if not (target.program and binaries.holds(target.program, b"runtime.haltpointWatch")):
            return await self._from_outside(target.program).launch(target)
        self._language = Go(target, self.request.root, False)
        env = {**target.environment(), _VARIABLE: f"{self.request.what}:{self.request.folder}"}
        return await self.host.start_program([str(target.program), *target.args], target.cwd, env)

    async def enter(self, target: Attach) -> None:
        await self._from_outside(Path(f"/proc/{target.process_id}/exe")).enter(target)

    def _from_outside(self, program: Path | None) -> Profiler:
        from haltpoint.languages.c.profiler import NativeProfiler, can_unwind_go
        from haltpoint.languages.c.profiler.stopping import PROCESSOR

        if self.request.what != "time" or PROCESSOR is None:
            raise NotSupported(
                f"A built Go program is profiled only for time, on Linux. {_INSTEAD}; "
                "if it serves /debug/pprof, use go tool pprof."
            )
        if not (program and can_unwind_go(program)):
            raise NotSupported(
                f"This Go executable has no debug information to read its stacks by. {_INSTEAD}."
            )
        self._native = NativeProfiler(self.host, self.request)
        return self._native

    async def finish(self, running: Sequence[int]) -> list[Profile]:
        if self._native:
            return await self._native.finish(running)
        folder, profiles = self.request.folder, []
        (folder / "asked").touch()
        deadline = time.monotonic() + _ANSWER_SECONDS
        for file in folder.glob("*.report"):
            process_id = int(file.stem)
            # Nothing announces the answer: a signal or a socket would be the program's to see.
            while (report := file.read_text("utf-8", "replace")).startswith("state\trunning"):
                if process_id not in running or time.monotonic() > deadline:
                    break
                await asyncio.sleep(0.02)
            profiles.append(profile_report.read(report, process_id, self._is_own, process_id in running))
        return profiles

    def _is_own(self, site: Site) -> bool:
        frame = StackFrame(id=0, thread_id=0, name=site.function, file=site.file, line=site.line)
        return not self._language.is_library(frame)
