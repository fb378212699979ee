"""Where two texts first differ. It serves every language."""

from __future__ import annotations

from os.path import commonprefix

_BEFORE, _AFTER = 12, 24


def first_index(left: str, right: str) -> int:
    return len(commonprefix([left, right]))  # noqa: RUF071 (these are not paths)


def describe(left: str, right: str) -> str:
    """As `index 41 (line 2): …'the cat' != …'the cot'`. Mask the texts before they are cut here."""
    index = first_index(left, right)
    start = max(index - _BEFORE, 0)

    def excerpt(text: str) -> str:
        return f"{'…' * bool(start)}{text[start : index + _AFTER]!r}{'…' * (len(text) > index + _AFTER)}"

    line = left.count("\n", 0, index) + 1
    return f"index {index}{f' (line {line})' if line > 1 else ''}: {excerpt(left)} != {excerpt(right)}"
