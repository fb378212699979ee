"""Writes records to disk in compressed chunks, and deletes the oldest when over the limit.

The chunk being filled is also kept in a mapped file, so that nothing is lost however the program ends.
"""

from __future__ import annotations

import json
import mmap
import os
import zlib
from collections import deque
from typing import Any

from .. import remembered

CHUNK_BYTES = 96 * 1024
MAX_PART_BYTES = 64 * 1024 * 1024
"""The largest chunk, or other part of a recording, that a reader takes."""
_FIRST_TAIL_BYTES = 1024 * 1024
_MAX_EXTRA_BYTES = 8 * 1024 * 1024


class ChunkWriter:
    def __init__(self, folder: str, limit: int) -> None:
        self._folder = folder
        self._facts = os.path.join(folder, "facts")
        self._disk_bytes_left = limit
        self._kept: deque[tuple[str, int]] = deque()
        self._tail = self._mapped(_FIRST_TAIL_BYTES)
        self._parts: list[bytes] = []
        self._used, self._size = 0, _FIRST_TAIL_BYTES
        self._first_moment = self._full_at = 0
        self.moment = 0
        """The number of the next moment."""
        self.is_full = True
        remembered.tell_server("recorder", lambda value: self.add_fact(secret=value))

    def _mapped(self, size: int) -> mmap.mmap:
        with open(os.path.join(self._folder, "tail"), "a+b") as file:
            file.truncate(size)
            return mmap.mmap(file.fileno(), size)

    def begin_chunk(self, state: list[str]) -> None:
        """Saves the current chunk, and starts the next with the records of the whole state."""
        if self._parts:
            path = os.path.join(self._folder, f"chunk-{self._first_moment}")
            data = zlib.compress(b"".join(self._parts), 1)
            with open(path + "-new", "wb") as file:
                file.write(data)
            os.replace(path + "-new", path)
            self._kept.append((path, len(data)))
            self._disk_bytes_left -= len(data)
        while self._disk_bytes_left < 0 and self._kept:
            path, size = self._kept.popleft()
            os.unlink(path)
            self._disk_bytes_left += size
        self._tail[: self._used] = bytes(self._used)
        self._tail.seek(0)
        self._parts, self._first_moment, self._used = [], self.moment, 0
        self.write([f"H{self.moment}", *state], moments=0)
        self._full_at = self._used + CHUNK_BYTES + min(self._used, _MAX_EXTRA_BYTES)
        self.is_full = False

    def write(self, records: list[str], moments: int = 1) -> None:
        data = ("\n".join(records) + "\n").encode("utf-8", "backslashreplace")
        used = self._used + len(data)
        if used > self._size:
            self._grow(used)
        self._tail.write(data)
        self._parts.append(data)
        self._used, self.is_full = used, used > self._full_at
        self.moment += moments

    def _grow(self, needed: int) -> None:
        if needed > MAX_PART_BYTES:
            raise OSError(f"the program's variables take over {MAX_PART_BYTES >> 20} MB to record")
        self._tail.close()  # Neither macOS nor Windows can resize it in place.
        self._size = min(2 * needed, MAX_PART_BYTES)
        self._tail = self._mapped(self._size)
        self._tail.seek(self._used)

    def add_fact(self, **fact: Any) -> None:
        """Adds to the facts that hold for the whole recording: its functions, its failure and its secrets."""
        with open(self._facts, "ab", buffering=1 << 12) as file:
            file.write(json.dumps(fact).encode() + b"\n")
