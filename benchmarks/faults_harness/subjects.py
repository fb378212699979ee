"""Each real adapter, with the program that it debugs here."""

import asyncio
import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from haltpoint.adapters.registry import ADAPTERS

from .processes import Skipped, is_alive, is_traced, until
from .server import PATIENCE

_PROGRAMS = Path(__file__).resolve().parent / "programs"
_JDWP = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:0"
_CC = ("cc", "-g", "-o")


@dataclass(frozen=True)
class Subject:
    adapter: str
    file: str
    command: str | None
    """A pattern for the adapter's command line; None if it lives in the program."""
    runtime: Sequence[str] = ()
    compiler: Sequence[str] = ()
    on_socket: bool = False

    @property
    def source(self) -> Path:
        return _PROGRAMS / self.file

    @property
    def breakpoint(self) -> str:
        lines = self.source.read_text(encoding="utf-8").splitlines()
        return f"{self.source}:{next(n for n, line in enumerate(lines, 1) if line.endswith('mark: gate'))}"

    @property
    def records(self) -> bool:
        return self.adapter == "replay"

    def require(self) -> None:
        tool = (*self.runtime, *self.compiler)[0]
        if not shutil.which(tool):
            raise Skipped(f"{tool} is not installed")
        if not (self.records or ADAPTERS[self.adapter].find()):
            raise Skipped(f"{self.adapter} is not installed")

    def program(self, folder: Path) -> Path:
        """What to run: the source, or a binary that is built once in `folder`."""
        self.require()
        if not self.compiler:
            return self.source
        built = folder / self.file.replace(".", "-")
        if not built.exists():
            subprocess.run([*self.compiler, built, self.source], check=True)
        return built

    def launch(self, program: Path, gate: Path, pace: str = "steady") -> dict[str, Any]:
        """The arguments of `launch`."""
        how: dict[str, Any] = {"record": True} if self.records else {"adapter": self.adapter}
        if self.file.endswith(".py"):
            how["runtime"] = sys.executable
        return {"program": str(program), "args": [str(gate), pace], "breakpoints": [self.breakpoint], **how}


SUBJECTS = {
    each.adapter: each
    for each in (
        Subject("debugpy", "tick.py", None, [sys.executable], on_socket=True),
        Subject(
            "dlv", "tick.go", r"dlv dap", [], ["go", "build", "-gcflags=all=-N -l", "-o"], on_socket=True
        ),
        Subject("lldb-dap", "tick.c", r"lldb-dap\S*$", compiler=_CC),
        Subject("gdb", "tick.c", r"gdb .*-i dap", compiler=_CC),
        Subject("codelldb", "tick.c", r"codelldb", compiler=_CC),
        Subject(
            "js-debug",
            "tick.js",
            r"node .*(js-debug|DebugServer)",
            ["node", "--inspect-port=0"],
            on_socket=True,
        ),
        Subject("rdbg", "tick.rb", None, ["ruby", "-rdebug/open_nonstop"], on_socket=True),
        Subject("jdi", "Tick.java", r"java .*haltpoint\.Bridge", ["java", _JDWP]),
        Subject("replay", "tick.py", r"haltpoint\.bridges\.replay", [sys.executable]),
    )
}


class Outsider:
    """A program that the harness starts, for the server to attach to."""

    def __init__(self, child: asyncio.subprocess.Process, gate: Path, output: Path) -> None:
        self.process = psutil.Process(child.pid)
        self._child, self._gate, self._output = child, gate, output

    def last_words(self) -> str:
        return self._output.read_bytes().replace(b"through\n", b"")[-1500:].decode("utf-8", "replace")

    async def harm(self, seconds: float) -> str | None:
        """What keeps it from running through the breakpoint's line, untraced, several times."""

        def passes() -> int:
            return self._output.read_bytes().count(b"through")

        self._gate.touch()
        wanted = passes() + 3
        await until(lambda: not is_alive(self.process) or passes() >= wanted, seconds)
        with contextlib.suppress(OSError, psutil.Error):
            if is_alive(self.process):
                if passes() < wanted:
                    return f"it is stuck ({self.process.status()})"
                return "it is still traced" if is_traced(self.process) else None
        await until(lambda: self._child.returncode is not None, 1)
        return f"it died with code {self._child.returncode}"


@contextlib.asynccontextmanager
async def outsider(subject: Subject, program: Path, gate: Path) -> AsyncIterator[Outsider]:
    if subject.adapter == "debugpy" and not shutil.which("gdb"):
        raise Skipped("gdb is not installed")
    output = gate.with_name("output")
    with output.open("ab") as file:
        child = await asyncio.create_subprocess_exec(
            *(*subject.runtime, str(program), str(gate), "steady"),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            cwd=gate.parent,
            env={**os.environ, "RUBY_DEBUG_SOCK_PATH": str(gate.with_name("s"))},
            start_new_session=True,
        )
    try:
        if not await until(lambda: b"ready" in output.read_bytes(), PATIENCE):
            raise RuntimeError(f"{program} did not start: {output.read_bytes()[-500:]!r}")
        if program.suffix == ".rb":  # rdbg opens its socket in a thread, which the program does not wait for.
            await until(gate.with_name("s").exists, PATIENCE)
        yield Outsider(child, gate, output)
    finally:
        with contextlib.suppress(ProcessLookupError):
            child.kill()
        # A tracer that was left behind keeps its end from us until the server's processes are killed.
        await until(lambda: child.returncode is not None, 1)
