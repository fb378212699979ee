"""Runs a program with its frames traced, and records a moment before each line."""

from __future__ import annotations

import _thread
import atexit
import dis
import json
import os
import sys
import threading
from collections import deque
from itertools import repeat
from operator import is_
from types import CodeType, FrameType, TracebackType
from typing import Any, TypedDict

from .. import frames, masking, preview
from ..guarded import exception_text
from ..program import Program
from ..testing import Tests
from .heap import Heap, View, encode, is_watchable
from .tape import ChunkWriter

WATCHED_FRAMES, MAX_VARIABLES = 8, 100
"""How many of a thread's innermost frames have their objects and globals watched."""
_GLOBAL_USES = ("LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME", "STORE_NAME", "DELETE_NAME")
_NOT_ERRORS = (StopIteration, StopAsyncIteration, GeneratorExit)
_UNSET = object()


class Config(TypedDict):
    folder: str
    limit: int  # in bytes
    packages: list[str]  # the libraries to record too
    redact: bool


class Code:
    def __init__(self, number: int, code: CodeType, is_module: bool) -> None:
        self.number, self.code, self.is_module = number, code, is_module
        used = (each.argval for each in dis.get_instructions(code) if each.opname in _GLOBAL_USES)
        self.globals = [name for name in dict.fromkeys(used) if not name.startswith("__")][:MAX_VARIABLES]
        self.cells = (*code.co_cellvars, *code.co_freevars)


class Thread:
    def __init__(self, number: int) -> None:
        self.number, self.name = number, threading.current_thread().name
        self.stack: list[Call] = []

    def record(self) -> str:
        top = self.stack[-1] if self.stack else None
        return f"T{self.number} [{top.number if top else 0},{top.line if top else 0},{encode(self.name)}]"


class Call:
    """One frame, from its start to its end, through any suspensions."""

    def __init__(self, recorder: Recorder, number: int, code: Code) -> None:
        self.recorder, self.number, self.code = recorder, number, code
        self.frame: Any = None
        self.thread: Any = None
        self.start_record = self.suffix = ""
        self.line = 0
        self.kind = "c"  # of its latest event: call, line or exception (x)
        self.values: dict[str, Any] = {}
        self.views: dict[str, View] = {}
        self.locals: dict[str, Any] = {}
        self.globals: list[Any] = []

    def trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        recorder = self.recorder
        if recorder.is_stopped or self.frame is None:
            return None
        with recorder.lock:
            try:
                self._record(frame, event, argument)
            except RecursionError:
                recorder.stop("the program's stack was full")
            except OSError as error:
                recorder.stop(str(error))
        return self.trace

    def _record(self, frame: FrameType, event: str, argument: Any) -> None:
        self.line = frame.f_lineno or self.line
        if event == "line":
            self.recorder.record_moment(self, "c" if self.kind == "c" else "l")
            self.kind = "l"
        elif event == "return":
            is_unwinding = self.kind == "x" or dis.opname[frame.f_code.co_code[frame.f_lasti]] == "RERAISE"
            if not (is_unwinding and argument is None):
                self.assign("(return)", argument)
                self.recorder.record_moment(self, "r")
            self.recorder.leave(self)
        elif argument[2] is not None and argument[0] not in _NOT_ERRORS:
            self.recorder.raised(self, argument[1], argument[2])

    def assign(self, name: str, value: Any) -> None:
        """Records a variable's new value, or its deletion for `_UNSET`. A global's name starts with `g:`."""
        heap, view = self.recorder.heap, self.views.pop(name, None)
        is_global = name.startswith("g:")
        if value is _UNSET or (is_global and frames.is_definition(value)):
            if self.values.pop(name, _UNSET) is not _UNSET:
                self.recorder.records.append(f"={self.number} {name} -")
        elif name in self.values or len(self.values) < 2 * MAX_VARIABLES:
            self.values[name] = value
            self.recorder.records.append(f"={self.number} {name} {encode(value, name)}")
            if type(value) is not int and is_watchable(value):
                self.views[name] = heap.watch(value, name, is_global)
        if view:
            heap.release(view, is_replaced=is_global)

    def read_locals(self) -> None:
        now, before = self.frame.f_locals, self.locals
        if type(now) is not dict and not self.frame.f_code.co_flags & 1:
            return  # A class body's namespace may be the program's own mapping.
        for name, value in now.items():
            if before.get(name, _UNSET) is not value:
                before[name] = value
                if type(name) is str and name.isidentifier():
                    self.assign(name, value)
        if len(before) != len(now):
            for name in [name for name in before if name not in now]:
                del before[name]
                self.assign(name, _UNSET)

    def read_globals(self) -> None:
        names = self.code.globals
        now = list(map(self.frame.f_globals.get, names, repeat(_UNSET)))
        if not all(map(is_, now, self.globals)):
            for name, value, before in zip(names, now, self.globals):
                if value is not before:
                    self.assign(f"g:{name}", value)
            self.globals = now

    def watch(self) -> None:
        self.globals, self.locals = [_UNSET] * len(self.code.globals), {}
        if not self.code.is_module:
            self.read_locals()
        self.recorder.watched[self] = None

    def unwatch(self, is_leaving: bool) -> None:
        """Stops watching the frame. If it lives on, its globals and cells are recorded as unknown."""
        self.recorder.watched.pop(self, None)
        for view in self.views.values():
            self.recorder.heap.release(view)
        self.views = {}
        if is_leaving:
            self.values, self.locals, self.globals = {}, {}, []
            return
        for name in [name for name in self.values if name.startswith("g:") or name in self.code.cells]:
            del self.values[name]
            self.recorder.records.append(f'={self.number} {name} ["?","",""]')


class Recorder:
    def __init__(self, config: Config) -> None:
        self.writer = ChunkWriter(config["folder"], config["limit"])
        self.records: list[str] = []
        self.heap = Heap(self.records)
        self.watched: dict[Call, None] = {}
        self.lock = _thread.RLock()
        self.is_stopped = False
        self.printed = self._printed_before = 0
        self._packages = {f"{name.replace('-', '_').lower()}.": name for name in config["packages"]}
        self._codes: dict[int, tuple[CodeType, Code | None]] = {}
        self._threads: dict[int, Thread] = {}
        self._latest_thread: Thread | None = None
        self._call_count = self._thread_count = 0
        self._errors: deque[tuple[int, type, int]] = deque(maxlen=50)

    def enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        """The trace function for calls. Returns the frame's own, or None if its code is not recorded."""
        known = self._codes.get(id(frame.f_code))
        if self.is_stopped or (known and not known[1]):
            return None
        with self.lock:
            code = known[1] if known else self._register_code(frame)
            if code is None:
                return None
            call = getattr(frame.f_trace, "__self__", None)
            if type(call) is not Call:
                self._call_count += 1
                call = Call(self, self._call_count, code)
            thread = self._threads.get(_thread.get_ident()) or self._new_thread()
            stack = thread.stack
            caller = f"{stack[-1].number} {stack[-1].line}" if stack else "0 0"
            call.frame, call.thread, call.line = frame, thread, frame.f_lineno
            call.start_record = f"F{call.number} {code.number} {caller}"
            call.suffix = f" {call.number} {thread.number} {len(stack)} "
            self.records.append(call.start_record)
            stack.append(call)
            call.watch()
            if len(stack) > WATCHED_FRAMES:
                stack[-WATCHED_FRAMES - 1].unwatch(is_leaving=False)
            return call.trace

    def _new_thread(self) -> Thread:
        own = threading.current_thread()
        if "_recorded_as" not in vars(own):
            self._thread_count += 1
            vars(own)["_recorded_as"] = self._thread_count
        return self._threads.setdefault(_thread.get_ident(), Thread(vars(own)["_recorded_as"]))

    def _register_code(self, frame: FrameType) -> Code | None:
        code, file = frame.f_code, frame.f_code.co_filename
        module = f"{frame.f_globals.get('__name__')}.".lower()
        is_own = not (frames.is_standard(file) or frames.is_installed(file)) or module == "__main__."
        packages = [name for prefix, name in self._packages.items() if module.startswith(prefix)]
        is_wanted = (is_own or packages) and not frames.is_ours(file)
        registered = None
        if is_wanted and not file.startswith("<"):
            registered = Code(len(self._codes) + 1, code, frame.f_locals is frame.f_globals)
            self.writer.add_fact(
                code=registered.number,
                name=code.co_name,
                qualified=frames.qualified_name(frame),
                file=os.path.abspath(file),
                packages=packages,
            )
        self._codes[id(code)] = (code, registered)
        return registered

    def leave(self, call: Call) -> None:
        stack = call.thread.stack
        while call.frame is not None:
            ended = stack.pop()
            self.records.append(f"X{ended.number}")
            ended.unwatch(is_leaving=True)
            ended.frame, ended.kind = None, "l"
            if len(stack) >= WATCHED_FRAMES:
                stack[-WATCHED_FRAMES].watch()
        if not stack:
            self.records.append(call.thread.record())
            self._threads.pop(_thread.get_ident(), None)
            self._latest_thread = None if self._latest_thread is call.thread else self._latest_thread

    def raised(self, call: Call, error: BaseException, traceback: TracebackType) -> None:
        # By its id, since holding an exception would keep its frames alive.
        passed = [frame.f_code for frame, _ in frames.walk_traceback(traceback)][1:]
        is_new = not any(self._codes.get(id(code), (None, None))[1] for code in passed[:200])
        if is_new:
            self._errors.append((id(error), type(error), self.writer.moment))
        text = preview.passing_exception_text(error)[:3000]
        text = (masking.mask(text) if preview.redact else text)[:500]
        stage = "raised" if is_new else "passing"
        self.records.append(f'={call.number} (exception) ["t","{stage}",{json.dumps(text)}]')
        self.record_moment(call, "x")
        self.records.append(f"={call.number} (exception) -")
        call.kind = "x"

    def failed(self, error: BaseException, test: str) -> None:
        moments = [moment for key, kind, moment in self._errors if key == id(error) and kind is type(error)]
        if not self.is_stopped:
            moment = moments[-1] if moments else None
            self.writer.add_fact(failure=exception_text(error)[:2000], test=test, moment=moment)

    def record_moment(self, call: Call, kind: str) -> None:
        """Writes what has changed, then the moment itself: a call, line, return or exception (c, l, r, x)."""
        records, thread = self.records, call.thread
        if not call.code.is_module:
            call.read_locals()
        for each in self.watched:
            if each.code.globals:
                each.read_globals()
            if each.code.cells and each is not call:
                each.read_locals()
        self.heap.check()
        if thread is not self._latest_thread:
            records += [each.record() for each in (self._latest_thread, thread) if each]
            self._latest_thread = thread
        if self.printed != self._printed_before:
            self._printed_before = self.printed
            records.append(f">{self.printed}")
        if self.writer.is_full:
            self.writer.begin_chunk(self._state())
            records[:] = [each for each in records if " (exception) [" in each[:30]]
        records.append(f"@{call.code.number} {call.line}{call.suffix}{kind}")
        self.writer.add_moment(records)
        records.clear()

    def _state(self) -> list[str]:
        state = [f">{self.printed}", *self.heap.state()]
        for thread in self._threads.values():
            state.append(thread.record())
            for call in thread.stack:
                state.append(call.start_record)
                state += [f"={call.number} {name} {encode(each, name)}" for name, each in call.values.items()]
        return state

    def stop(self, why: str = "") -> None:
        self.is_stopped = True
        if why:
            self.writer.add_fact(stopped=why)

    def count_output(self, stream: Any) -> None:
        def write(text: str) -> Any:
            written = original(text)
            self.printed += len(text) + (text.count("\n") if os.name == "nt" else 0)
            return written

        original, stream.write = stream.write, write


def main(config: Config, program: Program) -> None:
    preview.redact, preview.run_reprs = config["redact"], False
    recorder = Recorder(config)
    for stream in (sys.stdout, sys.stderr):
        recorder.count_output(stream)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=recorder.stop)

    @atexit.register
    def finish() -> None:
        if sys.gettrace() != recorder.enter and not recorder.is_stopped:
            recorder.stop("the trace function was taken away, by a full stack or by the program")
        sys.settrace(None)
        recorder.writer.add_fact(printed=recorder.printed)

    Tests(recorder.failed, on_tracer_taken=lambda text: None).install()
    program.on_uncaught(recorder.failed)
    program.shared_modules = ("threading",)
    threading.settrace(recorder.enter)
    sys.settrace(recorder.enter)
