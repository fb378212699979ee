"""What a runtime's profiler saw, in one form for every language."""

from dataclasses import field
from typing import Literal, NamedTuple

from haltpoint.core.blind_spots import BlindSpot
from haltpoint.core.data import dataclass

Measure = Literal["time", "memory"]


class Site(NamedTuple):
    function: str
    file: str = ""
    """The source file's whole path, after source maps. Empty if there is none."""
    line: int = 0
    """The line that is running, and not the function's first. 0 if unknown."""


Calls = tuple[Site, ...]
"""A stack, with the outermost frame first, and without haltpoint's own frames."""


class TimeSpent(NamedTuple):
    """All the samples of one stack."""

    calls: Calls
    seconds: float
    is_waiting: bool = False
    """The thread slept, or waited for input, a lock or another process."""
    thread: str = ""


class Kept(NamedTuple):
    """Memory that one stack allocated during the run, and that was still in use at its end."""

    calls: Calls
    bytes: int
    objects: int | None = None
    kept_by: str = ""
    """A chain of references, such as `cache._seen -> dict[48,000] -> Order`."""
    earlier: tuple[int, ...] = ()
    """Its bytes at evenly spaced earlier times, where they were measured."""
    is_lost: bool = False
    """Nothing refers to it any more, so that it can never be freed."""


@dataclass
class Observed:
    """What was seen at one line, beside the samples."""

    calls: int | None = None
    """How often its function was called."""
    hits: int | None = None
    """How often the line ran."""
    counted_seconds: float | None = None
    """How long the counts were taken for, if not for the whole run."""
    values: dict[str, str] = field(default_factory=dict)


@dataclass
class Profile:
    """One process."""

    process_id: int | None
    seconds: float
    """How long it was watched."""
    label: str = ""
    samples: int = 0
    """How many samples the figures rest on; 0 if they are exact."""
    time: list[TimeSpent] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)
    in_use: list[tuple[float, int]] = field(default_factory=list)
    """The bytes in use at some times, in seconds from the start."""
    peak_bytes: int | None = None
    unexplained_bytes: int = 0
    """Roughly how much the heap grew by while nothing was traced."""
    is_resident: bool = False
    """`in_use` is the resident size, and `kept` has only lost memory, so other growth has no lines."""
    observed: dict[tuple[str, int], Observed] = field(default_factory=dict)
    """By file and line."""
    blind_spots: list[BlindSpot] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
