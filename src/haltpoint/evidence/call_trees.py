"""Folds the call trees of a trace, so that they fit in a reply."""

import heapq
import itertools
from collections import Counter
from collections.abc import Sequence

from haltpoint.evidence.results import Callee, Step

MAX_DEPTH = 30
_MAX_LINES, _OTHER_CHARS, _CALL_CHARS = 200, 1500, 45
"""The last is what a call takes besides its texts, in JSON."""


def fitted(steps: Sequence[Step], chars: int) -> list[Step]:
    """The steps with as much of their trees as fits.

    The way to an exception is kept first. Then come the shallow calls, and the functions not yet shown.
    """
    made = [each.copy() for each in steps]
    waiting: list[tuple[int, int, int, Callee, list[Callee]]] = []
    numbers, shown = itertools.count(), Counter[str]()

    def opened(calls: list[Callee], level: int) -> list[Callee]:
        copies = [each.copy() for each in calls]
        for call in copies:
            if inner := _merged(call.pop("calls", [])):
                heapq.heappush(waiting, (0 if "raised" in call else level, next(numbers), level, call, inner))
        return copies

    for step in (each for each in made if "calls" in each):
        step["calls"] = opened(_merged(step["calls"]), 1)
    chars -= _OTHER_CHARS + len(str(made))
    lines = _MAX_LINES - sum(1 + len(each.get("calls", ())) for each in made)
    while waiting:
        rank, number, level, call, inner = heapq.heappop(waiting)
        if rank < (due := shown[call["name"]] + (0 if "raised" in call else level + shown[call["name"]])):
            heapq.heappush(waiting, (due, number, level, call, inner))
        elif (cost := sum(map(_chars, inner)) + 2 * level * len(inner)) <= chars and len(inner) <= lines:
            chars, lines, call["calls"] = chars - cost, lines - len(inner), opened(inner, level + 1)
            shown[call["name"]] += 1
        else:
            count = sum(each.get("folded", each.get("times", 1)) for each in inner)
            call["more_calls"] = call.get("more_calls", 0) + count
    return made


def _chars(call: Callee) -> int:
    return _CALL_CHARS + len(call["name"] + call["arguments"] + call.get("result", call.get("raised", "")))


def _merged(calls: Sequence[Callee]) -> list[Callee]:
    """Calls in a row that look alike become one, with `times`."""
    merged: list[Callee] = []
    for call, alike in itertools.groupby(calls):
        count = len(list(alike))
        merged.append({**call, "times": count} if count > 1 else call)
    return merged
