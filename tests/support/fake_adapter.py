"""A scriptable DAP adapter that records what it is sent: `fake_adapter.py SCRIPT_JSON [PORT HOST]`.

Its program is one frame that moves down a line on each step. The script's keys:

- `log`: a file that gets each request as a line of JSON
- `can`: its capabilities
- `order`: `late` answers launch only after configurationDone; `early` sends `initialized` before launch
- `on`: per command, `silent`, `die`, `garbage`, `{"refuse": TEXT}`, `{"body": …}` or `{"events": […]}`
- `stderr`: how many bytes to write to stderr first
- `deaf`: never listen on the port
"""

import json
import os
import socket
import sys
import threading

script = json.loads(sys.argv[1])
state = {"line": 1, "program": None, "launch": None, "lines": [], "rounds": 0}


def send(message):
    data = json.dumps({"seq": 0, **message}).encode()
    writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))
    writer.flush()


def event(name, body=None):
    send({"type": "event", "event": name, "body": body})


def respond(request, body=None, **more):
    heading = {"type": "response", "request_seq": request["seq"], "command": request["command"]}
    send({**heading, "success": True, "body": body, **more})


def stop(reason):
    event("stopped", {"reason": reason, "threadId": 0, "allThreadsStopped": True})


def run_on():
    if state["lines"] and state["rounds"] < 6:
        state["rounds"] += 1
        state["line"] = state["lines"][0]
        stop("breakpoint")
    else:
        event("exited", {"exitCode": 7})
        event("terminated")


def body_for(command, arguments):
    frame = {
        "id": 0,
        "name": "main",
        "line": state["line"],
        "column": 1,
        "source": {"path": state["program"]},
    }
    return {
        "initialize": {"supportsConfigurationDoneRequest": True, **script.get("can", {})},
        "threads": {"threads": [{"id": 0, "name": "only"}]},
        "stackTrace": {"stackFrames": [{**frame, "instructionPointerReference": "0x1000"}]},
        "scopes": {"scopes": [{"name": "Locals", "variablesReference": 1, "expensive": False}]},
        "variables": {"variables": [{"name": "n", "value": str(state["rounds"]), "variablesReference": 0}]},
        "evaluate": {"result": str(state["rounds"]), "variablesReference": 0},
    }.get(command) or {"breakpoints": [{"verified": True} for _ in arguments.get("breakpoints", ())]}


def handle(request):
    command, arguments = request["command"], request.get("arguments", {})
    special = script.get("on", {}).get(command, {})
    if special == "silent":
        return None
    if special == "die":
        print("fatal: out of cheese", file=sys.stderr, flush=True)
        os._exit(3)
    if special == "garbage":
        writer.write(b"Content-Length: many\r\n\r\n")
        return writer.flush()
    if "refuse" in special:
        return respond(
            request, {"error": {"id": 1, "format": special["refuse"]}}, success=False, message=None
        )
    if command in ("launch", "attach"):
        state.update(launch=request, program=arguments.get("program"))
        if script.get("order") != "early":
            event("initialized")
        if script.get("order") == "late":
            return None
    respond(request, special.get("body") or body_for(command, arguments))
    if "events" in special:
        for name, body in special["events"]:
            event(name, body)
    else:
        act(command, arguments)
    return None


def act(command, arguments):
    if command == "initialize" and script.get("order") == "early":
        event("initialized")
    elif command == "setBreakpoints":
        state["lines"] = [each["line"] for each in arguments["breakpoints"]]
    elif command in ("configurationDone", "restart"):
        if script.get("order") == "late":
            respond(state["launch"])
        event("weather", {"sunny": True})
        stop("entry") if state["launch"]["arguments"].get("stopOnEntry") else run_on()
    elif command in ("next", "stepIn", "stepOut", "stepBack"):
        state["line"] += -1 if command == "stepBack" else 1
        stop("step")
    elif command in ("pause", "goto", "restartFrame", "reverseContinue"):
        stop({"restartFrame": "restart", "reverseContinue": "entry"}.get(command, command))
    elif command == "continue":
        run_on()
    elif command == "terminate":
        event("terminated")


def record(entry):
    with open(script["log"], "a", encoding="utf-8") as log:
        print(json.dumps(entry), file=log)


record({"pid": os.getpid()})
sys.stderr.write("x" * script.get("stderr", 0))
if script.get("deaf"):
    threading.Event().wait()
if len(sys.argv) > 2:
    connection, _ = socket.create_server((sys.argv[3], int(sys.argv[2]))).accept()
    reader, writer = connection.makefile("rb"), connection.makefile("wb")
else:
    reader, writer = sys.stdin.buffer, sys.stdout.buffer
while header := reader.readline():
    reader.readline()
    message = json.loads(reader.read(int(header.split(b":")[1])))
    record(message)
    if message["type"] == "request":
        handle(message)
threading.Event().wait()  # like the real ones that outlive their client
