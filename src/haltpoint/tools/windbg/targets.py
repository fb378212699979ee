"""Tools that open and close a target."""

import contextlib
import dataclasses
import weakref
from pathlib import Path
from typing import Literal

import psutil

from haltpoint.adapters import dbgeng_tools
from haltpoint.adapters.dbgeng import DbgEng
from haltpoint.core.errors import BadRequest, HaltpointError, NotSupported
from haltpoint.core.locations import parse_address
from haltpoint.core.results import Json
from haltpoint.core.target import Attach, Dump, Launch, is_kernel
from haltpoint.core.transport import FORMS, Transport
from haltpoint.machine import running, views
from haltpoint.machine.engine import engine_of
from haltpoint.process.running import find_process
from haltpoint.process.system import split_arguments
from haltpoint.session.registry import Registry
from haltpoint.session.run import LONGEST_END_SECONDS
from haltpoint.session.session import Session
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Count, Index, Text
from haltpoint.tools.targets import existing_file, only_one, working_folder
from haltpoint.tools.windbg.tool import (
    EngineName,
    check_engine,
    latest,
    open_target,
    page,
    session_of,
    stopped,
    tool,
)

_SERVERS: weakref.WeakKeyDictionary[Registry, dict[str, Transport]] = weakref.WeakKeyDictionary()
"""Each owner's process server, until detach or terminate. cdb connects to one only to open a target."""


def _server(call: Call) -> Transport | None:
    return _SERVERS.get(call.registry, {}).get(call.owner)


async def _facts(session: Session) -> Json:
    """The process id and bitness, which stay known while it runs."""
    engine = engine_of(session)
    if not engine.facts:
        async with running.held(session):
            engine.facts = await engine.call("info")
    return {"pid": engine.facts["pid"] or None, "bitness": engine.facts["bits"]}


@tool("Whether a target is open, and of what kind.")
async def status(call: Call) -> Json:
    session = latest(call)
    if session is None or session.run.ended:
        ended = {"ended": session.outcome} if session else {}
        return {"connected": False, "type": None, "pid": None, "bitness": None, **ended}
    kind = "crash" if isinstance(session.target, Dump) else "kernel" if is_kernel(session.target) else "user"
    more = {"state": session.state, "engine": engine_of(session).name, "session_id": session.id}
    return {"connected": True, "type": kind, **await _facts(session), **more}


@tool("List the running processes.")
async def list_processes(call: Call, start: Index = 0, count: Count = 1000) -> list[Json]:
    if _server(call):
        raise NotSupported("A process server's processes cannot be listed. Attach by name, or call detach.")
    found = [each.info for each in psutil.process_iter(["pid", "name", "exe"])]
    listed = [{"pid": each["pid"], "name": each["name"], "description": each["exe"] or ""} for each in found]
    return page(call, sorted(listed, key=lambda each: -each["pid"]), start, count)


@tool("Start a program, and break at its entry point.", changes=True)
async def create(
    call: Call, path: str, args: Text = "", initial_break: bool = True, engine: EngineName | None = None
) -> Json:
    cwd, server = working_folder(None), _server(call)
    target = Launch(
        cwd=cwd,
        program=Path(path) if server else existing_file(path, cwd),
        server=server,
        args=tuple(split_arguments(args)),
        adapter_args={"stopOnEntry": True},
    )
    session = await open_target(call, target, engine)
    machine = await stopped(call)
    facts = await _facts(session)
    # The first instruction of all is the loader's, before the libraries are there.
    if not initial_break:
        await running.go(session, 0)
    elif machine.facts["entry"] not in (None, await views.counter(machine)):
        await running.run_to(session, machine, machine.facts["entry"], call.deadline)
        if session.run.ended:
            raise BadRequest(
                f"{path} ended before its entry point: {session.output.tail(500)[1] or session.outcome}"
            )
    return {"status": "created", **facts, "session_id": session.id}


async def _join(call: Call, target: Attach, initial_break: bool, engine: str | None) -> Json:
    session = await open_target(call, target, engine)
    facts = await _facts(session)
    if not initial_break:
        await running.go(session, 0)
    return {**facts, "session_id": session.id}


@tool("Attach to a running process, by pid or by name.", changes=True)
async def attach(
    call: Call,
    pid: Index | None = None,
    name: str | None = None,
    initial_break: bool = True,
    engine: EngineName | None = None,
) -> Json:
    only_one({"pid": pid, "name": name})
    target = Attach(cwd=working_folder(None), server=_server(call), stop_on_entry=True)
    if target.server:
        target = dataclasses.replace(target, process_id=pid, program=Path(name) if name else None)
    else:
        target = dataclasses.replace(target, process_id=find_process(pid, name))
    return {"status": "attached", **await _join(call, target, initial_break, engine)}


def _remote(written: str, path: str | None, kind: Literal["user", "kernel"]) -> Attach:
    cwd = working_folder(None)
    target = Attach(cwd=cwd, stub=kind, stop_on_entry=True)
    if transport := Transport.parse(written, kind):
        symbols = (str(existing_file(path, cwd)),) if path else ()
        return dataclasses.replace(target, server=transport, symbol_paths=symbols)
    if not written.strip().startswith("gdb:"):
        raise BadRequest(f"Cannot read the connection string. Use {FORMS[kind]} or gdb:host:port.")
    address, program = parse_address(written.strip()[4:]), existing_file(path, cwd) if path else None
    return dataclasses.replace(target, address=address, program=program)


@tool(
    "Attach to a kernel: net:port=…,key=… or com:… for Windows, gdb:host:port for qemu or kgdb. "
    "path is its file with symbols.",
    changes=True,
)
async def kernel_attach(
    call: Call,
    connect_string: str,
    initial_break: bool = False,
    path: str | None = None,
    engine: EngineName | None = None,
) -> Json:
    target = _remote(connect_string, path, "kernel")
    facts = await _join(call, target, initial_break, engine)
    shown = str(target.server or connect_string)
    return {"status": "connected", "type": "kernel", "connect_string": shown, **facts}


@tool(
    "Connect to a remote program: gdb:host:port for gdbserver or lldb-server, with its file as path. Or to a "
    "Windows process server, tcp:server=…,port=…, on which path, or the next create or attach, then runs.",
    changes=True,
)
async def connect(
    call: Call, options: str, path: str | None = None, engine: EngineName | None = None
) -> Json:
    server = Transport.parse(options, "user")
    if server is None:
        facts = await _join(call, _remote(options, path, "user"), True, engine)
        return {"status": "connected", "options": options, **facts}
    check_engine(server, engine)
    if DbgEng.name not in call.settings.adapters:
        dbgeng_tools.require(call.settings, "cdb", "A process server")
    _SERVERS.setdefault(call.registry, {})[call.owner] = server
    if path:
        return {**await create(call, path), "status": "connected", "options": str(server)}
    message = "The next create or attach connects to it, and runs there."
    return {"status": "pending", "options": str(server), "message": message}


async def _close(call: Call, terminate: bool) -> None:
    if _SERVERS.get(call.registry, {}).pop(call.owner, None) and latest(call) is None:
        return
    session = session_of(call)
    call.allow(LONGEST_END_SECONDS)
    await session.close(
        "ended by terminate" if terminate else "detached",
        terminate=terminate and not isinstance(session.target, Dump),
    )
    call.registry.forget(session)


@tool("Leave the target running, with no breakpoint in it.", changes=True)
async def detach(call: Call) -> Json:
    with contextlib.suppress(HaltpointError):
        await (await stopped(call)).call("remove_points")
    await _close(call, terminate=False)
    return {"status": "detached"}


@tool("End the target. A kernel is left running.", changes=True)
async def terminate(call: Call) -> Json:
    if (session := latest(call)) and is_kernel(session.target):
        await detach(call)
        return {"status": "terminated", "message": "The session has ended. The kernel runs on."}
    await _close(call, terminate=True)
    return {"status": "terminated"}
