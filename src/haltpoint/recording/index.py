"""An open recording: its index, and searching its moments. docs/time-travel.md has the format."""

import bisect
import functools
import itertools
import re
from array import array
from collections.abc import Iterator, Sequence
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin

from haltpoint.core.errors import BadRequest
from haltpoint.core.text import UNUSABLE
from haltpoint.recording import records
from haltpoint.recording.archive import INDEX, Archive
from haltpoint.recording.errors import Damaged

VERSION = 1
MOMENT = re.compile(rb"\n@(\d{1,9}) (\d{1,9}) (\d{1,12}) (\d{1,9}) (\d{1,9}) ([clrx])(?=\n)")
FRAME_START, FRAME_END = b"\nF%d ", b"\nX%d\n"
"""With a frame's number, the prefixes of the records with which it begins or resumes, and ends or yields."""

_CACHED_CHUNKS, _CACHED_BYTES = 8, 128 * 1024 * 1024


class Index(NamedTuple):
    """The file's `recording.json`, which is checked against these types."""

    cwd: str
    ending: str
    output_start: int
    output_end: int
    end: int
    packages: list[str]
    files: list[str]
    chunks: list[int]
    codes: dict[str, list[object]]
    printed: int | None
    failure: dict[str, object] | None
    stopped: object
    notes: list[str] | None


class Moment(NamedTuple):
    number: int
    code: int
    line: int
    frame: int
    thread: int
    depth: int
    kind: str


class Code(NamedTuple):
    name: str
    qualified: str
    file: str


class Chunk:
    """A run of moments that starts with the whole state: its text, and where in it each moment ends."""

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
        """The first moment at which the record at an offset is in effect."""
        return self.first + bisect.bisect_right(self.ends, offset)


def _is_of_type(value: Any, kind: Any) -> bool:
    """Whether a value fits an annotation of `Index`. Items are checked one level deep."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin is UnionType:
        return any(_is_of_type(value, each) for each in arguments)
    if not arguments or not isinstance(value, origin):
        return isinstance(value, origin)
    item_type = get_origin(arguments[-1]) or arguments[-1]
    return all(isinstance(each, item_type) for each in (value.values() if origin is dict else value))


def _read_index(archive: Archive) -> Index:
    about = records.load_json(archive.read(INDEX), "an index")
    if not isinstance(about, dict) or not isinstance(about.get("version"), int):
        raise Damaged("its version is missing")
    if about["version"] != VERSION:
        raise BadRequest(f"The recording is of version {str(about['version'])[:20]}. Upgrade haltpoint.")
    for key, kind in Index.__annotations__.items():
        if not _is_of_type(about.get(key), kind):
            raise Damaged(f"its {key} is missing, or of the wrong type")
    edges = [*about["chunks"], about["end"]]
    if len(edges) < 2 or edges != sorted(set(edges)) or not 0 <= edges[0] < edges[-1] < 1 << 53:
        raise Damaged("its chunks are not in order")
    return Index._make(map(about.get, Index._fields))


def _code(written: list[Any], files: dict[str, int]) -> Code:
    match written:
        case [str(name), str(qualified), str(file)] if file in files:
            return Code(name, qualified, file)
    raise Damaged("a function has an unknown form")


def _numbers_below(bound: int) -> str:
    """A pattern for the smaller numbers: those with fewer digits, or a lower one after the same start."""
    digits = str(bound)
    shorter = rf"\d{{0,{len(digits) - 1}}}"
    lower = (
        rf"{digits[:at]}[0-{int(digit) - 1}]\d{{{len(digits) - at - 1}}}"
        for at, digit in enumerate(digits)
        if digit != "0"
    )
    return "|".join([shorter, *lower])


class Recording:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self.index = index = _read_index(archive)
        self.files = {file: number for number, file in enumerate(index.files)}
        """The number of each file's copy."""
        if any(map(UNUSABLE.search, self.files)):
            raise Damaged("a file has a name that none can have")
        self.codes = {
            records.numbers(number.encode("ascii", "replace"), 1)[0]: _code(code, self.files)
            for number, code in index.codes.items()
        }
        self.start, self.end = index.chunks[0], index.end - 1
        self._chunk_ends = dict(itertools.pairwise([*index.chunks, index.end]))
        self._cache: dict[int, Chunk] = {}
        self.moment(self.end)
        failure = index.failure or {}
        at = failure.get("moment")
        at = at if isinstance(at, int) and self.start <= at <= self.end else self.end
        self.failure_moment = at if failure else None
        self.failure_text = str(failure.get("failure", "exception"))

    def output(self) -> str:
        return self._archive.read("output").decode("utf-8", "replace")

    def source(self, number: int) -> str:
        return self._archive.read(f"sources/{number}").decode("utf-8", "replace")

    def chunk(self, number: int) -> Chunk:
        """The chunk that holds a moment. The latest few stay in memory."""
        firsts, cache = self.index.chunks, self._cache
        first = firsts[bisect.bisect_right(firsts, number) - 1]
        if (chunk := cache.pop(first, None)) is None:
            text = self._archive.decompress(f"chunks/{first}")
            room = _CACHED_BYTES - len(text)
            while len(cache) >= _CACHED_CHUNKS or sum(len(each.text) for each in cache.values()) > room:
                del cache[next(iter(cache))]
            chunk = Chunk(first, self._chunk_ends[first] - first, text)
        cache[first] = chunk
        return chunk

    def moment(self, number: int) -> Moment:
        return self.chunk(number).moment(number)

    def _chunks_from(self, number: int, forwards: bool) -> Iterator[Chunk]:
        """The chunk of a moment, and those beyond it."""
        firsts = self.index.chunks
        here = bisect.bisect_right(firsts, number) - 1
        order = range(max(here, 0), len(firsts)) if forwards else range(here, -1, -1)
        return (self.chunk(firsts[at]) for at in order)

    def _find(self, pattern: re.Pattern[bytes], number: int, forwards: bool) -> Iterator[int]:
        """The moments past `number` at which a matching record takes effect, the nearest first."""
        for chunk in self._chunks_from(number, forwards):
            offsets = [found.start() for found in pattern.finditer(chunk.text)]
            for each in dict.fromkeys(map(chunk.number_after, offsets if forwards else reversed(offsets))):
                if number < each <= self.end if forwards else each < number:
                    yield each

    def find_in_thread(
        self, number: int, forwards: bool, thread: int, max_depth: int | None = None
    ) -> Iterator[int]:
        """A thread's moments past `number`. With `max_depth`, only the lines that lie no deeper."""
        rest = "" if max_depth is None else f"(?:{_numbers_below(max_depth + 1)}) [cl]"
        return self._find(re.compile(rb"\n@\d+ \d+ \d+ %d %b" % (thread, rest.encode())), number, forwards)

    def find_in_code(
        self, number: int, forwards: bool, codes: Sequence[int], line: int | None
    ) -> Iterator[int]:
        """The moments past `number` at a line of some functions; with no line, at their starts."""
        either = b"|".join(b"%d" % code for code in codes)
        at, kinds = (rb"\d+", b"c") if line is None else (b"%d" % line, b"cl")
        return self._find(
            re.compile(rb"\n@(?:%b) %b \d+ \d+ \d+ [%b]" % (either, at, kinds)), number, forwards
        )

    def find_raises(self, number: int, forwards: bool) -> Iterator[int]:
        return self._find(re.compile(rb' \(exception\) \["t","raised"'), number, forwards)

    def find_assignments(self, name: str, until: int) -> Iterator[tuple[int, int]]:
        """The moment and frame of each record of a variable, local or global, the latest first."""
        pattern = re.compile(rb"\n=(\d{1,12}) (?:g:)?%b " % re.escape(name.encode()))
        for number in self._find(pattern, until + 1, forwards=False):
            chunk = self.chunk(number)
            start = chunk.ends[number - chunk.first - 1] if number > chunk.first else 0
            for frame in pattern.findall(chunk.text, start, chunk.ends[number - chunk.first]):
                yield number, int(frame)

    def nearest(self, prefixes: set[bytes], number: int, forwards: bool) -> int | None:
        """The next moment after `number`, or the last up to it, whose records have any of the prefixes."""
        for passed, chunk in enumerate(self._chunks_from(number, forwards)):
            edge = (0 if forwards else len(chunk.text)) if passed else chunk.ends[number - chunk.first]
            found = [
                chunk.text.find(each, edge) if forwards else chunk.text.rfind(each, 0, edge)
                for each in prefixes
            ]
            if offsets := [each for each in found if each >= 0]:
                after = chunk.number_after(min(offsets) if forwards else max(offsets))
                return after if after <= self.end else None
        return None
