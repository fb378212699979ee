"""Traces a thread without the program noticing: it keeps its recursion headroom and its own tracer.

Python turns tracing off when a trace function raises, and then clears the frame's `f_trace`. An object put
there turns it on again as it is freed, which is how tracing survives an error that the program must get.
"""

from __future__ import annotations

import sys
from _thread import _local, get_ident
from collections.abc import Callable
from functools import partial, update_wrapper
from sys import gettrace as _gettrace
from sys import setrecursionlimit as _setrecursionlimit
from sys import settrace as _settrace
from types import FrameType, FunctionType, MethodType
from typing import Any

from . import frames
from .interpreter import StackMargin

Tracer = Callable[[FrameType, str, Any], Any]

MARGIN = 120
"""The frames that our tracer may use past the program's recursion limit."""
DISPLACED = "another tracer, such as coverage's, took the place of ours"
_HAS_THREAD_LIMIT = sys.version_info >= (3, 11)
_CAN_RESUME = 0x20 | 0x80 | 0x200  # generators, coroutines and async generators
_here = _local()


class _Thread:
    """One thread's two tracers: ours, and the program's."""

    def __init__(self, theirs: Any) -> None:
        self.ident, self.margin = get_ident(), StackMargin(MARGIN)
        self.counter, self.limit = self.margin.counter, 0
        self.theirs = theirs
        self.ours: Tracer | None = None
        self.on_displaced: Callable[[], None] | None = None
        self.local_tracer: Callable[[FrameType], Any] | None = None
        self.hook_number = 0
        self.is_on = False

    def arm(self) -> None:
        self.hook_number += 1
        self.is_on = True
        self.margin.take()
        hook: Any = partial(self.on_call)
        hook.token = _Token(self)
        _settrace(hook)

    def disarm(self) -> None:
        self.hook_number += 1
        self.is_on = False
        _settrace(self.theirs)
        self.margin.give_back()

    def settle(self) -> None:
        """Keeps our hook for as long as it has work: to trace, or to hide our frames from a Python tracer."""
        if self.ours is None and not issubclass(type(self.theirs), (FunctionType, MethodType)):
            self.disarm()
        elif not self.is_on:
            self.arm()

    def on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        counter = self.counter
        if not _HAS_THREAD_LIMIT or counter[0] < MARGIN or counter[1] != self.limit:
            self.margin.take()
            self.limit = counter[1]
            if self.margin.room() < -1 and not frames.is_ours(frame.f_code.co_filename):
                _overflow(frame)
        local = None
        try:
            if self.theirs is None and type(frame.f_trace) is not _Pair:
                return self.ours and self.ours(frame, event, argument)
            theirs = _their_part(frame.f_trace) if type(frame.f_trace) is _Pair else None
            frame.f_trace = own_tracer(frame)
            local = (self.ours and self.ours(frame, event, argument)) or frame.f_trace
            if self.theirs is not None and not frames.is_ours(frame.f_code.co_filename):
                frame.f_trace = _Pair(self, local, theirs)
                theirs = self.call_theirs(self.theirs, frame, event, argument)
            return local if theirs is None else _Pair(self, local, theirs)
        except BaseException as error:  # from the program's tracer, or from a signal handler
            frames.drop_our_entries(error)
            survive(frame, local)
            raise

    def displaced(self) -> None:
        """Gives up the thread, and reports that if we were tracing it."""
        if get_ident() == self.ident:
            self.margin.give_back()
        report, self.ours, self.theirs = self.ours and self.on_displaced, None, None
        if report:
            report()

    def call_theirs(self, tracer: Any, frame: FrameType, event: str, argument: Any) -> Any:
        """Calls a trace function of the program's, and returns the frame's next one."""
        own, frame.f_trace = frame.f_trace, tracer if event != "call" else _their_part(frame.f_trace)
        hook = _gettrace()
        try:
            result = tracer(frame, event, argument)
            return _their_part(frame.f_trace) if result is None else result
        except BaseException:
            self.theirs = None
            raise
        finally:
            frame.f_trace = own
            if self.is_on and _gettrace() is not hook:  # coverage's tracer puts itself back at every call
                self.arm()

    def adopt_frames(self, frame: FrameType | None) -> None:
        """Pairs each `f_trace` that the program has set by hand, as pdb does, with the one it replaced."""
        for each in frames.callers(frame) if self.local_tracer else ():
            ours, found = self.local_tracer and self.local_tracer(each), each.f_trace
            if type(found) is not _Pair and found != ours:
                each.f_trace = _Pair(self, ours, found)


class _Token:
    """Only the thread's trace function holds it, so it is freed when that is replaced or turned off."""

    def __init__(self, thread: _Thread) -> None:
        self.thread, self.number = thread, thread.hook_number

    # The defaults outlive this module's globals.
    def __del__(self, system: Any = sys, ident: Any = get_ident) -> None:
        thread = self.thread
        if self.number != thread.hook_number or system.is_finalizing():
            return
        thread.is_on = False
        if ident() != thread.ident:
            if thread.ident in system._current_frames():  # or else it was lost in a fork
                thread.displaced()
        elif (frame := system._getframe().f_back) is not None:  # or else it is ending
            if _gettrace() is None:  # A signal handler may have raised as a trace function began.
                frame.f_trace = _Rearm(thread, frame, frame.f_trace)
            else:
                thread.displaced()


class _Pair:
    """A frame's two trace functions."""

    def __init__(self, thread: _Thread, ours: Any, theirs: Any) -> None:
        self.thread, self.ours, self.theirs = thread, ours, theirs

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        thread = _current() or self.thread
        try:
            if self.ours is not None and event != "opcode":
                self.ours = self.ours(frame, event, argument) or self.ours
            if self.theirs is not None and (thread.theirs is not None or not thread.is_on):
                self.theirs = thread.call_theirs(self.theirs, frame, event, argument)
        except BaseException as error:
            frames.drop_our_entries(error)
            survive(frame, self if thread.theirs is not None else self.ours)
            raise
        return self


class _Rearm:
    """Sits in `f_trace`. If Python clears that before the frame goes on, an error turned tracing off."""

    def __init__(self, thread: _Thread, frame: FrameType, local: Any) -> None:
        self.thread, self.local = thread, local
        self.place, self.number = (id(frame), frame.f_lasti), thread.hook_number

    def __call__(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self.local

    def __del__(self, system: Any = sys) -> None:
        if self.number != self.thread.hook_number or system.is_finalizing():
            return
        frame = system._getframe().f_back
        if frame is not None and (id(frame), frame.f_lasti) == self.place:
            frame.f_trace = self.local
            self.thread.arm()
        else:
            self.thread.displaced()


def survive(frame: FrameType, local: Tracer | None) -> None:
    """Call it before raising from a trace function: tracing then goes on, with `local` for the frame."""
    thread = _current()
    if thread:
        thread.hook_number += 1
        frame.f_trace = _Rearm(thread, frame, local)


def _overflow(frame: FrameType) -> None:
    """Raises the RecursionError that the program alone would have got in place of this frame."""
    caller = frame.f_back
    if caller is not None:
        earlier, code = caller.f_trace, frame.f_code

        def cut_traceback(caller: FrameType, event: str, argument: Any) -> Any:
            caller.f_trace = earlier
            extra = argument[2].tb_next if event == "exception" and argument[2] else None
            if extra and extra.tb_frame.f_code is code:
                argument[2].tb_next = None
            return earlier and earlier(caller, event, argument)

        caller.f_trace = cut_traceback
    survive(frame, None)
    raise RecursionError("maximum recursion depth exceeded")


def _their_part(local: Any) -> Any:
    return local.theirs if type(local) is _Pair else local


def own_tracer(frame: FrameType) -> Any:
    """`frame.f_trace`, without the program's part."""
    local: Any = frame.f_trace
    return local.ours if type(local) is _Pair else local


def trace_frame(frame: FrameType, local: Tracer) -> None:
    """Sets our trace function for a frame that is running, and keeps the program's. Call `install` first."""
    thread, theirs = _current(), _their_part(frame.f_trace)
    frame.f_trace = _Pair(thread, local, theirs) if thread and theirs is not None else local


def after_return(frame: FrameType, local: Tracer) -> Tracer | None:
    """`local`'s answer to a return. A frame that has ended drops it, or it would count as garbage."""
    if frame.f_code.co_flags & _CAN_RESUME or frame.f_trace != local:
        return local
    frame.f_trace = None
    return None


def skip_lines(frame: FrameType) -> None:
    """Turns off a frame's line events, unless the program has a tracer that may want them."""
    thread = _current()
    if thread and thread.theirs is None:
        frame.f_trace_lines = False


def _current() -> _Thread | None:
    return getattr(_here, "thread", None)


def _take_over() -> _Thread:
    thread = _current()
    if thread is None:
        thread = _here.thread = _Thread(None)
    if not thread.is_on:
        thread.displaced()
        thread.theirs = _gettrace()
    return thread


def install(
    tracer: Tracer,
    on_displaced: Callable[[], None],
    local_tracer: Callable[[FrameType], Any] | None = None,
) -> None:
    """Traces this thread, as `sys.settrace(tracer)` would.

    `on_displaced` is called if a native tracer takes the thread, which ends our tracing of it.
    `local_tracer` gives our trace function for a running frame, to restore one that the program replaces.
    """
    stand_in()
    thread = _take_over()
    if thread.theirs is not None and not callable(thread.theirs):
        on_displaced()
        return
    thread.ours, thread.on_displaced, thread.local_tracer = tracer, on_displaced, local_tracer
    thread.settle()


def uninstall() -> None:
    """Ends our tracing of this thread. The program's goes on."""
    thread = _current()
    if thread and thread.is_on:
        thread.ours = thread.on_displaced = thread.local_tracer = None
        thread.settle()
    elif thread:
        thread.displaced()


def _program_settrace(function: Any, /) -> None:
    thread = _take_over()
    thread.adopt_frames(sys._getframe(1))
    thread.theirs = function
    thread.settle()


def _program_gettrace() -> Any:
    thread = _current()
    return thread.theirs if thread and thread.is_on else _gettrace()


def _program_setrecursionlimit(limit: int, /) -> None:
    thread = _current()
    if thread is None or not thread.is_on:
        return _setrecursionlimit(limit)
    counter, size = thread.margin.counter, thread.margin.size
    # Python refuses a limit below the depth, so it must see the depth of our caller.
    shift = 0 if not size else 1 if _HAS_THREAD_LIMIT else size - 1
    counter[0] += shift
    try:
        _setrecursionlimit(limit)
        if _HAS_THREAD_LIMIT:  # There may be no room for a call.
            counter[0], counter[1] = counter[0] + size, counter[1] + size
    finally:
        counter[0] -= shift


# As partials they do not become methods in a class, which the built-in functions do not either.
_STAND_INS = {
    original: update_wrapper(partial(replacement), original)  # type: ignore[arg-type]
    for original, replacement in (
        (_settrace, _program_settrace),
        (_gettrace, _program_gettrace),
        (_setrecursionlimit, _program_setrecursionlimit),
    )
}


def stand_in() -> None:
    """Replaces the functions of `sys` that would show or upset our tracing. `install` does it too."""
    for original, replacement in _STAND_INS.items():
        if getattr(sys, original.__name__) is original:
            setattr(sys, original.__name__, replacement)
