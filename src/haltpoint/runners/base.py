"""What a test runner knows. It says what to run and what came of it, and knows nothing of debuggers."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from haltpoint.adapters.host import Host
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.target import Launch
from haltpoint.languages.base import FailureTrap, Language


class FailedTest(NamedTuple):
    name: str
    message: str | None = None
    """Set where the runner's own report says more than the exception does."""
    frames: slice = slice(None)
    """The part of the stack that belongs to the test."""


class Runner:
    name = ""
    language: type[Language]
    failure_trap: FailureTrap | None = None
    catches_failures = False
    """A failed test raises an exception that the runner catches."""
    trap_variables: ClassVar[Mapping[str, str]] = {}
    """What makes it trap into the debugger at a failure, which it would otherwise only report."""
    passed = r"(?!)"
    """A pattern for what it prints about tests that pass."""

    def claims(self, target: Launch) -> bool:
        """Whether the target's test id, or its program, is one of this runner's."""
        raise NotImplementedError

    async def command(self, target: Launch, host: Host, is_remote: bool) -> Launch:
        """The target, with the program and arguments that run its tests."""
        return target

    def failed_test(
        self, thrown: Thrown, stack: Sequence[StackFrame], language: Language, output: str
    ) -> FailedTest | None:
        """The test that has failed, if a stop on an exception is in one of this runner's."""
        return None

    def has_failed(self, test: str, output: str) -> bool | None:
        """Whether its closing report lists a test as failed. None if the output holds no such report."""
        return None


def split_id(target: Launch) -> tuple[str, str]:
    """The two parts of `FILE::NAME`."""
    file, _, name = (target.test or "").partition("::")
    return file, name
