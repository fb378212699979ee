"""The `threading` that pydevd sees: one record for each thread of the operating system.

The program's `Thread` objects cannot serve. pydevd would mark them and keep them alive, and under gevent they
stand for greenlets. The debugger's own threads are started here, unknown to the program and deaf to signals.
"""

from __future__ import annotations

import _queue
import contextlib
import functools
import gc
import operator
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, ClassVar

from .. import hidden
from ..importing import after_import
from . import isolation

amendments: list[Callable[[Any], None]] = []
"""Each gets the program's `threading`, once it has one."""
_program_threads: list[dict[int, Any]] = [{}]
_thread: Any = isolation.snapshot("_thread")
_here = _thread._local()
_current_frames = sys._current_frames
_main_ident = _thread.get_ident()
_interpreters: list[Callable[[], int]] = []
"""They give the newest interpreter and the main one."""
if sys.version_info >= (3, 12):
    with contextlib.suppress(ImportError, AttributeError):
        import ctypes

        _names = ("PyInterpreterState_Head", "PyInterpreterState_Main")
        _interpreters = [ctypes.PYFUNCTYPE(ctypes.c_void_p)((name, ctypes.pythonapi)) for name in _names]


class _Life:
    """Held by a thread's local storage, and so freed when the thread ends."""


class Thread:
    """A thread of the debugger's own, or the record of one of the program's."""

    new_state: ClassVar[Callable[[Thread], object]]
    """Makes what pydevd calls a thread's `additional_info`."""
    daemon = True
    ident = _ident = 0
    _is_stopped: object = False
    _life: weakref.ref[_Life] | None = None

    def __init__(self, target: Callable[[], None] | None = None, name: str = "", daemon: bool = True) -> None:
        self._target, self._name = target, name
        self._running = _thread.allocate_lock()

    def __getattr__(self, name: str) -> Any:
        if name != "additional_info":
            raise AttributeError(name)
        return vars(self).setdefault(name, Thread.new_state(self))

    @property
    def name(self) -> str:
        known = _program_threads[0].get(self.ident)
        if known is not None:
            self._name = vars(known).get("_name", "")
        return self._name or ("MainThread" if self.ident == _main_ident else f"Thread {self.ident}")

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    def start(self) -> None:
        self._running.acquire()
        start_deaf(self._bootstrap)

    def _bootstrap(self) -> None:
        self._adopt()
        try:
            self.run()
        finally:
            self._target = None
            self._running.release()

    def run(self) -> None:
        if self._target:
            self._target()

    def join(self, timeout: float | None = None) -> None:
        if self._running.acquire(timeout=-1 if timeout is None else timeout):
            self._running.release()

    def is_alive(self) -> bool:
        return not self._is_stopped

    def _adopt(self) -> None:
        self.ident = self._ident = _thread.get_ident()
        _here.thread, _here.life = self, _Life()
        # Python code must not run as the thread ends: tracing it would make a new record.
        self._life = weakref.ref(_here.life, functools.partial(setattr, self, "_is_stopped"))
        _active[self.ident] = self


class _DummyThread(Thread):
    """pydevd asks whether a thread is one of these. None is."""


_active: dict[int, Thread] = {}


def start_deaf(work: Callable[..., object], args: tuple[object, ...] = ()) -> None:
    """Starts a thread with every signal blocked, so that the kernel gives each to the program."""
    with hidden.signals_blocked():
        _thread.start_new_thread(_run_hidden, (work, args))


def _run_hidden(work: Callable[..., object], args: tuple[object, ...]) -> None:
    work(*args)


def _has_subinterpreters() -> bool:
    return bool(_interpreters) and _interpreters[0]() != _interpreters[1]()


def top_frames() -> dict[int, FrameType]:
    """`sys._current_frames()`, where that is safe. On 3.11 it deadlocks if it sets off a collection."""
    if _has_subinterpreters():  # It would make objects for their frames, from the wrong allocator.
        return {}
    if sys.version_info[:2] != (3, 11) or not gc.isenabled():
        return _current_frames()
    # Called from C, so that no other thread runs while collections are off.
    return list(map(operator.call, (gc.disable, _current_frames, gc.enable)))[1]  # type: ignore[return-value]


def is_hidden(top: FrameType) -> bool:
    """Whether a thread, given by its innermost frame, is the debugger's."""
    while top.f_back is not None:
        top = top.f_back
    return top.f_code is _run_hidden.__code__


def current_thread() -> Thread:
    try:
        return _here.thread  # type: ignore[no-any-return]
    except AttributeError:
        thread = _record(_thread.get_ident())
        if thread._life is not None:  # It is left from an earlier thread with this id.
            thread = Thread()
        thread._adopt()
        return thread


def _record(ident: int) -> Thread:
    thread = Thread()
    thread.ident = thread._ident = ident
    return _active.setdefault(ident, thread)


def all_threads() -> list[Thread]:
    known, tops = list(_active.items()), top_frames()
    me = _thread.get_ident()
    # This thread's frames lead back to `tops`: a cycle, which would keep every thread's locals alive.
    tops.pop(me, None)
    for ident, thread in known:
        if thread._is_stopped or (thread._life is None and ident not in tops and ident != me):
            thread._is_stopped = True
            if _active.get(ident) is thread:
                _active.pop(ident, None)
    for ident, top in reversed(tops.items()):  # oldest first
        if ident not in _active and not is_hidden(top):
            _record(ident)
    if me not in _active and not is_hidden(sys._getframe()):
        _record(me)
    return list(_active.values())


def main_thread() -> Thread:
    return _active.get(_main_ident or 0) or Thread()


def _keep_only_this_thread() -> None:
    global _main_ident
    _active.clear()
    Thread()._adopt()
    _main_ident = _thread.get_ident()


@contextlib.contextmanager
def installed(is_starting: bool) -> Iterator[None]:
    """A program that is starting is left to import `threading` itself. What we import within gets ours."""
    global _main_ident
    if not is_starting or "threading" in sys.modules:
        _main_ident = __import__("threading").main_thread().ident
    own = _install()
    is_lent = sys.modules.setdefault("threading", own) is own
    try:
        isolation.private["queue"] = isolation.snapshot("queue", Queue=_queue.SimpleQueue)
        yield
    finally:
        if is_lent:
            del sys.modules["threading"]
    after_import("threading", _follow)


def _follow(threading: Any) -> None:
    _program_threads[0] = threading._active
    for amend in amendments:
        amend(threading)


def _install() -> Any:
    """Has isolated modules get copies of what gevent and its like patch, and this `threading`."""
    private = isolation.private
    private.update({name: isolation.snapshot(name) for name in ("time", "select", "socket")})
    private["signal"] = isolation.snapshot("_signal")  # The rest is enums, which are slow to build.
    # Loading `threading` must not claim the main thread, nor hook `fork`. eventlet replaces each C RLock.
    private["_thread"] = isolation.snapshot("_thread", _set_sentinel=_thread.allocate_lock)
    private["os"] = isolation.snapshot("os", register_at_fork=lambda **hooks: None)
    own = private["threading"] = isolation.fresh("threading")
    del private["os"]
    vars(private["_thread"]).update(start_new_thread=start_deaf, start_new=start_deaf)
    vars(own).update(
        Thread=Thread,
        _DummyThread=_DummyThread,
        _CRLock=None,
        _active=_active,
        current_thread=current_thread,
        currentThread=current_thread,
        enumerate=all_threads,
        main_thread=main_thread,
    )
    # These import more as they run, and the program has a line cache of its own.
    private["linecache"] = isolation.fresh("linecache")
    private["traceback"] = isolation.fresh("traceback")
    current_thread()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_keep_only_this_thread)
    return own
