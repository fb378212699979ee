"""Private temporary folders. Those that a killed server left behind are removed by the next."""

import contextlib
import functools
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from haltpoint.core.errors import AdapterFailed
from haltpoint.core.folders import cache_folder

ROOM_BYTES = 32 << 20

_PREFIX = "haltpoint-tmp."


class Scratch:
    """A new folder, which is locked for as long as it is in use."""

    def __init__(self) -> None:
        self._lock: int | None = None
        problem = ""
        for place in _candidates():
            try:
                place.mkdir(mode=0o700, parents=True, exist_ok=True)
                _remove_abandoned(place)
                self._make_in(place)
            except OSError as error:
                problem = problem or f"{place}: {error.strerror}"
            else:
                return
        raise AdapterFailed(f"Cannot make a temporary folder ({problem}). Free some room, or set TMPDIR.")

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _make_in(self, place: Path) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="haltpoint-", dir=place))
        # Only a folder that is already locked takes the name that `_remove_abandoned` looks for.
        with contextlib.suppress(OSError):
            self._lock = _lock(self.path)
            self.path = self.path.rename(place / self.path.name.replace("haltpoint-", _PREFIX, 1))


def has_room(folder: Path | str) -> bool:
    """Whether files can be written in a folder, which need not exist yet."""
    path = Path(os.path.abspath(folder))
    nearest = next((each for each in (path, *path.parents) if os.path.exists(each)), path)
    try:
        return os.access(nearest, os.W_OK) and shutil.disk_usage(nearest).free >= ROOM_BYTES
    except OSError:
        return False


def usual_place() -> Path | None:
    """The system's temporary folder, if any can be written to."""
    try:
        return Path(tempfile.gettempdir())
    except OSError:
        return None


def _candidates() -> Iterator[Path]:
    """The folders to try: those with room first, then all, since a socket or a named pipe needs none."""
    usual = usual_place()
    # Memory comes last, since programs often may not be run from there.
    others = [
        cache_folder(),
        *([] if sys.platform == "win32" else map(Path, ("/var/tmp", "/tmp", "/dev/shm"))),
    ]
    places = [usual, *others] if usual else others
    yield from filter(has_room, places)
    yield from places


def _lock(folder: Path) -> int:
    """A descriptor that holds the lock until it closes, however this process ends."""
    if sys.platform == "win32":
        raise OSError("Windows cannot lock a folder")
    import fcntl

    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        if os.fstat(fd).st_uid != os.getuid():
            raise PermissionError(folder)
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(fd)
        raise
    return fd


@functools.cache
def _remove_abandoned(place: Path) -> None:
    for folder in place.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            fd = _lock(folder)
            shutil.rmtree(folder, ignore_errors=True)
            os.close(fd)
