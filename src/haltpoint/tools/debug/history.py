"""The action that asks a recording who changed a value."""

from collections.abc import Iterator

from haltpoint.tools.debug.tool import DEBUG, callers_fault
from haltpoint.tools.definition import Call, Result
from haltpoint.tools.parameters import Count, Index
from haltpoint.tools.text import Data, place, section

_MAX_CHANGES = 200


@DEBUG.action(name="cart.discount")
async def history(
    call: Call, name: str, frame_id: Index | None = None, moment: Index | None = None, count: Count = 25
) -> Result:
    """On a recording, list where a variable, attribute or item changed: the latest count changes, or those
    before moment. goto takes each one's moment."""
    call.able("supportsHistory", "tell a value's history. Call launch with record=true, on Python.")
    reader = call.reader("tell a value's history")
    frame = await reader.frame(frame_id)
    with callers_fault(f"follow {name}"):
        body = await reader.request(
            "history", expression=name, frameId=frame["id"], before=moment, count=min(count, _MAX_CHANGES)
        )

    def shown(text: str | None) -> str | None:
        return text and reader.describe({"name": name, "value": text})["value"]

    def doubts(change: Data) -> Data:
        said = [] if change["is_exact"] else ["it changed earlier, while it was not recorded"]
        if rival := change.get("rival"):
            said.append(f"or by thread {rival['thread']} at {place(reader.location(rival['frame']))}")
        return {"message": "; ".join(said)} if said else {}

    changes = [
        {
            "moment": each["moment"],
            **reader.location(each["frame"]),
            "old": shown(each["old"]),
            "new": shown(each["new"]),
        }
        | doubts(each)
        for each in body["changes"]
    ]

    def rest(kept: int) -> Result:
        has_more = changes and (body["hasEarlier"] or kept < len(changes))
        return (
            {"more": f"earlier changes: call history moment={changes[-kept]['moment']}"} if has_more else {}
        )

    call.rest["changes"] = rest
    return {"name": name, "changes": changes, **rest(len(changes))}


@section("changes")
def _changes(changes: list[Data], holder: Data) -> Iterator[str]:
    for each in changes:
        remark = f" ({each['message']})" if "message" in each else ""
        values = f"{each['old']} -> {each['new']}" if each["old"] is not None else each["new"]
        yield f"moment {each['moment']}: {each['function']} {place(each)}  {values}{remark}"
    if not changes:
        yield f"{holder['name']} has no recorded value. Check the name; for a library, pass record_packages."
