"""Watches running threads for a moment: which are busy, in which loop, and which values stand still."""

from __future__ import annotations

import ast
import contextlib
import sys
import time
from types import FrameType
from typing import Any

from .. import frames
from ..preview import preview
from . import stacks, syntax
from .changes import fingerprint, is_same
from .peeking import values_of
from .stacks import Data, Place

if sys.platform == "win32":
    import ctypes  # Now, since an import takes seconds beside a thread that spins.

_SAMPLES, _SAMPLE_SECONDS = 25, 0.012
_MAX_THREADS = 200
_IS_GENERATOR = 0x20
_QUERY_THREAD = 0x800  # THREAD_QUERY_LIMITED_INFORMATION


def _seconds_used(thread: int) -> float | None:
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        handle = kernel.OpenThread(_QUERY_THREAD, False, thread)
        if not handle:
            return None
        times = [ctypes.c_uint64() for _ in ("created", "ended", "kernel", "user")]
        is_known = kernel.GetThreadTimes(handle, *map(ctypes.byref, times))
        kernel.CloseHandle(handle)
        return (times[2].value + times[3].value) / 1e7 if is_known else None
    return time.clock_gettime(time.pthread_getcpuclockid(thread))


class Samples:
    """One thread, seen many times."""

    def __init__(self, ident: int) -> None:
        self._ident = ident
        self._cpu = self._cpu_time()
        self._began = time.monotonic()
        self._positions: set[object] = set()
        self._lasting: list[FrameType] | None = None
        self._sightings: dict[FrameType, int] = {}
        self._lines: dict[FrameType, set[int]] = {}
        self._prints: dict[tuple[FrameType, str], list[Any]] = {}
        self._changing: set[tuple[FrameType, str]] = set()
        self.is_busy = False

    def _cpu_time(self) -> float | None:
        with contextlib.suppress(OSError, AttributeError):
            return _seconds_used(self._ident)
        return None

    def take(self, top: FrameType) -> None:
        places = stacks.live(top)
        self._positions.add((top.f_code, top.f_lasti))
        now = {frame for frame, _ in places}
        self._lasting = [frame for frame in self._lasting or [frame for frame, _ in places] if frame in now]
        # A generator is off the stack between its rounds, though its loop lasts.
        generators = [frame for frame, _ in places[:8] if frame.f_code.co_flags & _IS_GENERATOR]
        for frame in [frame for frame in dict.fromkeys([*generators, *self._lasting]) if _loop_at(frame)][:4]:
            self._sightings[frame] = self._sightings.get(frame, 0) + 1
            self._lines.setdefault(frame, set()).add(frame.f_lineno)
            for name, value in _loop_values(frame):
                seen = fingerprint(value)
                if not is_same(self._prints.setdefault((frame, name), seen), seen):
                    self._changing.add((frame, name))
        cpu = self._cpu_time()
        used = None if cpu is None or self._cpu is None else cpu - self._cpu
        self.is_busy = (
            len(self._positions) > 1 if used is None else used > 0.08 * (time.monotonic() - self._began)
        )

    def _looping(self) -> FrameType | None:
        """A loop that has been inside one call all the time is not going round."""
        lasting = self._lasting or []
        own = next((each for each in lasting[: 1 if self.is_busy else None] if each in self._lines), None)
        generators = [each for each, count in self._sightings.items() if count > 2 and each not in lasting]
        return own or max(generators, key=self._sightings.__getitem__, default=None)

    def describe(self, thread: str, places: list[Place]) -> tuple[str, list[Data]]:
        frame = self._looping()
        loop = frame and _loop_at(frame, self._lines[frame])
        if not (frame and loop):
            return (
                f"{thread} keeps computing, in no loop that lasts: it may recurse, or only be slow",
                stacks.describe(places),
            )
        steady: list[Data] = []
        changing: list[Data] = []
        for name, value in _loop_values(frame, loop):
            (changing if (frame, name) in self._changing else steady).append(
                {"name": name, "value": preview(value, 70, name)}
            )
        top = {
            **stacks.named((frame, loop.lineno)),
            "last_line": loop.end_lineno,
            "locals": steady[:14],
            "changing": changing[:10],
        }
        state = "its values change, so it may only be slow" if changing else "none of its values changes"
        title = f"{thread} goes round the loop at line {loop.lineno} of {top['name']}; {state}"
        lasting = self._lasting or []
        callers = lasting[lasting.index(frame) + 1 :] if frame in lasting else lasting
        return title, [top, *stacks.describe([(each, each.f_lineno) for each in callers], 3, brief=True)]


def _loop_at(frame: FrameType, lines: set[int] | None = None) -> Any:
    """The innermost loop that holds the lines, or else the frame's current one."""
    lines = lines or {frame.f_lineno}
    if frames.is_standard(frame.f_code.co_filename) or None in lines:
        return None
    found = None
    for node in syntax.path_to(syntax.tree_of(frame.f_code.co_filename), min(lines)):
        if isinstance(node, syntax.FUNCTIONS):
            found = None
        elif isinstance(node, syntax.LOOPS) and max(lines) <= (node.end_lineno or 0):
            found = node
    return found


def _loop_values(frame: FrameType, loop: Any = None) -> list[tuple[str, object]]:
    loop = loop or _loop_at(frame)
    chains = syntax.used(list(ast.walk(loop))) if loop else []
    return list(dict(values_of(chains[:60], (frames.read_locals(frame), frame.f_globals))).items())


def sample() -> dict[int, Samples]:
    samples: dict[int, Samples] = {}
    deadline = time.monotonic() + 3 * _SAMPLES * _SAMPLE_SECONDS
    for taken in range(_SAMPLES):
        for ident, frame in list(sys._current_frames().items())[:_MAX_THREADS]:
            if stacks.live(frame):
                (samples.get(ident) or samples.setdefault(ident, Samples(ident))).take(frame)
        if taken > 1 and time.monotonic() > deadline:
            break
        time.sleep(_SAMPLE_SECONDS)
    return samples
