"""The suspended futures of a stopped process, as waiters. They are on no thread's stack."""

from collections.abc import Sequence
from dataclasses import dataclass

from haltpoint.core.frames import StackFrame
from haltpoint.evidence import hangs
from haltpoint.evidence.results import Frame, Local
from haltpoint.languages.registry import outline
from haltpoint.languages.rules.values import VALUE_CHARS
from haltpoint.languages.rules.waits import Awaiting, Suspended
from haltpoint.session.reading import Reader

_MAX_LOCALS = 10


@dataclass(eq=False, kw_only=True)
class Future(hangs.Waiter):
    def _doing(self) -> str:
        return self.statement or super()._doing()


def as_waiters(reader: Reader, found: Sequence[Awaiting]) -> list[Future]:
    """Those that are suspended in the user's code."""
    made = [(each, waiter) for each in found if (waiter := _waiter(reader, each))]
    by_key = {each.key: waiter for each, waiter in made}
    for each, waiter in made:
        is_only_wait = sum(other.key == each.key for other in found) == 1
        waiter.awaits = by_key.get(each.joins) if each.joins and is_only_wait else None
    return [waiter for _, waiter in made]


def _is_own(reader: Reader, call: Suspended) -> bool:
    frame = StackFrame(id=0, thread_id=0, name=call.name, file=call.file, line=call.line or call.start or 0)
    return not reader.language.is_library(frame)


def _waiter(reader: Reader, awaiting: Awaiting) -> Future | None:
    own = [each for each in reversed(awaiting.calls) if _is_own(reader, each)]
    if not own:
        return None
    rules, top = reader.language.waits, own[0]
    kept = [rules.kept(outline(each.file), each) for each in own]

    async def read_frames(in_full: bool) -> list[Frame]:
        return [_frame(reader, call, values) for call, values in zip(own, kept, strict=True)][
            : 6 if in_full else 3
        ]

    awaited = top.line and rules.awaited_at(outline(top.file), top.line)
    return Future(
        name=top.name,
        wait=top.wait,
        place=tuple((each.file, each.line or each.start) for each in own),
        read_frames=read_frames,
        statement=f"awaits {awaited or top.wait.value}"
        + ("" if top.line else ", at a line that is not known"),
        holds=[name for values in kept for name, kind, _ in values if rules.is_worth_holding(kind)],
    )


def _frame(reader: Reader, call: Suspended, values: Sequence[tuple[str, str, str]]) -> Frame:
    shown = [Local(name, reader.shorten(name, text, VALUE_CHARS)) for name, _, text in values[:_MAX_LOCALS]]
    return Frame(call.name, call.file, call.line or call.start, locals=shown)
