"""A DAP client: it sends requests to one adapter, and reads responses, events and reverse requests."""

import asyncio
import itertools
import logging
import re
from collections.abc import Awaitable, Callable
from typing import Any

from haltpoint.core.errors import AdapterFailed, HaltpointError, NotSupported, Unanswered
from haltpoint.dap.framing import Decoder, FramingError, encode
from haltpoint.dap.transports import Channel
from haltpoint.dap.types import Body

_log = logging.getLogger(__name__)

_CHUNK_BYTES = 1 << 16
_EVENTS_PER_TURN = 100
_NOISE_CHARS = 500


class Refused(AdapterFailed):
    """The adapter answered a request with a failure. The message is the adapter's own."""

    def __init__(self, command: str, text: str) -> None:
        super().__init__(text)
        self.command = command


class Disconnected(AdapterFailed):
    """The connection ended before a request was answered."""


class Client:
    """Reads from its channel from construction until `close`, or until the adapter disconnects.

    The owner may set these at any time:

    - `on_event` is called with each event's name and body, in order of arrival.
    - `on_request` answers each reverse request, in a task of its own.
    - `on_close` is called once.
    - `can_cancel` sends the adapter a `cancel` for each request whose future is cancelled.
    """

    def __init__(self, channel: Channel, *, timeout: float) -> None:
        self.channel = channel
        self.timeout = timeout
        self.on_event: Callable[[str, Body], None] = lambda event, body: None
        self.on_request: Callable[[str, Body], Awaitable[Body]] = _decline
        self.on_close: Callable[[], None] = lambda: None
        self.can_cancel = False
        self.closed = False
        self.problem: str | None = None
        """Why the connection ended, unless we ended it."""
        self._numbers = itertools.count(1)
        self._decoder = Decoder()
        self._held = b""
        self._pending: dict[int, tuple[str, asyncio.Future[Body]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._start_task(self._read())

    def send(
        self, command: str, arguments: Body | None = None, *, with_next: bool = False
    ) -> asyncio.Future[Body]:
        """Writes a request at once, and gives the future body of its response. There is no deadline.

        `with_next` holds it until the next is written, so that the adapter is woken once.
        """
        future: asyncio.Future[Body] = asyncio.get_running_loop().create_future()
        seq = next(self._numbers)
        data = _request(seq, command, arguments)
        future.add_done_callback(lambda _: self._on_request_done(seq, future))
        if self.closed:
            future.set_exception(self._disconnected(command))
        else:
            self._pending[seq] = command, future
            if with_next:
                self._held += data
            else:
                self._write(data)
        return future

    async def request(
        self, command: str, arguments: Body | None = None, *, timeout: float | None = None
    ) -> Body:
        """The body of the response. Raises Refused, Unanswered or Disconnected."""
        return await self.response(command, self.send(command, arguments), timeout)

    async def response(self, command: str, sent: asyncio.Future[Body], timeout: float | None = None) -> Body:
        """As `request`, for one that has been sent."""
        if sent.done():
            return sent.result()
        seconds = self.timeout if timeout is None else timeout
        try:
            async with asyncio.timeout(seconds):
                return await sent
        except TimeoutError:
            raise Unanswered(
                f"The adapter did not answer {command} within {seconds:.3g} s. It may be busy: try again."
            ) from None

    def encoded(self, command: str, arguments: Body | None = None) -> bytes:
        """The bytes of a request, with a sequence number of its own, for someone else to send."""
        return _request(next(self._numbers), command, arguments)

    async def close(self) -> None:
        """Ends the connection. Pending requests raise Disconnected."""
        self._disconnect(None)
        if others := self._tasks - {asyncio.current_task()}:
            await asyncio.wait(others)

    def _start_task(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _write(self, data: bytes) -> None:
        # Never drained: a peer that does not read must not hold up a caller.
        data, self._held = self._held + data, b""
        if not self.channel.writer.is_closing():
            self.channel.writer.write(data)

    def _on_request_done(self, seq: int, future: asyncio.Future[Body]) -> None:
        command, _ = self._pending.pop(seq, (None, None))
        if not future.cancelled():
            future.exception()  # Marks it as seen: whoever sent the request need not await it.
        elif command and self.can_cancel:
            self._write(self.encoded("cancel", {"requestId": seq}))

    async def _read(self) -> None:
        problem = "The adapter closed the connection."
        try:
            while data := await self.channel.reader.read(_CHUNK_BYTES):
                await self._dispatch(self._decoder.feed(data))
        except FramingError as error:
            problem = str(error)
            await self._dispatch(error.messages)
        except OSError as error:
            problem = f"The connection to the adapter failed: {error}."
        finally:
            noise = self._decoder.noise.strip()[-_NOISE_CHARS:]
            self._disconnect(f"{problem} It also wrote: {noise}" if noise else problem)

    async def _dispatch(self, messages: list[Body]) -> None:
        for count, message in enumerate(messages, 1):
            kind = message.get("type")
            if kind == "response":
                self._resolve(message)
            elif kind == "event" and isinstance(event := message.get("event"), str):
                _call_logging_errors(self.on_event, event, _as_object(message.get("body")))
            elif kind == "request" and isinstance(message.get("command"), str):
                self._start_task(self._answer(message))
            else:
                _log.warning("Ignored a malformed message with the keys %.200s", list(message))
            # After a response, so that whoever awaits it runs before the events that follow it.
            if kind != "event" or count % _EVENTS_PER_TURN == 0:
                await asyncio.sleep(0)
        await asyncio.sleep(0)  # Reading what is already buffered never yields.

    def _resolve(self, response: Body) -> None:
        seq = response.get("request_seq")
        if not isinstance(seq, int | float) or seq not in self._pending:
            return
        command, future = self._pending.pop(int(seq))
        if future.done():
            return
        if response.get("success"):
            future.set_result(_as_object(response.get("body")))
        else:
            future.set_exception(Refused(command, _failure_text(command, response)))

    async def _answer(self, request: Body) -> None:
        command = request["command"]

        def response(**outcome: Any) -> bytes:
            heading = {"type": "response", "request_seq": request.get("seq"), "command": command}
            return encode({"seq": next(self._numbers), **heading, **outcome})

        try:
            body = await self.on_request(command, _as_object(request.get("arguments")))
            self._write(response(success=True, body=body))
        except Exception as error:
            if not isinstance(error, HaltpointError):
                _log.exception("Could not answer the adapter's %s request", command)
            self._write(response(success=False, message=str(error) or type(error).__name__))

    def _disconnect(self, problem: str | None) -> None:
        if self.closed:
            return
        self.closed, self.problem = True, problem
        self.channel.close()
        for task in self._tasks - {asyncio.current_task()}:
            task.cancel()
        pending, self._pending = self._pending, {}
        for command, future in pending.values():
            if not future.done():
                future.set_exception(self._disconnected(command))
        _call_logging_errors(self.on_close)

    def _disconnected(self, command: str) -> Disconnected:
        return Disconnected(f"No answer to {command}. {self.problem or 'The session has ended.'}")


def _request(seq: int, command: str, arguments: Body | None) -> bytes:
    given = {name: value for name, value in (arguments or {}).items() if value is not None}
    return encode({"seq": seq, "type": "request", "command": command, "arguments": given})


async def _decline(command: str, arguments: Body) -> Body:
    raise NotSupported(f"This client does not handle {command}.")


def _call_logging_errors(callback: Callable[..., None], *arguments: Any) -> None:
    try:
        callback(*arguments)
    except Exception:
        _log.exception("A handler failed on %s", arguments[0] if arguments else "closing")


def _as_object(value: Any) -> Body:
    return value if isinstance(value, dict) else {}


def _failure_text(command: str, response: Body) -> str:
    error = _as_object(_as_object(response.get("body")).get("error"))
    template, variables = error.get("format"), _as_object(error.get("variables"))
    if isinstance(template, str) and template.strip():
        return re.sub(r"\{([^{}]+)\}", lambda found: str(variables.get(found[1], found[0])), template).strip()
    message = response.get("message")
    if isinstance(message, str) and message.strip():
        return message.strip()
    return f"The adapter refused {command} and gave no reason."
