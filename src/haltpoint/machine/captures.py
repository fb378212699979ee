"""The captures that an engine has written to its file, a page at a time."""

import json
import weakref
from array import array
from pathlib import Path

from haltpoint.core.results import Json
from haltpoint.process.scratch import Scratch


class Captures:
    """The file of captures. It lasts as long as this object, and so outlives the program."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._starts = array("q", [0])
        self.reported = 0
        """How many the caller has been told of."""

    @property
    def is_open(self) -> bool:
        return self._folder is not None

    def reset(self) -> dict[str, str]:
        """Empties the files, and returns the arguments for the engine's `open_captures`."""
        if self._folder is None:
            scratch = Scratch()
            self._folder = scratch.path
            weakref.finalize(self, scratch.remove)
        self._starts, self.reported = array("q", [0]), 0
        files = {name: self._folder / name for name in ("captures", "dropped")}
        for file in files.values():
            file.write_bytes(b"")
        return {name: str(file) for name, file in files.items()}

    def count(self) -> int:
        if self._folder:
            with open(self._folder / "captures", "rb") as file:
                file.seek(self._starts[-1])
                for line in file:
                    if line.endswith(b"\n"):
                        self._starts.append(self._starts[-1] + len(line))
        return len(self._starts) - 1

    def dropped(self) -> int:
        return int((self._folder / "dropped").read_bytes() or 0) if self._folder else 0

    def page(self, start: int, count: int) -> list[Json]:
        end = min(start + count, self.count())
        if self._folder is None or start >= end:
            return []
        with open(self._folder / "captures", "rb") as file:
            file.seek(self._starts[start])
            data = file.read(self._starts[end] - self._starts[start])
        return [json.loads(line) for line in data.splitlines()]
