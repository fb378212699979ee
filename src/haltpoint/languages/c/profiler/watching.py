"""The thread that finds a run's native processes and samples them.

It is a thread of ours, and no process, since many systems let only an ancestor trace a process.
"""

import contextlib
import os
import random
import threading
import time
from collections.abc import Callable

from haltpoint.languages.c.profiler.stacks import Sampled, read
from haltpoint.languages.c.profiler.stopping import Processor

MARK = "_HALTPOINT_PROFILED"
_FIRST_GAP, _GAP, _LONGEST_REST, _MOST_PROGRAMS = 0.002, 0.01, 0.1, 200
_YOUNG_SECONDS = 0.25
_PARENT, _EXIT_SIGNAL = 1, 35


class Watcher:
    """Watches a given process, or those whose variable `MARK` holds `mark`, and new ones' children."""

    def __init__(self, processor: Processor, mark: str, wants: Callable[[str], bool], for_time: bool) -> None:
        self._processor, self._mark, self._wants, self._for_time = processor, mark, wants, for_time
        self.sampled: list[Sampled] = []
        self.left_out = 0
        self.failure: Exception | None = None
        self._given: dict[int, bool] = {}
        self._followed: dict[int, tuple[str, Sampled | None]] = {}
        self._seen = dict.fromkeys(os.listdir("/proc"), 0.0)
        self._newest, self._changed = "", 0.0
        self._ends = threading.Event()
        self._thread = threading.Thread(target=self._run, name="profile", daemon=True)

    def start(self, process_id: int | None = None, is_new: bool = True) -> None:
        if process_id:
            self._given[process_id], self._followed[process_id] = is_new, ("", None)
        self._thread.start()

    def stop(self, seconds: float = 0) -> None:
        self._ends.set()
        if self._thread.is_alive():
            self._thread.join(seconds)

    def _run(self) -> None:
        began, rest = time.monotonic(), 0.0
        try:
            while not self._ends.wait(rest):
                worked = time.thread_time()
                self._find()
                for process_id in list(self._followed):
                    self._look(process_id)
                # Uneven gaps do not fall into step with a program's own rhythm.
                gap = min(_GAP, _FIRST_GAP + (time.monotonic() - began) / 200) * random.uniform(0.5, 1.5)
                rest = max(gap, min(10 * (time.thread_time() - worked), _LONGEST_REST))
        except Exception as error:
            self.failure = error

    def _find(self) -> None:
        now, newest = time.monotonic(), read("/proc/loadavg").split()[-1]
        if newest != self._newest:
            self._newest, self._changed = newest, now
        if not all(self._given.values()) or now - self._changed > _YOUNG_SECONDS:
            return
        self._seen = {name: self._seen.get(name, now) for name in os.listdir("/proc")}
        for name, since in self._seen.items():
            # A new process has its parent's variables until it starts its own program.
            if now - since < _YOUNG_SECONDS and name.isdigit() and int(name) not in self._followed:
                with contextlib.suppress(OSError):
                    if self._is_ours(int(name)):
                        self._followed[int(name)] = "", None

    def _is_ours(self, process_id: int) -> bool:
        if _status(process_id)[_EXIT_SIGNAL] == "0":  # Such is LeakSanitizer's helper, which is no program.
            return False
        ancestor = process_id
        while ancestor not in (0, os.getpid()) and ancestor not in self._followed:
            ancestor = int(_status(ancestor)[_PARENT])
        if ancestor in self._followed:
            return True
        return bool(ancestor and self._mark) and self._mark in read(f"/proc/{process_id}/environ")

    def _look(self, process_id: int) -> None:
        program, sampled = self._followed[process_id]
        try:
            now = os.readlink(f"/proc/{process_id}/exe").removesuffix(" (deleted)")
            if now != program:
                is_wanted, sampled = process_id in self._given or self._wants(now), None
                if is_wanted and len(self.sampled) < _MOST_PROGRAMS:
                    sampled = Sampled(process_id, now, self._processor, self._given.get(process_id, True))
                    self.sampled.append(sampled)
                self.left_out += is_wanted and not sampled
                self._followed[process_id] = now, sampled
            if sampled:
                sampled.sample() if self._for_time else sampled.measure()
        except OSError:
            # Once its first thread has ended, a process shows no executable.
            with contextlib.suppress(OSError):
                if sampled and self._for_time and len(os.listdir(f"/proc/{process_id}/task")) > 1:
                    return sampled.sample()
            del self._followed[process_id]


def _status(process_id: int) -> list[str]:
    return read(f"/proc/{process_id}/stat").rpartition(") ")[2].split()
