"""Actions that start, list and end sessions."""

import asyncio
import dataclasses
import time
from collections.abc import Sequence
from typing import Any

from haltpoint.core.errors import BadRequest
from haltpoint.core.locations import parse_address, parse_location
from haltpoint.core.target import Target
from haltpoint.core.transport import Transport
from haltpoint.machine import dumps
from haltpoint.process.running import find_process
from haltpoint.recording.archive import is_recording
from haltpoint.session.run import LONGEST_END_SECONDS
from haltpoint.session.session import Session
from haltpoint.session.snapshot import status
from haltpoint.tools.debug import compounds
from haltpoint.tools.debug.tool import DEBUG
from haltpoint.tools.definition import Call, Result
from haltpoint.tools.parameters import Index
from haltpoint.tools.targets import (
    TargetParameters,
    absolute,
    existing_file,
    folder_map,
    from_launch_json,
    is_elsewhere,
    no_inputs,
    only_one,
    working_folder,
)
from haltpoint.vscode.launch import Launch, Overrides, is_remote

START_MS = 30_000


@DEBUG.action(wait_ms=START_MS, program="app.py", breakpoints=["app.py:14 if total < 0"])
async def launch(
    call: Call,
    what: TargetParameters,
    breakpoints: list[str] | None = None,
    stop_on_entry: bool | None = None,
    record: bool = False,
    record_packages: list[str] | None = None,
) -> Result:
    """Start one of program, module, test or launch_config, and wait for its first stop. With none, start
    the first entry of .vscode/launch.json. Uncaught exceptions and failing tests stop it too. With record, it
    can also run backwards."""
    chosen = what.launch(call.settings, stop_on_entry, stops_by_default=not (breakpoints or record))
    if record_packages and not record:
        raise BadRequest("record_packages goes with record=true.")
    if record:
        packages = tuple(record_packages or ())
        targets = [
            dataclasses.replace(each, record=True, record_packages=packages) for each in chosen.targets
        ]
        chosen = dataclasses.replace(chosen, targets=targets)
    return await _open(call, chosen, breakpoints or ())


@DEBUG.action(wait_ms=START_MS, connect="127.0.0.1:5678", path_map={".": "/app"})
async def attach(
    call: Call,
    process_id: Index | None = None,
    process_name: str | None = None,
    connect: str | None = None,
    dump: str | None = None,
    launch_config: str | None = None,
    inputs: dict[str, str] | None = None,
    adapter: str | None = None,
    adapter_args: dict[str, Any] | None = None,
    program: str | None = None,
    cwd: str | None = None,
    path_map: dict[str, str] | None = None,
    symbol_paths: list[str] | None = None,
    breakpoints: list[str] | None = None,
    stop_on_entry: bool | None = None,
) -> Result:
    """Debug a running program, given by process_id, process_name, connect or launch_config. With
    breakpoints or stop_on_entry, wait for its first stop. Or open a dump (a core file or a minidump), with
    its program and symbol_paths."""
    ways = {"process_id": process_id, "process_name": process_name, "connect": connect, "dump": dump}
    if dump is not None and is_recording(path := existing_file(dump, working_folder(cwd))):
        only_one({**ways, "launch_config": launch_config})
        saved = Target(
            cwd=working_folder(cwd), attaching=True, dump=path, record=True, stop_on_entry=bool(stop_on_entry)
        )
        return await _open(call, Launch([saved]), breakpoints or ())
    if dump is not None:
        only_one({"dump": dump, "launch_config": launch_config, "breakpoints": breakpoints or None})
    elif symbol_paths:
        raise BadRequest("symbol_paths is for a dump. Leave it out, or pass dump.")
    if not launch_config:
        only_one({**ways, "launch_config": None})
        no_inputs(inputs)
    elif any(each is not None for each in ways.values()):
        only_one(ways)
    folder = working_folder(cwd)
    if connect and (kernel := Transport.parse(connect, "kernel")):
        if adapter not in (None, "dbgeng") or launch_config or program:
            raise BadRequest(
                "A KD connection takes no other adapter, launch_config or program. Leave them out."
            )
        target = Target(
            cwd=folder, attaching=True, transport=kernel, stub="kernel", stop_on_entry=bool(stop_on_entry)
        )
        return await _open(call, Launch([target]), breakpoints or ())
    target = Target(
        cwd=folder,
        attaching=True,
        process_id=process_id,
        connect=parse_address(connect.strip().removeprefix("gdb:")) if connect else None,
        stub="user" if connect and connect.strip().startswith("gdb:") else None,
        program=absolute(program, folder) if program else None,
        path_map=folder_map(path_map, folder),
        adapter=adapter,
        adapter_args=adapter_args or {},
        stop_on_entry=bool(stop_on_entry),
    )
    if program and not is_elsewhere(target, call.settings):
        existing_file(program, folder)
    if dump is not None:
        target = dataclasses.replace(
            target, dump=existing_file(dump, folder), symbol_paths=tuple(symbol_paths or ())
        )
        return await _open(call, Launch([await dumps.prepared(target, call.settings)]), ())
    if launch_config:
        given = Overrides(
            cwd=folder,
            inputs=inputs or {},
            adapter=adapter,
            adapter_args=target.adapter_args,
            path_map=target.path_map,
            program=target.program,
            process=process_name if process_id is None else str(process_id),
            connect=target.connect,
            stop_on_entry=stop_on_entry,
            must_attach=True,
        )
        return await _open(call, from_launch_json(launch_config, given, call.settings), breakpoints or ())
    # A remote adapter's process ids mean nothing here.
    if not connect and not (process_id and adapter and is_remote(adapter, call.settings)):
        target = dataclasses.replace(target, process_id=find_process(process_id, process_name))
    return await _open(call, Launch([target]), breakpoints or ())


async def _open(call: Call, chosen: Launch, breakpoints: Sequence[str]) -> Result:
    locations = [parse_location(each) for each in breakpoints]
    if chosen.compound:
        return await compounds.start(call, chosen, locations)
    target = chosen.targets[0]
    session = call.use(await call.registry.open(call.owner, target, locations))
    await _await_start(call, bool(locations) or target.stop_on_entry or target.record or not target.attaching)
    able = {} if session.run.ended else {"capabilities": status(session, session.focus)["capabilities"]}
    return _started(call) | able


async def _await_start(call: Call, expects_stop: bool) -> None:
    session = call.session
    call.moved = True
    while session.state == "starting" and time.monotonic() < call.deadline:
        await session.next_change(call.deadline - time.monotonic())
    if expects_stop:
        await session.wait(call.deadline)


def _started(call: Call) -> Result:
    """The breakpoints that are not simply where they were asked for."""
    session = call.session
    listed = [each.describe(session.show_path) for each in session.breakpoints if each.id]
    unbound = session.state == "running"
    odd = [each for each in listed if "moved_from" in each or (unbound and "message" in each)]
    return {"breakpoints": listed} if odd else {}


@DEBUG.action()
async def restart(call: Call) -> Result:
    """Run the target again from its current source, with the same breakpoints and watches."""
    session = call.session
    if session.state == "terminated":
        call.registry.check_room(call.owner)
    call.allow(LONGEST_END_SECONDS)
    await session.restart()
    await _await_start(call, expects_stop=True)
    return _started(call)


def _require_ending(session: Session, other_way: str = "") -> None:
    """An adapter that does not take `terminateDebuggee` leaves an attached program running."""
    target, debuggee = session.target, session.run.main
    if not target.attaching or target.dump or target.stub == "kernel" or not debuggee or not debuggee.started:
        return
    if not (debuggee.finished or debuggee.capabilities.get(other_way)):
        debuggee.require("supportTerminateDebuggee", "end an attached program. Call disconnect, to leave it.")


@DEBUG.action()
async def terminate(call: Call) -> Result:
    """End the program: gracefully, then by force. Its output stays readable."""
    _require_ending(call.session, "supportsTerminateRequest")
    call.allow(LONGEST_END_SECONDS)
    ending = call.session.end("ended by terminate", terminate=True, graceful=True)
    return (await asyncio.gather(compounds.stop_others(call), ending))[0]


@DEBUG.action()
async def disconnect(call: Call, terminate_debuggee: bool | None = None) -> Result:
    """Close the session. A launched program ends and an attached one runs on, unless terminate_debuggee
    says otherwise."""
    session = call.session
    ends = not session.target.attaching if terminate_debuggee is None else terminate_debuggee
    if not ends and not session.target.attaching and not session.run.ended:
        call.able(
            "supportTerminateDebuggee", "leave a launched program running. Leave out terminate_debuggee."
        )
    if ends:
        _require_ending(session)
    call.allow(LONGEST_END_SECONDS)
    why = "disconnected" if ends or session.target.dump else "detached; the program runs on"
    ending = session.close(why, terminate=ends)
    result = (await asyncio.gather(compounds.stop_others(call), ending))[0]
    call.registry.forget(session)
    return result


@DEBUG.action()
async def sessions(call: Call) -> Result:
    """List your sessions and their child processes. A child's id, such as s1.2, works as session_id."""
    listed = []
    for session in call.registry.owned_by(call.owner):
        debuggees, main = session.run.debuggees, session.run.main
        children = [
            {**status(session, each), "process_id": each.process_id}
            for each in debuggees
            if each.id != session.id
        ]
        for child in children:
            del child["capabilities"]
        state = status(session, main if main in debuggees else None)
        listed.append({"id": session.id, **state, "target": session.target.label, "children": children})
    return {"sessions": listed}
