"""Child processes that end with their owner, or with the server however it dies."""

import errno
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from haltpoint.core.errors import BadRequest
from haltpoint.process.base import Output, Process

if sys.platform == "win32":
    from contextlib import nullcontext as guard_starting

    from haltpoint.process.windows import start

    def start_guard_early() -> None:
        """A Job Object needs no guard."""
else:
    from haltpoint.process.posix import guard_starting, start, start_guard_early

__all__ = ["Output", "Process", "guard_starting", "spawn", "start_guard_early"]


async def spawn(
    argv: Sequence[str],
    *,
    cwd: Path | str | None = None,
    env: Mapping[str, str] | None = None,
    output: Output = "separate",
    suspended: bool = False,
) -> Process:
    """A running child, in a process session of its own; OSError if it cannot start.

    `env` is its whole environment, and ours by default. With `output="merged"` its stderr shares
    stdout's pipe. With "terminal" both are one terminal where the platform has them, so that C
    programs flush each line. Its stdin is always a pipe. On Windows alone it may be left `suspended`, for a
    debugger to resume.
    """
    words = [os.fspath(word) for word in argv]
    folder = None if cwd is None else os.fspath(cwd)
    variables = dict(os.environ if env is None else env)
    if not words or not words[0]:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), "")
    for position, word in enumerate(words):
        _check(word, f"Argument {position}")
    _check(folder or "", "The working folder")
    for name, value in variables.items():
        _check(name + value, f"The environment variable {name[:100]!r}")
        if not name or "=" in name[1:]:
            raise BadRequest(f"{name[:100]!r} cannot name an environment variable. Use a name without '='.")
    if sys.platform == "win32":
        return await start(words, folder, variables, output, suspended)
    assert not suspended
    return await start(words, folder, variables, output)


def _check(text: str, what: str) -> None:
    try:
        passable = b"\0" not in os.fsencode(text)
    except UnicodeEncodeError:
        passable = False
    if not passable:
        raise BadRequest(f"{what} holds a NUL or a character that the system cannot encode. Remove it.")
