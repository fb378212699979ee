"""What to run or open."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from haltpoint.core.errors import HaltpointError
from haltpoint.core.transport import Transport


@dataclass(frozen=True, kw_only=True)
class Postmortem:
    """A dump, laid out for a debugger."""

    file: Path
    folder: Path
    """Holds the modules' files in `images`, and their DWARF files in `.build-id`."""
    symbol_files: Sequence[Path]
    modules: Sequence[tuple[str, int, int]]
    """The name, base and size of each."""
    exception: tuple[str, str] | None
    """Its name, and what it means."""
    thread: int
    """The system's id of the thread to show."""
    doubt: Callable[[Sequence[int]], str | None]
    """Says why a stack with these program counters may be wrong."""
    is_kernel: bool = False


@dataclass(frozen=True, kw_only=True)
class Target:
    """A program to launch (`program`, `module` or `test`), or one to attach to (`process_id` or `connect`).

    `cwd` and `program` are absolute. With `attaching`, `program` only names the file behind the process.
    """

    cwd: Path
    program: Path | None = None
    module: str | None = None
    test: str | None = None
    args: tuple[str, ...] = ()
    env: Mapping[str, str | None] = field(default_factory=dict)  # None removes a variable
    stdin: str | None = None
    runtime: str | None = None

    attaching: bool = False
    process_id: int | None = None
    connect: tuple[str, int] | None = None
    stub: str | None = None
    """Set if `connect` is a gdb stub: `user` or `kernel`, for what it serves. KD counts as `kernel`."""
    transport: Transport | None = None
    """A KD connection, or a process server. On one of those, `program` and `process_id` are its own."""
    dump: Path | None = None
    symbol_paths: tuple[str, ...] = ()
    postmortem: Postmortem | None = None
    """Set by a dump's `before`."""
    path_map: Mapping[str, str] = field(default_factory=dict)  # a folder here, and its name over there

    adapter: str | None = None
    adapter_args: Mapping[str, Any] = field(default_factory=dict)
    stop_on_entry: bool = False
    record: bool = False
    record_packages: tuple[str, ...] = ()

    name: str | None = None
    """The launch configuration that this came from."""
    project: Path | None = None
    """The folder that the caller's paths start from, if not `cwd`."""
    before: Callable[[Any], Awaitable["Target"]] | None = None
    """Runs first in each run, given the adapter's `Host`, and gives the target as it then stands."""
    after: Callable[[Any], Awaitable[None]] | None = None
    """Runs when the program has ended, given the same `Host`."""
    retry: Callable[[HaltpointError], bool] | None = None
    """Says whether a run that has failed should be followed by another."""

    @property
    def label(self) -> str:
        """The target in a few words."""
        if self.name:
            return self.name
        if self.transport:
            return str(self.transport)
        if self.connect:
            return "{}:{}".format(*self.connect)
        if self.process_id:
            return f"pid {self.process_id}"
        return self.test or self.module or relative(self.dump or self.program or self.cwd, self.cwd)

    def environment(self, defaults: Mapping[str, str] | None = None) -> dict[str, str]:
        """The program's whole environment: the server's, then `defaults`, then the target's own."""
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("HALTPOINT_TOKEN")
        }
        # On Windows names have no case, and the inherited ones are in capitals.
        own = {
            name.upper() if os.name == "nt" and name.upper() in inherited else name: value
            for name, value in self.env.items()
        }
        merged = {**inherited, **(defaults or {}), **own}
        return {name: value for name, value in merged.items() if value is not None}


def relative(path: Path | str, folder: Path) -> str:
    """A path as replies print it: relative to `folder` if it lies under it."""
    path = Path(path)
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)
