"""Actions on memory and instructions."""

import base64
import re
from collections.abc import Iterator
from typing import Annotated

from haltpoint.core.checking import Limits
from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.results import Json, Partial, Record
from haltpoint.dap.client import Refused
from haltpoint.machine import views
from haltpoint.session.reading import Reader
from haltpoint.tools.debug.tool import DEBUG, as_bad_request
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Offset

MAX_SKIPPED = 10_000
_ADDRESS = re.compile(r"0[xX][0-9a-fA-F]+")


class Memory(Partial):
    address: str
    data: str
    """In hexadecimal."""
    unreadable_bytes: int | None

    def lines(self) -> Iterator[str]:
        data, start = bytes.fromhex(self.data), int(self.address, 0)
        for at in range(0, len(data), 16):
            row = data[at : at + 16]
            yield f"{start + at:#x}  {row.hex(' '):47}  {views.printable(row)}"
        if self.unreadable_bytes:
            yield f"… the next {self.unreadable_bytes} bytes cannot be read"


class Instruction(Record):
    address: str
    instruction: str
    symbol: str | None = None
    line: int | None = None
    current: bool = False


class Instructions(Partial):
    instructions: list[Instruction]

    def lines(self) -> Iterator[str]:
        symbol = line = None
        for each in self.instructions:
            if each.symbol not in (None, symbol):
                yield f"{(symbol := each.symbol)}:"
            comment = f"  ; line {(line := each.line)}" if each.line not in (None, line) else ""
            yield f"{'>' if each.current else ' '} {each.address}  {each.instruction}{comment}"


async def memory_at(reader: Reader, written: str) -> str:
    """The address that the caller means: a number, where a pointer points, or where a value lies."""
    written = written.strip()
    if _ADDRESS.fullmatch(number := _number(written)):
        if int(number, 16) >> 64:
            raise BadRequest(f"{written[:100]} is no address: it has more than 64 bits.")
        return number
    if not written:
        raise BadRequest("memory_reference is blank. Pass a pointer or an address.")
    frame = await reader.frame()
    problem = "it has no address"
    for expression in reader.language.address_expressions(written):
        try:
            value = await reader.read_expression(expression, frame)
        except Refused as refusal:
            problem = str(refusal) if expression == written else problem
            continue
        printed = _ADDRESS.search(value.value)
        if printed and (expression != written or re.search(r"[*&]", f"{value.type}{written[0]}")):
            return printed[0]
        if value.address:
            return _number(str(value.address))
    raise BadRequest(f"Cannot find the memory of {written[:100]}: {problem}. Pass a pointer or an address.")


@DEBUG.action(memory_reference="&buffer", count=32)
async def read_memory(call: Call, memory_reference: str, count: Count = 64, offset: Offset = 0) -> Memory:
    """Show count bytes at an address or an expression, as a hex dump."""
    call.able("supportsReadMemoryRequest", "read memory. Call evaluate or variables.")
    if count > views.MAX_BYTES:
        raise OverLimit(f"At most {views.MAX_BYTES} bytes can be read at once. Use count and offset.")
    reader = call.reader("read memory")
    reference = await memory_at(reader, memory_reference)
    try:
        body = await reader.request("readMemory", memoryReference=reference, count=count, offset=offset)
    except Refused as refusal:
        raise BadRequest(f"The memory at {reference} cannot be read: {refusal}") from None
    data = base64.b64decode(body.get("data") or "")
    if not data:
        raise BadRequest(f"The memory at {reference} cannot be read. Check the address.")

    def rest(digits: int) -> Json:
        shown = max(digits // 32 * 16, 16)
        more = f"{len(data) - shown} more bytes: call read_memory offset={offset + shown}"
        return {"data": data[:shown].hex(), "more": more}

    call.rest["data"] = rest
    address = _number(str(body.get("address") or reference))
    return Memory(address, data.hex(), count - len(data) or None)


@DEBUG.action(instruction_count=10)
async def disassemble(
    call: Call,
    memory_reference: str | None = None,
    instruction_count: Count = 20,
    offset: Offset = 0,
    instruction_offset: Annotated[int, Limits(ge=-MAX_SKIPPED, le=MAX_SKIPPED)] = 0,
    resolve_symbols: bool = True,
) -> Instructions:
    """Show the instructions at an address or an expression, or else at the program counter."""
    call.able("supportsDisassembleRequest", "disassemble. Call source.")
    reader = call.reader("disassemble")
    counter = (await reader.frame()).address
    reference = await memory_at(reader, memory_reference) if memory_reference else counter
    if not reference:
        raise BadRequest("This frame has no program counter. Pass memory_reference.")
    with as_bad_request(f"disassemble at {reference}"):
        body = await reader.request(
            "disassemble",
            memoryReference=reference,
            instructionCount=call.capped("instruction_count", instruction_count, 1000),
            offset=offset,
            instructionOffset=instruction_offset,
            resolveSymbols=resolve_symbols,
        )
    listed = []
    for each in body.get("instructions") or ():
        if each.get("presentationHint") == "invalid":  # It only makes up the count.
            continue
        address = _number(each["address"])
        text = " ".join(str(each.get("instruction")).split())
        symbol = each.get("symbol") if resolve_symbols else None
        is_current = bool(counter and _number(counter) == address)
        listed.append(Instruction(address, text, symbol or None, each.get("line") or None, is_current))
    if not listed:
        raise BadRequest(f"There are no instructions at {reference}. Check the address.")
    call.rest["instructions"] = lambda n: (
        f"more: call disassemble instruction_offset={instruction_offset + n}"
    )
    return Instructions(listed)


def _number(address: str) -> str:
    """A DAP address, which is decimal unless it starts with 0x, in lower-case hexadecimal."""
    if address.isascii() and address.isdigit():
        return hex(int(address[:30]))
    return hex(int(address, 16)) if _ADDRESS.fullmatch(address) else address
