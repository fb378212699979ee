"""Holds one thread of a Linux process for as long as it takes to copy its registers and its stack."""

import contextlib
import ctypes
import errno
import os
import platform
import sys
from collections.abc import Iterator
from typing import NamedTuple

_DETACH, _GET, _SET, _SEIZE, _INTERRUPT = 17, 0x4204, 0x4205, 0x4206, 0x4207
_ANY_THREAD = 0x40000000
_RESULT, _CALL, _RESTART = 10, 15, 514  # x86-64's rax and orig_rax, and the kernel's ERESTARTNOHAND
_SIZE, _WRITES = 12, (1, 44)  # Its rdx; write and sendto
_WORD = 1 << 64


class Processor(NamedTuple):
    order: tuple[int, ...]
    """Where the kernel lists each of DWARF's registers."""
    counter: int
    """Where it lists the program counter."""
    stack: int
    """DWARF's number for the stack pointer."""
    transfers: tuple[int, ...]
    """System calls that return with part of their work done if the thread is stopped. `write` is first."""


_X64 = Processor((10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0), 16, 7, (1, 20, 40, 44, 46))
_ARM64 = Processor(tuple(range(32)), 32, 31, (64, 66, 71, 206, 211))
PROCESSOR = {"x86_64": _X64, "aarch64": _ARM64}.get(platform.machine()) if sys.platform == "linux" else None


class Stopped(NamedTuple):
    counter: int
    registers: dict[int, int]
    was_waiting: bool
    has_cut_write: bool
    """It was leaving a `write` or a `send` with part of the bytes written."""


def _ptrace(request: int, thread: int, address: int = 0, data: int = 0) -> None:
    if _LIBC.ptrace(*map(ctypes.c_long, (request, thread, address, data))) < 0:
        raise OSError(code := ctypes.get_errno(), os.strerror(code))


_LIBC = ctypes.CDLL(None, use_errno=True) if PROCESSOR else ctypes.pythonapi


@contextlib.contextmanager
def stopped(thread: int, processor: Processor) -> Iterator[Stopped]:
    """No signal is sent, and the thread is not traced before or after. OSError if it cannot be held."""
    _ptrace(_SEIZE, thread)
    with contextlib.suppress(ProcessLookupError):
        _ptrace(_INTERRUPT, thread)
    own_signal = _await_stop(thread)
    try:
        words = (ctypes.c_uint64 * 34)()
        span = (ctypes.c_uint64 * 2)(ctypes.addressof(words), ctypes.sizeof(words))
        _ptrace(_GET, thread, 1, ctypes.addressof(span))
        error = _WORD - words[_RESULT] if processor is _X64 and words[_CALL] < _WORD // 2 else 0
        if error == errno.EINTR and not own_signal:
            # The kernel does not restart epoll_wait and its like. This has it do so, unless a handler runs.
            words[_RESULT] = _WORD - _RESTART
            _ptrace(_SET, thread, 1, ctypes.addressof(span))
        registers = {number: words[at] for number, at in enumerate(processor.order)}
        is_cut = processor is _X64 and words[_CALL] in _WRITES and 0 < words[_RESULT] < words[_SIZE]
        yield Stopped(
            words[processor.counter], registers, error == errno.EINTR or 512 <= error <= 516, is_cut
        )
    finally:
        try:
            _ptrace(_DETACH, thread, 0, own_signal)
        except ProcessLookupError:  # It was killed meanwhile.
            _await_stop(thread)


def _await_stop(thread: int) -> int:
    """The signal that it was about to take, if any. Raises ProcessLookupError if it ends instead."""
    if sys.platform == "linux":
        event = os.waitid(os.P_PID, thread, os.WEXITED | os.WSTOPPED | os.WNOWAIT | _ANY_THREAD)
        if event and event.si_code == os.CLD_TRAPPED:
            return 0 if event.si_status >> 8 else event.si_status
        # A tracer must pass the end on to the parent. The exit code of our own child is left to its owner.
        with open(f"/proc/{thread}/status", "rb") as file:
            status = file.read()
        if b"\nTgid:\t%d\n" % thread not in status or b"\nPPid:\t%d\n" % os.getpid() not in status:
            os.waitpid(thread, _ANY_THREAD)
    raise ProcessLookupError(thread)
