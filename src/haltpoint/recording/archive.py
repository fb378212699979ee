"""Reading the zip file of a recording, without trusting the sizes that it declares."""

import contextlib
import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from haltpoint.core.errors import OverLimit
from haltpoint.inside.recorder.tape import MAX_PART_BYTES
from haltpoint.recording.errors import Damaged

INDEX = "recording.json"
MAX_DIRECTORY_BYTES = 16 * 1024 * 1024

_BLOCK_BYTES = 1024 * 1024
# zipfile unpacks the other methods without a bound.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ERRORS = (ValueError, OverflowError, EOFError, RuntimeError, OSError, zipfile.BadZipFile, zlib.error)


class _BoundedFile(io.BufferedReader):
    """Refuses a huge read: zipfile reads its whole directory at once, and makes an object of each entry."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_DIRECTORY_BYTES:
            raise OverLimit(f"The zip's directory is over {MAX_DIRECTORY_BYTES >> 20} MB. Check the path.")
        return super().read(size)


class Archive:
    def __init__(self, path: Path) -> None:
        with contextlib.ExitStack() as opened, _damaged_on_error("it is no zip, or is cut short"):
            self._zip = zipfile.ZipFile(opened.enter_context(_BoundedFile(io.FileIO(os.fspath(path)))))
            self.close = opened.pop_all().close

    def __contains__(self, name: str) -> bool:
        return name in self._zip.NameToInfo

    def read(self, name: str) -> bytes:
        if name not in self:
            raise Damaged(f"it has no {name}")
        entry = self._zip.getinfo(name)
        if entry.compress_type not in _METHODS:
            raise Damaged(f"{name} is packed by a method other than deflate")
        _check_size(name, entry.file_size)
        # Only a read of a given size is bounded, if the part is larger than it claims to be.
        with _damaged_on_error(f"{name} cannot be unpacked"), self._zip.open(entry) as part:
            return b"".join(iter(lambda: part.read(_BLOCK_BYTES), b""))

    def decompress(self, name: str) -> bytes:
        """The contents of a part that is itself a zlib stream."""
        stream = zlib.decompressobj()
        with _damaged_on_error(f"{name} cannot be unpacked"):
            data = stream.decompress(self.read(name), MAX_PART_BYTES + 1)
        _check_size(name, len(data))
        if not stream.eof:
            raise Damaged(f"{name} is cut short")
        return data


def is_recording(path: Path) -> bool:
    with contextlib.suppress(Damaged), contextlib.closing(Archive(path)) as archive:
        return INDEX in archive
    return False


def _check_size(name: str, size: int) -> None:
    if size > MAX_PART_BYTES:
        raise OverLimit(f"The recording's {name} is over {MAX_PART_BYTES >> 20} MB. Record it again.")


@contextlib.contextmanager
def _damaged_on_error(fault: str) -> Iterator[None]:
    try:
        yield
    except _ERRORS as error:
        raise Damaged(f"{fault} ({str(error)[:200]})") from None
