"""The exit code of a process that is not our child, for when its debugger gives none. Linux only."""

import asyncio
import contextlib
import os
import struct
import sys
from collections.abc import Callable, Iterator

from haltpoint.process.guard import read_proc, stat_fields, threads

_EXIT_STATUS = 49  # in /proc/PID/stat, counted from the state
_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 8
_PIDFD_INFO = struct.Struct("Q52xi")  # which fields are filled in, and the exit status


def unnoticed_exit(process_id: int) -> int | None:
    """The exit code of a process that has died and waits for its tracer to notice."""
    if sys.platform != "linux" or b"TracerPid:\t0\n" in read_proc(f"{process_id}/status"):
        return None
    return _zombie_exit_code(process_id)


@contextlib.contextmanager
def exit_reader(process_id: int) -> Iterator[Callable[[], int | None]]:
    """A function that gives the exit code once there is one. Before Linux 6.15, reaping loses it."""
    handle = None
    if sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError):  # Some builds of Python lack the function.
            handle = os.pidfd_open(process_id)

    def read() -> int | None:
        code = None if handle is None else _reaped_exit_code(handle)
        return _zombie_exit_code(process_id) if code is None and sys.platform == "linux" else code

    try:
        yield read
    finally:
        if handle is not None:
            os.close(handle)


async def wait_for_exit(process_id: int) -> int | None:
    """The exit code, once the process has ended. None if the system cannot wait for it, or has lost it."""
    if sys.platform != "linux":
        return None
    try:
        handle = os.pidfd_open(process_id)
    except (OSError, AttributeError):
        return None
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(handle, ended.set)
    try:
        await ended.wait()
        code = _zombie_exit_code(process_id)
        return _reaped_exit_code(handle) if code is None else code
    finally:
        loop.remove_reader(handle)
        os.close(handle)


def _zombie_exit_code(process_id: int) -> int | None:
    # The main thread may have ended before the others.
    fields: list[bytes] = []
    for thread in threads(process_id):
        if (fields := stat_fields(f"{process_id}/task/{thread}"))[:1] != [b"Z"]:
            return None
    return os.waitstatus_to_exitcode(int(fields[_EXIT_STATUS])) if fields else None


def _reaped_exit_code(handle: int) -> int | None:
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            answer = fcntl.ioctl(handle, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
            filled, status = _PIDFD_INFO.unpack(answer)
            if filled & _PIDFD_INFO_EXIT:
                return os.waitstatus_to_exitcode(status)
    return None
