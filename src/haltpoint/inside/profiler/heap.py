"""The traced heap: its counts, its level between counts, and a clock without the time that counting took."""

from __future__ import annotations

import contextlib
import sys
from _thread import RLock
from collections.abc import Callable, Iterator
from time import monotonic, process_time, thread_time

from ..gc_count import GcCount
from . import allocations, chains, stillness
from .census import BLOCK_BYTES, WALL_PER_CPU, Census, Counting
from .rests import Rests

SEARCH_SECONDS, _SLIP_SECONDS = 1.1, 0.02


def _fill_free_lists() -> None:
    """Counting leaves Python's spare tuples at their limit. Topping them up is no growth of ours."""
    for size in (2, 4):
        list(zip(*[[None] * 2000] * size))


class Heap:
    def __init__(self, is_own: Callable[[str], bool], before_handover: Callable[[], None]) -> None:
        self.is_own, self.lock = is_own, RLock()
        self.tracer, self.counting, self.rests = (
            allocations.Tracer(before_handover),
            Counting(is_own),
            Rests(),
        )
        self.level = self.peak = 0
        self.gc_count = GcCount(None)
        self.is_over = self.wants_pause = self.has_sampled = False
        self._zero = monotonic()
        self._skipped: tuple[int, int] | None = None
        """The blocks and the traced bytes when a stretch began that is not measured."""

    @property
    def is_measured(self) -> bool:
        return not self.is_over and (self.rests.is_resting or allocations.is_tracing())

    @property
    def is_skipping(self) -> bool:
        return self._skipped is not None

    def now(self) -> float:
        return monotonic() - self._zero

    def leave_out(self, seconds: float) -> None:
        self._zero += seconds

    def start_tracing(self) -> None:
        _fill_free_lists()
        self.counting = Counting(self.is_own)
        self.tracer.start()

    def stop_tracing(self) -> None:
        self.tracer.stop()
        self.counting, self._skipped = Counting(self.is_own), None

    def resume(self) -> None:
        self.tracer.pause(self.is_skipping or self.wants_pause)

    def begin_skipping(self) -> None:
        self._skipped = sys.getallocatedblocks(), allocations.traced_bytes()[0]

    def end_skipping(self) -> None:
        if self._skipped is not None:
            blocks, traced = self._skipped
            self.counting.known_blocks += sys.getallocatedblocks() - blocks
            self.counting.left_out_bytes += allocations.traced_bytes()[0] - traced
            self.tracer.reset_peak()
            self._skipped = None

    def measure_level(self) -> None:
        """A quick estimate of the bytes in use."""
        counting, (current, peak) = self.counting, allocations.traced_bytes()
        more = self.rests.carried.total - counting.left_out_bytes
        if counting.is_sampled and not self.is_skipping:
            untraced = sys.getallocatedblocks() - counting.known_blocks - counting.counted_blocks
            more += max(untraced, 0) * BLOCK_BYTES
        self.level = current + more
        if not self.is_skipping:
            self.peak = max(self.peak, peak + more if self.tracer.is_ours else self.level)
        self.tracer.reset_peak()

    @contextlib.contextmanager
    def alone(self, seconds: float) -> Iterator[None]:
        """For our own work, whose time and blocks are not the program's."""
        with stillness.held(seconds):
            self.gc_count.note()
            if self.tracer.is_ours:  # The program may have run, and peaked, as the hold began.
                self.measure_level()
            self.tracer.pause(True)
            _fill_free_lists()
            began, blocks = monotonic(), sys.getallocatedblocks()
            others = process_time() - thread_time()
            try:
                yield
            finally:
                ran = process_time() - thread_time() - others
                if (
                    ran > _SLIP_SECONDS and self.tracer.is_paused
                ):  # The hold ran out: those blocks went untraced.
                    self.counting.is_sampled = self.has_sampled = True
                elif not self.is_skipping:
                    self.counting.known_blocks += sys.getallocatedblocks() - blocks
                self.leave_out(max(monotonic() - began - ran, 0))
                self.tracer.reset_peak()
                self.resume()
                self.gc_count.restore()

    def count(self) -> Census:
        with self.alone(0.2 + self.counting.traced_blocks * 1e-5):
            census = self.rests.added(self.counting.take(self.now()))
        self.peak = max(self.peak, census.total)
        return census

    def explain(self, ended: chains.Roots, seconds: float = SEARCH_SECONDS) -> Census:
        """A count without garbage, and with chains."""
        with self.alone(seconds * WALL_PER_CPU + 0.2):
            census = self.counting.take(self.now())
            self.peak = max(self.peak, census.total)
            return self.rests.added(self.counting.explained(census, ended, seconds))
