"""Which frames of a stack to show: runs of library frames and recursion are folded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

_LONGEST_CYCLE = 128
_SHORT_RECURSION, _RUNAWAY = 6, 50  # frames: the first is shown whole
_ABOVE_CYCLE, _OF_CYCLE = 3, 24  # entries that are kept of runaway recursion
_Frame = TypeVar("_Frame")
Entry = tuple[int, int, str]
"""A frame to show, as its index, the number of frames folded after it, and what those are."""


def fold(
    frames: Sequence[_Frame],
    key: Callable[[_Frame], object],
    is_library: Callable[[_Frame], bool],
    top: int = 2,
    limit: int | None = None,
) -> list[Entry]:
    """The frames to show. The first `top` are shown even if they begin a run of library frames.

    With a `limit`, about that many are kept. The cycle of runaway recursion is kept whatever the limit.
    """
    keys, library = [key(frame) for frame in frames], [is_library(frame) for frame in frames]
    shown: list[Entry] = []
    runaway, longest = range(0), _RUNAWAY
    done = index = 0
    while index < len(frames):
        period, repeats = _repetition(keys, index)
        if repeats == 1:
            index += 1
            continue
        shown += _without_libraries(library, done, index, top)
        first, last = len(shown), index + period - 1
        is_all_library = all(library[index : last + 1]) and period <= _OF_CYCLE
        shown += _without_libraries([False] * last if is_all_library else library, index, last, top)
        what = "recursive" if period == 1 else f"recursive (the {period} above, repeated)"
        shown.append((last, period * (repeats - 1), what))
        if period * repeats > longest:
            runaway, longest = range(first, len(shown)), period * repeats
        done = index = index + period * repeats
    shown += _without_libraries(library, done, len(frames), top)
    # A fold takes a line too, so a stack that is only a little too long is left whole.
    if limit is None or len(shown) <= limit + (0 if runaway else limit * 2 // 3):
        return shown
    if not runaway:
        tail = range(len(shown) - limit // 3, len(shown))
        return _only(shown, {*range(limit - limit // 3), *tail}, len(frames))
    cycle = sorted(runaway, key=lambda each: library[shown[each][0]])[:_OF_CYCLE]
    above = range(runaway.start if runaway.start <= _ABOVE_CYCLE + 1 else _ABOVE_CYCLE)
    own = [each for each in range(runaway.stop, len(shown)) if not library[shown[each][0]]]
    kept = {*above, runaway.start, *cycle, runaway.stop - 1, runaway.stop, *own[:2], *own[-1:]}
    return _only(shown, kept, len(frames))


def _only(entries: list[Entry], kept: set[int], total: int) -> list[Entry]:
    """The entries at those positions, each with the ones that are dropped after it as its fold."""
    chosen = [entry for position, entry in enumerate(entries) if position in kept]
    ends = [*(index for index, _, _ in chosen[1:]), total]
    return [
        (index, folded, what) if index + folded + 1 == end else (index, end - index - 1, "callers")
        for (index, folded, what), end in zip(chosen, ends)
    ]


def _without_libraries(library: Sequence[bool], index: int, stop: int, top: int) -> list[Entry]:
    """The entries for the frames from `index` to `stop`, with the runs of library frames folded."""
    shown: list[Entry] = []
    while index < stop:
        end = index
        while end < stop and library[end]:
            end += 1
        if shown and end == len(library) and not library[index - 1]:
            shown[-1], index = (index - 1, end - index, "library"), end  # They only started the user's code.
        elif end - index > 2 and (index >= top or not library[0]):
            # The ends of a run say what the library is doing, and what was asked of it.
            last = [(end - 1, 0, "")] if end < len(library) and end - index > 3 else []
            shown += [(index, end - index - 1 - len(last), "library"), *last]
            index = end
        else:
            shown.append((index, 0, ""))
            index += 1
    return shown


def _repetition(keys: Sequence[object], start: int) -> tuple[int, int]:
    """The length of the cycle that repeats furthest from `start`, and how often it does; else 1 and 1."""
    best, covered = (1, 1), _SHORT_RECURSION
    for period in range(1, min(_LONGEST_CYCLE, (len(keys) - start) // 3) + 1):
        if keys[start + period] != keys[start] or (best[1] > 1 and 2 * period <= covered):
            continue
        unit, repeats = keys[start : start + period], 1
        while keys[start + period * repeats : start + period * (repeats + 1)] == unit:
            repeats += 1
        if repeats > 2 and period * repeats > covered:
            best, covered = (period, repeats), period * repeats
    return best
