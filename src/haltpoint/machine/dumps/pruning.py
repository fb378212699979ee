"""Keeps the cache of downloaded symbols within its size."""

import contextlib
import os
import time
from pathlib import Path

MISS_SECONDS = 3600
"""How long a server's lack of a file is remembered."""
_IN_USE_SECONDS = 600


def prune(cache: Path, max_bytes: int) -> None:
    """Removes the files that were used longest ago. One that a dump may be about to read stays."""
    files = []
    for folder, _, names in os.walk(cache):
        for path in (Path(folder, name) for name in names):
            with contextlib.suppress(OSError):
                status = path.lstat()
                files.append((time.time() - status.st_mtime, status.st_size, path))
    total = sum(size for _, size, _ in files)
    for age, size, path in sorted(files, reverse=True):
        is_miss = path.parent == cache / "missing"
        if age > MISS_SECONDS if is_miss else total > max_bytes and age > _IN_USE_SECONDS:
            with contextlib.suppress(OSError):
                path.unlink()
                total -= size
                for parent in path.relative_to(cache).parents[:-1]:
                    (cache / parent).rmdir()
