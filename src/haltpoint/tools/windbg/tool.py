"""What the machine-level tools share."""

import asyncio
import dataclasses
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, Literal, TypeVar

from haltpoint import plan
from haltpoint.adapters import registry
from haltpoint.core.errors import NoSession, NotSupported, Unanswered, WrongState
from haltpoint.core.results import Json
from haltpoint.core.target import Attach, Launch
from haltpoint.core.transport import Transport
from haltpoint.machine import addresses, views
from haltpoint.machine.engine import Engine, engine_of, is_native
from haltpoint.session import control
from haltpoint.session.session import Session
from haltpoint.tools.definition import Call, Tool
from haltpoint.tools.parameters import ShownAs

TOOLS: list[Tool] = []
ADAPTERS = {"lldb": "lldb-dap", "gdb": "gdb", "dbgeng": "dbgeng"}
"""Of each engine."""

Address = Annotated[int | str, ShownAs("string")]
EngineName = Literal["lldb", "gdb", "dbgeng"]

_Handler = TypeVar("_Handler", bound=Callable[..., Awaitable[Any]])
_ADDRESS = "Hex, symbol, module!symbol or @register, optionally +0x10"
_GLOSSARY = {"addr": _ADDRESS, "expr": _ADDRESS, "timeout": "In ms", "start": "The first item to give"}
_BREAK_IN_SECONDS = 3.0


def tool(
    description: str, name: str = "", *, changes: bool = False, wait_ms: int = 30_000
) -> Callable[[_Handler], _Handler]:
    """Makes the decorated function a tool. `changes` marks one that acts on the target."""

    def add(handler: _Handler) -> _Handler:
        made = Tool(
            name or handler.__name__, description, _GLOSSARY, read_only=not changes, has_snapshots=False
        )
        handler.__doc__ = handler.__doc__ or description
        TOOLS.append(made)
        return made.action(made.name, wait_ms=wait_ms)(handler)

    return add


def latest(call: Call) -> Session | None:
    """The caller's latest native session."""
    if call.used is None:
        own = call.registry.owned_by(call.owner)
        named = call.registry.get(call.owner, None) if own else None
        found = next((each for each in (named, *reversed(own)) if each and is_native(each)), None)
        return call.use(found) if found else None
    return call.used


def session_of(call: Call) -> Session:
    session = latest(call)
    if session is None:
        raise NoSession("No target is open. Call create, attach, load_dump, connect or kernel_attach.")
    return session


def live(call: Call) -> Engine:
    session = session_of(call)
    if session.run.ended:
        raise WrongState(f"The target has ended ({session.outcome}). Call create or attach.")
    return engine_of(session)


async def stopped(call: Call) -> Engine:
    """The engine, with its target stopped. As in WinDbg, asking about a running target breaks into it."""
    engine, session = live(call), session_of(call)
    debuggee = engine.debuggee
    if debuggee.stop is None:
        await control.pause(session, time.monotonic() + _BREAK_IN_SECONDS, debuggee)
        if debuggee.stop is None:
            live(call)
            raise WrongState("The target runs, and did not stop when asked. Call go to wait for it.")
        debuggee.stop.seen = debuggee.stop.reason == "pause"
    return engine


async def address_in(call: Call, given: int | str | None) -> tuple[Engine, int]:
    """The stopped engine, and an address; by default the program counter."""
    engine = await stopped(call)
    return engine, await (views.counter(engine) if given is None else addresses.resolve(engine, given))


def check_engine(transport: Transport | None, engine: str | None) -> None:
    if transport and engine not in (None, "dbgeng"):
        raise NotSupported(
            f"Only DbgEng knows that connection. Leave out engine, or give {engine} gdb:host:port."
        )


async def open_target(call: Call, target: Launch | Attach, engine: str | None) -> Session:
    check_engine(target.server, engine)
    best = await asyncio.to_thread(registry.engines_for, target)
    adapter = ADAPTERS.get(engine or "") or registry.first_installed(best, call.settings)
    advice = " Check that it is up, and has debugging turned on." if target.server else ""
    return await open_plan(
        call, plan.resolve(dataclasses.replace(target, adapter=adapter), call.settings), advice
    )


async def open_plan(call: Call, chosen: plan.Plan, advice: str = "") -> Session:
    """A session that has started, and has stopped if the target is to stop on entry."""
    session, target = call.use(await call.registry.open(call.owner, chosen)), chosen.target
    while session.state == "starting" and time.monotonic() < call.deadline:
        await session.next_change(call.deadline - time.monotonic())
    if target.stop_on_entry or target.adapter_args.get("stopOnEntry"):
        await session.wait(call.deadline)
    if session.run.failure or session.state == "starting":
        failure = session.run.failure or Unanswered(
            f"{chosen.adapter_name} did not open {target.label} in time.{advice}"
        )
        await session.end("it did not start")
        call.registry.forget(session)
        raise failure
    if session.focus and session.focus.stop:
        session.focus.stop.seen = True
    return session


def page(call: Call, items: Sequence[Any], start: int, count: int) -> list[Any]:
    """One page of a bare list. A second content block says how to get the rest."""

    def rest(shown: int) -> Json:
        left = len(items) - start - shown
        return {
            "more": f"{left} more of {len(items)}: call again with start={start + shown}."
            if left > 0
            else None
        }

    call.rest["items"] = rest
    return list(items[start : start + count])
