"""Keeps an experiment's altered code from reaching outside its process and a temporary folder."""

from __future__ import annotations

import contextlib
import os
import signal
import stat
import sys
from typing import Any

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_MORE_MEMORY = 1 << 30
# For each audit event, where its arguments have a path, and the descriptor of the folder that it is in.
_PATHS: dict[str, tuple[tuple[int, int | None], ...]] = {
    "os.chflags": ((0, None),),
    "os.chmod": ((0, 2),),
    "os.chown": ((0, 3),),
    "os.link": ((0, 2), (1, 3)),
    "os.mkdir": ((0, 2),),
    "os.remove": ((0, 1),),
    "os.removexattr": ((0, None),),
    "os.rename": ((0, 2), (1, 3)),
    "os.rmdir": ((0, 1),),
    "os.setxattr": ((0, None),),
    "os.symlink": ((1, 2),),
    "os.truncate": ((0, None),),
    "os.utime": ((0, 3),),
}
_PROCESSES = ("exec", "fork", "forkpty", "kill", "killpg", "posix_spawn", "spawn", "system")
_NETWORK = ("bind", "connect", "getaddrinfo", "gethostbyname", "sendmsg", "sendto")
_REFUSED = {"subprocess.Popen", *(f"os.{e}" for e in _PROCESSES), *(f"socket.{e}" for e in _NETWORK)}


def confine(folder: str, cpu_seconds: float) -> None:
    """Ends this process, unreported, before it writes outside `folder`, starts another or uses a network."""
    if sys.platform == "win32":
        raise NotImplementedError
    folder = os.path.realpath(folder)
    sys.dont_write_bytecode = True
    os.environ["TMPDIR"] = folder
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = folder
    _disconnect()
    _limit_memory()
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)

    def is_outside(path: Any, base: int | None = None) -> bool:
        if isinstance(path, int):
            return False
        start = f"/dev/fd/{base}" if base is not None and base >= 0 else ""
        real = os.path.realpath(os.path.join(start, os.fsdecode(path)))
        return real != os.devnull and not (real + os.sep).startswith(folder + os.sep)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            is_refused = arguments[2] & _WRITES and is_outside(arguments[0])
        elif event == "sqlite3.connect":
            is_refused = "memory" not in str(arguments[0]).rpartition("/")[2] and is_outside(arguments[0])
        elif event == "os.mkdir" and os.path.isdir(arguments[0]):
            is_refused = False
        elif event in _PATHS:
            is_refused = any(
                is_outside(arguments[at], base and arguments[base]) for at, base in _PATHS[event]
            )
        else:
            is_refused = event in _REFUSED
        if is_refused:
            os._exit(1)

    sys.addaudithook(audit)


def _disconnect() -> None:
    """Points the sockets and writable files that were open before the fork at the null device."""
    if sys.platform == "win32":
        raise NotImplementedError
    import fcntl

    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            found = os.fstat(descriptor)
            is_written = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR)
            if stat.S_ISSOCK(found.st_mode) or (
                stat.S_ISREG(found.st_mode) and found.st_nlink and is_written
            ):
                os.dup2(null, descriptor)


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(OSError, ValueError), open("/proc/self/statm", "rb") as sizes:
            limit = int(sizes.read().split()[0]) * resource.getpagesize() + _MORE_MEMORY
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
