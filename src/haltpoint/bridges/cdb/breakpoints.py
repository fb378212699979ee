"""DAP's breakpoints, as points. One whose code is not loaded yet is tried again on each new module."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from haltpoint.bridges.cdb import parsers, quoting
from haltpoint.bridges.cdb.console import Console
from haltpoint.bridges.cdb.machine import Machine
from haltpoint.bridges.cdb.parsers import Data
from haltpoint.bridges.cdb.points import Point, Points
from haltpoint.core.errors import BadRequest, HaltpointError
from haltpoint.dap.types import Body

_ACCESS = {"write": "w", "read": "r", "readWrite": "r"}
_NOT_LOADED = "no module with symbols for it is loaded yet"


@dataclass
class _Breakpoint:
    id: int
    wanted: Body
    points: list[Point] = field(default_factory=list)
    line: int | None = None
    problem: str = ""

    def describe(self) -> Body:
        if self.points:
            return {"id": self.id, "verified": True, **({"line": self.line} if self.line else {})}
        return {"id": self.id, "verified": False, "message": self.problem or _NOT_LOADED}


class Breakpoints:
    def __init__(
        self, console: Console, machine: Machine, points: Points, emit: Callable[[str, Body], None]
    ) -> None:
        self._console, self._machine, self._points, self._emit = console, machine, points, emit
        self._groups: dict[str, list[_Breakpoint]] = {}
        self._numbers = itertools.count(1)
        self._searched: set[tuple[str, int]] = set()

    @property
    def _pending(self) -> list[_Breakpoint]:
        return [
            each for group in self._groups.values() for each in group if not (each.points or each.problem)
        ]

    @property
    def awaits_modules(self) -> bool:
        return bool(self._pending)

    def replace(self, group: str, wanted: Sequence[Body]) -> Body:
        for each in wanted:
            if each.get("condition"):
                quoting.expression(each["condition"])
        self.bind_in_new_modules()
        for old in self._groups.pop(group, ()):
            for point in old.points:
                self._points.remove(point)
        made = self._groups[group] = [_Breakpoint(next(self._numbers), each) for each in wanted]
        for new in made:
            self._bind(new, self._machine.modules())
        return {"breakpoints": [each.describe() for each in made]}

    def bind_in_new_modules(self) -> None:
        modules = self._machine.modules()
        new = [each for each in modules if (each["id"], each["base"]) not in self._searched]
        for each in self._pending if new else ():
            self._bind(each, new)
            if each.points or each.problem:
                self._emit("breakpoint", {"reason": "changed", "breakpoint": each.describe()})
        self._searched = {(each["id"], each["base"]) for each in modules}

    def _bind(self, breakpoint: _Breakpoint, modules: Sequence[Data]) -> None:
        wanted = breakpoint.wanted
        point = {"action": "break", "condition": wanted.get("condition"), "breakpoint": breakpoint.id}
        try:
            if "dataId" in wanted:
                address, size = (int(each, 0) for each in wanted["dataId"].split("/"))
                addresses = [address]
                point |= {"access": _ACCESS[wanted.get("accessType") or "write"], "size": size}
            else:
                found = (self._addresses(wanted, each) for each in _likely(modules, wanted))
                addresses = next(filter(None, found), [])
            for address in addresses:
                breakpoint.points.append(self._points.add({**point, "address": address}))
            if addresses and "line" in wanted:
                breakpoint.line = self._machine.symbol_at(addresses[0]).get("line")
        except (HaltpointError, ValueError) as error:
            if isinstance(error, HaltpointError) and not isinstance(error, BadRequest):
                raise
            breakpoint.problem = str(error)

    def _addresses(self, wanted: Body, module: Data) -> list[int]:
        if "line" in wanted:
            return self._at_line(module["id"], wanted["path"], wanted["line"])
        found = self._machine.symbols(wanted["name"].rpartition("!")[2], [module["name"]])
        # The debugger would write its break instruction into a variable.
        code = dict.fromkeys(each["address"] for each in found if not each.get("is_data"))
        if found and not code:
            raise BadRequest(f"{wanted['name']} is a variable. Set a data breakpoint on it.")
        return [self._past_prologue(address) for address in code]

    def _at_line(self, module: str, path: str, line: int) -> list[int]:
        return parsers.line_addresses(self._console.ask(f"? {quoting.source_line(module, path, line)}"))

    def _past_prologue(self, address: int) -> int:
        """A function's arguments are not in their places before its second line."""
        start = self._machine.symbol_at(address)
        try:
            later = (
                self._at_line(start["module"], start["file"], start["line"] + 1) if "line" in start else []
            )
        except BadRequest:
            return address
        inside = [
            e for e in later if e > address and self._machine.symbol_at(e).get("name") == start.get("name")
        ]
        return min(inside, default=address)


def _likely(modules: Sequence[Data], wanted: Body) -> list[Data]:
    """Searching a module loads its symbols, which for Windows' own may mean a download each."""
    named = str(wanted.get("name", "")).rpartition("!")[0].lower()
    if named:
        return [each for each in modules if named in (each["id"].lower(), each["name"].lower())]
    is_system = [
        each["path"].lower().partition(":")[2].startswith("\\windows\\") or each["id"] == "ntdll"
        for each in modules
    ]
    own = [each for each, system in zip(modules, is_system, strict=True) if not system]
    return own + [each for each in modules if each not in own and "name" in wanted]
