"""A real `haltpoint serve`, and a client that is bare enough to misbehave."""

import asyncio
import contextlib
import itertools
import json
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from .processes import descendants, is_alive, send, until

PATIENCE = 60.0
"""Anything that takes longer has hung, however busy the machine is."""

# The server's parent adopts all orphans, so that whatever the server leaves behind can still be found.
_ADOPTER = """
import ctypes, os, sys
ctypes.CDLL(None).prctl(36, *map(ctypes.c_ulong, (1, 0, 0, 0)))
if os.fork() == 0:
    os.execvp(sys.argv[1], sys.argv[1:])
os.closerange(0, 3)
try:
    while True:
        os.wait()
except ChildProcessError:
    pass
"""
_MAIN = "\nimport runpy; runpy.run_module('haltpoint', run_name='__main__')"


@dataclass(frozen=True)
class Answer:
    action: str
    data: dict[str, Any] | None
    """None if the server never answered."""
    overrun: float
    """The seconds that it took beyond its `timeout_ms`."""

    @property
    def snapshot(self) -> dict[str, Any]:
        return (self.data or {}).get("snapshot") or {}

    @property
    def state(self) -> str | None:
        return self.snapshot.get("state")

    def __str__(self) -> str:
        text = re.sub(r'"capabilities": \[.*?\], |"\w+": null, ', "", json.dumps(self.data))
        return f"{self.action}: {text[:600]}"


class Server:
    """`prelude` is Python to run in the server first. On leaving, all that is left of it is killed."""

    process: psutil.Process
    flags: Sequence[str] = ()

    def __init__(self, folder: Path, prelude: str = "") -> None:
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.home, self.temp = self.folder / "home", self.folder / "temp"
        self.log = ""
        self.excused = 0.0
        """For how long the harness itself has kept calls from being answered."""
        self.stray: list[bytes] = []
        """Lines on its output that were no JSON-RPC."""
        self.wrapper: Sequence[str] = ()
        """A command that executes the server."""
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("HALTPOINT_")}
        self.env |= {"HALTPOINT_HOME": str(self.home), "TMPDIR": str(self.temp)}
        self._argv = [sys.executable, *(("-c", prelude + _MAIN) if prelude else ("-m", "haltpoint"))]
        self._numbers = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Any]] = {}
        self._unread = b""
        self.home.mkdir()
        self.temp.mkdir()

    async def __aenter__(self) -> "Server":
        pipe, loop = asyncio.subprocess.PIPE, asyncio.get_running_loop()
        self._transport, _ = await loop.subprocess_exec(
            lambda: _Pipes(self),
            *(sys.executable, "-I", "-S", "-c", _ADOPTER, *self.wrapper, *self._argv, "serve", *self.flags),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=self.env,
            cwd=self.folder,
            start_new_session=True,
        )
        self._pipes: list[Any] = [self._transport.get_pipe_transport(fd) for fd in range(3)]
        client = {"name": "faults", "version": "1"}
        hello = self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        try:
            if await asyncio.wait_for(hello, PATIENCE) is None:
                raise RuntimeError(f"The server did not start: {self.log[-1000:]}")
        except BaseException:
            await self.__aexit__()
            raise
        self.process = self.processes()[0]
        self.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        return self

    async def __aexit__(self, *_: object) -> None:
        def is_empty() -> bool:
            return not [send(each, signal.SIGKILL) for each in self.processes()]

        await until(lambda: is_empty() and self._transport.get_returncode() is not None, PATIENCE)
        self.hang_up()
        self._transport.close()
        await asyncio.sleep(0)

    @property
    def is_alive(self) -> bool:
        return is_alive(self.process)

    def processes(self) -> list[psutil.Process]:
        """The server, and all that it has ever started that is still alive."""
        return descendants(self._transport.get_pid()) if self._transport.get_returncode() is None else []

    def write(self, data: bytes) -> None:
        if not self._pipes[0].is_closing():
            self._pipes[0].write(data)

    def ask(self, method: str, **params: object) -> "asyncio.Future[Any]":
        """The future response, or None once there can be none."""
        number, future = next(self._numbers), asyncio.get_running_loop().create_future()
        self._pending[number] = future
        self.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode())
        self.write(b"\n")
        if self._pipes[1].is_closing():
            self._abandon()
        return future

    def call(self, action: str, seconds: float = PATIENCE, **arguments: object) -> "asyncio.Task[Answer]":
        """Sends the call at once, with `seconds` as its `timeout_ms`."""
        arguments |= {"action": action, "format": "json", "timeout_ms": int(seconds * 1000)}
        began, excused = time.monotonic(), self.excused
        response = self.ask("tools/call", name="debug", arguments=arguments)

        async def answer() -> Answer:
            data = None
            with contextlib.suppress(TimeoutError):
                if message := await asyncio.wait_for(response, seconds + PATIENCE):
                    data = message.get("result", {}).get("structuredContent") or {"error": message}
            return Answer(action, data, time.monotonic() - began - seconds - (self.excused - excused))

        return asyncio.create_task(answer())

    def set_reading(self, reading: bool, streams: Sequence[int] = (1, 2)) -> None:
        for pipe in (self._pipes[fd] for fd in streams):
            pipe.resume_reading() if reading else pipe.pause_reading()

    async def jammed(self) -> None:
        """Returns once its output holds nearly all that a pipe can."""
        import fcntl
        import termios

        def unread() -> int:
            output = self._pipes[1].get_extra_info("pipe")
            return int.from_bytes(fcntl.ioctl(output, termios.FIONREAD, bytes(4)), sys.byteorder)

        await until(lambda: unread() > 48_000, PATIENCE)

    def close_input(self) -> None:
        self._pipes[0].close()

    def hang_up(self) -> None:
        """What the server sees when its client is killed."""
        if not self._pipes[0].is_closing():
            self._pipes[0].abort()
        for pipe in self._pipes[1:]:
            pipe.close()

    def _hear(self, data: bytes) -> None:
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            try:
                message = json.loads(line)
                message["jsonrpc"]
            except (ValueError, TypeError, KeyError):
                self.stray.append(line[:100])
            else:
                if (future := self._pending.pop(message.get("id"), None)) and not future.done():
                    future.set_result(message)

    def _abandon(self) -> None:
        while self._pending:
            if not (future := self._pending.popitem()[1]).done():
                future.set_result(None)


class _Pipes(asyncio.SubprocessProtocol):
    def __init__(self, server: Server) -> None:
        self._server = server

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self._server._hear(data)
        else:
            self._server.log += data.decode("utf-8", "replace")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._server._abandon()


def ledger_entries(folder: Path) -> list[dict[str, Any]]:
    """The whole entries of the ledger files under a folder."""
    entries = []
    for path in sorted(folder.rglob("ledger*.jsonl")):
        for line in path.read_bytes().split(b"\n"):
            with contextlib.suppress(ValueError, RecursionError):
                if isinstance(entry := json.loads(line), dict) and "server_id" in entry:
                    entries.append(entry)
    return entries
