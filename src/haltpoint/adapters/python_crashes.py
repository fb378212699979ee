"""Where a debugged Python process has crashed in native code, from the file that it has left."""

import contextlib
import json
import os
from pathlib import Path

from haltpoint.core.target import relative
from haltpoint.dap.types import Body
from haltpoint.process.addresses import symbols_at

_MAX_CRASHES = 3


async def describe_crashes(folder: Path, cwd: Path) -> list[str]:
    described = []
    for path in sorted(folder.glob("*.json"))[:_MAX_CRASHES]:
        with contextlib.suppress(OSError, ValueError):
            crash = json.loads(path.read_text(encoding="utf-8"))
            native = [await _native(each, cwd) for each in crash["frames"] if each.get("library")]
            # A fault inside the C library is its caller's.
            inner = next((text for text, has_line in native if has_line), native[0][0] if native else None)
            python = [_place(e["name"], e["file"], e["line"], cwd) for e in crash["frames"] if e["file"]]
            if places := list(filter(None, [inner, *python[:2]])):
                described.append(
                    f"Process {path.stem} got {crash['title']} in {', called from '.join(places)}. "
                    "diagnose shows the frames with their values."
                )
    return described


async def _native(frame: Body, cwd: Path) -> tuple[str, bool]:
    """A frame in words, and whether its source is here."""
    symbols = await symbols_at(frame["library"], [frame["address"]])
    for name, file, line in symbols.get(int(frame["address"], 16), []):
        if file and os.path.isfile(file):
            return _place(name, file, line, cwd), True
    return f"{frame['name']} ({os.path.basename(frame['library'])}+{frame['address']})", False


def _place(name: str, file: str, line: int | None, cwd: Path) -> str:
    return f"{name} ({relative(file, cwd)}:{line})"
