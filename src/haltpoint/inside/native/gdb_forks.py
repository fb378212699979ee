"""Tells the server of each fork, and keeps the session alive when gdb follows the child."""

from __future__ import annotations

import sys
from typing import Any

import gdb
from gdb.dap import events, state
from gdb.dap.server import send_event

from .in_gdb import run

_set_own_thread = state.set_thread


class _Forked(gdb.Function):  # type: ignore[misc]
    def invoke(self) -> bool:
        follows_child = gdb.parameter("follow-fork-mode") == "child"
        send_event("forked", {"parent": gdb.selected_inferior().pid, "followsChild": follows_child})
        return False


def _on_exit(event: Any) -> None:
    """gdb's DAP takes the leaving of a parent for the program's end."""
    if not any(each.pid for each in gdb.inferiors() if each.num != event.inferior.num):
        events._on_exit(event)


def _set_thread(thread_id: int) -> None:
    """gdb's DAP gives out global numbers, and looks them up among the current process's own."""
    for thread in gdb.selected_inferior().threads():
        if thread.global_num == thread_id:
            thread_id = thread.num
            break
    _set_own_thread(thread_id)


def install() -> None:
    _Forked("_haltpoint_forked")
    for kind in ("fork", "vfork"):
        run(f"catch {kind}")
        run("condition $bpnum $_haltpoint_forked()")
    for name, module in list(sys.modules.items()):
        if name.startswith("gdb.dap.") and hasattr(module, "set_thread"):
            vars(module)["set_thread"] = _set_thread
    gdb.events.exited.disconnect(events._on_exit)
    gdb.events.exited.connect(_on_exit)
