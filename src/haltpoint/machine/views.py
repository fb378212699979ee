"""Reads and writes memory and registers, and puts the engine's JSON in the forms that callers get."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from haltpoint.adapters.native import short_name
from haltpoint.core.errors import BadRequest, OverLimit, WrongState
from haltpoint.core.results import Json
from haltpoint.core.target import Dump
from haltpoint.machine.addresses import register_name
from haltpoint.machine.engine import Engine

MAX_BYTES = 65536


def symbol(found: Json, address: int) -> str:
    """`module!name+0x2a`, or as much of that as is known."""
    module = re.sub(r"(?i)\.(exe|dll|sys|elf|ko|dylib|so[.\d]*)$", "", found.get("module") or "")
    name = "!".join(filter(None, (module, found.get("name") and short_name(found["name"]))))
    return name + (f"+{found['offset']:#x}" if found.get("offset") else "") if name else hex(address)


async def symbol_at(engine: Engine, address: int) -> str:
    return symbol(await engine.call("symbol_at", address=address), address)


def printable(data: bytes) -> str:
    return "".join(chr(byte) if 32 <= byte < 127 else "." for byte in data)


def as_bytes(data: bytes) -> Json:
    return {"hex": data.hex(), "formatted": data.hex(" "), "ascii": printable(data)}


def parse_bytes(text: str) -> bytes:
    digits = re.sub(r"\s|\\x|\b0[xX]|,", "", text)
    if not re.fullmatch(r"(?:[0-9a-fA-F]{2})+", digits):
        raise BadRequest(
            f"Cannot read the data {text[:60]!r}. Use pairs of hexadecimal digits, such as 90 90 c3."
        )
    if len(digits) > 2 * MAX_BYTES:
        raise OverLimit(f"At most {MAX_BYTES} bytes can be written at once.")
    return bytes.fromhex(digits)


async def read(engine: Engine, address: int, count: int, whole: bool = True) -> bytes:
    """The bytes at an address. Unless `whole`, it may stop short at the end of readable memory."""
    if count > MAX_BYTES:
        raise OverLimit(f"At most {MAX_BYTES} bytes can be read at once.")
    data = bytes.fromhex(await engine.call("read", f"read {address:#x}", address=address, count=count))
    if not data or (whole and len(data) < count):
        raise BadRequest(f"Cannot read {address + len(data):#x}: the memory is not there.")
    return data


async def write(engine: Engine, address: int, data: bytes) -> None:
    _require_live(engine)
    await engine.call("write", f"write {address:#x}", address=address, data=data.hex())
    engine.forget_reads()


async def counter(engine: Engine) -> int:
    return int(await engine.call("register", "read the program counter", name="pc"))


async def step(engine: Engine) -> Json:
    """The program counter, with its instruction and symbol."""
    address = await counter(engine)
    try:
        instruction = (await engine.call("disassemble", address=address, count=1))[0]["text"]
    except (BadRequest, IndexError):
        instruction = "(unreadable)"
    return {"rip": hex(address), "instruction": instruction, "symbol": await symbol_at(engine, address)}


async def listing(engine: Engine, address: int, count: int) -> str:
    found = await engine.call("disassemble", f"disassemble {address:#x}", address=address, count=count)
    if not found:
        raise BadRequest(f"Cannot disassemble {address:#x}: the memory is not there.")
    return "\n".join(f"{each['address']:#x}  {each['text']}" for each in found)


def frames(stack: Sequence[Json]) -> list[Json]:
    callers: list[Json | None] = [*stack[1:], None]
    return [
        {
            "frame": index,
            "addr": hex(each["pc"]),
            "return_addr": hex(caller["pc"] if caller else 0),
            "frame_ptr": hex(each["sp"]),
            "symbol": symbol(each, each["pc"]),
            "file": each.get("file"),
            "line": each.get("line"),
        }
        for index, (each, caller) in enumerate(zip(stack, callers, strict=False))
    ]


def registers(values: dict[str, int]) -> dict[str, str]:
    return {name: hex(value) for name, value in values.items()}


def capture(raw: Json) -> Json:
    top = raw["stack"][0]
    memory = {"stack_at_rsp": raw["stack_bytes"], "code_at_rip": raw["code_bytes"]}
    return {
        "bp_id": raw.get("bp_id"),
        "expr": raw.get("expr"),
        "timestamp": datetime.fromtimestamp(raw["timestamp"], UTC).isoformat(),
        "registers": registers(raw["registers"]),
        "rip": hex(top["pc"]),
        "symbol_at_rip": symbol(top, top["pc"]),
        "instruction": raw["instruction"],
        "stack": [{"addr": hex(each["pc"]), "symbol": symbol(each, each["pc"])} for each in raw["stack"]],
        "context_memory": {name: as_bytes(bytes.fromhex(digits)) for name, digits in memory.items()},
    }


async def register(engine: Engine, name: str, value: str | None = None) -> str:
    """A register's value, after setting it if `value` is given."""
    known = register_name(name)
    if value is not None:
        _require_live(engine)
        if not re.fullmatch(r"-?(0[xX][0-9a-fA-F]{1,40}|[0-9]{1,40})", value.strip()):
            raise BadRequest(f"Cannot read the value {value[:50]!r}. Use decimal, or hexadecimal after 0x.")
        await engine.call(
            "set_register", f"set {name}", name=known, value=int(value, 16 if "x" in value.lower() else 10)
        )
        engine.forget_reads()
    return hex(await engine.call("register", f"read {name}", name=known))


def _require_live(engine: Engine) -> None:
    if isinstance(engine.debuggee.adapter.target, Dump):
        raise WrongState("A dump cannot be changed.")
