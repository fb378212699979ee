"""A recording's index, and its moments by number. docs/time-travel.md has the format."""

import bisect
import functools
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from haltpoint.core.errors import BadRequest
from haltpoint.core.text import UNUSABLE
from haltpoint.recording import records
from haltpoint.recording.archive import INDEX, Archive
from haltpoint.recording.errors import Damaged

VERSION = 1
MOMENT = re.compile(rb"\n@(\d{1,9}) (\d{1,9}) (\d{1,12}) (\d{1,9}) (\d{1,9}) ([clrx])(?=\n)")

_KEPT_CHUNKS, _KEPT_BYTES = 8, 128 * 1024 * 1024
# The index's keys, each with its type and, in a list or a table, that of its items.
_FACTS: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(("cwd", "ending"), (str, None)),
    **dict.fromkeys(("output_start", "output_end", "end"), (int, None)),
    **dict.fromkeys(("packages", "files"), (list, str)),
    "chunks": (list, int),
    "codes": (dict, list),
    "printed": (int | None, None),
    "failure": (dict | None, None),
}


class Moment(NamedTuple):
    number: int
    code: int
    line: int
    frame: int
    thread: int
    depth: int
    kind: str


@dataclass(frozen=True)
class Code:
    name: str
    qualified: str
    file: str


class Chunk:
    """Its text, and where in it each moment ends."""

    def __init__(self, first: int, count: int, text: bytes) -> None:
        self.first, self.text = first, text
        self._count = count
        if not text.startswith(b"H%d\n" % first) or text.count(b"\n@") != count:
            raise self._damaged()

    def _damaged(self) -> Damaged:
        return Damaged(f"chunks/{self.first} does not hold the moments that its index says")

    @functools.cached_property
    def ends(self) -> "array[int]":
        ends = array("i", map(re.Match.end, MOMENT.finditer(self.text)))
        if len(ends) != self._count:
            raise self._damaged()
        return ends

    def moment(self, number: int) -> Moment:
        end = self.ends[number - self.first]
        code, line, frame, thread, depth, kind = self.text[self.text.rindex(b"@", 0, end) + 1 : end].split()
        return Moment(number, int(code), int(line), int(frame), int(thread), int(depth), kind.decode())

    def number_after(self, offset: int) -> int:
        """The moment that the record at an offset leads to, or is."""
        return self.first + bisect.bisect_right(self.ends, offset)


def _index(archive: Archive) -> dict[str, Any]:
    about = records.loaded(archive.read(INDEX), "an index")
    if not isinstance(about, dict) or not isinstance(about.get("version"), int):
        raise Damaged("its version is missing")
    if about["version"] != VERSION:
        raise BadRequest(f"The recording is of version {str(about['version'])[:20]}. Upgrade haltpoint.")
    for key, (kind, inner) in _FACTS.items():
        fact = about.get(key)
        items = fact.values() if isinstance(fact, dict) else fact
        if not isinstance(fact, kind) or (inner and not all(isinstance(each, inner) for each in items or ())):
            raise Damaged(f"its {key} is missing, or of the wrong type")
    edges = [*about["chunks"], about["end"]]
    if len(edges) < 2 or edges != sorted(set(edges)) or not 0 <= edges[0] < edges[-1] < 1 << 53:
        raise Damaged("its chunks are not in order")
    return about


def _code(written: list[Any], files: dict[str, int]) -> Code:
    match written:
        case [str(name), str(qualified), str(file)] if file in files:
            return Code(name, qualified, file)
    raise Damaged("a function has an unknown form")


class Recording:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.about = about = _index(archive)
        self.files: dict[str, int] = {file: number for number, file in enumerate(about["files"])}
        """The number of each file's copy."""
        if any(map(UNUSABLE.search, self.files)):
            raise Damaged("a file has a name that none can have")
        self.codes = {
            records.numbers(number.encode("ascii", "replace"), 1)[0]: _code(code, self.files)
            for number, code in about["codes"].items()
        }
        self._firsts: list[int] = about["chunks"]
        self.start: int = self._firsts[0]
        self.end: int = about["end"] - 1
        self._kept: dict[int, Chunk] = {}
        self.moment(self.end)

    def _chunk(self, first: int) -> Chunk:
        kept = self._kept
        kept[first] = chunk = kept.pop(first, None) or self._load(first)
        while len(kept) > _KEPT_CHUNKS:
            del kept[next(iter(kept))]
        return chunk

    def _load(self, first: int) -> Chunk:
        text = self._archive.inflated(f"chunks/{first}")
        while len(text) + sum(len(each.text) for each in self._kept.values()) > _KEPT_BYTES:
            del self._kept[next(iter(self._kept))]
        after = bisect.bisect_right(self._firsts, first)
        return Chunk(
            first, (self._firsts[after] if after < len(self._firsts) else self.end + 1) - first, text
        )

    def text(self, name: str) -> str:
        return self._archive.read(name).decode("utf-8", "replace")

    def _towards(self, number: int, forwards: bool) -> Iterator[Chunk]:
        """The chunk of a moment, and those beyond it."""
        here = bisect.bisect_right(self._firsts, number) - 1
        order = range(max(here, 0), len(self._firsts)) if forwards else range(here, -1, -1)
        return (self._chunk(self._firsts[index]) for index in order)

    def chunk(self, number: int) -> Chunk:
        return self._chunk(self._firsts[bisect.bisect_right(self._firsts, number) - 1])

    def moment(self, number: int) -> Moment:
        return self.chunk(number).moment(number)

    def find(self, pattern: re.Pattern[bytes], number: int, forwards: bool) -> Iterator[int]:
        """The moments past `number`, the nearest first, that a matching record leads to."""
        for chunk in self._towards(number, forwards):
            offsets = [found.start() for found in pattern.finditer(chunk.text)]
            numbers = dict.fromkeys(map(chunk.number_after, offsets if forwards else reversed(offsets)))
            yield from (
                each for each in numbers if (number < each <= self.end if forwards else each < number)
            )

    def nearest(self, prefixes: set[bytes], number: int, forwards: bool) -> int | None:
        """The next moment after `number`, or the last up to it, that a record with a prefix leads to."""
        for passed, chunk in enumerate(self._towards(number, forwards)):
            edge = (0 if forwards else len(chunk.text)) if passed else chunk.ends[number - chunk.first]
            found = [
                chunk.text.find(each, edge) if forwards else chunk.text.rfind(each, 0, edge)
                for each in prefixes
            ]
            if offsets := [each for each in found if each >= 0]:
                after = chunk.number_after(min(offsets) if forwards else max(offsets))
                return after if after <= self.end else None
        return None
