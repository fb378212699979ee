"""The action that asks a recording where a value changed."""

from collections.abc import Iterator

from haltpoint.core.results import Inline, Partial, Record
from haltpoint.dap.types import Body, read_frame
from haltpoint.inside.masking import mask_value
from haltpoint.inside.text_difference import first_index
from haltpoint.session.reading import LISTED_CHARS, Reader
from haltpoint.session.results import (
    Place,
)
from haltpoint.tools.debug.tool import DEBUG, as_bad_request
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Index
from haltpoint.tools.text import place

_MAX_CHANGES = 200
_CONTEXT_CHARS = 30


class Change(Record):
    moment: int
    place: Inline[Place]
    old: str | None
    new: str | None
    message: str = ""
    caller: Place | None = None


class History(Partial):
    name: str
    changes: list[Change]

    def lines(self) -> Iterator[str]:
        previous: tuple[Place, Place | None] | None = None
        for each in self.changes:
            remark = f" ({each.message})" if each.message else ""
            values = each.new if each.old is None else f"{each.old} -> {each.new}"
            writer = f"{each.place.function} {place(each.place)}"
            is_new = each.caller and (each.place, each.caller) != previous
            called = (
                f", called from {each.caller.function} {place(each.caller)}" if each.caller and is_new else ""
            )
            previous = each.place, each.caller
            yield f"moment {each.moment}: {writer}  {values}{called}{remark}"
        if not self.changes:
            step = "Check the name; for a library, pass record_packages."
            step += " Give a module's variable without the module." if "." in self.name else ""
            yield f"{self.name} has no recorded value. {step}"


@DEBUG.action(name="cart.discount")
async def history(
    call: Call, name: str, frame_id: Index | None = None, moment: Index | None = None, count: Count = 25
) -> History:
    """On a recording, list where a variable, attribute or item changed: the latest count changes, or those
    before moment. goto takes each one's moment."""
    call.able("supportsHistory", "tell a value's history. Call launch with record=true, on Python.")
    reader = call.reader("tell a value's history")
    frame = await reader.frame(frame_id)
    with as_bad_request(f"follow {name}"):
        body = await reader.request(
            "history", expression=name, frameId=frame.id, before=moment, count=min(count, _MAX_CHANGES)
        )
    changes = [_read_change(reader, name, each) for each in body["changes"]]

    def more(kept: int) -> str | None:
        has_more = changes and (body["hasEarlier"] or kept < len(changes))
        return f"earlier changes: call history moment={changes[-kept].moment}" if has_more else None

    call.rest["changes"] = more
    return History(name, changes, more=more(len(changes)))


def _from_difference(reader: Reader, name: str, old: str | None, new: str) -> tuple[str | None, str]:
    """The two values, without a start that they share if it would hide the change once they are cut."""
    if old is None or first_index(old, new) < LISTED_CHARS - _CONTEXT_CHARS:
        return old, new
    if max(len(old), len(new)) <= LISTED_CHARS:
        return old, new
    if reader.session.settings.redact_secrets:
        old, new = mask_value(name, old), mask_value(name, new)
    start = first_index(old, new) - _CONTEXT_CHARS
    return (f"…{old[start:]}", f"…{new[start:]}") if start > 0 else (old, new)


def _read_change(reader: Reader, name: str, body: Body) -> Change:
    doubts = [] if body["is_exact"] else ["it changed earlier, while it was not recorded"]
    if rival := body.get("rival"):
        where = reader.place_of(read_frame(rival["frame"], 0))
        doubts.append(f"or by thread {rival['thread']} at {place(where)}")
    texts = _from_difference(reader, name, body["old"], body["new"])
    old, new = (text and reader.shorten(name, text) for text in texts)
    writer = reader.place_of(read_frame(body["frame"], 0))
    caller = reader.place_of(read_frame(body["caller"], 0)) if "caller" in body else None
    return Change(body["moment"], writer, old, new, "; ".join(doubts), caller)
