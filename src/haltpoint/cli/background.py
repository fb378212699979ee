"""The server behind `haltpoint debug`: one for each user, started on demand, and gone when idle."""

import asyncio
import contextlib
import logging
import marshal
import os
import secrets
import sys
import time
from pathlib import Path

from filelock import FileLock, Timeout

from haltpoint.cli import debug
from haltpoint.cli.forwarding import HANDSHAKE_SECONDS, TOKEN_BYTES, connect, pack, server_address
from haltpoint.core.errors import HaltpointError
from haltpoint.core.settings import load_settings
from haltpoint.core.waiting import first_of
from haltpoint.process.system import on_shutdown_signal, user_name
from haltpoint.session.registry import Registry
from haltpoint.session.results import ErrorInfo
from haltpoint.tools.debug import DEBUG
from haltpoint.tools.dispatch import OnProgress, call_tool
from haltpoint.tools.reply import Reply, make_reply
from haltpoint.tools.results import Failure

EXIT_CODES = {None: 0, "bad_request": 2, "no_session": 3, "wrong_state": 4, "not_supported": 5}
OTHER_FAILURE = 6
IDLE_SECONDS, ENDED_SECONDS = 30.0, 600.0
"""How long the server stays with no session at all, and with only ended ones."""
_LOCK_SECONDS = 30.0
_MAX_REQUEST_BYTES = 16 * 1024 * 1024
_HOME = "HALTPOINT_HOME"


class BackgroundServer:
    def __init__(self) -> None:
        self._registry = Registry(load_settings())
        self._owner = user_name()
        self._callers_token, self._token = (secrets.token_bytes(TOKEN_BYTES) for _ in range(2))
        self._calls = 0
        self._last_call = time.monotonic()
        self._quit_requested = asyncio.Event()
        self._closed = asyncio.Event()

    async def serve(self, address: Path) -> None:
        if sys.platform != "win32":
            address.unlink(missing_ok=True)
            server = await asyncio.start_unix_server(self._handle_command, address)
        else:
            server = await self.listen_on_loopback(address)
        on_shutdown_signal(self._quit_requested.set)
        _report_start("ready")
        while not self._quit_requested.is_set() and (left := self._time_left()) > 0:
            await first_of(self._quit_requested.wait(), seconds=min(left, IDLE_SECONDS))
        with contextlib.suppress(OSError):  # Windows refuses while a command reads it.
            address.unlink()
        server.close()
        await self._registry.close()
        self._closed.set()
        await asyncio.sleep(0.05)  # for the last replies

    async def listen_on_loopback(self, address: Path) -> asyncio.Server:
        """Listens on TCP. Any user can connect, so a caller must send the token in the file at `address`."""
        server = await asyncio.start_server(self._authenticate, "127.0.0.1", 0)
        address.write_bytes(self._callers_token + self._token + b"%d" % server.sockets[0].getsockname()[1])
        return server

    async def _authenticate(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, OSError):
            token = await asyncio.wait_for(reader.readexactly(TOKEN_BYTES), HANDSHAKE_SECONDS)
            if secrets.compare_digest(token, self._callers_token):
                writer.write(self._token)
                await self._handle_command(reader, writer)

    def _time_left(self) -> float:
        sessions = self._registry.owned_by(self._owner)
        if self._calls or any(not each.run.ended for each in sessions):
            return IDLE_SECONDS
        since = max([self._last_call, *(each.last_used for each in sessions)])
        return since + (ENDED_SECONDS if sessions else IDLE_SECONDS) - time.monotonic()

    async def _handle_command(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def report(seconds: float, doing: str) -> None:
            writer.write(pack(None, f"{seconds:.0f} s: {doing}"))

        self._calls += 1
        try:
            with contextlib.suppress(asyncio.IncompleteReadError, OSError):
                size = min(int.from_bytes(await reader.readexactly(4)), _MAX_REQUEST_BYTES)
                words, folder, environment = marshal.loads(await reader.readexactly(size))
                call = asyncio.create_task(self._answer(words, folder, environment, report))
                await first_of(call, reader.read(1))  # The command's end, by Ctrl+C, cancels its call.
                if call.done():
                    reply = call.result()
                    writer.write(
                        pack(EXIT_CODES.get(reply.code, OTHER_FAILURE), reply.text, reply.data is not None)
                    )
                    await writer.drain()
        finally:
            self._calls -= 1
            self._last_call = time.monotonic()
            writer.close()

    async def _answer(
        self, words: list[str], folder: str, environment: dict[str, str], report: OnProgress
    ) -> Reply:
        if words == ["quit"]:
            self._quit_requested.set()
            await self._closed.wait()
            return Reply("The background server has ended.")
        try:
            arguments = debug.parse(words)
        except HaltpointError as error:
            is_json = debug.asks_for_json(words)
            return make_reply(
                Failure(ErrorInfo(error.code, str(error))), {}, is_json, self._registry.settings
            )
        if "cwd" in DEBUG.actions[arguments["action"]].parameters:
            # What starts now runs as if from the caller's shell.
            arguments["cwd"] = os.path.join(folder, os.path.expanduser(arguments.get("cwd", "")))
            _adopt_environment(environment)
        return await call_tool(DEBUG, arguments, self._registry, self._owner, report)


def _adopt_environment(environment: dict[str, str]) -> None:
    """Takes on the caller's variables, except HALTPOINT_HOME: theirs may be relative to their folder."""
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in environment.items() if name != _HOME})


def _report_start(text: str) -> None:
    """Writes `ready`, or why not, to the command that started us, and closes that pipe."""
    print(text, flush=True)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)


async def _main() -> None:
    address = server_address()
    if home := os.environ.get(_HOME):
        os.environ[_HOME] = os.path.abspath(os.path.expanduser(home))
    background = BackgroundServer()
    os.chdir(os.path.abspath(os.sep))  # A folder in use cannot be removed on every system.
    # The process that has the lock is the server. If it is not listening, it is starting or ending: wait.
    lock = FileLock(f"{address}.lock")
    deadline = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(Timeout), lock.acquire(timeout=0.1):
            return await background.serve(Path(address))
        if _is_listening(address):
            return _report_start("ready")
    return _report_start(f"another holds {address}.lock and does not answer. End that process")


def _is_listening(address: str) -> bool:
    """Whether a server accepts connections. The file alone may have been left by a killed one."""
    try:
        connect(address).close()
    except OSError:
        return False
    return True


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    try:
        asyncio.run(_main())
    except HaltpointError as failure:
        _report_start(str(failure).replace("\n", " "))
