"""Describes a crash in native code, from inside the signal handler. Only Linux has one."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import struct
import sys
from collections.abc import Callable
from typing import Any

from .. import commandline
from . import stacks

_SIGNALS = ("SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT")
_FLAGS = 0x4 | 0x08000000 | 0x40000000  # SA_SIGINFO, SA_ONSTACK, SA_NODEFER
_STACK_BYTES = 1 << 20
_TIMEOUT_SECONDS = 3
_COUNTER_OFFSETS = {"x86_64": 168, "aarch64": 440}  # of the program counter in a ucontext_t


def install(send: Callable[..., None], send_trace: Callable[[], None]) -> None:
    """Handles crash signals. Enable `faulthandler` first: it gets the signal next, or if we crash too."""
    if sys.platform != "linux":
        return
    offset = _COUNTER_OFFSETS.get(os.uname().machine)
    if offset is None:
        return
    try:
        import ctypes
    except ImportError:
        return
    libc: Any = ctypes.PyDLL(None)
    earlier = {name: ctypes.create_string_buffer(256) for name in _SIGNALS}

    folder = os.path.realpath("/proc/self/cwd")

    def handle(number: int, info: int, context: int) -> None:
        for name, action in earlier.items():
            libc.sigaction(getattr(_signal, name), action, None)
        libc.alarm(_TIMEOUT_SECONDS)  # The crash may have left a lock held that we need.
        title = next(name for name in _SIGNALS if getattr(_signal, name) == number)
        is_fault = ctypes.c_int.from_address(info + 8).value > 0
        if is_fault:
            title += f" (fault address: {ctypes.c_size_t.from_address(info + 16).value:#x})"
        try:
            send(crash={"title": title, "frames": [], "signal": number})
            native = _native_frames(ctypes, libc, ctypes.c_size_t.from_address(context + offset).value)
            python = stacks.describe(stacks.live(sys._getframe()))
            start = {"command": _command(), "folder": folder}
            send(crash={"title": title, "frames": native + python, "signal": number, **start})
            send_trace()
        finally:
            libc.alarm(0)
            if not is_fault:  # A fault comes again by itself.
                libc["raise"](number)

    handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(handle)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(handler))  # It must outlast the interpreter's shutdown.
    libc.malloc.restype = ctypes.c_void_p
    if stack := libc.malloc(ctypes.c_size_t(_STACK_BYTES)):  # A buffer of ctypes' would be written all over.
        libc.sigaltstack(struct.pack("PiN", stack, 0, _STACK_BYTES), None)
    action = struct.pack("P128xiP", ctypes.cast(handler, ctypes.c_void_p).value, _FLAGS, 0)
    for name in _SIGNALS:
        libc.sigaction(getattr(_signal, name), action, earlier[name])


def _command() -> list[str]:
    """What starts this process again, without the probe."""
    script = getattr(sys.modules["__main__"], "__file__", "")
    words = commandline.own_words()
    return [sys.executable, *(script if each.endswith(".pyc") else each for each in words[1:])]


def _native_frames(ctypes: Any, libc: Any, counter: int) -> list[stacks.Data]:
    """The frames from the crash up to the interpreter. The server turns their addresses into lines."""
    addresses = (ctypes.c_size_t * 96)()
    found = list(addresses[: libc.backtrace(addresses, len(addresses))]) if hasattr(libc, "backtrace") else []
    described = []
    for address in found[found.index(counter) :][:12] if counter in found else [counter]:
        frame = {"name": "?", "file": None, "line": None}
        info = (ctypes.c_size_t * 4)()
        if not libc.dladdr(ctypes.c_size_t(address), info):
            described.append({**frame, "address": hex(address)})
            continue
        library = os.fsdecode(ctypes.string_at(info[0]))
        if described and os.path.basename(library).startswith(("python", "libpython", "libffi", "_ctypes")):
            break
        name = ctypes.string_at(info[2]).decode(errors="replace") if info[2] else "?"
        within = address - info[1] - (address != counter)
        described.append({**frame, "name": name, "library": library, "address": hex(within)})
    return described
