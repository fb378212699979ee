"""Removes pydevd's fixed delays."""

from __future__ import annotations

import contextlib
import functools
import os
import socket
import threading
import time
from typing import Any

import pydevd
from _pydevd_bundle import pydevd_frame_utils
from _pydevd_bundle.pydevd_api import PyDevdAPI
from _pydevd_bundle.pydevd_comm import WriterThread
from _pydevd_bundle.pydevd_comm_constants import CMD_EXIT

from .patching import around

_BATCH = 100

# Polling for the program's end, and then for pydevd's own threads, adds 0.7 s to every exit.
around(pydevd.PyDB, "_create_check_output_thread")(lambda *_: None)


@around(pydevd.PyDB, "_PyDB__wait_for_threads_to_finish")
def _wait_for_writer(original: Any, debugger: Any, timeout: float) -> None:
    if debugger.writer not in (None, threading.current_thread()):
        debugger.writer.join(timeout)


@around(os, "_exit")
def _disconnect_before_exit(original: Any, status: int) -> None:
    """Sends the last events of a forked child, which exits this way and so runs no `atexit` hook."""
    try:
        debugger = pydevd.get_global_debugger()
        if debugger is not None:
            debugger.dispose_and_kill_all_pydevd_threads()
    finally:
        original(status)


class _TimeWithoutSleep:
    def sleep(self, seconds: float) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(time, name)


@around(pydevd.PyDB, "initialize_network")
def _connect_at_once(original: Any, debugger: Any, connection: Any, *args: Any, **options: Any) -> None:
    # A message that follows another would wait 44 ms under Nagle's algorithm.
    with contextlib.suppress(OSError, AttributeError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    clock, pydevd.time = pydevd.time, _TimeWithoutSleep()  # it ends by sleeping for 0.1 s
    try:
        original(debugger, connection, *args, **options)
    finally:
        pydevd.time = clock


@around(WriterThread, "_on_run")
def _write_in_batches(original: Any, writer: Any) -> None:
    """Sends all that waits in one piece. pydevd sleeps after each message, and sends its header apart."""
    waiting, unsent = writer._cmd_queue, []
    try:
        while True:
            command = waiting.get()
            if command.as_dict is not None:
                for listener in writer.py_db.dap_messages_listeners:
                    listener.before_send(command.as_dict)
                unsent.append(b"Content-Length: %d\r\n\r\n%b" % (len(command._as_bytes), command._as_bytes))
            afterwards = getattr(command, "_after_send", None) or ()
            if unsent and (afterwards or command.id == CMD_EXIT or waiting.empty() or len(unsent) >= _BATCH):
                writer.sock.sendall(b"".join(unsent))
                unsent.clear()
            for action in afterwards:
                action(writer.sock)
            if command.id == CMD_EXIT:
                return
    except Exception:
        if writer._WriterThread__terminate_on_socket_close:
            writer.py_db.dispose_and_kill_all_pydevd_threads()


@around(pydevd_frame_utils, "_extract_caret_anchors_in_bytes_from_line_segment")
@functools.lru_cache(maxsize=256)
def _parse_once(original: Any, segment: str) -> Any:
    """To find a frame's column it parses the line, for every frame at every stop."""
    return original(segment)


@around(PyDevdAPI, "run")
def _run_at_once(original: Any, api: Any, debugger: Any) -> None:
    original(api, debugger)
    wake = getattr(debugger, "_py_db_command_thread_event", None)
    if wake is not None:
        wake.set()


@around(PyDevdAPI, "request_stack")
def _stack_at_once(original: Any, *args: Any, **options: Any) -> None:
    # It waits 0.5 s for each thread to stop, which a blocked thread never does.
    original(*args, **{**options, "timeout": 0})
