"""What a language hands to the ranking: the statements that each run ran, and what else it saw."""

from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field
from typing import NamedTuple


class Place(NamedTuple):
    """A statement, by its absolute path and first line."""

    file: str
    line: int


Values = Mapping[str, str]
"""Each expression's value at one pass through a statement, as masked text."""


@dataclass(frozen=True)
class Statement:
    place: Place
    end_line: int
    """For a compound statement, the end of its header."""
    function: str
    source: str
    is_test: bool = False
    """It is in a test's own file."""
    parent: int | None = None
    """The line of the branch or loop that decides whether it runs, if known."""
    constants: Sequence[int] = ()
    """The lines of its file that set the constants which it reads. They run before any test does."""


@dataclass
class Spectrum:
    """One run of one test or program. Only `counts` is needed; each other field sharpens the ranking."""

    name: str
    passed: bool
    counts: Mapping[Place, int]
    """How often each statement ran, or 1 where that is unknown."""
    last: Mapping[Place, int] = field(default_factory=dict)
    """When each statement last ran: a later one has a larger number."""
    steps: AbstractSet[tuple[Place, int]] = frozenset()
    """Each statement with each line that came next in its function, or 0 for leaving it."""
    values: Mapping[Place, Sequence[Values]] = field(default_factory=dict)
    """What a statement saw at some of its passes, in order."""


@dataclass(frozen=True)
class Experiment:
    """A change at one statement that made the failing test pass."""

    place: Place
    change: str
    """Such as `this condition is forced to False`."""
    tried: int = 0
    """How many passing tests were run with the same change."""
    broken: int = 0
    """How many of those then failed."""
