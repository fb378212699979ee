"""Crash dumps: what their own records say, and the files that an engine needs to open them."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from haltpoint.core.errors import AdapterFailed
from haltpoint.machine.dumps import minidumps
from haltpoint.machine.dumps.minidumps import Minidump
from haltpoint.machine.dumps.model import Dump
from haltpoint.machine.dumps.opening import Opening, plan_for
from haltpoint.machine.dumps.reading import explained
from haltpoint.machine.engine import engine_of
from haltpoint.session.session import Session

__all__ = [
    "doubt_about",
    "engine_findings",
    "from_minidump",
    "minidump_of",
    "modules_of",
    "opening_of",
    "plan_for",
    "regions_of",
    "tebs_of",
]

_Read = TypeVar("_Read")
_ANALYSIS_SECONDS = 20.0


def opening_of(session: Session) -> Opening | None:
    return session.plan.setup if isinstance(session.plan.setup, Opening) else None


def minidump_of(session: Session) -> Dump | None:
    opening = opening_of(session)
    return opening.dump if opening and opening.dump.kind == "minidump" else None


def doubt_about(session: Session, addresses: Sequence[int]) -> str | None:
    """Why a dump's stack with these program counters may be wrong, if it may."""
    opening = opening_of(session)
    return opening.doubt(addresses) if opening else None


async def engine_findings(session: Session, seconds: float) -> dict[str, Any]:
    """The engine's own analysis of the dump, if it has one, and the modules that lack symbols."""
    engine, opening = engine_of(session), opening_of(session)
    assert opening
    if not engine.offers("analysis"):
        return {"without_symbols": opening.lacking()}
    found = {}
    if opening.dump.fault:
        try:
            found["analysis"] = await engine.call("analysis", seconds=min(max(seconds, 1), _ANALYSIS_SECONDS))
        except AdapterFailed as error:
            if engine.debuggee.finished:
                raise
            found["analysis"] = {"warning": str(error)[:600]}
    counted = {} if opening.dump.modules else {"modules": len(await engine.call("modules"))}
    return {**found, **counted, "without_symbols": await engine.call("without_symbols")}


async def from_minidump(dump: Dump, read: Callable[[Minidump], _Read]) -> _Read:
    """The result of `read` on the minidump's file, for the records that are too large to keep in `Dump`."""

    def work() -> _Read:
        with explained(dump.path), minidumps.opened(dump.path) as file:
            return read(file)

    return await asyncio.to_thread(work)


async def regions_of(session: Session) -> list[dict[str, Any]] | None:
    dump = minidump_of(session)
    return await from_minidump(dump, lambda file: file.regions(dump)) if dump else None


async def modules_of(session: Session) -> list[dict[str, Any]] | None:
    dump = minidump_of(session)
    if dump is None:
        return None
    return [{"name": e.name, "path": e.path, "base": e.base, "size": e.size} for e in dump.modules]


async def tebs_of(session: Session) -> dict[int, int] | None:
    dump = minidump_of(session)
    return {thread: teb for thread, teb in dump.threads.items() if teb} if dump else None
