"""Watches running threads for a moment: which are busy, in which loop, and which values stand still."""

from __future__ import annotations

import dis
import functools
import sys
import time
from collections import Counter
from time import monotonic, sleep
from types import CodeType, FrameType
from typing import Any

from .. import frames
from ..preview import preview
from ..turns import Turns
from . import stacks, syntax
from .changes import fingerprint, is_same
from .peeking import values_of
from .stacks import Data, Place

if sys.platform == "win32":
    import ctypes  # Now, since an import takes seconds beside a thread that spins.

_SAMPLES, _SAMPLE_SECONDS = 25, 0.012
_MOST_SECONDS = 1.2
_FIRST_THREADS, _MAX_SAMPLED = 4, 16
_BUSY = 0.08
"""The share of a core that tells work from waiting. It is low, since the machine may be crowded."""
_IS_GENERATOR = 0x20
_QUERY_THREAD = 0x800  # THREAD_QUERY_LIMITED_INFORMATION


def seconds_used(thread: int) -> float | None:
    """A living thread's CPU time, where the system tells it."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        handle = kernel.OpenThread(_QUERY_THREAD, False, thread)
        if not handle:
            return None
        times = [ctypes.c_uint64() for _ in ("created", "ended", "kernel", "user")]
        is_known = kernel.GetThreadTimes(handle, *map(ctypes.byref, times))
        kernel.CloseHandle(handle)
        return (times[2].value + times[3].value) / 1e7 if is_known else None
    try:
        return time.clock_gettime(time.pthread_getcpuclockid(thread))
    except (OSError, AttributeError):
        return None


class Samples:
    """One thread, seen many times."""

    def __init__(self, ident: int) -> None:
        self._ident = ident
        self._cpu = seconds_used(ident)
        self._positions: set[object] = set()
        self._lasting: list[FrameType] | None = None
        self._lines: dict[FrameType, Counter[int]] = {}
        self._prints: dict[tuple[FrameType, str], list[Any]] = {}
        self._texts: dict[FrameType, dict[str, list[str]]] = {}
        """Each value's text, anew at each change."""
        self.used: float | None = None
        self.is_busy = False

    @property
    def has_moved(self) -> bool:
        return len(self._positions) > 1

    def take(self, top: FrameType) -> None:
        cpu = seconds_used(self._ident)
        self.used = None if cpu is None or self._cpu is None else cpu - self._cpu
        stack = [frame for frame, _ in stacks.live(top)]
        self._positions.add((top.f_code, top.f_lasti))
        now = set(stack)
        self._lasting = [frame for frame in self._lasting or stack if frame in now]
        # A generator is off the stack between its rounds, though its loop lasts.
        generators = [frame for frame in stack[:8] if frame.f_code.co_flags & _IS_GENERATOR]
        lines = {frame: _line_of(frame) for frame in (*generators, *self._lasting)}
        for frame in [frame for frame, line in lines.items() if _loops(frame.f_code, line, line)][:4]:
            line = lines[frame]
            self._lines.setdefault(frame, Counter())[line] += 1
            for name, value in _loop_values(frame, _loops(frame.f_code, line, line)[0]):
                seen, before = fingerprint(value), self._prints.get((frame, name))
                if before is None or not is_same(before, seen):
                    self._prints[frame, name] = seen
                    self._texts.setdefault(frame, {}).setdefault(name, []).append(preview(value, 70, name))

    def _loops_of(self, frame: FrameType) -> list[Any]:
        lines = self._lines.get(frame)
        return _loops(frame.f_code, min(lines), max(lines)) if lines else []

    def _looping(self) -> FrameType | None:
        """A loop that has been inside one call all the time is not going round."""
        lasting = self._lasting or []
        own = next((each for each in lasting[: 1 if self.is_busy else None] if each in self._lines), None)
        seen = {each: sum(lines.values()) for each, lines in self._lines.items() if each not in lasting}
        return own or max((each for each in seen if seen[each] > 2), key=seen.__getitem__, default=None)

    def frames_in_loops(self) -> list[Data]:
        """For `evidence/progress.py`, the outermost first."""
        return [
            {
                "file": frame.f_code.co_filename,
                "lines": list(self._lines[frame]),
                "loops": [[loop.lineno, loop.end_lineno] for loop in self._loops_of(frame)],
                "values": [{"name": name, "texts": texts} for name, texts in self._texts[frame].items()],
            }
            for frame in reversed(self._lasting or [])
            if frame in self._texts
        ]

    def describe(self, thread: str, places: list[Place]) -> tuple[str, list[Data]]:
        frame = self._looping()
        if not (frame and self._loops_of(frame)):
            return (
                f"{thread} keeps computing, in no loop that lasts: it may recurse, or only be slow",
                stacks.describe(places),
            )
        loop = self._loops_of(frame)[-1]
        steady: list[Data] = []
        changing: list[Data] = []
        for name, value in _loop_values(frame, loop):
            texts = self._texts.get(frame, {}).get(name) or [preview(value, 70, name)]
            last = next((each for each in reversed(texts) if each != texts[0]), None)
            text = texts[0] if last is None else f"{texts[0]} → {last}"
            (changing if len(texts) > 1 else steady).append({"name": name, "value": text})
        # In a loop that gets nowhere, the head is what matters. In a slow one, where the time goes.
        line = self._lines[frame].most_common(1)[0][0] if changing else loop.lineno
        top = {
            **stacks.named((frame, line)),
            "first_line": loop.lineno,
            "last_line": loop.end_lineno,
            "locals": steady[:14],
            "changing": changing[:10],
        }
        state = (
            "" if changing else f"; none of its values changed in {sum(self._lines[frame].values())} samples"
        )
        title = f"{thread} goes round the loop at line {loop.lineno} of {top['name']}{state}"
        lasting = self._lasting or []
        callers = lasting[lasting.index(frame) + 1 :] if frame in lasting else lasting
        return title, [top, *stacks.describe([(each, _line_of(each)) for each in callers], 3, brief=True)]


def _line_of(frame: FrameType) -> int:
    return _line_at(frame.f_code, frame.f_lasti, frame.f_lineno)


@functools.lru_cache(maxsize=512)
def _line_at(code: CodeType, offset: int, line: int | None) -> int:
    """Threads take turns at a loop's jump back, whose line is none, or that of whichever branch came last.

    It is given the line of the statement that it ends.
    """
    starts = [(start, number) for start, number in dis.findlinestarts(code) if number]

    def nearest(wanted: int) -> int:
        return next((number for start, number in reversed(starts) if start <= wanted), code.co_firstlineno)

    step = next((each for each in dis.get_instructions(code) if each.offset == offset), None)
    if step and step.opname == "JUMP_BACKWARD":
        head = nearest(step.argval)
        if loops := _loops(code, head, head):
            known = line or nearest(offset)
            return int(max((e.lineno for e in loops[-1].body if e.lineno <= known), default=known))
    return line or nearest(offset)


@functools.lru_cache(maxsize=512)
def _loops(code: CodeType, first: int, last: int) -> list[Any]:
    """The loops of a function that hold both lines, the outermost first."""
    found: list[Any] = []
    if not frames.is_standard(code.co_filename):
        for node in syntax.path_to(syntax.tree_of(code.co_filename), first):
            if isinstance(node, syntax.FUNCTIONS):
                found = []
            elif isinstance(node, syntax.LOOPS) and last <= (node.end_lineno or 0):
                found.append(node)
    return found


@functools.lru_cache(maxsize=64)
def _chains(loop: Any) -> Any:
    return syntax.used(list(syntax.walk(loop)))[:60]


def _loop_values(frame: FrameType, loop: Any) -> list[tuple[str, object]]:
    return list(dict(values_of(_chains(loop), (frames.read_locals(frame), frame.f_globals))).items())


def sample(threads: list[int], turns: Turns | None) -> dict[int, Samples]:
    """Samples the first few threads, and those that run. The others cost next to nothing."""

    def signs() -> dict[int, object]:
        tops = sys._current_frames()
        return {each: (seconds_used(each), tops[each].f_lasti) for each in threads if each in tops}

    samples: dict[int, Samples] = {}
    chosen, before, began = dict.fromkeys(threads[:_FIRST_THREADS]), signs(), monotonic()
    for taken in range(_SAMPLES):
        if taken in (1, 4, 10):
            chosen.update((each, None) for each, sign in signs().items() if sign != before.get(each))
        tops = sys._current_frames()
        for ident in [each for each in chosen if each in tops][:_MAX_SAMPLED]:
            (samples.get(ident) or samples.setdefault(ident, Samples(ident))).take(tops[ident])
        if taken > 1 and monotonic() - began > _MOST_SECONDS:
            break
        (turns.sleep if turns else sleep)(_SAMPLE_SECONDS)
    # Busy threads share one core, so each may have had little of it.
    total, enough = sum(each.used or 0 for each in samples.values()), _BUSY * (monotonic() - began)
    for each in samples.values():
        is_sharing = total > 3 * enough and (each.used or 0) > total / _MAX_SAMPLED / 2
        each.is_busy = each.has_moved if each.used is None else each.used > enough or is_sharing
    return samples
