"""Runs one expression in a Node process that is already running, through its inspector."""

import asyncio

import psutil

from haltpoint.adapters import tabs
from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed
from haltpoint.core.results import Json
from haltpoint.core.target import Attach
from haltpoint.dap.devtools import DevTools
from haltpoint.languages.javascript import node

_SECONDS = 8.0
_LOOPBACK = "127.0.0.1"


async def evaluate(host: Host, target: Attach, code: str) -> None:
    """An inspector that had to be opened for this is closed again."""
    before = {each.laddr.port for each in psutil.Process(target.process_id).net_connections("tcp")}
    port = await node.open_inspector(host, target, stays_open=False)
    try:
        async with asyncio.timeout(_SECONDS):
            answer = await _ask(host, port, f"void {code}", closes=port not in before)
    except (TimeoutError, AdapterFailed) as error:
        reason = str(error).rstrip(".") or "it may be waiting in a synchronous call"
        raise AdapterFailed(
            f"The inspector of process {target.process_id} did not answer: {reason}. Pass what starts it."
        ) from error
    if failure := answer.get("exceptionDetails"):
        reason = str(failure.get("exception", {}).get("description", failure)).splitlines()[0]
        raise AdapterFailed(
            f"Process {target.process_id} cannot load the profiler: {reason}. Pass what starts it."
        )


async def _ask(host: Host, port: int, expression: str, closes: bool) -> Json:
    listed = await asyncio.to_thread(tabs.read_json, (_LOOPBACK, port), "/json/list")
    if not (isinstance(listed, list) and listed):
        raise AdapterFailed("it lists no thread")
    inspector = await DevTools.connect(_LOOPBACK, port, f"/{listed[0]['id']}")
    host.background(inspector.read())
    try:
        return await inspector.send("Runtime.evaluate", expression=expression, includeCommandLineAPI=True)
    finally:
        if closes:
            inspector.send("Runtime.evaluate", expression="process._debugEnd()")
        inspector.close()
