"""Tools for symbols, code and modules."""

from haltpoint.core.errors import BadRequest
from haltpoint.core.results import Json
from haltpoint.machine import addresses, dumps, views
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Index
from haltpoint.tools.windbg.tool import Address, address_in, page, session_of, stopped, tool


@tool("Give the address of a symbol.")
async def resolve(call: Call, name: str) -> Json:
    engine = await stopped(call)
    try:
        return {"name": name, "addr": hex(await addresses.resolve(engine, name))}
    except BadRequest as error:
        return {"name": name, "addr": None, "error": str(error)}


@tool("List the symbols that match a pattern, such as libc!*alloc*.")
async def find_symbols(call: Call, pattern: str, start: Index = 0, count: Count = 100) -> list[Json]:
    found = await addresses.find_symbols(await stopped(call), pattern)
    listed = [{"addr": hex(each["address"]), "name": views.symbol(each, each["address"])} for each in found]
    return page(call, listed, start, count)


@tool("Give the symbol at an address.")
async def addr_to_symbol(call: Call, addr: Address) -> Json:
    engine, address = await address_in(call, addr)
    return {"addr": hex(address), "symbol": await views.symbol_at(engine, address)}


@tool("Disassemble at an address, or at the program counter.")
async def disasm(call: Call, addr: Address | None = None, count: Count = 10) -> Json:
    engine, address = await address_in(call, addr)
    listing = await views.listing(engine, address, min(count, 1000))

    def rest(chars: int) -> Json:
        shown = listing[:chars].rpartition("\n")[0]
        return {"output": shown, "more": f"call again with addr={listing[len(shown) :].split()[0]}"}

    call.rest["output"] = rest
    return {"addr": hex(address), "output": listing}


@tool("Say which module, function and line an address is in; by default the program counter.")
async def whereami(call: Call, addr: Address | None = None) -> Json:
    engine, address = await address_in(call, addr)
    found = await engine.call("symbol_at", address=address)
    line = f" at {found['file']}:{found['line']}" if "file" in found else "" if found else ", in no module"
    return {"description": views.symbol(found, address) + line}


@tool("List the loaded modules.")
async def list_modules(call: Call, start: Index = 0, count: Count = 200) -> list[Json]:
    found = await dumps.modules_of(session_of(call)) or await (await stopped(call)).call("modules")
    listed = [{"name": each["name"], "base": hex(each["base"]), "size": hex(each["size"])} for each in found]
    return page(call, listed, start, count)
