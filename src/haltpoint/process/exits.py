"""How a process ended that is not our child, for when its debugger cannot say. Only Linux can tell."""

import contextlib
import os
import struct
import sys
from collections.abc import Callable, Iterator

from haltpoint.process.guard import read_proc, threads

_EXIT_STATUS = 49  # in /proc/PID/stat, counted from the state
_PIDFD_GET_INFO, _PIDFD_INFO_EXIT = 0xC040FF0B, 8
_PIDFD_INFO = struct.Struct("Q52xi")  # which fields are filled in, and the exit status


def unnoticed_exit(process_id: int) -> int | None:
    """The exit code of a process that has died and waits for its tracer to notice."""
    if sys.platform != "linux" or b"TracerPid:\t0\n" in read_proc(f"{process_id}/status"):
        return None
    return _of_zombie(process_id)


@contextlib.contextmanager
def exit_reader(process_id: int) -> Iterator[Callable[[], int | None]]:
    """A function that gives the exit code once there is one. Before Linux 6.15, reaping takes it away."""
    handle = None
    if sys.platform == "linux":
        with contextlib.suppress(OSError, AttributeError):  # Some builds of Python lack the function.
            handle = os.pidfd_open(process_id)

    def read() -> int | None:
        code = None if handle is None else _of_reaped(handle)
        return _of_zombie(process_id) if code is None and sys.platform == "linux" else code

    try:
        yield read
    finally:
        if handle is not None:
            os.close(handle)


def _of_zombie(process_id: int) -> int | None:
    # The main thread may have ended before the others.
    stats = (read_proc(f"{process_id}/task/{each}/stat") for each in threads(process_id))
    fields: list[bytes] = []
    for stat in stats:
        if (fields := stat.rpartition(b")")[2].split())[:1] != [b"Z"]:
            return None
    return os.waitstatus_to_exitcode(int(fields[_EXIT_STATUS])) if fields else None


def _of_reaped(handle: int) -> int | None:
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            answer = fcntl.ioctl(handle, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
            filled, status = _PIDFD_INFO.unpack(answer)
            if filled & _PIDFD_INFO_EXIT:
                return os.waitstatus_to_exitcode(status)
    return None
