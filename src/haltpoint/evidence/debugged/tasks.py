"""Adds to a hang the tasks that are on no thread's stack."""

from collections.abc import Sequence

from haltpoint.dap.client import Refused
from haltpoint.evidence import hangs
from haltpoint.evidence.debugged.threads import Thread
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import Frame, Local, Stack
from haltpoint.languages.registry import outline
from haltpoint.languages.rules.waits import Task, TaskFrame
from haltpoint.session.reading import Reader

_MAX_FRAMES, _MAX_VALUES = 3, 8


async def add_to(finding: Finding, reader: Reader, threads: Sequence[Thread]) -> None:
    """The first pending task leads, unless a thread waits in the user's code."""
    language, session = reader.language, reader.session
    try:
        tasks = await language.waits.tasks(reader, language.root, threads[0].frame) if threads else None
    except Refused as refusal:
        session.note(f"Its pending tasks could not be read: {refusal}")
        return
    if tasks is None:
        return
    pending = _stacks(reader, tasks.pending)
    if pending and not any(each.is_users for each in threads):
        first = pending.pop(0)
        finding.title, finding.frames, finding.related = first.title, first.frames, []
    finding.related += [*_stacks(reader, tasks.dead), *pending]
    for note in tasks.notes:
        session.note(note)


def _stacks(reader: Reader, tasks: Sequence[Task]) -> list[Stack]:
    groups: dict[str, list[Task]] = {}
    for each in tasks:
        groups.setdefault(each.title, []).append(each)
    if len(groups) > hangs.MAX_GROUPS:
        reader.session.note(f"Tasks at {len(groups) - hangs.MAX_GROUPS} more places are left out.")
    return [
        Stack(
            first.title + (f" (and {len(alike)} more like it)" if alike else ""),
            [_frame(reader, each) for each in first.frames[:_MAX_FRAMES]],
        )
        for first, *alike in list(groups.values())[: hangs.MAX_GROUPS]
    ]


def _frame(reader: Reader, frame: TaskFrame) -> Frame:
    rules, code = reader.language.values, outline(frame.file)
    shown = Frame(frame.name, frame.file, frame.line or None)
    if frame.file:
        statement = code.statement(frame.line)
        shown.first_line, shown.last_line = statement.first, statement.last
    values = [each for each in frame.values if rules.is_worth_showing(each)][:_MAX_VALUES]
    shown.locals = [Local(each.name, rules.text_of(reader, each)) for each in values]
    return shown
