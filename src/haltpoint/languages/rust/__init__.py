"""Rust."""

import re
from collections.abc import Sequence
from pathlib import Path

from haltpoint.adapters.host import Host
from haltpoint.adapters.registry import WINDOWS_ENGINE
from haltpoint.core import binaries
from haltpoint.core.frames import StackFrame
from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.languages.base import FailureTrap, Toolchain
from haltpoint.languages.building import compile_to_scratch, find_tool
from haltpoint.languages.c import C
from haltpoint.languages.rust import cargo, rules, syntax

_INSTALLED = re.compile(
    r"^/rustc/\w+/|.*[\\/]rustlib[\\/]src[\\/]rust[\\/]|.*[\\/]registry[\\/]src[\\/][^\\/]+[\\/]"
)


class Rust(C):
    name = "rust"
    title = "Rust"
    aliases = ()
    adapters = ("codelldb", "lldb-dap", "gdb", *WINDOWS_ENGINE)
    toolchain = Toolchain(("rustc",), "To debug source files, install Rust, from rustup.rs.")
    suffixes = (".rs",)
    project_files = ("Cargo.toml",)
    runtimes = ()
    grammars = syntax.GRAMMARS
    values = rules.Values()
    failures = rules.Failures()
    waits = rules.Waits()
    calls = rules.Calls
    failure_trap = FailureTrap(
        "rust_panic", "panic", r"thread '.*?'.* panicked at .*\n((?:(?!note: |stack backtrace:).+\n?)*)"
    )

    @classmethod
    def is_executable(cls, path: Path) -> bool:
        return binaries.holds(path, b"/rustc/")

    async def build(self, target: Launch, program: Path, host: Host) -> Path:
        env, is_source = target.environment(), program.suffix.lower() == ".rs"
        manifest = (
            cargo.manifest_for(program)
            if is_source or program.name == "Cargo.toml" or program.is_dir()
            else None
        )
        if manifest and (built := await cargo.build_program(host, program, manifest, env)):
            return built
        if not is_source:
            return program
        source = program.parent.resolve() / program.name
        crate = re.sub(r"\W", "_", source.stem, flags=re.ASCII)
        argv = [
            str(find_tool("rustc", "Rust, from rustup.rs")),
            "-g",
            "-C",
            "opt-level=0",
            "--edition",
            "2021",
        ]
        argv += ["--crate-name", crate if crate[0].isalpha() else f"crate_{crate}", "-A", "warnings"]
        return await compile_to_scratch(host, source, [*argv, str(source)], env)

    @classmethod
    def builds(cls, command: Sequence[str]) -> bool:
        return cargo.verb_of(command) in ("run", "r")

    async def programs(self, target: Launch, host: Host) -> list[Launch]:
        return await cargo.programs(target, host)

    def short_path(self, path: str) -> str:
        return _INSTALLED.sub("", path, count=1)

    def as_condition(self, expression: str) -> str:
        return expression

    def is_library(self, frame: StackFrame) -> bool:
        # The test harness's `main` is given the crate's first line.
        is_main = frame.name.endswith("::main") and frame.line == 1 and frame.file
        is_harness = is_main and "main" not in "".join(source_lines(str(frame.file))[:1])
        return bool(is_harness) or super().is_library(frame)

    def is_generated(self, frame: StackFrame) -> bool:
        return frame.name == "main" and self.is_library(frame)  # rustc wraps the user's main in a C one.

    def is_assigned(self, name: str, frame: StackFrame) -> bool:
        return True
