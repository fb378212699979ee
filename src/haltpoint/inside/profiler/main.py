"""Runs a program under a meter of time or memory, or enters one that is running already.

Each process keeps one report in the config's `folder`. A file named `stop` there asks for the last ones.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import atexit
import contextlib
import faulthandler
import os
import sys
from _thread import RLock, allocate_lock, get_ident, start_new_thread
from json import dumps
from os import O_CREAT, O_TRUNC, O_WRONLY, close, getpid, replace, stat, write
from os import open as open_file
from time import monotonic, thread_time
from typing import TYPE_CHECKING, Any

from .. import boot, hidden, preview
from ..turns import Turns

if TYPE_CHECKING:
    from ..program import Program

_TURN_SECONDS, _SAVING_SHARE, _GRACE_SECONDS, _MAX_UNSEEN = 0.1, 0.01, 30, 20


class Host:
    def __init__(self, config: dict[str, Any]) -> None:
        preview.redact, preview.run_reprs = config["redact"], False
        self._config, self._is_time = config, config["what"] == "time"
        module, name = ("sampler", "Sampler") if self._is_time else ("memory", "Memory")
        self._new_meter = getattr(boot.load(f"profiler.{module}"), name)
        self._is_over = False
        self._dumps: int | None = None
        self._begin()

    def _begin(self) -> None:
        self._lock, self._started = RLock(), monotonic()
        self._turns: Turns | None = None
        self._unseen: list[tuple[str, str]] = []
        self._path = os.path.join(self._config["folder"], f"{getpid()}-{self._started:f}")
        self._meter = self._new_meter(self._config)
        self._save(self._meter.report() if self._is_time else {}, is_last=False)
        self._dump_stacks_on_request()
        self._meter.start()
        (ready := allocate_lock()).acquire()
        with hidden.signals_blocked():
            start_new_thread(self._run, (ready,))
        ready.acquire(timeout=1)  # Until then the program could starve it.

    def _dump_stacks_on_request(self) -> None:
        """SIGURG gets the stacks of a process in which native code lets no other thread run."""
        if self._is_time and hasattr(faulthandler, "register") and not _signal.getsignal(_signal.SIGURG):
            self._dumps = hidden.high_descriptor(open_file(f"{self._path}.stacks", O_WRONLY | O_CREAT, 0o600))
            faulthandler.register(_signal.SIGURG, self._dumps, all_threads=True)

    def _close_dumps(self) -> None:
        if self._dumps is not None:
            with contextlib.suppress(OSError):  # The program may have closed it.
                close(self._dumps)
            self._dumps = None

    def after_fork(self) -> None:
        if not self._is_over:
            if self._is_time:
                self._meter.stop()
            if self._turns:
                self._turns.close()
            self._close_dumps()
            self._begin()

    def _run(self, ready: Any) -> None:
        """Keep it short. With no memory left, Python loops for ever in a handler far into a function."""
        self._turns = turns = Turns()
        ready.release()
        try:
            self._measure(turns)
        except Exception as error:
            self.unseen("end", f"the profiler failed in process {getpid()} ({error!r})")
        self.end()
        turns.close()

    def _measure(self, turns: Turns) -> None:
        due = 0.0
        while not (self._is_over or self._is_asked() or hidden.is_left_alone({get_ident()})):
            turns.gc_count.note()
            self._meter.run(_TURN_SECONDS, self._lock, turns)
            turns.gc_count.restore()  # Each use of a file lets the program run.
            if self._is_time and monotonic() >= due:  # A signal may end the process at any time.
                before = thread_time()
                self.report(is_last=False)
                due = monotonic() + (thread_time() - before) / _SAVING_SHARE

    def _is_asked(self) -> bool:
        folder = self._config["folder"]
        is_left = monotonic() - self._started > self._config["seconds"] + _GRACE_SECONDS
        return is_left or _exists(f"{folder}/stop") or not _exists(folder)

    def unseen(self, kind: str, text: str) -> None:
        if len(self._unseen) < _MAX_UNSEEN:
            self._unseen.append((kind, text))

    def report(self, is_last: bool = True) -> None:
        with self._lock:
            if not self._is_over and self._path.startswith(
                os.path.join(self._config["folder"], f"{getpid()}-")
            ):
                try:
                    found = self._meter.report()
                except Exception as error:
                    found = {}
                    self.unseen("end", f"process {getpid()} could not make its report ({error!r})")
                self._save(found, is_last)

    def end(self) -> None:
        with self._lock:
            if self._is_over:
                return
            self.report()
            self._is_over = True
            if stop := getattr(self._meter, "stop", None):
                stop()
            if self._dumps is not None and not _signal.getsignal(_signal.SIGURG):
                vars(faulthandler)["unregister"](_signal.SIGURG)
                self._close_dumps()

    def _save(self, found: dict[str, Any], is_last: bool) -> None:
        words = [each for each in getattr(sys, "argv", ())[:1] if type(each) is str]
        about = {"process_id": getpid(), "label": os.path.basename("".join(words)), "is_last": is_last}
        about |= {"started": self._started, "seconds": monotonic() - self._started, "unseen": self._unseen}
        if seconds := found.pop("unsampled", 0):
            cause = "since it kept the GIL or ran a subinterpreter"
            text = f"{seconds:.1f} s of process {getpid()} was not sampled, {cause}"
            about["unseen"] = [*self._unseen, ("code", text)]
        content = dumps({**found, **about}).encode()
        if self._turns:
            self._turns.gc_count.restore()
        with contextlib.suppress(OSError):
            file = open_file(f"{self._path}.part", O_WRONLY | O_CREAT | O_TRUNC, 0o600)
            try:
                write(file, content)
            finally:
                close(file)
            replace(f"{self._path}.part", f"{self._path}.json")


def _exists(path: str) -> bool:
    try:
        stat(path)
    except OSError:
        return False
    return True


def attach(config: dict[str, Any]) -> None:
    Host({**config, "entered": True})


def main(config: dict[str, Any], program: Program) -> None:
    host, original_exit = Host(config), os._exit

    def _exit(status: int) -> None:
        try:
            host.end()
        finally:
            original_exit(status)

    os._exit = _exit  # type: ignore[assignment]
    atexit.register(host.end)
    program.children.follow(host.report, host.unseen)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=hidden.silence_fork_warning, after_in_child=host.after_fork)
