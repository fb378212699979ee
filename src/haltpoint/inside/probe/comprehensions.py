"""Keeps the variables of a comprehension that raises.

Since Python 3.12 a comprehension has no frame, and its variables are gone once an exception has left it.
"""

from __future__ import annotations

import sys
from types import CodeType, FrameType
from typing import Any

from .. import frames
from .captured import capture, text_of

_TOOL_IDS = (4, 3)  # those that no kind of tool is meant to take
_MAX_CODES, _MAX_KEPT, _CHARS = 2000, 64, 110

_names: dict[int, tuple[CodeType, dict[int, list[str]]]] = {}
"""By the id of a code object: for each line of a comprehension, the names that it binds."""
_kept: dict[tuple[int, int, int], dict[str, object]] = {}
"""By the ids of an exception and a frame, and the line. Copies are kept, so that finalizers run."""


def install() -> None:
    monitoring: Any = getattr(sys, "monitoring", None)
    tool = monitoring and next((each for each in _TOOL_IDS if monitoring.get_tool(each) is None), None)
    if not tool:
        return
    saves = frames.import_standard("opcode").opmap["LOAD_FAST_AND_CLEAR"]

    def on_raise(code: CodeType, offset: int, error: BaseException) -> None:
        try:
            known = _names.get(id(code))
            if known is None:
                if len(_names) > _MAX_CODES:
                    _names.clear()
                known = _names[id(code)] = code, _bound_names(code, saves)
            if known[1]:
                _keep(sys._getframe(1), known[1], error)
        except RecursionError:
            pass

    monitoring.use_tool_id(tool, "haltpoint")
    monitoring.register_callback(tool, monitoring.events.RAISE, on_raise)
    monitoring.set_events(tool, monitoring.events.RAISE)


def _bound_names(code: Any, saves: int) -> dict[int, list[str]]:
    """`saves` is the instruction that sets a variable aside. It has its comprehension's position."""
    found: dict[int, list[str]] = {}
    operations, arguments = code.co_code[::2], code.co_code[1::2]
    if saves in operations and len(code.co_varnames) < 256:
        for operation, argument, (first, last, _, _) in zip(operations, arguments, code.co_positions()):
            if operation == saves and first and argument < len(code.co_varnames):
                for line in range(first, last + 1):
                    found.setdefault(line, []).append(code.co_varnames[argument])
    return found


def _keep(frame: FrameType, names: dict[int, list[str]], error: BaseException) -> None:
    if frame.f_lineno not in names:
        return
    values, key = frames.read_locals(frame), (id(error), id(frame), frame.f_lineno)
    _kept.pop(key, None)
    _kept[key] = {
        name: capture(values[name], name, _CHARS) for name in names[frame.f_lineno] if name in values
    }
    for oldest in list(_kept)[:-_MAX_KEPT]:
        _kept.pop(oldest, None)


def variables(frame: FrameType, error: BaseException | None) -> dict[str, str]:
    """The text of each variable of the comprehension in which `error` arose in that frame."""
    return {name: text_of(value, name, _CHARS) for name, value in copies(frame, error).items()}


def copies(frame: FrameType, error: BaseException | None) -> dict[str, object]:
    """The same variables, as `capture` has copied them."""
    entry = error.__traceback__ if error is not None and _kept else None
    while entry is not None:
        if entry.tb_frame is frame and (kept := _kept.get((id(error), id(frame), entry.tb_lineno))):
            return kept
        entry = entry.tb_next
    return {}
