"""Serves one client on the standard streams, even one that floods them or stops reading."""

import asyncio
import contextlib
import io
import json
import logging
import os
import queue
import re
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from logging.handlers import QueueHandler, QueueListener
from typing import Any, NoReturn, cast

import mcp_types as types
from mcp.os.win32.utilities import rebind_std_handle_to_fd
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from haltpoint.core.settings import Settings
from haltpoint.process.system import can_write_at_once, on_shutdown_signal, read_when_ready, user_name
from haltpoint.server.app import create_server
from haltpoint.session.registry import Registry
from haltpoint.tools.definition import Tool

MAX_LINE_BYTES = 16 * 1024 * 1024

_FLUSH_SECONDS = 0.5
_LOG_BACKLOG = 1000
_EDGE_BYTES = 500
_ID = rb'"id"\s*:\s*(-?[1-9]\d{0,17}|0|"[\w.:-]*")\s*'
_ID_FIRST = re.compile(rb'\s*\{\s*(?:"\w+"\s*:\s*"[^"]*"\s*,\s*)*' + _ID + b",")
_ID_LAST = re.compile(rb",\s*" + _ID + rb"\}\s*\Z")

_log = logging.getLogger(__name__)


async def serve_stdio(settings: Settings, tools: Mapping[str, Tool]) -> NoReturn:
    """Serves until the input ends or a signal comes, ends every session, and exits the process."""
    registry, owner = Registry(settings), user_name()
    server = create_server(registry, tools, lambda context: owner)
    finished, log = asyncio.Event(), _Log()

    def input_ended() -> None:
        # The SDK goes on until its last replies are written, which a client that reads no more prevents.
        asyncio.get_running_loop().call_later(_FLUSH_SECONDS, finished.set)

    async def serve() -> None:
        lines = _lines(lambda error: writer.send(SessionMessage(error)), input_ended)
        async with stdio_server(cast(Any, lines), cast(Any, _Output())) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    on_shutdown_signal(finished.set)
    serving = asyncio.create_task(serve())
    serving.add_done_callback(lambda _: finished.set())
    await finished.wait()
    await registry.close()
    failure = serving.exception() if serving.done() else None
    if isinstance(failure, ExceptionGroup):
        failure = failure.split(OSError)[1]  # The client has gone.
    if failure:
        _log.error("The server failed", exc_info=failure)
    log.finish()
    os._exit(1 if failure else 0)  # Nothing can interrupt the threads that read and write.


async def _lines(
    refuse: Callable[[types.JSONRPCError], Awaitable[None]], on_end: Callable[[], None]
) -> AsyncIterator[str]:
    """The client's messages. The SDK's own reader would hold a line of any length."""
    thread, stdin = ThreadPoolExecutor(1), _private_stdin()
    line, is_too_long = bytearray(), False
    while (data := await read_when_ready(stdin, thread)) or line:
        for part in io.BytesIO(data or b"\n"):
            line += part
            if is_too_long := is_too_long or len(line) > MAX_LINE_BYTES:
                del line[_EDGE_BYTES:-_EDGE_BYTES]
            if not part.endswith(b"\n"):
                continue
            if is_too_long:
                refusal = _refusal(bytes(line[:_EDGE_BYTES]), bytes(line[_EDGE_BYTES:]))
                _log.warning("%s", refusal.error.message)
                await refuse(refusal)
            else:
                yield line.decode("utf-8", "replace")
            line, is_too_long = bytearray(), False
    on_end()


def _private_stdin() -> int:
    """The input, on a descriptor that no child inherits."""
    stdin = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    with contextlib.suppress(OSError):
        rebind_std_handle_to_fd(0)
    return stdin


class _Output:
    """The output, on a descriptor that no child inherits. The SDK's own goes to a thread twice a message."""

    def __init__(self) -> None:
        self._file, self._thread = os.fdopen(os.dup(1), "wb", closefd=False), ThreadPoolExecutor(1)
        with open(os.devnull, "wb") as nothing:  # Stray output must miss the client.
            os.dup2(2 if sys.stderr else nothing.fileno(), 1)
        with contextlib.suppress(OSError):
            rebind_std_handle_to_fd(1)

    async def write(self, text: str) -> None:
        data = text.encode("utf-8")
        if can_write_at_once(self._file.fileno(), len(data)):
            self._send(data)
        else:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._send, data)

    async def flush(self) -> None:
        """`write` leaves nothing behind."""

    def _send(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()


def _refusal(head: bytes, tail: bytes) -> types.JSONRPCError:
    """The answer to a line that is too long, given its two ends."""
    found = _ID_FIRST.match(head) or _ID_LAST.search(tail)
    text = f"A message of more than {MAX_LINE_BYTES >> 20} MB was refused. Put large input in a file."
    error = types.ErrorData(code=types.INVALID_REQUEST, message=text)
    return types.JSONRPCError(jsonrpc="2.0", id=json.loads(found[1]) if found else None, error=error)


class _Log(QueueHandler):
    """Writes the log from a thread, so that a client that does not read stderr blocks nothing else."""

    def __init__(self) -> None:
        self._backlog: queue.Queue[logging.LogRecord] = queue.Queue()
        super().__init__(self._backlog)
        self._dropped = 0
        root = logging.getLogger()
        self._writer = QueueListener(self._backlog, *root.handlers)
        self._writer.start()
        root.handlers = [self]

    def enqueue(self, record: logging.LogRecord) -> None:
        if self._backlog.qsize() >= _LOG_BACKLOG:
            self._dropped += 1
            return
        if self._dropped:
            record.msg, self._dropped = f"[{self._dropped} messages left out] {record.msg}", 0
        self._backlog.put(record)

    def finish(self) -> None:
        stopping = threading.Thread(target=self._writer.stop, daemon=True)
        stopping.start()
        stopping.join(_FLUSH_SECONDS)
