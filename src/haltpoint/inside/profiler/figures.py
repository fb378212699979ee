"""Turns censuses into the fields of a profile."""

from __future__ import annotations

import re
from io import FileIO
from typing import Any

from ..frames import is_ours
from .allocations import Stack
from .census import Census

_NOTABLE_BYTES = 300_000
_DEFINITION = re.compile(rb"(\s*)(?:(?:async\s+)?(?:def|class)\s+(\w+)|[^\s#)\]}'\"])")


def figures(last: Census, before: list[Census], peak: int, notes: list[str]) -> dict[str, Any]:
    before = [each for each in before if each.seconds < last.seconds]
    sources: dict[str, list[bytes]] = {}
    names: dict[tuple[str, int], str] = {}

    def calls(stack: Stack) -> list[tuple[str, str, int]]:
        names.update({site: _function_at(*site, sources) for site in stack if site not in names})
        return [(names[site], *site) for site in reversed(stack) if not is_ours(site[0])]

    kept, refilled = [], 0
    for stack, (size, blocks) in last.amounts.items():
        earlier = [each.amounts.get(stack, (0,))[0] for each in before]
        if _was_emptied(earlier, size):
            refilled += size
        else:
            kept.append((calls(stack), size, blocks, last.chains.get(stack, ""), earlier))
    left_out = [
        f"{size / 1e6:.1f} MB {why}"
        for size, why in (
            (last.garbage_bytes, "that only awaits the cycle collector"),
            (refilled, "that comes and goes"),
        )
        if size > max(last.total / 4, _NOTABLE_BYTES)
    ]
    notes = notes + [f"Left out: {', and '.join(left_out)}."] * bool(left_out)
    in_use = [(0.0, 0), *((each.seconds, each.grown) for each in (*before, last))]
    return {
        "kept": kept,
        "in_use": in_use,
        "peak_bytes": peak,
        "unexplained": last.unexplained,
        "notes": notes,
    }


def _was_emptied(earlier: list[int], size: int) -> bool:
    """Whether about as much was there before, and then half of it was freed: a batch, and not growth."""
    return any(
        then * 1.5 > size and min(earlier[index + 1 :]) < min(then, size) / 2
        for index, then in enumerate(earlier[:-1])
    )


def _function_at(file: str, line: int, sources: dict[str, list[bytes]]) -> str:
    """tracemalloc keeps no names. Indentation gives them far sooner than parsing would."""
    if file not in sources:
        try:
            with FileIO(file) as source:
                sources[file] = source.read().splitlines()
        except (OSError, ValueError):
            sources[file] = []
    if not 0 < line <= len(sources[file]):
        return file if file.startswith("<") else "?"
    lines = sources[file]
    depth = len(lines[line - 1]) - len(lines[line - 1].lstrip()) + 1
    for index in range(line - 1, -1, -1):
        if (match := _DEFINITION.match(lines[index])) and len(match[1]) < depth:
            if match[2]:
                return match[2].decode()
            if not (depth := len(match[1])):
                break
    return "<module>"
