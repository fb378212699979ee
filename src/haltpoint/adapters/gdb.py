"""C, C++ and Rust, through gdb 14 or newer."""

import contextlib
import functools
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from haltpoint.adapters import finding
from haltpoint.adapters.base import Trap
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.gdb_connection import DumpConnection, GdbConnection, RecordedConnection
from haltpoint.adapters.gdb_recording import Recorder
from haltpoint.adapters.native import Native, rust_scripts, stub_address
from haltpoint.dap.client import Client
from haltpoint.dap.types import Body
from haltpoint.process.spawn import Process

OLDEST = 14


@functools.cache
def _speaks_dap(path: Path) -> bool:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        banner = subprocess.run([path, "--version"], capture_output=True, timeout=10, check=False).stdout
        version = re.search(rb" (\d+)\.\d\S*$", banner.partition(b"\n")[0].strip())
        return bool(version and int(version[1]) >= OLDEST)
    return False


@functools.cache
def reads_xml(path: str) -> bool:
    """Without it, gdb has to guess a stub's registers, which works only for gdbserver and 32-bit qemu."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        built = subprocess.run([path, "--configuration"], capture_output=True, timeout=10, check=False)
        return b"--with-expat" in built.stdout
    return False


class Gdb(Native):
    name = "gdb"
    languages = "C, C++, Rust"
    how_to_get = f"Install gdb {OLDEST} or newer (older ones have no DAP), or lldb-dap."
    command_pattern = r"\bgdb(-\w+)?(\.exe)?( |$)"
    exception_filters: ClassVar = {"all": ["throw"], "uncaught": []}
    records_passes = True
    _recorder: Recorder | None = None

    @classmethod
    def find(cls) -> list[str] | None:
        return next(
            ([str(path)] for path in finding.on_path("gdb", "gdb-multiarch") if _speaks_dap(path)), None
        )

    async def command(self) -> list[str]:
        words = await super().command()
        is_complete = not words or any(re.search(r"(^|[ =])dap\b", word) for word in words[1:])
        return words if is_complete else [*words, "-q", "-nx", "-i", "dap"]

    async def connect(self) -> Connection:
        if not self.target.record:
            return await super().connect()
        command = await self.command()
        self._recorder = Recorder(self)
        kind, arguments = await self._recorder.request()
        client, process = await self.start(command)
        return self.conversation(client, kind, self.finish(arguments), process)

    def cut_short(self) -> bool:
        return bool(self._recorder and self._recorder.cut_short())

    def conversation(self, client: Client, kind: str, arguments: Body, process: Process | None) -> Connection:
        connection = (RecordedConnection if self._recorder else GdbConnection)(
            client, kind, arguments, process
        )
        if self.target.postmortem:
            connection = DumpConnection(client, kind, arguments, process)
            connection.postmortem = self.target.postmortem
        connection.rust_folder = rust_scripts() if self.is_rust and not self.is_remote else None
        return self.fitted(connection)

    def adapter_environment(self) -> dict[str, str]:
        return {"SHELL": "/bin/sh", "DEBUGINFOD_URLS": ""}

    def traps(self) -> Sequence[Trap]:
        # gdb knows each language's main.
        traps = [trap for trap in super().traps() if trap.function != "main"]
        return traps + [Trap("__rustc::rust_panic", "exception")] * self.is_rust

    async def launch_arguments(self) -> Body:
        target = await self.built()
        commands = []
        if console := await self.host.open_console():
            streams = f"<{shlex.quote(console.input_path)} >{shlex.quote(console.output_path)} 2>&1"
            commands.append("set exec-wrapper /bin/sh -c " + shlex.quote(f'exec "$0" "$@" {streams}'))
        if self.is_remote:
            # `env` would replace the whole environment over there.
            commands += [
                f"python gdb.selected_inferior().set_env({name!a}, {value!a})"
                for name, value in self.variables(target).items()
            ]
        return {
            **self.what_to_launch(target),
            "env": None if self.is_remote else target.environment(),
            "stopAtBeginningOfMainSubprogram": target.stop_on_entry and not self.target.test,
            "initCommands": commands,
            "showsOutput": console is None,
        }

    async def attach_arguments(self) -> Body:
        target = await self.built()
        return {
            **self.what_to_attach_to(target),
            "target": target.connect and f"tcp:{stub_address(target)}",
            # gdb would try a closed port for 15 s, and then report a timeout.
            "initCommands": ["set tcp auto-retry off", "set remotetimeout 10"] if target.connect else [],
        }
