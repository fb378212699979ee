"""What is really so, to hold a snapshot against.

It takes from the session only the connection to the debugger. The place and the values come from requests of
its own, and the process's state from the system and from the pulse that a `rounds` program leaves on disk.
"""

import asyncio
import contextlib
import sys
from pathlib import Path

import psutil

from haltpoint.dap.client import Disconnected, Refused
from tests.support.agent import gone
from tests.support.fake import _validator

PATIENCE, BUILD_PATIENCE = 30, 300


class Disagreement(AssertionError):
    pass


def expect(is_so, text):
    if not is_so:
        raise Disagreement(text)


def faults_in(command, arguments):
    """What the DAP schema has against a request; nothing if the request is an adapter's own."""
    validator = _validator(command)
    if f"{command[0].upper()}{command[1:]}Request" not in validator.schema["definitions"]:
        return []
    given = {key: value for key, value in (arguments or {}).items() if value is not None}
    message = {"seq": 1, "type": "request", "command": command, "arguments": given}
    large = [
        key for key, value in given.items() if key != "offset" and type(value) is int and value >> 32 > 0
    ]
    return [f"{command}: {each}" for each in (*large, *(e.message for e in validator.iter_errors(message)))]


def pulses(folder):
    """How many rounds each process has run, by process id."""
    return {int(each.name): each.stat().st_size for each in Path(folder).iterdir()}


def check_alone(snapshot):
    """What holds of any snapshot, even one that another call has overtaken."""
    place = snapshot["location"]
    if snapshot["state"] != "stopped":
        expect(not (place or snapshot["stop_reason"] or "locals" in snapshot), "it shows a stop that is over")
        return
    expect(snapshot["stop_reason"] and snapshot["thread_id"] is not None, "the stop has no reason or thread")
    marked = [each["line"] for each in snapshot.get("source", ()) if each.get("current")]
    expect(not marked or (place and marked == [place["line"]]), "the source is not that of the location")


async def check(session, snapshot, has_changed):
    """Raises Disagreement. `has_changed` asks the server whether the state is another by now."""
    folder = session.target.args[0]
    if snapshot["state"] == "terminated":
        if "runs on" not in snapshot["detail"] and "detached" not in snapshot["detail"]:
            expect(await gone(*pulses(folder), seconds=PATIENCE), "the program is still there")
    elif snapshot["state"] == "stopped":
        before = pulses(folder)
        debuggee = next((e for e in reversed(session.run.debuggees) if e.id == snapshot["session_id"]), None)
        expect(debuggee, "there is no such process")
        try:
            await _check_stop(debuggee, snapshot)
        except (Refused, Disconnected) as refusal:
            raise Disagreement(f"the debugger says: {refusal}") from None
        expect(pulses(folder) == before, "the program is running")
    else:
        patience = BUILD_PATIENCE if snapshot["state"] == "starting" else PATIENCE
        before, deadline = pulses(folder), asyncio.get_running_loop().time() + patience
        while pulses(folder) == before and not await has_changed():
            expect(asyncio.get_running_loop().time() < deadline, "the program stands still")


async def _check_stop(debuggee, snapshot):
    ask, place = debuggee.connection.client.request, snapshot["location"]
    if (
        debuggee.adapter.name in ("gdb", "lldb-dap", "dlv")
        and debuggee.process_id
        and sys.platform == "linux"
    ):
        with contextlib.suppress(psutil.NoSuchProcess):
            status = psutil.Process(debuggee.process_id).status()
            expect(status == psutil.STATUS_TRACING_STOP, f"the system says that the process is {status}")
    asked = {"threadId": snapshot["thread_id"], "startFrame": 0, "levels": 64}
    frames = (await ask("stackTrace", asked))["stackFrames"]
    if not frames or any("missing" in note for note in snapshot.get("notes", ())):
        return
    expect(place, f"the debugger is in {frames[0]['name']}")
    own = [each for each in frames if "rounds" in ((each.get("source") or {}).get("path") or "")]
    if "rounds" not in (place["file"] or ""):
        expect(not own or own[0] is not frames[0], f"the debugger is at line {frames[0]['line']}")
        return
    # A pause or a crash inside a library is shown at the program's own call.
    frame = own[0] if own and snapshot["stop_reason"] in ("pause", "exception", "signal") else frames[0]
    is_there = frame["line"] == place["line"] and place["function"] in frame["name"]
    expect(is_there, f"the debugger is at line {frame['line']} in {frame['name']}")
    if "locals" not in snapshot:
        return
    real = {}
    for scope in (await ask("scopes", {"frameId": frame["id"]}))["scopes"]:
        if scope["name"].lower().startswith(("local", "argument", "block")):
            listed = await ask("variables", {"variablesReference": scope["variablesReference"]})
            real = {each["name"]: each["value"] for each in listed["variables"]} | real
    shown = {each["name"]: each["value"] for each in snapshot["locals"]}
    for name in shown.keys() & {"n", "f", "rate", "total"}:
        if debuggee.adapter.name == "js-debug" and shown[name] != real.get(name):
            # It lists a scope as it was at the stop, whatever has been assigned since.
            asked = {"expression": name, "frameId": frame["id"], "context": "watch"}
            real[name] = (await ask("evaluate", asked))["result"]
        expect(shown[name] == real.get(name), f"the debugger has {name}={real.get(name)}, not {shown[name]}")
    if frame["name"].endswith("fee") and not snapshot.get("changed_only"):
        expect("n" in shown or "n" not in real, "the debugger also has n")
