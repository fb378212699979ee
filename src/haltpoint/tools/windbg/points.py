"""Tools for breakpoints and their captures."""

from typing import Any, Literal

from haltpoint.core.errors import BadRequest
from haltpoint.core.results import Json
from haltpoint.machine import addresses, running, views
from haltpoint.machine.engine import engine_of
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Index
from haltpoint.tools.windbg.moving import captures_page
from haltpoint.tools.windbg.tool import Address, live, page, session_of, stopped, tool

Action = Literal["go", "break"]
_LONGEST_PAGE = 500


async def _add(call: Call, given: int | str, **options: Any) -> tuple[int, int]:
    engine = live(call)
    async with running.held(session_of(call)):
        address = await addresses.resolve(engine, given)
        if address % options.get("size", 1):
            raise BadRequest(f"{address:#x} is not aligned to {options['size']} bytes. Use a smaller size.")
        expr = hex(given) if isinstance(given, int) else given
        return await running.add_point(engine, address, expr, **options), address


@tool("Set a breakpoint. By default it captures registers, stack and memory, and carries on.", changes=True)
async def bp(
    call: Call,
    expr: Address,
    capture: bool = True,
    action: Action = "go",
    oneshot: bool = False,
    passcount: Index | None = None,
    condition: str | None = None,
) -> Json:
    number, address = await _add(
        call, expr, capture=capture, action=action, oneshot=oneshot, passcount=passcount, condition=condition
    )
    return {"id": number, "expr": expr, "addr": hex(address), "capture": capture}


@tool("Set a hardware breakpoint. access is e (execute), w (write) or r (read or write).", changes=True)
async def hw_bp(
    call: Call,
    addr: Address,
    size: Count = 4,
    access: Literal["e", "w", "r"] = "w",
    capture: bool = True,
    action: Action = "go",
    oneshot: bool = False,
) -> Json:
    if size not in (1, 2, 4, 8):
        raise BadRequest("size must be 1, 2, 4 or 8.")
    size = 1 if access == "e" else size
    number, address = await _add(
        call, addr, size=size, access=access, capture=capture, action=action, oneshot=oneshot
    )
    async with running.held(session_of(call)):
        remarks = [each["error"] for each in await live(call).call("list_points") if each["id"] == number]
    remark = {"message": remarks[0]} if any(remarks) else {}
    return {"id": number, "addr": hex(address), "size": size, "access": access, **remark}


@tool("List the breakpoints.")
async def list_bps(call: Call, start: Index = 0, count: Count = 100) -> list[Json]:
    engine = live(call)
    async with running.held(session_of(call)):
        found = [each for each in await engine.call("list_points") if not each.get("is_hidden")]
    listed = [
        {
            **{key: each[key] for key in ("id", "expr", "capture", "action", "oneshot", "enabled", "hits")},
            **{key: each[key] for key in ("access", "condition", "passcount", "error") if each.get(key)},
            "type": "hardware" if each.get("access") else "software",
            "addr": hex(each["address"]),
        }
        for each in found
    ]
    return page(call, listed, start, count)


async def _change(call: Call, number: int, enabled: bool | None, status: str) -> Json:
    engine = live(call)
    async with running.held(session_of(call)):
        await engine.call("change_point", "change it", number=number, enabled=enabled)
    return {"status": status, "id": number}


@tool("Remove a breakpoint.", changes=True)
async def remove_bp(call: Call, id: Index) -> Json:
    return await _change(call, id, None, "removed")


@tool("Enable a breakpoint.", changes=True)
async def enable_bp(call: Call, id: Index) -> Json:
    return await _change(call, id, True, "enabled")


@tool("Disable a breakpoint.", changes=True)
async def disable_bp(call: Call, id: Index) -> Json:
    return await _change(call, id, False, "disabled")


@tool("Give a page of the captures, also after the target has ended. count is how many are held.")
async def get_captures(call: Call, start: Index = 0, count: Count = 20) -> Json:
    captures = engine_of(session_of(call)).captures
    total = captures.count()
    listed = captures_page(call, captures, start, min(count, _LONGEST_PAGE), total)
    return {"count": total, "dropped": captures.dropped(), **listed}


@tool("Forget the captures.", changes=True)
async def clear_captures(call: Call) -> Json:
    session = session_of(call)
    engine = engine_of(session)
    if session.run.ended:
        engine.captures.reset()
    elif engine.captures.is_open:
        async with running.held(session):
            await engine.call("open_captures", **engine.captures.reset())
    return {"status": "cleared"}


@tool("Capture the registers, next instructions and stack now.")
async def capture_state(call: Call) -> Json:
    engine = await stopped(call)
    now = views.capture(await engine.call("capture_now"))
    try:
        listing = await views.listing(engine, int(now["rip"], 16), 5)
    except BadRequest as error:
        listing = str(error)
    kept = {key: now[key] for key in ("timestamp", "registers", "rip", "symbol_at_rip", "instruction")}
    return {
        **kept,
        "disasm_5": listing,
        "stack_at_rsp": now["context_memory"]["stack_at_rsp"],
        "call_stack": now["stack"],
    }
