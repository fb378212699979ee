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
from ..interpreter import own_locals
from . import modules
from .patching import Message, around, handlers, send_event
from .turns import give_up_turn, take_turn


class Tally:
    """A breakpoint's conditions, and how often it was reached, matched its condition, and fired."""

    def __init__(self, condition: str | None, hit_condition: str | None) -> None:
        self.condition = condition
        self.hit_condition = hit_condition and _compile(hit_condition.replace("@HIT@", "hit"))
        self.code: CodeType | None = None
        self.reached = self.matched = self.fired = 0
        self.reported: Message = {}

    def fires(self, debugger: Any, frame: FrameType, stops: bool = True) -> bool:
        """Counts one pass, and returns whether the breakpoint fires. One that `stops` waits for its turn."""
        if vars(debugger).get("process_id") not in (None, os.getpid()):
            return False  # A fork's hook runs before ours, while the child has no connection to resume it.
        if not self._conditions_hold(debugger, frame):
            return False
        if stops and take_turn() and all(_tally(each) is not self for _, each in _all_breakpoints(debugger)):
            give_up_turn()  # It was removed while this thread waited.
            return False
        self.fired += 1
        return True

    def _conditions_hold(self, debugger: Any, frame: FrameType) -> bool:
        self.reached += 1
        if self.condition:
            try:
                self.code = self.code or _compile(frames.mangle_private_names(self.condition, frame))
                if not frames.evaluate(self.code, frame):
                    return False
            except Exception as error:
                text = f"The condition `{self.condition}` raised {type(error).__name__}: {error}\n"
                send_event(debugger, "output", {"category": "important", "output": text})
                return True
        self.matched += 1
        return not self.hit_condition or eval(self.hit_condition, {"hit": self.matched})


@around(pydevd.PyDB, "__init__")
def _note_process(original: Any, debugger: Any, *args: Any, **options: Any) -> None:
    debugger.process_id = os.getpid()
    original(debugger, *args, **options)


def count_every_pass() -> None:
    """Has pydevd ask `_fires` about breakpoints that have no condition, too."""
    LineBreakpoint.has_condition = FunctionBreakpoint.has_condition = True


def _compile(expression: str) -> CodeType:
    return compile(expression.strip(), "<condition>", "eval", dont_inherit=True)


def _tally(breakpoint: Any) -> Tally:
    if not hasattr(breakpoint, "tally"):
        breakpoint.tally = Tally(breakpoint.condition, breakpoint.hit_condition)
    return breakpoint.tally  # type: ignore[no-any-return]


@around(pydevd.PyDB, "handle_breakpoint_condition")
def _fires(original: Any, debugger: Any, info: Any, breakpoint: Any, frame: FrameType) -> Any:
    if isinstance(breakpoint, LineBreakpoint):
        return _tally(breakpoint).fires(debugger, frame, stops=not breakpoint.is_logpoint)
    if not hasattr(breakpoint, "same_named"):
        return original(debugger, info, breakpoint, frame)
    fired = [
        each
        for each in breakpoint.same_named
        if frames.is_named(frame, each.func_name) and _tally(each).fires(debugger, frame)
    ]
    if fired:
        breakpoint.breakpoint_id = fired[0].breakpoint_id
    if fired and modules.is_dropped(frame):
        modules.stop(debugger, breakpoint, frame)
        return False
    return bool(fired)


@around(pydevd.PyDB, "handle_breakpoint_expression")
def _log(original: Any, debugger: Any, breakpoint: Any, info: Any, frame: FrameType) -> Any:
    with own_locals(frame):
        return original(debugger, breakpoint, info, frame)


@around(PyDevdAPI, "set_function_breakpoints")
def _set_functions(original: Any, api: Any, debugger: Any, breakpoints: list[Any]) -> None:
    """Gives pydevd one proxy for all the function breakpoints that share a bare name."""
    proxies: dict[str, Any] = {}
    for breakpoint in breakpoints:
        name = breakpoint.func_name.rpartition(".")[2]
        if name not in proxies:
            policy = breakpoint.suspend_policy
            proxies[name] = FunctionBreakpoint(breakpoint.breakpoint_id, name, None, None, policy)
            proxies[name].same_named = []
        proxies[name].same_named.append(breakpoint)
    original(api, debugger, list(proxies.values()))
    modules.watch(debugger, proxies.get(modules.NAME))


def _all_breakpoints(debugger: Any) -> Iterator[tuple[str, Any]]:
    """Each breakpoint with its file, which is empty for a function's."""
    for file, by_id in list(debugger.file_to_id_to_line_breakpoint.items()):
        for breakpoint in list(by_id.values()):
            yield file, breakpoint
    for proxy in list(debugger.function_breakpoint_name_to_breakpoint.values()):
        for breakpoint in proxy.same_named:
            yield "", breakpoint


def any_unfired(debugger: Any) -> bool:
    return any(not _tally(each).fired for _, each in _all_breakpoints(debugger))


def _keep_tallies(debugger: Any, request: Message, stock: Callable[[], None]) -> None:
    """Sets breakpoints as pydevd does, but those that are unchanged keep their counts."""

    def key(file: str, breakpoint: Any) -> tuple[object, ...]:
        place = breakpoint.line if file else breakpoint.func_name
        return file, place, breakpoint.condition, breakpoint.hit_condition

    before = {key(*entry): _tally(entry[1]) for entry in _all_breakpoints(debugger)}
    stock()
    for file, breakpoint in _all_breakpoints(debugger):
        if key(file, breakpoint) in before:
            breakpoint.tally = before[key(file, breakpoint)]


def _send_tallies(debugger: Any, loaded_files: set[str] | None = None) -> None:
    for file, breakpoint in _all_breakpoints(debugger):
        tally = _tally(breakpoint)
        counts: Message = {"reached": tally.reached, "matched": tally.matched, "fired": tally.fired}
        if file and loaded_files is not None:
            counts["loaded"] = file in loaded_files
        if counts != tally.reported:
            tally.reported = counts
            changed = {"id": breakpoint.breakpoint_id, "verified": True, "tally": counts}
            send_event(debugger, "breakpoint", {"reason": "changed", "breakpoint": changed})


@around(pydevd.PyDB, "do_wait_suspend")
def _report_then_stop(
    original: Any, debugger: Any, thread: Any, frame: FrameType, event: str, *args: Any, **options: Any
) -> None:
    # pydevd misses the breakpoint of a thread that it has suspended on that line for another thread's stop.
    is_suspended = thread.stop_reason == CMD_THREAD_SUSPEND and event == "line"
    missed = _line_breakpoint(debugger, frame) if is_suspended else None
    _send_tallies(debugger)
    original(debugger, thread, frame, event, *args, **options)
    info = thread.additional_info
    breakpoint = missed and info.pydev_step_cmd == -1 and _line_breakpoint(debugger, frame)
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


@around(pydevd.PyDB, "dispose_and_kill_all_pydevd_threads")
def _report_then_disconnect(original: Any, debugger: Any, *args: Any, **options: Any) -> Any:
    if not debugger.pydb_disposed:
        wanted = {os.path.basename(file) for file, _ in _all_breakpoints(debugger)}
        loaded = _loaded_files(wanted)
        for file in loaded:  # It may be another copy of a breakpoint's file.
            send_event(debugger, "loadedSource", {"reason": "new", "source": {"path": file}})
        _send_tallies(debugger, loaded)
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


handlers.update(setBreakpoints=_keep_tallies, setFunctionBreakpoints=_keep_tallies)
