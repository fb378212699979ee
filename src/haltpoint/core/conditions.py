"""Hit conditions and log messages, which mean the same on every adapter."""

import operator
import re
from collections.abc import Callable, Iterator

from haltpoint.core.data import dataclass
from haltpoint.core.errors import BadRequest, OverLimit

MAX_HIT_CHARS = 100
MAX_MESSAGE_CHARS = 4000
_HITS = re.compile(r"(==?|[<>]=?|%)?\s*+([0-9]{1,12})\s*+(==?\s*+0)?")

_TESTS: dict[str, Callable[[int, int], bool]] = {
    "==": operator.eq,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "%": lambda hit, every: hit % every == 0,
}


@dataclass(frozen=True)
class HitCondition:
    """Which hits stop the program, counting only those where the breakpoint's condition holds."""

    sign: str
    number: int

    @classmethod
    def parse(cls, written: str) -> "HitCondition":
        if len(written) > MAX_HIT_CHARS:
            raise OverLimit(f"A hit condition may have {MAX_HIT_CHARS} characters. Use one such as 5 or >3.")
        found = _HITS.fullmatch(written.strip())
        if found and (found[1] == "%" or not found[3]):
            sign, number = found[1] if found[1] in _TESTS else "==", int(found[2])
            if number > {">": -1, ">=": -1, "<": 1}.get(sign, 0):
                return cls(sign, number)
        raise BadRequest(
            f"Cannot use the hit condition {written!r}. Hits count from 1: "
            "use 5 (the fifth), >3, >=3, <3, <=3 or %2 (every second)."
        )

    def holds(self, hit: int) -> bool:
        return _TESTS[self.sign](hit, self.number)

    def __str__(self) -> str:
        return f"{self.sign.removeprefix('==')}{self.number}"


def message_parts(message: str) -> Iterator[tuple[str, str]]:
    """A log message as pairs: some text, and the expression in braces after it (empty at the end)."""
    if len(message) > MAX_MESSAGE_CHARS:
        raise OverLimit(f"A log message may have {MAX_MESSAGE_CHARS:,} characters. Shorten it.")
    depth = start = 0
    text = ""
    for index, char in enumerate(message):
        if char == "{":
            depth += 1
            if depth == 1:
                text, start = message[start:index], index + 1
        elif char == "}" and depth:
            depth -= 1
            if depth == 0:
                yield text, message[start:index]
                start = index + 1
    if depth:
        raise BadRequest(f"The log message {message[:100]!r} has a {{ that is never closed.")
    yield message[start:], ""
