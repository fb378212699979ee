"""Sums tracemalloc's blocks by stack, estimates those that were not traced, and finds what keeps them."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable
from operator import itemgetter
from time import monotonic, thread_time
from typing import NamedTuple

from ..frames import is_ours
from . import chains, garbage, stillness
from .allocations import SMALL_BYTES, Origins, Stack, traces

_MAX_GARBAGE, MAX_STACKS, _MAX_SEARCHED, _MIN_SAMPLED, _MAX_SCALE = 30_000, 300, 40, 8, 150
WALL_PER_CPU, BLOCK_BYTES = 3, 64
_PROFILER = __file__[: -len("census.py")]


class Amount(NamedTuple):
    bytes: int
    blocks: int


class Census(NamedTuple):
    seconds: float
    total: int
    amounts: dict[Stack, Amount]
    """The largest stacks."""
    chains: dict[Stack, str]
    garbage_bytes: int = 0
    unexplained: int = 0
    """Roughly how many bytes the heap grew by that no stack was traced for."""

    @property
    def grown(self) -> int:
        return self.total + self.unexplained


class Counting:
    def __init__(self, is_own: Callable[[str], bool]) -> None:
        self._is_own = is_own
        self.known_blocks = sys.getallocatedblocks()
        """How many untraced blocks are not the program's doing: earlier ones, and libraries' imports."""
        self.is_sampled = False
        self.traced_blocks = self.left_out_bytes = 0
        self.counted_blocks = self._untraced = 0
        self._weights: dict[Stack, tuple[int, float]] = {}
        """How many small blocks of each stack were traced, and how many more they stand for."""
        self._traced: dict[Stack, int] = {}
        self._before_sampling: dict[Stack, int] = {}

    def take(self, seconds: float) -> Census:
        untraced = sys.getallocatedblocks() - self.known_blocks
        blocks = traces()
        stillness.renew()
        keys = list(map(id, map(itemgetter(2), blocks)))
        stacks = dict(zip(keys, map(itemgetter(2), blocks)))
        sums = {key: [0, 0, 0, 0] for key in stacks}
        """The bytes and the number of small blocks, then of large ones."""
        for (key, size), count in Counter(zip(keys, map(itemgetter(1), blocks))).items():
            entry, first = sums[key], 2 if size > SMALL_BYTES else 0
            entry[first] += size * count
            entry[first + 1] += count
        self.traced_blocks = len(blocks)
        stillness.renew()
        del blocks
        found = {stacks[key]: entry for key, entry in sums.items() if self._counts(stacks[key])}
        self.counted_blocks = untraced
        more = self._untraced_blocks({stacks[key]: entry[1] for key, entry in sums.items()}, untraced)
        amounts = {}
        for stack, (small_bytes, small, large_bytes, large) in found.items():
            size = small_bytes + large_bytes + more.get(stack, 0) * small_bytes // (small or 1)
            amounts[stack] = Amount(size, small + large + more.get(stack, 0))
        total = sum(each.bytes for each in amounts.values())
        self.left_out_bytes = sum(entry[0] + entry[2] for entry in sums.values()) - total
        largest = dict(sorted(amounts.items(), key=lambda each: -each[1].bytes)[:MAX_STACKS])
        self._traced = {stack: found[stack][0] + found[stack][2] for stack in largest}
        unshared = untraced - self.traced_blocks - sum(more.values()) if self.is_sampled else 0
        return Census(seconds, total, largest, {}, unexplained=max(unshared, 0) * BLOCK_BYTES)

    def _counts(self, stack: Stack) -> bool:
        """Not if it is our own, or comes of an import beneath the user's innermost line."""
        stillness.renew()
        is_beneath = True
        for file, _ in stack:
            if file.startswith(_PROFILER) or (is_beneath and file.startswith("<frozen importlib")):
                return False
            is_beneath = is_beneath and not self._is_own(file)
        return stack[0][1] > 0 and not is_ours(stack[0][0])

    def _untraced_blocks(self, traced: dict[Stack, int], allocated: int) -> dict[Stack, int]:
        """Python counts all its blocks. New untraced ones are shared out as the new sampled ones fell."""
        untraced = allocated - self.traced_blocks
        left, gains = {}, {}
        for stack, count in traced.items():
            before, more = self._weights.get(stack, (0, 0.0))
            left[stack] = more * count / before if count < before else more
            gains[stack] = max(count - before, 0)
        freed = sum(more for _, more in self._weights.values()) - sum(left.values())
        new = max(untraced - self._untraced + freed, 0) if self.is_sampled else 0
        scale = min(new / (sum(gains.values()) or 1), _MAX_SCALE)
        shrink = min(max(untraced, 0) / (sum(left.values()) + scale * sum(gains.values()) or 1), 1)
        self._untraced = untraced
        self._weights = {s: (count, (left[s] + gains[s] * scale) * shrink) for s, count in traced.items()}
        if not self.is_sampled:
            self._before_sampling = traced
        shares = {stack: more for stack, (count, more) in self._weights.items() if count >= _MIN_SAMPLED}
        return self._with_leftover(shares, traced, untraced)

    def _with_leftover(
        self, shares: dict[Stack, float], traced: dict[Stack, int], untraced: int
    ) -> dict[Stack, int]:
        """A slow leak has no sample between most counts. Its blocks go by the whole run's samples."""
        sampled = {stack: traced[stack] - self._before_sampling.get(stack, 0) for stack in shares}
        sampled = {stack: count for stack, count in sampled.items() if count >= _MIN_SAMPLED}
        scale = min(max(untraced - sum(shares.values()), 0) / (sum(sampled.values()) or 1), _MAX_SCALE)
        return {stack: int(more + scale * sampled.get(stack, 0)) for stack, more in shares.items()}

    def explained(self, census: Census, ended: chains.Roots, seconds: float) -> Census:
        """The latest census without its garbage, and with the chains that keep the rest alive."""
        wall, cpu = monotonic(), thread_time()

        def used() -> float:
            stillness.renew()
            return max(thread_time() - cpu, (monotonic() - wall) / WALL_PER_CPU) / seconds

        floor = max(census.total // 500, 8_000)
        wanted = [stack for stack, amount in census.amounts.items() if amount.bytes >= floor][:_MAX_SEARCHED]
        if not wanted:
            return census
        dead: Counter[Stack] = Counter()
        origins, unreachable = Origins(), garbage.find(lambda: used() > 0.5)
        step = len(unreachable) // _MAX_GARBAGE + 1
        for each in (
            unreachable if step == 1 else (e for e in unreachable if id(e) // 16 * 7919 % 10007 % step == 0)
        ):
            for stack, size in origins.of(each):
                dead[stack] += size * step
        large = {stack for stack in wanted if census.amounts[stack].bytes > census.total / 20}
        needed = {stack for stack in large if dead[stack] < self._traced[stack] / 2}
        found = chains.Search(self._is_own, set(wanted), needed).chains(ended, used)
        amounts, dropped = {}, 0
        for stack, (size, blocks) in census.amounts.items():
            share = min(dead[stack] / max(self._traced[stack], 1), 1)
            # The sizes of objects leave out their headers and the blocks of their attributes.
            if share > 0.8 or (share > 0.1 and stack not in found):
                share = 1
            dropped += int(size * share)
            if share < 1:
                amounts[stack] = Amount(int(size * (1 - share)), int(blocks * (1 - share)))
        return census._replace(
            total=census.total - dropped, amounts=amounts, chains=found, garbage_bytes=dropped
        )
