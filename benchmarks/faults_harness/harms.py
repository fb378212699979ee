"""What is done to each victim."""

import asyncio
import contextlib
import os
import random
import re
import signal
import socket
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil

from . import processes
from .cases import Case
from .processes import Skipped, command_of, send, write
from .server import Server

FROZEN_SECONDS = 1.0

Strike = Callable[[], Awaitable[bool]]
"""Does the harm, and says whether it reached its victim."""


def _framed(body: bytes) -> bytes:
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def junk_dap(chance: random.Random) -> bytes:
    return chance.choice(
        [
            chance.randbytes(2000),
            b"Content-Length: banana\r\n\r\n",
            b"Content-Length: 99999999999\r\n\r\n",
            b"Content-Length: 500000\r\n\r\n{",
            _framed(b'{"type":"event","event":"stopped","bo'),
            _framed(b"[" * 1500 + b"]" * 1500),
            _framed(b'{"type":"response","request_seq":[],"success":7}') + _framed(b'{"type":"request"}'),
            _framed(b'{"type":"event","event":"breakpoint","body":{"breakpoint":[1]}}')
            + _framed(b'{"type":"event","event":"stopped","body":{"threadId":{},"reason":[],"text":1}}'),
        ]
    )


def junk_mcp(chance: random.Random) -> bytes:
    call = b'{"jsonrpc":"2.0","id":"junk","method":"tools/call","params":'
    lines = [
        chance.randbytes(5000),
        b"\xff\xfe\0",
        b"[" * 100_000,
        b"x" * 20_000_000,
        b"[]",
        call,
        call + b"7}",
        call + b'{"name":"debug","arguments":{"action":{"\\ud800":1e999}}}}',
        b'{"jsonrpc":"2.0","id":{},"method":"ping"}',
        b'{"jsonrpc":"2.0","id":"junk","result":{}}',
        b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":[]}}',
    ]
    return b"".join(line + b"\n" for line in chance.sample(lines, 5))


class Aim(contextlib.ExitStack):
    """Finds a case's victim among the harness's own processes. Closing it closes what it borrowed."""

    def __init__(
        self,
        case: Case,
        chance: random.Random,
        server: Server,
        started: Callable[[], list[psutil.Process]],
        gate: Path,
        attached: psutil.Process | None,
    ) -> None:
        super().__init__()
        self._case, self._chance, self._server = case, chance, server
        self._started, self._gate, self._attached = started, gate, attached

    def take(self) -> Strike | None:
        """The harm, ready to be done; None while there is no victim."""
        if not (self._attached or self._started()):
            return None
        strike: Strike | None = getattr(self, f"_{self._case.harm}_{self._case.victim}")()
        return strike

    def _program(self) -> psutil.Process | None:
        ours = (each for each in reversed(self._started()) if str(self._gate) in command_of(each))
        return self._attached or next(ours, None)

    def _adapter(self) -> psutil.Process | None:
        if not (pattern := self._case.subject.command):
            return self._program()
        return next((each for each in self._started() if re.search(pattern, command_of(each))), None)

    def _wire(self, from_server: bool = False) -> int | None:
        """A descriptor that writes into the conversation between the adapter and the server."""
        server, adapter = self._server.process, self._adapter()
        if adapter is None:
            return None
        ends = (server, adapter) if from_server else (adapter, server)
        if not self._case.subject.on_socket:
            return processes.pipe_between(*ends, server)
        if not processes.can_copy_sockets(server):
            raise Skipped("pidfd_getfd is not allowed")
        return processes.socket_between(*ends)

    def _through(self, fd: int | None, act: Callable[[int], bool]) -> Strike | None:
        if fd is None:
            return None
        self.callback(os.close, fd)

        async def strike() -> bool:
            return act(fd)

        return strike

    def _signal(self, process: psutil.Process | None, number: int) -> Strike | None:
        async def strike() -> bool:
            return bool(process and send(process, number))

        return strike if process else None

    def _kill_adapter(self) -> Strike | None:
        def cut(fd: int) -> bool:
            with socket.socket(fileno=os.dup(fd)) as wire, contextlib.suppress(OSError):
                wire.shutdown(socket.SHUT_RDWR)
                return True
            return False

        if self._case.subject.command:
            return self._signal(self._adapter(), signal.SIGKILL)
        return self._through(self._wire(), cut)

    def _freeze_adapter(self) -> Strike | None:
        return self._signal(self._adapter(), signal.SIGSTOP)

    def _garble_adapter(self) -> Strike | None:
        return self._through(self._wire(), lambda fd: write(fd, junk_dap(self._chance)))

    def _kill_program(self) -> Strike | None:
        return self._signal(self._program(), signal.SIGKILL)

    def _freeze_program(self) -> Strike | None:
        return self._signal(self._program(), signal.SIGSTOP)

    def _garble_program(self) -> Strike | None:
        """Its output imitates both protocols, and it gets signals that it ignores but a tracer sees."""
        if (program := self._program()) is None:
            return None
        junk = (
            junk_dap(self._chance)
            + b'\n{"jsonrpc":"2.0","id":1}\n\x1b[\xf0\x9f'
            + self._chance.randbytes(500)
        )

        def garble(fd: int) -> bool:
            return write(fd, junk) and all(send(program, each) for each in (signal.SIGURG, signal.SIGWINCH))

        with contextlib.suppress(OSError):
            flags = os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK | os.O_NOCTTY
            return self._through(os.open(f"/proc/{program.pid}/fd/1", flags), garble)
        return None

    def _kill_client(self) -> Strike:
        async def strike() -> bool:
            self._server.hang_up()
            return True

        return strike

    def _freeze_client(self) -> Strike:
        async def strike() -> bool:
            self._server.set_reading(False)
            for _ in range(20):  # more than a pipe holds
                self._server.ask("tools/list")
            await self._stay_frozen()
            self._server.set_reading(True)
            return True

        return strike

    def _garble_client(self) -> Strike:
        async def strike() -> bool:
            self._server.write(junk_mcp(self._chance))
            return True

        return strike

    def _kill_server(self) -> Strike | None:
        number = self._chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
        return self._signal(self._server.process, number)

    def _freeze_server(self) -> Strike:
        async def strike() -> bool:
            send(self._server.process, signal.SIGSTOP)
            await self._stay_frozen()
            return send(self._server.process, signal.SIGCONT)

        return strike

    def _garble_server(self) -> Strike | None:
        """What it writes is spoilt: its requests to the adapter, and the end of its ledger."""

        def garble(fd: int) -> bool:
            with (self._server.home / "ledger.jsonl").open("ab") as ledger:
                ledger.write(b'\0\xff\n{"v":1,"time":"20')
            return write(fd, junk_dap(self._chance))

        return self._through(self._wire(from_server=True), garble)

    async def _stay_frozen(self) -> None:
        began = time.monotonic()
        await asyncio.sleep(FROZEN_SECONDS)
        self._server.excused += time.monotonic() - began
