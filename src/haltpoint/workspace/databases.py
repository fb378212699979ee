"""Read-only queries of the named databases. Each runs in a child process, so that it can be ended."""

import asyncio
import json
import re
import sys
import time
from dataclasses import asdict

from haltpoint.core.errors import BadRequest, Denied, HaltpointError, NotSupported, OverLimit, did_you_mean
from haltpoint.core.settings import Settings
from haltpoint.process.spawn import spawn
from haltpoint.workspace.sql.query import Parameters, Query, Table

_ERRORS = {each.code: each for each in (BadRequest, Denied, NotSupported, OverLimit)}
GRACE_SECONDS = 3.0


async def query(
    settings: Settings, name: str, sql: str, parameters: Parameters, max_rows: int, deadline: float
) -> Table:
    known = settings.workspace.databases
    source = known.get(name) or next((known[each] for each in known if each.lower() == name.lower()), None)
    if source is None:
        # A caller may pass a connection string, password and all.
        label = f" {name}" if re.fullmatch(r"[\w./-]{1,100}", name) else " of that name"
        raise Denied(
            f"There is no database{label} (named: {', '.join(known) or 'none'}).{did_you_mean(name, known)} "
            "Ask the user to add it to the setting workspace.databases."
        )
    if "\0" in sql:
        raise BadRequest("sql holds a NUL. Pass such a value in parameters.")
    seconds = max(deadline - time.monotonic(), 0.001)
    asked = Query(
        source, sql, parameters, max_rows, settings.max_result_chars, seconds, settings.redact_secrets
    )
    process = await spawn([sys.executable, "-P", "-m", "haltpoint.workspace.sql"])
    try:
        async with asyncio.timeout(seconds + GRACE_SECONDS):
            process.stdin.write(json.dumps(asdict(asked)).encode("ascii"))
            process.stdin.close()
            printed, _ = await asyncio.gather(process.stdout.read(), process.stderr.read())
    except TimeoutError:
        raise asked.too_slow() from None
    finally:
        await process.end()
    if not printed.endswith(b"\n"):
        raise HaltpointError("The query's process died, perhaps for want of memory. Ask for less.")
    answer = json.loads(printed)
    if "error" in answer:
        raise _ERRORS.get(answer["error"], HaltpointError)(answer["message"])
    return Table(**answer)
