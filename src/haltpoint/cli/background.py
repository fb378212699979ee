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
from haltpoint.cli.forwarding import GREETING_SECONDS, TOKEN_BYTES, connect, meeting_place, pack
from haltpoint.core.errors import HaltpointError
from haltpoint.core.settings import load_settings
from haltpoint.core.waiting import first_of
from haltpoint.process.system import on_shutdown_signal, user_name
from haltpoint.session.registry import Registry
from haltpoint.tools.debug import DEBUG
from haltpoint.tools.dispatch import OnProgress, call_tool
from haltpoint.tools.reply import Reply, make_reply

EXIT_CODES = {None: 0, "bad_request": 2, "no_session": 3, "wrong_state": 4, "not_supported": 5}
OTHER_FAILURE = 6
IDLE_SECONDS, ENDED_SECONDS = 30.0, 600.0
"""How long it stays with no session at all, and with only ended ones."""
_TURN_SECONDS = 30.0
_MAX_REQUEST_BYTES = 16 * 1024 * 1024
_HOME = "HALTPOINT_HOME"


class Background:
    def __init__(self) -> None:
        self._registry = Registry(load_settings())
        self._owner = user_name()
        self._callers_token, self._token = (secrets.token_bytes(TOKEN_BYTES) for _ in range(2))
        self._calls = 0
        self._last_call = time.monotonic()
        self._told = asyncio.Event()
        self._closed = asyncio.Event()

    async def serve(self, place: Path) -> None:
        if sys.platform != "win32":
            place.unlink(missing_ok=True)
            server = await asyncio.start_unix_server(self._converse, place)
        else:
            server = await self.listen_on_loopback(place)
        on_shutdown_signal(self._told.set)
        _announce("ready")
        while not self._told.is_set() and (left := self._time_left()) > 0:
            await first_of(self._told.wait(), seconds=min(left, IDLE_SECONDS))
        with contextlib.suppress(OSError):  # Windows refuses while a command reads it.
            place.unlink()
        server.close()
        await self._registry.close()
        self._closed.set()
        await asyncio.sleep(0.05)  # for the last replies

    async def listen_on_loopback(self, place: Path) -> asyncio.Server:
        """Any user can connect, so only one who can read `place` is heard."""
        server = await asyncio.start_server(self._admit, "127.0.0.1", 0)
        place.write_bytes(self._callers_token + self._token + b"%d" % server.sockets[0].getsockname()[1])
        return server

    async def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, OSError):
            shown = await asyncio.wait_for(reader.readexactly(TOKEN_BYTES), GREETING_SECONDS)
            if secrets.compare_digest(shown, self._callers_token):
                writer.write(self._token)
                await self._converse(reader, writer)

    def _time_left(self) -> float:
        sessions = self._registry.owned_by(self._owner)
        if self._calls or any(not each.run.ended for each in sessions):
            return IDLE_SECONDS
        since = max([self._last_call, *(each.last_used for each in sessions)])
        return since + (ENDED_SECONDS if sessions else IDLE_SECONDS) - time.monotonic()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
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
            self._told.set()
            await self._closed.wait()
            return Reply("The background server has ended.")
        try:
            arguments = debug.parse(words)
        except HaltpointError as error:
            is_json = debug.asks_for_json(words)
            return make_reply(
                {"error": {"code": error.code, "message": str(error)}}, {}, is_json, self._registry.settings
            )
        if "cwd" in DEBUG.actions[arguments["action"]].parameters:
            # What starts now runs as if from the caller's shell.
            arguments["cwd"] = os.path.join(folder, os.path.expanduser(arguments.get("cwd", "")))
            _adopt(environment)
        return await call_tool(DEBUG, arguments, self._registry, self._owner, report)


def _adopt(environment: dict[str, str]) -> None:
    """Takes on the caller's variables. Our home stays, since theirs may be relative to their folder."""
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in environment.items() if name != _HOME})


def _announce(text: str) -> None:
    """Tells the command that started us, and lets go of its pipe."""
    print(text, flush=True)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)


async def _main() -> None:
    place = meeting_place()
    if home := os.environ.get(_HOME):
        os.environ[_HOME] = os.path.abspath(os.path.expanduser(home))
    background = Background()
    os.chdir(os.path.abspath(os.sep))  # A folder in use cannot be removed on every system.
    # Whoever holds the lock serves. A holder that does not answer is starting or leaving, so we wait.
    lock = FileLock(f"{place}.lock")
    deadline = time.monotonic() + _TURN_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(Timeout), lock.acquire(timeout=0.1):
            return await background.serve(Path(place))
        if _answers(place):
            return _announce("ready")
    return _announce(f"another holds {place}.lock and does not answer. End that process")


def _answers(place: str) -> bool:
    """A killed server leaves its place behind, so only a connection tells."""
    try:
        connect(place).close()
    except OSError:
        return False
    return True


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    try:
        asyncio.run(_main())
    except HaltpointError as failure:
        _announce(str(failure).replace("\n", " "))
