"""Lets breakpoints fire in the files that pydevd skips by name, such as `queue.py` and `weakref.py`."""

from __future__ import annotations

import threading
from types import FrameType
from typing import Any

import pydevd
from pydevd_file_utils import canonical_normalized_path

from .. import frames
from .patching import around, send_unseen


@around(pydevd.PyDB, "_internal_get_file_type")
def _trace_where_wanted(original: Any, debugger: Any, names: tuple[str, str, str]) -> Any:
    """A project's own file of such a name is always traced, and a library's if it may hold a breakpoint."""
    kind = original(debugger, names)
    if kind != debugger.LIB_FILE:
        return kind
    # A bare name such as `run` or `get` is not meant for these files.
    proxies = list(debugger.function_breakpoint_name_to_breakpoint.values())
    is_qualified = any("." in each.func_name for proxy in proxies for each in proxy.same_named)
    is_wanted = is_qualified or debugger.breakpoints.get(names[1])
    return None if is_wanted or not frames.is_library(names[0]) else kind


@around(pydevd.PyDB, "get_file_type")
def _report_skipped_function(original: Any, debugger: Any, frame: FrameType, *args: Any) -> Any:
    """Says so when a function that a breakpoint names is met in a file that is not traced."""
    kind = original(debugger, frame, *args)
    proxies = debugger.function_breakpoint_name_to_breakpoint
    proxy = proxies.get(frame.f_code.co_name) if kind == debugger.LIB_FILE else None
    for name in (each.func_name for each in proxy.same_named) if proxy else ():
        if frame.f_code.co_filename.startswith("<"):
            if frames.is_named(frame, name):
                send_unseen("code", f"a `{name}` that was made by `exec` cannot be stopped in")
        elif "." not in name:
            send_unseen("code", f"`{frames.qualified_name(frame)}` stops only under that name, not `{name}`")
    return kind


@around(pydevd.PyDB, "on_breakpoints_changed")
def _decide_anew(original: Any, debugger: Any, *args: Any, **options: Any) -> None:
    known = debugger.get_cache_file_type()
    for key, kind in list(known.items()):
        if kind == debugger.LIB_FILE and key[1] != "<string>":
            known.pop(key, None)
    if debugger.breakpoints.get(canonical_normalized_path(threading.__file__)):
        send_unseen("code", "`threading` starts each thread, and may be loaded, before tracing begins")
    original(debugger, *args, **options)
