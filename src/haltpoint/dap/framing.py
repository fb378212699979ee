"""DAP messages to bytes and back, with no I/O."""

import json
import re
from typing import Any

from haltpoint.core import bounded
from haltpoint.core.errors import AdapterFailed, OverLimit
from haltpoint.dap.types import Body

MAX_HEADER_BYTES = 8192
MAX_BODY_BYTES = 64 * 1024 * 1024
MAX_NOISE_BYTES = 4096

_CONTENT_TYPE_BYTES = 215
_MARKER = b"content-length:"
_START = re.compile(_MARKER, re.IGNORECASE)
_LENGTH = re.compile(_MARKER + rb"([^\r\n]*)", re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CONTENT_TYPE = re.compile(rb"content-type:[^\r\n]*+\r\n\Z", re.IGNORECASE)
_ESCAPES = {0xDC00 + byte: rf"\\x{byte:02x}" for byte in range(0x80, 0x100)}


class FramingError(AdapterFailed):
    """The stream is corrupt, and no more can be read. `messages` are the whole ones just before that."""

    def __init__(self, fault: str) -> None:
        super().__init__(f"The adapter sent {fault}.")
        self.messages: list[Body] = []


def encode(message: Body) -> bytes:
    """The message with its header. All of it is ASCII, so lone surrogates survive."""
    body = json.dumps(message, separators=(",", ":")).encode("ascii")
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


class Decoder:
    """Turns a stream, cut anywhere, into messages."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._length: int | None = None
        self._noise = b""

    @property
    def noise(self) -> str:
        """The latest text that was not a message: stray prints, and bodies that are no JSON object."""
        in_message = self._length is not None or _START.match(self._buffer)
        noise = self._noise if in_message else self._noise + self._buffer
        return noise[-MAX_NOISE_BYTES:].decode("utf-8", "backslashreplace")

    def feed(self, data: bytes) -> list[Body]:
        """The messages that `data` completes."""
        self._buffer += data
        messages: list[Body] = []
        try:
            while (body := self._take_body()) is not None:
                if isinstance(message := _parse(body), dict):
                    messages.append(message)
                else:
                    self._keep_noise(body)
        except FramingError as error:
            error.messages = messages
            raise
        return messages

    def _take_body(self) -> bytearray | None:
        if self._length is None:
            self._length = self._take_header()
        if self._length is None or len(self._buffer) < self._length:
            return None
        length, self._length = self._length, None
        return self._take(length)

    def _take_header(self) -> int | None:
        start = _START.search(self._buffer)
        if not start:
            # The end of the buffer may be the beginning of a header.
            self._keep_noise(self._take(max(0, len(self._buffer) - len(_MARKER))))
            return None
        if start.start():
            self._keep_noise(self._take(start.start()))
            if kind := _CONTENT_TYPE.search(self._noise, max(len(self._noise) - _CONTENT_TYPE_BYTES, 0)):
                self._noise = self._noise[: kind.start()]
        end = _BLANK_LINE.search(self._buffer, 0, MAX_HEADER_BYTES)
        if not end:
            if len(self._buffer) >= MAX_HEADER_BYTES:
                raise FramingError(f"a header of more than {MAX_HEADER_BYTES:,} bytes")
            return None
        # The last one counts, since stray text may mention the header's name.
        value = _LENGTH.findall(bytes(self._take(end.end())))[-1].strip()
        if not value.isdigit():
            raise FramingError(f"the Content-Length {value[:40].decode('ascii', 'backslashreplace')!r}")
        if len(value) > 20 or int(value) > MAX_BODY_BYTES:
            raise FramingError(f"a message of more than {MAX_BODY_BYTES >> 20} MB")
        return int(value)

    def _take(self, count: int) -> bytearray:
        taken = self._buffer[:count]
        del self._buffer[:count]
        return taken

    def _keep_noise(self, noise: bytearray) -> None:
        self._noise = (self._noise + noise[-MAX_NOISE_BYTES:])[-MAX_NOISE_BYTES:]


def _parse(body: bytearray) -> Any:
    """The body's value; None if it is not JSON."""
    try:
        text = body.decode("utf-8")
    except UnicodeDecodeError:
        text = body.decode("utf-8", "surrogateescape").translate(_ESCAPES)
    try:
        return bounded.loads(text)
    except ValueError:
        return None
    except OverLimit as excess:
        raise FramingError(f"a message {excess}") from None
