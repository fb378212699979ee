"""What keeps an idle Node alive. It has no stack to tell."""

import asyncio
import json
import re
import time
from collections import Counter

from haltpoint.core.errors import HaltpointError
from haltpoint.dap.types import Body
from haltpoint.evidence.debugged import frames, live
from haltpoint.evidence.shapes import Finding
from haltpoint.session import control
from haltpoint.session.debuggee import Debuggee
from haltpoint.session.reading import Reader
from haltpoint.session.session import Session

_HANDLES = """JSON.stringify([process.getActiveResourcesInfo(), process._getActiveHandles().flatMap(h =>
    h.fd === 0 ? (h._handle?.reading ? ['stdin'] : []) : h.fd > 0 ? [] :
    h.spawnargs ? ['the child ' + h.spawnargs.join(' ').slice(0, 80)] :
    h.listening ? ['a server on ' + (h.address().port ?? h.address())] :
    h.remotePort ? ['a connection to ' + h.remoteAddress + ':' + h.remotePort] : [])])"""


async def _handles(debuggee: Debuggee, seconds: float) -> tuple[list[str], Counter[str]] | None:
    """What keeps Node's event loop alive, in words and by kind. None if it is in a call that blocks."""
    try:
        async with asyncio.timeout(seconds):
            text = (await debuggee.request("evaluate", expression=_HANDLES, context="watch"))["result"]
        kinds, handles = json.loads(text[1:-1])
    except (HaltpointError, TimeoutError, ValueError):
        return None
    return handles, Counter(kind for kind in kinds if kind not in ("PipeWrap", "TTYWrap"))


async def only_reads(debuggee: Debuggee) -> bool:
    """Whether nothing but its standard input keeps an idle Node alive."""
    # An evaluation that interrupts WebAssembly can crash V8, so Node is asked only while it sleeps.
    is_idle = await live.is_working(debuggee.run.session) is False
    return is_idle and debuggee.stop is None and await _handles(debuggee, live.CPU_SECONDS) == (["stdin"], {})


async def idle(debuggee: Debuggee) -> Finding | None:
    found = await _handles(debuggee, live.PAUSE_SECONDS / 2)
    if found is None:
        return None
    handles, others = found
    if handles == ["stdin"] and not others:
        return {"kind": "waiting for input", "title": live.input_title(debuggee.run.session), "frames": []}
    covered = "TCP|Process" if handles else "(?!)"
    counted = [
        f"{count} {'timer' if kind == 'Timeout' else kind}{'s' * (count > 1)}"
        for kind, count in others.items()
        if not re.match(covered, kind)
    ]
    title = "the event loop is idle, kept alive by " + (
        ", ".join([*handles[:8], *counted]) or "an open handle"
    )
    session = debuggee.run.session
    # A repeating timer soon runs, and so shows where it is.
    reader = await live.pause(session, debuggee) if "Timeout" in others else None
    for _ in range(40):
        if reader is None or debuggee.stop is None:
            break
        stack, _total = await debuggee.stack(debuggee.stop.thread_id)
        if stack and not debuggee.adapter.is_library(stack[0]):
            shown = await frames.stack(Reader(session, debuggee), stack)
            return {"kind": "blocked", "title": f"{title}; this one keeps running", "frames": shown}
        reader = await _towards_timer(session, debuggee, stack)
    return {"kind": "blocked", "title": title, "frames": []}


async def _towards_timer(session: Session, debuggee: Debuggee, stack: list[Body]) -> Reader | None:
    """Takes one step through Node's own timer code, entering only the calls that lead to a callback."""
    top = stack[0] if stack else {}
    if "timers" not in str((top.get("source") or {}).get("name")):
        command = "stepOut"
    else:
        command = "stepIn" if re.search("processTimers|listOnTimeout", top["name"]) else "stepOut"
    await control.step(session, time.monotonic() + live.PAUSE_SECONDS / 4, command, into_libraries=True)
    if debuggee.stop:
        debuggee.stop.seen = True
    return Reader(session, debuggee) if debuggee.stop else None
