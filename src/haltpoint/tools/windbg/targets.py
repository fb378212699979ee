"""Tools that open and close a target."""

import contextlib
import re

import psutil

from haltpoint.core.errors import BadRequest, HaltpointError, NotSupported
from haltpoint.core.locations import parse_address
from haltpoint.core.target import Target
from haltpoint.machine import running, views
from haltpoint.machine.engine import engine_of
from haltpoint.process.running import find_process
from haltpoint.process.system import split_arguments
from haltpoint.session.run import LONGEST_END_SECONDS
from haltpoint.session.session import Session
from haltpoint.tools.definition import Call, Result
from haltpoint.tools.parameters import Count, Index, Text
from haltpoint.tools.targets import existing_file, only_one, working_folder
from haltpoint.tools.windbg.tool import (
    NEEDS_DBGENG,
    EngineName,
    latest,
    open_target,
    page,
    session_of,
    stopped,
    tool,
)


async def _facts(session: Session) -> Result:
    """The process id and bitness, which stay known while it runs."""
    engine = engine_of(session)
    if not engine.facts:
        async with running.held(session):
            engine.facts = await engine.call("info")
    return {"pid": engine.facts["pid"] or None, "bitness": engine.facts["bits"]}


@tool("Whether a target is open, and of what kind.")
async def status(call: Call) -> Result:
    session = latest(call)
    if session is None or session.run.ended:
        ended = {"ended": session.outcome} if session else {}
        return {"connected": False, "type": None, "pid": None, "bitness": None, **ended}
    kind = "crash" if session.target.dump else session.target.stub or "user"
    more = {"state": session.state, "engine": engine_of(session).name, "session_id": session.id}
    return {"connected": True, "type": kind, **await _facts(session), **more}


@tool("List the running processes.")
async def list_processes(call: Call, start: Index = 0, count: Count = 1000) -> list[Result]:
    found = [each.info for each in psutil.process_iter(["pid", "name", "exe"])]
    listed = [{"pid": each["pid"], "name": each["name"], "description": each["exe"] or ""} for each in found]
    return page(call, sorted(listed, key=lambda each: -each["pid"]), start, count)


@tool("Start a program, and break at its entry point.", changes=True)
async def create(
    call: Call, path: str, args: Text = "", initial_break: bool = True, engine: EngineName | None = None
) -> Result:
    cwd = working_folder(None)
    target = Target(
        cwd=cwd,
        program=existing_file(path, cwd),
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


async def _join(call: Call, target: Target, initial_break: bool, engine: str | None) -> Result:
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
) -> Result:
    only_one({"pid": pid, "name": name})
    target = Target(
        cwd=working_folder(None), attaching=True, process_id=find_process(pid, name), stop_on_entry=True
    )
    return {"status": "attached", **await _join(call, target, initial_break, engine)}


def _stub(written: str, path: str | None, kind: str) -> Target:
    # No message here may quote a string that could hold a KDNET key.
    if not written.strip().startswith("gdb:") or "=" in written:
        if re.match(r"(?i)\s*(net|com|usb|1394|tcp|npipe|ssl|spipe|local)\b", written):
            raise NotSupported(
                f"That connection {NEEDS_DBGENG}. For qemu, kgdb or gdbserver, use gdb:host:port."
            )
        raise BadRequest("Cannot read the connection string. Use gdb:host:port.")
    cwd = working_folder(None)
    address, program = parse_address(written.strip()[4:]), existing_file(path, cwd) if path else None
    return Target(cwd=cwd, attaching=True, connect=address, stub=kind, program=program, stop_on_entry=True)


@tool("Attach to a kernel: gdb:host:port for qemu or kgdb. path is its file with symbols.", changes=True)
async def kernel_attach(
    call: Call,
    connect_string: str,
    initial_break: bool = False,
    path: str | None = None,
    engine: EngineName | None = None,
) -> Result:
    facts = await _join(call, _stub(connect_string, path, "kernel"), initial_break, engine)
    return {"status": "connected", "type": "kernel", "connect_string": connect_string, **facts}


@tool(
    "Connect to a remote program: gdb:host:port for gdbserver or lldb-server. path is its file.", changes=True
)
async def connect(
    call: Call, options: str, path: str | None = None, engine: EngineName | None = None
) -> Result:
    return {
        "status": "connected",
        "options": options,
        **await _join(call, _stub(options, path, "user"), True, engine),
    }


async def _close(call: Call, terminate: bool) -> None:
    session = session_of(call)
    call.allow(LONGEST_END_SECONDS)
    await session.end(
        "ended by terminate" if terminate else "detached", terminate=terminate and not session.target.dump
    )
    call.registry.forget(session)


@tool("Leave the target running, with no breakpoint in it.", changes=True)
async def detach(call: Call) -> Result:
    with contextlib.suppress(HaltpointError):
        await (await stopped(call)).call("remove_points")
    await _close(call, terminate=False)
    return {"status": "detached"}


@tool("End the target. A kernel is left running.", changes=True)
async def terminate(call: Call) -> Result:
    if session_of(call).target.stub == "kernel":  # qemu would quit, and kgdb may reboot the machine.
        await detach(call)
        return {"status": "terminated", "message": "The session has ended. The kernel runs on."}
    await _close(call, terminate=True)
    return {"status": "terminated"}
