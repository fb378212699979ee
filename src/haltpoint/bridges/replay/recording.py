"""A recording as one file: a zip of JSON, text and compressed chunks. docs/time-travel.md has the format."""

import bisect
import functools
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from haltpoint.core.errors import BadRequest
from haltpoint.core.sources import source_lines

VERSION = 1
MAX_MEMBER_BYTES = 64 * 1024 * 1024
_INDEX = "recording.json"
_FACTS = {"cwd": str, "ending": str, "output_start": int, "output_end": int, "packages": list}
_MOMENT = re.compile(rb"\n@(\d{1,9}) (\d{1,9}) (\d{1,12}) (\d{1,9}) (\d{1,9}) ([clrx])(?=\n)")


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


def is_recording(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _INDEX in archive.namelist()
    except (OSError, ValueError, zipfile.BadZipFile):
        return False


def save(folder: Path, path: Path, about: Mapping[str, Any], output: str, mask: Callable[[str], str]) -> int:
    """Packs what the recorder left in `folder`, with the sources, and gives the number of moments."""
    facts = _facts(folder / "facts")
    codes = {
        each["code"]: [each["name"], each["qualified"], each["file"]] for each in facts if "code" in each
    }
    chunks: dict[int, Callable[[], bytes]] = {
        int(each.name[6:]): each.read_bytes
        for each in folder.iterdir()
        if re.fullmatch(r"chunk-\d+", each.name)
    }
    tail = (folder / "tail").read_bytes().partition(b"\0")[0] if (folder / "tail").exists() else b""
    if ends := [found.end() + 1 for found in _MOMENT.finditer(tail)]:
        chunks.setdefault(int(tail[1 : tail.index(b"\n")]), lambda: zlib.compress(tail[: ends[-1]], 1))
    if not chunks:
        return 0
    end = max(chunks) + len(_MOMENT.findall(zlib.decompress(chunks[max(chunks)]())))
    files = list(dict.fromkeys(file for _, _, file in codes.values()))
    failure = next((each | {"failure": mask(each["failure"])} for each in facts if "failure" in each), None)
    rest: dict[str, Any] = {key: each[key] for each in facts for key in ("stopped", "printed") if key in each}
    index: dict[str, Any] = {
        "version": VERSION,
        **about,
        **rest,
        "chunks": sorted(chunks),
        "end": end,
        "codes": codes,
        "files": files,
        "failure": failure,
        "packages": sorted({name for each in facts for name in each.get("packages", ())}),
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_INDEX, json.dumps(index))
        archive.writestr("output", output.encode("utf-8", "replace"))
        for number, file in enumerate(files):
            archive.writestr(f"sources/{number}", mask("\n".join(source_lines(file))))
        for first, read in chunks.items():
            archive.writestr(f"chunks/{first}", read(), zipfile.ZIP_STORED)
    return end - min(chunks)


def _facts(path: Path) -> list[dict[str, Any]]:
    lines = (
        path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    )  # The last may be torn.
    return [json.loads(line) for line in lines]


class Chunk:
    """Its text, and where in it each moment ends."""

    def __init__(self, first: int, text: bytes) -> None:
        self.first, self.text = first, text

    @functools.cached_property
    def _matches(self) -> list[re.Match[bytes]]:
        return list(_MOMENT.finditer(self.text))

    @functools.cached_property
    def ends(self) -> list[int]:
        return [found.end() for found in self._matches]

    def moment(self, number: int) -> Moment:
        code, line, frame, thread, depth, kind = self._matches[number - self.first].groups()
        return Moment(number, int(code), int(line), int(frame), int(thread), int(depth), kind.decode())

    def number_after(self, offset: int) -> int:
        """The moment that the record at an offset leads to, or is."""
        return self.first + bisect.bisect_right(self.ends, offset)


class Recording:
    def __init__(self, path: Path) -> None:
        try:
            self._archive = zipfile.ZipFile(path)
            self.about: dict[str, Any] = json.loads(self._member(_INDEX))
            if self.about["version"] != VERSION:
                raise BadRequest(
                    f"{path} is a recording of version {self.about['version']}. Upgrade haltpoint."
                )
            if wrong := [key for key, kind in _FACTS.items() if not isinstance(self.about.get(key), kind)]:
                raise ValueError(f"its {wrong[0]} is missing")
            self.codes = {int(number): Code(*map(str, code)) for number, code in self.about["codes"].items()}
            self.files = [str(file) for file in self.about["files"]]
            self._firsts = sorted(int(first) for first in self.about["chunks"])
            self.start, self.end = self._firsts[0], int(self.about["end"]) - 1
            self._chunk = functools.lru_cache(maxsize=8)(self._load)
            self.moment(self.end)
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise BadRequest(f"{path} is damaged, or no recording ({error}). Record it again.") from None

    def _member(self, name: str) -> bytes:
        if self._archive.getinfo(name).file_size > MAX_MEMBER_BYTES:
            raise ValueError(f"{name} is over {MAX_MEMBER_BYTES >> 20} MB")
        return self._archive.read(name)

    def _load(self, first: int) -> Chunk:
        return Chunk(
            first, zlib.decompressobj().decompress(self._member(f"chunks/{first}"), MAX_MEMBER_BYTES)
        )

    def text(self, name: str) -> str:
        return self._member(name).decode("utf-8", "replace")

    def chunk(self, number: int) -> Chunk:
        return self._chunk(self._firsts[bisect.bisect_right(self._firsts, number) - 1])

    def moment(self, number: int) -> Moment:
        return self.chunk(number).moment(number)

    def find(self, pattern: re.Pattern[bytes], number: int, forwards: bool) -> Iterator[int]:
        """The moments past `number`, the nearest first, that a matching record leads to."""
        here = bisect.bisect_right(self._firsts, number) - 1
        for first in self._firsts[max(here, 0) :] if forwards else self._firsts[: here + 1][::-1]:
            chunk = self._chunk(first)
            offsets = [found.start() for found in pattern.finditer(chunk.text)]
            numbers = dict.fromkeys(map(chunk.number_after, offsets if forwards else reversed(offsets)))
            yield from (
                each for each in numbers if (number < each <= self.end if forwards else each < number)
            )

    def nearest(self, prefixes: set[bytes], number: int, forwards: bool) -> int | None:
        """The next moment after `number`, or the last up to it, that a record with a prefix leads to."""
        here = bisect.bisect_right(self._firsts, number) - 1
        for first in self._firsts[here:] if forwards else self._firsts[: here + 1][::-1]:
            chunk = self._chunk(first)
            edge = (
                chunk.ends[number - first]
                if first == self._firsts[here]
                else 0
                if forwards
                else len(chunk.text)
            )
            found = [
                chunk.text.find(each, edge) if forwards else chunk.text.rfind(each, 0, edge)
                for each in prefixes
            ]
            if offsets := [each for each in found if each >= 0]:
                return first + chunk.text.count(b"\n@", 0, min(offsets) if forwards else max(offsets))
        return None
