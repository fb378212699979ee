""".NET."""

import dataclasses
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core import binaries
from haltpoint.core.errors import BadRequest
from haltpoint.core.frames import StackFrame
from haltpoint.core.target import Launch, Target
from haltpoint.languages.base import Language, Toolchain
from haltpoint.languages.dotnet import build, rules, syntax


class Dotnet(Language):
    name = "dotnet"
    title = ".NET"
    aliases = (".net", "c#", "csharp")
    adapters = ("netcoredbg",)
    toolchain = Toolchain(("dotnet",), "To debug projects and .dll files, install the .NET SDK.")
    suffixes = (".cs", *build.PROJECTS)
    project_files = ("*.csproj",)
    runtimes = ("dotnet",)
    grammars = syntax.GRAMMARS
    values = rules.Values()
    failures = rules.Failures()
    waits = rules.Waits()
    calls = rules.Calls
    reads_input_anywhere = True

    @classmethod
    def is_executable(cls, path: Path) -> bool:
        # An app host is a native launcher for the assembly beside it.
        is_host = path.with_name(f"{path.name.removesuffix('.exe')}.runtimeconfig.json").is_file()
        return binaries.is_managed(path) or (is_host and binaries.holds(path, b""))

    async def prepare(self, target: Target, host: Host) -> Target:
        if not isinstance(target, Launch):
            return target
        if target.program is None:
            raise BadRequest("Pass program: a .NET project, its folder, a .dll or an app host.")
        if self.is_remote:
            return target
        *runtime, program = await build.command_for(host, target, target.program)
        return dataclasses.replace(target, program=Path(program), runtime=next(iter(runtime), None))

    def is_runtime(self, frame: StackFrame) -> bool:
        return not frame.has_source
