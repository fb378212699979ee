"""Looking at, and into, processes that the harness started. None of it relies on haltpoint's own code."""

import asyncio
import contextlib
import ctypes
import os
import socket
import struct
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import psutil

_PIDFD_GETFD = 438
_Found = TypeVar("_Found")


class Skipped(Exception):
    """This machine lacks something that the case needs."""


async def until(look: Callable[[], _Found], seconds: float, every: float = 0.02) -> _Found:
    """The first true value of `look`, or its last one. Nothing announces what other processes do."""
    deadline = time.monotonic() + seconds
    while not (found := look()) and time.monotonic() < deadline:
        await asyncio.sleep(every)
    return found


def descendants(root: int) -> list[psutil.Process]:
    """The live processes below `root`, parents first."""
    pids, found = [root], []
    for pid in pids:
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                with contextlib.suppress(OSError):
                    pids += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_bytes().split())
    for pid in pids[1:]:
        with contextlib.suppress(psutil.Error):
            found.append(psutil.Process(pid))
    return list(filter(is_alive, found))


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def command_of(process: psutil.Process) -> str:
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def is_traced(process: psutil.Process) -> bool:
    return b"TracerPid:\t0\n" not in Path(f"/proc/{process.pid}/status").read_bytes()


def send(process: psutil.Process, number: int) -> bool:
    """Whether the signal reached a live process."""
    try:
        alive = is_alive(process)
        process.send_signal(number)
    except psutil.Error:
        return False
    return alive


def write(fd: int, data: bytes) -> bool:
    """Whether any of it was written."""
    try:
        return os.write(fd, data) > 0
    except OSError:
        return False


def pipe_between(writer: psutil.Process, reader: psutil.Process, server: psutil.Process) -> int | None:
    """A descriptor that writes into the first pipe that the server made between the two."""
    written, read = _open_files(writer, "pipe", os.O_WRONLY), _open_files(reader, "pipe", os.O_RDONLY)
    shared = set(written.values()) & set(read.values())
    for fd, name in sorted((written if writer == server else read).items()):
        if name in shared:
            with contextlib.suppress(OSError):
                return os.open(f"/proc/{server.pid}/fd/{fd}", os.O_WRONLY | os.O_NONBLOCK)
    return None


def socket_between(writer: psutil.Process, reader: psutil.Process) -> int | None:
    """A copy of the writer's end of its newest connection to the reader."""
    with contextlib.ExitStack() as copies:
        theirs = set()
        for each in map(copies.enter_context, _sockets(reader)):
            with contextlib.suppress(OSError):
                if each.family != socket.AF_UNIX:
                    theirs.add((each.getpeername(), each.getsockname()))
        for each in reversed(list(map(copies.enter_context, _sockets(writer)))):
            with contextlib.suppress(OSError):
                ends = each.getsockname(), each.getpeername()
                if each.family == socket.AF_UNIX:
                    peer = each.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                    if struct.unpack("3i", peer)[0] == reader.pid:
                        return os.dup(each.fileno())
                elif ends in theirs:
                    return os.dup(each.fileno())
    return None


def _sockets(process: psutil.Process) -> Iterable[socket.socket]:
    try:
        handle = os.pidfd_open(process.pid)
    except ProcessLookupError:
        return []
    library, found = ctypes.CDLL(None, use_errno=True), []
    for fd in sorted(_open_files(process, "socket")):
        if (copy := library.syscall(_PIDFD_GETFD, handle, fd, 0)) >= 0:
            try:
                found.append(socket.socket(fileno=copy))
            except OSError:
                os.close(copy)
    os.close(handle)
    return found


def can_copy_sockets(process: psutil.Process) -> bool:
    """Containers often forbid it."""
    try:
        handle = os.pidfd_open(process.pid)
    except OSError:
        return False
    copy = ctypes.CDLL(None).syscall(_PIDFD_GETFD, handle, 2, 0)
    for fd in {handle, copy} - {-1}:
        os.close(fd)
    return bool(copy >= 0)


def _open_files(process: psutil.Process, kind: str, mode: int | None = None) -> dict[int, str]:
    found = {}
    with contextlib.suppress(OSError):
        for fd in os.listdir(f"/proc/{process.pid}/fd"):
            with contextlib.suppress(OSError, IndexError):
                if (name := os.readlink(f"/proc/{process.pid}/fd/{fd}")).startswith(kind):
                    flags = int(Path(f"/proc/{process.pid}/fdinfo/{fd}").read_bytes().split()[3], 8)
                    if mode in (None, flags & os.O_ACCMODE):
                        found[int(fd)] = name
    return found
