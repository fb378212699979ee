"""Go."""

import dataclasses
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core import binaries
from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.errors import BadRequest
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.locations import Location
from haltpoint.core.target import Launch, Target
from haltpoint.languages.base import Language, Toolchain, Unbound
from haltpoint.languages.c import C
from haltpoint.languages.go import build, rules, syntax
from haltpoint.languages.go.command import GoCommand
from haltpoint.languages.go.coverage import GoCoverage
from haltpoint.languages.profiling import Profiler

_INSTALLED = re.compile(r".*[\\/]pkg[\\/]mod[\\/](?!golang\.org[\\/]toolchain)")


class Go(Language):
    name = "go"
    title = "Go"
    aliases = ("golang",)
    adapters = ("dlv",)
    toolchain = Toolchain(("go",), "Building dlv and Go programs needs Go, which is missing.")
    spare_adapters = C.adapters
    suffixes = (".go",)
    project_files = ("go.mod", "*.go")
    runtimes = ("dlv",)
    ports = (2345, 40000, 38697)
    grammars = syntax.GRAMMARS
    coverage = GoCoverage()
    values = rules.Values()
    failures = rules.Failures()
    waits = rules.Waits()
    calls = rules.Calls
    reads_input_anywhere = True

    @classmethod
    def is_executable(cls, path: Path) -> bool:
        return binaries.holds(path, b"\xff Go buildinf:")

    async def prepare(self, target: Target, host: Host) -> Target:
        if not isinstance(target, Launch):
            return target
        if target.module or target.runtime:
            raise BadRequest(
                "Go takes neither module nor runtime. Pass a file or a package's folder as program."
            )
        program = target.program or target.cwd
        if build.is_source(program) and not self.is_remote:
            program = await build.build(host, target, program, is_test=False)
        elif build.optimised(target):
            pass  # No stop is asked for.
        elif binaries.holds(program, b"\nbuild\t-compiler=gc") and not binaries.holds(program, b"-N -l"):
            host.unseen(BlindSpot("code", f"{program.name} is optimised, so a line may run without a stop"))
        return dataclasses.replace(
            target, program=program, entry=target.entry or Location(function="main.main")
        )

    @classmethod
    def profiler(cls) -> type[Profiler]:
        from haltpoint.languages.go.profiler import GoProfiler

        return GoProfiler

    @classmethod
    def builds(cls, command: Sequence[str]) -> bool:
        return GoCommand.of(command).verb == "run"

    async def programs(self, target: Launch, host: Host) -> list[Launch]:
        return await GoCommand.of(target.command).programs(target, host)

    def short_path(self, path: str) -> str:
        return re.sub(r".*?[\\/]src[\\/]" if _is_standard(path) else _INSTALLED, "", path, count=1)

    def why_unbound(self, asked: Unbound) -> str | None:
        if asked.program and binaries.lacks_debug_information(asked.program):
            return f"{asked.program.name} has no debug information. Build it without -ldflags=-w or -s"
        if "could not find file" in asked.said:
            return (
                "the file is not in the build. Import its package and use it, or meet its build constraints; "
                "for a build from another folder or with -trimpath, pass path_map"
            )
        if "could not find statement" in asked.said:
            return (
                "the build has no code for this line. Choose a statement in a function that something calls; "
                "for an optimised build, use -gcflags='all=-N -l'"
            )
        return None

    def address_expressions(self, expression: str) -> Sequence[str]:
        return f"uintptr(&*({expression}))", expression, f"uintptr(&({expression}))"

    def describe_exception(self, thrown: Thrown, output: str) -> Thrown:
        if thrown.message != "fatal error":
            return thrown
        return Thrown(thrown.message, thrown.type.strip('"'))  # Delve gives the two the other way round.

    def is_library(self, frame: StackFrame) -> bool:
        path = frame.file or "<"
        is_made_up = path.startswith("<") or path.endswith("_testmain.go")
        return is_made_up or bool(_INSTALLED.match(path)) or _is_standard(path)

    def is_runtime(self, frame: StackFrame) -> bool:
        path = frame.file or ""
        return self.is_library(frame) and ("testify" in path or not _INSTALLED.match(path))

    def is_generated(self, frame: StackFrame) -> bool:
        # One is made for each `go` and `defer` statement, and has that statement's line.
        return bool(re.search(r"\.(go|defer)wrap\d+$", frame.name))


@functools.lru_cache(maxsize=1024)
def _is_standard(path: str) -> bool:
    return any(
        os.path.isfile(os.path.join(path[: found.end()], "runtime", "runtime2.go"))
        for found in re.finditer(r"[\\/]src[\\/]", path)
    )
