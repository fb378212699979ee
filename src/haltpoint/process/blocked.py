"""Whether a Linux process is blocked on a pipe, as /proc tells it."""

import os

from haltpoint.process.guard import read_proc, stat_fields, threads

# The numbers of read and readv.
_READ_CALLS = {
    "x86_64": (b"0", b"19"),
    "aarch64": (b"63", b"65"),
    "riscv64": (b"63", b"65"),
    "loongarch64": (b"63", b"65"),
}.get(os.uname().machine, (b"3", b"145"))


def reads_pipe(pid: int, inode: int, any_thread: bool) -> bool:
    """Whether the process's main thread, or any thread, sleeps in a read of the pipe with that inode."""
    return any(_reads(f"{pid}/task/{tid}", inode) for tid in (threads(pid) if any_thread else [str(pid)]))


def _reads(thread: str, inode: int) -> bool:
    call = read_proc(f"{thread}/syscall").split()
    if len(call) < 2 or call[0] not in _READ_CALLS:
        return False
    # A thread that a debugger has stopped still shows the call that it was in.
    if stat_fields(thread)[:1] != [b"S"]:
        return False
    try:
        return os.stat(f"/proc/{thread}/fd/{int(call[1], 16)}").st_ino == inode
    except OSError:
        return False
