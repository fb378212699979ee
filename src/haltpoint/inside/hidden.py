"""Keeps our threads, file descriptors and warnings out of the program's way."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _warnings
import contextlib
import os
import sys
from _thread import get_ident
from collections.abc import Iterator
from typing import Any

from .interpreter import HAS_MEMORY

if sys.platform != "win32":
    from fcntl import F_DUPFD_CLOEXEC, fcntl
if HAS_MEMORY:
    import ctypes

    _Limits = ctypes.c_uint64 * 2

_SELECTABLE, _SPARE, _RLIMIT_NOFILE = 1024, 40, 7
_HIGHEST = 1 << 15
"""The kernel's table grows to the highest number in use, and each fork copies it."""
_first_thread = get_ident()
_has_first_thread = True


def _note_fork() -> None:
    global _has_first_thread
    _has_first_thread &= get_ident() == _first_thread


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def has_first_thread() -> bool:
    return _has_first_thread


def is_left_alone(ours: set[int]) -> bool:
    """Whether only our threads keep the process alive. One that a thread has forked ends with its last."""
    return not _has_first_thread and sys._current_frames().keys() <= ours


@contextlib.contextmanager
def signals_blocked() -> Iterator[None]:
    """A thread that is started meanwhile takes none of the program's signals."""
    if sys.platform == "win32":
        yield
        return
    earlier = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
    try:
        yield
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, earlier)


def _warning_filters() -> list[Any]:
    """The program's. Our own copy of `warnings` may have another list."""
    # The module has none yet while it is being imported.
    return getattr(sys.modules.get("warnings"), "filters", _warnings.filters)


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    filters, ignored = _warning_filters(), ("ignore", None, Warning, None, 0)
    filters.insert(0, ignored)
    try:
        yield
    finally:
        filters.remove(ignored)


class _OnlyForOurThreads:
    """Stands for a pattern in the filters of `warnings`."""

    pattern = "This process .* is multi-threaded"

    def match(self, text: str) -> bool:
        theirs = getattr(sys.modules.get("threading"), "_active", ())
        return "is multi-threaded, use of fork" in text and len(theirs) <= 1


_FORK_FILTER = ("ignore", _OnlyForOurThreads(), DeprecationWarning, None, 0)


def silence_fork_warning() -> None:
    """Python warns of a fork in a process with threads, even if the only others are ours."""
    if sys.version_info >= (3, 12) and _warning_filters()[:1] != [_FORK_FILTER]:
        _warning_filters().insert(0, _FORK_FILTER)


def high_descriptor(descriptor: int, for_select: bool = False) -> int:
    """The same file under a high number: past the program's soft limit, if the hard one leaves room.

    The program's files then get the numbers that they would alone. If it closes all descriptors, as a daemon
    does, none of its files takes our number. Past the limit, a loop over all of them does not meet ours.
    """
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            lowest = min(os.sysconf("SC_OPEN_MAX"), _SELECTABLE) - _SPARE
            past = None if for_select else _copy_past_limit(descriptor)
            moved = past or fcntl(descriptor, F_DUPFD_CLOEXEC, lowest)
            os.close(descriptor)
            return moved
    return descriptor


def _copy_past_limit(descriptor: int) -> int | None:
    """By libc, since many projects have a `resource` of their own."""
    if sys.platform == "linux" and HAS_MEMORY:
        libc, limits = ctypes.PyDLL(None), _Limits()
        libc.getrlimit(_RLIMIT_NOFILE, limits)
        soft, hard = limits
        is_roomy = soft == os.sysconf("SC_OPEN_MAX") and soft <= _HIGHEST and soft + _SPARE <= hard
        if is_roomy and not libc.setrlimit(_RLIMIT_NOFILE, _Limits(soft + _SPARE, hard)):
            try:
                return fcntl(descriptor, F_DUPFD_CLOEXEC, soft)
            finally:
                libc.setrlimit(_RLIMIT_NOFILE, limits)
    return None
