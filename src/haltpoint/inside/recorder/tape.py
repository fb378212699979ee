"""Where records go: compressed chunks on disk, of which the latest are kept.

The chunk being filled is also kept in a mapped file, so that nothing is lost however the program ends.
"""

from __future__ import annotations

import json
import mmap
import os
import zlib
from collections import deque
from typing import Any

CHUNK_BYTES = 96 * 1024
MAX_PART_BYTES = 64 * 1024 * 1024
"""The largest chunk, or other part of a recording, that a reader takes."""
_FIRST_TAIL_BYTES = 1024 * 1024
_MOST_AFTER_STATE = 8 * 1024 * 1024


class Tape:
    def __init__(self, folder: str, limit: int) -> None:
        self._folder = folder
        self._room = limit
        self._kept: deque[tuple[str, int]] = deque()
        self._tail = self._mapped(_FIRST_TAIL_BYTES)
        self._parts: list[bytes] = []
        self._first = self._left = 0
        self.moment = 0
        """The number of the next moment."""
        self.is_full = True

    def _mapped(self, size: int) -> mmap.mmap:
        with open(os.path.join(self._folder, "tail"), "a+b") as file:
            file.truncate(size)
            return mmap.mmap(file.fileno(), size)

    def begin_chunk(self, state: list[str]) -> None:
        if self._parts:
            path, data = (
                os.path.join(self._folder, f"chunk-{self._first}"),
                zlib.compress(b"".join(self._parts), 1),
            )
            with open(path + "-new", "wb") as file:
                file.write(data)
            os.replace(path + "-new", path)
            self._kept.append((path, len(data)))
            self._room -= len(data)
        while self._room < 0 and self._kept:
            path, size = self._kept.popleft()
            os.unlink(path)
            self._room += size
        used = self._tail.tell()
        self._tail[:used] = bytes(used)
        self._tail.seek(0)
        self._parts, self._first = [], self.moment
        self._write([f"H{self.moment}", *state])
        self._left, self.is_full = CHUNK_BYTES + min(len(self._parts[0]), _MOST_AFTER_STATE), False

    def add_moment(self, records: list[str]) -> None:
        self._write(records)
        self.moment += 1

    def _write(self, records: list[str]) -> None:
        data = ("\n".join(records) + "\n").encode("utf-8", "backslashreplace")
        used = self._tail.tell()
        if used + len(data) > MAX_PART_BYTES:
            raise OSError(f"the program's variables take over {MAX_PART_BYTES >> 20} MB to record")
        if used + len(data) > len(self._tail):
            self._tail.close()  # Neither macOS nor Windows can resize it in place.
            self._tail = self._mapped(2 * (used + len(data)))
            self._tail.seek(used)
        self._tail.write(data)
        self._parts.append(data)
        self._left -= len(data)
        self.is_full = self._left < 0

    def note(self, **fact: Any) -> None:
        """Adds to the facts that hold for the whole recording: its functions, and its failure."""
        with open(os.path.join(self._folder, "facts"), "a", encoding="utf-8") as file:
            file.write(json.dumps(fact) + "\n")
