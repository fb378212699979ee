"""Keeps steps in the user's code, although pydevd runs with `justMyCode` off so that libraries can stop."""

from __future__ import annotations

from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import pydevd
from _pydevd_bundle import pydevd_comm_constants as commands
from _pydevd_bundle._debug_adapter.pydevd_base_schema import BaseSchema
from _pydevd_bundle.pydevd_api import PyDevdAPI

from ..frames import is_ours
from .patching import Message, answer, around, handlers

STEPS_OUT = (commands.CMD_STEP_RETURN, commands.CMD_STEP_RETURN_MY_CODE)
STEPS_OVER = (commands.CMD_STEP_OVER, commands.CMD_STEP_OVER_MY_CODE)
_STEPS = {
    "stepIn": (commands.CMD_STEP_INTO, commands.CMD_STEP_INTO_MY_CODE),
    "next": STEPS_OVER,
    "stepOut": STEPS_OUT,
}
"""For each request, pydevd's step that may end anywhere, and the one that ends in the user's code."""
CO_GENERATOR, CO_ITERABLE_COROUTINE = 0x20, 0x100  # `inspect` is slow to load.


def is_generator(code: CodeType) -> bool:
    """Whether it hands values to a caller, and does not suspend for an event loop."""
    return code.co_flags & (CO_GENERATOR | CO_ITERABLE_COROUTINE) == CO_GENERATOR


def _step(debugger: Any, request: Message, stock: Callable[[], None]) -> None:
    arguments = request["arguments"]
    thread_id = BaseSchema._dap_id_to_obj_id.get(arguments.get("threadId"))
    if not thread_id or arguments.get("targetId") is not None:
        return stock()  # It says what is wrong.
    anywhere, in_user_code = _STEPS[request["command"]]
    into_libraries = arguments.get("intoLibraries", True) and not debugger.get_use_libraries_filter()
    with debugger._main_lock:  # The thread waits for it, so the answer comes before any event of the step.
        PyDevdAPI().request_step(debugger, thread_id, anywhere if into_libraries else in_user_code)
        return answer(debugger, request, {})


@around(pydevd.PyDB, "in_project_scope")
def _count_main_as_user_code(original: Any, debugger: Any, frame: FrameType | None, *args: Any) -> Any:
    # Otherwise `stop_on_entry` finds nowhere to stop in an installed module.
    if type(frame) is FrameType and frame.f_globals.get("__name__") == "__main__":
        return not is_ours(frame.f_code.co_filename)
    return original(debugger, frame, *args)


handlers.update(dict.fromkeys(_STEPS, _step))
