"""GoogleTest, whose failures are neither exceptions nor crashes until it is asked to trap on them."""

import dataclasses
import re
from collections.abc import Sequence

from haltpoint.adapters.binaries import has_symbol
from haltpoint.dap.types import Body
from haltpoint.evidence.shapes import Inquiry

_SETTING = "GTEST_BREAK_ON_FAILURE"
_SYMBOL = b"7testing8internal12AssertHelper"
_FAILURE = re.compile(r"(?m)^.*(?::\d+: Failure\r?\n|\(\d+\): error: )")
_RUNNING = re.compile(r"(?m)^\[ RUN +\] (\S+)")


def stopping_at_failures(inquiry: Inquiry) -> Inquiry:
    """The same inquiry, with the trap asked for if its program is a GoogleTest executable."""
    target = inquiry.target
    is_ours_to_set = not (target.attaching or target.before or _SETTING in target.environment())
    if is_ours_to_set and target.program and has_symbol(target.program, _SYMBOL):
        target = dataclasses.replace(target, env={**target.env, _SETTING: "1"})
    return dataclasses.replace(inquiry, target=target)


def failure(signal: str, stack: Sequence[Body], printed: str) -> tuple[str, int] | None:
    """If a stop is that trap: the test's name with its message, and the index of the frame that asserted."""
    helper = next((n for n, each in enumerate(stack[:-1]) if "AssertHelper::operator=" in each["name"]), None)
    if helper is None or signal != "SIGTRAP":
        return None
    test = next(reversed(_RUNNING.findall(printed)), stack[helper + 1]["name"])
    _, *messages = _FAILURE.split(printed)
    return ": ".join([test, *(" ".join(each.split()) for each in messages[-1:])]), helper + 1


def without_runner(stack: Sequence[Body]) -> Sequence[Body]:
    return stack[: next((n for n, each in enumerate(stack) if n and "testing::" in each["name"]), None)]
