"""Writes the result of `compare` as text."""

from collections.abc import Iterator, Sequence

from haltpoint.evidence.compare.results import DETAILED, Comparison, StateChange, Suspect
from haltpoint.evidence.results import Local
from haltpoint.tools.text import counted, note_lines, output_lines, write

_CHARS = 3900
_LIMITS = ((120, 160), (100, 110), (80, 80), (60, 50), (40, 30), (30, 0))
"""How many characters a suspect's source and each row of its values get, until the text fits."""


@write.register
def _comparison(result: Comparison) -> list[str]:
    for limits in _LIMITS:
        lines = list(_lines(result, *limits))
        if sum(len(line) + 1 for line in lines) < _CHARS:
            break
    return lines


def _lines(result: Comparison, source_chars: int, value_chars: int) -> Iterator[str]:
    yield result.verdict
    if result.expected is not None:
        yield f"expected: {result.expected}"
        yield f"actual:   {result.actual}"
    elif result.message:
        yield result.message
    yield from (line for each in result.state for line in _change(each))
    if result.command:
        yield f"fails with: {result.command}"
    if result.suspects:
        yield f"suspects, by rank{f' ({result.basis})' if result.basis else ''}:"
        yield from _detailed(result.suspects[:DETAILED], source_chars, value_chars)
        yield from _places(result.suspects[DETAILED:])
    elif result.basis:
        yield f"no suspects: {result.basis}"
    yield from output_lines(result.output if not result.message else "")
    yield from note_lines(result.notes)
    yield f"{counted(result.total_runs, 'run')} in all"


def _change(change: StateChange) -> Iterator[str]:
    has_values = change.before is not None or change.after is not None
    values = f": {change.before or '(absent)'} -> {change.after or '(absent)'}" if has_values else ""
    yield f"left changed: {change.name}{values}" + ("" if change.is_named else " (not seen to be used)")
    if change.file:
        function = f" in {change.function}" if change.function else ""
        yield f"  written at {change.file}:{change.line}{function}" + (
            f": {change.source}" if change.source else ""
        )
    if change.called_from:
        yield "  called from " + ", ".join(f"{e.name} {e.file}:{e.line}" for e in change.called_from)


def _detailed(suspects: Sequence[Suspect], source_chars: int, value_chars: int) -> Iterator[str]:
    functions: dict[tuple[str, str], list[tuple[int, Suspect]]] = {}
    for rank, each in enumerate(suspects, 1):
        functions.setdefault((each.function, each.file), []).append((rank, each))
    for (function, file), own in functions.items():
        yield f"{function} {file}"
        for rank, each in sorted(own, key=lambda pair: pair[1].line):
            evidence = f"  [{each.evidence}]" if each.evidence else ""
            yield f" #{rank} {each.line}: {_cut(' '.join(each.source.split()), source_chars)}{evidence}"
            yield from _values("saw", each.values, value_chars)
            yield from _values("passing", each.passing_values, value_chars)


def _values(title: str, values: Sequence[Local] | None, chars: int) -> Iterator[str]:
    if values and chars:
        share = max(chars // len(values), 24)
        yield f"    {title} " + _cut(", ".join(f"{e.name}={_cut(e.value, share)}" for e in values), chars)


def _places(suspects: Sequence[Suspect]) -> Iterator[str]:
    files: dict[str, list[str]] = {}
    for each in suspects:
        files.setdefault(each.file, []).append(str(each.line))
    if files:
        yield "then: " + "; ".join(f"{file}:{','.join(lines)}" for file, lines in files.items())


def _cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: chars - 1] + "…"
