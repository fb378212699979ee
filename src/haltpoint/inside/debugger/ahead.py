"""Saves a stop its round trips: it carries its top frames, and a step's locals are asked for beforehand."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from _pydevd_bundle.pydevd_net_command import NetCommand
from _pydevd_bundle.pydevd_net_command_factory_json import NetCommandFactoryJson
from _pydevd_bundle.pydevd_utils import get_non_pydevd_threads

from .patching import Message, answer, around, handlers

FRAMES = 8
_MISSED = "The step has not ended in that thread's top frame."


def _scopes_at_next_stop(debugger: Any, request: Message, stock: Callable[[], None]) -> None:
    """Keeps a `scopes` request that has a `threadId` in place of a frame. A forked child has none kept."""
    if earlier := vars(debugger).pop("kept_request", None):
        answer(debugger, earlier, {}, _MISSED)
    debugger.kept_request = request


@around(NetCommandFactoryJson, "make_thread_suspend_single_notification")
def _add_stack(original: Any, factory: Any, debugger: Any, thread_id: str, *args: Any) -> Any:
    stop = original(factory, debugger, thread_id, *args)
    body, top = stop.as_dict["body"], None
    with contextlib.suppress(Exception):  # The server then asks, and is told what is wrong.
        stack = factory.make_get_thread_stack_message(
            debugger, 0, thread_id, None, {}, must_be_suspended=True, levels=FRAMES
        )
        body["stack"] = stack.as_dict["body"]
        if body["reason"] != "step" and len(threads := get_non_pydevd_threads()) == 1:
            body["threads"] = [{"id": body["threadId"], "name": threads[0].name}]  # No other can start one.
        stop = NetCommand(stop.id, stop.seq, stop.as_dict, is_json=True)
        top = body["stack"]["stackFrames"][0]["id"]
    if request := vars(debugger).pop("kept_request", None):
        if top is not None and request["arguments"]["threadId"] == body["threadId"]:
            request["arguments"]["frameId"] = top
            handlers["scopes"](debugger, request, lambda: None)  # The thread answers as it begins to wait.
        else:
            answer(debugger, request, {}, _MISSED)
    return stop


handlers["haltpointScopesAtStop"] = _scopes_at_next_stop
