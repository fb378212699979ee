"""Reading and replacing a user's file, so that its encoding, line ends, permissions and links are kept."""

import contextlib
import os
import re
import stat
import tempfile
from pathlib import Path

from haltpoint.core.errors import BadRequest, Denied, OverLimit
from haltpoint.core.text import byte_order_mark

MAX_BYTES = 8_000_000


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._data = _read(path)
        data = self._data or b""
        self._mark, self._encoding = byte_order_mark(data)
        try:
            text = data[len(self._mark) :].decode(self._encoding, "surrogateescape")
        except UnicodeDecodeError:
            raise BadRequest(f"{path} is damaged {self._encoding.upper()}. Save it as UTF-8.") from None
        endings = set(re.findall(r"\r\n|\r|\n", text))
        self._ending = endings.pop() if len(endings) == 1 else "\n"
        self.text = text.replace(self._ending, "\n")
        """Empty for a missing file. Line ends are `\\n`, unless the file mixes them."""

    def write(self, text: str) -> Path | None:
        """Replaces the file in one step, and gives the backup of what was there."""
        data = self._mark + text.replace("\n", self._ending).encode(self._encoding, "surrogateescape")
        real = Path(os.path.realpath(self._path))
        if _read(self._path) != self._data:
            raise BadRequest(f"{self._path} changed during the edit. Run the command again.")
        if self._data is None:
            real.parent.mkdir(parents=True, exist_ok=True)
            _write_atomically(real, data, None)
            return None
        status = real.stat()
        if not (status.st_mode & 0o222 and os.access(real, os.W_OK)):
            raise Denied(f"{self._path} is read-only. Make it writable, or use --print.")
        backup = self._path.with_name(self._path.name + ".haltpoint.bak")
        _write_atomically(backup, self._data, status)
        _write_atomically(real, data, status)
        return backup


def _read(path: Path) -> bytes | None:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise BadRequest(f"{path} is not a regular file. Move it away, or name a file with --file.")
    except FileNotFoundError:
        return None
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise OverLimit(f"{path} is larger than {MAX_BYTES:,} bytes. Use --print, and edit it by hand.")
    return data


def _write_atomically(path: Path, data: bytes, like: os.stat_result | None) -> None:
    # A new file stays private, as mkstemp makes it: such files come to hold keys.
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        if like:
            if hasattr(os, "chown"):
                with contextlib.suppress(PermissionError):
                    os.chown(temporary, like.st_uid, like.st_gid)
            os.chmod(temporary, stat.S_IMODE(like.st_mode))
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
