"""Runs tests in a copy of this process, so that each starts from the same state."""

from __future__ import annotations

import contextlib
import marshal
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from select import select
from typing import Any

from ...hidden import high_descriptor, silence_fork_warning

_HEADER_BYTES = 8


def can_fork() -> bool:
    """A copy would lack the program's other threads, which a test may need."""
    threading = sys.modules.get("threading")
    return hasattr(os, "fork") and not (threading and threading.active_count() > 1)


def results_of(work: Callable[[], Iterable[Any]], deadline: float) -> list[Any]:
    """What `work` yields by the `time.monotonic()` given. Where there is no fork, it runs in this process."""
    if sys.platform == "win32" or not can_fork():
        return list(work())
    reader, writer = os.pipe()
    random = sys.modules.get("random")
    state = random.getstate() if random and hasattr(random, "getstate") else None
    silence_fork_warning()
    child = os.fork()
    if not child:
        try:
            os.close(reader)
            if random and state:
                random.setstate(state)  # A fork seeds it anew.
            _send_all(work(), high_descriptor(writer))
        finally:
            os._exit(0)
    os.close(writer)
    try:
        return _receive_all(reader, deadline)
    finally:
        os.close(reader)
        with contextlib.suppress(OSError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _send_all(results: Iterable[Any], descriptor: int) -> None:
    with open(descriptor, "wb") as pipe:
        for result in results:
            data = marshal.dumps(result)
            pipe.write(len(data).to_bytes(_HEADER_BYTES, "big") + data)
            pipe.flush()
        pipe.write(bytes(_HEADER_BYTES))  # A child of the test's may keep the pipe open.


def _receive_all(descriptor: int, deadline: float) -> list[Any]:
    results: list[Any] = []
    buffer = bytearray()
    while select([descriptor], [], [], max(deadline - time.monotonic(), 0))[0]:
        data = os.read(descriptor, 1 << 16)
        if not data:
            break
        buffer += data
        while len(buffer) >= (end := _HEADER_BYTES + int.from_bytes(buffer[:_HEADER_BYTES], "big")):
            if end == _HEADER_BYTES:
                return results
            results.append(marshal.loads(buffer[_HEADER_BYTES:end]))
            del buffer[:end]
    return results
