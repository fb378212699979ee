"""The functions and lines at offsets in a native file, from binutils or LLVM."""

import asyncio
import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from haltpoint.core.errors import HaltpointError
from haltpoint.process.run import run
from haltpoint.process.system import find_program

_SECONDS = 3


class Symbol(NamedTuple):
    name: str
    file: str | None
    line: int | None


async def symbols_at(module: Path | str, offsets: Iterable[str]) -> dict[int, list[Symbol]]:
    """For each offset that can be named: its function, then those that it is inlined into."""
    found: dict[int, list[Symbol]] = {}
    if resolver := find_program("addr2line", "llvm-addr2line"):
        with contextlib.suppress(OSError, TimeoutError, HaltpointError):
            async with asyncio.timeout(_SECONDS):
                said = await run([str(resolver), "-a", "-f", "-C", "-i", "-e", str(module), *offsets])
            for address, lines in re.findall(r"(?m)^(0x\w+)\n((?:(?!0x).*\n)+)", said.stdout):
                for name, place in re.findall(r"(.*)\n(.*)\n", lines):
                    at = re.match(r"([^?].*):([1-9]\d*)", place)
                    if at or name != "??":
                        symbol = Symbol(name, at[1], int(at[2])) if at else Symbol(name, None, None)
                        found.setdefault(int(address, 16), []).append(symbol)
    return found
