"""Source files: finding the one that a caller means, and reading its lines."""

import functools
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from haltpoint.core.errors import BadRequest, OverLimit
from haltpoint.core.target import relative
from haltpoint.core.text import read_text

MAX_SOURCE_BYTES = 16 * 1024 * 1024
_MAX_FOLDERS = 3000
_NOT_THE_PROJECT = frozenset({"node_modules", "__pycache__", "site-packages", "target"})


def source_lines(path: Path | str) -> Sequence[str]:
    """The file's lines; none if it is no readable text file."""
    try:
        status = os.stat(path)
        return _read(str(path), status.st_mtime_ns, status.st_size) if os.path.isfile(path) else ()
    except (OSError, ValueError, OverLimit):
        return ()


@functools.lru_cache(maxsize=16)
def _read(path: str, *version: int) -> Sequence[str]:
    return read_text(path, MAX_SOURCE_BYTES).removesuffix("\n").split("\n")


def find_source(written: str, folders: Sequence[Path]) -> Path | None:
    """The file at `written` in the first of `folders` that has it."""
    written = os.path.expanduser(written)
    spellings = dict.fromkeys((written, written.replace("\\", "/")))
    paths = (Path(os.path.normpath(folder / name)) for folder in folders for name in spellings)
    return next((_as_on_disk(path) for path in paths if os.path.isfile(path)), None)


def _as_on_disk(path: Path) -> Path:
    """In the file's own case, which some debuggers compare. Only Windows paths are equal across cases."""
    real = Path(os.path.realpath(path))
    return real if real == path else path


def search_source(written: str, root: Path) -> Path | None:
    """The one file of the project whose path ends with `written`."""
    ending = Path(written.replace("\\", "/"))
    found = [path for path in project_files(root) if _ends_with(path, ending)]
    if len(found) > 1:
        listed = ", ".join(relative(path, root) for path in found[:5])
        raise BadRequest(f"{written} could be any of {listed}. Give more of the path.")
    return found[0] if found else None


def _ends_with(path: Path, ending: Path) -> bool:
    return path.name.lower() == ending.name.lower() and Path(*path.parts[-len(ending.parts) :]) == ending


def project_files(root: Path) -> Iterator[Path]:
    """The files under `root`, less hidden folders and dependencies, as far as a quick walk gets."""
    for folder, subfolders, names in islice(os.walk(root), _MAX_FOLDERS):
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name not in _NOT_THE_PROJECT)
        yield from (Path(folder, name) for name in sorted(names))


def same_file(one: Path | str, other: Path | str) -> bool:
    """Whether two spellings name one file."""
    try:
        return str(one) == str(other) or os.path.samefile(one, other)
    except (OSError, ValueError):
        return False
