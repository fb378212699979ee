"""Keeps the cost of a stop in proportion to the number of threads.

For each thread that it stops, resumes or looks up, stock pydevd goes through all threads again. It also
loses stops to threads that are slow to wake.
"""

from __future__ import annotations

import weakref
from types import FrameType
from typing import Any

import pydevd
from _pydevd_bundle import pydevd_constants
from _pydevd_bundle.pydevd_additional_thread_info import PyDBAdditionalThreadInfo
from _pydevd_bundle.pydevd_comm_constants import CMD_THREAD_SUSPEND
from _pydevd_sys_monitoring import _pydevd_sys_monitoring as monitoring

from . import threads
from .patching import around
from .turns import is_stopped_again

stepping: set[ThreadState] = set()
"""Those of the threads that are stopped, or in mid-step."""
_tops: dict[int, FrameType] = {}
"""Each thread's innermost frame, while all threads are being stopped."""


class ThreadState(PyDBAdditionalThreadInfo):  # type: ignore[misc]
    def __init__(self, thread: threads.Thread) -> None:
        super().__init__()
        self.weak_thread = weakref.ref(thread)

    def update_stepping_info(self) -> None:
        is_running = self.pydev_state == pydevd_constants.STATE_RUN
        if not is_running or self.pydev_step_cmd != -1:
            stepping.add(self)
        else:
            stepping.discard(self)
        debugger, thread = pydevd.get_global_debugger(), self.weak_thread()
        if debugger is not None and thread is not None and self.is_in_wait_loop:
            debugger.get_internal_queue_and_event(pydevd_constants.get_thread_id(thread))[1].set()

    def get_topmost_frame(self, thread: threads.Thread) -> FrameType | None:
        return _tops.get(thread.ident) or threads.top_frames().get(thread.ident)


threads.Thread.new_state = ThreadState


@around(pydevd.PyDB, "__init__")
def _start_afresh(original: Any, debugger: Any, *args: Any, **options: Any) -> None:
    """Forgets the steps of an earlier session, or of the parent of a fork."""
    stepping.clear()
    for thread in threads.all_threads():
        vars(thread).pop("additional_info", None)
    monitoring.reset_thread_local_info()
    original(debugger, *args, **options)


@around(pydevd.PyDB, "notify_thread_not_alive")
def _forget_thread(original: Any, debugger: Any, thread_id: str, *args: Any, **options: Any) -> None:
    if (thread := debugger._running_thread_ids.get(thread_id)) is not None:
        stepping.discard(thread.additional_info)
    original(debugger, thread_id, *args, **options)


@around(pydevd, "suspend_all_threads")
def _suspend_all(original: Any, *args: Any, **options: Any) -> None:
    _tops.update(threads.top_frames())
    try:
        original(*args, **options)
    finally:
        _tops.clear()


@around(pydevd.PyDB, "process_internal_commands")
def _leave_to_command_thread(original: Any, debugger: Any, *args: Any) -> None:
    """Each thread that stops would take stock of all the others."""
    thread = threads.current_thread()
    if hasattr(thread, "is_pydev_daemon_thread") or not debugger.ready_to_run:
        original(debugger, *args)
    else:
        debugger.notify_thread_created(pydevd_constants.get_thread_id(thread), thread)


@around(pydevd.PyDB, "set_suspend")
def _ignore_late_stop(
    original: Any, debugger: Any, thread: Any, stop_reason: int, *args: Any, **options: Any
) -> None:
    """A thread that is resumed just as it stops for another would stop them all again, unannounced."""
    if stop_reason != CMD_THREAD_SUSPEND or thread is not threads.current_thread():
        original(debugger, thread, stop_reason, *args, **options)


@around(pydevd.AbstractSingleNotificationBehavior, "on_thread_resume")
def _announce_resume(_: Any, notifier: Any, thread_id: str, thread: Any) -> None:
    """A thread that wakes only after the next stop must not announce that the program runs."""
    with notifier._lock:
        notifier._suspended_thread_id_to_thread.pop(thread_id)
        is_unsaid = notifier._last_resume_notification_time < notifier._last_suspend_notification_time
        if is_unsaid and not is_stopped_again(thread):
            notifier._notify_resumed(thread_id)


# Each thread that resumes would search all threads' queues, for a command that DAP cannot send.
around(pydevd.PyDB, "cancel_async_evaluation")(lambda *_: None)
