"""Tools for memory and registers."""

import re

from haltpoint.core.errors import NotSupported
from haltpoint.core.results import Json
from haltpoint.machine import dumps, views
from haltpoint.machine.engine import Engine
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Index
from haltpoint.tools.windbg.tool import Address, address_in, page, session_of, stopped, tool

_STRING_BYTES = 4096


@tool("Read bytes.")
async def read_mem(call: Call, addr: Address, size: Count = 16) -> Json:
    engine, address = await address_in(call, addr)
    # Each byte takes six characters of the reply.
    wanted = (
        min(size, max((call.settings.max_result_chars - 300) // 7, 1)) if size <= views.MAX_BYTES else size
    )
    data = await views.read(engine, address, wanted, whole=False)
    end = address + len(data)
    more = f"call again with addr={end:#x}" if len(data) == wanted else f"{end:#x} cannot be read"
    result = {"addr": hex(address), "size": len(data), **views.as_bytes(data)}
    return result | ({"more": more} if len(data) < size else {})


@tool("Write bytes, given in hexadecimal.", changes=True)
async def write_mem(call: Call, addr: Address, data: str) -> Json:
    written = views.parse_bytes(data)
    engine, address = await address_in(call, addr)
    await views.write(engine, address, written)
    return {"status": "written", "addr": hex(address), "bytes_written": len(written)}


async def _words(engine: Engine, address: int, count: int, size: int = 0) -> list[int]:
    size = size or (await engine.call("info"))["bits"] // 8
    data = await views.read(engine, address, count * size)
    return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]


@tool("Read pointers.")
async def read_ptr(call: Call, addr: Address, count: Count = 1) -> Json:
    engine, address = await address_in(call, addr)
    return {"addr": hex(address), "values": [hex(word) for word in await _words(engine, address, count)]}


@tool("Read the pointer at an address.")
async def poi(call: Call, addr: Address) -> Json:
    engine, address = await address_in(call, addr)
    return {"addr": hex(address), "value": hex((await _words(engine, address, 1))[0])}


@tool("Read a string that ends with NUL; wide is UTF-16LE.")
async def read_str(call: Call, addr: Address, wide: bool = False) -> Json:
    engine, address = await address_in(call, addr)
    data = await views.read(engine, address, _STRING_BYTES, whole=False)
    found = re.match(rb"((?:..)*?)\0\0" if wide else rb"(.*?)\0", data, re.DOTALL)
    text = (found[1] if found else data).decode("utf-16-le" if wide else "utf-8", "backslashreplace")
    more = {} if found else {"more": f"no end within {len(data)} bytes"}
    return {"addr": hex(address), "value": text, "wide": wide, **more}


@tool("Show 32-bit words, as dd does.")
async def dump_mem(call: Call, addr: Address, count: Count = 8) -> Json:
    engine, address = await address_in(call, addr)
    words = [f"{word:08x}" for word in await _words(engine, address, count, 4)]
    rows = [f"{address + 4 * at:016x}  {' '.join(words[at : at + 4])}" for at in range(0, count, 4)]
    return {"addr": hex(address), "output": "\n".join(rows)}


async def _regions(call: Call) -> list[Json]:
    engine = await stopped(call)
    found = await dumps.regions_of(session_of(call)) or await engine.call("regions")
    if not found:
        raise NotSupported("This target does not tell its memory map. Call list_modules.")
    return [
        {"type": "mapped" if each["name"].startswith("/") else "private", "state": "committed"} | each
        for each in found
    ]


def _region(region: Json) -> Json:
    return {**region, "base": hex(region["base"]), "size": hex(region["size"])}


@tool("Describe the region that holds an address.")
async def mem_info(call: Call, addr: Address) -> Json:
    _, address = await address_in(call, addr)
    regions = await _regions(call)
    start = max((each["base"] + each["size"] for each in regions if each["base"] <= address), default=0)
    end = min((each["base"] for each in regions if each["base"] > address), default=1 << 64)
    free = {"base": start, "size": end - start, "type": None, "state": "free", "protection": "---"}
    found = next((each for each in regions if each["base"] <= address < each["base"] + each["size"]), free)
    return {"addr": hex(address), "info": _region(found)}


@tool("List the memory regions.")
async def mem_list(call: Call, start: Index = 0, count: Count = 200) -> list[Json]:
    return page(call, [_region(each) for each in await _regions(call)], start, count)


@tool("Read the general registers.")
async def get_regs(call: Call) -> Json:
    return dict(views.registers(await (await stopped(call)).call("registers")))


@tool("Read one register.")
async def get_reg(call: Call, name: str) -> Json:
    return {"name": name, "value": await views.register(await stopped(call), name)}


@tool("Set a register. value is decimal unless it starts with 0x.", changes=True)
async def set_reg(call: Call, name: str, value: str) -> Json:
    return {"status": "set", "name": name, "value": await views.register(await stopped(call), name, value)}


@tool("Give the program counter, with its symbol and instruction.")
async def get_pc(call: Call) -> Json:
    where = await views.step(await stopped(call))
    return {"value": where.pop("rip"), **where}


@tool("Give the stack pointer.")
async def get_sp(call: Call) -> Json:
    return {"value": await views.register(await stopped(call), "sp")}
