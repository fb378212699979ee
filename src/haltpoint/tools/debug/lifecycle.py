"""Actions that start, list and end sessions."""

import asyncio
import dataclasses
import re
import time
from collections.abc import Sequence
from typing import Any

from haltpoint.adapters.registry import is_remote
from haltpoint.core.errors import BadRequest
from haltpoint.core.locations import parse_address, parse_location
from haltpoint.core.results import Json, Result
from haltpoint.core.target import Attach, Dump, Launch, Target, is_kernel, is_page
from haltpoint.core.transport import Transport
from haltpoint.core.waiting import first_of
from haltpoint.machine import dumps
from haltpoint.process.running import find_process
from haltpoint.process.spawn import guard_starting
from haltpoint.recording.archive import is_recording
from haltpoint.session.run import LONGEST_END_SECONDS
from haltpoint.session.session import Session
from haltpoint.session.snapshot import read_status
from haltpoint.tools import unused
from haltpoint.tools.debug import compounds
from haltpoint.tools.debug.tool import DEBUG
from haltpoint.tools.definition import Call
from haltpoint.tools.parameters import Index
from haltpoint.tools.results import Breakpoints, Message, Sessions
from haltpoint.tools.targets import (
    TargetParameters,
    absolute,
    as_page_if_browser,
    dump_at,
    existing_file,
    folder_map,
    from_launch_json,
    no_inputs,
    only_one,
    plan_for,
    working_folder,
)
from haltpoint.vscode.selection import Overrides, Selection

START_MS = 30_000
_AFTER_LOAD_SECONDS = 2.0


@DEBUG.action(wait_ms=START_MS, program="app.py", breakpoints=["app.py:14 if total < 0"])
async def launch(
    call: Call,
    what: TargetParameters,
    breakpoints: list[str] | None = None,
    stop_on_entry: bool | None = None,
    record: bool = False,
    record_packages: list[str] | None = None,
) -> Result:
    """Start one of program, module, test, command, url or launch_config, and wait for its first stop. With
    none, start the first entry of .vscode/launch.json. Uncaught exceptions and failing tests stop it too.
    With record, it can also run backwards. session_id gives the new session a second name."""
    if record_packages and not record:
        raise BadRequest("record_packages goes with record=true.")
    packages = tuple(record_packages or ()) if record else None
    with guard_starting():
        chosen = what.select(call.settings, stop_on_entry, not (breakpoints or record), packages)
        for plan in chosen.plans[:1]:
            unused.by_plan(call, what, plan)
            if plan.adapter_name != "replay":
                call.unused(
                    f"on {plan.adapter_name}, which records all code", record_packages=record_packages
                )
        return await _open(call, chosen, breakpoints or ())


@DEBUG.action(wait_ms=START_MS, connect="127.0.0.1:5678", path_map={".": "/app"})
async def attach(
    call: Call,
    process_id: Index | None = None,
    process_name: str | None = None,
    connect: str | None = None,
    url: str | None = None,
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
    its program and symbol_paths. With connect to a browser, url picks the tab."""
    ways = {"process_id": process_id, "process_name": process_name, "connect": connect, "dump": dump}
    if not launch_config or dump is not None:
        only_one({**ways, "launch_config": launch_config})
        no_inputs(inputs)
    elif any(each is not None for each in ways.values()):
        only_one(ways)
    if url is not None and not (connect or launch_config):
        raise BadRequest("url picks a tab of the browser at connect. Pass that too, or call launch with url.")
    if symbol_paths and dump is None:
        raise BadRequest("symbol_paths is for a dump. Leave it out, or pass dump.")
    folder, stops = working_folder(cwd), bool(stop_on_entry)
    debugger: Json = {
        "adapter": adapter,
        "adapter_args": adapter_args or {},
        "path_map": folder_map(path_map, folder),
    }
    target: Target
    if dump is not None and is_recording(path := existing_file(dump, folder)):
        call.unused("on a recording", program=program, symbol_paths=symbol_paths, **debugger)
        target, program = Dump(cwd=folder, file=path, is_recording=True, stop_on_entry=stops), None
    elif dump is not None:
        only_one({"dump": dump, "breakpoints": breakpoints or None})
        call.unused("on a dump, which is always stopped", stop_on_entry=stop_on_entry)
        opening = await dumps.plan_for(dump_at(dump, cwd, program, symbol_paths, **debugger), call.settings)
        return await _open(call, Selection([opening]), ())
    elif connect and (kernel := Transport.parse(connect, "kernel")):
        if adapter not in (None, "dbgeng") or launch_config or program:
            raise BadRequest(
                "A KD connection takes no other adapter, launch_config or program. Leave them out."
            )
        call.unused("on a KD connection", adapter_args=adapter_args, path_map=path_map)
        target = Attach(cwd=folder, server=kernel, stub="kernel", stop_on_entry=stops)
    else:
        address = parse_address(connect.strip().removeprefix("gdb:")) if connect else None
        executable = absolute(program, folder) if program else None
        if launch_config:
            if program and not (path_map or is_remote(adapter or "", call.settings)):
                existing_file(program, folder)
            process = process_name if process_id is None else str(process_id)
            given = Overrides(
                cwd=folder,
                inputs=inputs or {},
                program=executable,
                process=process,
                connect=address,
                tab=url,
                **debugger,
            )
            given = dataclasses.replace(given, stop_on_entry=stop_on_entry, must_attach=True)
            return await _open(call, from_launch_json(launch_config, given, call.settings), breakpoints or ())
        # A remote adapter's process ids mean nothing here.
        if not connect and not (process_id and adapter and is_remote(adapter, call.settings)):
            process_id = find_process(process_id, process_name)
        target = Attach(
            cwd=folder,
            program=executable,
            process_id=process_id,
            address=address,
            url=url,
            stop_on_entry=stops,
            **debugger,
        )
        if connect and connect.strip().startswith("gdb:"):
            target = dataclasses.replace(target, stub="user")
        target = await as_page_if_browser(target, call.settings)
    return await _open(call, Selection([plan_for(target, program, call.settings)]), breakpoints or ())


async def _open(call: Call, chosen: Selection, breakpoints: Sequence[str]) -> Result:
    locations = [parse_location(each) for each in breakpoints]
    if chosen.compound:
        call.unused("on a compound, whose sessions have ids of their own", session_id=call.given_id)
        return await compounds.start(call, chosen, locations)
    session = call.use(await call.registry.open(call.owner, chosen.plans[0], locations))
    _give_alias(call, session)
    await _await_start(
        call, bool(locations) or session.target.stop_on_entry or not isinstance(session.target, Attach)
    )
    result = _odd_breakpoints(session)
    result.capabilities = None if session.run.ended else read_status(session, session.focus).capabilities
    return result


def _give_alias(call: Call, session: Session) -> None:
    """The name passes from any earlier session that had it."""
    name = call.given_id
    if name is None or name == session.id:
        return
    if re.fullmatch(r"s\d+(\..*)?|.*/.*|.{65,}", name, re.DOTALL):
        call.unused(f"on a new session: this one is {session.id}", session_id=name)
        return
    for other in call.registry.owned_by(call.owner):
        other.alias = None if other.alias == name else other.alias
    session.alias = name
    call.remarks.append(f"session_id {name} now names {session.id}.")


async def _await_start(call: Call, expects_stop: bool) -> None:
    session = call.session
    call.moved = True
    while session.state == "starting" and time.monotonic() < call.deadline:
        await session.next_change(call.deadline - time.monotonic())
    if isinstance(session.target, Launch) and is_page(session.target):
        await first_of(session.wait(call.deadline), _until_loaded(session))
    elif expects_stop:
        await session.wait(call.deadline)


async def _until_loaded(session: Session) -> None:
    """A page never ends, and its breakpoints may be for a click that has yet to come."""
    await session.run.adapter.loaded.wait()
    await asyncio.sleep(_AFTER_LOAD_SECONDS if any(each.id for each in session.breakpoints) else 0.1)


def _odd_breakpoints(session: Session) -> Breakpoints:
    """The session's breakpoints, unless all are simply where they were asked for."""
    listed = session.describe(each for each in session.breakpoints if each.id)
    is_odd = any(each.moved_from or (each.message and session.state == "running") for each in listed)
    return Breakpoints(listed if is_odd else None)


@DEBUG.action()
async def restart(call: Call) -> Result:
    """Run the target again from its current source, with the same breakpoints and watches."""
    session = call.session
    if session.state == "terminated":
        call.registry.check_room(call.owner)
    call.allow(LONGEST_END_SECONDS)
    await session.restart()
    await _await_start(call, expects_stop=True)
    return _odd_breakpoints(session)


def _require_ending(session: Session, other_way: str = "") -> None:
    """An adapter that does not take `terminateDebuggee` leaves an attached program running."""
    target, debuggee = session.target, session.run.main
    if not isinstance(target, Attach) or is_kernel(target) or not debuggee or not debuggee.started:
        return
    if not (debuggee.finished or debuggee.capabilities.get(other_way)):
        debuggee.require("supportTerminateDebuggee", "end an attached program. Call disconnect, to leave it.")


@DEBUG.action()
async def terminate(call: Call) -> Message | None:
    """End the program: gracefully, then by force. Its output stays readable."""
    _require_ending(call.session, "supportsTerminateRequest")
    call.allow(LONGEST_END_SECONDS)
    ending = call.session.end("ended by terminate", terminate=True, graceful=True)
    return (await asyncio.gather(compounds.stop_others(call), ending))[0]


@DEBUG.action()
async def disconnect(call: Call, terminate_debuggee: bool | None = None) -> Message | None:
    """Close the session. A launched program ends and an attached one runs on, unless terminate_debuggee
    says otherwise."""
    session = call.session
    ends = isinstance(session.target, Launch) if terminate_debuggee is None else terminate_debuggee
    if isinstance(session.target, Dump) or session.run.ended:
        call.unused("here, as no program is running", terminate_debuggee=terminate_debuggee is not None)
    if not ends and isinstance(session.target, Launch) and not session.run.ended:
        if is_page(session.target):
            raise BadRequest("A launched browser ends with its session. Leave out terminate_debuggee.")
        call.able(
            "supportTerminateDebuggee", "leave a launched program running. Leave out terminate_debuggee."
        )
    if ends:
        _require_ending(session)
    call.allow(LONGEST_END_SECONDS)
    why = "disconnected" if ends or isinstance(session.target, Dump) else "detached; the program runs on"
    ending = session.close(why, terminate=ends)
    result = (await asyncio.gather(compounds.stop_others(call), ending))[0]
    call.registry.forget(session)
    return result


@DEBUG.action()
async def sessions(call: Call) -> Result:
    """List your sessions and their child processes. A child's id, such as s1.2, works as session_id."""
    call.unused("on sessions, which lists them all", session_id=call.given_id)
    return Sessions([compounds.describe(each) for each in call.registry.owned_by(call.owner)])
