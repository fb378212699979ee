"""Writing a recording's file from the folder that the recorder has filled."""

import json
import re
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from haltpoint.core.sources import source_lines
from haltpoint.recording.archive import INDEX
from haltpoint.recording.index import MOMENT, VERSION


def save(folder: Path, path: Path, about: Mapping[str, Any], output: str, mask: Callable[[str], str]) -> int:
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
    tail = (folder / "tail").read_bytes().partition(b"\0")[0] if (folder / "tail").exists() else b""
    if ends := [found.end() + 1 for found in MOMENT.finditer(tail)]:
        chunks.setdefault(int(tail[1 : tail.index(b"\n")]), lambda: zlib.compress(tail[: ends[-1]], 1))
    if not chunks:
        return 0
    end = max(chunks) + len(MOMENT.findall(zlib.decompress(chunks[max(chunks)]())))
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
        archive.writestr(INDEX, json.dumps(index))
        archive.writestr("output", output.encode("utf-8", "replace"))
        for number, file in enumerate(files):
            archive.writestr(f"sources/{number}", mask("\n".join(source_lines(file))))
        for first, read in chunks.items():
            archive.writestr(f"chunks/{first}", read(), zipfile.ZIP_STORED)
    return end - min(chunks)


def _facts(path: Path) -> list[dict[str, Any]]:
    lines = path.read_text(encoding="utf-8").split("\n") if path.exists() else []
    return [json.loads(line) for line in lines[:-1]]  # The last may be half written.
