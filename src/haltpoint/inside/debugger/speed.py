"""Removes pydevd's fixed delays."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
import time
from typing import Any

import pydevd
from _pydevd_bundle.pydevd_api import PyDevdAPI

from .patching import wrap


def install() -> None:
    wrap(pydevd.PyDB, "initialize_network", _connect_at_once)
    wrap(PyDevdAPI, "run", _run_at_once)
    wrap(PyDevdAPI, "request_stack", _stack_at_once)
    # Polling for the program's end, and then for pydevd's own threads, adds 0.7 s to every exit.
    wrap(pydevd.PyDB, "_create_check_output_thread", lambda *_: None)
    wrap(pydevd.PyDB, "_PyDB__wait_for_threads_to_finish", _wait_for_writer)
    wrap(os, "_exit", _leave_before_exit)


def _wait_for_writer(original: Any, debugger: Any, timeout: float) -> None:
    if debugger.writer not in (None, threading.current_thread()):
        debugger.writer.join(timeout)


def _leave_before_exit(original: Any, status: int) -> None:
    """A forked child leaves this way, past the `atexit` hook that sends its last news."""
    try:
        debugger = pydevd.get_global_debugger()
        if debugger is not None:
            debugger.dispose_and_kill_all_pydevd_threads()
    finally:
        original(status)


class _Sleepless:
    """The `time` module, less `sleep`."""

    def sleep(self, seconds: float) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(time, name)


def _connect_at_once(original: Any, debugger: Any, connection: Any, *args: Any, **options: Any) -> None:
    # pydevd sends header and body separately, which costs 44 ms under Nagle's algorithm.
    with contextlib.suppress(OSError, AttributeError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    clock, pydevd.time = pydevd.time, _Sleepless()  # it ends by sleeping for 0.1 s
    try:
        original(debugger, connection, *args, **options)
    finally:
        pydevd.time = clock


def _run_at_once(original: Any, api: Any, debugger: Any) -> None:
    original(api, debugger)
    wake = getattr(debugger, "_py_db_command_thread_event", None)
    if wake is not None:
        wake.set()


def _stack_at_once(original: Any, *args: Any, **options: Any) -> None:
    # It waits 0.5 s for each thread to stop, which a blocked thread never does.
    original(*args, **{**options, "timeout": 0})
