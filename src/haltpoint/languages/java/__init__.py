"""Java."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.core.frames import StackFrame
from haltpoint.core.target import Attach, Launch, Target
from haltpoint.languages.base import Language, Toolchain
from haltpoint.languages.java import (
    classes,
    java_command,
    jcmd,
    launching,
    options,
    projects,
    rules,
    sources,
    syntax,
)
from haltpoint.languages.profiling import Profiler
from haltpoint.languages.rules.dumps import ThreadDumper


class Java(Language):
    name = "java"
    title = "Java"
    aliases = ("jvm",)
    adapters = ("jdi",)
    toolchain = Toolchain((), "")  # The debugger needs the same JDK, and says how to get it.
    suffixes = sources.SUFFIXES
    project_files = (*projects.PROJECT_FILES, "*.java", *(f"src/{'*/' * depth}*.java" for depth in range(6)))
    runtimes = ("java",)
    ports = (5005,)
    grammars = syntax.GRAMMARS
    values = rules.Values()
    failures = rules.Failures()
    waits = rules.Waits(lambda file: Java.outline(file))
    calls = rules.Calls
    reads_input_anywhere = True

    @classmethod
    def is_executable(cls, path: Path) -> bool:
        return classes.is_compiled(path)

    @classmethod
    def has_module(cls, target: Launch) -> bool:
        if java_command.is_java([target.runtime or ""]) or {"classPaths", "modulePaths"} & set(
            target.adapter_args
        ):
            return True
        name = target.module or ""
        inner = target.cwd / name.replace(".", "/")
        is_python = os.path.isfile(f"{inner}.py") or os.path.isfile(inner / "__main__.py")
        return not is_python and launching.has_class(target, name)

    async def prepare(self, target: Target, host: Host) -> Target:
        folders = [str(each) for each in _source_folders(target, self.root)]
        if isinstance(target, Launch) and not (target.command or self.is_remote):
            target = await launching.ready(host, target)
        return dataclasses.replace(target, adapter_args={**target.adapter_args, "sourcePaths": folders})

    def thread_dumper(self, target: Attach) -> ThreadDumper:
        return jcmd.Jcmd(target, self.outline)

    @classmethod
    def profiler(cls) -> type[Profiler]:
        from haltpoint.languages.java.profiler import FlightRecorder

        return FlightRecorder

    @classmethod
    def builds(cls, command: Sequence[str]) -> bool:
        return java_command.is_java(command)

    async def programs(self, target: Launch, host: Host) -> list[Launch]:
        return [java_command.as_launch(target)]

    async def source_folders(self) -> Sequence[Path]:
        return _source_folders(self.target, self.root)

    def short_path(self, path: str) -> str:
        folder = sources.published_folder()
        return Path(path).relative_to(folder).as_posix() if Path(path).is_relative_to(folder) else path

    def is_runtime(self, frame: StackFrame) -> bool:
        return self.is_library(frame)


def _source_folders(target: Target, root: Path) -> list[Path]:
    """Those that the caller has named, and then the usual ones."""
    named = map(Path, options.paths(target, "sourcePaths"))
    places = [each for each in (target.program, target.cwd, root, *map(Path, target.path_map)) if each]
    return list(dict.fromkeys([*named, *sources.source_paths(places)]))
