"""Lets threads stop one at a time. pydevd reports just one of several that hit breakpoints together."""

from __future__ import annotations

import os
import threading
import time
from typing import Any

import pydevd
from _pydevd_bundle.pydevd_comm_constants import CMD_THREAD_SUSPEND
from _pydevd_bundle.pydevd_constants import STATE_SUSPEND

from .patching import around

# How long a thread that is about to stop, or is in mid-step, keeps the others waiting.
_PRECEDENCE_SECONDS = 0.25


class _Turns:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.stopped: set[int] = set()
        self.claimant = 0
        self.claimed_until = 0.0

    def claim(self, seconds: float) -> None:
        self.claimant, self.claimed_until = threading.get_ident(), time.monotonic() + seconds


_turns = _Turns()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_turns.__init__)  # type: ignore[misc]


def take_turn() -> bool:
    """Waits until no other thread is stopped or about to stop. Returns whether it had to wait."""
    me, waited = threading.get_ident(), False
    with _turns.changed:
        while _turns.stopped - {me} or (_turns.claimant != me and time.monotonic() < _turns.claimed_until):
            _turns.changed.wait(None if _turns.stopped else _turns.claimed_until - time.monotonic())
            waited = True
        _turns.claim(_PRECEDENCE_SECONDS)
    return waited


def give_up_turn() -> None:
    with _turns.changed:
        _turns.claim(0)
        _turns.changed.notify_all()


@around(pydevd.PyDB, "do_wait_suspend")
def _hold_turn(original: Any, debugger: Any, thread: Any, *args: Any, **options: Any) -> Any:
    if thread.stop_reason == CMD_THREAD_SUSPEND:  # stopped only because another thread is
        return original(debugger, thread, *args, **options)
    with _turns.changed:
        _turns.stopped.add(threading.get_ident())
    try:
        return original(debugger, thread, *args, **options)
    finally:
        with _turns.changed:
            _turns.stopped.discard(threading.get_ident())
            _turns.claim(0 if thread.additional_info.pydev_step_cmd == -1 else _PRECEDENCE_SECONDS)
            _turns.changed.notify_all()


def is_stopped_again(thread: Any) -> bool:
    """Whether a thread that is leaving a stop has been suspended for another's meanwhile."""
    return bool(
        thread.additional_info.pydev_state == STATE_SUSPEND and thread.stop_reason == CMD_THREAD_SUSPEND
    )
