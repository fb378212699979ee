"""Writes a profile as text."""

from collections.abc import Iterator

from haltpoint.core.text import byte_size
from haltpoint.evidence.profile.results import HotLine, ProfileResult
from haltpoint.tools.evidence_text import outcome_lines
from haltpoint.tools.text import unseen_lines, write

_MOST_CHARS, _NOTE_CHARS = 2800, 200


def fitted(result: ProfileResult) -> ProfileResult:
    """Drops what matters least, until the text is short enough."""

    def is_long() -> bool:
        return len("\n".join(_profile(result))) > _MOST_CHARS

    run = result.run
    while is_long() and len(result.hot) > 3:
        result.hot.pop()
    for hot in reversed(result.hot[1:]):
        if is_long():
            hot.values, hot.path = (), hot.path[:1]
    if is_long():
        run.notes = [each[:_NOTE_CHARS] + "…" * (len(each) > _NOTE_CHARS) for each in run.notes]
    if is_long() and len(run.notes) > 4:
        run.notes = [*run.notes[:3], f"{len(run.notes) - 3} more notes were left out."]
    if is_long():
        run.output = ""
    return result


@write.register
def _profile(result: ProfileResult) -> Iterator[str]:
    yield result.verdict
    for line in result.hot:
        yield from _hot(line)
    for each in result.set_up:
        yield f"set up once: {byte_size(each.bytes or 0)} in {each.function} {_place(each)}".rstrip()
        if each.kept_by and not result.hot:
            yield f"  kept by {each.kept_by}"
    yield f"-- {result.summary}"
    yield from unseen_lines(result.run.unseen, result.run.notes)
    yield from outcome_lines(result.run)
    if result.saved:
        yield f"saved: {result.saved}"


def _hot(hot: HotLine) -> Iterator[str]:
    facts = [
        hot.bytes is not None and byte_size(hot.bytes),
        hot.objects and f"{hot.objects:,} object{'s' * (hot.objects > 1)}",
        hot.growth,
        hot.waiting and ("waiting" if hot.waiting >= 0.9 else f"{hot.waiting:.0%} of it waiting"),
    ]
    said = ", ".join(each for each in facts if each)
    yield f"{hot.share:.0%} {hot.function} {_place(hot)}".rstrip() + (f" ({said})" if said else "")
    if hot.source:
        yield f"  | {hot.source}"
    least = "at least " if hot.counted_seconds else ""
    counts = [
        hot.calls and f"function called {least}{_times(hot.calls)}",
        hot.hits and f"line ran {least}{_times(hot.hits)}",
    ]
    if counted := ", ".join(each for each in counts if each):
        yield f"  {counted}" + (f" (counted for {hot.counted_seconds:.2g} s)" if hot.counted_seconds else "")
    if hot.values:
        yield "  with " + "  ".join(f"{each.name}={each.value}" for each in hot.values)
    if hot.kept_by:
        yield f"  kept by {hot.kept_by}"
    if hot.inside:
        yield f"  inside {hot.inside}"
    if hot.path:
        yield f"  from {' < '.join(hot.path)}"


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def _place(hot: HotLine) -> str:
    return f"{hot.file}:{hot.line}" if hot.line else hot.file
