"""What a test runner knows. It says what to run and what came of it, and knows nothing of debuggers."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import NamedTuple

from haltpoint.adapters.host import Host
from haltpoint.core.data import dataclass
from haltpoint.core.errors import BadRequest
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.sources import project_files
from haltpoint.core.target import Launch, Variables
from haltpoint.languages.base import FailureTrap, Language

_NEAREST = 5


class FailedTest(NamedTuple):
    """A test that a debugger has stopped in."""

    name: str
    message: str | None = None
    """Set where the runner's own report says more than the exception does."""
    frames: slice = slice(None)
    """The part of the stack that belongs to the test."""


class Outcome(NamedTuple):
    """A test that has failed or has not ended, as its runner reports it."""

    name: str
    message: str = ""
    file: str | None = None
    """Absolute, or else as the end of its path."""
    line: int | None = None
    suite: str = ""
    """Its package or file, where the name alone cannot run it again."""


@dataclass
class Results:
    passed: int = 0
    skipped: int = 0
    failed: list[Outcome] = field(default_factory=list)
    running: list[Outcome] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Failures that are no test's, such as a build's."""


@dataclass(frozen=True)
class Disturbance:
    """A change to how a target runs, which may decide whether it fails."""

    cause: str = ""
    """In words, such as "the hash seed"."""
    env: Variables = field(default_factory=dict)
    args: tuple[str, ...] = ()
    config: Mapping[str, object] = field(default_factory=dict)
    """For the collector."""
    is_seed: bool = False
    """Its settings are all alike: if one leaves the outcome to chance, so would the rest."""
    instead: tuple[str, ...] | None = None
    """Arguments in place of the target's own."""

    def applied(self, target: Launch) -> Launch:
        target = dataclasses.replace(target, env={**target.env, **self.env})
        if self.instead is not None:
            own = next((n + 1 for n, e in enumerate(target.command) if n and (target.cwd / e).is_file()), 1)
            target = dataclasses.replace(target, command=target.command[:own], args=())
        return with_args(target, *(self.instead or ()), *self.args)


class Runner:
    """One whose language has a collector needs only the first four methods."""

    name = ""
    language: type[Language]
    takes_program = False
    """Its tests may be inside an executable that the caller names."""
    failure_trap: FailureTrap | None = None
    catches_failures = False
    """A failed test raises an exception that the runner catches."""
    passed = r"(?!)"
    """A pattern for what it prints about tests that pass."""
    finished = r"(?!)"
    """A pattern for what it prints as any test ends."""

    def claims(self, target: Launch) -> bool:
        """Whether the target's test id, or its program, is one of this runner's."""
        raise NotImplementedError

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        """The target, with the program and arguments or the command that run its tests."""
        return target

    def known_tests(self, target: Launch) -> Iterable[str]:
        """The ids that the source shows near the target's, to suggest in place of an unknown one."""
        return ()

    def refusal(self, output: str) -> str | None:
        """Why it would not start, where that has nothing to do with the id, and the next step."""
        return None

    def is_unknown(self, target: Launch, exit_code: int, failed: Sequence[str], has_run: bool) -> bool:
        """Whether the id is to blame for a run in which no test passed, and no code of the user's failed."""
        return False

    # Its own commands

    def understands(self, command: Sequence[str]) -> bool:
        return False

    def as_command(self, target: Launch) -> tuple[str, ...]:
        """The command for a test id that may span several executables. Empty for any other."""
        return ()

    async def programs(self, target: Launch, host: Host) -> list[Launch]:
        """What a debugger must run, in turn, to do what the target's command does."""
        return await self.language(target, target.cwd, False).programs(target, host)

    def ends_at_failure(self, command: Sequence[str]) -> bool:
        """Whether the command runs no further executable after one that has failed."""
        return False

    def reporting(self, command: Sequence[str]) -> Sequence[str]:
        """The command, with the flags that make it print what `results` needs."""
        return command

    def alone(self, target: Launch, test: Outcome) -> Launch | None:
        """The target, narrowed to one test of its command. None if that cannot run under a debugger."""
        return None

    def together(self, target: Launch, tests: Sequence[Outcome]) -> Launch | None:
        """Like `alone`, for several tests. Only for a runner whose every start costs seconds."""
        return None

    def hooked(self, target: Launch, option: str) -> Launch | None:
        """A followed command that gives a hook's text to its tests alone. None leaves it to the variable."""
        return None

    def is_own_process(self, words: Sequence[str]) -> bool:
        """Whether a process of its language is the tool itself, and runs none of the project's code."""
        return False

    def is_building(self, output: str) -> bool:
        """For a tool that compiles in its own process: whether it is doing so, going by its latest output."""
        return False

    def is_between_tests(self, target: Launch, running: Sequence[Sequence[str]]) -> bool:
        """Whether no test can be under way, going by the command lines that are running."""
        return False

    # Running chosen tests, many times over

    def as_test(self, target: Launch) -> Launch | None:
        """A command that only starts this runner, as a target with a test id. None for any other."""
        return None

    async def for_trials(self, target: Launch, host: Host) -> Launch:
        """The target, made to report every test afresh. Without a collector, it is built, and a command."""
        return target

    def suite(self, target: Launch, test: Outcome) -> Launch:
        """From `for_trials`, the target that runs all the tests which could bear on this one."""
        return dataclasses.replace(target, test=".") if target.test else target

    def selecting(self, suite: Launch, tests: Sequence[str]) -> Launch:
        """The `suite`, narrowed to some tests."""
        return suite

    def spelling(self, suite: Launch, tests: Sequence[str]) -> Launch:
        """Like `selecting`, but for a person to run: no collector narrows it further."""
        return self.selecting(suite, tests)

    def loading(self, test: str) -> str | None:
        """An id with which `selecting` loads a test's file, and runs nothing of it."""
        return None

    def for_people(self, command: Sequence[str]) -> Sequence[str]:
        """The command without the flags that only choose the form of its report."""
        return command

    def steady(self, suite: Launch) -> Disturbance:
        """What runs its tests one at a time, in an order that does not change."""
        return Disturbance()

    def configured(self, command: Sequence[str], under: Disturbance) -> Sequence[str]:
        """The command, made to do what a collector does for `under.config`. Empty if it cannot."""
        return ()

    def shuffled(self, seed: int) -> Disturbance | None:
        """What runs its tests in another order, the same for the same seed."""
        return None

    def disturbances(self, target: Launch, number: int) -> Iterable[Disturbance]:
        """The nth setting of each usual cause of flakiness that is its own or its language's."""
        return ()

    def without_report(self, output: str) -> str:
        """The output less this runner's tallies and details of failures. Any other's is left as it is."""
        return output

    def statuses(self, output: str) -> dict[str, str]:
        """Without a collector: each test's id and passed, failed, skipped or running, in the order run."""
        return {}

    def id_of(self, test: Outcome) -> str:
        """A failed test's key in `statuses`."""
        return test.name

    # What came of a run

    def for_run(self, target: Launch, began: float) -> "Runner":
        """The runner that knows of one run, if results are read from files: older ones are stale."""
        return self

    def results(self, output: str) -> Results | None:
        """As far as the output goes. None if it holds no report of this runner's."""
        return None

    def misses(self, target: Launch, output: str) -> bool:
        """Whether the target's id names something that has not run, although tests have passed."""
        return False

    def readable(self, output: str) -> str:
        """The output of the `reporting` command, as a person would have seen it."""
        return output

    def failed_test(
        self, thrown: Thrown, stack: Sequence[StackFrame], language: Language, output: str
    ) -> FailedTest | None:
        """The test that has failed, if a stop on an exception is in one of this runner's."""
        return None

    def has_failed(self, test: str, output: str) -> bool | None:
        """Whether its closing report lists a test as failed. None if the output holds no such report."""
        return None


def as_command(target: Launch) -> Launch:
    """A prepared target, as one command line."""
    if target.command:
        return target
    what = ("-m", target.module) if target.module else (str(target.program),) if target.program else ()
    runtime = (target.runtime, *target.runtime_args) if target.runtime else ()
    return dataclasses.replace(target, command=(*runtime, *what, *target.args), args=())


def with_command(target: Launch, *command: str) -> Launch:
    return dataclasses.replace(target, command=command, args=())


def shuffle(*args: str) -> Disturbance:
    return Disturbance(f"shuffling, with {' '.join(args)}", args=args)


def with_args(target: Launch, *args: str) -> Launch:
    if target.command:
        return dataclasses.replace(target, command=(*target.command, *args))
    return dataclasses.replace(target, args=(*target.args, *args))


def split_id(target: Launch) -> tuple[str, str]:
    """The two parts of `FILE::NAME`."""
    file, _, name = (target.test or "").partition("::")
    return file, name


def files_in(place: Path, *patterns: str) -> list[Path]:
    """The file itself or those under the folder, if their names match."""
    files = project_files(place) if place.is_dir() else [place] if place.is_file() else []
    return [each for each in files if any(map(each.match, patterns))]


def unknown_test(asked: str, known: Iterable[str]) -> BadRequest:
    nearest = difflib.get_close_matches(
        asked[:300], [each for each in dict.fromkeys(known) if each != asked][:5000], _NEAREST, cutoff=0
    )
    step = f"The nearest are: {', '.join(nearest)}." if nearest else "Check the id, and cwd."
    return BadRequest(f"{asked[:300]} is no test. {step}")


def one_line(text: str) -> str:
    return " ".join(text.split())
