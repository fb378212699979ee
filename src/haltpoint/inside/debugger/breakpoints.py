"""Decides whether a breakpoint fires, and tells the server why one has not.

Stock pydevd fires when the condition *or* the hit condition holds, restarts its count whenever a file's
breakpoints are sent again, and knows functions by their bare names only.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

import pydevd
import pydevd_file_utils
from _pydevd_bundle.pydevd_api import PyDevdAPI
from _pydevd_bundle.pydevd_breakpoints import FunctionBreakpoint, LineBreakpoint
from _pydevd_bundle.pydevd_comm_constants import CMD_SET_BREAK, CMD_THREAD_SUSPEND

from .. import frames
from .patching import Message, send_event, take, wrap
from .turns import give_up_turn, take_turn


class Tally:
    """A breakpoint's conditions, and how often each stage of it has been passed."""

    def __init__(self, condition: str | None, hit_condition: str | None) -> None:
        self.condition = condition
        self.hit_condition = hit_condition and _compile(hit_condition.replace("@HIT@", "hit"))
        self.code: CodeType | None = None
        self.reached = self.matched = self.fired = 0
        self.reported: Message = {}

    def fires(self, debugger: Any, frame: FrameType, stops: bool = True) -> bool:
        if not self._holds(debugger, frame):
            return False
        if stops and take_turn() and not any(_tally(each) is self for _, each in _all(debugger)):
            give_up_turn()  # It was removed while this thread waited.
            return False
        self.fired += 1
        return True

    def _holds(self, debugger: Any, frame: FrameType) -> bool:
        self.reached += 1
        if self.condition:
            try:
                self.code = self.code or _compile(frames.as_in_class(self.condition, frame))
                if not frames.evaluate(self.code, frame):
                    return False
            except Exception as error:
                text = f"The condition `{self.condition}` raised {type(error).__name__}: {error}\n"
                send_event(debugger, "output", {"category": "important", "output": text})
                return True
        self.matched += 1
        return not self.hit_condition or eval(self.hit_condition, {"hit": self.matched})


def install() -> None:
    wrap(pydevd.PyDB, "handle_breakpoint_condition", _fires)
    wrap(pydevd.PyDB, "do_wait_suspend", _report_then_stop)
    wrap(pydevd.PyDB, "dispose_and_kill_all_pydevd_threads", _report_then_leave)
    wrap(PyDevdAPI, "set_function_breakpoints", _set_functions)
    take("setBreakpoints", _keep_tallies)
    take("setFunctionBreakpoints", _keep_tallies)
    LineBreakpoint.has_condition = FunctionBreakpoint.has_condition = True  # so that every pass is counted


def _compile(expression: str) -> CodeType:
    return compile(expression.strip(), "<condition>", "eval", dont_inherit=True)


def _tally(breakpoint: Any) -> Tally:
    if not hasattr(breakpoint, "tally"):
        breakpoint.tally = Tally(breakpoint.condition, breakpoint.hit_condition)
    return breakpoint.tally  # type: ignore[no-any-return]


def _fires(original: Any, debugger: Any, info: Any, breakpoint: Any, frame: FrameType) -> Any:
    if isinstance(breakpoint, LineBreakpoint):
        return _tally(breakpoint).fires(debugger, frame, stops=not breakpoint.is_logpoint)
    if not hasattr(breakpoint, "namesakes"):
        return original(debugger, info, breakpoint, frame)
    fired = [
        namesake
        for namesake in breakpoint.namesakes
        if frames.is_named(frame, namesake.func_name) and _tally(namesake).fires(debugger, frame)
    ]
    if fired:
        breakpoint.breakpoint_id = fired[0].breakpoint_id
    return bool(fired)


def _set_functions(original: Any, api: Any, debugger: Any, breakpoints: list[Any]) -> None:
    """Gives pydevd one stand-in for all the breakpoints that share a bare name."""
    stand_ins: dict[str, Any] = {}
    for breakpoint in breakpoints:
        name = breakpoint.func_name.rpartition(".")[2]
        if name not in stand_ins:
            policy = breakpoint.suspend_policy
            stand_ins[name] = FunctionBreakpoint(breakpoint.breakpoint_id, name, None, None, policy)
            stand_ins[name].namesakes = []
        stand_ins[name].namesakes.append(breakpoint)
    original(api, debugger, list(stand_ins.values()))


def _all(debugger: Any) -> Iterator[tuple[str, Any]]:
    """Each breakpoint with its file, which is empty for a function's."""
    for file, by_id in list(debugger.file_to_id_to_line_breakpoint.items()):
        for breakpoint in list(by_id.values()):
            yield file, breakpoint
    for stand_in in list(debugger.function_breakpoint_name_to_breakpoint.values()):
        for breakpoint in stand_in.namesakes:
            yield "", breakpoint


def _keep_tallies(debugger: Any, request: Message, stock: Callable[[], None]) -> None:
    def key(file: str, breakpoint: Any) -> tuple[object, ...]:
        place = breakpoint.line if file else breakpoint.func_name
        return file, place, breakpoint.condition, breakpoint.hit_condition

    before = {key(*entry): _tally(entry[1]) for entry in _all(debugger)}
    stock()
    for file, breakpoint in _all(debugger):
        if key(file, breakpoint) in before:
            breakpoint.tally = before[key(file, breakpoint)]


def _report(debugger: Any, loaded_files: set[str] | None = None) -> None:
    for file, breakpoint in _all(debugger):
        tally = _tally(breakpoint)
        counts: Message = {"reached": tally.reached, "matched": tally.matched, "fired": tally.fired}
        if file and loaded_files is not None:
            counts["loaded"] = file in loaded_files
        if counts != tally.reported:
            tally.reported = counts
            changed = {"id": breakpoint.breakpoint_id, "verified": True, "tally": counts}
            send_event(debugger, "breakpoint", {"reason": "changed", "breakpoint": changed})


def _report_then_stop(
    original: Any, debugger: Any, thread: Any, frame: FrameType, event: str, *args: Any, **options: Any
) -> None:
    # A thread that is held for another's stop passes its own breakpoint unseen.
    is_held = thread.stop_reason == CMD_THREAD_SUSPEND and event == "line"
    unseen = _line_breakpoint(debugger, frame) if is_held else None
    _report(debugger)
    original(debugger, thread, frame, event, *args, **options)
    info = thread.additional_info
    breakpoint = unseen and info.pydev_step_cmd == -1 and _line_breakpoint(debugger, frame)
    if not (breakpoint and _tally(breakpoint).fires(debugger, frame, stops=not breakpoint.is_logpoint)):
        return
    if breakpoint.is_logpoint:
        debugger.handle_breakpoint_expression(breakpoint, info, frame)
        send_event(debugger, "output", {"category": "stdout", "output": f"{info.pydev_message}\n"})
    else:
        debugger.set_suspend(thread, CMD_SET_BREAK, suspend_other_threads=True)
        debugger.do_wait_suspend(thread, frame, event, *args, **options)


def _line_breakpoint(debugger: Any, frame: FrameType) -> Any:
    file = pydevd_file_utils.get_abs_path_real_path_and_base_from_frame(frame)[1]
    return debugger.breakpoints.get(file, {}).get(frame.f_lineno)


def _report_then_leave(original: Any, debugger: Any, *args: Any, **options: Any) -> Any:
    if not debugger.pydb_disposed:
        wanted = {os.path.basename(file) for file, _ in _all(debugger)}
        _report(debugger, _loaded_files(wanted))
    return original(debugger, *args, **options)


def _loaded_files(names: set[str]) -> set[str]:
    files = [
        vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is type(sys)
    ]
    files += [key[1] for key in list(pydevd._CACHE_FILE_TYPE)]  # run without becoming a module
    return {
        pydevd_file_utils.canonical_normalized_path(file)
        for file in files
        if isinstance(file, str)
        and (os.path.normcase(os.path.basename(file)) in names or os.path.islink(file))
    }
