"""Describes the lines that were charged."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from haltpoint.core.profiles import Observed, Site
from haltpoint.core.sources import source_lines
from haltpoint.evidence.profile.charging import Charge, main_callee, total_of
from haltpoint.evidence.profile.owners import Owners
from haltpoint.evidence.profile.results import HotLine
from haltpoint.evidence.results import Local

LISTED, DETAILED, LEAST_SHARE = 6, 3, 0.02
_SOURCE_CHARS, _NAME_CHARS, _VALUE_CHARS, _VALUES, _CALLERS = 120, 70, 70, 4, 3


class Ranking(NamedTuple):
    verdict: str
    stands_out: bool
    hot: list[HotLine]
    summary: str
    set_up: Sequence[HotLine] = ()


def shortened(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[: chars // 2]}…{text[1 - chars // 2 :]}"


def statement(site: Site) -> str:
    lines = source_lines(site.file) if site.file and site.line > 0 else ()
    return lines[site.line - 1].strip() if 0 < site.line <= len(lines) else ""


def place(site: Site, owners: Owners) -> str:
    file = owners.show_path(site)
    return f"{file}:{site.line}" if file and site.line else file or (f"line {site.line}" if site.line else "")


def hot_line(line: Charge[Any], total: float, owners: Owners, is_detailed: bool) -> HotLine:
    site = line.site
    name = shortened(site.function, _NAME_CHARS)
    hot = HotLine(owners.show_path(site), site.line, name, round(line.amount / total, 3))
    source = statement(site)
    hot.source = (source if len(source) <= _SOURCE_CHARS else f"{source[:_SOURCE_CHARS]}…") or None
    if is_detailed:
        callers = max(line.paths, key=line.paths.__getitem__)
        # The project's own line stays, however deep the package goes.
        kept = {*callers[:_CALLERS], _entry(line, owners)}
        for caller in callers:
            where = place(caller, owners)
            where = os.path.basename(where) if caller.file == site.file else where
            text = f"{shortened(caller.function, 50)} {where}".strip() if caller in kept else "…"
            if not (hot.path and hot.path[-1] == text == "…"):
                hot.path = [*hot.path, text]
        hot.inside = (callee := main_callee(line)) and shortened(callee, 110)
    return hot


def _entry(line: Charge[Any], owners: Owners) -> Site | None:
    """The project's line that most often leads to it."""
    return next(filter(owners.is_projects, max(line.paths, key=line.paths.__getitem__)), None)


def add_observed(hot: HotLine, seen: Observed | None) -> None:
    if seen:
        hot.calls, hot.hits, hot.counted_seconds = seen.calls, seen.hits, seen.counted_seconds
        values = list(seen.values.items())[:_VALUES]
        hot.values = [Local(name, shortened(value, _VALUE_CHARS)) for name, value in values]


def function_at(lines: Sequence[Charge[Any]], owners: Owners) -> str:
    """Such as "`dedupe` at app.py:14", for the lines of one function, the largest first."""
    first = lines[0]
    where = place(first.site, owners)
    text = f"`{shortened(first.site.function, _NAME_CHARS)}`" + (f" at {where}" if where else "")
    if first.amount < 0.85 * total_of(lines):
        others = [str(each.site.line) for each in lines[1:4]]
        text += f" and line{'s' * (len(lines) > 2)} {', '.join(others)}{', …' * (len(lines) > 4)}"
    if not owners.is_projects(first.site) and (entry := _entry(first, owners)):
        text += f", under {place(entry, owners)}"
    return text
