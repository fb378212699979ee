"""C and C++, and whatever else is compiled to a native executable."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.adapters.registry import WINDOWS_ENGINE
from haltpoint.core import binaries
from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.errors import BadRequest
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.locations import Location
from haltpoint.core.target import Dump, Launch, Target, local_process
from haltpoint.languages.base import Language, Toolchain, Unbound
from haltpoint.languages.c import aborts, build, rules, syntax, unbound
from haltpoint.languages.profiling import Profiler
from haltpoint.languages.syntax.grammar import Grammar
from haltpoint.process.running import executable_of

_SYSTEM = re.compile(
    r"^/(usr/(local/)?(include|lib|src/debug)|lib|rustc|rust/deps|Library/Developer|Applications/Xcode)"
    r"|[\\/](\.cargo[\\/](registry|git)|lib[\\/]rustlib|include[\\/]c\+\+"
    r"|Microsoft Visual Studio|sysdeps)[\\/]"
)
_FOREIGN_SOURCE = re.compile(
    r"(?i)(?!.*[\\/](vctools|minkernel|onecore|crt|glibc[^/]*)[\\/]|/usr/src/)([a-z]:)?[\\/]"
)


class C(Language):
    name = "c"
    title = "C, C++"
    aliases: tuple[str, ...] = ("cpp", "c++", "native")
    adapters: tuple[str, ...] = ("lldb-dap", "gdb", "codelldb", *WINDOWS_ENGINE)
    toolchain = Toolchain(("cc", "gcc", "clang"), "To debug source files, install gcc or clang.")
    suffixes: tuple[str, ...] = (*build.SOURCES, ".h", ".hh", ".hpp", ".hxx")
    runtimes: tuple[str, ...] = ("lldb-server", "gdbserver", "debugserver", "qemu")
    grammars: Sequence[Grammar] = syntax.GRAMMARS
    values = rules.Values()
    failures = rules.Failures()
    waits = rules.Waits()
    calls = rules.Calls

    @classmethod
    def is_executable(cls, path: Path) -> bool:
        return binaries.holds(path, b"")

    @classmethod
    def profiler(cls) -> type[Profiler]:
        from haltpoint.languages.c.profiler import NativeProfiler

        return NativeProfiler

    async def prepare(self, target: Target, host: Host) -> Target:
        if isinstance(target, Launch) and target.module:
            raise BadRequest("A native debugger runs no module. Pass program.")
        if target.runtime:
            raise BadRequest(
                "A native debugger takes no runtime. To choose a compiler, set CC or CXX in env."
            )
        if isinstance(target, Launch):
            if target.program and not (self.is_remote or target.server):
                target = dataclasses.replace(target, program=await self.build(target, target.program, host))
            target = dataclasses.replace(target, entry=target.entry or Location(function="main"))
        if not self.is_debugged:
            return target
        process_id = local_process(target)
        program = target.program or (executable_of(process_id) if process_id else None)
        if (
            program
            and not (self.is_remote or isinstance(target, Dump))
            and binaries.lacks_debug_information(program)
        ):
            host.note(
                f"{program.name} has no debug information, so it has no lines or variables to show. "
                "Build it with -g and do not strip it, or pass its source as program."
            )
        elif program and not isinstance(target, Dump) and build.is_optimised(program):
            host.unseen(BlindSpot("code", f"{program.name} is optimised, so a line may run without a stop"))
        return target

    def why_unbound(self, asked: Unbound) -> str | None:
        return unbound.explain(asked, asked.program, bool(self.target.path_map)) if asked.program else None

    async def build(self, target: Launch, program: Path, host: Host) -> Path:
        """The executable of a program, which may be one already."""
        is_source = program.suffix.lower() in build.SOURCES
        return await build.compile_file(host, program, target.environment()) if is_source else program

    def as_condition(self, expression: str) -> str:
        return f"!!({expression})"

    def is_library(self, frame: StackFrame) -> bool:
        path, dump = frame.file, self.target.postmortem if isinstance(self.target, Dump) else None
        if dump and not path:
            return not any(frame.name.startswith(f"{main.name}+") for main in dump.modules[:1])
        if not path or _SYSTEM.search(path):
            return True
        # A dump's source is seldom here.
        return not (self.is_remote or os.path.isfile(path) or (dump and _FOREIGN_SOURCE.match(path)))

    def is_runtime(self, frame: StackFrame) -> bool:
        return self.is_library(frame)

    def is_assigned(self, name: str, frame: StackFrame) -> bool:
        return not frame.file or self.outline(frame.file).is_assigned(name, frame.line)

    def describe_exception(self, thrown: Thrown, output: str) -> Thrown:
        """A program that aborts has just said why."""
        if thrown.type != "SIGABRT":
            return thrown
        if uncaught := aborts.uncaught_exception(output):
            return Thrown(*uncaught, is_terminating=True)
        return dataclasses.replace(thrown, message=aborts.reason(output) or thrown.message)
