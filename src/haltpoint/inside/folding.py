"""Which frames of a stack to show: runs of library frames and recursion are folded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

_LONGEST_CYCLE = 8
_Frame = TypeVar("_Frame")


def fold(
    frames: Sequence[_Frame],
    key: Callable[[_Frame], object],
    is_library: Callable[[_Frame], bool],
    top: int = 2,
) -> list[tuple[int, int, str]]:
    """Each frame to show, as its index, the number of frames folded after it, and what those are.

    The first `top` frames are shown even if they begin a run of library frames.
    """
    keys = [key(frame) for frame in frames]
    shown: list[tuple[int, int, str]] = []
    index = 0
    while index < len(frames):
        period, repeats = _repetition(keys, index)
        end = index
        while end < len(frames) and is_library(frames[end]):
            end += 1
        if repeats > 2:
            shown += [(each, 0, "") for each in range(index, index + period - 1)]
            what = "recursive" if period == 1 else f"recursive (the {period} above, repeated)"
            shown.append((index + period - 1, period * (repeats - 1), what))
            index += period * repeats
        elif index and end == len(frames) and not is_library(frames[index - 1]) and not shown[-1][1]:
            shown[-1], index = (index - 1, end - index, "library"), end  # They only started the user's code.
        elif end - index > 2 and (index >= top or not is_library(frames[0])):
            # The ends of a run say what the library is doing, and what was asked of it.
            last = [(end - 1, 0, "")] if end < len(frames) and end - index > 3 else []
            shown += [(index, end - index - 1 - len(last), "library"), *last]
            index = end
        else:
            shown.append((index, 0, ""))
            index += 1
    return shown


def _repetition(keys: Sequence[object], start: int) -> tuple[int, int]:
    """The length of the run of frames that repeats from `start`, and how often it does."""
    for period in range(1, _LONGEST_CYCLE + 1):
        unit, repeats = keys[start : start + period], 1
        while keys[start + period * repeats : start + period * (repeats + 1)] == unit:
            repeats += 1
        if repeats > 2:
            return period, repeats
    return 1, 1
