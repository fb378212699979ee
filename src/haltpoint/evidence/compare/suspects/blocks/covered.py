"""Runs under block coverage, read as the statements that they ran."""

import dataclasses
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from haltpoint.core.sources import source_lines
from haltpoint.core.target import Launch
from haltpoint.evidence.compare.question import CompareQuestion
from haltpoint.evidence.compare.suspects.spectra import Place, Spectrum, Statement
from haltpoint.evidence.compare.trials import Trials
from haltpoint.evidence.questions import Inquiry
from haltpoint.languages.coverage import Counts, Coverage
from haltpoint.languages.syntax.outline import Outline
from haltpoint.languages.syntax.statements import OUTSIDE_FUNCTIONS, Span, Written, constants, statements
from haltpoint.plan import resolve
from haltpoint.runners.base import Disturbance

ENOUGH_RELATED = 30
"""With that many passing tests that run the failing one's code, no more are looked for."""


@dataclass
class Covered:
    """All the runs that one comparison has made."""

    trials: Trials
    question: CompareQuestion
    asked: Launch
    """The target that each test's own is made from."""
    deadline: float
    """The `time.monotonic()` after which no further passing test is started."""
    packages: Sequence[str] = ()
    spectra: list[Spectrum] = field(default_factory=list)
    """The failing run first."""
    targets: list[Launch] = field(default_factory=list)
    """What runs each of them again by itself."""
    statements: dict[Place, Statement] = field(default_factory=dict)
    """Those that the failing run ran, and the constants that they name."""
    notes: list[str] = field(default_factory=list)
    obstacle: str = "no failing run was seen under coverage"
    """Why there are no statements, if there are none."""
    _written: dict[str, list[Written]] = field(default_factory=dict)

    @property
    def coverage(self) -> Coverage:
        assert self.trials.language.coverage
        return self.trials.language.coverage

    @property
    def attempts(self) -> range:
        """For getting a run that goes one way."""
        return range(self.question.runs if self.trials.is_flaky else 1)

    def alone(self, test: str | None, under: Disturbance | None = None) -> Launch:
        """The target for one test, or for the program."""
        under = under or self.trials.failing
        if test is None:
            return under.applied(self.asked)
        env = {**self.asked.env, **under.env}
        return dataclasses.replace(self.asked, test=test, command=(), program=None, module=None, env=env)

    @property
    def seconds_left(self) -> float:
        """For passing tests."""
        return self.deadline - time.monotonic()

    @property
    def files(self) -> list[str]:
        """Those that the failing run ran, other than tests."""
        return sorted({place.file for place, each in self.statements.items() if not each.is_test})

    def inquiry(self, target: Launch, seconds: float) -> Inquiry:
        """For a run that `trials` cannot make."""
        given = self.trials.inquiry
        latest = min(time.monotonic() + seconds, given.latest)
        plan, seconds = resolve(target, given.settings), max(latest - time.monotonic(), 0.1)
        return dataclasses.replace(given, plan=plan, seconds=seconds, latest=latest, waits_for_progress=False)

    def add_failing(self, name: str, target: Launch, counts: Sequence[Counts], test_file: str | None) -> None:
        """Begins anew, with the run that the others are compared to."""
        self._written, self.statements = {}, {}
        self.obstacle = "none of the project's source was seen to run; packages names installed code"
        for file in {file for each in counts for file in each}:
            code = self.trials.language.outline(file)
            self._written[file] = [each for each in statements(code) if _count(counts, file, each.span)]
            is_test = file == test_file or (bool(test_file) and self.coverage.is_test(file))
            self.statements |= {e.place: e for e in _statements(code, file, self._written[file], is_test)}
        self.spectra, self.targets = [self._spectrum(name, False, counts)], [target]

    def add_passing(self, name: str | None, target: Launch, counts: Sequence[Counts]) -> None:
        """With no name, it is another run of what has failed."""
        if all(name != each.name for each in self.spectra):
            self.spectra.append(self._spectrum(name or self.spectra[0].name, True, counts))
            self.targets.append(target)

    def _spectrum(self, name: str, passed: bool, counts: Sequence[Counts]) -> Spectrum:
        """Coverage has no order, so a step names an arm of a statement: positive if taken, else negative."""
        found, steps = dict[Place, int](), set[tuple[Place, int]]()
        for file in {file for each in counts for file in each} & self._written.keys():
            for span, _, arms, _ in self._written[file]:
                if not (count := _count(counts, file, span)):
                    continue
                found[place := Place(file, span[0][0])] = count
                for number, arm in enumerate(arms, 1):
                    taken = _count(counts, file, arm)
                    steps.update(
                        (place, way) for way, holds in ((number, taken), (-number, taken < count)) if holds
                    )
        return Spectrum(name, passed, found, steps=steps)

    def called_packages(self, test_file: str | None) -> list[str]:
        """The packages to look into, if none was named and the test has run none of the project's code."""
        return (
            self.coverage.imported_packages(test_file)
            if test_file and not (self.packages or self.files)
            else []
        )


def _statements(code: Outline, file: str, ran: Sequence[Written], is_test: bool) -> Iterator[Statement]:
    lines, declared = source_lines(file), constants(code)

    def statement(
        span: Span, function: str, parent: int | None = None, named: Sequence[Span] = ()
    ) -> Statement:
        (line, _), last = span
        source = " ".join(each.strip() for each in lines[line - 1 : last])
        read = tuple(sorted(each[0][0] for each in named if each[0][0] != line))
        return Statement(Place(file, line), last, function, source, is_test, parent, constants=read)

    for span, parent, _, function in ran:
        named = [declared[name] for name in code.lines(span[0][0], span[1]).names & declared.keys()]
        yield from (statement(each, OUTSIDE_FUNCTIONS) for each in named)
        yield statement(span, function, parent, named)


def _count(counts: Sequence[Counts], file: str, span: Span) -> int:
    return max(sum(each[file](span) for each in counts if file in each), 0)
