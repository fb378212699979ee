"""What to debug: a program to launch, a process to attach to, or a dump to open."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from haltpoint.core.data import dataclass
from haltpoint.core.locations import Location
from haltpoint.core.postmortem import Postmortem
from haltpoint.core.transport import Transport

Variables = Mapping[str, str | None]
"""Changes to the environment. None removes a variable."""


class Pipe(NamedTuple):
    """A command that starts the debugger on another machine, and carries its standard streams."""

    command: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Target:
    """What `Launch`, `Attach` and `Dump` share. Paths are absolute."""

    cwd: Path
    program: Path | None = None
    env: Variables = field(default_factory=dict)
    runtime: str | None = None
    adapter: str | None = None
    """The caller's choice, by any of its names."""
    adapter_args: Mapping[str, Any] = field(default_factory=dict)
    path_map: Mapping[str, str] = field(default_factory=dict)
    """Each folder here, and its name where the debugger runs."""
    pipe: Pipe | None = None
    stop_on_entry: bool = False

    def environment(self, defaults: Mapping[str, str] | None = None) -> dict[str, str]:
        return environment(self.env, defaults)

    @property
    def label(self) -> str:
        """The target in a few words."""
        return relative(self.program or self.cwd, self.cwd)


@dataclass(frozen=True, kw_only=True)
class Launch(Target):
    """A `program`, `module`, `test`, `command` or `url` to start. With `program`, `test` is one inside it."""

    module: str | None = None
    test: str | None = None
    command: tuple[str, ...] = ()
    """A whole command line. It leaves `args` empty."""
    url: str | None = None
    """A page to open in a browser. `runtime` is then the browser, and `args` are its flags."""
    script: str | None = None
    """JavaScript to run in the page once it has loaded."""
    starts_blank: bool = False
    """Set by a run that goes to `url` itself, once it is listening to the page."""
    runner: str | None = None
    """The caller's choice of test runner."""
    args: tuple[str, ...] = ()
    stdin: str | None = None
    record: tuple[str, ...] | None = None
    """Set to record the run: the installed packages to record besides the user's code."""
    server: Transport | None = None
    """A Windows process server to run on. `program` is then a path of its machine."""
    runtime_args: tuple[str, ...] = ()
    """Set by the runner and the language: the flags that go before the program."""
    entry: Location | None = None
    """Set by the runner or the language: where to stop on entry, in place of the debugger's own choice."""

    @property
    def label(self) -> str:
        if self.url and not self.program:
            return self.url[:100]
        return str(self.server or self.test or self.module or shlex.join(self.command)[:100] or super().label)


@dataclass(frozen=True, kw_only=True)
class Attach(Target):
    """A running process or kernel. `program` only names the file behind it."""

    process_id: int | None = None
    address: tuple[str, int] | None = None
    """The host and port of a debug server."""
    url: str | None = None
    """Set if `address` is a browser's: a part of the address of the tab to join, or empty for any."""
    stub: Literal["user", "kernel"] | None = None
    """Set if `address` is a gdb stub, to what it serves. A KD connection counts as `kernel`."""
    server: Transport | None = None
    """A KD connection, or a Windows process server, to which `program` and `process_id` then refer."""
    symbol_paths: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        if self.server:
            return str(self.server)
        return "{}:{}".format(*self.address) if self.address else f"pid {self.process_id}"


@dataclass(frozen=True, kw_only=True)
class Dump(Target):
    """A crash dump, or a saved recording."""

    file: Path
    is_recording: bool = False
    symbol_paths: tuple[str, ...] = ()
    postmortem: Postmortem | None = None
    """Set once a crash dump's files have been found."""

    @property
    def label(self) -> str:
        return relative(self.file, self.cwd)


def local_process(target: Target) -> int | None:
    """The id of the process that a target attaches to, unless it is reached through a server."""
    return target.process_id if isinstance(target, Attach) and not (target.address or target.server) else None


def command_of(target: Target) -> tuple[str, ...]:
    """Empty unless the target is a command."""
    return target.command if isinstance(target, Launch) else ()


def is_page(target: Target) -> bool:
    return isinstance(target, Launch | Attach) and target.url is not None


def is_served(target: Target) -> bool:
    """Whether the program is reached through a debug server, and so may be on another machine."""
    return isinstance(target, Attach) and target.address is not None


def is_kernel(target: Target) -> bool:
    return isinstance(target, Attach) and target.stub == "kernel"


def is_crash_dump(target: Target) -> bool:
    return isinstance(target, Dump) and not target.is_recording


def environment(own: Variables | None = None, defaults: Mapping[str, str] | None = None) -> dict[str, str]:
    """A whole environment for a child: the server's, then `defaults`, then `own`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HALTPOINT_TOKEN")}
    # On Windows names have no case, and the inherited ones are in capitals.
    spelt = {
        name.upper() if os.name == "nt" and name.upper() in inherited else name: value
        for name, value in (own or {}).items()
    }
    merged = {**inherited, **(defaults or {}), **spelt}
    return {name: value for name, value in merged.items() if value is not None}


def relative(path: Path | str, folder: Path) -> str:
    """A path as replies print it: relative to `folder` if it lies under it."""
    path = Path(path)
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)
