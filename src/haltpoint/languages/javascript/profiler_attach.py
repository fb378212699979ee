"""Runs one expression in a Node process that is already running, through its inspector."""

import asyncio
import base64
import json
import secrets
import struct

import psutil

from haltpoint.adapters.host import Host
from haltpoint.core.errors import AdapterFailed
from haltpoint.core.results import Json
from haltpoint.core.target import Attach
from haltpoint.languages.javascript import node

_SECONDS = 8.0
_LOOPBACK = "127.0.0.1"


async def evaluate(host: Host, target: Attach, code: str) -> None:
    """An inspector that had to be opened for this is closed again."""
    before = {each.laddr.port for each in psutil.Process(target.process_id).net_connections("tcp")}
    port = await node.open_inspector(host, target, stays_open=False)
    closing = "" if port in before else "process._debugEnd()"
    request = {"expression": f"void {code}", "includeCommandLineAPI": True}
    try:
        async with asyncio.timeout(_SECONDS):
            reader, writer = await _connect(port)
            try:
                _send(writer, request)
                answer = await _receive(reader)
            finally:
                if closing:
                    _send(writer, {"expression": closing})
                    await writer.drain()
                writer.close()
    except (OSError, EOFError, ValueError, LookupError) as error:
        reason = str(error) or "it may be waiting in a synchronous call"
        raise AdapterFailed(
            f"The inspector of process {target.process_id} did not answer: {reason}. Pass what starts it."
        ) from error
    if failure := answer.get("result", {}).get("exceptionDetails") or answer.get("error"):
        reason = str(failure.get("exception", {}).get("description", failure)).splitlines()[0]
        raise AdapterFailed(
            f"Process {target.process_id} cannot load the profiler: {reason}. Pass what starts it."
        )


async def _request(
    port: int, path: str, *headers: str
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter, bytes]:
    reader, writer = await asyncio.open_connection(_LOOPBACK, port)
    writer.write(
        "\r\n".join([f"GET {path} HTTP/1.1", f"Host: {_LOOPBACK}:{port}", *headers, "", ""]).encode()
    )
    return reader, writer, await reader.readuntil(b"\r\n\r\n")


async def _connect(port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """A WebSocket to the process's main thread."""
    reader, writer, head = await _request(port, "/json/list")
    try:
        length = int(head.lower().split(b"content-length:")[1].split()[0])
        session = json.loads(await reader.readexactly(length))[0]["id"]
    finally:
        writer.close()
    key = f"Sec-WebSocket-Key: {base64.b64encode(secrets.token_bytes(16)).decode()}"
    upgrade = ("Upgrade: websocket", "Connection: Upgrade", "Sec-WebSocket-Version: 13", key)
    return (await _request(port, f"/{session}", *upgrade))[:2]


def _send(writer: asyncio.StreamWriter, parameters: Json) -> None:
    body = json.dumps({"id": 1, "method": "Runtime.evaluate", "params": parameters}).encode().ljust(126)
    writer.write(struct.pack(">BBHI", 0x81, 0xFE, len(body), 0) + body)  # One text frame, masked with zeros.


async def _receive(reader: asyncio.StreamReader) -> Json:
    length = (await reader.readexactly(2))[1]
    if length >= 126:
        length = int.from_bytes(await reader.readexactly(2 if length == 126 else 8))
    return dict(json.loads(await reader.readexactly(length)))
