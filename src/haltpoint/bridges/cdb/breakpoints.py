"""The DAP requests for breakpoints. One whose code is not loaded yet is tried again on each new module."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from haltpoint.bridges.cdb import parsers, quoting
from haltpoint.bridges.cdb.console import Console
from haltpoint.bridges.cdb.machine import Machine
from haltpoint.bridges.cdb.points import Point, Points, Site
from haltpoint.bridges.cdb.results import Module
from haltpoint.bridges.dap_server import Emit
from haltpoint.core.errors import BadRequest
from haltpoint.dap.types import Body

_ACCESS = {"write": "w", "readWrite": "r"}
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
    def __init__(self, console: Console, machine: Machine, points: Points, emit: Emit) -> None:
        self._console, self._machine, self._points, self._emit = console, machine, points, emit
        self._groups: dict[str, list[_Breakpoint]] = {}
        self._numbers = itertools.count(1)
        self._searched: set[tuple[str, int]] = set()

    @property
    def pending(self) -> list[_Breakpoint]:
        """Those that wait for their module to load."""
        return [e for group in self._groups.values() for e in group if not (e.points or e.problem)]

    def on_setBreakpoints(self, arguments: Body) -> Body:
        path = arguments["source"]["path"]
        return self._replace(f"file {path}", [{**e, "path": path} for e in arguments.get("breakpoints", ())])

    def on_setFunctionBreakpoints(self, arguments: Body) -> Body:
        return self._replace("functions", arguments["breakpoints"])

    def on_setDataBreakpoints(self, arguments: Body) -> Body:
        if any(each.get("accessType") == "read" for each in arguments["breakpoints"]):
            raise BadRequest("A processor cannot watch reads alone. Use access_type=readWrite.")
        return self._replace("data", arguments["breakpoints"])

    def _replace(self, group: str, wanted: Sequence[Body]) -> Body:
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
        new = [each for each in modules if (each.id, each.base) not in self._searched]
        for each in self.pending if new else ():
            self._bind(each, new)
            if each.points or each.problem:
                self._emit("breakpoint", {"reason": "changed", "breakpoint": each.describe()})
        self._searched = {(each.id, each.base) for each in modules}

    def _bind(self, breakpoint: _Breakpoint, modules: Sequence[Module]) -> None:
        wanted = breakpoint.wanted
        try:
            if "dataId" in wanted:
                address, size = (int(each, 0) for each in wanted["dataId"].split("/"))
                sites = [Site(address, _ACCESS[wanted.get("accessType") or "write"], size)]
            else:
                found = (self._addresses(wanted, each) for each in _modules_to_search(modules, wanted))
                sites = [Site(address) for address in next(filter(None, found), ())]
            for site in sites:
                point = Point(site, wanted.get("condition"), breakpoint.id)
                breakpoint.points.append(self._points.add(point))
            if sites and "line" in wanted:
                breakpoint.line = self._machine.symbol_at(sites[0].address).line
        except (BadRequest, ValueError) as error:
            breakpoint.problem = str(error)

    def _addresses(self, wanted: Body, module: Module) -> list[int]:
        if "line" in wanted:
            return self._at_line(module.id, wanted["path"], wanted["line"])
        found = self._machine.symbols(wanted["name"].rpartition("!")[2], [module.name])
        # The debugger would write its break instruction into a variable.
        code = dict.fromkeys(each.address for each in found if not each.is_data)
        if found and not code:
            raise BadRequest(f"{wanted['name']} is a variable. Set a data breakpoint on it.")
        return [self._past_prologue(address) for address in code]

    def _at_line(self, module: str, path: str, line: int) -> list[int]:
        return parsers.line_addresses(self._console.ask(f"? {quoting.source_line(module, path, line)}"))

    def _past_prologue(self, address: int) -> int:
        """The address of a function's second line, before which its arguments are not in their places."""
        module, name, _, file, line = self._machine.symbol_at(address)
        if file is None or line is None:
            return address
        try:
            later = self._at_line(module or "", file, line + 1)
        except BadRequest:
            return address
        inside = [each for each in later if each > address and self._machine.symbol_at(each).name == name]
        return min(inside, default=address)


def _modules_to_search(modules: Sequence[Module], wanted: Body) -> list[Module]:
    """Windows' own modules come last, and only for a function: searching one may download its symbols."""
    if named := str(wanted.get("name", "")).rpartition("!")[0].lower():
        return [each for each in modules if named in (each.id.lower(), each.name.lower())]
    own = [each for each in modules if not _is_of_windows(each)]
    return [*own, *filter(_is_of_windows, modules)] if "name" in wanted else own


def _is_of_windows(module: Module) -> bool:
    return module.path.lower().partition(":")[2].startswith("\\windows\\") or module.id == "ntdll"
