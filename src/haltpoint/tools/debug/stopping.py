"""Actions that choose where a program stops."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict

from haltpoint.core.conditions import HitCondition
from haltpoint.core.errors import BadRequest, NotSupported
from haltpoint.core.locations import Location, parse_location
from haltpoint.core.results import Result
from haltpoint.dap.types import Body
from haltpoint.session.breakpoints import DATA, FUNCTIONS, Breakpoint, Group
from haltpoint.session.reading import Reader
from haltpoint.tools.debug.tool import DEBUG, as_bad_request
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Id, Index, ShownAs, record_from
from haltpoint.tools.results import Breakpoints, Facts
from haltpoint.tools.targets import only_one

Access = Literal["read", "write", "readWrite"]
_NO_DATA = "watch data. Use a breakpoint with a condition, or add_watch."


class _Argument(BaseModel):
    model_config = ConfigDict(extra="forbid")

    condition: str | None = None


class Line(_Argument):
    line: Id
    hit_condition: str | None = None
    log_message: str | None = None


class FilterOption(_Argument):
    filter_id: str


class Watched(_Argument):
    data_id: str | None = None
    address: str | None = None
    name: str | None = None
    access_type: Access | None = None
    hit_condition: str | None = None


class Filters(Result):
    filters: list[str]

    def lines(self) -> Iterator[str]:
        yield f"filters: {', '.join(self.filters) or 'none'}"


async def _replace(call: Call, group: Group, wanted: Sequence[Breakpoint]) -> Breakpoints:
    added = await call.session.change_breakpoints(wanted, replacing=group)
    return Breakpoints(call.session.describe(added))


@DEBUG.action(file="app.py", lines=[14], condition="total < 0")
async def set_breakpoints(
    call: Call,
    file: str,
    lines: list[Annotated[Line, record_from("line"), ShownAs("integer")]],
    condition: str | None = None,
    hit_condition: str | None = None,
    log_message: str | None = None,
) -> Breakpoints:
    """Replace one file's breakpoints; an empty list clears them. A line may also be an object with line,
    condition, hit_condition and log_message."""
    sources = call.session.sources
    path = await sources.find(file)
    for name, value in (
        ("condition", condition),
        ("hit_condition", hit_condition),
        ("log_message", log_message),
    ):
        if all(getattr(each, name) for each in lines):
            call.unused("here, as no line is without its own", **{name: value})
    wanted = [
        await sources.breakpoint_at(
            Location(file=str(path), line=each.line, condition=each.condition or condition),
            each.hit_condition or hit_condition,
            each.log_message or log_message,
        )
        for each in lines
    ]
    return await _replace(call, path, wanted)


@DEBUG.action(functions=["Cart.total"])
async def set_function_breakpoints(
    call: Call, functions: list[str], condition: str | None = None, hit_condition: str | None = None
) -> Breakpoints:
    """Replace the function breakpoints."""
    if not functions:
        call.unused("without functions", condition=condition, hit_condition=hit_condition)
    wanted = []
    for location in map(parse_location, functions):
        if location.function is None:
            raise BadRequest(f"{location.file} is a file, not a function. Call breakpoints with add.")
        if location.condition:
            call.unused(f"on {location.function}, which has its own", condition=condition)
        location = Location(function=location.function, condition=location.condition or condition)
        wanted.append(await call.session.sources.breakpoint_at(location, hit_condition))
    return await _replace(call, FUNCTIONS, wanted)


@DEBUG.action(filters=["all"])
async def set_exception_breakpoints(
    call: Call,
    filters: list[str] | None = None,
    filter_options: list[Annotated[FilterOption, record_from("filter_id")]] | None = None,
) -> Filters:
    """Choose which exceptions stop: all, uncaught (the default), an adapter's own filters, or none. Each of
    filter_options has a filter_id and a condition, such as an exception's class."""
    chosen: dict[str, str | None] = dict.fromkeys(filters or ())
    for option in filter_options or ():
        if chosen.get(option.filter_id):
            raise BadRequest(f"filter_options has {option.filter_id} twice. Put both in one condition.")
        chosen[option.filter_id] = option.condition
    await call.session.change_filters(chosen)
    return Filters([f"{name} if {condition}" if condition else name for name, condition in chosen.items()])


async def _data_info(call: Call, name: str, variables_ref: int | None, frame_id: int | None) -> Body:
    call.able("supportsDataBreakpoints", _NO_DATA)
    reader = call.reader("watch data")
    frame = await reader.frame(frame_id)
    parent = reader.variable(variables_ref) if variables_ref else await reader.scope_with(name, frame)
    reference = parent and parent.reference
    with as_bad_request(f"watch {name}"):
        info = await reader.request(
            "dataBreakpointInfo", name=name, variablesReference=reference, frameId=frame.id
        )
    if not info.get("dataId"):
        raise BadRequest(f"{name} cannot be watched: {info.get('description') or 'it has no address'}")
    reader.note_id("data_id", info["dataId"])
    return info


@DEBUG.action(name="total")
async def data_breakpoint_info(
    call: Call, name: str, variables_ref: Index | None = None, frame_id: Index | None = None
) -> Facts:
    """Get the data_id with which a variable can be watched."""
    info = await _data_info(call, name, variables_ref, frame_id)
    access = " ".join(info.get("accessTypes") or ()) or None
    return Facts({"data_id": info["dataId"], "description": info.get("description"), "access_types": access})


@DEBUG.action(watch_name="total")
async def set_data_breakpoints(
    call: Call,
    data_id: str | None = None,
    address: str | None = None,
    watch_name: str | None = None,
    access_type: Access | None = None,
    condition: str | None = None,
    hit_condition: str | None = None,
    data_breakpoints: list[Watched] | None = None,
) -> Breakpoints:
    """Replace the data breakpoints: stop when one of data_id, address or watch_name is written or read. For
    several, or none, pass data_breakpoints (with name for watch_name)."""
    debuggee = call.able("supportsDataBreakpoints", _NO_DATA)
    single = {"data_id": data_id, "address": address, "watch_name": watch_name}
    only_one({**single, "data_breakpoints": data_breakpoints})
    if data_breakpoints is None:
        data_breakpoints = [Watched(data_id=data_id, address=address, name=watch_name)]
    if not data_breakpoints:
        call.unused(
            "on an empty list", access_type=access_type, condition=condition, hit_condition=hit_condition
        )
    wanted = []
    for each in data_breakpoints:
        only_one({"data_id": each.data_id, "address": each.address, "name": each.name})
        found = each.data_id
        if each.name:
            found = (await _data_info(call, each.name, None, None))["dataId"]
        elif each.address:
            if not re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}|[1-9][0-9]{0,18}", each.address):
                raise BadRequest("address is a number, such as 0x7ffe10. For an expression, pass watch_name.")
            if not debuggee.capabilities.get("supportsDataBreakpointBytes"):
                raise NotSupported(f"{debuggee.adapter.name} cannot watch a bare address. Pass watch_name.")
            info = await debuggee.request("dataBreakpointInfo", name=each.address, asAddress=True, bytes=4)
            if not (found := info.get("dataId")):
                raise BadRequest(f"{each.address} cannot be watched: {info.get('description')}")
        elif not any(found == known.data_id for known in call.session.breakpoints):
            Reader(call.session, debuggee).check_id("data_id", found, "data_breakpoint_info")
        hits = each.hit_condition or hit_condition
        wanted.append(
            Breakpoint(
                location=Location(
                    function=each.name or each.address or found, condition=each.condition or condition
                ),
                data_id=found,
                access_type=each.access_type or access_type or "write",
                hit_condition=HitCondition.parse(hits) if hits else None,
            )
        )
    return await _replace(call, DATA, wanted)


@DEBUG.action(add=["app.py:/total += fee/ if fee < 0"], remove=["b1"])
async def breakpoints(
    call: Call, add: list[str] | None = None, remove: list[str] | None = None
) -> Breakpoints:
    """List the breakpoints, with their hits and why one has not fired; add locations, or remove ids."""
    session = call.session
    wanted = [await session.sources.breakpoint_at(parse_location(each)) for each in add or ()]
    await session.change_breakpoints(wanted, [session.breakpoints.get(each) for each in remove or ()])
    ended = session.run.ended and not session.ending and not wanted
    return Breakpoints(session.describe((each for each in session.breakpoints if each.id), ended))
