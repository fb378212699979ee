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

if sys.platform != "win32":
    from fcntl import F_DUPFD_CLOEXEC, fcntl

_SELECTABLE, _SPARE = 1024, 40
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


def high_descriptor(descriptor: int) -> int:
    """The same file under a high number.

    The program's files then get the numbers that they would alone. If it closes all descriptors, as a daemon
    does, none of its files takes our number.
    """
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            moved = fcntl(descriptor, F_DUPFD_CLOEXEC, min(os.sysconf("SC_OPEN_MAX"), _SELECTABLE) - _SPARE)
            os.close(descriptor)
            return moved
    return descriptor
