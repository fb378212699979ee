"""Decides how much is traced: at first everything, then samples, and nothing while the heap is steady."""

from __future__ import annotations

from time import monotonic

from . import allocations
from .heap import SEARCH_SECONDS, Heap
from .rests import heap_bytes

TICK = 0.004
_CREDIT, _REFILL, _PAUSED_PER_TRACED = 0.3, 0.5, 4
"""Everything is traced until that has used up some seconds of CPU, which come back in waits."""
_THINNING_BYTES = 4 << 20


class Pacer:
    def __init__(self, heap: Heap) -> None:
        self._heap = heap
        self._credit, self._pause_left = _CREDIT, 0.0

    def tick(self, wall: float, used: float) -> None:
        """After `wall` seconds, in which the program used `used` of CPU."""
        heap, used = self._heap, min(used, wall)  # Any more was our own work on the program's thread.
        if heap.rests.is_resting:
            if heap.rests.is_over(wall, used) or allocations.is_tracing():
                heap.rests.is_resting = False
                heap.start_tracing()
                heap.counting.is_sampled = heap.tracer.can_sample
        elif heap.is_skipping:
            return
        elif not heap.counting.is_sampled:
            self._spend_credit(used)
        elif heap.rests.is_due(used):
            self._rest()
        else:
            self._alternate(wall)
        heap.wants_pause = self._pause_left > 0 and heap.tracer.can_sample

    def _spend_credit(self, used: float) -> None:
        self._credit = min(self._credit - used + (TICK * _REFILL if used < TICK / 20 else 0), _CREDIT)
        if self._credit < 0 and self._heap.tracer.can_sample:
            self._heap.count()
            self._heap.counting.is_sampled = self._heap.has_sampled = True

    def _rest(self) -> None:
        heap, before, tables = self._heap, heap_bytes(), allocations.own_bytes()
        census = heap.explain([], SEARCH_SECONDS / 2)
        heap.stop_tracing()
        heap.rests.begin(census, before, tables)
        self._pause_left = 0

    def _alternate(self, wall: float) -> None:
        heap = self._heap
        if heap.tracer.is_paused:
            self._pause_left -= wall
        else:  # The more is kept, the less is traced, so that tracemalloc's tables stay small.
            thinning = 1 + (allocations.own_bytes() / _THINNING_BYTES) ** 2
            pause = wall * _PAUSED_PER_TRACED * thinning
            self._pause_left = pause * (0.5 + monotonic() * 1e6 % 1)
