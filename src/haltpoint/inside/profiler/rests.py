"""Turns tracemalloc off for stretches of a busy run, since even paused it doubles the cost of allocating.

What it had traced is carried on, for as long as the heap's size shows that it cannot have been freed.
"""

from __future__ import annotations

import sys
from typing import Any

from ..interpreter import HAS_MEMORY
from .allocations import own_bytes
from .census import BLOCK_BYTES, Amount, Census

_FIRST_TRACED_SECONDS, _NOTABLE_BYTES, _MAX_STACKS = 1.5, 200_000, 300
_mallinfo: Any = None
if HAS_MEMORY and sys.platform == "linux":
    import ctypes

    class _Mallinfo(ctypes.Structure):
        _fields_ = (("words", ctypes.c_size_t * 10),)

    if hasattr(ctypes.pythonapi, "mallinfo2"):
        _mallinfo = ctypes.PYFUNCTYPE(_Mallinfo)(("mallinfo2", ctypes.pythonapi))


def _heap_bytes() -> int:
    words = _mallinfo().words
    mapped, used = words[4], words[7]
    return int(mapped + used - own_bytes()) + sys.getallocatedblocks() * BLOCK_BYTES


class Rests:
    def __init__(self) -> None:
        self.is_resting = False
        self.carried = Census(0, 0, {}, {})
        self.seconds = 0.0
        self.untraced_bytes = 0
        """By how much the heap grew during the rests."""
        self._turn = self._left = _FIRST_TRACED_SECONDS
        self._heap = self._garbage = self._earlier_untraced = 0
        self._has_dropped = False

    def is_due(self, used: float) -> bool:
        """Whether tracing has had its turn, after `used` more seconds of the program's CPU."""
        self._left -= used
        return _mallinfo is not None and self._left < 0

    def begin(self, census: Census) -> None:
        """`census` includes what was carried so far."""
        self.is_resting, self._left, self._has_dropped = True, self._turn * 1.5, False
        self.carried = census._replace(garbage_bytes=0)
        self._heap, self._earlier_untraced = _heap_bytes() - census.garbage_bytes, self.untraced_bytes
        self._garbage = census.garbage_bytes

    def check(self) -> bool:
        """Drops what may have been freed. Returns whether the heap has grown since the rest began."""
        if not self._heap:
            return False
        change = _heap_bytes() - self._heap
        left = {stack: each for stack, each in self.carried.amounts.items() if each.bytes > -2 * change}
        if len(left) < len(self.carried.amounts):
            total = sum(each.bytes for each in left.values())
            self._has_dropped |= self.carried.total - total > _NOTABLE_BYTES
            self.carried = self.carried._replace(total=total, amounts=left)
        growth = change - self._garbage
        if self.is_resting:
            self.untraced_bytes = max(self._earlier_untraced + growth, 0)
        return growth > max(_NOTABLE_BYTES, self.carried.total / 20)

    def is_over(self, wall: float, used: float, has_grown: bool) -> bool:
        self.seconds += wall
        self._left -= max(used, min(wall, 0.03) / 4)
        if self._left < 0 and (has_grown or self._has_dropped):
            self._left = self._turn = self._turn * 1.5
            self.is_resting = False
        return not self.is_resting

    def added(self, census: Census) -> Census:
        if not self.carried.amounts:
            return census
        amounts = dict(self.carried.amounts)
        for stack, (size, blocks) in census.amounts.items():
            before = amounts.get(stack, Amount(0, 0))
            amounts[stack] = Amount(before.bytes + size, before.blocks + blocks)
        amounts = dict(sorted(amounts.items(), key=lambda each: -each[1].bytes)[:_MAX_STACKS])
        chains = {s: chain for s, chain in {**self.carried.chains, **census.chains}.items() if s in amounts}
        return census._replace(total=census.total + self.carried.total, amounts=amounts, chains=chains)

    def notes(self) -> list[str]:
        if not self.seconds:
            return []
        start = f"For speed, only the heap's size was followed for {self.seconds:.1f} s"
        if self.untraced_bytes < _NOTABLE_BYTES:
            return [f"{start}."]
        return [f"{start}. It grew by {self.untraced_bytes / 1e6:.1f} MB then, which the figures leave out."]
