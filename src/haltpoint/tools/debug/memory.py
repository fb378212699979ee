"""Actions on memory and instructions."""

import base64
import re
from typing import Annotated

from pydantic import Field

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.dap.client import Refused
from haltpoint.session.reading import Reader
from haltpoint.tools.debug.tool import DEBUG, callers_fault
from haltpoint.tools.definition import Call, Result
from haltpoint.tools.parameters import Count, Offset

MAX_BYTES = 65536
MAX_SKIPPED = 10_000
_ADDRESS = re.compile(r"0[xX][0-9a-fA-F]+")


async def memory_at(reader: Reader, written: str) -> str:
    """The memory that an address or an expression stands for: where a pointer points, or a value lies."""
    written = written.strip()
    if _ADDRESS.fullmatch(number := _number(written)):
        if int(number, 16) >> 64:
            raise BadRequest(f"{written[:100]} is no address: it has more than 64 bits.")
        return number
    if not written:
        raise BadRequest("memory_reference is blank. Pass a pointer or an address.")
    frame = await reader.frame()
    problem = "it has no address"
    for expression in reader.debuggee.adapter.address_expressions(written):
        try:
            value = await reader.evaluate(expression, frame)
        except Refused as refusal:
            problem = str(refusal) if expression == written else problem
            continue
        printed = _ADDRESS.search(value["value"])
        if printed and (expression != written or re.search(r"[*&]", f"{value.get('type')}{written[0]}")):
            return printed[0]
        if value.get("memoryReference"):
            return _number(str(value["memoryReference"]))
    raise BadRequest(f"Cannot find the memory of {written[:100]}: {problem}. Pass a pointer or an address.")


@DEBUG.action(memory_reference="&buffer", count=32)
async def read_memory(call: Call, memory_reference: str, count: Count = 64, offset: Offset = 0) -> Result:
    """Show count bytes at an address or an expression, as a hex dump."""
    call.able("supportsReadMemoryRequest", "read memory. Call evaluate or variables.")
    if count > MAX_BYTES:
        raise OverLimit(f"At most {MAX_BYTES} bytes can be read at once. Use count and offset.")
    reader = call.reader("read memory")
    reference = await memory_at(reader, memory_reference)
    try:
        body = await reader.request("readMemory", memoryReference=reference, count=count, offset=offset)
    except Refused as refusal:
        raise BadRequest(f"The memory at {reference} cannot be read: {refusal}") from None
    data = base64.b64decode(body.get("data") or "")
    if not data:
        raise BadRequest(f"The memory at {reference} cannot be read. Check the address.")

    def rest(digits: int) -> Result:
        shown = max(digits // 32 * 16, 16)
        more = f"{len(data) - shown} more bytes: call read_memory offset={offset + shown}"
        return {"data": data[:shown].hex(), "more": more}

    call.rest["data"] = rest
    address = _number(str(body.get("address") or reference))
    return {"address": address, "data": data.hex(), "unreadable_bytes": count - len(data) or None}


@DEBUG.action(instruction_count=10)
async def disassemble(
    call: Call,
    memory_reference: str | None = None,
    instruction_count: Count = 20,
    offset: Offset = 0,
    instruction_offset: Annotated[int, Field(ge=-MAX_SKIPPED, le=MAX_SKIPPED)] = 0,
    resolve_symbols: bool = True,
) -> Result:
    """Show the instructions at an address or an expression, or else at the program counter."""
    call.able("supportsDisassembleRequest", "disassemble. Call source.")
    reader = call.reader("disassemble")
    counter = (await reader.frame()).get("instructionPointerReference")
    reference = await memory_at(reader, memory_reference) if memory_reference else counter
    if not reference:
        raise BadRequest("This frame has no program counter. Pass memory_reference.")
    with callers_fault(f"disassemble at {reference}"):
        body = await reader.request(
            "disassemble",
            memoryReference=reference,
            instructionCount=min(instruction_count, 1000),
            offset=offset,
            instructionOffset=instruction_offset,
            resolveSymbols=resolve_symbols,
        )
    listed = []
    for each in body.get("instructions") or ():
        if each.get("presentationHint") == "invalid":  # It only makes up the count.
            continue
        address = _number(each["address"])
        entry = {"address": address, "instruction": " ".join(str(each.get("instruction")).split())}
        extras = {"symbol": resolve_symbols and each.get("symbol"), "line": each.get("line")}
        extras["current"] = counter and _number(counter) == address
        listed.append(entry | {key: value for key, value in extras.items() if value})
    if not listed:
        raise BadRequest(f"There are no instructions at {reference}. Check the address.")
    call.rest["instructions"] = lambda n: {
        "more": f"more: call disassemble instruction_offset={instruction_offset + n}"
    }
    return {"instructions": listed}


def _number(address: str) -> str:
    """An address of DAP's, which is decimal unless it starts with 0x, in one spelling."""
    if address.isascii() and address.isdigit():
        return hex(int(address[:30]))
    return hex(int(address, 16)) if _ADDRESS.fullmatch(address) else address
