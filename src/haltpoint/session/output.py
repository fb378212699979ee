"""The latest part of a program's output. Offsets count from the start of all that it has printed."""

import asyncio
import re
from collections import deque
from collections.abc import Callable

from haltpoint.core.sanitizers import ReportReader
from haltpoint.core.waiting import first_of
from haltpoint.inside import masking, remembered
from haltpoint.process.system import plain_lines

# A secret is recognised by the text around it, which may lie outside the part being read.
_CONTEXT_CHARS = 4000
_CHUNK_CHARS = 4096
COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Output:
    def __init__(self, limit: int, redact: bool) -> None:
        self._limit = limit
        self._redact = redact
        current = remembered.current()
        self.secrets = remembered.Secrets() if current is None else current
        """Those of the call that made it, and so of its session."""
        self._chunks: deque[str] = deque()
        self._kept = 0
        self._written = asyncio.Event()
        self.reports = ReportReader()
        """It sees all of the output, also what is no longer kept."""
        self.watchers: list[Callable[[], None]] = []
        """Called after each write."""
        self.end = 0
        self.last_line_start = 0
        self.replayed_end: int | None = None
        """In a recording, the offset up to which the program had printed at the current moment."""
        self.shown = 0
        """The offset up to which replies have shown it."""

    @property
    def start(self) -> int:
        """The offset of the oldest character that is still kept."""
        return max(0, self.end - self._limit)

    def write(self, text: str) -> None:
        if self._chunks and len(self._chunks[-1]) < _CHUNK_CHARS:
            self._chunks[-1] += text
        else:
            self._chunks.append(text)
        self.reports.feed(text)
        if (newline := text.rfind("\n")) >= 0:
            self.last_line_start = self.end + newline + 1
        self.end += len(text)
        for watcher in self.watchers:
            watcher()
        self._written.set()
        self._kept += len(text)
        while self._kept - len(self._chunks[0]) >= self._limit:
            self._kept -= len(self._chunks.popleft())

    async def wait_for_more(self, since: int, seconds: float) -> None:
        """Waits until there is output past an offset, for `seconds` at most."""
        if self.end <= since:
            self._written.clear()
            await first_of(self._written.wait(), seconds=seconds)

    def read(self, start: int, end: int) -> str:
        """The text between two offsets, masked, without terminal colours."""
        if start >= end:
            return ""
        first = max(start - _CONTEXT_CHARS, self.end - self._kept)
        text = self._between(first, end + _CONTEXT_CHARS)
        begin, length = start - first, end - start
        with remembered.using(self.secrets):
            spans = masking.spans(text) if self._redact else []
        within = [(max(low - begin, 0), high - begin) for low, high in spans if high > begin]
        return plain_lines(COLOURS.sub("", masking.cover(text[begin : begin + length], within)))

    def read_in_place(self, start: int) -> str:
        """The text from an offset on, masked without changing its length, so that offsets still hold."""
        text = self._between(start, self.end)
        with remembered.using(self.secrets):
            return masking.mask_in_place(text) if self._redact else text

    @property
    def current_end(self) -> int:
        """The offset at which the output ends for the caller, who may have gone back in time."""
        return self.end if self.replayed_end is None else min(self.replayed_end, self.end)

    def tail(self, chars: int, since: int = 0) -> tuple[int, str]:
        """The offset and text of up to `chars` of the latest output after `since`, cut at a line's start."""
        start = max(since, self.start, self.current_end - chars)
        if start > since:
            line_end = self._between(start, start + 200).rstrip("\n").find("\n")
            start += line_end + 1
        return start, self.read(start, self.current_end)

    def _between(self, start: int, end: int) -> str:
        parts, position = [], self.end
        for chunk in reversed(self._chunks):
            if position <= start:
                break
            position -= len(chunk)
            if position < end:
                parts.append(chunk[max(start - position, 0) : end - position])
        return "".join(reversed(parts))
