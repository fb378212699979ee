"""Keeps steps in the user's code, although pydevd runs with `justMyCode` off so that libraries can stop."""

from __future__ import annotations

from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

import pydevd
from _pydevd_bundle import pydevd_comm_constants as commands
from _pydevd_bundle.pydevd_api import PyDevdAPI

from ..frames import is_ours
from .patching import Message, around, handlers

_IN_USER_CODE = {
    commands.CMD_STEP_INTO: commands.CMD_STEP_INTO_MY_CODE,
    commands.CMD_STEP_OVER: commands.CMD_STEP_OVER_MY_CODE,
    commands.CMD_STEP_RETURN: commands.CMD_STEP_RETURN_MY_CODE,
}
STEPS_OUT = (commands.CMD_STEP_RETURN, commands.CMD_STEP_RETURN_MY_CODE)
STEPS_OVER = (commands.CMD_STEP_OVER, commands.CMD_STEP_OVER_MY_CODE)
CO_GENERATOR, CO_ITERABLE_COROUTINE = 0x20, 0x100  # `inspect` is slow to load.
_into_libraries = False


def is_generator(code: CodeType) -> bool:
    """Whether it hands values to a caller, and does not suspend for an event loop."""
    return code.co_flags & (CO_GENERATOR | CO_ITERABLE_COROUTINE) == CO_GENERATOR


@around(PyDevdAPI, "request_step")
def _request_step(original: Any, api: Any, debugger: Any, thread_id: str, command: int) -> None:
    original(api, debugger, thread_id, command if _into_libraries else _IN_USER_CODE.get(command, command))


def _step(debugger: Any, request: Message, stock: Callable[[], None]) -> None:
    global _into_libraries
    _into_libraries = request["arguments"].get("intoLibraries", True)
    stock()


@around(pydevd.PyDB, "in_project_scope")
def _count_main_as_user_code(original: Any, debugger: Any, frame: FrameType | None, *args: Any) -> Any:
    # Otherwise `stop_on_entry` finds nowhere to stop in an installed module.
    if type(frame) is FrameType and frame.f_globals.get("__name__") == "__main__":
        return not is_ours(frame.f_code.co_filename)
    return original(debugger, frame, *args)


handlers.update(stepIn=_step, next=_step, stepOut=_step)
