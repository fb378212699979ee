"""Writing a recording's file from the folder that the recorder has filled."""

import json
import os
import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from haltpoint.core.sources import source_lines
from haltpoint.inside import masking, remembered
from haltpoint.recording.archive import INDEX
from haltpoint.recording.index import MOMENT, VERSION
from haltpoint.recording.scrubbing import Scrubber


class SourceSearch:
    """Searches the recorded sources for secrets while the program runs, so that `save` need not."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: set[str] = set()
        self.plain: set[str] = set()
        """The sources that show no secret by themselves."""

    def catch_up(self) -> None:
        for file in {each["file"] for each in _facts(self._folder / "facts") if "code" in each} - self._files:
            self._files.add(file)
            text = "\n".join(source_lines(file))
            masking.spans(text)
            if _masked_lines(text) == text:
                self.plain.add(text)


def save(
    folder: Path,
    path: Path,
    about: Mapping[str, Any],
    output: str,
    redact: bool,
    plain: Container[str] = (),
) -> int:
    """Packs what the recorder left in `folder`, with the sources, and returns the number of moments."""
    facts = _facts(folder / "facts")
    codes = {
        each["code"]: [each["name"], each["qualified"], each["file"]] for each in facts if "code" in each
    }
    chunks: dict[int, Callable[[], bytes]] = {
        int(each.name[6:]): each.read_bytes
        for each in folder.iterdir()
        if re.fullmatch(r"chunk-\d+", each.name)
    }
    tail = _written(folder / "tail") if (folder / "tail").exists() else b""
    if ends := [found.end() + 1 for found in MOMENT.finditer(tail)]:
        chunks.setdefault(int(tail[1 : tail.index(b"\n")]), lambda: zlib.compress(tail[: ends[-1]], 1))
    if not chunks:
        return 0
    end = max(chunks) + len(MOMENT.findall(zlib.decompress(chunks[max(chunks)]())))
    files = list(dict.fromkeys(file for _, _, file in codes.values()))
    sources = ["\n".join(source_lines(file)) for file in files]
    failure = next((each for each in facts if "failure" in each), None)
    scrub: Callable[[bytes], bytes] = bytes
    if redact:
        for each in facts:
            if "secret" in each:
                masking.remember(each["secret"])
        for text in (*sources, output):  # Any of them may name a secret that the others hold.
            if text not in plain or _knows_secrets():
                masking.spans(text)
        sources = [
            text if text in plain and not _knows_secrets() else _masked_lines(text) for text in sources
        ]
        output = masking.mask_in_place(output)
        failure = failure and failure | {"failure": _masked_lines(failure["failure"])}
        about = {**about, "target": masking.mask(about["target"])}
        scrub = Scrubber().chunk if remembered.current() else bytes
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
        "notes": [each["note"] for each in facts if "note" in each],
        "packages": sorted({name for each in facts for name in each.get("packages", ())}),
    }
    with _open_private(path) as packed, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(INDEX, json.dumps(index))
        archive.writestr("output", output.encode("utf-8", "replace"))
        for number, source in enumerate(sources):
            archive.writestr(f"sources/{number}", source, compresslevel=1)
        for first, read in chunks.items():
            archive.writestr(f"chunks/{first}", scrub(read()), zipfile.ZIP_STORED)
    return end - min(chunks)


def copy(recording: Path, path: Path) -> None:
    with recording.open("rb") as source, _open_private(path) as target:
        shutil.copyfileobj(source, target)


def _open_private(path: Path) -> BinaryIO:
    """An empty file that only its owner can read, even if it was there before."""
    if path.is_file():
        os.chmod(path, stat.S_IRUSR | stat.S_IWUSR)
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))


def _knows_secrets() -> bool:
    secrets = remembered.current()
    return secrets is not None and bool(secrets or secrets.expected)


def _masked_lines(text: str) -> str:
    return "\n".join(map(masking.mask, text.split("\n")))


def _facts(path: Path) -> list[dict[str, Any]]:
    lines = path.read_text(encoding="utf-8").split("\n") if path.exists() else []
    return [json.loads(line) for line in lines[:-1]]  # The last may be half written.


def _written(tail: Path) -> bytes:
    """What precedes its padding. Read whole, its megabytes would stay in the server's heap."""
    parts = []
    with tail.open("rb") as file:
        while block := file.read(1 << 16):
            text, padding, _ = block.partition(b"\0")
            parts.append(text)
            if padding:
                break
    return b"".join(parts)
