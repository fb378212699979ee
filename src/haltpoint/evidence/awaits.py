"""The pending awaits of an event loop that has no stack to show, as a part of the findings."""

from collections.abc import Sequence

from haltpoint.core.results import Json, Record, from_json
from haltpoint.evidence import outlined
from haltpoint.evidence.findings import Finding
from haltpoint.evidence.results import Stack
from haltpoint.process.system import describe_exit


class Awaits(Record):
    pending: Sequence[Stack] = ()
    rejected: Sequence[Stack] = ()
    notes: Sequence[str] = ()

    def add_to(self, hang: Finding) -> None:
        """The first await leads, unless the hang has frames of its own."""
        pending = list(self.pending)
        if pending and not hang.frames:
            first = pending.pop(0)
            hang.title, hang.frames = f"{first.title}; {hang.title}", first.frames
        hang.related += [*self.rejected, *pending]

    def at_exit(self, exit_code: int) -> Finding | None:
        """It says what was seen, and no more: a program may mean to leave an await pending."""
        if not self.pending:
            return None
        first, *others = self.pending
        title = f"{describe_exit(exit_code)}: {first.title} when the event loop emptied"
        return Finding("exit", title, first.frames, [*self.rejected, *others])


def read(sent: Json, reports: "outlined.Reports") -> Awaits:
    for stack in (*sent.get("pending", ()), *sent.get("rejected", ())):
        stack["frames"] = reports.frames(stack["frames"])
    return from_json(Awaits, sent)
