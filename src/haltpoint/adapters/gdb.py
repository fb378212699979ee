"""C, C++ and Rust, through gdb 14 or newer."""

import contextlib
import functools
import re
import shlex
import subprocess
from pathlib import Path
from typing import ClassVar

from haltpoint.adapters import finding
from haltpoint.adapters.connection import Connection
from haltpoint.adapters.gdb_connection import DumpConnection, GdbConnection, RecordedConnection
from haltpoint.adapters.gdb_recording import Recorder
from haltpoint.adapters.native import Native, rust_scripts, stub_address
from haltpoint.core.target import Attach, Dump, Launch
from haltpoint.dap.types import Body

OLDEST = 14
_SHELLS_OWN = ("PWD", "OLDPWD", "SHLVL", "_", "IFS", "OPTIND", "PPID", "LINENO", "PS1", "PS2", "PS4")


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


def _past_the_shell(program: str, env: dict[str, str]) -> tuple[str, dict[str, str]]:
    """A wrapper that undoes what gdb's shell does to the environment, and the environment to give it.

    The shell sets variables of its own, and drops those with names such as `a.b`.
    """
    if "=" in program:  # env would take it for a variable.
        return "/bin/sh -c " + shlex.quote('exec "$0" "$@"'), env
    at_risk = [
        name for name in env if name in _SHELLS_OWN or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
    ]
    carriers = {f"HALTPOINT_KEPT_{n}": f"{name}={env[name]}" for n, name in enumerate(at_risk)}
    words = [
        *(f"-u {name}" for name in (*_SHELLS_OWN, *carriers)),
        "--",
        *(f'"${name}"' for name in carriers),
    ]
    return f"/usr/bin/env {' '.join(words)}", {**env, **carriers}


class Gdb(Native):
    name = "gdb"
    how_to_get = f"Install gdb {OLDEST} or newer (older ones have no DAP), or lldb-dap."
    command_pattern = r"\bgdb(-\w+)?(\.exe)?( |$)"
    exception_filters: ClassVar = {"all": ["throw"], "uncaught": []}
    connection_type = GdbConnection
    finds_main = True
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
        target = self.target
        if isinstance(target, Dump) and target.postmortem:
            arguments = {"program": self.there(target.program), "stopOnEntry": True}
            return await DumpConnection.open(self, target.postmortem, await self.command(), arguments)
        if not isinstance(target, Launch) or target.record is None:
            return await super().connect()
        self.connection_type, self._recorder = RecordedConnection, Recorder(self, target)
        request, arguments = await self._recorder.request()
        return self.connection(
            *await self.start(await self.command()), request, self.with_overrides(arguments)
        )

    def stop_recording(self) -> bool:
        return bool(self._recorder and self._recorder.stop())

    def with_overrides(self, arguments: Body) -> Body:
        scripts = rust_scripts() if self.is_rust and not self.is_remote else None
        return super().with_overrides({**arguments, "rustScripts": scripts and str(scripts)})

    def adapter_environment(self) -> dict[str, str]:
        return {"SHELL": "/bin/sh", "DEBUGINFOD_URLS": ""}

    async def launch_arguments(self, target: Launch) -> Body:
        commands, env = [], target.environment()
        if console := await self.open_console():
            streams = f"<{shlex.quote(console.input_path)} >{shlex.quote(console.output_path)} 2>&1"
            wrapper, env = _past_the_shell(str(target.program), env)
            commands.append(f"set exec-wrapper {wrapper} {streams}")
        if self.is_remote:
            # `env` would replace the whole environment over there.
            commands += [
                f"python gdb.selected_inferior().set_env({name!a}, {value!a})"
                for name, value in self.variables(target).items()
            ]
        return {
            **self.what_to_launch(target),
            "env": None if self.is_remote else env,
            "stopAtBeginningOfMainSubprogram": target.stop_on_entry and not target.test,
            "initCommands": commands,
            "showsOutput": console is None,
        }

    async def attach_arguments(self, target: Attach) -> Body:
        return {
            **self.what_to_attach_to(target),
            "target": target.address and f"tcp:{stub_address(target)}",
            # gdb would try a closed port for 15 s, and then report a timeout.
            "initCommands": ["set tcp auto-retry off", "set remotetimeout 10"] if target.address else [],
        }
