"""Breakpoints whose own commands test, count, capture and continue, with no round trip to the bridge.

The debugger takes one breakpoint for each site, so its commands serve all our points that are there. They
echo what they do, and `consume` reads that.
"""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from haltpoint.bridges.cdb import lines, quoting
from haltpoint.bridges.cdb.console import Console
from haltpoint.bridges.cdb.machine import CAPTURE, read_capture
from haltpoint.core.errors import BadRequest, HaltpointError
from haltpoint.dap.types import Body
from haltpoint.inside.native.points import CaptureFile

OPERATIONS = ["add_point", "change_point", "remove_points", "list_points", "take_stopper", "open_captures"]

FIRST_NUMBER = 1000
"""Those below are left for the caller's own commands."""
_STOP_FLAG = "$t19"
_COUNTERS = [f"$t{number}" for number in range(10, 19)]
_DEBUG_REGISTERS = 4
_MAX_OUTPUT_LINES = 1000


class Site(NamedTuple):
    address: int
    access: str | None = None
    """For a hardware breakpoint: e, w or r."""
    size: int = 1


@dataclass(eq=False)
class Point:
    site: Site
    condition: str | None
    breakpoint_id: int | None = None
    """Set if it belongs to a DAP breakpoint."""
    request: Body = field(default_factory=dict)
    """Otherwise, the argument of `add_point`, which is echoed in listings and captures."""
    stops: bool = True
    captures: bool = False
    is_oneshot: bool = False
    passcount: int = 1
    serial: int = 0
    counter: str | None = None
    """The debugger's register that counts its passes."""
    enabled: bool = True
    hits: int = 0
    error: str = ""

    @property
    def is_spent(self) -> bool:
        return self.is_oneshot and self.hits > 0


class Points:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._file = CaptureFile()
        self._points: dict[int, Point] = {}
        self._numbers: dict[Site, int] = {}
        """The debugger's number for its breakpoint at each site."""
        self._serials = itertools.count(FIRST_NUMBER)
        self._stopping: list[Point] = []
        self._stopper: Point | None = None
        self._tested: Point | None = None
        self._captured: Point | None = None
        self._outputs: list[list[str]] = []
        """While a condition is tested or a capture printed, the output of each command."""

    def add(self, point: Point) -> Point:
        if point.passcount > 1:
            used = {each.counter for each in self._points.values()}
            point.counter = next((each for each in _COUNTERS if each not in used), None)
            if point.counter is None:
                raise BadRequest(f"DbgEng counts passes for {len(_COUNTERS)} breakpoints at most. Remove one")
            self._console.run(f"r {point.counter} = 0")
        point.serial = next(self._serials)
        self._points[point.serial] = point
        try:
            self._install(point.site)
        except HaltpointError:
            self.remove(point)
            raise
        return point

    def remove(self, point: Point) -> None:
        self._points.pop(point.serial, None)
        self._install(point.site)

    def _install(self, site: Site) -> None:
        address, access, size = site
        here = [each for each in self._points.values() if each.site == site and each.enabled]
        if site in self._numbers:
            self._console.ask(f"bc {self._numbers[site]}")
            del self._numbers[site]
        if not here:
            return
        if access and sum(bool(each.access) for each in self._numbers) >= _DEBUG_REGISTERS:
            raise BadRequest(f"all {_DEBUG_REGISTERS} hardware breakpoints are in use")
        number = next(self._serials)
        steps = [self._commands(each, number if len(here) == 1 else None) for each in here]
        script = "; ".join([f"r {_STOP_FLAG} = 0", *steps, f".if (@{_STOP_FLAG} == 0) {{ gc }}"])
        command = f"ba{number} {access}{size}" if access else f"bp{number}"
        self._console.run(f'{command} {address:#x} "{script}"')
        self._numbers[site] = number

    def _commands(self, point: Point, alone_in: int | None) -> str:
        echo = f".echo {self._console.tag}"
        steps = [f"{echo} hit {point.serial}"]
        if point.captures:
            steps += [f"{echo} part; .catch {{ {each} }}" for each in CAPTURE] + [f"{echo} captured"]
        if point.is_oneshot and alone_in:
            steps.append(f"bd {alone_in}")
        if point.stops:
            steps.append(f"r {_STOP_FLAG} = 1")
        script = "; ".join(steps)
        if counter := point.counter:
            script = f"r {counter} = @{counter} + 1; .if (@{counter} >= 0n{point.passcount}) {{ {script}; }}"
        if point.condition:
            test = f"@@c++{quoting.expression(point.condition)}"
            script = f"{echo} test {point.serial}; .if ({test}) {{ {script}; }}; {echo} tested"
        return script

    def consume(self, line: str) -> bool:
        """Takes in a line if it came from a breakpoint's commands, and returns whether it did."""
        before, is_ours, report = line.partition(f"{self._console.tag} ")
        if before.endswith(".echo "):  # An error quotes the rest of the commands.
            line, is_ours = before.partition(") {")[0] + "'", ""
        if not is_ours:
            if self._outputs and len(self._outputs[-1]) < _MAX_OUTPUT_LINES:
                self._outputs[-1].append(line)
            return bool(self._outputs)
        word, _, serial = report.strip().partition(" ")
        point = self._points.get(int(serial)) if serial.isdecimal() else None
        if word == "part":
            self._outputs.append([])
            return True
        if word == "captured" and self._captured:
            self._capture(self._captured)
        self._tested, self._captured, self._outputs = None, None, []
        if word == "test":
            self._tested, self._outputs = point, [[]]
        elif word == "hit" and point and not point.is_spent:
            point.hits += 1
            self._captured = point if point.captures else None
            if point.stops:
                self._stopping.append(point)
        return True

    def _capture(self, point: Point) -> None:
        try:
            self._file.add(point.request, lambda: read_capture(self._outputs))
        except (HaltpointError, IndexError) as error:
            point.error = f"a capture was dropped: {error}"
            self._file.drop()

    def take_stopping(self, was_interrupted: bool) -> list[Point]:
        """The points that caused this stop. A failed condition ends the commands, and so stops too."""
        stopping, self._stopping = self._stopping, []
        if self._tested and not was_interrupted:
            self._tested.error = f"the condition failed: {lines.excerpt(self._outputs[0])}"
            stopping.append(self._tested)
        if self._captured:
            self._file.drop()
        self._tested, self._captured, self._outputs = None, None, []
        self._stopper = next((each for each in stopping if each.request), self._stopper)
        return stopping

    def remove_spent(self) -> None:
        for point in [each for each in self._points.values() if each.is_spent]:
            self.remove(point)

    # The engine's operations, on the points that `add_point` made.

    def _by_id(self) -> dict[int, Point]:
        return {each.request["id"]: each for each in self._points.values() if each.request}

    def add_point(self, wanted: Body) -> None:
        point = Point(
            Site(wanted["address"], wanted.get("access"), wanted.get("size", 1)),
            wanted.get("condition"),
            request=wanted,
            stops=wanted["action"] == "break",
            captures=bool(wanted.get("capture")),
            is_oneshot=bool(wanted.get("oneshot")),
            passcount=wanted.get("passcount") or 1,
        )
        self.add(point)

    def change_point(self, number: int, enabled: bool | None) -> None:
        point = self._by_id().get(number)
        if point is None:
            raise BadRequest(f"there is no breakpoint {number}")
        if enabled is None:
            self.remove(point)
            return
        before, point.enabled = point.enabled, enabled
        try:
            self._install(point.site)
        except HaltpointError:
            point.enabled = before
            raise

    def remove_points(self) -> None:
        for point in self._by_id().values():
            self.remove(point)

    def list_points(self) -> list[Body]:
        listed = self._by_id().values()
        return [{**e.request, "enabled": e.enabled, "hits": e.hits, "error": e.error} for e in listed]

    def take_stopper(self) -> Body | None:
        point, self._stopper = self._stopper, None
        return {"id": point.request["id"], "error": point.error} if point else None

    def open_captures(self, captures: str, dropped: str) -> None:
        self._file.open(captures, dropped)
