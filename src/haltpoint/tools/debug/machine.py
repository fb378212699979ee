"""Actions at machine level, for native programs."""

from haltpoint.core.errors import BadRequest
from haltpoint.core.results import Result
from haltpoint.machine import addresses, views
from haltpoint.machine.engine import Engine, engine_of
from haltpoint.session.results import NamedValue, Value
from haltpoint.tools.debug.memory import memory_at
from haltpoint.tools.debug.tool import DEBUG
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Index
from haltpoint.tools.results import Facts, Message
from haltpoint.tools.text import (
    rows,
)


def _engine(call: Call, doing: str) -> Engine:
    call.session.live(doing)
    engine = engine_of(call.session)
    call.session.halted(doing)
    return engine


class Registers(Result):
    registers: list[NamedValue]

    def lines(self) -> list[str]:
        return rows("registers", (f"{each.name}={each.shown.value}" for each in self.registers))


@DEBUG.action(name="rax", value="0x10")
async def registers(call: Call, name: str | None = None, value: str | None = None) -> Registers:
    """Show the general registers, or the one named; with value, set it first."""
    engine = _engine(call, "read registers")
    if name is None and value is not None:
        raise BadRequest("Pass the name of the register to set.")
    found = (
        {name: await views.register(engine, name, value)}
        if name
        else views.registers(await engine.call("registers"))
    )
    return Registers([NamedValue(each, Value(text)) for each, text in found.items()])


@DEBUG.action(memory_reference="&total", data="2a 00 00 00")
async def write_memory(call: Call, memory_reference: str, data: str) -> Message:
    """Write bytes, given in hexadecimal, at an address or an expression."""
    written, engine = views.parse_bytes(data), _engine(call, "write memory")
    address = int(await memory_at(call.reader("write memory"), memory_reference), 16)
    await views.write(engine, address, written)
    return Message(f"Wrote {len(written)} bytes at {address:#x}.")


@DEBUG.action(pattern="libc!*alloc")
async def symbols(call: Call, pattern: str, start: Index = 0, count: Count = 50) -> Facts:
    """List the symbols that match name or module!name, with * and ? as wildcards."""
    found = await addresses.find_symbols(_engine(call, "search the symbols"), pattern)
    shown = found[start : start + count]
    listed = [
        {"name": views.symbol(each, each["address"]), "address": hex(each["address"])} for each in shown
    ]
    more = call.next_page("symbols", start, len(listed), len(found), pattern=pattern)
    return Facts({"symbols": listed, "total": len(found)}, more=more)


@DEBUG.action(text="info frame")
async def command(call: Call, text: str) -> Message:
    """Run a command of gdb, lldb or DbgEng."""
    return Message((await _engine(call, "run a command").command(call.session, text)).rstrip() or "done")
