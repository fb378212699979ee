"""A session's listening port, and the check that each connection passes before it learns anything.

The session owns its share, which owns one task for each connection.
"""

import asyncio
import contextlib
import hmac
import secrets
import socket

from haltpoint.core.errors import WrongState
from haltpoint.dap.types import Body
from haltpoint.inside import remembered
from haltpoint.session.session import Session
from haltpoint.sharing.editor import CAPABILITIES, Editor
from haltpoint.sharing.seat import Deeds, Seat
from haltpoint.sharing.wire import Wire

MAX_EDITORS = 4
MAX_WAITING = 16
TOKEN_SECONDS = 10.0

_shares: dict[Session, "Share"] = {}


class Share:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.token = secrets.token_hex(16)
        self.control = False
        self.editors: list[Editor] = []
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._socket.getsockname()[1]
        self._server: asyncio.Server | None = None
        self._deeds = Deeds(session)
        self._waiting: list[Wire] = []
        self._tasks: set[asyncio.Task[None]] = set()

    @staticmethod
    def of(session: Session) -> "Share | None":
        return _shares.get(session)

    @staticmethod
    async def open(session: Session, control: bool) -> "Share":
        """The session's share. One that is open already keeps its port, its token and its editors."""
        share = _shares.get(session)
        if share is None:
            share = _shares[session] = Share(session)
            session.on_close.append(share.close)
            share._server = await asyncio.start_server(share._accept, sock=share._socket, start_serving=False)
            await share._server.start_serving()
        if _shares.get(session) is not share:
            raise WrongState(f"Another call closed the share of {session.id} meanwhile. Call share again.")
        share.control = control
        for editor in list(share.editors):
            await editor.set_control(control)
        return share

    @property
    def config(self) -> Body:
        """VS Code needs a type that it knows, and with `debugServer` starts none of that type's adapters."""
        name = f"haltpoint {self.session.id}"
        return {
            "name": name,
            "type": "node",
            "request": "attach",
            "debugServer": self.port,
            "token": self.token,
        }

    def close(self) -> None:
        if _shares.get(self.session) is not self:
            return
        del _shares[self.session]
        self.session.on_close.remove(self.close)
        (self._server or self._socket).close()
        for wire in self._waiting:
            wire.close()
        for editor in self.editors:
            editor.dismiss()

    async def stop(self) -> None:
        """Closes it, and returns once the editors' breakpoints are gone."""
        self.close()
        for editor in list(self.editors):
            await editor.breakpoints.clear()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        wire = Wire(reader, writer)
        if _shares.get(self.session) is not self:
            wire.close()
            return
        self._waiting.append(wire)
        # The oldest goes, so that idle connections cannot keep an editor out.
        if len(self._waiting) > MAX_WAITING:
            self._waiting.pop(0).close()
        task = asyncio.create_task(self._serve(wire))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, wire: Wire) -> None:
        remembered.switch_to(self.session.output.secrets)
        with contextlib.closing(wire):
            client = None
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(TOKEN_SECONDS):
                    client = await self._admit(wire)
            if wire in self._waiting:
                self._waiting.remove(wire)
            if client is not None:
                editor = Editor(Seat(self.session, wire, self._deeds, client, self.control))
                self.editors.append(editor)
                try:
                    await editor.serve()
                finally:
                    self.editors.remove(editor)

    async def _admit(self, wire: Wire) -> Body | None:
        """What the client said of itself, if it gives the token."""
        request, client = await wire.request(), {}
        if request and request["command"] == "initialize":
            # DAP has this answered before attach. The answer is the same for every session.
            client = request["arguments"]
            wire.answer(request, CAPABILITIES)
            request = await wire.request()
        if request is None:
            return None
        given = str(request["arguments"].get("token")).encode("utf-8", "replace")
        if not hmac.compare_digest(given, self.token.encode()) or request["command"] != "attach":
            wire.refuse(request, "Send attach with the token that the agent's share call gave.", show=True)
        elif len(self.editors) >= MAX_EDITORS:
            wire.refuse(request, f"{MAX_EDITORS} editors have joined already. Disconnect one.", show=True)
        elif client.get("pathFormat") == "uri":
            wire.refuse(request, "haltpoint gives paths, not URIs. Set pathFormat to path.", show=True)
        else:
            wire.is_trusted = True
            wire.answer(request, {})
            return client
        return None
