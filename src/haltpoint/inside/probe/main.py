"""Runs a program under the probe, or looks into one that is running already."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import atexit
import faulthandler
import itertools
import os
import sys
from _thread import get_ident
from types import FrameType
from typing import TYPE_CHECKING, Any

from .. import boot, preview
from ..hidden import high_descriptor
from ..program import Program
from ..testing import Tests
from . import crashes, hangs, imports, sanitizers
from .channel import Channel, busy
from .exits import Exits
from .failures import Failures
from .locks import Acquisitions

if TYPE_CHECKING:
    from .sites import Trace


class Probe:
    """Answers the server's requests from inside the program."""

    def __init__(self, config: dict[str, Any]) -> None:
        preview.redact, preview.run_reprs = config["redact"], False
        self.acquisitions: Acquisitions | None = None
        self.trace: Trace[Any] | None = None
        self._sent_progress = 0
        self._report_numbers = itertools.count()
        self._last_turn = hangs.LastTurn()
        self.channel = Channel(config, self._on_request)

    def _on_request(self, request: str) -> None:
        self._last_turn.note()
        self.send_trace()
        if request == "examine":
            try:
                finding = hangs.examine(self.acquisitions, self.channel.turns)
            except Exception as error:
                finding = {"failure": f"it could not be examined ({error!r})"}
            self.channel.send(hang=finding)

    def send_trace(self) -> None:
        """Sends the trace's report, if it has changed since it was last sent."""
        if self.trace is None:
            return
        progress = self.trace.progress + len(imports.problems)
        if progress == self._sent_progress:
            return
        is_entering = get_ident() not in busy
        busy.add(get_ident())
        try:
            # Noted only once it is sent: the program may end while our thread is still making it.
            number = next(self._report_numbers)
            if self.channel.send_newest(number, trace={**self.trace.report(), "problems": imports.problems}):
                self._sent_progress = progress
        except RuntimeError:
            self._sent_progress = -1  # It grew as it was read.
        finally:
            if is_entering:
                busy.discard(get_ident())

    def send_trace_now(self) -> None:
        self._sent_progress = -1
        self.send_trace()

    def end(self) -> None:
        """The process is about to exit, or to become another program."""
        self.send_trace()
        self.channel.send(end=True)
        if self.trace:
            self.trace.send_each_pass()

    def on_sigurg(self, number: int, frame: FrameType | None) -> None:
        """Reports from the main thread. The server sends SIGURG when our own thread never gets to run."""
        self.send_trace_now()
        if stuck := self._last_turn.stuck_in_one_call(frame):
            self.channel.send(hang=stuck)


class _MutedStream:
    """A stream that drops what this thread and our own threads write."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._muted = stream, get_ident()

    def write(self, text: str) -> Any:
        theirs = getattr(sys.modules.get("threading"), "_active", ())
        is_theirs = get_ident() != self._muted and get_ident() in theirs
        return self._stream.write(text) if is_theirs else len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def attach(config: dict[str, Any]) -> None:
    Probe(config)


def main(config: dict[str, Any], program: Program) -> None:
    probe = Probe(config)
    _install_rewriter(probe, config)
    failures = Failures(probe.channel.send)
    failures.install()
    program.children.follow(probe.end, probe.channel.unseen)
    _report_on_any_exit(probe, config["folder"])
    program.rewrite, program.shared_modules = imports.rewritten, ("runpy",)
    if probe.trace is None:
        imports.is_main = program.is_main
        imports.guard_main = Exits(lambda exiting: failures.report(exiting, "exit")).guard
    Tests(
        lambda error, test: failures.report(error, "test", test),
        lambda test, status: probe.channel.send(test={"id": test, "status": status}),
    ).install()
    if any(config.get(key) is not None for key in ("order", "seed", "switch_interval")):
        boot.load("probe.ordering").install(config)
    if "pollution" in config:
        boot.load("probe.pollution").Pollution(config["pollution"], probe.channel.send).install()

    def on_failure(error: BaseException, test: str) -> None:
        # The exception is about to be printed, so what its `__str__` prints would appear twice.
        streams = sys.stdout, sys.stderr
        preview.run_reprs, (sys.stdout, sys.stderr) = True, map(_MutedStream, streams)
        try:
            failures.report(error, "main")
        finally:
            preview.run_reprs, (sys.stdout, sys.stderr) = False, streams

    program.on_uncaught(on_failure)


def _install_rewriter(probe: Probe, config: dict[str, Any]) -> None:
    """Installs the trace that is asked for, or else the recording of who acquires each lock."""
    question = config.get("values") or config.get("call")
    if question is None:
        probe.acquisitions = Acquisitions()
        imports.install(probe.acquisitions)
        return
    if "values" in config:
        probe.trace = boot.load("probe.values").ValueTrace(question, probe.send_trace_now)
    else:
        probe.trace = boot.load("probe.calls").CallTrace(question, probe.send_trace_now, probe.channel.unseen)
    imports.install(probe.trace)
    # A bare name hardly ever means a function of the standard library, and searching that takes long.
    files = [each["file"] for each in question.get("at", ()) if each["file"]]
    names = [each["function"] or "" for each in question.get("at", [question])]
    modules = {name.partition(".")[0] for name in names if "." in name}
    wanted = {*files, *(getattr(sys.modules.get(name), "__file__", None) for name in modules)}
    imports.watch_other_loaders(set(files), lambda text: probe.channel.unseen("code", text))
    imports.rewrite_loaded(wanted.__contains__)


def _report_on_any_exit(probe: Probe, folder: str) -> None:
    """Sends the evidence however the process ends: normally, by `os._exit`, or by a crash."""
    original_exit = os._exit

    def _exit(status: int) -> None:
        try:
            probe.end()
        finally:
            original_exit(status)

    os._exit = _exit  # type: ignore[assignment]
    atexit.register(probe.end)
    probe.channel.follow_forks(lambda: probe.trace.reset() if probe.trace else None)
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    dumps = high_descriptor(os.open(os.path.join(folder, "stacks"), flags, 0o600))
    if not faulthandler.is_enabled():
        faulthandler.enable(dumps, all_threads=False)
    sanitizers.install(probe.channel.send)
    crashes.install(probe.channel.send, probe.send_trace_now)
    if hasattr(faulthandler, "register"):
        _signal.signal(_signal.SIGURG, probe.on_sigurg)
        faulthandler.register(_signal.SIGURG, dumps, all_threads=False, chain=True)
