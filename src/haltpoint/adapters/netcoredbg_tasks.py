"""The async methods that have begun and not ended. The runtime lists them if a debugger asks it to."""

import contextlib
import re
from typing import NamedTuple

from haltpoint.adapters.netcoredbg_names import source_name
from haltpoint.adapters.netcoredbg_values import Values
from haltpoint.dap.client import Client, Refused
from haltpoint.dap.types import Body

_TASK = "System.Threading.Tasks.Task"
_MAX_TASKS = 200
_BOX = re.compile(r"AsyncStateMachineBox<")


class PendingCall(NamedTuple):
    name: str
    arguments: list[Body]
    """netcoredbg hides its other locals, and which `await` it has come to."""


async def begin_listing(client: Client, frame_id: int) -> bool:
    with contextlib.suppress(Refused):
        flag = {"expression": f"{_TASK}.s_asyncDebuggingEnabled", "value": "true", "frameId": frame_id}
        await client.request("setExpression", flag)
        return True
    return False


async def pending_calls(client: Client, values: Values, frame_id: int) -> tuple[list[PendingCall], int]:
    """Reads fields only, since a thread that waits can run no getter. Also counts the tasks left unread."""

    async def read(expression: str) -> Body:
        return await client.request("evaluate", {"expression": expression, "frameId": frame_id})

    table, found = f"{_TASK}.s_currentActiveTasks", []
    if (await read(table))["result"] == "null":
        return [], 0
    slots = int((await read(f"{table}._count"))["result"])
    for slot in range(min(slots, _MAX_TASKS)):
        task = f"{table}._entries[{slot}].value"
        if _BOX.search((await read(task))["result"]):
            machine = await read(f"{task}.StateMachine")
            if machine["type"].startswith(("System.", "Microsoft.")):  # Such as a server's heartbeat.
                continue
            reference = machine["variablesReference"]
            arguments = await values.members({"variablesReference": reference}) if reference else []
            found.append(PendingCall(source_name(f"{machine['type']}.MoveNext"), arguments))
    return found, max(slots - _MAX_TASKS, 0)
