"""Runs a program with its frames traced, and records a moment before each line."""

from __future__ import annotations

import atexit
import json
import os
import sys
from _thread import _local, allocate_lock, get_ident
from collections import deque
from functools import partial
from itertools import islice
from os import getpid
from types import CodeType, FrameType, TracebackType
from typing import Any, TypedDict

from .. import frames, masking, preview, tracing
from ..guarded import exception_text
from ..importing import after_import
from ..program import Program
from ..testing import Tests
from .calls import Call, Thread
from .codes import Code
from .heap import Heap
from .signals import Signals
from .tape import ChunkWriter

WATCHED_FRAMES, WATCHED_THREADS = 8, 16
"""Objects and globals are watched in so many innermost frames, of so many threads that ran last."""
_MOST_FRAMES = 12
"""A frame stays watched up to this far out, or every short call would have one read anew."""
_TURN_SECONDS = 0.001
_OUR_FAULTS = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
"""Any other may be the program's, such as one that a timeout throws into a thread."""
_RUNNERS = ("pytest.__main__", "unittest.__main__")


class Config(TypedDict):
    folder: str
    limit: int  # in bytes
    packages: list[str]  # the libraries to record too
    redact: bool


class Recorder:
    def __init__(self, config: Config) -> None:
        self.writer = ChunkWriter(config["folder"], config["limit"])
        self.records: list[str] = []
        self.heap = Heap(self.records)
        self.watched: dict[Call, None] = {}
        # Not an RLock, which eventlet would replace with one of its own.
        self._lock, self._lock_owner = allocate_lock(), 0
        self._never_free = allocate_lock()
        self._never_free.acquire()
        self.is_stopped = False
        self._process_id = getpid()
        self._forks: list[None] = []  # one for each that is under way
        self.printed = self._printed_before = 0
        self._packages = {f"{name.replace('-', '_').lower()}.": name for name in config["packages"]}
        self._codes: dict[int, tuple[CodeType, Code | None]] = {}
        self._threads: dict[int, Thread] = {}
        self._watched_threads: dict[Thread, None] = {}
        self.running: Thread | None = None
        self._latest_thread: Thread | None = None
        self._here, self._main_ident = _local(), get_ident()
        self._signals = Signals()
        self._notes: set[str] = set()
        self._call_count = self._thread_count = 0
        self._errors: deque[tuple[int, int, int]] = deque(maxlen=50)

    def start(self) -> None:
        """Records this thread and each new one, until the interpreter exits."""
        atexit.register(self.close)
        after_import("threading", self._trace_new_threads)
        self._signals.install()
        if hasattr(os, "register_at_fork"):
            begin = partial(self._forks.append, None)
            os.register_at_fork(before=begin, after_in_parent=self._forks.pop, after_in_child=self.stop)
        self._trace_thread()

    def _trace_thread(self) -> None:
        if not self.is_stopped and not hasattr(self._here, "is_traced"):
            self._here.is_traced = True
            tracing.install(self.enter, self._on_displaced, self._local_tracer)

    def _on_displaced(self) -> None:
        self.note(f"{tracing.DISPLACED}, so the rest of a thread is not recorded")

    def _local_tracer(self, frame: FrameType) -> Any:
        return next((call.trace for call in self.watched.copy() if call.frame is frame), None) or (
            local if type(getattr(local := tracing.own_tracer(frame), "__self__", None)) is Call else None
        )

    def enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        """The trace function for calls. Returns the frame's own, or None if its code is not recorded."""
        known = self._codes.get(id(frame.f_code))
        return None if known and not known[1] else self.locked(self._enter, frame, event, argument)

    def locked(self, record: tracing.Tracer, frame: FrameType, event: str, argument: Any) -> Any:
        """Records an event, one thread at a time. A failure of ours stops the recording, not the program."""
        ident = get_ident()
        # A child runs finalizers and earlier hooks before ours, and a thread that it lacks may hold the lock.
        if self._forks and getpid() != self._process_id:
            self.stop()
        if self.is_stopped or self._lock_owner == ident:  # A finalizer has switched greenlets.
            return None
        result, lock, signals, is_main = None, self._lock, self._signals, ident == self._main_ident
        if lock.locked():  # Queueing at once would switch threads at every line, which is slow.
            self._never_free.acquire(timeout=_TURN_SECONDS)
        if is_main:  # Python 3.14 can run a handler between taking the lock and guarding its release.
            signals.put_off_in = ident
        try:
            with lock:
                try:
                    self._lock_owner = ident
                    result = None if self.is_stopped else record(frame, event, argument)
                except RecursionError:
                    self.stop("the program's stack was full")
                except OSError as error:
                    self.stop(str(error))
                except _OUR_FAULTS as error:
                    self.stop(f"the recorder failed with {exception_text(error)[:200]}")
                finally:
                    self._lock_owner = 0
        finally:
            if is_main:
                signals.put_off_in = 0
        if signals.waiting and is_main:
            signals.deliver(frame)
        return result

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Any:
        known = self._codes.get(id(frame.f_code))
        code = known[1] if known else self._register_code(frame)
        if code is None:
            return None
        call = getattr(frame.f_trace, "__self__", None)
        if type(call) is not Call:
            self._call_count += 1
            call = Call(self, self._call_count, code)
        thread = self._current_thread()
        self.switch_to(thread)
        stack = thread.stack
        caller = f"{stack[-1].number} {stack[-1].line}" if stack else "0 0"
        call.frame, call.thread, call.line = frame, thread, frame.f_lineno
        call.start_record = f"F{call.number} {code.number} {caller}"
        call.suffix = f" {call.number} {thread.number} {len(stack)} "
        self.records.append(call.start_record)
        stack.append(call)
        call.watch()
        if len(stack) > _MOST_FRAMES and stack[-_MOST_FRAMES - 1] in self.watched:
            stack[-_MOST_FRAMES - 1].unwatch(is_leaving=False)
        return call.trace

    def _current_thread(self) -> Thread:
        key = ident = get_ident()
        get_greenlet = getattr(sys.modules.get("greenlet._greenlet"), "getcurrent", None)
        if get_greenlet and (greenlet := get_greenlet()).parent is not None:
            key = id(greenlet)
        if key not in self._threads:
            number = getattr(self._here, "number", 0) if key == ident else 0
            if not number:
                number = self._thread_count = self._thread_count + 1
            if key == ident:
                self._here.number = number
            # `threading.current_thread` would register a thread that the module does not know.
            known = getattr(sys.modules.get("threading"), "_active", {}).get(key)
            unnamed = "greenlet" if key != ident else "MainThread" if key == self._main_ident else "thread"
            self._threads[key] = Thread(key, number, getattr(known, "_name", unnamed))
        return self._threads[key]

    def switch_to(self, thread: Thread) -> None:
        """Watches the thread that runs now, in place of the one that has waited longest."""
        if thread is self.running:
            return
        self.running, recent = thread, self._watched_threads
        if thread in recent:
            del recent[thread]
        else:
            for call in thread.stack[-WATCHED_FRAMES:]:
                call.watch()
        recent[thread] = None
        if len(recent) > WATCHED_THREADS:
            oldest = next(iter(recent))
            del recent[oldest]
            for call in oldest.stack[-_MOST_FRAMES:]:
                if call in self.watched:
                    call.unwatch(is_leaving=False)

    def rest(self) -> None:
        """Lets go of the fragile objects, so that the line that drops one is the line that frees it."""
        heap, has_fragile = self.heap, False
        for call in self.watched:
            if heap.has_new_fragile_view:
                call.note_fragile_views()
            if call.fragile:
                if call.rested_at != call.line:
                    call.rest()
                has_fragile = has_fragile or bool(call.fragile)
        heap.rest()
        heap.has_fragile = has_fragile

    def _register_code(self, frame: FrameType) -> Code | None:
        code, file = frame.f_code, frame.f_code.co_filename
        module = f"{frame.f_globals.get('__name__')}.".lower()
        is_own = not frames.is_library(file) or (
            module == "__main__." and getattr(frame.f_globals.get("__spec__"), "name", "") not in _RUNNERS
        )
        packages = [name for prefix, name in self._packages.items() if module.startswith(prefix)]
        is_wanted = (is_own or packages) and not frames.is_ours(file)
        registered = None
        if is_wanted and not file.startswith("<"):
            registered = Code(len(self._codes) + 1, code, frames.read_locals(frame) is frame.f_globals)
            self.writer.add_fact(
                code=registered.number,
                name=code.co_name,
                qualified=frames.qualified_name(frame),
                file=os.path.abspath(file),
                packages=packages,
            )
        self._codes[id(code)] = (code, registered)
        return registered

    def leave_callees(self, call: Call) -> None:
        """Ends the frames above a running one, whose returns were not seen."""
        while (ended := call.thread.stack[-1]) is not call:
            # Otherwise a signal handler raised as it began or returned.
            if ended.kind != "c" and tracing.own_tracer(ended.frame) != ended.trace:
                self.note(
                    "the program replaced a frame's trace function, so its later lines are not recorded"
                )
            self.leave(ended)

    def leave(self, call: Call) -> None:
        stack = call.thread.stack
        stack.pop()
        self.records.append(f"X{call.number}")
        call.unwatch(is_leaving=True)
        call.frame, call.kind = None, "l"
        if len(stack) >= WATCHED_FRAMES:
            stack[-WATCHED_FRAMES].watch()
        if not stack:
            self.records.append(call.thread.record())
            self._threads.pop(call.thread.key, None)
            self._watched_threads.pop(call.thread, None)
            self._latest_thread = None if self._latest_thread is call.thread else self._latest_thread

    def raised(self, call: Call, error: BaseException, traceback: TracebackType) -> None:
        # By its id, since holding an exception would keep its frames alive.
        passed = [frame.f_code for frame, _ in islice(frames.walk_traceback(traceback), 1, 200)]
        is_new = not any(self._codes.get(id(code), (None, None))[1] for code in passed)
        if is_new:
            self._errors.append((id(error), id(type(error)), self.writer.moment))
        text = preview.passing_exception_text(error)[:3000]
        text = (masking.mask(text) if preview.redact else text)[:500]
        stage = "raised" if is_new else "passing"
        self.records.append(f'={call.number} (exception) ["t","{stage}",{json.dumps(text)}]')
        self.record_moment(call, "x")
        self.records.append(f"={call.number} (exception) -")
        call.kind = "x"

    def failed(self, error: BaseException, test: str) -> None:
        moments = [
            moment for key, kind, moment in self._errors if key == id(error) and kind == id(type(error))
        ]
        if not self.is_stopped:
            moment = moments[-1] if moments else None
            self.writer.add_fact(failure=exception_text(error)[:2000], test=test, moment=moment)

    def record_moment(self, call: Call, kind: str) -> None:
        """Writes what has changed, then the moment itself: a call, line, return or exception (c, l, r, x)."""
        records, thread = self.records, call.thread
        if not call.code.is_module:
            call.read_locals()
        for each in self.watched:
            if each.globals_seen != each.globals_version:
                each.read_globals()
            if each.is_resting or each.code.cells:
                each.is_resting = False
                if each is not call:
                    each.read_locals()
        self.heap.check()
        if thread is not self._latest_thread:
            records += [each.record() for each in (self._latest_thread, thread) if each]
            self._latest_thread = thread
        if self.printed != self._printed_before:
            self._printed_before = self.printed
            records.append(f">{self.printed}")
        if self.writer.is_full:
            # What was dropped or known again tells one object from another with the same id.
            marks = [
                each for each in records if each[0] == "~" or (each[0] == "#" and each.endswith(" null"))
            ]
            self.writer.begin_chunk([*marks, *self._state()])
            records[:] = [each for each in records if " (exception) [" in each[:30]]
        records.append(f"@{call.code.number} {call.line}{call.suffix}{kind}")
        self.writer.write(records)
        records.clear()

    def _state(self) -> list[str]:
        state = [f">{self.printed}", *self.heap.state()]
        for thread in self._threads.values():
            state.append(thread.record())
            for call in thread.stack:
                state.append(call.start_record)
                state += [f"={call.number} {name} {each}" for name, each in call.values.items()]
        return state

    def stop(self, why: str = "") -> None:
        self.is_stopped = True
        if why:
            self.writer.add_fact(stopped=why)

    def note(self, clause: str) -> None:
        """Tells whoever opens the recording of something that it lacks, or that it changed."""
        if clause not in self._notes and not self.is_stopped:
            self._notes.add(clause)
            self.writer.add_fact(note=clause)

    def close(self) -> None:
        """Ends the recording, and lets go of the program's objects before the interpreter frees them."""
        tracing.uninstall()
        if not self.is_stopped:
            self.writer.add_fact(printed=self.printed)
        self.is_stopped = True
        if self._lock.acquire(timeout=0.1):
            for call in list(self.watched):
                call.unwatch(is_leaving=True)
            self.heap.close()
            self._lock.release()

    def _trace_new_threads(self, threading: Any) -> None:
        """Not by `threading.settrace`, which is the program's to use. Each new thread calls `_set_ident`."""
        set_ident = threading.Thread._set_ident

        def _set_ident(thread: Any) -> None:
            set_ident(thread)
            self._trace_thread()

        threading.Thread._set_ident = _set_ident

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
    Tests(recorder.failed, on_tracer_taken=recorder.note).install()
    program.on_uncaught(recorder.failed)
    recorder.start()
