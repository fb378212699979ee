"""Which lock a thread waits for, and who holds it.

glibc records a mutex's owner. Go and Rust record none, so there it is read from the statements that each
thread has passed.
"""

import base64
import contextlib
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from haltpoint.adapters.native import Native
from haltpoint.core.errors import HaltpointError
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import frames
from haltpoint.evidence.debugged.source import outline
from haltpoint.session.reading import Reader

# The first and third arguments of the futex call, on x86-64 and on ARM64.
_ADDRESS, _EXPECTED = ("rdi", "x0"), ("rdx", "x2")
_MUTEX = struct.Struct("<iIi")  # the start of glibc's pthread_mutex_t: lock, count, owner


class Lock(NamedTuple):
    name: str
    key: object
    """Its address; or else, as a tuple, where it was named."""
    owner: int | None = None

    def resembles(self, other: "Lock") -> bool:
        """Whether they have one name, where no address can tell."""
        return self.name == other.name and tuple in (type(self.key), type(other.key))


async def _number(reader: Reader, frame: Body, *expressions: str) -> int | None:
    for expression in expressions:
        with contextlib.suppress(HaltpointError, ValueError, IndexError):
            return int((await reader.evaluate(expression, frame))["value"].split()[0], 0)
    return None


async def _register(reader: Reader, stack: Sequence[Body], spellings: Sequence[str]) -> int | None:
    if not isinstance(reader.debuggee.adapter, Native):
        return None
    return await _number(reader, stack[0], *map(reader.debuggee.adapter.as_register, spellings))


async def joined(reader: Reader, stack: Sequence[Body]) -> int | None:
    """The system's id of the thread that `pthread_join` waits for."""
    return await _register(reader, stack, _EXPECTED)


async def wanted(reader: Reader, stack: Sequence[Body], own: int) -> Lock | None:
    frame = stack[own]
    statement = frames.statement_of(frame)
    if outline(frames.file_of(frame)).grammar.lock_methods:
        taken = statement.locks
        return await _identify(reader, frame, "".join(taken[-1].path)) if taken else None
    is_mutex = any("mutex_lock" in each["name"] for each in stack[:own])
    address = await _register(reader, stack, _ADDRESS) if is_mutex else None
    if not address:
        return None
    owner = symbol = None
    with contextlib.suppress(HaltpointError, struct.error):
        body = await reader.debuggee.request("readMemory", memoryReference=hex(address), count=_MUTEX.size)
        state, _, holder = _MUTEX.unpack(base64.b64decode(body.get("data") or ""))
        owner = holder if state and holder > 0 else None
        # Both debuggers name the symbol that a function pointer points into.
        shown = (await reader.evaluate(f"(void(*)()){address:#x}", frame))["value"]
        symbol = re.search(r"[<`]([^<>`]+)[>)]$", shown)
    paths = statement.used
    written = f"{''.join(paths[0])} at " if len(paths) == 1 else "the mutex at "
    return Lock(symbol[1] if symbol else f"{written}{address:#x}", address, owner)


async def _identify(reader: Reader, frame: Body, name: str) -> Lock:
    language = frames.language(frame)
    key: int | str | None = None
    if language == "go":
        key = await _number(reader, frame, f"uintptr(&*({name}))", f"uintptr(&({name}))")
    elif language == "ruby" and name.lstrip("@$").isidentifier():
        if await (await frames.Scope.of(reader, frame)).find((name,)):
            key = await _number(reader, frame, f"{name}.__id__")
    elif language == "rust" and name.isupper():
        key = name
    is_shared = key and language == "go" and "." in name  # Each thread may mean another by that name.
    return Lock(f"{name} ({key:#x})" if is_shared else name, key or (frame["threadId"], frame["name"], name))


async def held(reader: Reader, stack: Sequence[Body], is_locking: bool) -> list[Lock]:
    """The locks that a thread's functions have taken above their current lines, and not released."""
    found = []
    own = [
        each for each in stack if not (reader.debuggee.adapter.is_library(each) or frames.is_wrapper(each))
    ]
    for frame in own[:8]:
        code, line = outline(frames.file_of(frame)), frame.get("line") or 0
        if frames.language(frame) != "ruby":
            taken = code.held_locks(line)
        elif is_locking and frame is own[0]:
            taken = []
        else:  # A block that runs under a lock has a frame of its own.
            taken = ["".join(each.path) for each in code.lines(line).locks]
        found += [await _identify(reader, frame, name) for name in taken]
    return found
