"""A small DAP client that plays an editor."""

import asyncio
import contextlib
import itertools

from haltpoint.dap.framing import Decoder, encode


class Editor:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.received = []
        self._unread = []
        self._decoder = Decoder()
        self._numbers = itertools.count(1)

    async def _next(self, wanted):
        async with asyncio.timeout(30):
            while not (found := next(filter(wanted, self._unread), None)):
                data = await self.reader.read(65536)
                assert data, self.received
                messages = self._decoder.feed(data)
                self.received += messages
                self._unread += messages
        self._unread.remove(found)
        return found

    async def ask(self, command, **arguments):
        seq = next(self._numbers)
        self.writer.write(encode({"seq": seq, "type": "request", "command": command, "arguments": arguments}))
        return await self._next(lambda each: each.get("request_seq") == seq)

    async def __call__(self, command, **arguments):
        response = await self.ask(command, **arguments)
        assert response["success"], response
        return response["body"]

    async def refused(self, command, **arguments):
        response = await self.ask(command, **arguments)
        assert not response["success"], response
        return response["message"]

    async def event(self, name):
        return (await self._next(lambda each: each.get("event") == name))["body"]

    async def stop(self):
        """The next stop's event, with its top frame as `frame`."""
        stopped = await self.event("stopped")
        frames = (await self("stackTrace", threadId=stopped["threadId"]))["stackFrames"]
        return stopped | {"frame": frames[0]}

    async def locals(self, frame):
        scope = (await self("scopes", frameId=frame["id"]))["scopes"][0]
        listed = await self("variables", variablesReference=scope["variablesReference"])
        return {each["name"]: each["value"] for each in listed["variables"]}

    async def rest(self):
        """The bytes that come until the connection is closed."""
        with contextlib.suppress(ConnectionError):
            return await asyncio.wait_for(self.reader.read(), 30)
        return b""


@contextlib.asynccontextmanager
async def connected(shared):
    editor = Editor(*await asyncio.open_connection("127.0.0.1", shared["port"]))
    try:
        yield editor
    finally:
        editor.writer.transport.abort()


@contextlib.asynccontextmanager
async def joined(shared):
    async with connected(shared) as editor:
        await editor("initialize", adapterID="node", supportsInvalidatedEvent=True)
        await editor("attach", **shared["config"])
        await editor.event("initialized")
        await editor("configurationDone")
        yield editor
