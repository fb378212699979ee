"""Breakpoints that test, count, capture and carry on by commands of their own, with no word from the bridge.

The debugger takes one breakpoint for each place, so a place's commands serve all of ours that are there. They
echo what they do, and `hear` follows that.
"""

import itertools
from dataclasses import dataclass

from haltpoint.bridges.cdb import lines, quoting
from haltpoint.bridges.cdb.console import Console
from haltpoint.bridges.cdb.machine import CAPTURE, as_capture
from haltpoint.bridges.cdb.parsers import Data
from haltpoint.core.errors import BadRequest, HaltpointError
from haltpoint.inside.native.points import CaptureFile

OPERATIONS = ["add_point", "change_point", "remove_points", "list_points", "take_stopper", "open_captures"]

FIRST_NUMBER = 1000
"""Those below are left for the caller's own commands."""
_STOPS = "$t19"
_COUNTERS = [f"$t{number}" for number in range(10, 19)]
_DEBUG_REGISTERS = 4
_MAX_HEARD = 1000

Place = tuple[int, str | None, int]
"""The address, the access if it is a hardware one, and the size."""


@dataclass(eq=False)
class Point:
    wanted: Data
    """As in `inside/native/points.py`."""
    serial: int
    counter: str | None
    enabled: bool = True
    hits: int = 0
    error: str = ""

    @property
    def place(self) -> Place:
        return self.wanted["address"], self.wanted.get("access"), self.wanted.get("size", 1)

    @property
    def is_spent(self) -> bool:
        return bool(self.wanted.get("oneshot") and self.hits)


class Points:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._file = CaptureFile()
        self._points: dict[int, Point] = {}
        self._numbers: dict[Place, int] = {}
        self._serials = itertools.count(FIRST_NUMBER)
        self._stopping: list[Point] = []
        self._stopper: Point | None = None
        self._tested: Point | None = None
        self._captured: Point | None = None
        self._heard: list[list[str]] = []
        """While a condition is tested or a capture printed, the output of each command."""

    @property
    def numbers(self) -> set[int]:
        """The debugger's own numbers for the places."""
        return set(self._numbers.values())

    def add(self, wanted: Data) -> Point:
        used = {each.counter for each in self._points.values()}
        counter = next((each for each in _COUNTERS if each not in used), None)
        counts = (wanted.get("passcount") or 1) > 1
        if counts and counter is None:
            raise BadRequest(f"DbgEng counts passes for {len(_COUNTERS)} breakpoints at most. Remove one")
        point = Point(wanted, next(self._serials), counter if counts else None)
        if counts:
            self._console.do(f"r {counter} = 0")
        self._points[point.serial] = point
        try:
            self._set(point.place)
        except HaltpointError:
            self.remove(point)
            raise
        return point

    def remove(self, point: Point) -> None:
        self._points.pop(point.serial, None)
        self._set(point.place)

    def _set(self, place: Place) -> None:
        address, access, size = place
        here = [each for each in self._points.values() if each.place == place and each.enabled]
        if place in self._numbers:
            self._console.ask(f"bc {self._numbers[place]}")
            del self._numbers[place]
        if not here:
            return
        if access and sum(bool(each[1]) for each in self._numbers) >= _DEBUG_REGISTERS:
            raise BadRequest(f"all {_DEBUG_REGISTERS} hardware breakpoints are in use")
        number = next(self._serials)
        steps = [self._commands(each, number if len(here) == 1 else None) for each in here]
        script = "; ".join([f"r {_STOPS} = 0", *steps, f".if (@{_STOPS} == 0) {{ gc }}"])
        command = f"ba{number} {access}{size}" if access else f"bp{number}"
        self._console.do(f'{command} {address:#x} "{script}"')
        self._numbers[place] = number

    def _commands(self, point: Point, alone_in: int | None) -> str:
        wanted, echo = point.wanted, f".echo {self._console.tag}"
        steps = [f"{echo} hit {point.serial}"]
        if wanted.get("capture"):
            steps += [f"{echo} part; .catch {{ {each} }}" for each in CAPTURE] + [f"{echo} captured"]
        if wanted.get("oneshot") and alone_in:
            steps.append(f"bd {alone_in}")
        if wanted["action"] == "break":
            steps.append(f"r {_STOPS} = 1")
        script = "; ".join(steps)
        if counter := point.counter:
            script = (
                f"r {counter} = @{counter} + 1; .if (@{counter} >= 0n{wanted['passcount']}) {{ {script}; }}"
            )
        if condition := wanted.get("condition"):
            test = f"@@c++{quoting.expression(condition)}"
            script = f"{echo} test {point.serial}; .if ({test}) {{ {script}; }}; {echo} tested"
        return script

    def hear(self, line: str) -> bool:
        """Whether the line came from a breakpoint's commands."""
        before, is_ours, news = line.partition(f"{self._console.tag} ")
        if before.endswith(".echo "):  # An error quotes the rest of the commands.
            line, is_ours = before.partition(") {")[0] + "'", ""
        if not is_ours:
            if self._heard and len(self._heard[-1]) < _MAX_HEARD:
                self._heard[-1].append(line)
            return bool(self._heard)
        word, _, serial = news.strip().partition(" ")
        point = self._points.get(int(serial)) if serial.isdecimal() else None
        if word == "part":
            self._heard.append([])
            return True
        if word == "captured" and self._captured:
            self._capture(self._captured)
        self._tested, self._captured, self._heard = None, None, []
        if word == "test":
            self._tested, self._heard = point, [[]]
        elif word == "hit" and point and not point.is_spent:
            point.hits += 1
            self._captured = point if point.wanted.get("capture") else None
            self._stopping += [point] * (point.wanted["action"] == "break")
        return True

    def _capture(self, point: Point) -> None:
        try:
            self._file.add(point.wanted, lambda: as_capture(self._heard))
        except (HaltpointError, IndexError) as error:
            point.error = f"a capture was dropped: {error}"
            self._file.drop()

    def behind_stop(self, was_interrupted: bool) -> list[Point]:
        """Those that have stopped the target. An error ends a breakpoint's commands, and so stops it too."""
        stopping, self._stopping = self._stopping, []
        if self._tested and not was_interrupted:
            self._tested.error = f"the condition failed: {lines.quoted(self._heard[0])}"
            stopping.append(self._tested)
        if self._captured:
            self._file.drop()
        self._tested, self._captured, self._heard = None, None, []
        self._stopper = next((each for each in stopping if "id" in each.wanted), self._stopper)
        return stopping

    def remove_spent(self) -> None:
        for point in [each for each in self._points.values() if each.is_spent]:
            self.remove(point)

    # The engine's operations, on the points that have an `id`.

    def _numbered(self) -> dict[int, Point]:
        return {each.wanted["id"]: each for each in self._points.values() if "id" in each.wanted}

    def add_point(self, wanted: Data) -> None:
        self.add(wanted)

    def change_point(self, number: int, enabled: bool | None) -> None:
        point = self._numbered().get(number)
        if point is None:
            raise BadRequest(f"there is no breakpoint {number}")
        if enabled is None:
            self.remove(point)
            return
        before, point.enabled = point.enabled, enabled
        try:
            self._set(point.place)
        except HaltpointError:
            point.enabled = before
            raise

    def remove_points(self) -> None:
        for point in self._numbered().values():
            self.remove(point)

    def list_points(self) -> list[Data]:
        listed = self._numbered().values()
        return [
            {**each.wanted, "enabled": each.enabled, "hits": each.hits, "error": each.error}
            for each in listed
        ]

    def take_stopper(self) -> Data | None:
        point, self._stopper = self._stopper, None
        return {"id": point.wanted["id"], "error": point.error} if point else None

    def open_captures(self, captures: str, dropped: str) -> None:
        self._file.open(captures, dropped)
