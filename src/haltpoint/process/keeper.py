"""The keeper: a process that looks after a Windows process tree once the server has died or released it.

It runs as `python -I -S keeper.py`, and inherits the handles that its arguments name. Its stdin is a pipe
from the server, and it starts work when that closes.

    drain OUTPUT...                        reads a released tree's output, so that its writes do not fail
    detach CHILD REQUESTS REPLIES OTHER... writes the last messages that it was given, one JSON list a line

To detach, it also inherits the tree's job, so the system kills the tree only when the keeper exits.
"""

import _winapi
import contextlib
import ctypes
import json
import struct
import sys
import threading

assert sys.platform == "win32"

REPLY_SECONDS = 0.5
FINISH_SECONDS = 3.0
_PENDING = 997  # ERROR_IO_PENDING


def drain(handle: int, has_read: threading.Event) -> None:
    """Reads and discards until the handle closes, and sets `has_read` after each read."""
    kernel, file = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.c_void_p(handle)
    data, count = ctypes.create_string_buffer(1 << 16), ctypes.c_ulong()
    # An OVERLAPPED. The event's low bit keeps these reads from being reported to the server's loop.
    state = ctypes.create_string_buffer(
        struct.pack("PPQP", 0, 0, 0, kernel.CreateEventW(None, 1, 0, None) | 1)
    )
    while kernel.ReadFile(file, data, len(data), None, state) or ctypes.get_last_error() == _PENDING:
        if not (kernel.GetOverlappedResult(file, state, ctypes.byref(count), True) and count.value):
            return
        has_read.set()


def send_detach_requests(messages: list[str], child: int, requests: int, replies: int, *others: int) -> None:
    answered = threading.Event()
    for handle in (replies, *others):
        has_read = answered if handle == replies else threading.Event()
        threading.Thread(target=drain, args=(handle, has_read), daemon=True).start()
    with contextlib.suppress(OSError):
        for message in messages:
            answered.clear()
            writing, _ = _winapi.WriteFile(requests, bytes.fromhex(message), overlapped=True)
            _winapi.WaitForSingleObject(writing.event, int(REPLY_SECONDS * 1000))
            answered.wait(REPLY_SECONDS)
    if requests != replies:
        _winapi.CloseHandle(requests)
    _winapi.WaitForSingleObject(child, int(FINISH_SECONDS * 1000))


def main(mode: str, handles: list[int]) -> None:
    latest = b"[]"
    for line in sys.stdin.buffer:
        latest = line if line.endswith(b"\n") else latest
    if mode == "detach":
        send_detach_requests(json.loads(latest), *handles)
        return
    for handle in handles:
        threading.Thread(target=drain, args=(handle, threading.Event())).start()


if __name__ == "__main__":
    main(sys.argv[1], [int(word) for word in sys.argv[2:]])
