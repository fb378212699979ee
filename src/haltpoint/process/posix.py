"""A child process on Linux and macOS: started, watched and ended through its orphan guard."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import psutil

from haltpoint.process import guard
from haltpoint.process.base import Output, Process
from haltpoint.process.blocked import reads_pipe
from haltpoint.process.guard_connection import GuardConnection
from haltpoint.process.pipes import Pipes
from haltpoint.process.system import LINUX

# Run as a script, the guard would be compiled anew each time, which is a quarter of its start.
_RUN_GUARD = (
    "import sys; from _frozen_importlib_external import SourceFileLoader; "
    "exec(SourceFileLoader('guard', sys.argv[1]).get_code('guard'))"
)

_Guard = tuple[subprocess.Popen[bytes], socket.socket]
_spare_guards: list[_Guard] = []


def _new_guard() -> _Guard:
    ours, theirs = socket.socketpair()
    with theirs:
        try:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _RUN_GUARD, guard.__file__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except BaseException:
            ours.close()
            raise
    return process, ours


def start_guard_early() -> None:
    """Starts the next child's guard now. If no child follows, the guard ends when we do."""
    with contextlib.suppress(OSError):  # The child's own start will report it.
        _spare_guards.append(_new_guard())


@contextlib.contextmanager
def guard_starting() -> Iterator[None]:
    """Lets a guard start while its child is prepared within. It is ended afterwards if no child took it."""
    earlier = len(_spare_guards)
    start_guard_early()
    started = _spare_guards[earlier:]
    try:
        yield
    finally:
        for process, connection in started:
            if (process, connection) in _spare_guards:
                _spare_guards.remove((process, connection))
                connection.close()
                process.kill()
                process.wait()


async def start(argv: Sequence[str], cwd: str | None, env: Mapping[str, str], output: Output) -> Process:
    """A running child, under a guard of its own."""
    process = _GuardedProcess()
    try:
        await process.start(argv, cwd, env, output)
    except BaseException:
        await process.end()
        raise
    return process


class _GuardedProcess(Process):
    def __init__(self) -> None:
        super().__init__()
        self.pid = 0
        self._pipes = Pipes()
        self._answered = asyncio.Event()
        self._failure = OSError("The process guard ended before it started the program.")
        self._tree_is_empty = False
        self._guard, ours = _spare_guards.pop() if _spare_guards else _new_guard()
        self._connection = GuardConnection(ours, self._on_message, self._on_guard_exit)

    async def start(
        self, argv: Sequence[str], cwd: str | None, env: Mapping[str, str], output: Output
    ) -> None:
        # As bytes, since the guard's idea of the file system's encoding may differ from ours.
        encode = os.fsencode
        with self._pipes.open(output) as fds:
            self._connection.send(
                "start",
                [encode(word) for word in argv],
                None if cwd is None else encode(cwd),
                {encode(name): encode(value) for name, value in env.items()},
                fds=fds,
            )
        await self._pipes.connect()
        self.stdin, self.stdout, self.stderr = self._pipes.stdin, self._pipes.stdout, self._pipes.stderr
        await self._answered.wait()
        if not self.pid:
            raise self._failure

    def set_detach_requests(self, messages: Sequence[bytes], read_fd: int, write_fd: int) -> None:
        if messages and min(read_fd, write_fd) >= 0:
            self._connection.send("detach_requests", *messages, fds=(read_fd, write_fd))
        else:
            self._connection.send("detach_requests")

    def let_finish(self) -> None:
        self._connection.send("let_finish")

    def remove_if_orphaned(self, folder: str) -> None:
        self._connection.send("remove", folder)

    def wake(self) -> None:
        self._connection.send("wake")

    def reads_stdin(self, any_thread: bool = False) -> bool:
        if not LINUX or self._connection.closed or (inode := self._pipes.empty_stdin()) is None:
            return False
        return any(reads_pipe(pid, inode, any_thread) for pid in guard.descendants(self._guard.pid))

    def descriptors(self) -> tuple[int, int]:
        return self._pipes.descriptors()

    def _terminate(self) -> None:
        self._connection.send("terminate")
        self.stdin.close()

    def _detach(self) -> None:
        self._connection.send("detach")
        self.stdin.close()

    def _kill(self) -> None:
        self._connection.send("kill")

    def _force_end(self) -> None:
        if not self._connection.closed:
            _kill_all(guard.descendants(self._guard.pid))
            self._connection.close()

    def _close_streams(self) -> None:
        self._pipes.close()

    def _release(self) -> None:
        self._connection.send("release")
        self._pipes.close()
        if not self._connection.closed:
            # The guard may outlive the event loop, and must still be read from and reaped.
            self._connection.listen_in_thread(afterwards=self._guard.wait)

    def _on_message(self, kind: str, *details: Any) -> None:
        if kind == "started":
            (self.pid,) = details
        elif kind == "failed":
            number, name = details
            self._failure = OSError(number, os.strerror(number), os.fsdecode(name))
        elif kind == "exited":
            self._set_exit_code(*details)
        elif kind == "empty":
            self._tree_is_empty = True
        self._answered.set()

    def _on_guard_exit(self) -> None:
        if self.pid and not (self._tree_is_empty or self._released):
            self._kill_unguarded()
        self._guard.kill()
        self._guard.wait()
        self._set_exit_code(-signal.SIGKILL)
        self._answered.set()
        self._tree_ended.set()

    def _kill_unguarded(self) -> None:
        """Kills the child's process session and all below it. With no guard, no more can be found."""
        if self.returncode is not None and psutil.pid_exists(self.pid):
            return  # The id was reused, which shows that the child's session was empty.
        killed: set[int] = set()
        while members := _session_tree(self.pid) - killed:
            _kill_all(sorted(members))
            killed |= members


def _session_tree(session: int) -> set[int]:
    members = set()
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if pid and pid not in members and os.getsid(pid) == session:
                members.add(pid)
                members.update(child.pid for child in psutil.Process(pid).children(recursive=True))
    return members


def _kill_all(pids: Sequence[int]) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
