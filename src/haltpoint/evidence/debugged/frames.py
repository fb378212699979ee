"""A stopped thread's stack, as evidence: folded, with source and values for the frames that matter."""

from collections.abc import Sequence

from haltpoint.core.frames import StackFrame
from haltpoint.evidence.debugged.scope import Scope, statement_of
from haltpoint.evidence.results import Frame, Local
from haltpoint.inside.folding import fold
from haltpoint.languages.registry import outline
from haltpoint.languages.rules.values import short_addresses
from haltpoint.session.reading import Reader

DEEPEST = 400
_MAX_ENTRIES, _MAX_EXPANDED, _REPEATED_CHARS = 12, 2, 60


def named(frame: StackFrame) -> Frame:
    """A frame without source or values."""
    file = frame.file or frame.source_name
    address = short_addresses(frame.address) if frame.address and not file else None
    return Frame(frame.name[:120], file, frame.line or None, address=address)


def first_own(reader: Reader, frames: Sequence[StackFrame]) -> int:
    """The index of the first frame that does more than carry out a crash or a wait."""
    return next((n for n, frame in enumerate(frames) if not reader.language.is_runtime(frame)), 0)


async def _with_values(reader: Reader, frame: StackFrame, with_others: bool) -> Frame:
    shown, statement, scope = named(frame), statement_of(frame), await Scope.of(reader, frame)
    shown.first_line, shown.last_line = statement.first, statement.last
    shown.locals = await scope.values(statement, with_others)
    for local in [each for each in shown.locals if with_others and "...}" in each.value][:_MAX_EXPANDED]:
        local.value = await scope.expanded(local.name) or local.value
    return shown


async def stack(
    reader: Reader, frames: Sequence[StackFrame], details: int = 5, others: bool = True, start: int = 0
) -> list[Frame]:
    """The first `details` of the user's frames have source and values. `others` adds one's other locals."""
    language = reader.language
    rest = [each for each in frames[start or first_own(reader, frames) :] if not language.is_generated(each)]
    rest = language.failures.without_noise(rest, language.is_library)
    entries = fold(rest, lambda frame: (frame.name, frame.line), language.is_library, 1, _MAX_ENTRIES)
    shown: list[Frame] = []
    long_values: set[tuple[str, str]] = set()
    for index, folded, what in entries:
        frame = rest[index]
        if details and (index == 0 or not language.is_library(frame)) and outline(frame.file).length:
            shown.append(await _with_values(reader, frame, others))
            # An argument that is handed down would fill each frame with the same long text.
            values: list[Local] = shown[-1].locals or []
            shown[-1].locals = [each for each in values if (each.name, each.value) not in long_values]
            long_values |= {(each.name, each.value) for each in values if len(each.value) > _REPEATED_CHARS}
            details, others = details - 1, False
        else:
            shown.append(named(frame))
        if folded and (what != "library" or index + folded < len(rest) - 1):
            shown[-1].folded, shown[-1].folded_kind = folded, what
            if len(frames) >= DEEPEST and index + folded + 8 >= len(rest):
                shown[-1].folded_kind += ", and more that were not read"
                return shown
    return shown
