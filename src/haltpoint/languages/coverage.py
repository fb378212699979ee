"""How often code ran, as a runtime's or a compiler's own block coverage counts it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from haltpoint.adapters.host import Host
from haltpoint.core.target import Launch
from haltpoint.languages.syntax.statements import Span

Counts = Mapping[str, Callable[[Span], int]]
"""For each file of which anything ran: how often the code that begins a span did."""


class Coverage(ABC):
    """What a language with block coverage knows of its tests."""

    @abstractmethod
    def is_test(self, file: str) -> bool:
        """Whether a file holds tests, going by its path."""

    @abstractmethod
    def imported_packages(self, file: str) -> list[str]:
        """The installed packages that a file imports, less those that serve to write tests."""


class CollectedCoverage(Coverage):
    """The language's collector sends it, for every test of a run."""

    @abstractmethod
    def test_id(self, file: str, titles: Sequence[str]) -> str: ...

    @abstractmethod
    def wider_ids(self, file: str, ran: Sequence[str], root: Path) -> list[str]:
        """Ids for the other files whose tests are likeliest to run the source files `ran`, the best first."""


class Rows(NamedTuple):
    total: int
    first_failed: int
    """Rows count from 1. It is 0 if the test had failed before the first."""


class Tables(ABC):
    """Tests that loop over cases, of which some may pass."""

    @abstractmethod
    def divisible(
        self, target: Launch, file: str, test: str, folder: Path, survives: bool = False
    ) -> Launch | None:
        """The target, built such that a test can run one row. It needs `folder`. None with no table.

        With `survives`, a crash in the test also only fails it, so that its coverage is written.
        """

    @abstractmethod
    def variables(self, row: int) -> dict[str, str]:
        """The environment in which only that row runs, or for 0 none."""

    @abstractmethod
    def rows(self, output: str) -> Rows:
        """From a failed run of the whole table."""

    @abstractmethod
    def complaints(self, output: str) -> set[str]:
        """What a test has logged."""


class BuiltCoverage(Coverage):
    """It is compiled into the program, which gives one count for each run."""

    tables: Tables

    @abstractmethod
    async def behind(self, host: Host, target: Launch, suite: str, test: str | None) -> Launch | None:
        """A command as a target with a program, or with one test of a suite. None if it has no such."""

    @abstractmethod
    async def instrumented(self, host: Host, target: Launch, packages: Sequence[str]) -> Launch:
        """The target, such that preparing it builds the counters in, for the project and the packages."""

    @abstractmethod
    def counting(self, target: Launch, folder: Path) -> Launch:
        """A prepared target, such that it writes its counts to an empty folder."""

    @abstractmethod
    async def folders(self, host: Host, target: Launch) -> Mapping[str, str]:
        """What `read` needs to find the source of a prepared target."""

    @abstractmethod
    async def read(self, host: Host, folder: Path, folders: Mapping[str, str]) -> Counts | None:
        """None if the run wrote no counts."""

    @abstractmethod
    def tests(self, folder: Path) -> dict[str, str]:
        """The file of each test that the executable of a folder's tests has."""

    @abstractmethod
    def outcomes(self, output: str) -> dict[str, bool]:
        """Whether each test passed, of those that ended and had no subtests."""
