"""A breakpoint's callback through lldb's C++ interface, whose symbols are the same in every release.

Around each script callback, lldb compiles and runs several lines of Python and opens its streams anew. That
costs about as much as the rest of a hit.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import lldb

_SET_CALLBACK = (
    "_ZN4lldb12SBBreakpoint11SetCallbackEPFbPvRNS_9SBProcessERNS_8SBThreadERNS_20SBBreakpointLocationEES1_"
)
_THREAD_ID = "_ZNK4lldb8SBThread11GetThreadIDEv"
_kept: list[Any] = []
"""lldb has only their addresses."""


def set_callback(point: Any, should_stop: Callable[[Any], bool]) -> bool:
    """Has `should_stop` called with the frame of each hit. False if this lldb's library is out of reach."""
    try:
        import ctypes

        library = ctypes.CDLL(getattr(lldb._lldb, "__file__", None), getattr(os, "RTLD_NOLOAD", 0))
        install, thread_id, address = library[_SET_CALLBACK], library[_THREAD_ID], int(point.this)
    except (ImportError, AttributeError, OSError, TypeError):
        return False
    pointer, process = ctypes.c_void_p, point.GetTarget().GetProcess()
    kind = ctypes.CFUNCTYPE(ctypes.c_bool, pointer, pointer, pointer, pointer)
    install.argtypes, install.restype = [pointer, kind, pointer], None
    thread_id.argtypes, thread_id.restype = [pointer], ctypes.c_uint64

    def on_hit(baton: int, its_process: int, thread: int, location: int) -> bool:
        try:
            return should_stop(process.GetThreadByID(thread_id(thread)).GetFrameAtIndex(0))
        except Exception:  # ctypes would let the program run on, and the hit would be lost.
            return True

    _kept.append(kind(on_hit))
    install(address, _kept[-1], None)
    return True
