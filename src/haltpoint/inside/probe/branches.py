"""The callees of one step or call in a tree, with repeated calls folded as they come."""

from __future__ import annotations

from typing import Any

_FIRST, _MAX_ALIKE, _MAX_CALLS = 3, 7, 30


def add(holder: Any, call: Any) -> list[Any] | None:
    """Adds a call that has just begun to the holder's `calls`. Returns those that it displaces.

    A function keeps its first calls, its last, and the first to go another way. An entry with `folded`
    counts the others. None means that there was no room, and the call was counted in `more_calls`.
    """
    calls = holder.setdefault("calls", [])
    same = [at for at, each in enumerate(calls) if each["name"] == call["name"] and "folded" not in each]
    last = same[-1] if len(same) > _FIRST else None
    displaced = []
    if last is not None and (
        len(same) > _MAX_ALIKE or _way(calls[last]) in (_way(calls[at]) for at in same[:-1])
    ):
        displaced.append(calls.pop(last))
        earlier = [each for each in calls[same[-2] : last] if each["name"] == call["name"]]
        if "folded" in earlier[-1]:
            earlier[-1]["folded"] += 1
        else:
            calls.insert(last, {"name": call["name"], "arguments": "…", "folded": 1})
    elif len(calls) >= _MAX_CALLS:
        holder["more_calls"] = holder.get("more_calls", 0) + 1
        return None
    calls.append(call)
    return displaced


def _way(call: Any) -> set[tuple[str, bool]]:
    """Which functions ran in a call, and which of them raised."""
    inner = (_way(each) for each in call.get("calls", ()) if "folded" not in each)
    return {(call["name"], "raised" in call)}.union(*inner)


def size(call: Any) -> int:
    """How many calls are kept in this one's tree, itself too."""
    return ("folded" not in call) + sum(map(size, call.get("calls", ())))
