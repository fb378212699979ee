"""Charges each stack to its innermost line of the user's own code."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from haltpoint.core.profiles import Calls, Site

_UNNAMED = re.compile(r"^$|anonymous|<lambda>|<genexpr>|comp>|closure")
_NAMED_GAP, _UNNAMED_GAP = 40, 3


class Stacked(Protocol):
    @property
    def calls(self) -> Calls: ...


_T = TypeVar("_T", bound=Stacked)


@dataclass
class Charge(Generic[_T]):
    """All that was charged to one line."""

    site: Site
    amount: float = 0.0
    items: list[_T] = field(default_factory=list)
    paths: dict[Calls, float] = field(default_factory=lambda: defaultdict(float))
    """The user's frames that led to it, the nearest first, with recursion folded."""
    callees: dict[tuple[Site, Site], float] = field(default_factory=lambda: defaultdict(float))
    """The library's function that it called, and the innermost one."""


def charge(
    items: Iterable[_T], amount: Callable[[_T], float], is_own: Callable[[Site], bool]
) -> list[Charge[_T]]:
    """The largest first. A stack that has no line of the user's is left out."""
    charges: dict[Site, Charge[_T]] = {}
    for item in items:
        calls, size = item.calls, amount(item)
        own = [index for index, site in enumerate(calls) if is_own(site)]
        if not own or size <= 0:
            continue
        site = calls[own[-1]]
        line = charges.get(site) or charges.setdefault(site, Charge(site))
        line.amount += size
        line.items.append(item)
        line.paths[_folded([calls[index] for index in own])] += size
        if under := calls[own[-1] + 1 :]:
            line.callees[Site(under[0].function, under[0].file), Site(*under[-1][:2])] += size
    return sorted(charges.values(), key=lambda each: -each.amount)


def _folded(own: list[Site]) -> Calls:
    """The callers of the last, the nearest first. Each function is there once, where it was first called."""
    first: dict[tuple[str, str], Site] = {}
    for site in own:
        if site[:2] == own[-1][:2]:
            break
        first[site.function, site.file] = site
    return tuple(reversed(first.values()))


def by_function(charges: Iterable[Charge[_T]]) -> list[list[Charge[_T]]]:
    """The lines of each function, the largest first. Lines far apart are taken to be of namesakes."""
    functions: list[list[Charge[_T]]] = []
    for each in sorted(charges, key=lambda each: each.site):
        name, file, line = each.site
        last = functions[-1][-1].site if functions else None
        gap = _UNNAMED_GAP if _UNNAMED.search(name) else _NAMED_GAP
        if last and last[:2] == (name, file) and line - last.line <= gap:
            functions[-1].append(each)
        else:
            functions.append([each])
    ranked = [sorted(lines, key=lambda each: -each.amount) for lines in functions]
    return sorted(ranked, key=lambda lines: -total_of(lines))


def total_of(charges: Iterable[Charge[_T]]) -> float:
    return sum(each.amount for each in charges)


def main_callee(line: Charge[_T]) -> str | None:
    """The library's function that has half of a line's amount, and the innermost if that has too."""
    called: Counter[str] = Counter()
    innermost: Counter[tuple[str, str]] = Counter()
    for (first, last), amount in line.callees.items():
        called[first.function] += amount  # type: ignore[assignment]
        innermost[first.function, last.function] += amount  # type: ignore[assignment]
    for (name, last_name), amount in innermost.most_common(1):
        if amount >= line.amount / 2:
            return name if name == last_name else f"{name} > {last_name}"
    return next((name for name, amount in called.most_common(1) if amount >= line.amount / 2), None)
