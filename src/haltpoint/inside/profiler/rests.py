"""Turns tracemalloc off while a busy program's heap is steady, since even paused it is costly.

What it had traced is carried on, for as long as the heap's size shows that it cannot have been freed.
"""

from __future__ import annotations

import sys
from typing import Any

from ..interpreter import HAS_MEMORY
from .allocations import own_bytes
from .census import BLOCK_BYTES, MAX_STACKS, Amount, Census

_WINDOW_SECONDS, _FIRST_WINDOWS, _NOTABLE_BYTES = 0.3, 3, 200_000
_mallinfo: Any = None
if HAS_MEMORY and sys.platform == "linux":
    import ctypes

    class _Mallinfo(ctypes.Structure):
        _fields_ = (("words", ctypes.c_size_t * 10),)

    if hasattr(ctypes.pythonapi, "mallinfo2"):
        _mallinfo = ctypes.PYFUNCTYPE(_Mallinfo)(("mallinfo2", ctypes.pythonapi))


def heap_bytes() -> int:
    words = _mallinfo().words
    mapped, used = words[4], words[7]
    return int(mapped + used - own_bytes()) + sys.getallocatedblocks() * BLOCK_BYTES


class Rests:
    """The heap is judged by its floor, the least size in a window of time, which batches do not move."""

    def __init__(self) -> None:
        self.is_resting = False
        self.carried = Census(0, 0, {}, {})
        self.seconds = 0.0
        self._sizes: list[int] = []
        self._floors: list[int] = []
        self._wall = self._used = 0.0
        self._needed = _FIRST_WINDOWS
        """For how many windows the floor must have held."""
        self._floor = self._margin = self._carried_heap = self._first_floor = self._floor_tables = 0

    def is_due(self, used: float) -> bool:
        """Whether the heap is steady, after `used` more seconds of the program's CPU."""
        if _mallinfo is None:
            return False
        self._sizes.append(heap_bytes())
        if self._sizes[-1] == min(self._sizes):
            self._floor_tables = own_bytes()
        self._used += used
        if self._used < _WINDOW_SECONDS:
            del self._sizes[:-200]
            return False
        floor = min(self._sizes)
        self._margin = max(_NOTABLE_BYTES, (max(self._sizes) - floor) // 2)
        self._floors = [*self._floors, floor][-self._needed :]
        self._sizes, self._used = [], 0.0
        return len(self._floors) == self._needed and floor - self._floors[0] < self._margin / 5

    def begin(self, census: Census, heap_before: int, tables: int) -> None:
        """`census` includes what was carried so far. The sizes are from just before tracing ended."""
        self.is_resting, self.carried = True, census._replace(garbage_bytes=0)
        heap = heap_bytes()
        # tracemalloc understates its tables, and they were smaller at the floor than now.
        overhead = int((heap_before - heap) * min(self._floor_tables / max(tables, 1), 1))
        self._floor, self._carried_heap = self._floors[-1] - overhead, heap - census.garbage_bytes
        self._floors, self._wall, self._first_floor = [], 0.0, self._first_floor or self._floor

    def is_over(self, wall: float, used: float) -> bool:
        """Whether the floor has risen, or the program is so idle that tracing costs nothing."""
        self.seconds += wall
        self._wall += wall
        self._used += used
        self._sizes.append(self.drop_freed())
        if self._wall < 2 * _WINDOW_SECONDS:
            return False
        growth, is_idle = min(self._sizes) - self._floor, self._used < self._wall / 20
        self._floors, self._sizes, self._wall, self._used = [min(self._sizes)], [], 0.0, 0.0
        if growth > self._margin or is_idle:
            self.carried = self.carried._replace(unexplained=self.carried.unexplained + max(growth, 0))
            self.is_resting, self._floors, self._needed = False, [], self._needed + 2
        return not self.is_resting

    def drop_freed(self) -> int:
        """Stops carrying what may have been freed. Returns the heap's size."""
        if not self._carried_heap:
            return 0
        heap = heap_bytes()
        fall = self._carried_heap - heap
        left = {stack: each for stack, each in self.carried.amounts.items() if each.bytes > 2 * fall}
        if len(left) < len(self.carried.amounts):
            self.carried = self.carried._replace(total=sum(e.bytes for e in left.values()), amounts=left)
        return heap

    def added(self, census: Census) -> Census:
        """With what was carried, and with the growth that no line was traced for."""
        heap, carried = self.drop_freed(), self.carried
        unexplained = census.unexplained
        if self.is_resting:  # Up to about its usual swing, the heap's height above the floor is a batch.
            is_batch = self._margin > _NOTABLE_BYTES and heap - self._floor < 3 * self._margin
            unexplained = max(
                (min([heap, *self._sizes, *self._floors]) if is_batch else heap) - self._floor, 0
            )
        if heap - self._first_floor < carried.unexplained:
            carried = self.carried = carried._replace(unexplained=max(heap - self._first_floor, 0))
        census = census._replace(unexplained=unexplained + carried.unexplained)
        if not carried.amounts:
            return census
        amounts = dict(carried.amounts)
        for stack, (size, blocks) in census.amounts.items():
            before = amounts.get(stack, Amount(0, 0))
            amounts[stack] = Amount(before.bytes + size, before.blocks + blocks)
        amounts = dict(sorted(amounts.items(), key=lambda each: -each[1].bytes)[:MAX_STACKS])
        chains = {s: chain for s, chain in {**carried.chains, **census.chains}.items() if s in amounts}
        return census._replace(total=census.total + carried.total, amounts=amounts, chains=chains)
