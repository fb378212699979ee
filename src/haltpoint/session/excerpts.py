"""The part of a long text or of a source file that a reply shows."""

from collections.abc import Sequence

from haltpoint.inside.masking import mask
from haltpoint.session.results import SourceLine


def shorten_message(text: str, limit: int, redact: bool) -> str:
    """The start of a long text, with its size. It is masked before it is cut."""
    if len(text) <= limit:
        return text
    start = mask(text[: limit + 2000]) if redact else text
    return f"{start[:limit]}… ({len(text)} chars)"


def excerpt(lines: Sequence[str], first: int, last: int, current: int | None) -> list[SourceLine]:
    """The lines from `first` to `last`, without blank ones at either end."""
    numbers = list(range(max(first, 1), min(last, len(lines)) + 1))
    for end in (0, -1):
        while numbers and numbers[end] != current and not lines[numbers[end] - 1].strip():
            del numbers[end]
    return [SourceLine(number, lines[number - 1].rstrip(), number == current) for number in numbers]
