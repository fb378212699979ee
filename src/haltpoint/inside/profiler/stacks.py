"""Turns frames into stacks of numbered sites, in bounded memory."""

from __future__ import annotations

import os
import sys
from bisect import bisect_right
from dis import findlinestarts
from types import CodeType, FrameType
from typing import Any

from .. import frames, tasks
from .snapshots import Position, Snapshot, address_of

Stack = tuple[int, ...]
"""Numbers of sites, the outermost first."""

_INNER, _OUTER, _MAX_CACHED, _MAX_SITES, _MAX_TASKS = 150, 50, 20_000, 50_000, 40
_CALLERS = 10
_JOINS = ("Task", "_GatheringFuture")


class Stacks:
    def __init__(self, config: dict[str, Any]) -> None:
        self._packages = [os.sep + each.replace("-", "_").replace(".", os.sep) for each in config["packages"]]
        self.sites: dict[tuple[str, str, int], int] = {}
        self.users: set[int] = set()
        """The sites in the user's code."""
        self.installed: set[int] = set()
        """Those in other packages."""
        self.codes: dict[int, CodeType] = {}
        self._numbers: dict[tuple[int, int], int] = {}
        self._lines: dict[int, tuple[list[int], list[int]]] = {}
        self._call_sites: dict[tuple[int, int], set[int]] = {}
        """By caller and callee: the sites of the calls that were seen while the thread stood still."""

    def is_users(self, file: str) -> bool:
        if any(each + os.sep in file or file.endswith(f"{each}.py") for each in self._packages):
            return True
        return not (frames.is_library(file) or frames.is_ours(file) or file.startswith("<"))

    def trim(self) -> None:
        if len(self._numbers) + len(self._call_sites) + len(self.codes) > _MAX_CACHED:
            for cache in (self.codes, self._numbers, self._lines, self._call_sites):
                cache.clear()

    def line(self, code: CodeType, offset: int) -> int:
        if id(code) not in self._lines:
            starts = [each for each in findlinestarts(code) if each[1]]
            self.codes[id(code)] = code
            self._lines[id(code)] = ([at for at, _ in starts], [code.co_firstlineno, *(n for _, n in starts)])
        offsets, lines = self._lines[id(code)]
        return lines[bisect_right(offsets, offset)]

    def number(self, code: CodeType, offset: int) -> int:
        """-1 for code of ours."""
        number = self._numbers.get((id(code), offset))
        if number is None:
            site = (getattr(code, "co_qualname", code.co_name), code.co_filename, self.line(code, offset))
            if len(self.sites) >= _MAX_SITES and site not in self.sites:
                site = ("(other code)", "", 0)
            number = -1 if frames.is_ours(site[1]) else self.sites.setdefault(site, len(self.sites))
            self._numbers[id(code), offset] = number
            if site[1] and self.is_users(site[1]):
                self.users.add(number)
            elif number >= 0 and frames.is_installed(site[1]):
                self.installed.add(number)
        return number

    def standing(self, live: list[FrameType]) -> Stack:
        """`live` has the innermost first."""
        return _shortened(self._numbered(live))

    def _numbered(self, live: list[FrameType]) -> list[int]:
        known = self._numbers.get
        return [known((id(f.f_code), f.f_lasti)) or self.number(f.f_code, f.f_lasti) for f in live]

    def running(self, live: list[FrameType], snapshot: Snapshot) -> tuple[Stack, list[Position]]:
        """The stack at the time of the snapshot, which may lack the outer frames. `live` is a later one."""
        numbers = self._numbered(live)
        for callee, caller, number in zip(live, live[1:_CALLERS], numbers[1:]):
            self._call_sites.setdefault((id(caller.f_code), id(callee.f_code)), set()).add(number)
        seen, outer = snapshot.frames, list[int]()
        if seen and not snapshot.is_whole:
            same = (
                n
                for n, f in enumerate(live)
                if f.f_code is seen[-1].code and address_of(f) == seen[-1].address
            )
            depth = next(same, None)
            seen, outer = ([], []) if depth is None else (seen, numbers[depth + 1 :])
        if not seen or (snapshot.is_whole and seen[-1].code is not live[-1].f_code and len(seen) < 2):
            return _shortened(numbers), []
        inner = [self.number(seen[0].code, seen[0].offset)]
        for called, calling in zip(seen, seen[1:]):
            # The thread ran on as its frames were read, so the caller of a quick function may have moved.
            number = self.number(calling.code, calling.offset)
            known = self._call_sites.get((id(calling.code), id(called.code)), (number,))
            inner.append(number if number in known else min(known, key=lambda each: abs(each - number)))
        return _shortened(inner + outer), seen

    def awaiting(self, ident: int, live: list[FrameType]) -> list[tuple[Stack, list[FrameType]]]:
        """The awaits in the user's code that a thread's idle event loop is waiting for."""
        module = sys.modules.get("asyncio.tasks")
        names = [each.f_code.co_name for each in live[:3]]
        is_native = live[0].f_globals.get("__name__") in ("asyncio.runners", "uvloop")
        if module is None or not (is_native or ("_run_once" in names and names[0] in ("select", "_poll"))):
            return []
        listed = list(
            getattr(vars(module).get("_scheduled_tasks", vars(module).get("_all_tasks")), "data", ())
        )
        found: dict[bool, list[tuple[Stack, list[FrameType]]]] = {False: [], True: []}
        for reference in listed[:: len(listed) // _MAX_TASKS + 1]:
            task = reference()
            if task is None or task._state != "PENDING":
                continue
            if getattr(task._loop, "_thread_id", ident if is_native else None) == ident:
                chain = [frame for frame, _ in tasks.awaits(task)]
                stack = self.standing(chain)
                if not self.users.isdisjoint(stack):
                    is_join = type(task._fut_waiter).__name__ in _JOINS or _joins(chain[0])
                    found[is_join].append((stack, chain))
        return found[False] or found[True]


def _joins(frame: FrameType) -> bool:
    """Whether the innermost await is for other tasks, whose own awaits say more."""
    is_asyncio = frame.f_globals.get("__name__") in ("asyncio.tasks", "asyncio.taskgroups")
    return is_asyncio and frame.f_code.co_name != "sleep"


def _shortened(numbers: list[int]) -> Stack:
    """Without our frames, and without the middle of a deep recursion."""
    if len(numbers) > _INNER + _OUTER:
        numbers[_INNER:-_OUTER] = []
    return tuple([each for each in reversed(numbers) if each >= 0])
