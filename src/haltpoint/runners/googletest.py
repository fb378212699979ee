"""GoogleTest, whose failures are neither exceptions nor crashes until it is asked to trap on them."""

import re
from collections.abc import Sequence
from typing import ClassVar

from haltpoint.core import binaries
from haltpoint.core.frames import StackFrame, Thrown
from haltpoint.core.target import Launch
from haltpoint.languages.base import Language
from haltpoint.languages.c import C
from haltpoint.runners.base import FailedTest, Runner

_FAILURE = re.compile(r"(?m)^.*(?::\d+: Failure\r?\n|\(\d+\): error: )")
_RUNNING = re.compile(r"(?m)^\[ RUN +\] (\S+)")


class GoogleTest(Runner):
    name = "googletest"
    language = C
    trap_variables: ClassVar = {"GTEST_BREAK_ON_FAILURE": "1"}
    passed = r"^\[ RUN +\] \S+\n\[ +OK \] .*\n|^\[-{10}\] .*\n"

    def claims(self, target: Launch) -> bool:
        return bool(target.program and binaries.holds(target.program, b"7testing8internal12AssertHelper"))

    def failed_test(
        self, thrown: Thrown, stack: Sequence[StackFrame], language: Language, output: str
    ) -> FailedTest | None:
        first = next(
            (n for n, each in enumerate(stack[:-1], 1) if "AssertHelper::operator=" in each.name), None
        )
        if first is None or thrown.type != "SIGTRAP":
            return None
        end = next((n for n, each in enumerate(stack) if n > first and "testing::" in each.name), None)
        _, *messages = _FAILURE.split(output)
        name = next(reversed(_RUNNING.findall(output)), stack[first].name)
        return FailedTest(name, " ".join("".join(messages[-1:]).split()), slice(first, end))
