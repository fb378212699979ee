"""Sessions on the fake adapter. Every request that it gets is checked against the DAP schema."""

import contextlib
import functools
import json
import sys
from pathlib import Path

import jsonschema

from haltpoint.adapters.python_boot import pydevd_folder
from tests.support.agent import connected, gone

_SCRIPT = Path(__file__).with_name("fake_adapter.py")


@functools.cache
def _validator(command):
    path = pydevd_folder() / "_pydevd_bundle" / "_debug_adapter" / "debugProtocol.json"
    definitions = json.loads(path.read_text(encoding="utf-8"))["definitions"]
    name = f"#/definitions/{command[0].upper()}{command[1:]}Request"
    return jsonschema.Draft4Validator({"$ref": name, "definitions": definitions})


@contextlib.asynccontextmanager
async def faked(folder, settings=None, adapter=None, **script):
    """An agent with `program` to launch, and `sent(command)` for the arguments that the adapter got."""
    log, program = folder / "requests.jsonl", folder / "main.fake"
    program.write_text("".join(f"line {number}\n" for number in range(1, 31)), encoding="utf-8")
    log.touch()

    def logged():
        return [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]

    arguments = ["-I", "-S", str(_SCRIPT), json.dumps({"log": str(log), **script})]
    declared = {"command": sys.executable, "args": arguments, "extensions": [".fake"], **(adapter or {})}
    async with connected(adapters={"fake": declared}, **(settings or {})) as agent:
        agent.program = program
        agent.sent = lambda command: [
            each["arguments"] for each in logged() if each.get("command") == command
        ]
        agent.pids = lambda: [each["pid"] for each in logged() if "pid" in each]
        yield agent
    assert await gone(*agent.pids())
    for message in logged():
        if message.get("type") == "request":
            _validator(message["command"]).validate(message)
