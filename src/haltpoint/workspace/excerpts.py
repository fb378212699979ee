"""Parts of a long text. It is masked before it is cut, since half of a secret is not recognised."""

from haltpoint.inside import masking

_CONTEXT_LINES, _CONTEXT_CHARS = 120, 8000


def masked(text: str) -> str:
    """The text with its secrets masked, and every line still at its number."""
    parts, position = [], 0
    for start, end in masking.spans(text):
        parts += [text[position:start], "\n".join([masking.MASK] * (text.count("\n", start, end) + 1))]
        position = end
    return "".join(parts) + text[position:]


def part_of_line(lines: list[str], index: int, start: int, count: int, redact: bool) -> str:
    """`count` characters of a line from `start`, less what its surroundings show to be secret."""
    line = lines[index]
    if not redact:
        return line[start : start + count]
    before = "\n".join([*lines[max(index - _CONTEXT_LINES, 0) : index], line[:start]])[-_CONTEXT_CHARS:]
    after = "\n".join([line[start + count :], *lines[index + 1 : index + _CONTEXT_LINES]])[:_CONTEXT_CHARS]
    part, shift = line[start : start + count], len(before)
    found = masking.spans(before + part + after)
    return masking.cover(part, [(max(a - shift, 0), b - shift) for a, b in found if b > shift])


def masked_lines(lines: list[str], first: int, end: int) -> list[str]:
    """`lines[first:end]`, masked in view of their neighbours. A very long line loses its end."""
    start = max(first - _CONTEXT_LINES, 0)
    window = "\n".join(line[:_CONTEXT_CHARS] for line in lines[start : end + _CONTEXT_LINES])
    return masked(window).split("\n")[first - start : end - start]


def both_ends(text: str, skipped: int, chars: int, lines: int) -> str:
    """The head and the tail, around a note. `skipped` counts what the middle has lost already."""
    if len(text) <= chars and text.count("\n") <= lines and not skipped:
        return text
    head = "".join(text[: chars // 3].splitlines(keepends=True)[: lines // 3])
    tail = "".join(text[len(head) :][-(chars * 2 // 3) :].splitlines(keepends=True)[-(lines * 2 // 3) :])
    left = len(text) - len(head) - len(tail) + skipped
    gap = f"[… {left:,} characters left out: have the command print less]"
    return "\n".join([head.removesuffix("\n"), gap, tail])
